/* A borrow of the application's buffers. Rows start there, and may move as any others do; they are
 * brought back whenever the application is to see them. */
#ifndef D0I_ARRAY_LODGING_H
#define D0I_ARRAY_LODGING_H

#include "array/storage.h"

static inline bool is_lodged(const storage *values)
{
    return values->lodgings.count > 0;
}

/* Under plan_lock. The call ends once the application may use those rows. */
d0_status d0i_lodging_acquire(d0_event *call, storage *values, range rows, d0_access access);

/* These are calls of their own. After the second, the loan lasts until the buffers are done with.
 */
d0_status d0i_lodging_release(storage *values);
d0_status d0i_lodging_end(storage *values);

#endif
