#include "exec/stream.h"

#include <stdlib.h>

/* Each stored window leaves a segment, until it is joined to the rest. */
enum { WINDOWS_A_TIDYING = 64 };

/* Arguments that are the same rows share them, as they would if the rows stayed. */
static memory **buffers_of(const stream *self, const bound *arg)
{
    const binding *bound_to = self->launch->bound_to;
    if (arg->by_row)
        arg = d0i_first_alias(bound_to, arg, D0_READ_WRITE);
    return self->buffers + (arg - bound_to->args.items) * MOST_TURNS;
}

static bool is_windowed(const stream *self, const bound *arg)
{
    return buffers_of(self, arg)[0] != NULL;
}

static bool is_stored(const stream *self, const bound *arg)
{
    return is_windowed(self, arg) && (access_of(arg) & D0_WRITE);
}

static location window_place(const stream *self, const bound *arg, int64_t window)
{
    return (location){buffers_of(self, arg)[window % self->whole->windows.turns], 0};
}

/* A window's task exists a little before it is planned, so that it can wait for earlier stores. */
static d0_status task_for(task **work, stream *self, int64_t window)
{
    task *last = self->whole->work;
    task **slot = &self->upcoming[window % TASKS_AHEAD];
    if (window < self->count - 1 && !*slot) {
        TRY(d0i_task_create(slot, last->event, last->lane));
        (*slot)->computes = true;
    }
    *work = window < self->count - 1 ? *slot : last;
    return D0_OK;
}

static d0_status plan_window(stream *self, int64_t window, task *work)
{
    const binding *bound_to = self->launch->bound_to;
    const piece *whole = self->whole;
    piece part = *whole;
    part.rows = d0i_window_rows(self->whole, window);
    part.ordinal += window;
    part.places = self->places;
    part.work = work;
    FOR_ARGS (arg, bound_to) {
        location *at = &part.places[arg - bound_to->args.items];
        *at = whole->places[arg - bound_to->args.items];
        if (is_windowed(self, arg))
            *at = window_place(self, arg, window);
        else if (arg->by_row)
            at->offset +=
                (size_t)stored_bytes(&arg->view, (range){whole->rows.first, part.rows.first});
        d0i_task_uses(part.work, at->block, access_of(arg) & D0_WRITE ? USE_WRITE : USE_READ);
    }
    return d0i_plan_piece(self->launch, &part);
}

static int64_t largest_window_bytes(const stream *self, const view *passing)
{
    const piece *whole = self->whole;
    if (!passing->index)
        return stored_bytes(passing,
                            (range){0, smaller(whole->windows.rows, range_length(whole->rows))});
    int64_t bytes = 0;
    for (int64_t window = 0; window < self->count; window++)
        bytes = larger(bytes, stored_bytes(passing, d0i_window_rows(whole, window)));
    return bytes;
}

static d0_status take_buffers(stream *self, const bound *arg, size_t *next_slot)
{
    const piece *whole = self->whole;
    const size_t bytes = (size_t)largest_window_bytes(self, &arg->view);
    if (access_of(arg) & D0_WRITE)
        TRY(d0i_house_strays(arg->view.values, staged_rows(arg, whole->rows)));
    for (int turn = 0;
         turn < smaller(whole->windows.turns, self->count) && !buffers_of(self, arg)[turn];
         turn++) {
        memory *buffer = NULL;
        TRY(d0i_reserve_window(&buffer, whole->where, (*next_slot)++, bytes));
        buffers_of(self, arg)[turn] = d0i_memory_retain(buffer);
    }
    return D0_OK;
}

static d0_status take_memory(stream *self)
{
    const binding *bound_to = self->launch->bound_to;
    piece staged = *self->whole;
    size_t next_slot = 0;
    FOR_ARGS (arg, bound_to)
        if (d0i_lacks_place(&staged, arg) &&
            !(staged.windows.keeps_rows && d0i_may_keep(arg->view.values, staged.where)))
            TRY(d0i_name_argument(take_buffers(self, arg, &next_slot), arg));
    /* The first window waits for the arguments that stay, and each other for the one before. */
    TRY(task_for(&staged.work, self, 0));
    FOR_ARGS (arg, bound_to)
        if (is_staged(arg) && !is_windowed(self, arg))
            TRY(d0i_stage_argument(&staged, bound_to, arg));
    return D0_OK;
}

/* Windows differ in the scratch that they need, and a refusal among them would come too late. So
 * each is planned once for nothing, and a task that never runs holds on to what that took. */
static d0_status rehearse(stream *self)
{
    const task *last = self->whole->work;
    const memory_list *scratch = &self->whole->where->scratch;
    bool takes_scratch = false;
    FOR_ARGS (arg, self->launch->bound_to)
        takes_scratch |= arg->role == ROLE_REDUCED || arg->role == ROLE_SCRATCH;
    for (int64_t window = 0; window < self->count - 1 && takes_scratch; window++) {
        task *before = self->rehearsal;
        const d0_status status = d0i_task_create(&self->rehearsal, last->event, last->lane);
        for (size_t slot = 0; slot < scratch->count && status == D0_OK; slot++)
            d0i_task_uses(self->rehearsal, scratch->items[slot], USE_SCRATCH);
        d0i_task_release(before);
        TRY(status);
        TRY(plan_window(self, window, self->rehearsal));
    }
    return D0_OK;
}

d0_status d0i_stream_open(stream *self, launch *owner, piece *whole, d0_event *call)
{
    const size_t args = owner->bound_to->args.count;
    *self = (stream){.launch = owner,
                     .whole = whole,
                     .buffers = calloc(args * MOST_TURNS, sizeof(memory *)),
                     .places = calloc(args, sizeof(location)),
                     .count = range_length(whole->all_ordinals)};
    if (!self->buffers || !self->places)
        return FAIL_HOST_MEMORY();
    TRY(d0i_task_create(&whole->work, call, &whole->where->compute));
    whole->work->computes = true;
    TRY(d0i_task_create(&self->breakdown, call, &call->runtime->host_lane));
    TRY(take_memory(self));
    TRY(plan_window(self, self->count - 1, whole->work));
    return rehearse(self);
}

void d0i_stream_record(const stream *self)
{
    FOR_ARGS (arg, self->launch->bound_to)
        if (is_staged(arg) && !is_windowed(self, arg))
            d0i_record_write(self->whole, self->launch->bound_to, arg);
}

static d0_status load(stream *self, int64_t window)
{
    task *work = NULL;
    TRY(task_for(&work, self, window));
    if (window < self->count - 1)
        TRY(plan_window(self, window, work));
    d0_event *call = work->event;
    d0_status status = D0_OK;
    /* After a failure or a cancellation, the rest is not read. */
    call->prerequisite = self->previous;
    FOR_ARGS (arg, self->launch->bound_to)
        if (status == D0_OK && is_windowed(self, arg) &&
            d0i_first_alias(self->launch->bound_to, arg, D0_READ) == arg)
            status = d0i_name_argument(
                d0i_fetch(call, window_place(self, arg, window), arg->view.values,
                          staged_rows(arg, d0i_window_rows(self->whole, window)), work),
                arg);
    call->prerequisite = NULL;
    return status;
}

static void commit(stream *self, task *work)
{
    d0i_task_needs(work, self->previous);
    d0i_scheduler_commit(work);
    d0i_task_retain(work);
    d0i_task_release(self->previous);
    self->previous = work;
}

/* The next window in the same buffers needs this done, so a sink's failure ends the stream too. */
static d0_status store(stream *self, int64_t window)
{
    const int64_t successor = window + self->whole->windows.turns;
    task *consumer = NULL;
    if (successor < self->count)
        TRY(task_for(&consumer, self, successor));
    FOR_ARGS (arg, self->launch->bound_to) {
        if (!is_stored(self, arg))
            continue;
        const origin from = {.at = window_place(self, arg, window), .producer = self->previous};
        TRY(d0i_put(self->previous->event, arg->view.values,
                    staged_rows(arg, d0i_window_rows(self->whole, window)), from, consumer));
        if ((window + 1) % WINDOWS_A_TIDYING == 0)
            d0i_storage_tidy(arg->view.values);
    }
    return D0_OK;
}

static d0_status pass_window(stream *self)
{
    const int64_t window = self->committed;
    task *work = NULL;
    if (task_has_failed(self->previous))
        return d0i_failure_raise(self->previous->failure);
    /* Loads go first, or they would queue behind a store to the same block of the host. */
    for (; self->loaded < smaller(self->count, window + self->whole->windows.turns); self->loaded++)
        TRY(load(self, self->loaded));
    TRY(task_for(&work, self, window));
    commit(self, work);
    d0i_task_release(self->upcoming[window % TASKS_AHEAD]);
    self->upcoming[window % TASKS_AHEAD] = NULL;
    return store(self, window);
}

/* Fails the rows from the present window on, with the thread's error. */
static void abandon(stream *self, d0_status status)
{
    task *last = self->whole->work;
    const range rest = {d0i_window_rows(self->whole, self->committed).first, self->whole->rows.end};
    if (last->state == TASK_PLANNED) {
        d0i_task_doom(last, status);
        commit(self, last);
    }
    d0i_task_doom(self->breakdown, status);
    commit(self, self->breakdown);
    FOR_ARGS (arg, self->launch->bound_to)
        if (is_stored(self, arg))
            d0i_spoil(arg->view.values, staged_rows(arg, rest), self->breakdown);
    self->committed = self->count;
}

/* The streams of one device share its buffers, so they go one after the other. Returns the first of
 * each device, linked by `beside`. */
static stream *line_up(const stream_list *streams)
{
    stream *heads = NULL;
    for (size_t i = streams->count; i-- > 0;) {
        stream *one = &streams->items[i];
        stream **link = &heads;
        while (*link && (*link)->whole->where != one->whole->where)
            link = &(*link)->beside;
        one->behind = *link;
        one->beside = *link ? (*link)->beside : NULL;
        *link = one;
    }
    return heads;
}

static double progress(const stream *self)
{
    return (double)self->committed / (double)self->count;
}

void d0i_streams_run(stream_list *streams)
{
    for (stream *heads = line_up(streams); heads;) {
        stream **slowest = &heads;
        for (stream **link = &heads; *link; link = &(*link)->beside)
            if (progress(*link) <= progress(*slowest))
                slowest = link;
        stream *next = *slowest;
        const d0_status status = pass_window(next);
        if (status == D0_OK)
            next->committed++;
        else
            abandon(next, status);
        if (next->committed < next->count)
            continue;
        if (next->behind)
            next->behind->beside = next->beside;
        *slowest = next->behind ? next->behind : next->beside;
    }
}

void d0i_stream_close(stream *self)
{
    for (size_t i = 0; self->buffers && i < self->launch->bound_to->args.count * MOST_TURNS; i++)
        d0i_memory_release(self->buffers[i]);
    for (int i = 0; i < TASKS_AHEAD; i++)
        d0i_task_release(self->upcoming[i]);
    d0i_task_release(self->previous);
    d0i_task_release(self->rehearsal);
    d0i_task_release(self->breakdown);
    d0i_task_release(self->whole->work);
    free(self->buffers);
    free(self->places);
}
