/* Blocks of device or host memory: the unit by which tasks are ordered. */
#ifndef D0I_DEVICE_MEMORY_H
#define D0I_DEVICE_MEMORY_H

#include "device/runtime.h"

struct memory {
    atomic_int references;
    device *device; /* NULL on the host */
    cl_mem buffer;
    char *host;
    size_t bytes;
    bool owns_host;
    loan *loan;
    memory *wrapped; /* the host block that this buffer is; the two are ordered as one */

    /* Under the scheduler's lock. */
    struct task *writer;
    VECTOR(struct task *) readers;
};

/* A place in a block. */
typedef struct location {
    memory *block;
    size_t offset;
} location;

static inline location location_plus(location at, size_t bytes)
{
    return (location){at.block, at.offset + bytes};
}

/* Under plan_lock. If the device is full, it first waits for queued work to give memory back. */
d0_status d0i_memory_on_device(memory **created, device *owner, size_t bytes);

/* Whether the device can compute on the host's memory at this address. */
bool d0i_memory_can_wrap(const device *owner, const void *data, size_t element_bytes);
d0_status d0i_memory_wrap(memory **created, device *owner, memory *host);

d0_status d0i_memory_on_host(memory **created, size_t bytes);

/* The caller's own memory, which `lent`, if given, keeps alive. */
d0_status d0i_memory_over(memory **created, const void *data, size_t bytes, loan *lent);

/* Under plan_lock. A buffer of the compute lane whose contents last for one task. Each slot is a
 * buffer of its own. The device keeps the reference until the next allocation. */
d0_status d0i_memory_scratch(memory **found, device *owner, size_t slot, size_t bytes);

/* The bytes that a launch should keep each of its scratch buffers within. */
int64_t d0i_memory_scratch_budget(const device *owner);

/* Gives back scratch and spare buffers. */
void d0i_memory_drop_reserves(device *owner);

memory *d0i_memory_retain(memory *self);
void d0i_memory_release(memory *self);

#endif
