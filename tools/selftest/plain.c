#include "plain.h"

#include "stopwatch.h"

cl_device_id plain_device(d0_runtime *runtime, int device)
{
    cl_command_queue queue = NULL;
    cl_device_id id = NULL;
    MUST(d0_runtime_queue(&queue, runtime, device));
    const cl_int code =
        clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &id, NULL);
    if (code != CL_SUCCESS)
        fail("clGetCommandQueueInfo gives %d", code);
    return id;
}

cl_device_fp_config plain_float_traits(cl_device_id device)
{
    cl_device_fp_config traits = 0;
    const cl_int code =
        clGetDeviceInfo(device, CL_DEVICE_SINGLE_FP_CONFIG, sizeof traits, &traits, NULL);
    if (code != CL_SUCCESS)
        fail("clGetDeviceInfo gives %d", code);
    return traits;
}

typedef struct bench {
    plain_work work;
    size_t bytes;
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
    cl_mem buffer, other; /* the other is a copy's target, or the pinned memory of `host` */
    void *host;
    cl_program program;
    cl_kernel kernel;
} bench;

/* dim0 itself takes the same two codes for a shortage. */
static bool succeeds(const char *call, cl_int code)
{
    if (code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY)
        remark("%s gives %d: too little memory", call, code);
    else if (code != CL_SUCCESS)
        fail("in plain OpenCL, %s gives %d", call, code);
    return code == CL_SUCCESS;
}

#define SUCCEEDS(function, ...) succeeds(#function, function(__VA_ARGS__))

static bool open_queue(bench *self, cl_command_queue sibling)
{
    cl_int code = CL_SUCCESS;
    if (!SUCCEEDS(clGetCommandQueueInfo, sibling, CL_QUEUE_CONTEXT, sizeof(cl_context),
                  &self->context, NULL))
        return false;
    self->queue = clCreateCommandQueue(self->context, self->device, 0, &code);
    return succeeds("clCreateCommandQueue", code);
}

/* Filled, since untouched pages all read from one. */
static bool make_buffer(cl_mem *buffer, const bench *self, cl_mem_flags flags)
{
    const float one = 1;
    cl_int code = CL_SUCCESS;
    *buffer = clCreateBuffer(self->context, CL_MEM_READ_WRITE | flags, self->bytes, NULL, &code);
    return succeeds("clCreateBuffer", code) &&
           SUCCEEDS(clEnqueueFillBuffer, self->queue, *buffer, &one, sizeof one, 0, self->bytes, 0,
                    NULL, NULL);
}

static bool make_kernel(bench *self)
{
    const char *source = "kernel void nothing(global float *x) {}";
    cl_int code = CL_SUCCESS;
    self->program = clCreateProgramWithSource(self->context, 1, &source, NULL, &code);
    if (!succeeds("clCreateProgramWithSource", code) ||
        !SUCCEEDS(clBuildProgram, self->program, 1, &self->device, "-w", NULL, NULL))
        return false;
    self->kernel = clCreateKernel(self->program, "nothing", &code);
    return succeeds("clCreateKernel", code) &&
           SUCCEEDS(clSetKernelArg, self->kernel, 0, sizeof(cl_mem), &self->buffer);
}

static bool prepare(bench *self)
{
    if (!make_buffer(&self->buffer, self, 0))
        return false;
    if (self->work == PLAIN_LAUNCH || self->work == PLAIN_LAUNCH_AND_READ)
        return make_kernel(self);
    if (self->work == PLAIN_COPY)
        return make_buffer(&self->other, self, 0);
    if (!make_buffer(&self->other, self, CL_MEM_ALLOC_HOST_PTR))
        return false;
    cl_int code = CL_SUCCESS;
    self->host = clEnqueueMapBuffer(self->queue, self->other, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE,
                                    0, self->bytes, 0, NULL, NULL, &code);
    return succeeds("clEnqueueMapBuffer", code);
}

static bool enqueue(const bench *self, cl_event *event)
{
    const size_t one = 1;
    float value = 0;
    cl_command_queue queue = self->queue;
    if (self->work == PLAIN_COPY)
        return SUCCEEDS(clEnqueueCopyBuffer, queue, self->buffer, self->other, 0, 0, self->bytes, 0,
                        NULL, event);
    if (self->work == PLAIN_UPLOAD)
        return SUCCEEDS(clEnqueueWriteBuffer, queue, self->buffer, CL_FALSE, 0, self->bytes,
                        self->host, 0, NULL, event);
    if (self->work == PLAIN_DOWNLOAD)
        return SUCCEEDS(clEnqueueReadBuffer, queue, self->buffer, CL_FALSE, 0, self->bytes,
                        self->host, 0, NULL, event);
    if (!SUCCEEDS(clEnqueueNDRangeKernel, queue, self->kernel, 1, NULL, &one, &one, 0, NULL, event))
        return false;
    return self->work == PLAIN_LAUNCH || SUCCEEDS(clEnqueueReadBuffer, queue, self->buffer, CL_TRUE,
                                                  0, sizeof value, &value, 0, NULL, NULL);
}

/* By an event, since clFinish need not report a failed command. */
static bool ends_well(cl_event event)
{
    const cl_int code = clWaitForEvents(1, &event);
    cl_int status = CL_COMPLETE;
    if (code == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST)
        clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    return status < 0 ? succeeds("a queued command", status) : succeeds("clWaitForEvents", code);
}

static bool repeat(void *context, int times)
{
    cl_event last = NULL;
    bool is_well = true;
    for (int left = times; left > 0 && is_well; left--)
        is_well = enqueue(context, left == 1 ? &last : NULL);
    is_well = is_well && ends_well(last);
    if (last)
        clReleaseEvent(last);
    return is_well;
}

static void release(const bench *self)
{
    if (self->host)
        (void)SUCCEEDS(clEnqueueUnmapMemObject, self->queue, self->other, self->host, 0, NULL,
                       NULL);
    if (self->queue)
        (void)SUCCEEDS(clFinish, self->queue);
    if (self->kernel)
        clReleaseKernel(self->kernel);
    if (self->program)
        clReleaseProgram(self->program);
    if (self->other)
        clReleaseMemObject(self->other);
    if (self->buffer)
        clReleaseMemObject(self->buffer);
    if (self->queue)
        clReleaseCommandQueue(self->queue);
}

double plain_seconds(d0_runtime *runtime, plain_work work, size_t bytes)
{
    bench self = {.work = work, .bytes = bytes, .device = plain_device(runtime, 0)};
    cl_command_queue sibling = NULL;
    MUST(d0_runtime_queue(&sibling, runtime, 0));
    const bool is_ready = open_queue(&self, sibling) && prepare(&self);
    const double seconds = is_ready ? best_seconds(repeat, &self) : 0;
    release(&self);
    return seconds;
}
