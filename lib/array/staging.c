#include "array/staging.h"

#include "array/eviction.h"
#include "device/event.h"

/* Makes the segment's copy in `slot` valid, at `to`. */
static d0_status bring(d0_event *call, const storage *values, segment *part, int slot, location to)
{
    task *last = NULL;
    origin from = d0i_origin_of(values, part, part->rows.first, to.block ? to.block->device : NULL);
    TRY(slot == backing_slot(values)
            ? d0i_transfer_to_sink(&last, call, values, part->rows, from)
            : d0i_transfer(&last, call, to, from, storage_bytes(values, part->rows)));
    d0i_copy_place(&part->copies[slot], to);
    d0i_copy_set(&part->copies[slot], true, last);
    d0i_task_release(last);
    return D0_OK;
}

d0_status d0i_move_into(d0_event *call, storage *values, range rows, memory *block)
{
    const int slot = block->device->index;
    location next = {block, 0};
    FOR_SEGMENTS (part, values, rows) {
        if (part->copies[slot].valid)
            TRY(bring(call, values, part, slot, next));
        else
            d0i_copy_place(&part->copies[slot], next);
        next = location_plus(next, storage_bytes(values, part->rows));
    }
    return D0_OK;
}

static d0_status put_together(d0_event *call, storage *values, range rows, device *where)
{
    if (lies_together(values, rows, where->index))
        return D0_OK;
    if (values->shared)
        rows = values->local;
    memory *block = NULL;
    d0i_evict_relief(where, (int64_t)storage_bytes(values, rows));
    TRY(d0i_memory_on_device(&block, where, storage_bytes(values, rows)));
    d0_status status = d0i_move_into(call, values, rows, block);
    d0i_memory_release(block);
    return status;
}

/* Small shared values go to the host once, and from there to every other device. */
static d0_status keep_on_host(d0_event *call, const storage *values, segment *part, device *where)
{
    const size_t bytes = storage_bytes(values, part->rows);
    const memory *holder = d0i_origin_of(values, part, part->rows.first, where).at.block;
    if (!values->shared || values->borrowed || bytes > WINDOW_BYTES || !holder || !holder->device)
        return D0_OK;
    memory *block = NULL;
    TRY(d0i_memory_on_host(&block, bytes));
    d0_status status = bring(call, values, part, host_slot(values), (location){block, 0});
    d0i_memory_release(block);
    return status;
}

d0_status d0i_stage(location *at, d0_event *call, storage *values, range rows, device *where,
                    d0_access access, task *work)
{
    const int slot = where->index;
    *at = (location){0};
    if (storage_bytes(values, rows) == 0)
        return D0_OK;
    TRY(d0i_storage_isolate(values, rows));
    TRY(put_together(call, values, rows, where));
    FOR_SEGMENTS (part, values, rows) {
        if (!(access & D0_READ) || part->copies[slot].valid)
            continue;
        TRY(keep_on_host(call, values, part, where));
        TRY(bring(call, values, part, slot, part->copies[slot].at));
    }
    *at = segment_at(values, rows.first)->copies[slot].at;
    if (work)
        d0i_task_uses(work, at->block, access & D0_WRITE ? USE_WRITE : USE_READ);
    if (work && (access & D0_READ))
        d0i_storage_depend(values, rows, slot, work);
    return D0_OK;
}

d0_status d0i_stage_at_home(d0_event *call, storage *values, range rows, d0_access access)
{
    while (storage_bytes(values, rows) > 0) {
        device *where = NULL;
        location at;
        const range piece = d0i_storage_next_buffer(values, rows, &where);
        TRY(d0i_stage(&at, call, values, piece, where, access, NULL));
        rows.first = piece.end;
    }
    return D0_OK;
}

d0_status d0i_stage_off_device(d0_event *call, storage *values, range rows, int slot,
                               task *consumer)
{
    if (storage_bytes(values, rows) == 0)
        return D0_OK;
    TRY(d0i_storage_isolate(values, rows));
    FOR_SEGMENTS (part, values, rows)
        if (!part->copies[slot].valid)
            TRY(bring(call, values, part, slot, part->copies[slot].at));
    if (consumer)
        d0i_storage_depend(values, rows, slot, consumer);
    return D0_OK;
}

d0_status d0i_fetch(d0_event *call, location to, const storage *values, range rows, task *consumer)
{
    FOR_SEGMENTS (part, values, rows) {
        const range wanted = range_within(part->rows, rows);
        const size_t bytes = storage_bytes(values, wanted);
        task *last = NULL;
        TRY(d0i_transfer(&last, call, to, d0i_origin_of(values, part, wanted.first, NULL), bytes));
        if (consumer)
            d0i_task_needs(consumer, last);
        d0i_task_release(last);
        to = location_plus(to, bytes);
    }
    return D0_OK;
}
