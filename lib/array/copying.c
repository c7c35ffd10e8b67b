/* Filling arrays and copying between them, across ranks too. */
#include "array/array.h"

#include "base/text.h"
#include "device/ranks.h"

#include <stdlib.h>

static d0_status plan_fill(d0_event *call, const view *target, const void *value)
{
    TRY(d0i_storage_prepare(target->values, D0_WRITE));
    return d0i_fill(call, target->values, view_local_rows(target), value);
}

d0_status d0i_queue_fill(const view *target, const void *value)
{
    d0_event *call = NULL;
    TRY(d0i_call_begin(&call, target->values->runtime));
    return d0i_call_end(call, plan_fill(call, target, value), NULL);
}

purpose d0i_view_purpose(occasion what, const view *target, const view *source)
{
    uint64_t hashes[] = {source->values->type, 0, 0};
    for (int rank = 0; rank < source->values->runtime->transport.rank_count; rank++) {
        hashes[1] = (uint64_t)view_rank_rows(target, rank).end;
        hashes[2] = (uint64_t)view_rank_rows(source, rank).end;
        hashes[0] = d0i_hash(hashes, sizeof hashes);
    }
    return (purpose){what, range_length(view_rows(source)), (int64_t)source->values->row_bytes,
                     hashes[0]};
}

static d0_status exchange_parcels(d0_event *call, parcel *parcels, storage *target,
                                  const range *received, const storage *source, const range *sent,
                                  purpose why)
{
    const int ranks = call->runtime->transport.rank_count;
    const int own = call->runtime->transport.rank;
    TRY(d0i_claim_room(call, target, target->local));
    for (int peer = 0; peer < ranks; peer++) {
        parcel *one = &parcels[peer];
        TRY(d0i_house(call, target, received[peer]));
        if (peer == own)
            continue;
        one->send_bytes = storage_bytes(source, sent[peer]);
        one->receive_bytes = storage_bytes(target, received[peer]);
        TRY(d0i_memory_on_host(&one->send.block, one->send_bytes));
        TRY(d0i_memory_on_host(&one->receive.block, one->receive_bytes));
    }
    task *exchange = NULL;
    d0_status status = d0i_exchange_create(&exchange, call, parcels, why, false);
    for (int peer = 0; peer < ranks && status == D0_OK; peer++)
        if (peer != own)
            status = d0i_fetch(call, parcels[peer].send, source, sent[peer], exchange);
    if (status == D0_OK)
        d0i_scheduler_commit(exchange);
    for (int peer = 0; peer < ranks && status == D0_OK; peer++)
        status = peer == own
                     ? d0i_copy_rows(call, target, received[own], source, sent[own].first)
                     : d0i_deposit(call, target, received[peer],
                                   (origin){.at = parcels[peer].receive, .producer = exchange});
    d0i_task_release(exchange);
    return status;
}

d0_status d0i_exchange_rows(d0_event *call, storage *target, const range *received,
                            const storage *source, const range *sent, purpose why)
{
    const int ranks = call->runtime->transport.rank_count;
    parcel *parcels = calloc((size_t)ranks, sizeof *parcels);
    if (!parcels)
        return FAIL_HOST_MEMORY();
    d0_status status = exchange_parcels(call, parcels, target, received, source, sent, why);
    for (int peer = 0; peer < ranks; peer++) {
        d0i_memory_release(parcels[peer].send.block);
        d0i_memory_release(parcels[peer].receive.block);
    }
    free(parcels);
    return status;
}

static bool ranks_hold_what_they_need(const view *target, const view *source)
{
    for (int rank = 0; rank < target->values->runtime->transport.rank_count; rank++) {
        const range needed = view_rank_rows(target, rank);
        if (range_length(range_within(needed, view_rank_rows(source, rank))) < range_length(needed))
            return false;
    }
    return true;
}

static d0_status copy_across_ranks(d0_event *call, const view *target, const view *source)
{
    const int ranks = call->runtime->transport.rank_count;
    const int own = call->runtime->transport.rank;
    range *received = calloc(2 * (size_t)ranks, sizeof *received);
    if (!received)
        return FAIL_HOST_MEMORY();
    range *sent = received + ranks;
    for (int peer = 0; peer < ranks; peer++) {
        received[peer] =
            range_shift(range_within(view_rank_rows(source, peer), view_rank_rows(target, own)),
                        target->first_row);
        sent[peer] =
            range_shift(range_within(view_rank_rows(target, peer), view_rank_rows(source, own)),
                        source->first_row);
    }
    d0_status status = d0i_exchange_rows(call, target->values, received, source->values, sent,
                                         d0i_view_purpose(MOVING, target, source));
    free(received);
    return status;
}

d0_status d0i_view_follow_rank_0(d0_event *call, const view *shared)
{
    const d0_transport *transport = &call->runtime->transport;
    if (storage_bytes(shared->values, view_rows(shared)) == 0)
        return D0_OK;
    range *received = calloc(2 * (size_t)transport->rank_count, sizeof *received);
    if (!received)
        return FAIL_HOST_MEMORY();
    range *sent = received + transport->rank_count;
    for (int peer = 1; peer < transport->rank_count && transport->rank == 0; peer++)
        sent[peer] = view_rows(shared);
    if (transport->rank > 0)
        received[0] = view_rows(shared);
    const d0_status status = d0i_exchange_rows(call, shared->values, received, shared->values, sent,
                                               d0i_view_purpose(MOVING, shared, shared));
    free(received);
    return status;
}

d0_status d0i_view_copy(d0_event *call, const view *target, const view *source)
{
    if (!ranks_hold_what_they_need(target, source))
        return copy_across_ranks(call, target, source);
    const range rows = view_local_rows(target);
    return d0i_copy_rows(call, target->values, rows, source->values,
                         rows.first - target->first_row + source->first_row);
}

/* The caller releases the new storage even after a failure. */
static d0_status clone_view(view *clone, d0_event *call, const view *source, d0_placement placement)
{
    TRY(d0i_view_create(clone, call->runtime, source->values->type, source->shape, placement,
                        NULL));
    return d0i_view_copy(call, clone, source);
}

static d0_status plan_copy(d0_event *call, const view *target, const view *source)
{
    TRY(d0i_storage_prepare(target->values, D0_WRITE));
    TRY(d0i_storage_prepare(source->values, D0_READ));
    if (target->values != source->values ||
        range_length(range_within(view_rows(target), view_rows(source))) == 0)
        return d0i_view_copy(call, target, source);
    if (target->first_row == source->first_row)
        return D0_OK;
    view aside = {0};
    d0_status status =
        clone_view(&aside, call, source, source->values->shared ? D0_SHARED : D0_SPLIT);
    if (status == D0_OK)
        status = d0i_view_copy(call, target, &aside);
    d0i_storage_release(aside.values);
    return status;
}

d0_status d0i_queue_copy(const view *target, const view *source)
{
    d0_event *call = NULL;
    TRY(d0i_call_begin(&call, target->values->runtime));
    return d0i_call_end(call, plan_copy(call, target, source), NULL);
}

/* The new array is housed before the source is in use, so that it can take the source's room. */
static d0_status plan_place(view *made, d0_event *call, const view *source, d0_placement placement)
{
    TRY(d0i_view_create(made, call->runtime, source->values->type, source->shape, placement, NULL));
    TRY(d0i_house(call, made->values, made->values->local));
    TRY(d0i_storage_prepare(source->values, D0_READ));
    return d0i_view_copy(call, made, source);
}

d0_status d0i_queue_place(d0_array **result, const view *source, d0_placement placement)
{
    d0_event *call = NULL;
    view made = {0};
    TRY(d0i_call_begin(&call, source->values->runtime));
    const d0_status status = plan_place(&made, call, source, placement);
    return d0i_array_publish(result, &made, d0i_call_end(call, status, NULL));
}
