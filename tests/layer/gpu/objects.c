/* The lock, and the table of objects with their lifetimes. */
#include "layer.h"

#include <stdlib.h>

enum { BUCKETS = 4093 };

static const struct {
    const char *name;
    cl_int invalid;
    size_t live; /* its counter */
} kinds[] = {
    [CONTEXT] = {"context", CL_INVALID_CONTEXT, offsetof(strict_gpu_counters, live_contexts)},
    [QUEUE] = {"queue", CL_INVALID_COMMAND_QUEUE, offsetof(strict_gpu_counters, live_queues)},
    [BUFFER] = {"buffer", CL_INVALID_MEM_OBJECT, offsetof(strict_gpu_counters, live_buffers)},
    [PROGRAM] = {"program", CL_INVALID_PROGRAM, offsetof(strict_gpu_counters, live_programs)},
    [KERNEL] = {"kernel", CL_INVALID_KERNEL, offsetof(strict_gpu_counters, live_kernels)},
    [EVENT] = {"event", CL_INVALID_EVENT, offsetof(strict_gpu_counters, live_events)},
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct object *buckets[BUCKETS];
static struct object *pinned_buffers;

/* Destroying a buffer runs the caller's callbacks, so it waits until the lock is free. */
static struct object *doomed;

void lock_state(void)
{
    pthread_mutex_lock(&lock);
}

void unlock_state(void)
{
    struct object *object = doomed;
    doomed = NULL;
    pthread_mutex_unlock(&lock);
    while (object) {
        struct object *next = object->next;
        object->destroy(object);
        free(object);
        object = next;
    }
}

void await_state(pthread_cond_t *condition)
{
    pthread_cond_wait(condition, &lock);
}

static struct object **link_to(const void *handle)
{
    struct object **link = &buckets[(uintptr_t)handle % BUCKETS];
    while (*link && (*link)->handle != handle)
        link = &(*link)->next;
    return link;
}

void add_object(struct object *object)
{
    object->context = object;
    if (object->parent) {
        object->context = object->parent->context;
        object->device = object->parent->device;
        pin(object->parent);
    }
    object->references = 1;
    *link_to(object->handle) = object;
    count_at(object->device, kinds[object->kind].live, 1);
    COUNT(object->device, live_pinned_bytes, object->pinned_bytes);
    if (object->pinned_bytes) {
        object->next_pinned = pinned_buffers;
        pinned_buffers = object;
    }
}

static void unlist_pinned(const struct object *buffer)
{
    struct object **link = &pinned_buffers;
    while (*link != buffer)
        link = &(*link)->next_pinned;
    *link = buffer->next_pinned;
}

void publish(struct object *object)
{
    lock_state();
    add_object(object);
    unlock_state();
}

void pin(struct object *object)
{
    object->pins++;
}

void unpin(struct object *object)
{
    /* Children come before their parents in the list. */
    struct object **end = &doomed;
    while (*end)
        end = &(*end)->next;
    for (; object && --object->pins == 0 && object->references == 0; object = object->parent) {
        *link_to(object->handle) = object->next;
        COUNT(object->device, live_bytes, -object->bytes);
        COUNT(object->device, unallocated_bytes, -object->unallocated_bytes);
        COUNT(object->device, live_pinned_bytes, -object->pinned_bytes);
        if (object->pinned_bytes)
            unlist_pinned(object);
        object->next = NULL;
        *end = object;
        end = &object->next;
    }
}

void disown(struct object *object)
{
    if (--object->references > 0)
        return;
    count_at(object->device, kinds[object->kind].live, -1);
    pin(object);
    unpin(object);
}

struct object *find_any(const void *handle)
{
    return *link_to(handle);
}

bool any_pinned(bool (*matches)(const struct object *, const void *), const void *context)
{
    for (const struct object *object = pinned_buffers; object; object = object->next_pinned)
        if (matches(object, context))
            return true;
    return false;
}

void *find_locked(const char *function, enum kind kind, const void *handle)
{
    struct object *object = find_any(handle);
    if (object && object->kind == kind && object->references > 0)
        return object;
    violation(object ? object->device : NO_DEVICE, 0, function, "%p is not a live %s", handle,
              kinds[kind].name);
    return NULL;
}

void *find(const char *function, enum kind kind, const void *handle)
{
    lock_state();
    void *object = find_locked(function, kind, handle);
    unlock_state();
    return object;
}

cl_int retain(const char *function, enum kind kind, const void *handle)
{
    lock_state();
    struct object *object = find_locked(function, kind, handle);
    if (object)
        object->references++;
    unlock_state();
    return object ? CL_SUCCESS : kinds[kind].invalid;
}

cl_int release(const char *function, enum kind kind, const void *handle)
{
    lock_state();
    struct object *object = find_locked(function, kind, handle);
    cl_int code = object ? CL_SUCCESS : kinds[kind].invalid;
    if (object)
        disown(object);
    unlock_state();
    return code;
}
