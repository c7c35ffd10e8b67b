#include "monitor/monitor.h"

#include "monitor/trace.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct monitor {
    pthread_mutex_t lock;
    trace *trace;
    timeline *times;
    int device_count;
    d0_device_stats counts[]; /* but for what the timeline has */
};

d0_status d0i_monitor_close(monitor *self)
{
    if (!self)
        return D0_OK;
    const d0_status status = d0i_trace_close(self->trace);
    d0i_timeline_destroy(self->times);
    pthread_mutex_destroy(&self->lock);
    free(self);
    return status;
}

d0_status d0i_monitor_open(monitor **opened, const d0_options *settings, int device_count, int rank)
{
    const bool traces = settings->trace && *settings->trace;
    if (!traces && !(settings->flags & (D0_KEEP_STATS | D0_PRINT_STATS)))
        return D0_OK;
    monitor *self = calloc(1, sizeof *self + (size_t)device_count * sizeof(d0_device_stats));
    if (!self)
        return FAIL_HOST_MEMORY();
    pthread_mutex_init(&self->lock, NULL);
    self->device_count = device_count;
    self->times = d0i_timeline_create(device_count);
    d0_status status = self->times ? D0_OK : FAIL_HOST_MEMORY();
    if (status == D0_OK && traces)
        status = d0i_trace_open(&self->trace, settings->trace, rank);
    if (status == D0_OK)
        *opened = self;
    else
        (void)d0i_monitor_close(self);
    return status;
}

void d0i_monitor_name_device(monitor *self, int device, const char *name)
{
    if (self->trace)
        d0i_trace_name_device(self->trace, device, name);
}

static void count(d0_device_stats *counts, const span *ended)
{
    counts->kernels += ended->what == ACTIVITY_KERNEL;
    counts->bytes_to_device += ended->what == ACTIVITY_UPLOAD ? ended->bytes : 0;
    counts->bytes_from_device += ended->what == ACTIVITY_DOWNLOAD ? ended->bytes : 0;
    counts->compile_seconds += ended->what == ACTIVITY_COMPILE ? ended->end - ended->start : 0;
}

void d0i_monitor_add(monitor *self, const span *ended)
{
    pthread_mutex_lock(&self->lock);
    if (ended->device != ON_THE_HOST)
        count(&self->counts[ended->device], ended);
    d0i_timeline_add(self->times, ended);
    if (self->trace)
        d0i_trace_add(self->trace, ended);
    pthread_mutex_unlock(&self->lock);
}

void d0i_monitor_add_rows(monitor *self, int device, int64_t rows)
{
    pthread_mutex_lock(&self->lock);
    self->counts[device].rows += rows;
    pthread_mutex_unlock(&self->lock);
}

void d0i_monitor_reset(monitor *self)
{
    pthread_mutex_lock(&self->lock);
    memset(self->counts, 0, (size_t)self->device_count * sizeof(d0_device_stats));
    d0i_timeline_clear(self->times);
    pthread_mutex_unlock(&self->lock);
}

static double share(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

static void work_out(figures *self, const total_times *total, const device_times *times)
{
    d0_stats *whole = &self->whole;
    device_times sum = {0};
    whole->seconds = total->last - total->first;
    whole->working_seconds = whole->seconds - total->only_compiling;
    self->only_moving = total->only_moving;
    for (int i = 0; i < self->device_count; i++) {
        d0_device_stats *one = &self->devices[i];
        one->size = sizeof *one;
        one->kernel_seconds = times[i].kernels;
        one->transfer_seconds = times[i].transfers;
        one->busy_share = share(times[i].kernels, whole->working_seconds);
        sum.kernels += times[i].kernels;
        sum.transfers += times[i].transfers;
        sum.hidden_transfers += times[i].hidden_transfers;
    }
    whole->overlap = share(sum.kernels, total->kernels);
    whole->hidden_transfers = share(sum.hidden_transfers, sum.transfers);
}

figures *d0i_monitor_read(monitor *self)
{
    const size_t bytes = (size_t)self->device_count * sizeof(d0_device_stats);
    figures *read = calloc(1, sizeof *read + bytes);
    device_times *times = calloc((size_t)self->device_count, sizeof *times);
    total_times total;
    if (read && times) {
        pthread_mutex_lock(&self->lock);
        memcpy(read->devices, self->counts, bytes);
        d0i_timeline_read(self->times, &total, times);
        pthread_mutex_unlock(&self->lock);
        read->whole.size = sizeof read->whole;
        read->device_count = self->device_count;
        work_out(read, &total, times);
    } else {
        free(read);
        read = NULL;
    }
    free(times);
    return read;
}
