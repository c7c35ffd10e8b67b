/* Blocks that are kept from one call to the next, in numbered slots. All under plan_lock. The slot
 * keeps the reference, until the next allocation. */
#ifndef D0I_DEVICE_RESERVES_H
#define D0I_DEVICE_RESERVES_H

#include "device/memory.h"

/* A buffer of the compute lane whose contents last for one task. */
d0_status d0i_reserve_scratch(memory **found, device *owner, size_t slot, size_t bytes);

/* The bytes that a launch should keep each of its scratch buffers within. */
int64_t d0i_scratch_budget(const device *owner);

/* A buffer for rows that pass through the device. Tasks are ordered by it. */
d0_status d0i_reserve_window(memory **found, device *owner, size_t slot, size_t bytes);

typedef enum relay_kind { RELAY_INWARD, RELAY_OUTWARD } relay_kind;

/* Host memory for rows on their way from a source, or to a sink: two blocks of each kind in turn,
 * so that one fills while the other empties. */
d0_status d0i_reserve_relay(memory **found, d0_runtime *runtime, relay_kind kind, size_t bytes);

#endif
