/* A transport's exchanges, over a communicator of its own. */
#ifndef D0M_CHANNEL_H
#define D0M_CHANNEL_H

#include "addon.h"

#include <mpi.h>

typedef struct channel {
    MPI_Comm communicator;
    int rank, rank_count;
    bool has_failed; /* other ranks may then be waiting for good */
    MPI_Request *requests;
} channel;

/* D0_ERR_IO with MPI's words for `code`, unless that is MPI_SUCCESS. */
d0_status d0m_check(int code, const char *call);

/* Collective. Close the channel even if this fails. */
d0_status d0m_channel_open(channel *self, MPI_Comm given);
void d0m_channel_close(channel *self);

/* As in d0_transport, with the channel as its context. */
d0_status d0m_channel_exchange(void *context, const d0_parcel *parcels);

#endif
