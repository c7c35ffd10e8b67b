/* The thread that performs a runtime's runs of loops, in order. */
#ifndef D0I_LOOP_RUNNER_H
#define D0I_LOOP_RUNNER_H

#include "loop/loop.h"

/* Takes over the run, unless it fails. `signal` may be NULL. From a loop's callback, the run is
 * performed at once. */
d0_status d0i_runner_submit(run *wanted, d0_event **signal);

/* No run may be left. */
void d0i_runner_stop(d0_runtime *runtime);

#endif
