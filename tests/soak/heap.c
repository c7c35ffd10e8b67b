#include "heap.h"

#include <errno.h>
#include <malloc.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);
int __real_posix_memalign(void **block, size_t alignment, size_t size);
void __real_free(void *block);

void *__wrap_malloc(size_t size);
void *__wrap_calloc(size_t count, size_t size);
void *__wrap_realloc(void *block, size_t size);
int __wrap_posix_memalign(void **block, size_t alignment, size_t size);
char *__wrap_strdup(const char *text);
void __wrap_free(void *block);

/* Relaxed, or every allocation would order the threads and hide their races from a sanitizer. */
#define ADD(counter, amount) atomic_fetch_add_explicit(&(counter), amount, memory_order_relaxed)
#define LOAD(counter) atomic_load_explicit(&(counter), memory_order_relaxed)

static _Atomic int64_t blocks, bytes, refusals, requests, first_refused, refused_count;

heap_counters count_heap(void)
{
    return (heap_counters){blocks, bytes, refusals};
}

void refuse_allocations(int64_t nth, int64_t count)
{
    refused_count = 0;
    first_refused = requests + nth - 1;
    refused_count = nth > 0 ? count : 0;
}

static bool is_refused(void)
{
    const int64_t place = ADD(requests, 1) - LOAD(first_refused);
    if (place < 0 || place >= LOAD(refused_count))
        return false;
    ADD(refusals, 1);
    errno = ENOMEM;
    return true;
}

static void *counted(void *block, int sign)
{
    if (block) {
        ADD(blocks, sign);
        ADD(bytes, sign * (int64_t)malloc_usable_size(block));
    }
    return block;
}

void *allocate(int64_t count, size_t size)
{
    void *block = __real_calloc(count > 0 ? count : 1, size);
    if (!block)
        abort();
    return counted(block, 1);
}

void *__wrap_malloc(size_t size)
{
    return is_refused() ? NULL : counted(__real_malloc(size), 1);
}

void *__wrap_calloc(size_t count, size_t size)
{
    return is_refused() ? NULL : counted(__real_calloc(count, size), 1);
}

void *__wrap_realloc(void *block, size_t size)
{
    if (is_refused())
        return NULL;
    void *moved = __real_realloc(counted(block, -1), size);
    if (!moved && size > 0)
        abort();
    return counted(moved, 1);
}

int __wrap_posix_memalign(void **block, size_t alignment, size_t size)
{
    const int error = is_refused() ? ENOMEM : __real_posix_memalign(block, alignment, size);
    if (!error)
        counted(*block, 1);
    return error;
}

char *__wrap_strdup(const char *text)
{
    const size_t size = strlen(text) + 1;
    char *copy = __wrap_malloc(size);
    return copy ? memcpy(copy, text, size) : NULL;
}

void __wrap_free(void *block)
{
    __real_free(counted(block, -1));
}
