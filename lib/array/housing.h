/* Which rows stay on the devices, and where the others lie. All under plan_lock.
 *
 * A shared array is whole on each device that uses it. A split one takes what room is left below a
 * headroom for windows and scratch; its other rows lie in borrowed memory, behind its backing, or
 * in host memory of dim0's own. */
#ifndef D0I_ARRAY_HOUSING_H
#define D0I_ARRAY_HOUSING_H

#include "array/staging.h"

enum { MOST_CROWDING = 3 }; /* at which nothing stays */

/* The bytes that rows may still take; negative if they have taken too many. */
int64_t d0i_room(const device *where, int crowding);

/* Whether rows of the storage are worth keeping there at all. */
bool d0i_may_keep(const storage *values, const device *where);

/* Whether so many bytes are worth a buffer of their own, when more rows do not fit. */
static inline bool is_worth_keeping(const device *where, int64_t bytes)
{
    return bytes > 0 && bytes >= (int64_t)(where->hardware.info.memory / 32);
}

/* Gives rows a place on their homes, as far as there is room. */
d0_status d0i_claim_room(d0_event *call, storage *values, range rows);

/* Gives rows a place on the host, unless they have one or a sink. */
d0_status d0i_house_off_device(storage *values, range rows);

/* Sees that every row has somewhere to be written, on its home if that has room. */
d0_status d0i_house(d0_event *call, storage *values, range rows);

/* The same without taking device memory. */
d0_status d0i_house_strays(storage *values, range rows);

#endif
