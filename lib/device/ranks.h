/* The runtime as one rank of several: meetings as tasks, in the order of the calls. */
#ifndef D0I_DEVICE_RANKS_H
#define D0I_DEVICE_RANKS_H

#include "device/task.h"

/* Starts the thread that holds the meetings. */
d0_status d0i_ranks_start(d0_runtime *runtime);

/* Collective. Shares each rank's weight, scratch budget and models of device. */
d0_status d0i_ranks_compare(d0_runtime *runtime);

/* Collective: d0_runtime_agree and d0_runtime_gather in one meeting. */
d0_status d0i_ranks_vote(d0_runtime *runtime, d0_status status, const void *own, void *all,
                         size_t bytes);

/* Collective, once no work is left. `untold` is this rank's failure, and `last_error` the closing
 * thread's; either may be NULL. Returns what went wrong on another rank. */
d0_status d0i_ranks_part(d0_runtime *runtime, failure *untold, const failure *last_error);

/* Returns `status`, which the caller is about to get. A failure counts among the mishaps. */
d0_status d0i_note_outcome(d0_runtime *runtime, d0_status status);

/* This thread's. A loop's thread has its own, since the program goes on meanwhile; they start as
 * those that the run was asked for with. The caller owns what it gets, and hands over what it sets.
 */
mishaps d0i_mishaps_get(d0_runtime *runtime);
void d0i_mishaps_set(d0_runtime *runtime, mishaps seen);

typedef struct parcel {
    location send, receive;
    size_t send_bytes, receive_bytes;
} parcel;

/* An uncommitted task that exchanges host memory, a parcel a rank; this rank's own is copied. It
 * fails on every rank if it has failed on one. `sends_alike` is as in a meeting. */
d0_status d0i_exchange_create(task **created, d0_event *call, const parcel *parcels, purpose why,
                              bool sends_alike);

#endif
