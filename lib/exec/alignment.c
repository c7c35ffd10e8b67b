#include "exec/alignment.h"

#include "exec/piece.h"

#include <stdlib.h>

static void cut_ranks(int64_t *cuts, const binding *bound_to)
{
    const int ranks = bound_to->runtime->transport.rank_count;
    const int64_t rows = shape_rows(bound_to->domain);
    const view *leader = NULL;
    FOR_ARGS (arg, bound_to)
        if (d0i_should_lead(arg, leader, (range){0, rows}))
            leader = &arg->view;
    d0i_split_ranks(cuts, bound_to->runtime, rows);
    for (int rank = 1; rank < ranks; rank++) {
        if (leader)
            cuts[rank] = d0i_view_own_rank_rows(leader, rank).first;
        if (bound_to->grain > 0 && cuts[rank] < rows)
            cuts[rank] -= cuts[rank] % bound_to->grain;
    }
}

static bool lies_on_other_ranks(const alignment *self, const bound *arg)
{
    const int ranks = arg->view.values->runtime->transport.rank_count;
    if (ranks == 1 || arg->view.values->shared || arg->is_bounds)
        return false;
    bool differs = !arg->by_row;
    for (int rank = 0; rank < ranks; rank++)
        differs |=
            view_rank_rows(&arg->view, rank).first != own_row_start(&arg->view, self->cuts[rank]);
    return differs;
}

/* Only row for row is an output sure to be written after the input is read. */
static bool is_overwritten_early(const binding *bound_to, const bound *input)
{
    if (access_of(input) != D0_READ)
        return false;
    FOR_ARGS (output, bound_to) {
        const bool row_for_row = input->by_row && output->by_row && output->role != ROLE_REDUCED &&
                                 d0i_views_coincide(&input->view, &output->view);
        if (output->view.values == input->view.values && (access_of(output) & D0_WRITE) &&
            !row_for_row &&
            range_length(range_within(view_rows(&input->view), view_rows(&output->view))) > 0)
            return true;
    }
    return false;
}

/* Cut as the launch is. */
static d0_status create_stand_in(view *made, const alignment *self, const view *original,
                                 d0_placement placement)
{
    d0_runtime *runtime = original->values->runtime;
    int64_t *cuts = calloc((size_t)runtime->transport.rank_count + 1, sizeof *cuts);
    *made = (view){0};
    if (!cuts)
        return FAIL_HOST_MEMORY();
    for (int rank = 0; rank <= runtime->transport.rank_count; rank++)
        cuts[rank] = own_row_start(original, self->cuts[rank]);
    const d0_status status =
        d0i_view_create(made, runtime, original->values->type, original->shape, placement, cuts);
    made->index = original->index;
    made->indexed = original->indexed;
    free(cuts);
    return status;
}

static d0_status replace(alignment *self, d0_event *call, bound *arg)
{
    const view original = arg->view;
    const d0_placement placement = arg->by_row && !original.values->shared ? D0_SPLIT : D0_SHARED;
    if (!VECTOR_PUSH(self->stand_ins, (stand_in){arg, original}))
        return FAIL_HOST_MEMORY();
    TRY(create_stand_in(&arg->view, self, &original, placement));
    return access_of(arg) & D0_READ ? d0i_view_copy(call, &arg->view, &original) : D0_OK;
}

d0_status d0i_align(alignment *self, d0_event *call, binding *bound_to)
{
    const d0_transport *transport = &bound_to->runtime->transport;
    self->cuts = calloc((size_t)transport->rank_count + 1, sizeof *self->cuts);
    if (!self->cuts)
        return FAIL_HOST_MEMORY();
    cut_ranks(self->cuts, bound_to);
    self->local = bound_to->is_split
                      ? (range){self->cuts[transport->rank], self->cuts[transport->rank + 1]}
                      : (range){0, shape_rows(bound_to->domain)};
    FOR_ARGS (arg, bound_to) {
        if (arg->is_new)
            TRY(d0i_view_create(&arg->view, bound_to->runtime, array_type_of(arg), arg->view.shape,
                                arg->by_row && bound_to->is_split ? D0_SPLIT : D0_SHARED,
                                self->cuts));
        else if (is_array(arg) &&
                 (lies_on_other_ranks(self, arg) || is_overwritten_early(bound_to, arg)))
            TRY(replace(self, call, arg));
    }
    return D0_OK;
}

void d0i_align_back(const alignment *self, d0_event *call)
{
    for (size_t i = 0; i < self->stand_ins.count; i++) {
        const stand_in *one = &self->stand_ins.items[i];
        if (access_of(one->arg) & D0_WRITE)
            d0i_spoil_unless_ok(call, one->original.values, view_local_rows(&one->original),
                                d0i_view_copy(call, &one->original, &one->arg->view));
    }
}

void d0i_alignment_destroy(alignment *self)
{
    for (size_t i = 0; i < self->stand_ins.count; i++)
        d0i_storage_release(self->stand_ins.items[i].arg->view.values);
    free(self->stand_ins.items);
    free(self->cuts);
}
