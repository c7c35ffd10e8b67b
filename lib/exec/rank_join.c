/* Joining a reduction over ranks, in the order of one tree.
 *
 * Each rank first joins its own pieces. Narrow nodes then go to all ranks, which finish alike. Wide
 * ones are cut into a slice of columns for each rank, which joins that slice and gives it to all.
 * So a rank sends and receives about twice its own nodes, however many ranks there are. */
#include "base/text.h"
#include "device/ranks.h"
#include "exec/reduction.h"

#include <stdlib.h>

/* Slicing costs a second exchange, which is worth about so many bytes. */
enum { EXCHANGE_BYTES = 64 * 1024 };

/* What has come for one band, on the host or the joining device. */
typedef struct arrival {
    memory *nodes;
    bool is_joined; /* one partial, rather than every rank's nodes */
} arrival;

typedef struct joining {
    reduction *of;
    device *where;
    int rank, ranks;
    size_t partial_bytes;
    range *leaves;       /* by rank */
    int64_t *first_node; /* by rank, and then the number of all nodes */
    parcel *parcels;
    arrival *arrivals; /* by band */
} joining;

/* Partials without grains have no global index, so each rank's count as one leaf. */
static bool has_ordinal_leaves(const reduction *self)
{
    return self->bound_to->only_row || (!self->bound_to->kernel && self->bound_to->grain == 0);
}

static void list_nodes(joining *self)
{
    const int64_t *cuts = self->of->rank_cuts;
    const int64_t grain = larger(1, self->of->bound_to->grain);
    for (int rank = 0; rank < self->ranks; rank++) {
        const int64_t before = self->first_node[rank];
        self->leaves[rank] =
            has_ordinal_leaves(self->of)
                ? (range){before, before + (cuts[rank] < cuts[rank + 1])}
                : (range){divide_up(cuts[rank], grain), divide_up(cuts[rank + 1], grain)};
        self->first_node[rank + 1] = before + d0i_count_nodes(self->leaves[rank], NO_CAP);
    }
}

static int64_t nodes_of(const joining *self, int rank)
{
    return self->first_node[rank + 1] - self->first_node[rank];
}

static range all_leaves(const joining *self)
{
    return (range){0, self->leaves[self->ranks - 1].end};
}

static size_t bytes_of(const joining *self, int64_t nodes, int64_t width)
{
    return (size_t)(nodes * width) * self->partial_bytes;
}

static d0_status take_host_memory(memory **taken, const joining *self, size_t bytes)
{
    *taken = NULL;
    return bytes > 0 ? d0i_agenda_memory(taken, self->of->plan, NULL, (int64_t)bytes) : D0_OK;
}

static d0_status send_to_host(memory **on_host, const joining *self, memory *from, task *producer,
                              size_t bytes)
{
    TRY(take_host_memory(on_host, self, bytes));
    return d0i_agenda_transfer(self->of->plan, *on_host, from, producer);
}

/* NULL unless one piece gives the band, in as few nodes as the rank is to have. */
static const contribution *find_only_piece(const joining *self, int64_t band)
{
    const contribution *only = NULL;
    for (size_t i = 0; i < self->of->contributions.count; i++) {
        const contribution *one = &self->of->contributions.items[i];
        if (one->band == band && only)
            return NULL;
        only = one->band == band ? one : only;
    }
    return only && d0i_count_nodes(only->leaves, NO_CAP) == nodes_of(self, self->rank) ? only
                                                                                       : NULL;
}

/* This rank's nodes of a band, on the host; NULL if it has no rows. */
static d0_status join_own(memory **own, const joining *self, int64_t band)
{
    reduction *of = self->of;
    const size_t bytes = bytes_of(self, nodes_of(self, self->rank), width_of(of, band));
    const contribution *only = find_only_piece(self, band);
    task *work = NULL;
    tree joint;
    *own = NULL;
    if (bytes == 0)
        return D0_OK;
    if (only)
        return send_to_host(own, self, only->nodes, only->producer, bytes);
    TRY(d0i_reduction_task(&work, of, self->where));
    TRY(d0i_reduction_partial_tree(&joint, of, work, contributed_leaves(of), width_of(of, band),
                                   (int64_t)bytes));
    joint.ending = has_ordinal_leaves(of) ? GIVE_PARTIAL : GIVE_NODES;
    TRY(d0i_reduction_push_band(&joint, of, band));
    return send_to_host(own, self, joint.out.block, work, bytes);
}

static purpose purpose_of(const joining *self, int stage)
{
    const reduction *of = self->of;
    const int64_t details[] = {
        stage,
        of->width,
        of->arg->reducer.op,
        of->arg->type,
        (int64_t)self->partial_bytes,
        (int64_t)d0i_hash(self->leaves, (size_t)self->ranks * sizeof *self->leaves)};
    return (purpose){REDUCING, shape_rows(of->bound_to->domain),
                     d0i_shape_row_length(of->bound_to->domain), d0i_hash(details, sizeof details)};
}

enum { WHOLE_NODES, SLICES_OF_NODES, JOINED_SLICES };

/* Exchanges the parcels, which fill *received, if there is one. A large block then sets out for the
 * device beside other work, unless the device must take the bands one by one. */
static d0_status exchange(memory **received, const joining *self, int stage)
{
    agenda *plan = self->of->plan;
    memory *on_host = *received;
    task *work = NULL;
    TRY(d0i_exchange_create(&work, plan->call, self->parcels, purpose_of(self, stage),
                            stage != SLICES_OF_NODES));
    TRY(d0i_agenda_adopt(plan, work));
    if (!on_host || on_host->bytes <= EXCHANGE_BYTES || band_count(self->of) > 1)
        return D0_OK;
    TRY(d0i_agenda_memory(received, plan, self->where, (int64_t)on_host->bytes));
    return d0i_agenda_transfer(plan, *received, on_host, work);
}

static d0_status push_every_rank(tree *joint, const joining *self, memory *given)
{
    location at;
    TRY(d0i_reduction_reach(&at, joint, given));
    if (has_ordinal_leaves(self->of))
        return d0i_tree_push(joint, (nodes){at, joint->width, all_leaves(self), 0});
    for (int rank = 0; rank < self->ranks; rank++) {
        const location first =
            location_plus(at, bytes_of(self, self->first_node[rank], joint->width));
        if (nodes_of(self, rank) > 0)
            TRY(d0i_tree_push(joint, (nodes){first, joint->width, self->leaves[rank], NO_CAP}));
    }
    return D0_OK;
}

/* Makes room for every rank's nodes, of that width. */
static d0_status expect_nodes(memory **all, const joining *self, int64_t width)
{
    TRY(take_host_memory(all, self, bytes_of(self, self->first_node[self->ranks], width)));
    for (int peer = 0; peer < self->ranks; peer++) {
        self->parcels[peer].receive =
            (location){*all, bytes_of(self, self->first_node[peer], width)};
        self->parcels[peer].receive_bytes = bytes_of(self, nodes_of(self, peer), width);
    }
    return D0_OK;
}

static void send_to_all(const joining *self, memory *own)
{
    for (int peer = 0; peer < self->ranks; peer++) {
        self->parcels[peer].send = (location){own, 0};
        self->parcels[peer].send_bytes = own ? own->bytes : 0;
    }
}

/* ---- In slices ---- */

static range slice_of(const joining *self, int64_t width, int rank)
{
    const int64_t each = width / self->ranks;
    const int64_t longer = width % self->ranks;
    return (range){rank * each + smaller(rank, longer),
                   (rank + 1) * each + smaller(rank + 1, longer)};
}

static bool is_worth_slicing(const joining *self, int64_t width)
{
    const int64_t whole = (int64_t)bytes_of(self, self->first_node[self->ranks], width);
    const int64_t sliced = whole / self->ranks + (int64_t)bytes_of(self, 1, width);
    return whole - sliced > EXCHANGE_BYTES ||
           (width > 1 && whole > self->of->bound_to->runtime->common_scratch_budget);
}

/* From [node][column] to [rank][node][column of its slice]. */
static d0_status sort_by_slice(memory **own, const joining *self, int64_t width)
{
    const int64_t count = nodes_of(self, self->rank);
    agenda *plan = self->of->plan;
    memory *by_node = *own;
    task *work = NULL;
    TRY(take_host_memory(own, self, by_node->bytes));
    TRY(d0i_task_create(&work, plan->call, &plan->call->runtime->rank_lane));
    TRY(d0i_agenda_adopt(plan, work));
    d0i_task_uses(work, by_node, USE_READ | USE_CHAINED);
    for (int peer = 0; peer < self->ranks; peer++) {
        const range slice = slice_of(self, width, peer);
        for (int64_t node = 0; node < count; node++)
            d0i_task_copy(
                work,
                (location){*own,
                           bytes_of(self, 1, count * slice.first + node * range_length(slice))},
                (location){by_node, bytes_of(self, 1, node * width + slice.first)},
                bytes_of(self, 1, range_length(slice)));
    }
    return D0_OK;
}

/* Leaves *joined NULL if this rank's slice is empty. */
static d0_status join_slice(memory **joined, const joining *self, memory *own, int64_t width)
{
    const int64_t count = nodes_of(self, self->rank);
    const int64_t own_width = range_length(slice_of(self, width, self->rank));
    memory *all = NULL;
    task *work = NULL;
    tree joint;
    if (own && count > 1)
        TRY(sort_by_slice(&own, self, width));
    TRY(expect_nodes(&all, self, own_width));
    for (int peer = 0; peer < self->ranks; peer++) {
        const range slice = slice_of(self, width, peer);
        self->parcels[peer].send = (location){own, bytes_of(self, count, slice.first)};
        self->parcels[peer].send_bytes = bytes_of(self, count, range_length(slice));
    }
    TRY(exchange(&all, self, SLICES_OF_NODES));
    if (!all)
        return D0_OK;
    TRY(d0i_reduction_task(&work, self->of, self->where));
    TRY(d0i_reduction_partial_tree(&joint, self->of, work, all_leaves(self), own_width,
                                   (int64_t)bytes_of(self, 1, own_width)));
    joint.ending = GIVE_PARTIAL;
    TRY(push_every_rank(&joint, self, all));
    return send_to_host(joined, self, joint.out.block, work, bytes_of(self, 1, own_width));
}

static d0_status join_in_slices(memory **whole, const joining *self, memory *own, int64_t width)
{
    memory *joined = NULL;
    TRY(join_slice(&joined, self, own, width));
    TRY(take_host_memory(whole, self, bytes_of(self, 1, width)));
    send_to_all(self, joined);
    for (int peer = 0; peer < self->ranks; peer++) {
        const range slice = slice_of(self, width, peer);
        self->parcels[peer].receive = (location){*whole, bytes_of(self, 1, slice.first)};
        self->parcels[peer].receive_bytes = bytes_of(self, 1, range_length(slice));
    }
    return exchange(whole, self, JOINED_SLICES);
}

/* ---- All bands ---- */

static d0_status exchange_band(arrival *come, const joining *self, int64_t band)
{
    const int64_t width = width_of(self->of, band);
    memory *own = NULL;
    TRY(join_own(&own, self, band));
    come->is_joined = is_worth_slicing(self, width);
    if (come->is_joined)
        return join_in_slices(&come->nodes, self, own, width);
    TRY(expect_nodes(&come->nodes, self, width));
    send_to_all(self, own);
    return exchange(&come->nodes, self, WHOLE_NODES);
}

static d0_status finish_band(task *work, const joining *self, int64_t band)
{
    const arrival *come = &self->arrivals[band];
    const range leaves = come->is_joined ? (range){0, 1} : all_leaves(self);
    location at;
    tree joint;
    TRY(d0i_reduction_final_tree(&joint, self->of, work, leaves, band));
    if (!come->is_joined)
        return push_every_rank(&joint, self, come->nodes);
    TRY(d0i_reduction_reach(&at, &joint, come->nodes));
    return d0i_tree_push(&joint, (nodes){at, joint.width, leaves, NO_CAP});
}

static d0_status join(joining *self)
{
    task *work = NULL;
    list_nodes(self);
    TRY(d0i_reduction_assemble(&self->where, self->of));
    for (int64_t band = 0; band < band_count(self->of); band++)
        TRY(exchange_band(&self->arrivals[band], self, band));
    TRY(d0i_reduction_task(&work, self->of, self->where));
    for (int64_t band = 0; band < band_count(self->of); band++)
        TRY(finish_band(work, self, band));
    return D0_OK;
}

d0_status d0i_reduction_join_ranks(reduction *self)
{
    const d0_transport *transport = &self->bound_to->runtime->transport;
    const size_t ranks = (size_t)transport->rank_count;
    if (self->width == 0)
        return D0_OK;
    joining state = {.of = self,
                     .rank = transport->rank,
                     .ranks = transport->rank_count,
                     .partial_bytes = self->arg->reducer.partial_bytes,
                     .leaves = calloc(ranks, sizeof(range)),
                     .first_node = calloc(ranks + 1, sizeof(int64_t)),
                     .parcels = calloc(ranks, sizeof(parcel)),
                     .arrivals = calloc((size_t)band_count(self), sizeof(arrival))};
    const d0_status status = state.leaves && state.first_node && state.parcels && state.arrivals
                                 ? join(&state)
                                 : FAIL_HOST_MEMORY();
    free(state.leaves);
    free(state.first_node);
    free(state.parcels);
    free(state.arrivals);
    return status;
}
