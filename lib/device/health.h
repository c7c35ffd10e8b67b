/* Telling a device that has died from one that refused a single call. */
#ifndef D0I_DEVICE_HEALTH_H
#define D0I_DEVICE_HEALTH_H

#include "device/runtime.h"

/* NULL if no device is lost. */
const failure *d0i_any_loss(const d0_runtime *runtime);

/* Fails with D0_ERR_DEVICE_LOST, and adds a lost device and its cause to the message. */
d0_status d0i_blame_loss(const d0_runtime *runtime, const char *trouble);

/* As driver_status, but if the refusal shows the device to be dead, it is lost, and that is the
 * error. The caller holds no memory_lock. */
d0_status d0i_device_status(const device *self, cl_int code, const char *call);

/* Waits for a command outside the lanes, and releases its event. If it failed, the device is lost.
 */
d0_status d0i_device_await(const device *self, cl_event command);

/* After a build for the device has failed with `status` and the thread's error. True if the fault
 * is the device's and another serves such work: it is then lost, and the caller goes on without
 * it. Otherwise the error stands. */
bool d0i_device_drops_out(const device *self, d0_status status, bool float64);

#endif
