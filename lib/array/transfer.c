#include "array/transfer.h"

#include "device/event.h"

#include <stdlib.h>

/* Up to this size, a change of threads costs more than overlap with kernels gains. */
enum { SMALL_BYTES = 64 << 10 };

origin d0i_origin_of(const storage *values, const segment *part, int64_t row,
                     const device *destination)
{
    const int host = host_slot(values);
    const copy *best = NULL;
    int best_merit = 0;
    for (int slot = 0; slot <= host; slot++) {
        const copy *one = &part->copies[slot];
        int merit = 2;
        if (slot == host)
            merit = values->overlaps ? 1 : 3;
        else if (destination && slot == destination->index)
            merit = 4;
        if (one->valid && merit > best_merit) {
            best = one;
            best_merit = merit;
        }
    }
    origin from = {.backing = part->backed ? values : NULL, .first_row = part->rows.first};
    if (best)
        from = (origin){.at = best->at, .producer = best->producer};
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

typedef struct source_step {
    step step;
    d0_source_fn source;
    loan *loan;
    int64_t first_row, rows;
    void *data;
} source_step;

static d0_status run_source(step *action, task *work)
{
    const source_step *self = (source_step *)action;
    (void)work;
    return d0i_error_from_user(
        self->source(self->loan->context, self->first_row, self->rows, self->data),
        "the row source");
}

static void destroy_source(step *action)
{
    d0i_loan_release(((source_step *)action)->loan);
    free(action);
}

static d0_status read_source(task **last, d0_event *call, location to, origin from, size_t bytes)
{
    const storage *backing = from.backing;
    task *work = NULL;
    TRY(d0i_task_create(&work, call, &call->runtime->host_lane));
    source_step *action = malloc(sizeof *action);
    if (action)
        *action = (source_step){{run_source, destroy_source},          backing->source,
                                d0i_loan_retain(backing->loan),        from.first_row,
                                (int64_t)(bytes / backing->row_bytes), to.block->host + to.offset};
    d0i_task_uses(work, to.block, USE_WRITE);
    d0i_task_step(work, (step *)action);
    chain(last, work);
    return D0_OK;
}

typedef struct relay {
    memory *windows[2]; /* one fills while the other empties */
    task *filled;
} relay;

static d0_status relay_windows(task **last, relay *via, d0_event *call, location to, origin from,
                               size_t bytes)
{
    const size_t unit = from.backing ? from.backing->row_bytes : 1;
    const size_t window = from.backing ? (size_t)window_rows(from.backing) * unit : WINDOW_BYTES;
    for (size_t done = 0, turn = 0; done < bytes; done += window, turn ^= 1) {
        const size_t part = bytes - done < window ? bytes - done : window;
        const origin next = origin_skip(from, (int64_t)(done / unit), unit);
        if (!to.block->device) {
            TRY(read_source(last, call, location_plus(to, done), next, part));
            continue;
        }
        if (!via->windows[turn])
            TRY(d0i_memory_on_host(&via->windows[turn], part));
        const location stop = {via->windows[turn], 0};
        TRY((from.backing ? read_source : transfer_directly)(&via->filled, call, stop, next, part));
        TRY(transfer_directly(last, call, location_plus(to, done),
                              (origin){.at = stop, .producer = via->filled}, part));
    }
    return D0_OK;
}

d0_status d0i_transfer(task **last, d0_event *call, location to, origin from, size_t bytes)
{
    *last = NULL;
    if (bytes == 0)
        return D0_OK;
    const device *source = from.at.block ? from.at.block->device : NULL;
    if (!from.backing && (!source || !to.block->device || source == to.block->device))
        return transfer_directly(last, call, to, from, bytes);
    relay via = {0};
    d0_status status = relay_windows(last, &via, call, to, from, bytes);
    d0i_memory_release(via.windows[0]);
    d0i_memory_release(via.windows[1]);
    d0i_task_release(via.filled);
    if (status != D0_OK) {
        d0i_task_release(*last);
        *last = NULL;
    }
    return status;
}
