/* The runtime as one rank of several: weights, and exchanges through the user's transport. */
#ifndef D0I_DEVICE_RANKS_H
#define D0I_DEVICE_RANKS_H

#include "device/task.h"

d0_status d0i_ranks_join(d0_runtime *runtime, const d0_transport *transport);

/* Collective. Shares each rank's weight and scratch budget. */
d0_status d0i_ranks_compare(d0_runtime *runtime);

/* Collective, and waits. `all` receives `bytes` from each rank, this one included. */
d0_status d0i_ranks_gather(d0_runtime *runtime, const void *own, void *all, size_t bytes);

typedef struct parcel {
    location send, receive;
    size_t send_bytes, receive_bytes;
} parcel;

/* An uncommitted task that exchanges host memory, a parcel a rank. It fails on every rank if it has
 * failed on one, or if the ranks' `signature`, which stands for the call's global sizes, differs.
 */
d0_status d0i_exchange_create(task **created, d0_event *call, const parcel *parcels,
                              uint64_t signature);

#endif
