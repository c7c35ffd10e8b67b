#include "exec/launch.h"

#include "exec/alignment.h"
#include "kernel/generate.h"
#include "kernel/probe.h"

#include <stdlib.h>

typedef struct planning {
    launch *self;
    agenda plan;
    alignment aligned;
    piece_list pieces;
    location *places;
} planning;

static d0_status compile(launch *self)
{
    binding *bound_to = self->bound_to;
    TRY(d0i_binding_complete(bound_to));
    if (bound_to->kernel)
        TRY(d0i_binding_programs(&self->programs, bound_to));
    FOR_ARGS (arg, bound_to) {
        if (arg->role != ROLE_REDUCED)
            continue;
        if (!VECTOR_ROOM(self->reductions, 1))
            return FAIL_HOST_MEMORY();
        TRY(d0i_reduction_init(&self->reductions.items[self->reductions.count++], bound_to, arg));
    }
    return D0_OK;
}

/* Whether a piece reads or writes it in place, unlike the result of a reduction over rows. */
static bool is_staged(const bound *arg)
{
    return is_array(arg) && (arg->by_row || arg->role != ROLE_REDUCED);
}

static range staged_rows(const bound *arg, const piece *part)
{
    return arg->by_row ? range_shift(part->rows, arg->view.first_row) : view_rows(&arg->view);
}

static d0_status name_argument(d0_status status, const bound *arg)
{
    return status == D0_OK || arg->is_new ? status
                                          : FAIL(status, "'%s': %s", arg->name, d0_error_message());
}

static d0_status plan_piece(planning *state, piece *part, int64_t ordinal)
{
    launch *self = state->self;
    const binding *bound_to = self->bound_to;
    if (self->programs && !self->programs[part->where->index])
        return d0i_check_devices_serve(bound_to->runtime, float64_reason(bound_to));
    TRY(d0i_agenda_task(&part->work, &state->plan, part->where));
    part->places = state->places + (size_t)ordinal * bound_to->args.count;
    part->next_slot = FIRST_FREE_SLOT;
    FOR_ARGS (arg, bound_to)
        if (is_staged(arg))
            TRY(name_argument(d0i_stage(&part->places[arg - bound_to->args.items], state->plan.call,
                                        arg->view.values, staged_rows(arg, part), part->where,
                                        access_of(arg), part->work),
                              arg));
    if (!bound_to->kernel)
        return d0i_plan_function(self, part, ordinal);
    return is_elementwise(bound_to) ? d0i_plan_elements(self, part) : d0i_plan_rows(self, part);
}

static void record_writes(const planning *state)
{
    const binding *bound_to = state->self->bound_to;
    for (size_t i = 0; i < state->pieces.count; i++) {
        const piece *part = &state->pieces.items[i];
        FOR_ARGS (arg, bound_to)
            if (is_staged(arg) && (access_of(arg) & D0_WRITE))
                d0i_storage_written(arg->view.values, staged_rows(arg, part), part->where->index,
                                    part->places[arg - bound_to->args.items], part->work);
    }
    for (size_t i = 0; i < state->self->reductions.count; i++)
        d0i_reduction_record(&state->self->reductions.items[i]);
}

/* Rows without elements still have a result each, if they are reduced within. */
static bool has_work(const binding *bound_to)
{
    return shape_rows(bound_to->domain) > 0 && (d0i_shape_row_length(bound_to->domain) > 0 ||
                                                (bound_to->reduced && bound_to->reduced->by_row));
}

static d0_status plan_launch(planning *state)
{
    launch *self = state->self;
    binding *bound_to = self->bound_to;
    FOR_ARGS (arg, bound_to)
        if (arg->view.values)
            TRY(name_argument(d0i_storage_prepare(arg->view.values, access_of(arg)), arg));
    TRY(d0i_align(&state->aligned, state->plan.call, bound_to));
    if (has_work(bound_to))
        TRY(d0i_cut_pieces(&state->pieces, bound_to, state->aligned.local));
    state->places = calloc(state->pieces.count * bound_to->args.count + 1, sizeof(location));
    if (!state->places)
        return FAIL_HOST_MEMORY();
    const bool spans_ranks =
        bound_to->is_split && bound_to->runtime->transport.rank_count > 1 && has_work(bound_to);
    for (size_t i = 0; i < self->reductions.count; i++)
        d0i_reduction_start(&self->reductions.items[i], &state->plan, state->pieces.count,
                            spans_ranks ? state->aligned.cuts : NULL);
    for (size_t i = 0; i < state->pieces.count; i++)
        TRY(plan_piece(state, &state->pieces.items[i], (int64_t)i));
    for (size_t i = 0; i < self->reductions.count; i++)
        if (!self->reductions.items[i].arg->by_row)
            TRY(d0i_reduction_join(&self->reductions.items[i]));
    d0i_agenda_commit(&state->plan);
    record_writes(state);
    return d0i_align_back(&state->aligned, state->plan.call);
}

static d0_status queue(launch *self, d0_array **result)
{
    binding *bound_to = self->bound_to;
    planning state = {.self = self};
    TRY(d0i_call_begin(&state.plan.call, bound_to->runtime));
    state.plan.call->timed = bound_to->signal != NULL;
    d0_status status = plan_launch(&state);
    d0i_agenda_destroy(&state.plan);
    d0i_alignment_destroy(&state.aligned);
    free(state.pieces.items);
    free(state.places);
    if (result)
        status =
            d0i_array_publish(result, &bound_to->args.items[bound_to->args.count - 1].view, status);
    return d0i_call_end(state.plan.call, status, bound_to->signal);
}

d0_status d0i_launch_run(launch *self, d0_array **result)
{
    d0_status status = D0_OK;
    if (!result && self->bound_to->result_type != D0_NO_TYPE)
        status = FAIL(D0_ERR_ARGUMENT, "d0_result_type is for d0_map and d0_reduce");
    if (status == D0_OK)
        status = compile(self);
    if (status == D0_OK)
        status = queue(self, result);
    for (size_t i = 0; i < self->reductions.count; i++)
        d0i_reduction_destroy(&self->reductions.items[i]);
    free(self->reductions.items);
    return status;
}

static d0_status add_result(binding *bound_to, d0_op op, d0_axis axis)
{
    d0_type type = bound_to->result_type;
    if (type == D0_NO_TYPE && !has_form(bound_to, D0_EXPRESSION))
        return FAIL(D0_ERR_ARGUMENT,
                    "only an expression has a type of its own: give that of " RESULT_NAME
                    " with d0_result_type");
    if (type == D0_NO_TYPE)
        TRY(d0i_probe_type(&type, bound_to));
    return d0i_binding_add_result(bound_to, type, op, axis);
}

static d0_status run_kernel(d0_array **result, d0_kernel *kernel, d0_op op, d0_axis axis,
                            d0_args args)
{
    binding bound_to;
    d0_status status = d0i_binding_init(&bound_to, kernel->programs.runtime, kernel, args);
    if (status == D0_OK && result)
        status = add_result(&bound_to, op, axis);
    if (status == D0_OK)
        status = d0i_launch_run(&(launch){.bound_to = &bound_to}, result);
    d0i_binding_destroy(&bound_to);
    return status;
}

d0_status d0_launch(d0_kernel *kernel, d0_args args)
{
    REQUIRE(kernel);
    return run_kernel(NULL, kernel, 0, D0_AXIS_ALL, args);
}

d0_status d0_map(d0_array **result, d0_kernel *kernel, d0_args args)
{
    REQUIRE_AND_CLEAR(result);
    REQUIRE(kernel);
    return run_kernel(result, kernel, 0, D0_AXIS_ALL, args);
}

d0_status d0_reduce(d0_array **result, d0_kernel *kernel, d0_op op, d0_axis axis, d0_args args)
{
    REQUIRE_AND_CLEAR(result);
    REQUIRE(kernel);
    if (op == 0)
        return FAIL(D0_ERR_ARGUMENT, "0 is no reduction operation");
    return run_kernel(result, kernel, op, axis, args);
}
