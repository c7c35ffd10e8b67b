/* Child runtimes, which only tasks open and close. */
#ifndef D0I_RUNTIME_LIFETIME_H
#define D0I_RUNTIME_LIFETIME_H

#include "device/runtime.h"

d0_status d0i_child_open(d0_runtime **child, device *root, int siblings);

/* As d0_runtime_close, without its checks. */
d0_status d0i_runtime_close(d0_runtime *closing);

#endif
