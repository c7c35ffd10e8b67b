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

static cl_int open_queue(bench *self, cl_command_queue sibling)
{
    cl_int code =
        clGetCommandQueueInfo(sibling, CL_QUEUE_CONTEXT, sizeof(cl_context), &self->context, NULL);
    if (code == CL_SUCCESS)
        self->queue = clCreateCommandQueue(self->context, self->device, 0, &code);
    return code;
}

/* Filled, since untouched pages all read from one. */
static cl_int make_buffer(cl_mem *buffer, const bench *self, cl_mem_flags flags)
{
    const float one = 1;
    cl_int code = CL_SUCCESS;
    *buffer = clCreateBuffer(self->context, CL_MEM_READ_WRITE | flags, self->bytes, NULL, &code);
    return code != CL_SUCCESS ? code
                              : clEnqueueFillBuffer(self->queue, *buffer, &one, sizeof one, 0,
                                                    self->bytes, 0, NULL, NULL);
}

static cl_int make_kernel(bench *self)
{
    const char *source = "kernel void nothing(global float *x) {}";
    cl_int code = CL_SUCCESS;
    self->program = clCreateProgramWithSource(self->context, 1, &source, NULL, &code);
    if (code == CL_SUCCESS)
        code = clBuildProgram(self->program, 1, &self->device, "-w", NULL, NULL);
    if (code == CL_SUCCESS)
        self->kernel = clCreateKernel(self->program, "nothing", &code);
    return code != CL_SUCCESS ? code
                              : clSetKernelArg(self->kernel, 0, sizeof(cl_mem), &self->buffer);
}

static cl_int prepare(bench *self)
{
    cl_int code = make_buffer(&self->buffer, self, 0);
    if (code != CL_SUCCESS)
        return code;
    if (self->work == PLAIN_LAUNCH || self->work == PLAIN_LAUNCH_AND_READ)
        return make_kernel(self);
    if (self->work == PLAIN_COPY)
        return make_buffer(&self->other, self, 0);
    code = make_buffer(&self->other, self, CL_MEM_ALLOC_HOST_PTR);
    if (code == CL_SUCCESS)
        self->host =
            clEnqueueMapBuffer(self->queue, self->other, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                               self->bytes, 0, NULL, NULL, &code);
    return code;
}

static cl_int enqueue(const bench *self, cl_event *event)
{
    const size_t one = 1;
    float value = 0;
    cl_command_queue queue = self->queue;
    if (self->work == PLAIN_COPY)
        return clEnqueueCopyBuffer(queue, self->buffer, self->other, 0, 0, self->bytes, 0, NULL,
                                   event);
    if (self->work == PLAIN_UPLOAD)
        return clEnqueueWriteBuffer(queue, self->buffer, CL_FALSE, 0, self->bytes, self->host, 0,
                                    NULL, event);
    if (self->work == PLAIN_DOWNLOAD)
        return clEnqueueReadBuffer(queue, self->buffer, CL_FALSE, 0, self->bytes, self->host, 0,
                                   NULL, event);
    const cl_int code =
        clEnqueueNDRangeKernel(queue, self->kernel, 1, NULL, &one, &one, 0, NULL, event);
    if (code != CL_SUCCESS || self->work == PLAIN_LAUNCH)
        return code;
    return clEnqueueReadBuffer(queue, self->buffer, CL_TRUE, 0, sizeof value, &value, 0, NULL,
                               NULL);
}

/* Waits on an event, since clFinish need not report a failed command. */
static bool repeat(void *context, int times)
{
    cl_event last = NULL;
    cl_int code = CL_SUCCESS;
    for (int left = times; left > 0 && code == CL_SUCCESS; left--)
        code = enqueue(context, left == 1 ? &last : NULL);
    if (code == CL_SUCCESS)
        code = clWaitForEvents(1, &last);
    if (last)
        clReleaseEvent(last);
    return code == CL_SUCCESS;
}

static void release(const bench *self)
{
    if (self->host)
        clEnqueueUnmapMemObject(self->queue, self->other, self->host, 0, NULL, NULL);
    if (self->queue)
        clFinish(self->queue);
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
    const bool is_ready = open_queue(&self, sibling) == CL_SUCCESS && prepare(&self) == CL_SUCCESS;
    const double seconds = is_ready ? best_seconds(repeat, &self) : 0;
    release(&self);
    return seconds;
}
