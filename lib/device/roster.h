/* The ways in which a runtime gets its devices, which are then yet to be started. */
#ifndef D0I_DEVICE_ROSTER_H
#define D0I_DEVICE_ROSTER_H

#include "device/runtime.h"

d0_status d0i_roster_choose(d0_runtime *runtime, const d0_options *settings);

/* One for each of the application's queues. */
d0_status d0i_roster_adopt(d0_runtime *runtime, const d0_options *settings,
                           const cl_command_queue *queues, int count);

/* A child's one device, of which `root` has so many `siblings` in all. */
d0_status d0i_roster_share(d0_runtime *child, device *root, int siblings);

#endif
