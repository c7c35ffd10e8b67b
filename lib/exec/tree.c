#include "exec/tree.h"

#include "exec/effort.h"
#include "kernel/geometry.h"

enum {
    CLIMB_LEVELS = 4, /* as in fold.cl */
    CPU_MERGE_SPAN = 512,
};

int64_t d0i_count_nodes(range leaves, int cap)
{
    int64_t count = 0;
    for (int64_t at = leaves.first; at < leaves.end;) {
        const int level = (int)smaller(log2_down(leaves.end - at),
                                       __builtin_ctzll((uint64_t)at | (uint64_t)1 << cap));
        const int64_t run = level == cap ? (leaves.end - at) >> cap : 1;
        count += run;
        at += run << level;
    }
    return count;
}

/* Starts either kernel of fold.cl, with the arguments that they share. */
static void start_kernel(const tree *self, int entry, int64_t items, int64_t group, nodes given)
{
    task *work = self->work;
    d0i_task_kernel(work, self->how->programs[work->lane->device->index], entry,
                    divide_up(items, group), group);
    d0i_task_set_effort(work, (effort){.load = group << CLIMB_LEVELS,
                                       .may_loop = d0i_op_may_loop(self->how->reducer)});
    d0i_task_pass_memory(work, given.at.block, USE_SCRATCH);
    d0i_task_pass_long(work, (int64_t)(given.at.offset / self->how->reducer->partial_bytes));
    d0i_task_pass_long(work, given.stride);
    d0i_task_pass_long(work, given.leaves.first);
    d0i_task_pass_long(work, given.leaves.end);
    d0i_task_pass_int(work, given.cap);
    d0i_task_pass_long(work, self->width);
}

/* Merging takes nodes one after the other, so many of them are first thinned out in parallel. On a
 * CPU, wide ones already keep the vector units busy. */
static bool is_worth_climbing(const tree *self, nodes given)
{
    const int64_t full_nodes = range_length(given.leaves) >> given.cap;
    if (!has_cpu_shape(self->work->lane->device))
        return full_nodes > 128;
    return full_nodes > 1024 && self->width < 16;
}

static d0_status climb(const tree *self, nodes *given, size_t slot)
{
    const device *where = self->work->lane->device;
    const int cap = given->cap + CLIMB_LEVELS;
    const int64_t count = d0i_count_nodes(given->leaves, cap);
    memory *fewer = NULL;
    TRY(d0i_take_scratch(&fewer, self->work, slot,
                         count * self->width * (int64_t)self->how->reducer->partial_bytes));
    start_kernel(self, ENTRY_CLIMB, count * self->width, has_cpu_shape(where) ? 1 : FOLD_GROUP,
                 *given);
    d0i_task_pass_memory(self->work, fewer, USE_SCRATCH);
    d0i_task_pass_long(self->work, count);
    *given = (nodes){{fewer, 0}, self->width, given->leaves, cap};
    return D0_OK;
}

d0_status d0i_tree_push(tree *self, nodes given)
{
    task *work = self->work;
    const reducer *folded = self->how->reducer;
    const bool on_cpu = has_cpu_shape(work->lane->device);
    const int span = on_cpu ? CPU_MERGE_SPAN : 1;
    const tree_ending ending = given.leaves.end == self->leaves.end ? self->ending : GO_ON;
    const size_t out_bytes =
        self->ending == GIVE_RESULT ? d0_type_size(folded->result) : folded->partial_bytes;
    if (!self->stack)
        TRY(d0i_take_scratch(&self->stack, work, self->slot,
                             stack_depth(self->leaves) * self->width *
                                 (int64_t)folded->partial_bytes));
    for (size_t pass = 0; is_worth_climbing(self, given); pass++)
        TRY(climb(self, &given, pass % 2 ? SLOT_CLIMB_BACK : SLOT_CLIMB));
    start_kernel(self, ENTRY_MERGE, divide_up(self->width, span), on_cpu ? 1 : FOLD_GROUP, given);
    d0i_task_pass_memory(work, self->stack, USE_SCRATCH);
    d0i_task_pass_long(work, self->leaves.first);
    d0i_task_pass_int(work, span);
    d0i_task_pass_int(work, ending);
    d0i_task_pass_memory(work, ending == GO_ON ? NULL : self->out.block, USE_SCRATCH);
    d0i_task_pass_long(work, (int64_t)(self->out.offset / out_bytes));
    d0i_task_pass_long(work, self->how->divisor);
    d0i_task_pass_long(work, self->how->modulus);
    return D0_OK;
}
