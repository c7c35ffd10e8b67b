#include "array/writing.h"

#include "device/event.h"
#include "device/health.h"
#include "device/ranks.h"

#include <string.h>

/* Housed rows that lie together. */
typedef struct destination {
    range rows;
    int slot;
    location at;
} destination;

/* Across homes, since a cut between those may lie within a grain of the backing. */
static int64_t end_of_strays(const storage *values, range rows)
{
    while (range_length(rows) > 0) {
        device *home = NULL;
        const range piece = d0i_storage_next_piece(values, rows, &home);
        if (segment_at(values, piece.first)->copies[home->index].at.block)
            break;
        rows.first = piece.end;
    }
    return rows.first;
}

static d0_status next_destination(destination *next, storage *values, range rows)
{
    device *home = NULL;
    next->rows = d0i_storage_next_piece(values, rows, &home);
    next->slot = home->index;
    if (!segment_at(values, rows.first)->copies[next->slot].at.block) {
        next->slot = values->backing.sink ? backing_slot(values) : host_slot(values);
        next->rows.end = values->backing.sink
                             ? larger(next->rows.end, end_of_strays(values, rows))
                             : d0i_storage_place_run(values, next->rows, next->slot);
    }
    TRY(d0i_storage_isolate(values, next->rows));
    next->at = segment_at(values, rows.first)->copies[next->slot].at;
    /* Its home was lost after the rows were housed. */
    if (next->at.block || next->slot == backing_slot(values))
        return D0_OK;
    return d0i_blame_loss(values->runtime, "rows lost their place while they were being written");
}

static d0_status overwrite(d0_event *call, storage *values, destination to, origin from,
                           task *consumer)
{
    task *last = NULL;
    TRY(to.at.block ? d0i_transfer(&last, call, to.at, from, storage_bytes(values, to.rows))
                    : d0i_transfer_to_sink(&last, call, values, to.rows, from));
    d0i_storage_written(values, to.rows, to.slot, to.at, last);
    if (consumer)
        d0i_task_needs(consumer, last);
    d0i_task_release(last);
    return D0_OK;
}

d0_status d0i_put(d0_event *call, storage *values, range rows, origin from, task *consumer)
{
    while (storage_bytes(values, rows) > 0) {
        destination next;
        TRY(next_destination(&next, values, rows));
        TRY(overwrite(call, values, next, from, consumer));
        from = origin_skip(from, range_length(next.rows), values->row_bytes);
        rows.first = next.rows.end;
    }
    return D0_OK;
}

d0_status d0i_deposit(d0_event *call, storage *values, range rows, origin from)
{
    TRY(d0i_house(call, values, rows));
    d0i_spoil_unless_ok(call, values, rows, d0i_put(call, values, rows, from, NULL));
    return D0_OK;
}

static d0_status fill_on_device(d0_event *call, storage *values, destination to, const void *value)
{
    task *work = NULL;
    TRY(d0i_task_create(&work, call, &to.at.block->device->compute));
    work->computes = true;
    d0i_task_fill(work, to.at, storage_bytes(values, to.rows), value, d0_type_size(values->type));
    d0i_storage_written(values, to.rows, to.slot, to.at, work);
    d0i_task_launch(work);
    return D0_OK;
}

/* From one window of the value, again and again. */
static d0_status fill_off_device(d0_event *call, storage *values, range rows, const void *value)
{
    const size_t width = d0_type_size(values->type);
    const int64_t most =
        smaller(range_length(rows), d0i_first_window(values, (range){0, INT64_MAX}).end);
    origin pattern = {0};
    TRY(d0i_memory_on_host(&pattern.at.block, (size_t)most * values->row_bytes));
    for (size_t at = 0; at < pattern.at.block->bytes; at += width)
        memcpy(pattern.at.block->host + at, value, width);
    d0_status status = D0_OK;
    while (range_length(rows) > 0 && status == D0_OK) {
        const range window = d0i_first_window(values, rows);
        status = d0i_put(call, values, window, pattern, NULL);
        rows.first = window.end;
    }
    d0i_memory_release(pattern.at.block);
    return status;
}

static d0_status fill_housed(d0_event *call, storage *values, range rows, const void *value)
{
    while (storage_bytes(values, rows) > 0) {
        destination next;
        TRY(next_destination(&next, values, rows));
        TRY(next.slot < host_slot(values) ? fill_on_device(call, values, next, value)
                                          : fill_off_device(call, values, next.rows, value));
        rows.first = next.rows.end;
    }
    return D0_OK;
}

d0_status d0i_fill(d0_event *call, storage *values, range rows, const void *value)
{
    TRY(d0i_house(call, values, rows));
    d0i_spoil_unless_ok(call, values, rows, fill_housed(call, values, rows, value));
    return D0_OK;
}

static d0_status copy_to_housed(d0_event *call, storage *target, range rows, const storage *source,
                                int64_t source_row)
{
    const int64_t shift = source_row - rows.first;
    while (storage_bytes(target, rows) > 0) {
        destination next;
        const int64_t end = segment_at(source, rows.first + shift)->rows.end - shift;
        TRY(next_destination(&next, target, (range){rows.first, smaller(rows.end, end)}));
        const segment *part = segment_at(source, rows.first + shift);
        const device *where = next.at.block ? next.at.block->device : NULL;
        TRY(overwrite(call, target, next, d0i_origin_of(source, part, rows.first + shift, where),
                      NULL));
        rows.first = next.rows.end;
    }
    return D0_OK;
}

d0_status d0i_copy_rows(d0_event *call, storage *target, range rows, const storage *source,
                        int64_t source_row)
{
    TRY(d0i_house(call, target, rows));
    d0i_spoil_unless_ok(call, target, rows, copy_to_housed(call, target, rows, source, source_row));
    return D0_OK;
}

void d0i_spoil(storage *values, range rows, task *cause)
{
    /* Without the memory to cut them off, neighbouring rows fail too, rather than these be wrong.
     */
    (void)d0i_storage_isolate(values, rows);
    d0i_storage_written(values, rows, host_slot(values), (location){0}, cause);
}

void d0i_spoil_unless_ok(d0_event *call, storage *values, range rows, d0_status status)
{
    /* Noted, since other ranks may expect an exchange that this one has left out. */
    if (d0i_note_outcome(call->runtime, status) != D0_OK)
        d0i_spoil(values, rows, d0i_call_break_down(call, status));
}
