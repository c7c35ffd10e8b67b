/* A lane is a thread that runs ready tasks: through an in-order queue of a device, or on the host.
 * Any enqueue may block, so no thread serves two queues. */
#ifndef D0I_DEVICE_LANE_H
#define D0I_DEVICE_LANE_H

#include "device/scheduler.h"

typedef struct lane {
    d0_runtime *runtime;
    struct device *device; /* NULL on the host */
    cl_command_queue queue;
    pthread_t thread;
    bool started;

    /* Under the scheduler's lock. */
    pthread_cond_t wake;
    list ready;
    bool stopping;
} lane;

d0_status d0i_lane_start(lane *self, d0_runtime *runtime, struct device *owner, const char *name);

/* Accepts a zeroed lane. */
void d0i_lane_stop(lane *self);

/* Fails on a lane's own thread, where a call that queues or waits would wait for itself. */
d0_status d0i_check_not_on_lane(void);
bool d0i_on_lane(void);

#endif
