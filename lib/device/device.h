/* The life of one device of a runtime. */
#ifndef D0I_DEVICE_DEVICE_H
#define D0I_DEVICE_DEVICE_H

#include "device/runtime.h"

/* The runtime has room for it. */
device *d0i_device_add(d0_runtime *runtime, const hardware *subject);

/* One that cannot start is lost from the outset, with a warning, unless all are. Stop each even if
 * this fails. */
d0_status d0i_devices_start(d0_runtime *runtime);
void d0i_device_stop(device *self);

#endif
