#include "exec/reduction.h"

#include <stdlib.h>

d0_status d0i_reduction_init(reduction *self, const binding *bound_to, const bound *arg)
{
    const int64_t rows = shape_rows(bound_to->domain);
    const int64_t row_length = d0i_shape_row_length(bound_to->domain);
    *self =
        (reduction){.bound_to = bound_to,
                    .arg = arg,
                    .how = {&arg->reducer, NULL, 1, INT64_MAX},
                    .width = shape_rows(arg->view.shape) * d0i_shape_row_length(arg->view.shape)};
    if (arg->reducer.op == D0_MEAN)
        self->how.divisor =
            (arg->axis == D0_AXIS_ROWS ? 1 : rows) * (arg->axis == D0_AXIS_0 ? 1 : row_length);
    else if (arg->reducer.gives_index && arg->axis == D0_AXIS_0)
        self->how.divisor = row_length;
    else if (arg->reducer.gives_index && arg->axis == D0_AXIS_ROWS)
        self->how.modulus = row_length;
    return d0i_reducer_programs(&self->how.programs, bound_to->runtime, &arg->reducer,
                                float64_reason(bound_to) != NULL);
}

void d0i_reduction_destroy(reduction *self)
{
    free(self->contributions.items);
    free(self->running.items);
}

void d0i_reduction_start(reduction *self, agenda *plan, size_t piece_count,
                         const int64_t *rank_cuts)
{
    const int64_t stack_bytes = larger(1, most_nodes(shape_rows(self->bound_to->domain))) *
                                (int64_t)self->arg->reducer.partial_bytes;
    self->contributions.count = self->running.count = 0;
    self->finisher = NULL;
    self->plan = plan;
    self->rank_cuts = rank_cuts;
    self->is_direct = piece_count == 1 && !rank_cuts;
    self->band_width = larger(1, self->bound_to->runtime->common_scratch_budget / stack_bytes);
}

static int64_t bytes_of(const reduction *self, range leaves, int64_t band)
{
    return d0i_count_nodes(leaves, NO_CAP) * width_of(self, band) *
           (int64_t)self->arg->reducer.partial_bytes;
}

d0_status d0i_reduction_task(task **work, reduction *self, device *where)
{
    const bound *when = self->bound_to->when;
    TRY(d0i_agenda_task(work, self->plan, where));
    if (!when)
        return D0_OK;
    (*work)->when.bytes = d0_type_size(when->type);
    return d0i_stage(&(*work)->when.at, self->plan->call, when->view.values, view_rows(&when->view),
                     where, D0_READ, *work);
}

d0_status d0i_reduction_final_tree(tree *opened, reduction *self, task *work, range leaves,
                                   int64_t band)
{
    const view *result = &self->arg->view;
    if (!self->finisher)
        TRY(d0i_stage(&self->result, self->plan->call, result->values, view_rows(result),
                      work->lane->device, access_of(self->arg), work));
    self->finisher = work;
    const size_t skipped = (size_t)(band * self->band_width) * d0_type_size(result->values->type);
    *opened = (tree){work,
                     &self->how,
                     leaves,
                     width_of(self, band),
                     GIVE_RESULT,
                     location_plus(self->result, skipped),
                     FIRST_FREE_SLOT,
                     NULL};
    return D0_OK;
}

static int64_t stack_bytes_of(const reduction *self, range leaves, int64_t band)
{
    return stack_depth(leaves) * width_of(self, band) * (int64_t)self->arg->reducer.partial_bytes;
}

d0_status d0i_reduction_partial_tree(tree *opened, reduction *self, task *work, range leaves,
                                     int64_t width, int64_t bytes)
{
    memory *out = NULL;
    TRY(d0i_agenda_memory(&out, self->plan, work->lane->device, bytes));
    d0i_task_uses(work, out, USE_WRITE);
    *opened = (tree){work, &self->how, leaves, width, GIVE_NODES, {out, 0}, FIRST_FREE_SLOT, NULL};
    return D0_OK;
}

/* A running tree's stack outlasts its tasks. In the end it holds the nodes, so the two are one. */
static d0_status open_tree(tree *opened, reduction *self, task *work, range leaves, int64_t band,
                           bool is_running)
{
    const int64_t stack_bytes = stack_bytes_of(self, leaves, band);
    if (self->is_direct) {
        TRY(d0i_reduction_final_tree(opened, self, work, leaves, band));
        return is_running
                   ? d0i_agenda_memory(&opened->stack, self->plan, work->lane->device, stack_bytes)
                   : D0_OK;
    }
    contribution given = {band, leaves, NULL, work};
    TRY(d0i_reduction_partial_tree(opened, self, work, leaves, width_of(self, band),
                                   is_running ? stack_bytes : bytes_of(self, leaves, band)));
    given.nodes = opened->out.block;
    opened->stack = is_running ? given.nodes : NULL;
    return VECTOR_PUSH(self->contributions, given) ? D0_OK : FAIL_HOST_MEMORY();
}

static const tree *find_running(const reduction *self, range leaves, int64_t band)
{
    for (size_t i = self->running.count; i-- > 0;) {
        const running_tree *one = &self->running.items[i];
        if (one->band == band && one->tree.leaves.first == leaves.first)
            return &one->tree;
    }
    return NULL;
}

d0_status d0i_reduction_tree(tree *opened, reduction *self, const piece *part, range leaves,
                             int64_t band, size_t slot)
{
    const bool is_running = range_length(part->all_ordinals) > 1;
    const tree *running = is_running ? find_running(self, leaves, band) : NULL;
    if (running)
        *opened = *running;
    else
        TRY(open_tree(opened, self, part->work, leaves, band, is_running));
    if (is_running && !running && !VECTOR_PUSH(self->running, (running_tree){band, *opened}))
        return FAIL_HOST_MEMORY();
    opened->work = part->work;
    opened->slot = slot;
    d0i_task_uses(part->work, opened->stack, USE_WRITE);
    return D0_OK;
}

/* Each contribution sets out for the joining device as soon as it is ready. Those beyond its budget
 * stop on the host, until their turn comes. */
static d0_status bring_to(device *where, reduction *self)
{
    int64_t room = d0i_scratch_budget(where);
    for (size_t i = 0; i < self->contributions.count; i++) {
        contribution *given = &self->contributions.items[i];
        memory *sent = given->nodes;
        const int64_t bytes = bytes_of(self, given->leaves, given->band);
        if (sent->device == where || (!sent->device && bytes > room))
            continue;
        TRY(d0i_agenda_memory(&given->nodes, self->plan, bytes <= room ? where : NULL, bytes));
        TRY(d0i_agenda_transfer(self->plan, given->nodes, sent, given->producer));
        room -= bytes <= room ? bytes : 0;
    }
    return D0_OK;
}

d0_status d0i_reduction_assemble(device **where, reduction *self)
{
    const char *reason = float64_reason(self->bound_to);
    *where = self->contributions.count > 0
                 ? self->contributions.items[0].nodes->device
                 : d0i_split_primary(self->bound_to->runtime, reason != NULL);
    TRY(d0i_check_devices_serve(self->bound_to->runtime, reason));
    return bring_to(*where, self);
}

d0_status d0i_reduction_reach(location *at, const tree *joint, memory *given)
{
    *at = (location){given, 0};
    d0i_task_uses(joint->work, given, USE_READ | USE_CHAINED);
    if (given->device)
        return D0_OK;
    TRY(d0i_take_scratch(&at->block, joint->work, joint->slot + 1, (int64_t)given->bytes));
    d0i_task_copy(joint->work, *at, (location){given, 0}, given->bytes);
    return D0_OK;
}

d0_status d0i_reduction_push_band(tree *joint, const reduction *self, int64_t band)
{
    const contribution_list *given = &self->contributions;
    for (size_t i = 0; i < given->count; i++) {
        const contribution *one = &given->items[i];
        location at;
        if (one->band != band)
            continue;
        TRY(d0i_reduction_reach(&at, joint, one->nodes));
        TRY(d0i_tree_push(joint, (nodes){at, joint->width, one->leaves, NO_CAP}));
    }
    return given->count > 0 ? D0_OK : d0i_tree_push(joint, (nodes){.cap = NO_CAP});
}

d0_status d0i_reduction_join(reduction *self)
{
    device *where = NULL;
    task *work = NULL;
    if (self->finisher || self->width == 0)
        return D0_OK;
    TRY(d0i_reduction_assemble(&where, self));
    TRY(d0i_reduction_task(&work, self, where));
    for (int64_t band = 0; band < band_count(self); band++) {
        tree joint;
        TRY(d0i_reduction_final_tree(&joint, self, work, contributed_leaves(self), band));
        TRY(d0i_reduction_push_band(&joint, self, band));
    }
    return D0_OK;
}

void d0i_reduction_record(const reduction *self)
{
    const view *result = &self->arg->view;
    if (self->finisher)
        d0i_storage_written(result->values, view_rows(result), self->finisher->lane->device->index,
                            self->result, self->finisher);
}
