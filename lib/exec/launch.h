/* Turning a binding into tasks. */
#ifndef D0I_EXEC_LAUNCH_H
#define D0I_EXEC_LAUNCH_H

#include "exec/reduction.h"

typedef struct launch {
    binding *bound_to;
    program *const *programs; /* a kernel's, by device */
    d0_piece_fn function;
    loan *function_context;
    const char *function_label;   /* for a trace; it lasts as long as the context, or is NULL */
    VECTOR(reduction) reductions; /* in the order of the arguments */
    stopwatch *stopwatch;         /* once it is planned, if its arrays' balance times it */
} launch;

/* Compiles, and queues or records. `result` receives the array that d0i_binding_add_result asked
 * for. */
d0_status d0i_launch_run(launch *self, d0_array **result);

/* Its stages. Destroy the launch even if compiling fails. */
d0_status d0i_launch_check_no_result(const binding *bound_to);
d0_status d0i_launch_compile(launch *self);
d0_status d0i_launch_queue(launch *self, d0_array **result);
void d0i_launch_destroy(launch *self);

/* Under plan_lock: queues it as part of `call`. It has no new result. */
d0_status d0i_launch_plan(launch *self, d0_event *call);

/* Each adds a piece's commands to its task, whose arrays are staged. */
d0_status d0i_plan_piece(launch *self, piece *part);
d0_status d0i_plan_elements(launch *self, piece *part);
d0_status d0i_plan_rows(launch *self, piece *part);
d0_status d0i_plan_function(launch *self, piece *part);

#endif
