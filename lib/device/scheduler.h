/* The graph of tasks. All ordering lives here, on the host: OpenCL's wait lists cannot cross
 * contexts, and a command behind a failed event may hang. */
#ifndef D0I_DEVICE_SCHEDULER_H
#define D0I_DEVICE_SCHEDULER_H

#include "base/containers.h"
#include "base/error.h"
#include "base/threads.h"

typedef struct task task;

typedef struct scheduler {
    pthread_mutex_t lock;
    pthread_cond_t task_ended, event_ended;
    uint64_t task_count; /* committed and not done */
    list events;         /* not done */
    uint64_t event_count, queue_depth;
    failure *first_failure; /* since the last wait for the runtime */

    /* Once the caller has been told of a failure, the calls made until then count as covered. */
    uint64_t calls_made, calls_covered;
    failure *untold_failure;
} scheduler;

void d0i_scheduler_init(scheduler *self, uint64_t queue_depth);
void d0i_scheduler_destroy(scheduler *self);

/* Under plan_lock. Orders the task after those that conflict with it, and lets it run. The caller
 * keeps its reference. With thousands of tasks queued, it waits for some to end. */
void d0i_scheduler_commit(task *work);

/* The same for several, none of which starts until all are committed. */
void d0i_scheduler_commit_together(task *const *tasks, size_t count);

/* The task is in its queue, so later tasks of that lane may follow. `cause` may be NULL. */
void d0i_scheduler_submitted(task *work, failure *cause);
void d0i_scheduler_finish(task *work, failure *cause, double device_seconds);

/* Waits for every committed task. */
void d0i_scheduler_drain(scheduler *self);

/* For a failure that no call can return: the next wait for the runtime, or its close, gives the
 * thread's error. */
void d0i_scheduler_report(scheduler *self, d0_status status);

/* Under the lock: the caller is about to learn of `cause`, which may be NULL. */
void d0i_scheduler_tell(scheduler *self, const failure *cause);

/* The task's status, or D0_ERR_TIMEOUT. */
d0_status d0i_scheduler_wait_for(task *work, deadline limit);

/* For dim0's own purposes: the caller is not taken to have been told of a failure. */
d0_status d0i_scheduler_wait_quietly(task *work);

#endif
