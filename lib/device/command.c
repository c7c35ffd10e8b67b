/* Hands a task's commands to the driver, or runs them on the host. */
#include "base/numbers.h"
#include "device/driver_error.h"
#include "device/grid.h"
#include "device/health.h"
#include "device/pinned.h"
#include "device/slices.h"

#include <string.h>

/* Fills go in parts, so that no driver meets a count beyond 32 bits. */
enum { LARGEST_FILL_BYTES = 1 << 30 };

/* Where the next command's event goes. Without one, nothing could wait for the command. */
static d0_status next_marker(task *work, cl_event **event, activity what, const char *label,
                             size_t bytes)
{
    if (!VECTOR_ROOM(work->markers, 1))
        return FAIL_HOST_MEMORY();
    marker *next = &work->markers.items[work->markers.count];
    *next = (marker){.what = what, .label = label, .bytes = bytes};
    if (work->lane->runtime->monitor)
        next->queued_at = d0i_clock_seconds();
    *event = &next->event;
    return D0_OK;
}

static d0_status enqueued(task *work, cl_int code, const char *call)
{
    work->markers.count += code == CL_SUCCESS;
    return d0i_device_status(work->lane->device, code, call);
}

static grid grid_for(const device *where, const command *order, int64_t count)
{
    const int64_t widest = (int64_t)order->kernel.widest_grid;
    const int64_t groups = widest > 0 ? smaller(count, widest) : count;
    return order->kernel.code->runs_once ? plain_grid(groups, order->kernel.group_size)
                                         : grid_on(where, groups, order->kernel.group_size);
}

static d0_status run_groups(task *work, const command *order, group_slice some)
{
    cl_kernel kernel = order->kernel.code->entries[order->kernel.entry];
    const kernel_value *values = &work->values.items[order->kernel.first_value];
    const int64_t count = range_length(some.places);
    const grid shape = grid_for(work->lane->device, order, count);
    cl_event *event = NULL;
    for (cl_uint i = 0; i < order->kernel.value_count; i++) {
        const uint64_t moment = values[i].bits + (uint64_t)work->steps_ahead;
        const void *value = &values[i].bits;
        if (i == GROUP_COUNT_VALUE)
            value = &count;
        else if (i == FIRST_PLACE_VALUE)
            value = &some.places.first;
        else if (i == GROUP_ORDER_VALUE)
            value = &some.order;
        else if (values[i].kind == VALUE_STEP)
            value = &moment;
        else if (values[i].kind == VALUE_HALT && work->halt)
            value = &work->halt->buffer;
        TRY(d0i_device_status(work->lane->device, clSetKernelArg(kernel, i, values[i].bytes, value),
                              "clSetKernelArg"));
    }
    TRY(next_marker(work, &event, ACTIVITY_KERNEL, order->kernel.code->label, 0));
    if (some.vouching)
        d0i_marker_watch(&work->markers.items[work->markers.count], some.vouching);
    return enqueued(work,
                    clEnqueueNDRangeKernel(work->lane->queue, kernel, 3, NULL, shape.items,
                                           shape.group, 0, NULL, event),
                    "clEnqueueNDRangeKernel");
}

/* Some drivers allocate a buffer at its first use. Only the launch that failed is repeated. */
d0_status d0i_task_enqueue_groups(task *work, const command *order, group_slice some)
{
    device *where = work->lane->device->root;
    const uint64_t released = where->spares.released;
    const d0_status status = run_groups(work, order, some);
    if (status == D0_ERR_MEMORY && d0i_spares_give_way(where, released))
        return run_groups(work, order, some);
    return status;
}

static const char *host_address(location at)
{
    const char *start = at.block->wrapped ? at.block->wrapped->host : at.block->host;
    return start ? start + at.offset : NULL;
}

/* OpenCL defines a copy between a buffer and the host memory in which it lies as bringing either
 * side up to date. Intel's CPU runtime really copies the bytes onto themselves, which takes time
 * and crashes on read-only pages; a mapping does the same job and moves nothing. */
static d0_status run_mapping(task *work, location buffer, size_t bytes, cl_map_flags flags)
{
    cl_command_queue queue = work->lane->queue;
    cl_event *event = NULL;
    cl_int code = CL_SUCCESS;
    if (!VECTOR_ROOM(work->markers, 2))
        return FAIL_HOST_MEMORY();
    TRY(next_marker(work, &event, ACTIVITY_NONE, NULL, 0));
    void *mapped = clEnqueueMapBuffer(queue, buffer.block->buffer, CL_FALSE, flags, buffer.offset,
                                      bytes, 0, NULL, event, &code);
    TRY(enqueued(work, code, "clEnqueueMapBuffer"));
    TRY(next_marker(work, &event, ACTIVITY_NONE, NULL, 0));
    return enqueued(work,
                    clEnqueueUnmapMemObject(queue, buffer.block->buffer, mapped, 0, NULL, event),
                    "clEnqueueUnmapMemObject");
}

d0_status d0i_task_enqueue_write(task *work, location to, const void *from, size_t bytes)
{
    cl_event *event = NULL;
    TRY(next_marker(work, &event, ACTIVITY_UPLOAD, "to the device", bytes));
    return enqueued(work,
                    clEnqueueWriteBuffer(work->lane->queue, to.block->buffer, CL_FALSE, to.offset,
                                         bytes, from, 0, NULL, event),
                    "clEnqueueWriteBuffer");
}

d0_status d0i_task_enqueue_read(task *work, void *to, location from, size_t bytes)
{
    cl_event *event = NULL;
    TRY(next_marker(work, &event, ACTIVITY_DOWNLOAD, "from the device", bytes));
    return enqueued(work,
                    clEnqueueReadBuffer(work->lane->queue, from.block->buffer, CL_FALSE,
                                        from.offset, bytes, to, 0, NULL, event),
                    "clEnqueueReadBuffer");
}

d0_status d0i_task_read_flag(bool *is_set, task *work, device_flag flag)
{
    /* A lost device's driver may write late, so this is not on the stack. */
    uint64_t *bits = &work->lane->flag_bits;
    TRY(d0i_lane_settle(work->lane, work));
    *bits = 0;
    TRY(d0i_task_enqueue_read(work, bits, flag.at, flag.bytes));
    TRY(d0i_lane_settle(work->lane, work));
    *is_set = *bits != 0;
    return D0_OK;
}

static d0_status run_host_transfer(task *work, location to, location from, size_t bytes)
{
    if (work->lane->device->hardware.info.kind == D0_DEVICE_CPU && host_address(to) &&
        host_address(to) == host_address(from))
        return to.block->device ? run_mapping(work, to, bytes, CL_MAP_WRITE_INVALIDATE_REGION)
                                : run_mapping(work, from, bytes, CL_MAP_READ);
    if (d0i_pinned_prepare(work->lane, bytes))
        return d0i_pinned_copy(work, to, from, bytes);
    /* Preparing waits for earlier commands, and may find that one failed. */
    TRY(d0i_failure_raise(work->lane->device->loss));
    return to.block->device
               ? d0i_task_enqueue_write(work, to, from.block->host + from.offset, bytes)
               : d0i_task_enqueue_read(work, to.block->host + to.offset, from, bytes);
}

static d0_status run_copy(task *work, location to, location from, size_t bytes)
{
    cl_command_queue queue = work->lane->queue;
    cl_event *event = NULL;
    if (!to.block->device && !from.block->device) {
        memmove(to.block->host + to.offset, from.block->host + from.offset, bytes);
        return D0_OK;
    }
    if (!to.block->device || !from.block->device)
        return run_host_transfer(work, to, from, bytes);
    TRY(next_marker(work, &event, ACTIVITY_KERNEL, "copy", bytes));
    return enqueued(work,
                    clEnqueueCopyBuffer(queue, from.block->buffer, to.block->buffer, from.offset,
                                        to.offset, bytes, 0, NULL, event),
                    "clEnqueueCopyBuffer");
}

static d0_status run_fill(task *work, const command *order)
{
    const location to = order->fill.to;
    const size_t bytes = order->fill.bytes;
    const size_t width = order->fill.pattern_bytes;
    if (!to.block->device) {
        memset(to.block->host + to.offset, 0, bytes);
        return D0_OK;
    }
    for (size_t at = 0; at < bytes; at += LARGEST_FILL_BYTES) {
        size_t part = bytes - at < LARGEST_FILL_BYTES ? bytes - at : LARGEST_FILL_BYTES;
        cl_event *event = NULL;
        TRY(next_marker(work, &event, ACTIVITY_KERNEL, "fill", part));
        TRY(enqueued(work,
                     clEnqueueFillBuffer(work->lane->queue, to.block->buffer, &order->fill.pattern,
                                         width, to.offset + at, part, 0, NULL, event),
                     "clEnqueueFillBuffer"));
    }
    return D0_OK;
}

d0_status d0i_task_mark(task *work)
{
    cl_event *event = NULL;
    TRY(next_marker(work, &event, ACTIVITY_NONE, NULL, 0));
    d0_status status =
        enqueued(work, clEnqueueMarkerWithWaitList(work->lane->queue, 0, NULL, event),
                 "clEnqueueMarkerWithWaitList");
    /* What the step enqueued must not outlive the task's memory. */
    if (status != D0_OK)
        (void)clFinish(work->lane->queue);
    return status;
}

d0_status d0i_task_end_stretch(task *work, const char *label)
{
    TRY(d0i_task_mark(work));
    marker *last = &work->markers.items[work->markers.count - 1];
    last->what = ACTIVITY_KERNEL;
    last->label = label;
    last->ends_stretch = true;
    return D0_OK;
}

static d0_status run_command(task *work, const command *order)
{
    switch (order->kind) {
    case COMMAND_KERNEL:
        return d0i_run_in_slices(work, order);
    case COMMAND_COPY:
        return run_copy(work, order->copy.to, order->copy.from, order->copy.bytes);
    case COMMAND_FILL:
        return run_fill(work, order);
    case COMMAND_STEP:
        break;
    }
    d0i_error_clear();
    return order->step->run(order->step, work);
}

/* As d0i_task_enqueue_groups does for kernels. */
static d0_status run_with_retry(task *work, const command *order)
{
    device *where = work->lane->device->root;
    const uint64_t released = where->spares.released;
    const d0_status status = run_command(work, order);
    if (status == D0_ERR_MEMORY && d0i_spares_give_way(where, released))
        return run_command(work, order);
    return status;
}

d0_status d0i_task_run_commands(task *work)
{
    for (size_t i = 0; i < work->commands.count; i++) {
        const command *order = &work->commands.items[i];
        const bool can_repeat =
            (order->kind == COMMAND_COPY || order->kind == COMMAND_FILL) && work->lane->queue;
        TRY(can_repeat ? run_with_retry(work, order) : run_command(work, order));
    }
    return D0_OK;
}
