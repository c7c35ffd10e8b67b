#include "exec/piece.h"

#include "array/relief.h"

bool d0i_should_lead(const bound *arg, const view *leader, range rows)
{
    const view *own = &arg->view;
    if (arg->is_new || arg->is_bounds || !is_cut(arg) || range_length(stored_rows(own, rows)) == 0)
        return false;
    if (!leader || !own->index != !leader->index)
        return !leader || own->index;
    return stored_bytes(own, rows) > stored_bytes(leader, rows);
}

range d0i_window_rows(const piece *whole, int64_t window)
{
    const windowing *windows = &whole->windows;
    const range all = whole->rows;
    if (windows->ends.count > 0)
        return (range){window > 0 ? windows->ends.items[window - 1] : all.first,
                       windows->ends.items[window]};
    const int64_t first =
        ((all.first + windows->phase) / windows->rows + window) * windows->rows - windows->phase;
    return range_within((range){first, first + windows->rows}, all);
}

bool d0i_lacks_place(const piece *part, const bound *arg)
{
    return is_cut(arg) && stored_bytes(&arg->view, part->rows) > 0 &&
           !lies_together(arg->view.values, staged_rows(arg, part->rows), part->where->index);
}

const bound *d0i_first_alias(const binding *bound_to, const bound *arg, d0_access access)
{
    FOR_ARGS (other, bound_to)
        if (other->by_row && d0i_views_coincide(&other->view, &arg->view) &&
            (access_of(other) & access))
            return other;
    return NULL;
}

d0_status d0i_name_argument(d0_status status, const bound *arg)
{
    return status == D0_OK || arg->is_new ? status
                                          : FAIL(status, "'%s': %s", arg->name, d0_error_message());
}

d0_status d0i_stage_argument(piece *part, const binding *bound_to, const bound *arg)
{
    /* Another view of the array may have drawn some of these rows into its own buffer. */
    if (part->relieved && d0i_lacks_place(part, arg))
        TRY(d0i_relief_place(part->work->event, arg->view.values, staged_rows(arg, part->rows),
                             part->where, false));
    return d0i_name_argument(d0i_stage(&part->places[arg - bound_to->args.items], part->work->event,
                                       arg->view.values, staged_rows(arg, part->rows), part->where,
                                       access_of(arg), part->work),
                             arg);
}

void d0i_record_write(const piece *part, const binding *bound_to, const bound *arg)
{
    const device *home = part->relieved ? part->relieved : part->where;
    if (access_of(arg) & D0_WRITE)
        d0i_storage_written_for(arg->view.values, staged_rows(arg, part->rows), home->index,
                                part->where->index, part->places[arg - bound_to->args.items],
                                part->work);
}

d0_status d0i_take_scratch(memory **block, task *work, size_t slot, int64_t bytes)
{
    *block = NULL;
    if (bytes > 0)
        TRY(d0i_reserve_scratch(block, work->lane->device, slot, (size_t)bytes));
    d0i_task_uses(work, *block, USE_SCRATCH);
    return work->incomplete ? FAIL_HOST_MEMORY() : D0_OK;
}
