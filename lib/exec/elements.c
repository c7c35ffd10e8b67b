/* The launches for one piece of an element form. The kernels' files say what each number means. */
#include "exec/launch.h"

#include "kernel/driver.h"
#include "kernel/geometry.h"
#include "kernel/parameters.h"

enum { FINE_CPU_LOAD = 1 << 17, FINE_GPU_LOAD = 1 << 15, MOST_WAVES = 32 };

static void start_kernel(const launch *self, const piece *part, int64_t groups, range over)
{
    d0i_task_kernel(part->work, self->programs[part->where->index], 0, groups,
                    group_size(part->where));
    d0i_parameters_pass(part->work, self->bound_to, part->places, part->rows.first, 0);
    d0i_task_pass_long(part->work, over.first);
    d0i_task_pass_long(part->work, over.end);
}

/* About as many elements as a work-group should have. Large work comes in many waves of groups: on
 * a GPU the last wave may be part empty, and PoCL's first thread takes half of the groups at once
 * unless there are thousands, and would then be waited for if its core is the busier. */
static int64_t group_load(const piece *part, int64_t elements)
{
    const int64_t ample = elements / ample_groups(part->where);
    const int64_t fine = has_cpu_shape(part->where) ? FINE_CPU_LOAD : FINE_GPU_LOAD;
    return larger(TILE, smaller(ample, larger(fine, ample / MOST_WAVES)));
}

static int64_t map_span(const launch *self, const device *where, int64_t elements)
{
    const int64_t turns = divide_up(elements, ample_groups(where) * LANES);
    const int64_t ahead = (int64_t)1 << d0i_ahead_level(self->bound_to);
    if (has_cpu_shape(where) || turns <= ahead)
        return turns * LANES;
    return divide_up(turns, MOST_WAVES * ahead) * ahead * LANES;
}

static void plan_map(const launch *self, const piece *part, int64_t row_length)
{
    const range flat = {part->rows.first * row_length, part->rows.end * row_length};
    const int64_t elements = self->bound_to->only_row ? row_length : range_length(flat);
    const int64_t span = map_span(self, part->where, elements);
    start_kernel(self, part, divide_up(elements, span), flat);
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

/* Rows that are too few to fill the device go in parts, which a tree then joins row by row. */
static d0_status plan_row_parts(const launch *self, piece *part, int64_t row_length,
                                int64_t part_length, location out)
{
    const reduction *reduced = self->reductions.items;
    const int64_t rows = range_length(part->rows);
    const range parts = {0, divide_up(row_length, part_length)};
    memory *partials = NULL;
    TRY(d0i_take_scratch(&partials, part->work, part->next_slot++,
                         parts.end * rows * (int64_t)reduced->arg->reducer.partial_bytes));
    if (parts.end > 0) {
        start_kernel(self, part, parts.end * rows, part->rows);
        d0i_task_pass_int(part->work, 0);
        d0i_task_pass_long(part->work, parts.end);
        d0i_task_pass_long(part->work, part_length);
        pass_output(part->work, reduced, false, (location){partials, 0});
    }
    tree within_rows = {part->work,
                        &reduced->how,
                        parts,
                        rows,
                        reduced->arg->by_row ? GIVE_RESULT : GIVE_PARTIAL,
                        out,
                        part->next_slot++,
                        NULL};
    return d0i_tree_push(&within_rows, (nodes){{partials, 0}, rows, parts, 0});
}

static d0_status plan_within_rows(launch *self, piece *part, int64_t row_length)
{
    reduction *reduced = self->reductions.items;
    const bool per_row = reduced->arg->by_row;
    const int64_t load = group_load(part, range_length(part->rows) * row_length);
    const int64_t part_length = (int64_t)TILE << log2_down(load / TILE);
    const int cap = row_length > part_length ? 0 : log2_down(load / larger(1, row_length));
    const int64_t groups = d0i_count_nodes(part->rows, cap);
    location out = part->places[reduced->arg - self->bound_to->args.items];
    if (!per_row)
        TRY(d0i_take_scratch(&out.block, part->work, part->next_slot++,
                             groups * (int64_t)reduced->arg->reducer.partial_bytes));
    if (row_length > part_length || row_length == 0) {
        TRY(plan_row_parts(self, part, row_length, part_length, out));
    } else {
        start_kernel(self, part, groups, part->rows);
        d0i_task_pass_int(part->work, cap);
        if (d0i_choose_driver(self->bound_to, part->where) == DRIVER_SHORT_ROWS) {
            d0i_task_pass_int(part->work, smaller(log2_up(row_length), LANE_LEVEL));
        } else {
            d0i_task_pass_long(part->work, 1);
            d0i_task_pass_long(part->work, row_length);
        }
        pass_output(part->work, reduced, per_row, out);
    }
    if (per_row)
        return D0_OK;
    tree over_rows;
    TRY(d0i_reduction_tree(&over_rows, reduced, part, part->all_rows, 0, part->next_slot++));
    return d0i_tree_push(&over_rows, (nodes){out, 1, part->rows, cap});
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
    TRY(d0i_reduction_tree(&over_rows, reduced, part, part->all_rows, band, part->next_slot));
    const int64_t width = over_rows.width;
    const int64_t node_bytes = width * (int64_t)partial_bytes;
    const int64_t block = smaller(width, column_block(part->where));
    const int batch = column_batch_level(self, part->where, block);
    const int cap =
        (int)smaller(log2_down(group_load(part, range_length(part->rows) * width) / block),
                     smaller(batch + COLUMN_DEPTH, log2_down(range_length(part->rows))));
    /* Rows go in slabs whose nodes fit the budget, the small ones at either end included. */
    const int64_t full_nodes =
        larger(1, d0i_scratch_budget(part->where) / node_bytes - 2 * (int64_t)cap);
    for (int64_t row = part->rows.first; row < part->rows.end;) {
        const range slab = {row, smaller(part->rows.end, ((row >> cap) + full_nodes) << cap)};
        const int64_t count = d0i_count_nodes(slab, cap);
        memory *partials = NULL;
        TRY(d0i_take_scratch(&partials, part->work, part->next_slot + 1, count * node_bytes));
        start_kernel(self, part, count * divide_up(width, block), slab);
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
