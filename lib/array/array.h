/* An array is a handle on a view. */
#ifndef D0I_ARRAY_ARRAY_H
#define D0I_ARRAY_ARRAY_H

#include "array/view.h"
#include "array/writing.h"
#include "device/event.h"

struct d0_array {
    handle handle;
    view view;     /* never changes */
    bool is_guest; /* it counts among the storage's guests, not its handles */
};

/* What every new array's arguments must pass. */
d0_status d0i_check_new_array(const d0_runtime *runtime, d0_type type, d0_shape shape,
                              d0_placement placement);

/* Under plan_lock: all of a new storage. `cuts` is as for d0i_storage_create. */
d0_status d0i_view_create(view *created, d0_runtime *runtime, d0_type type, d0_shape shape,
                          d0_placement placement, const int64_t *cuts);

/* A call of its own. The array takes no memory yet, so that it can follow a launch's rows. */
d0_status d0i_array_create_unhoused(d0_array **array, d0_runtime *runtime, d0_type type,
                                    d0_shape shape, d0_placement placement);

/* Gives the caller a new handle. */
d0_status d0i_array_show(d0_array **array, const view *shown);

/* The same in two steps, of which only the first can fail. A blank handle is given up with free. */
d0_status d0i_array_allocate(d0_array **blank);
d0_array *d0i_array_adopt(d0_array *blank, const view *shown);

/* Ends a call that made `made`: gives the caller a handle on it if `status` is D0_OK, and drops the
 * call's reference in any case. */
d0_status d0i_array_publish(d0_array **array, const view *made, d0_status status);

/* A handle that the library holds for itself, as a loop does. Dropping accepts NULL. */
d0_status d0i_array_keep(d0_array **kept, const view *shown);
void d0i_array_drop(d0_array *kept);

/* Under plan_lock. Sets `must_wait` if tasks use `data` itself. */
d0_status d0i_view_write(d0_event *call, const view *target, const void *local_data,
                         bool *must_wait);

/* These are calls of their own, on arguments that have been checked. */
d0_status d0i_queue_fill(const view *target, const void *value);
d0_status d0i_queue_copy(const view *target, const view *source);
d0_status d0i_queue_place(d0_array **result, const view *source, d0_placement placement);

/* Under plan_lock, and collective. The two have equal types and sizes, and are prepared. */
d0_status d0i_view_copy(d0_event *call, const view *target, const view *source);

/* Under plan_lock, and collective. For each rank, sends the rows `sent` of the source to it, and
 * puts what it sends into the rows `received` of the target. */
d0_status d0i_exchange_rows(d0_event *call, storage *target, const range *received,
                            const storage *source, const range *sent, purpose why);

/* Of an exchange that passes the rows of `source` to those of `target`. */
purpose d0i_view_purpose(occasion what, const view *target, const view *source);

/* Under plan_lock, and collective. Overwrites every rank's copy with rank 0's. */
d0_status d0i_view_follow_rank_0(d0_event *call, const view *shared);

d0_status d0i_check_borrow_access(d0_access access);

/* As d0i_array_publish. After a failure, it waits until nothing uses what was lent. */
d0_status d0i_borrow_publish(d0_array **array, const view *made, d0_status status,
                             d0_release_fn release, void *context);

/* The end of the last handle on borrowed memory. Takes over the reference. */
void d0i_borrow_end(storage *values);

#endif
