/* Waiting for a command without clWaitForEvents, which on GPU drivers spins for the whole time. */
#ifndef D0I_DEVICE_POLLING_H
#define D0I_DEVICE_POLLING_H

#include "device/lane.h"

/* CL_COMPLETE, positive while under way, or negative. */
cl_int d0i_marker_state(cl_event marker);

/* On the lane's thread, which has been waiting since the clock read `since`. True once it is time
 * to ask the driver for the outcome. With `yields`, false as soon as the lane has a task to start.
 */
bool d0i_poll_marker(lane *self, cl_event marker, double since, bool yields);

#endif
