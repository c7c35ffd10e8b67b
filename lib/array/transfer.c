#include "array/transfer.h"

#include "array/row_step.h"
#include "device/event.h"

/* Up to this size, a change of threads costs more than overlap with kernels gains. */
enum { SMALL_BYTES = 64 << 10 };

/* A larger grain is not worth its memory. */
enum { LARGEST_GRAIN_BYTES = 256 << 20 };

range d0i_first_window(const storage *values, range rows)
{
    const int64_t row_bytes = (int64_t)values->row_bytes;
    if (row_bytes == 0)
        return rows;
    const int64_t asked = values->backing.grain;
    const int64_t grain = asked > 0 && asked <= LARGEST_GRAIN_BYTES / row_bytes ? asked : 1;
    const int64_t length = larger(1, WINDOW_BYTES / row_bytes / grain) * grain;
    rows.end = rows.first + smaller(range_length(rows), length - rows.first % grain);
    return rows;
}

static int merit(const storage *values, int slot, const device *destination)
{
    if (slot == backing_slot(values))
        return 1;
    if (slot == host_slot(values))
        return values->overlaps ? 2 : 4;
    return destination && slot == destination->index ? 5 : 3;
}

origin d0i_origin_of(const storage *values, const segment *part, int64_t row,
                     const device *destination)
{
    origin from = {0};
    int best = 0;
    for (int slot = 0; slot <= backing_slot(values); slot++) {
        const copy *one = &part->copies[slot];
        if (!one->valid || merit(values, slot, destination) <= best)
            continue;
        best = merit(values, slot, destination);
        from = (origin){one->at, one->producer, slot == backing_slot(values) ? values : NULL,
                        part->rows.first};
    }
    return origin_skip(from, row - part->rows.first, values->row_bytes);
}

static lane *lane_for(d0_runtime *runtime, location to, origin from, size_t bytes)
{
    device *target = to.block->device;
    device *source = from.at.block ? from.at.block->device : NULL;
    if (target)
        return source || !from.at.block || bytes <= SMALL_BYTES ? &target->compute
                                                                : &target->transfer;
    if (!source)
        return &runtime->host_lane;
    /* A small read goes right behind the kernel that it waits for, and behind no other. */
    const task *producer = from.producer;
    bool trails = producer && producer->lane == &source->compute && producer->state != TASK_DONE;
    return trails && bytes <= SMALL_BYTES ? &source->compute : &source->transfer;
}

/* Commits `work` as the new `last`, with the failure of the old one. */
static void chain(task **last, task *work)
{
    d0i_task_needs(work, *last);
    d0i_task_release(*last);
    d0i_scheduler_commit(work);
    *last = work;
}

static d0_status transfer_directly(task **last, d0_event *call, location to, origin from,
                                   size_t bytes)
{
    const char zero = 0;
    task *work = NULL;
    TRY(d0i_task_create(&work, call, lane_for(call->runtime, to, from, bytes)));
    d0i_task_needs(work, from.producer);
    if (from.at.block)
        d0i_task_copy(work, to, from.at, bytes);
    else
        d0i_task_fill(work, to, bytes, &zero, 1);
    chain(last, work);
    return D0_OK;
}

/* `to` has an address on the host. */
static d0_status read_source(task **last, d0_event *call, location to, const storage *values,
                             range rows, task *producer)
{
    task *work = NULL;
    TRY(d0i_task_create(&work, call, &call->runtime->host_lane));
    d0i_task_needs(work, producer);
    d0i_task_uses(work, values->backing_turn, USE_READ);
    d0i_task_source(work, values->backing.source, values->loan, rows, to);
    chain(last, work);
    return D0_OK;
}

/* Between a buffer and the host memory in which it lies, a copy brings either side up to date and
 * moves nothing. That spares a CPU the trip through a relay. */
static d0_status reconcile(task **last, d0_event *call, location buffer, size_t bytes,
                           d0_access device_access, task *producer)
{
    location alias = {0};
    task *work = NULL;
    TRY(d0i_memory_over(&alias.block, buffer.block->host + buffer.offset, bytes, NULL));
    const d0_status status = d0i_task_create(&work, call, &buffer.block->device->compute);
    if (status == D0_OK) {
        d0i_task_needs(work, producer);
        d0i_task_copy(work, device_access == D0_WRITE ? buffer : alias,
                      device_access == D0_WRITE ? alias : buffer, bytes);
        chain(last, work);
    }
    d0i_memory_release(alias.block);
    return status;
}

static d0_status relay_source(task **last, task **filled, d0_event *call, location to,
                              const storage *values, range rows, task *producer)
{
    const size_t bytes = storage_bytes(values, rows);
    location relay = {0};
    TRY(d0i_reserve_relay(&relay.block, call->runtime, RELAY_INWARD, bytes));
    TRY(read_source(filled, call, relay, values, rows, producer));
    return transfer_directly(last, call, to, (origin){.at = relay, .producer = *filled}, bytes);
}

static d0_status transfer_from_source(task **last, d0_event *call, location to, origin from,
                                      size_t bytes)
{
    const storage *values = from.backing;
    const range all = {from.first_row, from.first_row + (int64_t)(bytes / values->row_bytes)};
    task *filled = NULL;
    d0_status status = D0_OK;
    for (range rest = all; range_length(rest) > 0 && status == D0_OK;) {
        const range rows = d0i_first_window(values, rest);
        const location at =
            location_plus(to, storage_bytes(values, (range){all.first, rows.first}));
        status = to.block->host
                     ? read_source(last, call, at, values, rows, from.producer)
                     : relay_source(last, &filled, call, at, values, rows, from.producer);
        rest.first = rows.end;
    }
    d0i_task_release(filled);
    if (status == D0_OK && to.block->host && to.block->device)
        return reconcile(last, call, to, bytes, D0_WRITE, NULL);
    return status;
}

static d0_status transfer_between_devices(task **last, d0_event *call, location to, origin from,
                                          size_t bytes)
{
    memory *windows[2] = {0}; /* one fills while the other empties */
    origin stop = {0};
    d0_status status = D0_OK;
    if (from.at.block->is_relief && !to.block->is_relief && !call->is_errand)
        call->runtime->balancing.bytes_returned += (double)bytes;
    for (size_t done = 0, turn = 0; done < bytes && status == D0_OK;
         done += WINDOW_BYTES, turn ^= 1) {
        const size_t part = bytes - done < WINDOW_BYTES ? bytes - done : WINDOW_BYTES;
        if (!windows[turn])
            status = d0i_memory_on_host(&windows[turn], part);
        stop.at.block = windows[turn];
        if (status == D0_OK)
            status = transfer_directly(&stop.producer, call, stop.at,
                                       origin_skip(from, (int64_t)done, 1), part);
        if (status == D0_OK)
            status = transfer_directly(last, call, location_plus(to, done), stop, part);
    }
    d0i_memory_release(windows[0]);
    d0i_memory_release(windows[1]);
    d0i_task_release(stop.producer);
    return status;
}

static d0_status forget_on_failure(task **last, d0_status status)
{
    if (status != D0_OK) {
        d0i_task_release(*last);
        *last = NULL;
    }
    return status;
}

d0_status d0i_transfer(task **last, d0_event *call, location to, origin from, size_t bytes)
{
    *last = NULL;
    if (bytes == 0)
        return D0_OK;
    const device *source = from.at.block ? from.at.block->device : NULL;
    if (from.backing)
        return forget_on_failure(last, transfer_from_source(last, call, to, from, bytes));
    if (source && to.block->device && source != to.block->device)
        return forget_on_failure(last, transfer_between_devices(last, call, to, from, bytes));
    return transfer_directly(last, call, to, from, bytes);
}

/* Brings a window to where the host can read it. The caller releases the new origin's producer. */
static d0_status bring_within_reach(origin *reachable, d0_event *call, origin from, size_t bytes)
{
    *reachable = (origin){.at = from.at};
    if (from.at.block && !from.at.block->device) {
        reachable->producer = d0i_task_retain(from.producer);
        return D0_OK;
    }
    if (from.at.block && from.at.block->host)
        return reconcile(&reachable->producer, call, from.at, bytes, D0_READ, from.producer);
    reachable->at.offset = 0;
    TRY(d0i_reserve_relay(&reachable->at.block, call->runtime, RELAY_OUTWARD, bytes));
    return d0i_transfer(&reachable->producer, call, reachable->at, from, bytes);
}

static d0_status write_sink(task **last, d0_event *call, const storage *values, range rows,
                            origin from)
{
    origin ready;
    task *work = NULL;
    TRY(bring_within_reach(&ready, call, from, storage_bytes(values, rows)));
    const d0_status status = d0i_task_create(&work, call, &call->runtime->host_lane);
    if (status == D0_OK) {
        d0i_task_needs(work, ready.producer);
        work->computes = !call->is_errand;
        d0i_task_uses(work, values->backing_turn, USE_WRITE);
        d0i_task_sink(work, values->backing.sink, values->loan, rows, ready.at);
        chain(last, work);
    }
    d0i_task_release(ready.producer);
    return status;
}

d0_status d0i_transfer_to_sink(task **last, d0_event *call, const storage *values, range rows,
                               origin from)
{
    d0_status status = D0_OK;
    task *before_last = NULL;
    *last = NULL;
    while (storage_bytes(values, rows) > 0 && status == D0_OK && !task_has_failed(before_last)) {
        const range window = d0i_first_window(values, rows);
        task *previous = d0i_task_retain(*last);
        /* After a failure or a cancellation, the rest is not fetched. */
        call->prerequisite = before_last;
        status = write_sink(last, call, values, window, from);
        call->prerequisite = NULL;
        d0i_task_release(before_last);
        before_last = previous;
        from = origin_skip(from, range_length(window), values->row_bytes);
        rows.first = window.end;
    }
    d0i_task_release(before_last);
    return forget_on_failure(last, status);
}
