/* From a compiled launch to committed tasks. */
#include "array/eviction.h"
#include "exec/alignment.h"
#include "exec/balancing.h"
#include "exec/stream.h"

#include <stdlib.h>

/* One attempt to find memory for every task. */
typedef struct draft {
    agenda plan;
    piece_list pieces;
    stream_list streams;
    location *places;
    size_t first_joining_item; /* of the agenda: from there on, items wait for the streams */
} draft;

static void destroy_draft(draft *self)
{
    for (size_t i = 0; i < self->streams.count; i++)
        d0i_stream_close(&self->streams.items[i]);
    d0i_agenda_destroy(&self->plan);
    free(self->streams.items);
    d0i_pieces_destroy(&self->pieces);
    free(self->places);
}

d0_status d0i_plan_piece(launch *self, piece *part)
{
    const bound *when = self->bound_to->when;
    if (when)
        part->work->when = (device_flag){part->places[when - self->bound_to->args.items],
                                         d0_type_size(when->type)};
    if (self->bound_to->is_split && !self->bound_to->only_row)
        part->work->rows = range_length(part->rows);
    part->work->stopwatch = d0i_stopwatch_retain(self->stopwatch);
    part->next_slot = FIRST_FREE_SLOT;
    if (!self->bound_to->kernel)
        return d0i_plan_function(self, part);
    return is_elementwise(self->bound_to) ? d0i_plan_elements(self, part)
                                          : d0i_plan_rows(self, part);
}

/* A device may be lost between the builds of one launch. */
static bool has_programs(const launch *self, const device *where)
{
    bool has_all = !self->programs || self->programs[where->index];
    for (size_t i = 0; i < self->reductions.count; i++)
        has_all &= self->reductions.items[i].how.programs[where->index] != NULL;
    return has_all;
}

static d0_status draft_piece(draft *state, launch *self, piece *part)
{
    const binding *bound_to = self->bound_to;
    if (!has_programs(self, part->where)) {
        TRY(d0i_check_devices_serve(bound_to->runtime, float64_reason(bound_to)));
        return d0i_failure_raise(part->where->loss);
    }
    if (part->windows.rows > 0) {
        if (!VECTOR_ROOM(state->streams, 1))
            return FAIL_HOST_MEMORY();
        return d0i_stream_open(&state->streams.items[state->streams.count++], self, part,
                               state->plan.call);
    }
    TRY(d0i_agenda_task(&part->work, &state->plan, part->where));
    FOR_ARGS (arg, bound_to)
        if (is_staged(arg))
            TRY(d0i_stage_argument(part, bound_to, arg));
    return d0i_plan_piece(self, part);
}

/* Rows without elements still have a result each, if they are reduced within. */
static bool has_work(const binding *bound_to)
{
    return shape_rows(bound_to->domain) > 0 && (d0i_shape_row_length(bound_to->domain) > 0 ||
                                                (bound_to->reduced && bound_to->reduced->by_row));
}

static d0_status write_draft(draft *state, launch *self, const alignment *aligned, int crowding)
{
    const binding *bound_to = self->bound_to;
    if (has_work(bound_to))
        TRY(d0i_cut_balanced(&state->pieces, self, state->plan.call, aligned->local, crowding));
    state->places = calloc(state->pieces.count * bound_to->args.count + 1, sizeof(location));
    if (!state->places)
        return FAIL_HOST_MEMORY();
    const bool spans_ranks =
        bound_to->is_split && bound_to->runtime->transport.rank_count > 1 && has_work(bound_to);
    for (size_t i = 0; i < self->reductions.count; i++)
        d0i_reduction_start(&self->reductions.items[i], &state->plan, state->pieces.count,
                            spans_ranks ? aligned->cuts : NULL);
    for (size_t i = 0; i < state->pieces.count; i++) {
        state->pieces.items[i].places = state->places + i * bound_to->args.count;
        TRY(draft_piece(state, self, &state->pieces.items[i]));
    }
    state->first_joining_item = state->plan.items.count;
    for (size_t i = 0; i < self->reductions.count; i++) {
        reduction *one = &self->reductions.items[i];
        if (!one->arg->by_row)
            TRY(spans_ranks ? d0i_reduction_join_ranks(one) : d0i_reduction_join(one));
    }
    return D0_OK;
}

static void record_writes(const draft *state, const launch *self)
{
    for (size_t i = 0; i < state->pieces.count; i++)
        FOR_ARGS (arg, self->bound_to)
            if (is_staged(arg) && state->pieces.items[i].windows.rows == 0)
                d0i_record_write(&state->pieces.items[i], self->bound_to, arg);
    for (size_t i = 0; i < state->streams.count; i++)
        d0i_stream_record(&state->streams.items[i]);
    for (size_t i = 0; i < self->reductions.count; i++)
        d0i_reduction_record(&self->reductions.items[i]);
}

static d0_status attempt(launch *self, d0_event *call, const alignment *aligned, int crowding)
{
    draft state = {.plan.call = call};
    const d0_status status = write_draft(&state, self, aligned, crowding);
    if (status == D0_OK) {
        d0i_agenda_commit(&state.plan, state.first_joining_item);
        record_writes(&state, self);
        d0i_streams_run(&state.streams);
        d0i_agenda_commit(&state.plan, state.plan.items.count);
    }
    destroy_draft(&state);
    return status;
}

static void thin_out(storage *values, device *where, int crowding)
{
    while (values && !values->shared && d0i_room(where, crowding) < 0 &&
           d0i_evict_from(values, where)) {
    }
}

/* Originals go first, since the launch itself uses only their stand-ins. */
static void make_way(const binding *bound_to, const alignment *aligned, int crowding)
{
    for (int i = 0; i < bound_to->runtime->device_count; i++) {
        device *where = &bound_to->runtime->devices[i];
        for (size_t k = 0; k < aligned->stand_ins.count; k++)
            thin_out(aligned->stand_ins.items[k].original.values, where, crowding);
        FOR_ARGS (arg, bound_to)
            thin_out(arg->view.values, where, crowding);
    }
}

/* If the launch's own rows leave too little for its windows, scratch and shared arrays, fewer of
 * them stay. The arrays remember that, so that the next launch does not crowd the device again. */
static d0_status plan_within_memory(launch *self, d0_event *call, const alignment *aligned)
{
    const binding *bound_to = self->bound_to;
    d0_runtime *runtime = bound_to->runtime;
    int crowding = 0;
    FOR_ARGS (arg, bound_to)
        if (is_cut(arg) && arg->view.values->crowding > crowding)
            crowding = arg->view.values->crowding;
    for (bool has_retried = false;; has_retried = true) {
        runtime->is_starved = false;
        d0_status status = attempt(self, call, aligned, crowding);
        if (status == D0_ERR_MEMORY && d0i_has_relief(bound_to)) {
            TRY(d0i_end_relief(bound_to));
            runtime->is_starved = false;
            status = attempt(self, call, aligned, crowding);
        }
        FOR_ARGS (arg, bound_to)
            if (status == D0_OK && has_retried && is_cut(arg))
                arg->view.values->crowding = crowding;
        if (status != D0_ERR_MEMORY || !runtime->is_starved ||
            (has_retried && crowding == MOST_CROWDING))
            return status;
        crowding += crowding < MOST_CROWDING;
        make_way(bound_to, aligned, crowding);
    }
}

static d0_status plan_launch(launch *self, d0_event *call, alignment *aligned)
{
    binding *bound_to = self->bound_to;
    FOR_ARGS (arg, bound_to)
        if (arg->view.values)
            TRY(d0i_name_argument(d0i_storage_prepare(arg->view.values, access_of(arg)), arg));
    TRY(d0i_align(aligned, call, bound_to));
    TRY(plan_within_memory(self, call, aligned));
    /* Unlike devices may round `exp` differently, and the ranks' copies would drift apart. */
    FOR_ARGS (arg, bound_to)
        if (bound_to->runtime->ranks_are_unlike && arg->view.values && arg->view.values->shared &&
            (access_of(arg) & D0_WRITE))
            d0i_spoil_unless_ok(call, arg->view.values, view_local_rows(&arg->view),
                                d0i_view_follow_rank_0(call, &arg->view));
    d0i_align_back(aligned, call);
    return D0_OK;
}

d0_status d0i_launch_plan(launch *self, d0_event *call)
{
    alignment aligned = {0};
    const d0_status status = plan_launch(self, call, &aligned);
    d0i_alignment_destroy(&aligned);
    return status;
}

/* The result's handle is made first: once the launch is planned, nothing may refuse it. */
d0_status d0i_launch_queue(launch *self, d0_array **result)
{
    binding *bound_to = self->bound_to;
    d0_event *call = NULL;
    d0_array *blank = NULL;
    TRY(d0i_call_begin(&call, bound_to->runtime));
    call->timed = bound_to->signal != NULL;
    d0_status status = result ? d0i_array_allocate(&blank) : D0_OK;
    if (status == D0_OK)
        status = d0i_launch_plan(self, call);
    if (result) {
        const view *last = &bound_to->args.items[bound_to->args.count - 1].view;
        if (status == D0_OK)
            *result = d0i_array_adopt(blank, bound_to->into ? bound_to->into : last);
        else
            free(blank);
        if (!bound_to->into)
            d0i_storage_release(last->values);
    }
    return d0i_call_end(call, status, bound_to->signal);
}
