/* Overwriting a storage's rows wherever they lie. All under plan_lock, after d0i_storage_prepare,
 * and on rows that are local to this rank. */
#ifndef D0I_ARRAY_WRITING_H
#define D0I_ARRAY_WRITING_H

#include "array/housing.h"

/* The rows must be housed. `consumer`, if given, needs the writing done. */
d0_status d0i_put(d0_event *call, storage *values, range rows, origin from, task *consumer);

/* These house the rows first, so that a refusal leaves every row as it was. What goes wrong after
 * that fails the rows instead. */
d0_status d0i_deposit(d0_event *call, storage *values, range rows, origin from);
d0_status d0i_fill(d0_event *call, storage *values, range rows, const void *value);

/* With those of another storage, from `source_row` on. */
d0_status d0i_copy_rows(d0_event *call, storage *target, range rows, const storage *source,
                        int64_t source_row);

/* The rows fail with `cause`, until they are overwritten. */
void d0i_spoil(storage *values, range rows, task *cause);

/* Takes the status of a step that comes after the call has changed something, and so cannot refuse
 * it. Unless that is D0_OK, the call's work and the rows fail with the thread's error. */
void d0i_spoil_unless_ok(d0_event *call, storage *values, range rows, d0_status status);

#endif
