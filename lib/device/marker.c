#include "device/marker.h"

#include "device/runtime.h"

static bool ask_time(cl_ulong *nanoseconds, cl_event event, cl_profiling_info moment)
{
    return clGetEventProfilingInfo(event, moment, sizeof *nanoseconds, nanoseconds, NULL) ==
           CL_SUCCESS;
}

double d0i_marker_seconds(const marker *first, const marker *last)
{
    cl_ulong start = 0;
    cl_ulong end = 0;
    if (!ask_time(&start, first->event, CL_PROFILING_COMMAND_START) ||
        !ask_time(&end, last->event, CL_PROFILING_COMMAND_END))
        return 0;
    return end > start ? 1e-9 * (double)(end - start) : 0;
}

/* A device's clock is tied to the host's at the enqueue. On a queue that does not profile, the
 * command is taken to have run until the lane saw it end. */
static void find_times(span *times, const marker *ended)
{
    cl_ulong queued = 0;
    cl_ulong start = 0;
    cl_ulong end = 0;
    const double now = d0i_clock_seconds();
    times->start = ended->queued_at;
    times->end = now;
    if (!ask_time(&queued, ended->event, CL_PROFILING_COMMAND_QUEUED) ||
        !ask_time(&start, ended->event, CL_PROFILING_COMMAND_START) ||
        !ask_time(&end, ended->event, CL_PROFILING_COMMAND_END) || queued > start || start > end ||
        ended->queued_at + 1e-9 * (double)(end - queued) > now)
        return;
    times->start += 1e-9 * (double)(start - queued);
    times->end = times->start + 1e-9 * (double)(end - start);
}

static int queue_number(const d0_runtime *runtime, bool is_second)
{
    return 2 * runtime->child_number + is_second;
}

static void tell_monitor(lane *self, const marker *ended)
{
    const d0_runtime *runtime = self->runtime;
    span times = {.what = ended->what,
                  .device = self->device->root->index,
                  .queue = queue_number(runtime, self == &self->device->transfer),
                  .label = ended->label,
                  .bytes = ended->bytes};
    find_times(&times, ended);
    if (ended->ends_stretch || times.start < self->reported_until)
        times.start = self->reported_until;
    times.end = times.end > times.start ? times.end : times.start;
    self->reported_until = times.end;
    if (ended->what != ACTIVITY_NONE)
        d0i_monitor_add(runtime->monitor, &times);
}

void d0i_marker_watch(marker *next, track_record *vouching)
{
    next->vouching = vouching;
    next->queued_at = d0i_clock_seconds();
}

/* By the host's clock, which all queues have. Seeing the end late only has the kernel timed anew.
 */
static void check_record(const lane *self, const marker *ended)
{
    const double start =
        ended->queued_at > self->reported_until ? ended->queued_at : self->reported_until;
    d0i_check_record(ended->vouching, d0i_clock_seconds() - start);
}

void d0i_marker_report(lane *self, marker *ended)
{
    if (ended->is_reported)
        return;
    ended->is_reported = true;
    if (ended->vouching)
        check_record(self, ended);
    if (self->runtime->monitor)
        tell_monitor(self, ended);
    else if (self->device->hardware.info.kind != D0_DEVICE_CPU)
        self->reported_until = d0i_clock_seconds();
}

void d0i_report_host_work(const lane *self, double start)
{
    const d0_runtime *runtime = self->runtime;
    const bool exchanges = self == &runtime->rank_lane;
    if (runtime->monitor)
        d0i_monitor_add(runtime->monitor,
                        &(span){ACTIVITY_HOST, ON_THE_HOST, queue_number(runtime, exchanges), start,
                                d0i_clock_seconds(), exchanges ? "exchange" : "rows", 0});
}

void d0i_report_compiling(const device *target, const char *label, double start)
{
    const d0_runtime *runtime = target->runtime;
    if (runtime->monitor)
        d0i_monitor_add(runtime->monitor,
                        &(span){ACTIVITY_COMPILE, target->root->index, queue_number(runtime, false),
                                start, d0i_clock_seconds(), label, 0});
}

void d0i_report_rows(const device *where, int64_t rows)
{
    if (where->runtime->monitor && rows > 0)
        d0i_monitor_add_rows(where->runtime->monitor, where->root->index, rows);
}
