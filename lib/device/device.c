#include "device/device.h"

#include "base/text.h"
#include "device/driver_error.h"
#include "device/memory.h"

#include <stdlib.h>

/* Drivers are shared by all runtimes, so these numbers are too. Beyond them, all have the last. */
enum { QUEUE_NUMBERS = 4096 };
static atomic_bool is_number_taken[QUEUE_NUMBERS];

static int take_queue_number(void)
{
    int number = 0;
    while (number < QUEUE_NUMBERS && atomic_exchange(&is_number_taken[number], true))
        number++;
    return number;
}

device *d0i_device_add(d0_runtime *runtime, const hardware *subject)
{
    device *self = &runtime->devices[runtime->device_count];
    self->runtime = runtime;
    self->root = self;
    self->index = runtime->device_count++;
    self->hardware = *subject;
    self->queue_number = take_queue_number();
    pthread_mutex_init(&self->probe_lock, NULL);
    pthread_mutex_init(&self->memory_lock, NULL);
    d0i_pool_init(&self->programs);
    return self;
}

/* Makes the context, unless it has one, and the lanes. */
static d0_status start(device *self)
{
    const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                (cl_context_properties)self->hardware.platform, 0};
    cl_int code = CL_SUCCESS;
    if (self->hardware.info.lost)
        return FAIL(D0_ERR_DRIVER, "clGetDeviceInfo failed");
    if (!self->context)
        self->context = clCreateContext(properties, 1, &self->hardware.id, NULL, NULL, &code);
    TRY(driver_status(code, "clCreateContext", self->label));
    if (self->root == self)
        TRY(d0i_spares_start(self));
    TRY(d0i_lane_start(&self->compute, self->runtime, self, "dim0-compute"));
    return d0i_lane_start(&self->transfer, self->runtime, self, "dim0-transfer");
}

/* A lane without a queue fails whatever it is given, once its device is lost. */
static d0_status start_without_queue(lane *idle, device *owner)
{
    if (idle->started)
        return D0_OK;
    d0i_lane_stop(idle);
    *idle = (lane){0};
    TRY(d0i_lane_start(idle, owner->runtime, NULL, "dim0-lost"));
    idle->device = owner;
    return D0_OK;
}

/* It keeps its place in the runtime, so that the indices of the others hold. */
static d0_status skip(device *self)
{
    self->loss = d0i_failure_capture(
        FAIL(D0_ERR_DEVICE_LOST, "%s cannot start: %s", self->label, d0_error_message()));
    TRY(start_without_queue(&self->compute, self));
    return start_without_queue(&self->transfer, self);
}

static d0_status refuse_all(const d0_runtime *runtime)
{
    text causes = {0};
    for (int i = 0; i < runtime->device_count; i++)
        d0i_text_format(&causes, "\n%s", runtime->devices[i].loss->message);
    char *chars = d0i_text_finish(&causes);
    d0_error_set(D0_ERR_NO_DEVICE, "none of the chosen devices works:%s", chars ? chars : "");
    free(chars);
    return D0_ERR_NO_DEVICE;
}

d0_status d0i_devices_start(d0_runtime *runtime)
{
    if (runtime->parent)
        return start(runtime->devices);
    bool some_work = false;
    for (int i = 0; i < runtime->device_count; i++) {
        if (start(&runtime->devices[i]) == D0_OK)
            some_work = true;
        else
            TRY(skip(&runtime->devices[i]));
    }
    if (!some_work)
        return refuse_all(runtime);
    for (int i = 0; i < runtime->device_count; i++)
        if (runtime->devices[i].loss)
            d0i_warn(runtime->notifier, "%s; it is skipped", runtime->devices[i].loss->message);
    return D0_OK;
}

static void leave_root(device *self)
{
    device *root = self->root;
    pthread_mutex_lock(&root->memory_lock);
    for (size_t i = 0; i < root->children.count; i++)
        if (root->children.items[i] == self)
            root->children.items[i] = root->children.items[--root->children.count];
    pthread_mutex_unlock(&root->memory_lock);
}

void d0i_device_stop(device *self)
{
    d0i_lane_stop(&self->compute);
    d0i_lane_stop(&self->transfer);
    d0i_memory_drop_reserves(self);
    d0i_spares_stop(self);
    leave_root(self);
    free(self->scratch.items);
    free(self->windows.items);
    free(self->children.items);
    free(self->foreign.items);
    d0i_pool_destroy(&self->programs);
    if (self->context)
        clReleaseContext(self->context);
    if (self->is_sub_device)
        clReleaseDevice(self->hardware.id);
    if (self->queue_number < QUEUE_NUMBERS)
        is_number_taken[self->queue_number] = false;
    d0i_failure_release(self->loss);
    pthread_mutex_destroy(&self->memory_lock);
    pthread_mutex_destroy(&self->probe_lock);
}

bool d0i_device_serves(const device *self, bool float64)
{
    const d0_device_info *info = &self->hardware.info;
    return !self->loss && (float64 ? info->float64 : !info->float64_only);
}

double d0i_device_weight(const device *self, bool float64)
{
    const d0_runtime *runtime = self->runtime;
    if (!d0i_device_serves(self, float64))
        return 0;
    for (int i = 0; i < runtime->device_count; i++) {
        const device *one = &runtime->devices[i];
        if (one->hardware.info.weight > 0 && d0i_device_serves(one, float64))
            return self->hardware.info.weight;
    }
    return 1;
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
                    "device that has it%s",
                    unable->label, float64_reason, d0i_float64_advice(&unable->hardware));
    return D0_OK;
}

void d0i_device_lose(device *self)
{
    device *root = self->root;
    failure *cause = d0i_failure_capture(
        FAIL(D0_ERR_DEVICE_LOST, "%s is lost: %s", self->label, d0_error_message()));
    pthread_mutex_lock(&root->memory_lock);
    const bool is_news = !root->loss;
    for (size_t i = 0; i < root->children.count && is_news; i++)
        root->children.items[i]->loss = d0i_failure_retain(cause);
    if (is_news)
        root->loss = cause;
    pthread_mutex_unlock(&root->memory_lock);
    if (is_news)
        d0i_warn(root->runtime->notifier, "%s", cause->message);
    else
        d0i_failure_release(cause);
}
