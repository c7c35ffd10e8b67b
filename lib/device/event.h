/* An event gathers the tasks of one call. Every call that makes tasks is framed by d0i_call_begin
 * and one of the d0i_call_end functions, and holds plan_lock in between. */
#ifndef D0I_DEVICE_EVENT_H
#define D0I_DEVICE_EVENT_H

#include "device/runtime.h"

#define FAIL_TIMEOUT() FAIL(D0_ERR_TIMEOUT, "the work did not end before the timeout")

struct d0_event {
    handle handle; /* tracked only if the caller asked for the event */
    d0_runtime *runtime;
    atomic_int references;
    atomic_bool cancelled;
    bool timed;
    bool is_errand, is_batch;
    d0_event *whole;    /* the run of a loop that this is a batch of */
    task *prerequisite; /* while it is set, the call's new tasks need it */
    task *breakdown;    /* for d0i_call_break_down, which must need no memory */

    /* Under the scheduler's lock. */
    uint64_t number; /* of the call, from 1 */
    list in_scheduler;
    pthread_cond_t ended;
    int64_t unfinished; /* tasks, and one for the call until it ends */
    bool holds_turn;    /* a run of a loop, with steps left to plan */
    bool has_incomplete_task;
    failure *failure;
    list callbacks;
    double device_seconds[];
};

static inline d0_event *scheduled_event(list *in_scheduler)
{
    return (d0_event *)((char *)in_scheduler - offsetof(d0_event, in_scheduler));
}

/* Waits for earlier loops, and for room in the queue. Refused while the thread records. */
d0_status d0i_call_begin(d0_event **call, d0_runtime *runtime);

/* For a call that uses no array of any loop, such as one that makes an array. It goes ahead while
 * loops are recorded or run. */
d0_status d0i_call_begin_aside(d0_event **call, d0_runtime *runtime);

/* For a call that has gone too far to be refused: its work fails instead, with the thread's error.
 * Gives the task that stands for that, which lasts until the call ends. */
task *d0i_call_break_down(d0_event *call, d0_status status);

/* Returns `status`. If that is D0_OK and `signal` is given, the caller gets the event there. */
d0_status d0i_call_end(d0_event *call, d0_status status, d0_event **signal);

/* Waits in any case, since the tasks may use the caller's memory. */
d0_status d0i_call_end_and_wait(d0_event *call, d0_status status);

/* Within a call: frames tasks that are not its own work, such as saving evicted rows. Their
 * failures stay with the rows that they write. */
d0_status d0i_errand_begin(d0_event **errand, d0_runtime *runtime);
void d0i_errand_end(d0_event *errand);

/* Frames a run of a loop, which holds the turn in between. `signal` is as for d0i_call_end, and
 * `cause` may be NULL. The event ends after the run and all its batches. */
d0_status d0i_run_begin(d0_event **run, d0_runtime *runtime, d0_event **signal);
void d0i_run_end(d0_event *run, failure *cause);

/* A call within a run. The caller gets a reference to the ended batch. */
d0_status d0i_batch_begin(d0_event **batch, d0_event *run);
void d0i_batch_end(d0_event *batch);

/* Waits, without counting as having told the user of a failure. */
d0_status d0i_batch_wait(d0_event *batch);
void d0i_event_release(d0_event *event);

/* Under the scheduler's lock. */
void d0i_event_part_done(d0_event *event, failure *cause);

/* The number of the latest call, and whether all up to such a number have ended. A run of a loop
 * does not count, though its batches do. */
uint64_t d0i_calls_made(d0_runtime *runtime);
bool d0i_calls_have_ended(d0_runtime *runtime, uint64_t last_call);

/* Waits for all events and callbacks. False if the deadline comes first. */
bool d0i_runtime_settle(d0_runtime *runtime, deadline limit);

#endif
