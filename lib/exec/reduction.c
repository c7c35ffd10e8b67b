#include "exec/reduction.h"

#include "device/ranks.h"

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

static int64_t width_of(const reduction *self, int64_t band)
{
    return smaller(self->band_width, self->width - band * self->band_width);
}

static int64_t bytes_of(const reduction *self, range leaves, int64_t band)
{
    return d0i_count_nodes(leaves, NO_CAP) * width_of(self, band) *
           (int64_t)self->arg->reducer.partial_bytes;
}

/* A task that joins partials. It too does nothing unless the launch's flag is set. */
static d0_status add_joining_task(task **work, reduction *self, device *where)
{
    const bound *when = self->bound_to->when;
    TRY(d0i_agenda_task(work, self->plan, where));
    if (!when)
        return D0_OK;
    (*work)->when.bytes = d0_type_size(when->type);
    return d0i_stage(&(*work)->when.at, self->plan->call, when->view.values, view_rows(&when->view),
                     where, D0_READ, *work);
}

static d0_status open_final_tree(tree *opened, reduction *self, task *work, range leaves,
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

/* A tree whose nodes will stand for `given->leaves` in the next, and get `bytes` of memory. */
static d0_status open_partial_tree(tree *opened, contribution *given, reduction *self, range leaves,
                                   tree_ending ending, int64_t bytes)
{
    task *work = given->producer;
    TRY(d0i_agenda_memory(&given->nodes, self->plan, work->lane->device, bytes));
    d0i_task_uses(work, given->nodes, USE_WRITE);
    *opened = (tree){work,   &self->how,        leaves,          width_of(self, given->band),
                     ending, {given->nodes, 0}, FIRST_FREE_SLOT, NULL};
    return D0_OK;
}

/* A running tree's stack outlasts its tasks. In the end it holds the nodes, so the two are one. */
static d0_status open_tree(tree *opened, reduction *self, task *work, range leaves, int64_t band,
                           bool is_running)
{
    const int64_t stack_bytes = stack_bytes_of(self, leaves, band);
    if (self->is_direct) {
        TRY(open_final_tree(opened, self, work, leaves, band));
        return is_running
                   ? d0i_agenda_memory(&opened->stack, self->plan, work->lane->device, stack_bytes)
                   : D0_OK;
    }
    contribution given = {band, leaves, NULL, work};
    TRY(open_partial_tree(opened, &given, self, leaves, GIVE_NODES,
                          is_running ? stack_bytes : bytes_of(self, leaves, band)));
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

static range all_leaves(const contribution_list *given)
{
    if (given->count == 0)
        return (range){0, 0};
    return (range){given->items[0].leaves.first, given->items[given->count - 1].leaves.end};
}

static d0_status push_band(tree *joint, const contribution_list *given, int64_t band)
{
    for (size_t i = 0; i < given->count; i++) {
        const contribution *one = &given->items[i];
        if (one->band != band)
            continue;
        d0i_task_uses(joint->work, one->nodes, USE_READ | USE_CHAINED);
        location at = {one->nodes, 0};
        if (!one->nodes->device) {
            TRY(d0i_take_scratch(&at.block, joint->work, joint->slot + 1,
                                 (int64_t)one->nodes->bytes));
            d0i_task_copy(joint->work, at, (location){one->nodes, 0}, one->nodes->bytes);
        }
        TRY(d0i_tree_push(joint, (nodes){at, joint->width, one->leaves, NO_CAP}));
    }
    return given->count > 0 ? D0_OK : d0i_tree_push(joint, (nodes){.cap = NO_CAP});
}

static bool has_ordinal_leaves(const reduction *self)
{
    return self->bound_to->only_row || (!self->bound_to->kernel && self->bound_to->grain == 0);
}

/* Partials without grains have no global index, so each rank's count as one leaf. */
static range rank_leaves(const reduction *self, int rank)
{
    const int64_t *cuts = self->rank_cuts;
    const int64_t grain = larger(1, self->bound_to->grain);
    if (!has_ordinal_leaves(self))
        return (range){divide_up(cuts[rank], grain), divide_up(cuts[rank + 1], grain)};
    int64_t before = 0;
    for (int other = 0; other < rank; other++)
        before += cuts[other] < cuts[other + 1];
    return (range){before, before + (cuts[rank] < cuts[rank + 1])};
}

/* Joins this rank's contributions to a band, and sends the nodes to the host. */
static d0_status join_own(contribution *own, memory **on_host, reduction *self, device *where)
{
    tree joint;
    TRY(add_joining_task(&own->producer, self, where));
    TRY(open_partial_tree(&joint, own, self, all_leaves(&self->contributions),
                          has_ordinal_leaves(self) ? GIVE_PARTIAL : GIVE_NODES,
                          bytes_of(self, own->leaves, own->band)));
    TRY(push_band(&joint, &self->contributions, own->band));
    TRY(d0i_agenda_memory(on_host, self->plan, NULL, (int64_t)own->nodes->bytes));
    return d0i_agenda_transfer(self->plan, *on_host, own->nodes, own->producer);
}

static d0_status exchange_band(contribution_list *all, task **exchange, parcel *parcels,
                               reduction *self, device *where, int64_t band)
{
    const d0_transport *transport = &self->bound_to->runtime->transport;
    contribution own = {band, rank_leaves(self, transport->rank), NULL, NULL};
    memory *sent = NULL;
    if (range_length(own.leaves) > 0)
        TRY(join_own(&own, &sent, self, where));
    for (int peer = 0; peer < transport->rank_count; peer++) {
        const int64_t bytes = bytes_of(self, rank_leaves(self, peer), band);
        parcels[peer] = (parcel){{sent, 0}, {0}, sent ? sent->bytes : 0, (size_t)bytes};
        if (peer != transport->rank && bytes > 0)
            TRY(d0i_agenda_memory(&parcels[peer].receive.block, self->plan, NULL, bytes));
    }
    const int64_t sizes[] = {shape_rows(self->bound_to->domain), self->width, self->arg->reducer.op,
                             self->arg->type, d0i_shape_row_length(self->bound_to->domain)};
    TRY(d0i_exchange_create(exchange, self->plan->call, parcels, d0i_hash(sizes, sizeof sizes)));
    TRY(d0i_agenda_adopt(self->plan, *exchange));
    for (int peer = 0; peer < transport->rank_count; peer++) {
        const contribution theirs = {band, rank_leaves(self, peer), parcels[peer].receive.block,
                                     *exchange};
        const contribution *given = peer == transport->rank ? &own : &theirs;
        if (given->nodes && !VECTOR_PUSH(*all, *given))
            return FAIL_HOST_MEMORY();
    }
    return D0_OK;
}

/* Replaces the pieces' contributions with those of all ranks. Every rank then finishes alike. */
static d0_status exchange_bands(task **exchange, reduction *self, device *where)
{
    contribution_list all = {0};
    parcel *parcels =
        calloc((size_t)self->bound_to->runtime->transport.rank_count, sizeof *parcels);
    d0_status status = parcels ? D0_OK : FAIL_HOST_MEMORY();
    for (int64_t band = 0; band < band_count(self) && status == D0_OK; band++)
        status = exchange_band(&all, exchange, parcels, self, where, band);
    free(parcels);
    free(self->contributions.items);
    self->contributions = all;
    return status == D0_OK ? bring_to(where, self) : status;
}

d0_status d0i_reduction_join(reduction *self)
{
    if (self->finisher || self->width == 0)
        return D0_OK;
    device *where =
        self->contributions.count > 0
            ? self->contributions.items[0].nodes->device
            : d0i_split_primary(self->bound_to->runtime, float64_reason(self->bound_to) != NULL);
    task *exchange = NULL;
    task *work = NULL;
    TRY(d0i_check_devices_serve(self->bound_to->runtime, float64_reason(self->bound_to)));
    TRY(bring_to(where, self));
    if (self->rank_cuts)
        TRY(exchange_bands(&exchange, self, where));
    TRY(add_joining_task(&work, self, where));
    d0i_task_needs(work, exchange);
    for (int64_t band = 0; band < band_count(self); band++) {
        tree joint;
        TRY(open_final_tree(&joint, self, work, all_leaves(&self->contributions), band));
        TRY(push_band(&joint, &self->contributions, band));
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
