/* The other ranks, and the protocol that keeps all in step.
 *
 * Every meeting starts with greetings of a fixed size, so ranks that have come for different things
 * still get through it, and all draw the same conclusion. If they are out of step, no later call
 * can be paired safely: that meeting and every later one fails, without waiting for anyone. */
#ifndef D0I_DEVICE_PEERS_H
#define D0I_DEVICE_PEERS_H

#include "base/error.h"

typedef struct peers peers;

typedef enum occasion { AGREEING, CLOSING, GATHERING, REDUCING, READING, MOVING } occasion;

/* What a meeting is for, which must be the same on every rank. It has no padding. */
typedef struct purpose {
    int64_t occasion;
    int64_t rows, width; /* the width of a reduction is in elements, and any other in bytes */
    uint64_t details;    /* a hash of whatever else decides the parcels */
} purpose;

/* The calls that have failed on this rank since the last agreement. A rank that has seen more than
 * the others may have skipped work, or taken another path through the program. */
typedef struct mishaps {
    uint32_t count;
    failure *latest;
} mishaps;

typedef struct meeting {
    purpose purpose;
    const failure *cause; /* of the work that was to fill the parcels; may be NULL */
    mishaps seen;
    const d0_parcel *parcels; /* one a rank, this one included; may be NULL */
    bool sends_alike;         /* each rank sends all the same bytes, which may ride the greeting */
    int culprit;              /* set by a failed meeting: the rank that it names, or -1 */
} meeting;

/* Leaves *opened NULL without a transport. */
d0_status d0i_peers_open(peers **opened, const d0_transport *given);
void d0i_peers_close(peers *self, bool releases_transport);

/* Rank 0 of 1 for NULL. */
const d0_transport *d0i_peers_transport(const peers *self);

/* The rest is for one thread at a time. */
d0_status d0i_peers_meet(peers *self, meeting *held);
bool d0i_peers_have_parted(const peers *self);

typedef struct peer_traffic {
    int64_t meetings;
    uint64_t sent_bytes;
    double seconds; /* in the transport, which includes waiting for the slowest rank */
} peer_traffic;

peer_traffic d0i_peers_traffic(const peers *self);

/* Meetings while the runtime opens, as d0_runtime_agree and d0_runtime_gather hold later. */
d0_status d0i_peers_agree(peers *self, d0_status status);
d0_status d0i_peers_gather(peers *self, const void *own, void *all, size_t bytes);

#endif
