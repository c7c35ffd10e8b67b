#include "device/health.h"

#include "device/compiler.h"
#include "device/driver_error.h"
#include "device/polling.h"

/* A queue that takes longer over a marker is only busy. */
static const double PATIENCE_SECONDS = 2;

/* Codes below it are a vendor's own, such as NVIDIA's -9999. */
enum { LAST_STANDARD_CODE = -72 };

static bool is_shortage(cl_int code)
{
    return code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY;
}

/* No argument of a call explains these. */
static bool is_fatal(cl_int code)
{
    return code == CL_INVALID_COMMAND_QUEUE || code == CL_INVALID_CONTEXT ||
           code == CL_INVALID_DEVICE || code == CL_DEVICE_NOT_AVAILABLE ||
           code < LAST_STANDARD_CODE;
}

static bool takes_commands(cl_command_queue queue)
{
    const struct timespec pause = {.tv_nsec = 100000};
    const deadline limit = d0i_deadline_in(PATIENCE_SECONDS);
    cl_event mark = NULL;
    const cl_int code = clEnqueueMarkerWithWaitList(queue, 0, NULL, &mark);
    if (code != CL_SUCCESS)
        return is_shortage(code);
    cl_int state = CL_QUEUED;
    for (; state > CL_COMPLETE && !d0i_deadline_passed(limit); state = d0i_marker_state(mark)) {
        (void)clFlush(queue); /* each time, since it may be refused too */
        nanosleep(&pause, NULL);
    }
    clReleaseEvent(mark);
    return state >= CL_COMPLETE;
}

static bool answers(const device *self)
{
    return takes_commands(self->transfer.own_queue) && takes_commands(self->compute.own_queue);
}

/* CL_OUT_OF_RESOURCES may be a kernel that needs too many registers, or a context that a killed
 * kernel has spoilt. Only the latter refuses a marker too. */
d0_status d0i_device_status(const device *self, cl_int code, const char *call)
{
    const d0_status status = driver_status(code, call, self->label);
    if (status != D0_ERR_DRIVER)
        return status;
    if (!self->loss && (is_fatal(code) || !answers(self))) {
        d0_error_set(D0_ERR_DEVICE_LOST, "%s failed with %s", call, d0i_driver_code(code).chars);
        d0i_device_lose(self->root);
    }
    return self->loss ? d0i_failure_raise(self->loss) : status;
}

d0_status d0i_device_await(const device *self, cl_event command)
{
    const cl_int code = clWaitForEvents(1, &command);
    const cl_int state = d0i_marker_state(command);
    clReleaseEvent(command);
    if (code == CL_SUCCESS && state == CL_COMPLETE)
        return D0_OK;
    d0_error_set(D0_ERR_DEVICE_LOST, "a command ended with %s",
                 d0i_driver_code(state < 0 ? state : code).chars);
    d0i_device_lose(self->root);
    return d0i_failure_raise(self->loss);
}

const failure *d0i_any_loss(const d0_runtime *runtime)
{
    for (int i = 0; i < runtime->device_count; i++)
        if (runtime->devices[i].loss)
            return runtime->devices[i].loss;
    return NULL;
}

d0_status d0i_blame_loss(const d0_runtime *runtime, const char *trouble)
{
    const failure *cause = d0i_any_loss(runtime);
    return FAIL(D0_ERR_DEVICE_LOST, "%s%s%s", trouble, cause ? ": " : "",
                cause ? cause->message : "");
}

static bool has_stand_in(const device *self, bool float64)
{
    const d0_runtime *runtime = self->runtime;
    for (int i = 0; i < runtime->device_count; i++)
        if (i != self->index && d0i_device_serves(&runtime->devices[i], float64))
            return true;
    return false;
}

/* A mistake in the user's code, or code for another vendor, must not cost a device its rows. */
static bool can_compile(const device *self)
{
    cl_program built = NULL;
    const d0_status status = d0i_compile(
        &built, self, &(program_source){.text = "kernel void d0_main(global int *x) { *x = 0; }"});
    if (status == D0_OK)
        clReleaseProgram(built);
    return status == D0_OK || status == D0_ERR_MEMORY;
}

bool d0i_device_drops_out(const device *self, d0_status status, bool float64)
{
    if (!has_stand_in(self, float64))
        return false;
    if (self->loss || (status != D0_ERR_COMPILE && status != D0_ERR_DRIVER))
        return self->loss != NULL;
    failure *cause = d0i_failure_capture(status);
    const bool compiles = can_compile(self);
    if (compiles)
        (void)d0i_failure_raise(cause);
    else
        d0_error_set(D0_ERR_DEVICE_LOST, "it cannot build any program: %s", d0_error_message());
    d0i_failure_release(cause);
    if (compiles && (status == D0_ERR_COMPILE || answers(self)))
        return false;
    d0i_device_lose(self->root);
    return true;
}
