/* Freed buffers that a device keeps for reuse, since GPU drivers take longer to allocate a buffer
 * than a kernel takes to fill it. They count in the device's memory_used. */
#ifndef D0I_DEVICE_SPARES_H
#define D0I_DEVICE_SPARES_H

#include "base/error.h"
#include "base/threads.h"

enum { MOST_SPARES = 64 };

struct device;

typedef struct spare {
    cl_mem buffer;
    size_t bytes;
    deadline expiry;
} spare;

/* Under the device's memory_lock. */
typedef struct spare_pool {
    spare items[MOST_SPARES]; /* oldest first */
    int count;
    uint64_t bytes;
    _Atomic uint64_t
        released; /* buffers, spare or not, that went back to the driver; read without the lock */
    atomic_bool was_refused; /* on a lane, since the planner last looked */

    /* The thread that gives unused ones back, on a device with memory of its own. */
    pthread_t sweeper;
    pthread_cond_t wake;
    bool has_sweeper, is_sweeper_idle, stopping;
} spare_pool;

d0_status d0i_spares_start(struct device *owner);

/* Gives all back. Accepts a pool that was never started. */
void d0i_spares_stop(struct device *owner);

/* Gives all back, for a driver that is out of memory. A lane first finishes its earlier tasks,
 * which may free more. True if any buffer has gone, on whichever thread, since `released` was
 * `released_before`: a refusal from that time is then worth another try. */
bool d0i_spares_give_way(struct device *owner, uint64_t released_before);

/* The rest are under memory_lock. */

/* NULL if none has this size. */
cl_mem d0i_spares_take(struct device *owner, size_t bytes);

/* Takes over the buffer, unless it returns false. */
bool d0i_spares_keep(struct device *owner, cl_mem buffer, size_t bytes);

/* Gives back those that would crowd a new buffer of this size. */
void d0i_spares_make_room(struct device *owner, size_t bytes);

#endif
