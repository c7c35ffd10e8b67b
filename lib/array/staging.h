/* Getting a storage's rows to where they are needed. All under plan_lock, after
 * d0i_storage_prepare, and on rows that are local to this rank. */
#ifndef D0I_ARRAY_STAGING_H
#define D0I_ARRAY_STAGING_H

#include "array/transfer.h"

/* Gives the rows one place on the device and, for D0_READ, their values there. It changes no value.
 * `work`, if given, is made to use them so; after its commit, a writer calls d0i_storage_written.
 */
d0_status d0i_stage(location *at, d0_event *call, storage *values, range rows, device *where,
                    d0_access access, task *work);

/* Makes a new buffer the isolated rows' place on its device, with the values that they have there.
 */
d0_status d0i_move_into(d0_event *call, storage *values, range rows, memory *block);

/* As d0i_stage, at the rows' homes, whether or not that leaves room for anything else. */
d0_status d0i_stage_at_home(d0_event *call, storage *values, range rows, d0_access access);

/* Brings the backing's copy up to date, or the host's, which must have a place. `consumer`, if
 * given, needs that done. */
d0_status d0i_stage_off_device(d0_event *call, storage *values, range rows, int slot,
                               task *consumer);

/* Copies rows out. `consumer`, if given, needs that done. */
d0_status d0i_fetch(d0_event *call, location to, const storage *values, range rows, task *consumer);

#endif
