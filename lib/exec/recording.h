/* The launches of one step of a loop, as the user gave them. They are bound and planned anew
 * whenever the step is, so they follow their arrays' layouts. */
#ifndef D0I_EXEC_RECORDING_H
#define D0I_EXEC_RECORDING_H

#include "exec/launch.h"

typedef struct recorded_launch {
    d0_kernel *kernel;
    d0_piece_fn function;
    loan *function_context;
    const char *function_label;
    VECTOR(d0_arg) args; /* which own their names and arrays */
} recorded_launch;

typedef struct recording {
    recorder recorder;
    d0_runtime *runtime;
    VECTOR(recorded_launch) launches;
} recording;

/* The one that this thread is making, or NULL. */
static inline recording *d0i_recording_of(d0_runtime *runtime)
{
    return (recording *)d0i_recorder_of(runtime);
}

/* The launch is compiled. A new result is made now, once, and holds zeros until the loop runs. */
d0_status d0i_recording_add(recording *self, const launch *compiled, d0_array **result);

/* Under plan_lock. All that the launches write fails with `cause`. */
void d0i_recording_spoil(const recording *self, task *cause);

/* Drops all launches but the first `count`. */
void d0i_recording_cut(recording *self, size_t count);

void d0i_recording_destroy(recording *self);

/* A recorded launch, ready to be planned. */
typedef struct rebound_launch {
    binding bound_to;
    launch launch;
} rebound_launch;

/* Destroy it even if this fails. */
d0_status d0i_rebind(rebound_launch *self, const recording *all, size_t index, int64_t moment);
void d0i_rebound_destroy(rebound_launch *self);

#endif
