/* Loops: launches that are recorded once, and replayed many times without the caller's thread. */
#ifndef DIM0_LOOP_H
#define DIM0_LOOP_H

#include <dim0/base.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct d0_loop d0_loop;

/* Until d0_loop_end, the launches, fills and copies that this thread makes on the runtime are
 * checked and compiled, but not run: they become the loop's step. Arrays can still be made. Calls
 * that read, write or wait from the host are refused with D0_ERR_STATE.
 *
 * The loop keeps its kernels and arrays alive, so their handles may be freed. The exception is a
 * borrow without a release callback: freeing that ends it, and the loop can no longer run. */
D0_API d0_status d0_loop_begin(d0_loop **loop, d0_runtime *runtime);
D0_API d0_status d0_loop_end(d0_loop *loop);

/* Whether this thread is between those two, for a library whose calls a loop could not repeat. */
D0_API bool d0_loop_is_recording(d0_runtime *runtime);

/* Called between steps, once all before `next_step` have ended. It runs on the runtime's loop
 * thread, and may read, write, launch and run other loops. Calls from other threads wait for the
 * run, so it must not wait for those. Setting *stop ends the run; a status other than D0_OK fails
 * it. Either way the arrays hold the values of a whole step. */
typedef d0_status (*d0_loop_fn)(void *context, int64_t next_step, bool *stop);

/* On one CPU device, small steps run many to a launch, in a program that is compiled for them. */
typedef enum d0_fusion {
    D0_FUSE_WHEN_FASTER = 0,
    D0_FUSE_NEVER = 1,
    D0_FUSE_ALWAYS = 2, /* where possible, from the start */
} d0_fusion;

/* Start it with D0_INIT(d0_loop_options). */
typedef struct d0_loop_options {
    size_t size;
    d0_array *until; /* one shared bool or integer: a step that leaves it set is the last */
    d0_loop_fn callback;
    void *context;        /* in use until the run's event is done */
    int64_t every;        /* calls it when the next step's number is a multiple of this */
    double every_seconds; /* and about so often */
    d0_fusion fusion;
} d0_loop_options;

/* Queues up to `steps` steps, which go on from the loop's last, and returns. `options` and `event`
 * may be NULL. Later calls on the runtime that use arrays wait until the last step is queued.
 *
 * Cancelling the event ends the run within a few steps or some milliseconds, and leaves the values
 * of a whole step. Across ranks, a run that is stopped, is cancelled or fails on one does so on
 * all. */
D0_API d0_status d0_loop_run(d0_loop *loop, int64_t steps, const d0_loop_options *options,
                             d0_event **event);

/* The number of the next step, which starts at 0, and which kernels see as d0_step. Both wait for
 * earlier runs as other calls do. */
D0_API d0_status d0_loop_tell(int64_t *next_step, d0_loop *loop);
D0_API d0_status d0_loop_seek(d0_loop *loop, int64_t next_step);

/* Its runs go on. A recording is dropped. */
D0_API void d0_loop_free(d0_loop **loop);

#ifdef __cplusplus
}
#endif

#endif
