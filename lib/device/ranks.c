#include "device/ranks.h"

#include "base/numbers.h"
#include "base/sized.h"
#include "device/event.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What the ranks tell each other before the data, so that none waits for a rank that has failed. */
typedef struct greeting {
    uint64_t signature;
    int32_t status;
    char message[244];
} greeting;

typedef struct exchange {
    step step;
    uint64_t signature;
    greeting *greetings;
    d0_parcel *greeting_parcels, *parcels;
} exchange;

static d0_status pass(const d0_transport *transport, const d0_parcel *parcels)
{
    d0i_error_clear();
    return d0i_error_from_user(transport->exchange(transport->context, parcels), "the transport");
}

static d0_status run_exchange(step *action, task *work)
{
    exchange *self = (exchange *)action;
    const d0_transport *transport = &work->lane->runtime->transport;
    greeting *own = &self->greetings[transport->rank];
    own->signature = self->signature;
    if (work->failure) {
        own->status = work->failure->status;
        snprintf(own->message, sizeof own->message, "%s", work->failure->message);
    }
    for (int peer = 0; peer < transport->rank_count; peer++)
        if (peer != transport->rank)
            self->greeting_parcels[peer] =
                (d0_parcel){own, sizeof *own, &self->greetings[peer], sizeof *own};
    TRY(pass(transport, self->greeting_parcels));
    for (int peer = 0; peer < transport->rank_count; peer++) {
        const greeting *theirs = &self->greetings[peer];
        if (theirs->status != D0_OK)
            return FAIL((d0_status)theirs->status, "on rank %d: %.*s", peer,
                        (int)sizeof theirs->message, theirs->message);
        if (theirs->signature != own->signature)
            return FAIL(D0_ERR_SHAPE,
                        "rank %d and rank %d made different calls, or gave them "
                        "different shapes",
                        transport->rank, peer);
    }
    return pass(transport, self->parcels);
}

static void destroy_exchange(step *action)
{
    exchange *self = (exchange *)action;
    free(self->greetings);
    free(self->greeting_parcels);
    free(self->parcels);
    free(self);
}

static char *address_of(location at)
{
    return at.block ? at.block->host + at.offset : NULL;
}

d0_status d0i_exchange_create(task **created, d0_event *call, const parcel *parcels,
                              uint64_t signature)
{
    d0_runtime *runtime = call->runtime;
    const size_t ranks = (size_t)runtime->transport.rank_count;
    exchange *self = malloc(sizeof *self);
    if (!self)
        return FAIL_HOST_MEMORY();
    *self = (exchange){{run_exchange, destroy_exchange, NULL},
                       signature,
                       calloc(ranks, sizeof(greeting)),
                       calloc(ranks, sizeof(d0_parcel)),
                       calloc(ranks, sizeof(d0_parcel))};
    d0_status status = self->greetings && self->greeting_parcels && self->parcels
                           ? d0i_task_create(created, call, &runtime->rank_lane)
                           : FAIL_HOST_MEMORY();
    if (status != D0_OK) {
        destroy_exchange(&self->step);
        return status;
    }
    for (size_t peer = 0; peer < ranks; peer++) {
        const parcel *given = &parcels[peer];
        if (peer == (size_t)runtime->transport.rank)
            continue;
        self->parcels[peer] = (d0_parcel){address_of(given->send), given->send_bytes,
                                          address_of(given->receive), given->receive_bytes};
        d0i_task_uses(*created, given->send.block, USE_READ | USE_CHAINED);
        d0i_task_uses(*created, given->receive.block, USE_WRITE);
    }
    (*created)->runs_after_failure = true;
    d0i_task_uses(*created, runtime->exchange_turn, USE_WRITE);
    d0i_task_step(*created, &self->step);
    return D0_OK;
}

static d0_status plan_gather(d0_event *call, memory *block, size_t bytes)
{
    const d0_transport *transport = &call->runtime->transport;
    parcel *parcels = calloc((size_t)transport->rank_count, sizeof *parcels);
    if (!parcels)
        return FAIL_HOST_MEMORY();
    for (size_t peer = 0; peer < (size_t)transport->rank_count; peer++)
        parcels[peer] =
            (parcel){{block, (size_t)transport->rank * bytes}, {block, peer * bytes}, bytes, bytes};
    task *work = NULL;
    d0_status status = d0i_exchange_create(&work, call, parcels, bytes);
    if (status == D0_OK)
        d0i_task_launch(work);
    free(parcels);
    return status;
}

d0_status d0i_ranks_gather(d0_runtime *runtime, const void *own, void *all, size_t bytes)
{
    const d0_transport *transport = &runtime->transport;
    memcpy((char *)all + (size_t)transport->rank * bytes, own, bytes);
    if (transport->rank_count == 1)
        return D0_OK;
    d0_event *call = NULL;
    memory *block = NULL;
    TRY(d0i_call_begin(&call, runtime));
    d0_status status = d0i_memory_over(&block, all, (size_t)transport->rank_count * bytes, NULL);
    if (status == D0_OK)
        status = plan_gather(call, block, bytes);
    d0i_memory_release(block);
    return d0i_call_end_and_wait(call, status);
}

d0_status d0i_ranks_compare(d0_runtime *runtime)
{
    struct means {
        long double weight; /* a sum of finite doubles */
        int64_t scratch_budget;
    } own;
    memset(&own, 0, sizeof own); /* the padding is sent too */
    own.scratch_budget = INT64_MAX;
    struct means *all = calloc((size_t)runtime->transport.rank_count, sizeof *all);
    if (!all)
        return FAIL_HOST_MEMORY();
    pthread_mutex_lock(&runtime->plan_lock);
    for (int i = 0; i < runtime->device_count; i++) {
        const device *local = &runtime->devices[i];
        if (local->loss)
            continue;
        own.weight += local->hardware.info.float64_only ? 0 : local->hardware.info.weight;
        own.scratch_budget = smaller(own.scratch_budget, d0i_scratch_budget(local));
    }
    pthread_mutex_unlock(&runtime->plan_lock);
    d0_status status = d0i_ranks_gather(runtime, &own, all, sizeof own);
    pthread_mutex_lock(&runtime->plan_lock);
    for (int rank = 0; rank < runtime->transport.rank_count && status == D0_OK; rank++) {
        /* The devices that were given weight may be lost, and the rest then count alike. */
        runtime->rank_weights[rank] = all[rank].weight > 0 ? all[rank].weight : 1;
        own.scratch_budget = smaller(own.scratch_budget, all[rank].scratch_budget);
    }
    runtime->common_scratch_budget = own.scratch_budget;
    pthread_mutex_unlock(&runtime->plan_lock);
    free(all);
    return status;
}

d0_status d0i_ranks_join(d0_runtime *runtime, const d0_transport *given)
{
    d0_transport *transport = &runtime->transport;
    if (given) {
        TRY(d0i_sized_read(transport, sizeof *transport, given, "d0_transport"));
        if (transport->rank < 0 || transport->rank >= transport->rank_count)
            return FAIL(D0_ERR_ARGUMENT, "the transport says rank %d of %d", transport->rank,
                        transport->rank_count);
        if (!transport->exchange)
            return FAIL(D0_ERR_ARGUMENT, "the transport has no exchange function");
    }
    runtime->rank_weights = calloc((size_t)transport->rank_count, sizeof *runtime->rank_weights);
    if (!runtime->rank_weights)
        return FAIL_HOST_MEMORY();
    if (transport->rank_count > 1) {
        TRY(d0i_memory_on_host(&runtime->exchange_turn, 0));
        TRY(d0i_lane_start(&runtime->rank_lane, runtime, NULL, "dim0-ranks"));
    }
    return d0i_ranks_compare(runtime);
}
