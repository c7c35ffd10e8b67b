/* Taking buffers from arrays, whose rows then lie off the device. All under plan_lock. */
#ifndef D0I_ARRAY_EVICTION_H
#define D0I_ARRAY_EVICTION_H

#include "array/storage.h"

/* Each tries to take one buffer, which is free once queued work has run; false if it is no use to
 * call again. */

/* From the array that was used longest ago, and not by the present call. */
bool d0i_evict_oldest(device *where);

/* The same, but from a split array that has sat idle while other launches streamed again and again.
 */
bool d0i_evict_idle(device *where);

/* From this storage, whose rows no planned task may be about to write. */
bool d0i_evict_from(storage *values, device *where);

/* Before a buffer for an array's own rows: other arrays' relief leaves if it takes that room. */
void d0i_evict_relief(device *where, int64_t bytes);

#endif
