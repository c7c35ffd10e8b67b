/* The life of one device of a runtime. */
#ifndef D0I_DEVICE_DEVICE_H
#define D0I_DEVICE_DEVICE_H

#include "device/runtime.h"

/* The runtime has room for it. */
device *d0i_device_add(d0_runtime *runtime, const hardware *subject);

/* Makes the context, unless it has one, and the lanes. Stop it even if this fails. */
d0_status d0i_device_start(device *self);
void d0i_device_stop(device *self);

#endif
