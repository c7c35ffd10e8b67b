/* Blocks of device or host memory: the unit by which tasks are ordered. */
#ifndef D0I_DEVICE_MEMORY_H
#define D0I_DEVICE_MEMORY_H

#include "device/runtime.h"

struct memory {
    atomic_int references;
    device *device; /* NULL on the host */
    cl_mem buffer;
    char *host; /* also of a buffer that lies in host memory of dim0's own */
    size_t bytes;
    bool owns_host;
    cl_mem whole;       /* that a foreign buffer is a sub-buffer of */
    bool is_written;    /* by some borrow of a foreign buffer; under the root's memory_lock */
    bool is_foreign;    /* the application's buffer */
    bool is_relief;     /* see array/relief.h; set before any array holds it */
    atomic_int holders; /* the places of arrays that lie in it */
    _Atomic int64_t *spill_total; /* which counts its bytes */
    loan *loan;
    lease *lease;    /* of a buffer that lies in host memory */
    memory *wrapped; /* the host block that this buffer is; the two are ordered as one */

    /* Under the scheduler's lock. */
    struct task *writer;
    VECTOR(struct task *) readers;
};

static inline bool takes_device_memory(const memory *self)
{
    return self && self->device && !self->wrapped && !self->is_foreign;
}

/* The block by which its uses are ordered. */
static inline memory *ordered_block(memory *self)
{
    return self->wrapped ? self->wrapped : self;
}

/* A place in a block. */
typedef struct location {
    memory *block;
    size_t offset;
} location;

static inline location location_plus(location at, size_t bytes)
{
    return (location){at.block, at.offset + bytes};
}

/* Under plan_lock. If the device is full, it first waits for queued work to give memory back, and
 * then evicts the rows of arrays that the call does not use. */
d0_status d0i_memory_on_device(memory **created, device *owner, size_t bytes);

/* Whether the device can compute on the host's memory at this address. */
bool d0i_memory_can_wrap(const device *owner, const void *data, size_t element_bytes);
d0_status d0i_memory_wrap(memory **created, device *owner, memory *host);

d0_status d0i_memory_on_host(memory **created, size_t bytes);

/* For rows that the devices have no room for. Refuses to exceed the machine's memory. */
d0_status d0i_memory_for_spill(memory **created, d0_runtime *runtime, size_t bytes);

/* The caller's own memory, which `lent`, if given, keeps alive. */
d0_status d0i_memory_over(memory **created, const void *data, size_t bytes, loan *lent);

/* Frees the scratch and windows that no task holds. */
void d0i_memory_drop_reserves(device *owner);
void d0i_memory_empty_slots(memory_list *slots);

/* A reference for an array, which makes the block count as resident. Both accept NULL. */
void d0i_memory_hold(memory *self);
void d0i_memory_let_go(memory *self);

/* A buffer of relief, which one array holds, becomes an ordinary one. Under plan_lock. */
void d0i_memory_end_relief(memory *self);

memory *d0i_memory_retain(memory *self);
void d0i_memory_release(memory *self);

#endif
