/* Large copies between the host and a device with memory of its own. Drivers move pinned memory
 * several times as fast as any other, so these go in chunks through a ring of pinned blocks: the
 * host copies one chunk while the device moves another. */
#ifndef D0I_DEVICE_PINNED_H
#define D0I_DEVICE_PINNED_H

#include "device/task.h"

/* On the lane's thread. Whether a copy of this size can and should take this way. The first such
 * copy makes the ring. */
bool d0i_pinned_prepare(lane *self, size_t bytes);

/* One side is the host's. It waits for the lane's earlier work, and for most of its own. */
d0_status d0i_pinned_copy(task *work, location to, location from, size_t bytes);

/* Once the lane's thread has ended. */
void d0i_pinned_release(lane *self);

#endif
