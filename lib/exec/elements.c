/* The launches for one piece of an element form. The kernels' files say what each number means. */
#include "exec/launch.h"

#include "exec/effort.h"
#include "kernel/driver.h"
#include "kernel/geometry.h"
#include "kernel/parameters.h"

enum { FINE_CPU_LOAD = 1 << 17, FINE_GPU_LOAD = 1 << 15, MOST_WAVES = 32 };

/* The scratch of a reduction, from the piece's next slot on. */
enum { SLOT_ROW_STACK, SLOT_NODES, SLOT_PARTS, SLOT_PART_STACK };

static void start_kernel(const launch *self, const piece *part, int64_t groups, int64_t load,
                         range over)
{
    d0i_task_kernel(part->work, self->programs[part->where->index], 0, groups,
                    group_size(part->where));
    d0i_declare_effort(part->work, self->bound_to, load);
    d0i_parameters_pass(part->work, self->bound_to, part->places, part->rows.first, 0);
    d0i_task_pass_long(part->work, over.first);
    d0i_task_pass_long(part->work, over.end);
}

/* About as many elements as a work-group should have. Large work comes in many waves of groups:
 * PoCL's first thread takes half of the groups at once unless there are thousands, and would then
 * be waited for if its core is the busier. On a GPU the last wave may be part empty, and a group is
 * the least that one launch can have, so it is smaller still if an element may cost any time. */
static int64_t group_load(const launch *self, const piece *part, int64_t elements)
{
    const int64_t ample = elements / ample_groups(part->where);
    if (has_cpu_shape(part->where))
        return larger(TILE, smaller(ample, larger(FINE_CPU_LOAD, ample / MOST_WAVES)));
    return d0i_code_may_loop(self->bound_to) ? clamp(ample, LANES, TILE)
                                             : clamp(ample, TILE, FINE_GPU_LOAD);
}

static int64_t map_span(const launch *self, const device *where, int64_t elements)
{
    const int64_t turns = divide_up(elements, ample_groups(where) * LANES);
    const int64_t ahead = (int64_t)1 << d0i_ahead_level(self->bound_to);
    if (has_cpu_shape(where) || turns <= ahead)
        return turns * LANES;
    if (d0i_code_may_loop(self->bound_to))
        return ahead * LANES;
    return smaller(FINE_GPU_LOAD, divide_up(turns, MOST_WAVES * ahead) * ahead * LANES);
}

static void plan_map(const launch *self, const piece *part, int64_t row_length)
{
    const range flat = {part->rows.first * row_length, part->rows.end * row_length};
    const int64_t elements = self->bound_to->only_row ? row_length : range_length(flat);
    const int64_t span = map_span(self, part->where, elements);
    start_kernel(self, part, divide_up(elements, span), span, flat);
    d0i_task_pass_long(part->work, span);
}

static void pass_output(task *work, const reduction *reduced, bool per_row, location out)
{
    d0i_task_pass_int(work, per_row);
    d0i_task_pass_memory(work, out.block, USE_SCRATCH);
    d0i_task_pass_long(work, (int64_t)(out.offset / d0_type_size(reduced->arg->reducer.result)));
    d0i_task_pass_long(work, reduced->how.divisor);
    d0i_task_pass_long(work, reduced->how.modulus);
}

/* Rows go in slabs whose nodes fit the budget, the small ones at either end included. */
static range next_slab(const piece *part, int64_t row, int cap, int64_t node_bytes)
{
    const int64_t full_nodes =
        larger(1, d0i_scratch_budget(part->where) / node_bytes - 2 * (int64_t)cap);
    return (range){row, smaller(part->rows.end, ((row >> cap) + full_nodes) << cap)};
}

/* A work-group has a node of 2^cap rows or, if they are longer than `part_length`, a part of one.
 */
typedef struct row_cut {
    int64_t row_length, part_length;
    int cap;
} row_cut;

static row_cut cut_rows(const launch *self, const piece *part, int64_t row_length)
{
    const int64_t partial_bytes = (int64_t)self->reductions.items->arg->reducer.partial_bytes;
    const int64_t load = group_load(self, part, range_length(part->rows) * row_length);
    const int64_t most_parts = larger(1, d0i_scratch_budget(part->where) / partial_bytes);
    const int level = (int)larger(log2_down(load / TILE),
                                  log2_up(divide_up(divide_up(row_length, TILE), most_parts)));
    const int64_t part_length = (int64_t)TILE << level;
    return (row_cut){row_length, part_length,
                     row_length > part_length ? 0 : log2_down(load / larger(1, row_length))};
}

/* A tree joins the parts row by row. */
static d0_status plan_row_parts(const launch *self, const piece *part, row_cut cut, range slab,
                                location out)
{
    const reduction *reduced = self->reductions.items;
    const int64_t rows = range_length(slab);
    const range parts = {0, divide_up(cut.row_length, cut.part_length)};
    memory *partials = NULL;
    TRY(d0i_take_scratch(&partials, part->work, part->next_slot + SLOT_PARTS,
                         parts.end * rows * (int64_t)reduced->arg->reducer.partial_bytes));
    if (parts.end > 0) {
        start_kernel(self, part, parts.end * rows, cut.part_length, slab);
        d0i_task_pass_int(part->work, 0);
        d0i_task_pass_long(part->work, parts.end);
        d0i_task_pass_long(part->work, cut.part_length);
        pass_output(part->work, reduced, false, (location){partials, 0});
    }
    tree within_rows = {part->work,
                        &reduced->how,
                        parts,
                        rows,
                        reduced->arg->by_row ? GIVE_RESULT : GIVE_PARTIAL,
                        out,
                        part->next_slot + SLOT_PART_STACK,
                        NULL};
    return d0i_tree_push(&within_rows, (nodes){{partials, 0}, rows, parts, 0});
}

static d0_status plan_row_slab(const launch *self, const piece *part, row_cut cut, range slab,
                               location out)
{
    const reduction *reduced = self->reductions.items;
    if (cut.row_length > cut.part_length || cut.row_length == 0)
        return plan_row_parts(self, part, cut, slab, out);
    start_kernel(self, part, d0i_count_nodes(slab, cut.cap), cut.row_length << cut.cap, slab);
    d0i_task_pass_int(part->work, cut.cap);
    if (d0i_choose_driver(self->bound_to, part->where) == DRIVER_SHORT_ROWS) {
        d0i_task_pass_int(part->work, smaller(log2_up(cut.row_length), LANE_LEVEL));
    } else {
        d0i_task_pass_long(part->work, 1);
        d0i_task_pass_long(part->work, cut.row_length);
    }
    pass_output(part->work, reduced, reduced->arg->by_row, out);
    return D0_OK;
}

static d0_status plan_within_rows(launch *self, const piece *part, int64_t row_length)
{
    reduction *reduced = self->reductions.items;
    const reducer *folded = &reduced->arg->reducer;
    const bool per_row = reduced->arg->by_row;
    const row_cut cut = cut_rows(self, part, row_length);
    const int64_t partial_bytes = (int64_t)folded->partial_bytes;
    const int64_t node_bytes = larger(1, divide_up(row_length, cut.part_length)) * partial_bytes;
    const location results = part->places[reduced->arg - self->bound_to->args.items];
    tree over_rows;
    if (!per_row)
        TRY(d0i_reduction_tree(&over_rows, reduced, part, part->all_rows, 0,
                               part->next_slot + SLOT_ROW_STACK));
    for (int64_t row = part->rows.first; row < part->rows.end;) {
        const range slab = next_slab(part, row, cut.cap, node_bytes);
        const size_t skipped = (size_t)(row - part->rows.first) * d0_type_size(folded->result);
        location out = per_row ? location_plus(results, skipped) : (location){0};
        if (!per_row)
            TRY(d0i_take_scratch(&out.block, part->work, part->next_slot + SLOT_NODES,
                                 d0i_count_nodes(slab, cut.cap) * partial_bytes));
        TRY(plan_row_slab(self, part, cut, slab, out));
        if (!per_row)
            TRY(d0i_tree_push(&over_rows, (nodes){out, 1, slab, cut.cap}));
        row = slab.end;
    }
    return D0_OK;
}

/* The rows that a work-group evaluates at once. */
static int column_batch_level(const launch *self, const device *where, int64_t block)
{
    const size_t partial_bytes = self->reductions.items->arg->reducer.partial_bytes;
    if (has_cpu_shape(where))
        return log2_down(((int64_t)1 << cpu_column_batch_level(partial_bytes)) / block);
    return d0i_ahead_level(self->bound_to) + log2_down(LANES / larger(2, block));
}

static d0_status plan_band(launch *self, const piece *part, int64_t band)
{
    reduction *reduced = self->reductions.items;
    const size_t partial_bytes = reduced->arg->reducer.partial_bytes;
    tree over_rows;
    TRY(d0i_reduction_tree(&over_rows, reduced, part, part->all_rows, band,
                           part->next_slot + SLOT_ROW_STACK));
    const int64_t width = over_rows.width;
    const int64_t node_bytes = width * (int64_t)partial_bytes;
    const int64_t block = smaller(width, column_block(part->where));
    const int batch = column_batch_level(self, part->where, block);
    const int cap =
        (int)smaller(log2_down(group_load(self, part, range_length(part->rows) * width) / block),
                     smaller(batch + COLUMN_DEPTH, log2_down(range_length(part->rows))));
    for (int64_t row = part->rows.first; row < part->rows.end;) {
        const range slab = next_slab(part, row, cap, node_bytes);
        const int64_t count = d0i_count_nodes(slab, cap);
        memory *partials = NULL;
        TRY(d0i_take_scratch(&partials, part->work, part->next_slot + SLOT_NODES,
                             count * node_bytes));
        start_kernel(self, part, count * divide_up(width, block), block << cap, slab);
        d0i_task_pass_int(part->work, cap);
        d0i_task_pass_int(part->work, batch);
        d0i_task_pass_long(part->work, band * reduced->band_width);
        d0i_task_pass_long(part->work, width);
        d0i_task_pass_int(part->work, block);
        d0i_task_pass_memory(part->work, partials, USE_SCRATCH);
        TRY(d0i_tree_push(&over_rows, (nodes){{partials, 0}, width, slab, cap}));
        row = slab.end;
    }
    return D0_OK;
}

d0_status d0i_plan_elements(launch *self, piece *part)
{
    const int64_t row_length = d0i_shape_row_length(self->bound_to->domain);
    switch (d0i_choose_driver(self->bound_to, part->where)) {
    case DRIVER_MAP:
        plan_map(self, part, row_length);
        return D0_OK;
    case DRIVER_COLUMNS:
        for (int64_t band = 0; band < band_count(self->reductions.items); band++)
            TRY(plan_band(self, part, band));
        return D0_OK;
    default:
        return plan_within_rows(self, part, row_length);
    }
}
