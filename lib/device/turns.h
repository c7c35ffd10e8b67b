/* Whose calls go ahead. A thread that records a loop queues nothing, and a call waits while an
 * earlier run has steps left to plan, unless that run's thread makes it. That keeps calls in the
 * program's order. */
#ifndef D0I_DEVICE_TURNS_H
#define D0I_DEVICE_TURNS_H

#include "base/containers.h"
#include "base/error.h"
#include "base/threads.h"

/* The first field of a recording. */
typedef struct recorder {
    list node;
    uint64_t thread; /* from 1 */
} recorder;

/* Under the scheduler's lock, whose event_ended tells of changes. */
typedef struct turns {
    list recorders;
    atomic_int recorder_count; /* can be read without the lock */
    uint64_t loop_runs;        /* that have steps left to plan */
} turns;

/* This thread's, or NULL. */
recorder *d0i_recorder_of(d0_runtime *runtime);
void d0i_recorder_add(d0_runtime *runtime, recorder *self);
void d0i_recorder_remove(d0_runtime *runtime, recorder *self);

/* This thread's recording, if it has one, becomes nobody's. True if it had. */
bool d0i_recorder_abandon(d0_runtime *runtime);

/* Fails on a lane, and while this thread records. */
d0_status d0i_check_may_wait(d0_runtime *runtime);

/* Makes this the thread that runs the runtime's loops and their callbacks. */
void d0i_become_loop_runner(const d0_runtime *runtime);
bool d0i_is_loop_runner(const d0_runtime *runtime);

/* Under the scheduler's lock: whether a run among the first `earlier_calls` holds this thread back.
 * Later runs do not, or a thread that kept some queued would shut the others out. */
bool d0i_is_behind_a_run(const d0_runtime *runtime, uint64_t earlier_calls);

/* Waits until earlier loops have planned their last step. False if the deadline comes first. */
bool d0i_await_loops(d0_runtime *runtime, deadline limit);

#endif
