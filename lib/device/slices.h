/* A GPU's watchdog ends a kernel that runs for seconds, and the context with it. So a kernel that
 * is not known to be short has its work-groups launched in slices, timed by the host's clock. */
#ifndef D0I_DEVICE_SLICES_H
#define D0I_DEVICE_SLICES_H

#include "device/task.h"

/* On the lane's thread. It may wait for the queue. */
d0_status d0i_run_in_slices(task *work, const command *order);

#endif
