#include "device/slices.h"

/* Some drivers count a launch's work-items in 32 bits. */
enum { MOST_ITEMS = 1 << 30 };

/* A slice that is on the queue and not yet timed; without groups, there is none. */
typedef struct untimed {
    int64_t groups;
    size_t marker;
} untimed;

typedef struct slicing {
    task *work;
    slicer sizes;
    double last_end;
} slicing;

static int64_t most_groups(const command *order)
{
    return MOST_ITEMS / (int64_t)order->kernel.group_size;
}

static d0_status run_whole(task *work, const command *order, track_record *known)
{
    const int64_t groups = (int64_t)order->kernel.groups;
    for (range next = {0, 0}; next.end < groups;) {
        next = (range){next.end, smaller(groups, next.end + most_groups(order))};
        TRY(d0i_task_enqueue_groups(work, order, (group_slice){next, 0, known}));
    }
    return D0_OK;
}

/* The time of a kernel that does nothing would say nothing of its cost. */
static d0_status find_whether_idle(bool *is_idle, task *work, const command *order)
{
    bool is_wanted = true;
    *is_idle = false;
    if (work->halt)
        TRY(d0i_task_read_flag(is_idle, work, (device_flag){{work->halt, 0}, sizeof(int64_t)}));
    if (order->kernel.when.at.block && !*is_idle)
        TRY(d0i_task_read_flag(&is_wanted, work, order->kernel.when));
    *is_idle |= !is_wanted;
    return D0_OK;
}

static d0_status time_slice(slicing *self, untimed *queued)
{
    if (queued->groups == 0)
        return D0_OK;
    TRY(d0i_lane_await(self->work->lane, &self->work->markers.items[queued->marker]));
    const double now = d0i_clock_seconds();
    d0i_slicer_learn(&self->sizes, queued->groups, now - self->last_end);
    self->last_end = now;
    queued->groups = 0;
    return D0_OK;
}

/* Or hours of slices would hold as many events. A task's first marker stays, to time it. */
static void drop_marker_before_last(marker_list *markers)
{
    marker *last = &markers->items[markers->count - 1];
    clReleaseEvent(last[-1].event);
    last[-1] = *last;
    markers->count--;
}

static d0_status run_timed(task *work, const command *order, track_record *known)
{
    const int64_t groups = (int64_t)order->kernel.groups;
    const int units = work->lane->device->hardware.info.compute_units;
    const int64_t scattered = order->kernel.each.may_loop ? d0i_scattered_order(groups) : 0;
    TRY(d0i_lane_settle(work->lane, work));
    const double start = d0i_clock_seconds();
    slicing self = {work, d0i_slicer_start(&order->kernel.each, units), start};
    untimed queued = {0};
    for (range next = {0, 0}; next.end < groups;) {
        if (!self.sizes.is_steady)
            TRY(time_slice(&self, &queued));
        next.first = next.end;
        next.end = smaller(groups, next.first + smaller(self.sizes.groups, most_groups(order)));
        TRY(d0i_task_enqueue_groups(work, order, (group_slice){next, scattered, NULL}));
        (void)clFlush(work->lane->queue);
        TRY(time_slice(&self, &queued));
        if (next.first > 0 && queued.marker > 0)
            drop_marker_before_last(&work->markers);
        queued = (untimed){range_length(next), work->markers.count - 1};
    }
    if (!d0i_is_short_run(self.last_end - start))
        return D0_OK;
    TRY(time_slice(&self, &queued));
    d0i_record_run(known, (timed_run){order->kernel.each, groups, self.last_end - start});
    return D0_OK;
}

d0_status d0i_run_in_slices(task *work, const command *order)
{
    const d0_device_info *info = &work->lane->device->hardware.info;
    const int64_t groups = (int64_t)order->kernel.groups;
    track_record *known = &order->kernel.code->records[order->kernel.entry];
    bool is_idle = false;
    if (info->kind == D0_DEVICE_CPU || groups <= info->compute_units)
        return d0i_task_enqueue_groups(work, order, (group_slice){.places = {0, groups}});
    if (d0i_fits_one_launch(known, &order->kernel.each, groups, info->compute_units))
        return run_whole(work, order, known);
    TRY(find_whether_idle(&is_idle, work, order));
    return is_idle ? D0_OK : run_timed(work, order, known);
}
