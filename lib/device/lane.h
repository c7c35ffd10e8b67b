/* A lane is a thread that runs ready tasks: through an in-order queue of a device, or on the host.
 * Any enqueue may block, so no thread serves two queues. */
#ifndef D0I_DEVICE_LANE_H
#define D0I_DEVICE_LANE_H

#include "device/marker.h"
#include "device/scheduler.h"
#include "device/stragglers.h"

/* The tasks that a lane has started and not finished, oldest first. */
typedef struct flight {
    list tasks;
    int count;
    size_t ended_markers; /* of the oldest */
    double waiting_since; /* for its next marker */
    double free_since;    /* when the latest task ended */
    deadline patience;    /* starts when the device is first seen lost */
} flight;

typedef struct lane {
    d0_runtime *runtime;
    struct device *device; /* NULL on the host */
    pthread_t thread;
    bool started;
    bool has_foreign_queue; /* the application's */

    /* The thread's own. */
    cl_command_queue queue; /* one of the next two */
    cl_command_queue own_queue, quick_queue;
    flight under_way;
    stragglers stragglers;
    struct pinned_ring *pinned;
    bool cannot_pin;
    uint64_t flag_bits;
    double reported_until;

    /* Under the scheduler's lock. */
    pthread_cond_t wake;
    list ready;
    atomic_bool has_ready; /* can be read without the lock */
    bool stopping;
} lane;

/* A device's lane makes a queue, unless `own_queue` is set. */
d0_status d0i_lane_start(lane *self, d0_runtime *runtime, struct device *owner, const char *name);

/* Accepts a zeroed lane. */
void d0i_lane_stop(lane *self);

/* For a command that must wait part way, on the thread of a device's lane. The first finishes every
 * earlier task; after that, the second waits for the task's own markers, in their order. Both fail
 * if the device is lost. */
d0_status d0i_lane_catch_up(lane *self);
d0_status d0i_lane_await(lane *self, marker *awaited);

/* Both of those, for all that the lane has enqueued so far. */
d0_status d0i_lane_settle(lane *self, task *work);

/* A queue that does not profile takes commands in half the time on a GPU. The lane must be idle at
 * both calls; the first returns false if there is no such queue. */
bool d0i_lane_use_quick_queue(lane *self);
void d0i_lane_use_own_queue(lane *self);

/* Fails on a lane's own thread, where a call that queues or waits would wait for itself, and
 * after a fork, where there are no lanes. */
d0_status d0i_check_may_queue(void);
bool d0i_on_lane(void);

#endif
