/* One reduced argument of a launch, from its pieces' partials to its result. */
#ifndef D0I_EXEC_REDUCTION_H
#define D0I_EXEC_REDUCTION_H

#include "exec/agenda.h"
#include "exec/tree.h"

/* The nodes that one piece gives for one band. */
typedef struct contribution {
    int64_t band;
    range leaves;
    memory *nodes;
    task *producer;
} contribution;

typedef VECTOR(contribution) contribution_list;

/* A tree that all the windows of a streamed piece add to. */
typedef struct running_tree {
    int64_t band;
    tree tree;
} running_tree;

typedef struct reduction {
    const binding *bound_to;
    const bound *arg;
    folding how;
    int64_t width; /* of a partial: the result's elements */

    /* Set by d0i_reduction_start. Wide partials go in bands of columns, each a tree of its own, so
     * that a stack fits a buffer. */
    agenda *plan;
    const int64_t *rank_cuts; /* NULL unless other ranks contribute */
    int64_t band_width;
    bool is_direct; /* the only piece gives the result */
    contribution_list contributions;
    VECTOR(running_tree) running;
    task *finisher;
    location result;
} reduction;

/* Compiles the operation's program. */
d0_status d0i_reduction_init(reduction *self, const binding *bound_to, const bound *arg);
void d0i_reduction_destroy(reduction *self);

/* The rest is under plan_lock, and not for reductions within rows. Starting again drops the plan.
 */
void d0i_reduction_start(reduction *self, agenda *plan, size_t piece_count,
                         const int64_t *rank_cuts);

static inline int64_t band_count(const reduction *self)
{
    return divide_up(self->width, self->band_width);
}

static inline int64_t width_of(const reduction *self, int64_t band)
{
    return smaller(self->band_width, self->width - band * self->band_width);
}

/* The tree into which a piece pushes its leaves for a band. `leaves` are those of all its rows.
 * Pieces come in row order, and a streamed one starts with its last window. */
d0_status d0i_reduction_tree(tree *opened, reduction *self, const piece *part, range leaves,
                             int64_t band, size_t slot);

/* Each plans what follows the pieces; the second, in rank_join.c, if other ranks contribute. */
d0_status d0i_reduction_join(reduction *self);
d0_status d0i_reduction_join_ranks(reduction *self);

/* After the commit. */
void d0i_reduction_record(const reduction *self);

/* ---- The stages of joining ---- */

static inline range contributed_leaves(const reduction *self)
{
    const contribution_list *given = &self->contributions;
    if (given->count == 0)
        return (range){0, 0};
    return (range){given->items[0].leaves.first, given->items[given->count - 1].leaves.end};
}

/* Chooses the device that joins, and sends the contributions there. */
d0_status d0i_reduction_assemble(device **where, reduction *self);

/* A task that joins partials. It too does nothing unless the launch's flag is set. */
d0_status d0i_reduction_task(task **work, reduction *self, device *where);

/* A tree that gives its nodes to `bytes` of new memory, and one that gives a band of the result. */
d0_status d0i_reduction_partial_tree(tree *opened, reduction *self, task *work, range leaves,
                                     int64_t width, int64_t bytes);
d0_status d0i_reduction_final_tree(tree *opened, reduction *self, task *work, range leaves,
                                   int64_t band);

/* Where the tree's task finds a block of nodes. One on the host is copied to scratch. */
d0_status d0i_reduction_reach(location *at, const tree *joint, memory *given);
d0_status d0i_reduction_push_band(tree *joint, const reduction *self, int64_t band);

#endif
