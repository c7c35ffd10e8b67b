/* Going on with the other devices after one is lost. */
#ifndef TOOLS_COMMON_RECOVERY_H
#define TOOLS_COMMON_RECOVERY_H

#include <dim0/dim0.h>

/* Of all ranks; 0 if some rank has none. Both functions are collective. */
int count_working_devices(d0_runtime *runtime);

/* Whether work that began with `*working` devices and ended with *status is worth another attempt,
 * which it is once for each loss. If so, what is left of the work has been cancelled, and *working
 * brought up to date. If not, *status and the error message are those that the ranks agree on. */
bool can_try_again(d0_runtime *runtime, d0_status *status, int *working);

#endif
