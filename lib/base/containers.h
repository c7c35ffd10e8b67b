/* Growing arrays and intrusive lists. */
#ifndef D0I_BASE_CONTAINERS_H
#define D0I_BASE_CONTAINERS_H

#include <stdbool.h>
#include <stddef.h>

/* Makes room for `needed` items in the array whose pointer is at `items`. */
bool d0i_grow(void *items, size_t *capacity, size_t needed, size_t item_bytes);

#define VECTOR(type)                                                                               \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count, capacity;                                                                    \
    }

/* Both are false if memory ran out. */
#define VECTOR_ROOM(vector, extra)                                                                 \
    d0i_grow(&(vector).items, &(vector).capacity, (vector).count + (extra),                        \
             sizeof *(vector).items) /* NOLINT(bugprone-sizeof-expression) */
#define VECTOR_PUSH(vector, ...)                                                                   \
    (VECTOR_ROOM(vector, 1) && ((vector).items[(vector).count++] = (__VA_ARGS__), true))

/* A ring whose head is a node too. A member's node is its first field. */
typedef struct list {
    struct list *previous, *next;
} list;

static inline void list_init(list *head)
{
    head->previous = head->next = head;
}

static inline bool list_is_empty(const list *head)
{
    return head->next == head;
}

static inline void *list_first(const list *head)
{
    return list_is_empty(head) ? NULL : head->next;
}

static inline void list_append(list *head, list *node)
{
    node->previous = head->previous;
    node->next = head;
    head->previous->next = node;
    head->previous = node;
}

static inline void list_remove(list *node)
{
    node->previous->next = node->next;
    node->next->previous = node->previous;
    list_init(node);
}

/* Removes the first member and returns it, or NULL. */
static inline void *list_take(list *head)
{
    list *node = head->next;
    if (node == head)
        return NULL;
    head->next = node->next;
    node->next->previous = head;
    list_init(node);
    return node;
}

#endif
