#include "exec/piece.h"

static bool is_cut(const bound *arg)
{
    return arg->by_row && !arg->view.values->shared;
}

static bool lies_on_serving_devices(const view *candidate, range rows, bool float64)
{
    const storage *values = candidate->values;
    const range stored = range_shift(rows, candidate->first_row);
    FOR_SEGMENTS (part, values, stored)
        if (!d0i_device_serves(&values->runtime->devices[part->home], float64))
            return false;
    return true;
}

/* The launch follows the argument that would cost most to move. */
static const view *choose_leader(const binding *bound_to, range rows)
{
    const view *leader = NULL;
    FOR_ARGS (arg, bound_to)
        if (is_cut(arg) && !arg->is_new &&
            (!leader || arg->view.values->row_bytes > leader->values->row_bytes) &&
            lies_on_serving_devices(&arg->view, rows, float64_reason(bound_to) != NULL))
            leader = &arg->view;
    return leader;
}

/* The device for the rows from `row` on, and how far that holds. */
static piece next_share(const binding *bound_to, const view *leader, range rows, int64_t row)
{
    d0_runtime *runtime = bound_to->runtime;
    const bool float64 = float64_reason(bound_to) != NULL;
    if (leader) {
        int home = 0;
        const int64_t end = d0i_storage_home_run(
            leader->values, range_shift((range){row, rows.end}, leader->first_row), &home);
        return (piece){.rows = {row, end - leader->first_row}, .where = &runtime->devices[home]};
    }
    for (int i = 0; i < runtime->device_count && bound_to->is_split; i++) {
        const int64_t end = d0i_split_share(runtime, rows, i, float64).end;
        if (end > row && d0i_device_serves(&runtime->devices[i], float64))
            return (piece){.rows = {row, end}, .where = &runtime->devices[i]};
    }
    return (piece){.rows = {row, rows.end}, .where = d0i_split_primary(runtime, float64)};
}

d0_status d0i_cut_pieces(piece_list *pieces, const binding *bound_to, range rows)
{
    const view *leader = choose_leader(bound_to, rows);
    const int64_t grain = bound_to->grain;
    for (int64_t row = rows.first; row < rows.end;) {
        piece next = next_share(bound_to, leader, rows, row);
        FOR_ARGS (arg, bound_to) {
            const int64_t shift = arg->view.first_row;
            if (is_cut(arg))
                next.rows.end = d0i_storage_buffer_run(arg->view.values,
                                                       range_shift(next.rows, shift), next.where) -
                                shift;
        }
        /* A grain that straddles a cut becomes a piece of its own, so only its rows move. */
        if (grain > 0 && next.rows.end < rows.end)
            next.rows.end =
                larger(next.rows.end / grain * grain, row + smaller(grain, rows.end - row));
        if (!VECTOR_PUSH(*pieces, next))
            return FAIL_HOST_MEMORY();
        row = next.rows.end;
    }
    return D0_OK;
}

d0_status d0i_take_scratch(memory **block, task *work, size_t slot, int64_t bytes)
{
    *block = NULL;
    if (bytes > 0)
        TRY(d0i_memory_scratch(block, work->lane->device, slot, (size_t)bytes));
    d0i_task_uses(work, *block, USE_SCRATCH);
    return work->incomplete ? FAIL_HOST_MEMORY() : D0_OK;
}
