#include "device/runtime.h"

#include "base/sized.h"
#include "device/driver_error.h"
#include "device/reserves.h"
#include "device/selection.h"
#include "device/settings.h"
#include "device/task.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static device *add_device(d0_runtime *runtime, const pick *picked, const d0_options *settings,
                          int sharers)
{
    device *self = &runtime->devices[runtime->device_count];
    d0_device_info *info = &self->hardware.info;
    self->runtime = runtime;
    self->index = runtime->device_count++;
    self->hardware = *picked->subject;
    pthread_mutex_init(&self->memory_lock, NULL);
    d0i_pool_init(&self->programs);
    snprintf(self->label, sizeof self->label, "device %d (%s)", self->index,
             picked->subject->info.name);
    info->weight = picked->weight;
    info->float64_only = picked->float64_only;
    info->memory /= (uint64_t)sharers;
    if (settings->memory_limit > 0 && settings->memory_limit < info->memory)
        info->memory = settings->memory_limit;
    info->kernel_shape = settings->kernel_shape;
    if (info->kernel_shape == D0_KERNEL_SHAPE_DEFAULT)
        info->kernel_shape =
            info->kind == D0_DEVICE_CPU ? D0_KERNEL_SHAPE_CPU : D0_KERNEL_SHAPE_GPU;
    return self;
}

/* Turns `parts` copies of one device into its sub-devices. */
static d0_status partition(device *first, int parts)
{
    const int units = first->hardware.info.compute_units;
    cl_device_partition_property *counts = calloc((size_t)parts + 3, sizeof *counts);
    cl_device_id *ids = calloc((size_t)parts, sizeof(cl_device_id));
    cl_int code = CL_OUT_OF_HOST_MEMORY;
    if (counts && ids) {
        counts[0] = CL_DEVICE_PARTITION_BY_COUNTS;
        for (int i = 0; i < parts; i++)
            counts[i + 1] = units / parts + (i < units % parts);
        code = clCreateSubDevices(first->hardware.id, counts, (cl_uint)parts, ids, NULL);
    }
    for (int i = 0; i < parts && code == CL_SUCCESS; i++) {
        first[i].hardware.id = ids[i];
        first[i].hardware.info.compute_units = (int)counts[i + 1];
        first[i].is_sub_device = true;
    }
    free(counts);
    free(ids);
    if (code != CL_SUCCESS)
        return FAIL(D0_ERR_UNSUPPORTED, "the driver cannot cut %s into %d sub-devices: %s",
                    first->label, parts, d0i_driver_code(code).chars);
    return D0_OK;
}

/* How many of the runtime's devices are this hardware; all of them for NULL. */
static int count_devices(const selection *chosen, const hardware *subject)
{
    int count = 0;
    for (size_t i = 0; i < chosen->picks.count; i++)
        if (!subject || chosen->picks.items[i].subject == subject)
            count += chosen->picks.items[i].parts;
    return count > 0 ? count : 1;
}

static d0_status add_devices(d0_runtime *runtime, const selection *chosen,
                             const d0_options *settings)
{
    runtime->devices = calloc((size_t)count_devices(chosen, NULL), sizeof *runtime->devices);
    runtime->fallback = chosen->fallback[0] ? strdup(chosen->fallback) : NULL;
    if (!runtime->devices || (chosen->fallback[0] && !runtime->fallback))
        return FAIL_HOST_MEMORY();
    runtime->routes_float64 = chosen->automatic;
    for (size_t i = 0; i < chosen->picks.count; i++) {
        const pick *picked = &chosen->picks.items[i];
        device *first = &runtime->devices[runtime->device_count];
        for (int part = 0; part < picked->parts; part++)
            add_device(runtime, picked, settings, count_devices(chosen, picked->subject));
        if (picked->parts > 1)
            TRY(partition(first, picked->parts));
    }
    if (chosen->worth_a_warning)
        d0i_warn(runtime->notifier, "%s", chosen->fallback);
    return D0_OK;
}

static d0_status choose_devices(d0_runtime *runtime, const d0_options *settings)
{
    catalog machine;
    selection chosen = {0};
    d0_status status = d0i_catalog_load(&machine);
    if (status == D0_OK)
        status = d0i_select(&chosen, &machine, settings->devices);
    if (status == D0_OK)
        status = add_devices(runtime, &chosen, settings);
    if (status == D0_OK && machine.trouble[0])
        d0i_warn(runtime->notifier, "%s", machine.trouble);
    free(chosen.picks.items);
    free(machine.items);
    return status;
}

static d0_status start_device(device *self)
{
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                (cl_context_properties)self->hardware.platform, 0};
    cl_int code = CL_SUCCESS;
    self->context = clCreateContext(properties, 1, &self->hardware.id, NULL, NULL, &code);
    TRY(driver_status(code, "clCreateContext", self->label));
    TRY(d0i_spares_start(self));
    TRY(d0i_lane_start(&self->compute, self->runtime, self, "dim0-compute"));
    return d0i_lane_start(&self->transfer, self->runtime, self, "dim0-transfer");
}

static void stop_device(device *self)
{
    d0i_lane_stop(&self->compute);
    d0i_lane_stop(&self->transfer);
    d0i_memory_drop_reserves(self);
    d0i_spares_stop(self);
    free(self->scratch.items);
    free(self->windows.items);
    d0i_pool_destroy(&self->programs);
    if (self->context)
        clReleaseContext(self->context);
    if (self->is_sub_device)
        clReleaseDevice(self->hardware.id);
    d0i_failure_release(self->loss);
    pthread_mutex_destroy(&self->memory_lock);
}

d0_status d0i_runtime_create(d0_runtime **created, const d0_options *settings)
{
    d0_runtime *runtime = *created = calloc(1, sizeof *runtime);
    if (!runtime)
        return FAIL_HOST_MEMORY();
    pthread_mutex_init(&runtime->plan_lock, NULL);
    pthread_mutex_init(&runtime->handle_lock, NULL);
    list_init(&runtime->handles);
    list_init(&runtime->storages);
    list_init(&runtime->turns.recorders);
    runtime->has_memory_limit = settings->memory_limit > 0;
    d0i_scheduler_init(&runtime->scheduler, settings->queue_depth);
    runtime->transport.rank_count = 1;
    runtime->cache_directory = d0i_settings_cache_directory(settings);
    TRY(d0i_notifier_start(&runtime->notifier, settings->log, settings->log_context));
    TRY(choose_devices(runtime, settings));
    for (int i = 0; i < runtime->device_count; i++)
        TRY(start_device(&runtime->devices[i]));
    return d0i_lane_start(&runtime->host_lane, runtime, NULL, "dim0-host");
}

void d0i_runtime_destroy(d0_runtime *runtime)
{
    if (!runtime)
        return;
    d0i_lane_stop(&runtime->host_lane);
    d0i_lane_stop(&runtime->rank_lane);
    d0i_memory_release(runtime->exchange_turn);
    d0i_memory_empty_slots(&runtime->relays);
    free(runtime->relays.items);
    for (int i = 0; i < runtime->device_count; i++)
        stop_device(&runtime->devices[i]);
    d0i_notifier_stop(runtime->notifier);
    d0i_scheduler_destroy(&runtime->scheduler);
    pthread_mutex_destroy(&runtime->plan_lock);
    pthread_mutex_destroy(&runtime->handle_lock);
    free(runtime->rank_weights);
    free(runtime->devices);
    free(runtime->fallback);
    free(runtime->cache_directory);
    free(runtime);
}

void d0i_handle_track(d0_runtime *runtime, handle *item, void (*destroy)(handle *))
{
    item->destroy = destroy;
    pthread_mutex_lock(&runtime->handle_lock);
    list_append(&runtime->handles, &item->node);
    pthread_mutex_unlock(&runtime->handle_lock);
}

void d0i_handle_free(d0_runtime *runtime, handle *item)
{
    pthread_mutex_lock(&runtime->handle_lock);
    list_remove(&item->node);
    pthread_mutex_unlock(&runtime->handle_lock);
    item->destroy(item);
}

void d0i_handle_free_all(d0_runtime *runtime)
{
    for (;;) {
        pthread_mutex_lock(&runtime->handle_lock);
        handle *item = list_take(&runtime->handles);
        pthread_mutex_unlock(&runtime->handle_lock);
        if (!item)
            return;
        item->destroy(item);
    }
}

d0_status d0i_check_device_index(const d0_runtime *runtime, int index)
{
    if (index < 0 || index >= runtime->device_count)
        return FAIL(D0_ERR_ARGUMENT, "there is no device %d: the runtime has %d", index,
                    runtime->device_count);
    return D0_OK;
}

bool d0i_device_serves(const device *self, bool float64)
{
    const d0_device_info *info = &self->hardware.info;
    return !self->loss && (float64 ? info->float64 : !info->float64_only);
}

d0_status d0i_check_devices_serve(const d0_runtime *runtime, const char *float64_reason)
{
    const device *unable = NULL;
    const device *lost = NULL;
    bool served = false;
    for (int i = 0; i < runtime->device_count; i++) {
        const device *self = &runtime->devices[i];
        served |= d0i_device_serves(self, float64_reason != NULL);
        if (self->loss)
            lost = self;
        else if (float64_reason && !self->hardware.info.float64 && !unable)
            unable = self;
    }
    if (!served && lost)
        return FAIL(D0_ERR_DEVICE_LOST, "no device is left for this work: %s", lost->loss->message);
    if (unable && (!served || !runtime->routes_float64))
        return FAIL(D0_ERR_UNSUPPORTED,
                    "%s has no float64, but %s; use float32, or let DIM0_DEVICES=auto choose a "
                    "device that has it",
                    unable->label, float64_reason);
    return D0_OK;
}

void d0i_device_lose(device *self)
{
    failure *none = NULL;
    failure *cause = d0i_failure_capture(
        FAIL(D0_ERR_DEVICE_LOST, "%s is lost: %s", self->label, d0_error_message()));
    if (atomic_compare_exchange_strong(&self->loss, &none, cause))
        d0i_warn(self->runtime->notifier, "%s", cause->message);
    else
        d0i_failure_release(cause);
}

int d0_runtime_device_count(const d0_runtime *runtime)
{
    return runtime ? runtime->device_count : 0;
}

const char *d0_runtime_fallback(const d0_runtime *runtime)
{
    return runtime ? runtime->fallback : NULL;
}

d0_status d0_runtime_describe(d0_device_info *info, d0_runtime *runtime, int index)
{
    REQUIRE(info);
    REQUIRE(runtime);
    TRY(d0i_check_device_index(runtime, index));
    device *self = &runtime->devices[index];
    pthread_mutex_lock(&self->memory_lock);
    d0_device_info now = self->hardware.info;
    now.memory_used = self->memory_used - self->spares.bytes;
    pthread_mutex_unlock(&self->memory_lock);
    now.lost = self->loss != NULL;
    return d0i_sized_write(info, &now, sizeof now, "d0_device_info");
}
