#include "world.h"

#include "harness.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

struct world {
    const d0_options *options;
    bool may_fail;
    void (*body)(member *);
    pthread_barrier_t exchanging;
    pthread_barrier_t cutting;
    const d0_parcel *posted[MAX_RANKS];
    atomic_bool cut;
};

static d0_status exchange(void *context, const d0_parcel *parcels)
{
    member *self = context;
    world *peers = self->peers;
    if (peers->cut)
        return d0_error_set(D0_ERR_IO, "the cable is cut");
    ck_assert(parcels[self->rank].send_bytes == 0 && parcels[self->rank].receive_bytes == 0);
    peers->posted[self->rank] = parcels;
    pthread_barrier_wait(&peers->exchanging);
    for (int peer = 0; peer < self->rank_count; peer++) {
        d0_parcel theirs = peers->posted[peer][self->rank];
        self->sent_bytes += parcels[peer].send_bytes;
        ck_assert_uint_eq(theirs.send_bytes, parcels[peer].receive_bytes);
        if (theirs.send_bytes > 0)
            memcpy(parcels[peer].receive, theirs.send, theirs.send_bytes);
    }
    pthread_barrier_wait(&peers->exchanging);
    return D0_OK;
}

void cut_the_cable(member *self)
{
    ASSERT_OK(d0_runtime_wait(self->runtime, D0_FOREVER));
    pthread_barrier_wait(&self->peers->cutting);
    self->peers->cut = true;
}

static void *run_member(void *context)
{
    member *self = context;
    d0_transport transport = D0_INIT(d0_transport);
    transport.rank = self->rank;
    transport.rank_count = self->rank_count;
    transport.exchange = exchange;
    transport.context = self;
    d0_options options = self->peers->options[self->rank];
    options.transport = &transport;
    self->opened = d0_runtime_open(&self->runtime, &options);
    if (!self->peers->may_fail)
        ASSERT_OK(self->opened);
    transport = (d0_transport){0}; /* the runtime has its own copy */
    self->peers->body(self);
    if (self->runtime)
        close_runtime(self->runtime);
    return NULL;
}

static void run_world(world peers, int count, void *context)
{
    ck_assert(count >= 1 && count <= MAX_RANKS);
    pthread_barrier_init(&peers.exchanging, NULL, (unsigned)count);
    pthread_barrier_init(&peers.cutting, NULL, (unsigned)count);
    member members[MAX_RANKS];
    pthread_t threads[MAX_RANKS];
    for (int rank = 0; rank < count; rank++) {
        members[rank] = (member){rank, count, NULL, context, &peers, D0_OK, 0};
        ck_assert_int_eq(pthread_create(&threads[rank], NULL, run_member, &members[rank]), 0);
    }
    for (int rank = 0; rank < count; rank++)
        pthread_join(threads[rank], NULL);
    pthread_barrier_destroy(&peers.exchanging);
    pthread_barrier_destroy(&peers.cutting);
}

void run_ranks(const char *const devices[], void (*body)(member *), void *context)
{
    d0_options options[MAX_RANKS];
    int count = 0;
    for (; count < MAX_RANKS && devices[count]; count++)
        options[count] = (d0_options){.size = sizeof(d0_options), .devices = devices[count]};
    ck_assert_ptr_null(devices[count]);
    run_world((world){.options = options, .body = body}, count, context);
}

void try_ranks(const d0_options options[], int count, void (*body)(member *), void *context)
{
    run_world((world){.options = options, .may_fail = true, .body = body}, count, context);
}
