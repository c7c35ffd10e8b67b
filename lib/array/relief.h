/* The buffers in which a device keeps rows that it does for a slower one. They take only what room
 * the arrays leave, and go first when that is needed. All under plan_lock. */
#ifndef D0I_ARRAY_RELIEF_H
#define D0I_ARRAY_RELIEF_H

#include "array/housing.h"

/* The bytes that such buffers may still take. */
int64_t d0i_relief_room(const device *helper, int crowding);

/* Whether any of the rows has a place on the device, in such a buffer or else in an ordinary one.
 */
bool d0i_has_place_of_kind(const storage *values, range rows, const device *where, bool is_relief);

/* Gives the rows one buffer on the device, unless they have that. With `tries_it`, this waits to
 * see that the driver really has the memory. */
d0_status d0i_relief_place(d0_event *call, storage *values, range rows, device *helper,
                           bool tries_it);

/* Gives up the storage's buffers of relief, but those in `kept`, which may be NULL. Their values
 * go home first. */
d0_status d0i_relief_recall(storage *values, const memory_list *kept);

/* Whether that would free memory on the device. */
bool d0i_relief_can_leave(const storage *values, const device *helper);

#endif
