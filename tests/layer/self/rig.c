#include "rig.h"

cl_platform_id first_platform(void)
{
    cl_platform_id platform;
    ASSERT_CL(clGetPlatformIDs(1, &platform, NULL));
    return platform;
}

cl_device_id device_at(int index)
{
    cl_device_id devices[DEVICES];
    cl_uint count;
    ASSERT_CL(clGetDeviceIDs(first_platform(), CL_DEVICE_TYPE_ALL, DEVICES, devices, &count));
    ck_assert_uint_eq(count, DEVICES);
    return devices[index];
}

struct rig open_rig(int index)
{
    struct rig rig = {.device = device_at(index)};
    cl_int code;
    rig.context = clCreateContext(NULL, 1, &rig.device, NULL, NULL, &code);
    ASSERT_CL(code);
    rig.queue = clCreateCommandQueue(rig.context, rig.device, CL_QUEUE_PROFILING_ENABLE, &code);
    ASSERT_CL(code);
    rig.other_queue = clCreateCommandQueue(rig.context, rig.device, 0, &code);
    ASSERT_CL(code);
    rig.a = make_buffer(rig, CL_MEM_READ_WRITE, BYTES, NULL);
    rig.b = make_buffer(rig, CL_MEM_READ_WRITE, BYTES, NULL);
    return rig;
}

void close_rig(struct rig rig)
{
    ASSERT_CL(clFinish(rig.queue));
    ASSERT_CL(clFinish(rig.other_queue));
    ASSERT_CL(clReleaseMemObject(rig.a));
    ASSERT_CL(clReleaseMemObject(rig.b));
    ASSERT_CL(clReleaseCommandQueue(rig.queue));
    ASSERT_CL(clReleaseCommandQueue(rig.other_queue));
    ASSERT_CL(clReleaseContext(rig.context));
}

cl_mem make_buffer(struct rig rig, cl_mem_flags flags, size_t bytes, void *host)
{
    cl_int code;
    cl_mem buffer = clCreateBuffer(rig.context, flags, bytes, host, &code);
    ASSERT_CL(code);
    return buffer;
}

cl_int try_buffer(struct rig rig, size_t bytes)
{
    cl_int code;
    cl_mem buffer = clCreateBuffer(rig.context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    ck_assert((buffer != NULL) == (code == CL_SUCCESS));
    if (buffer)
        ASSERT_CL(clReleaseMemObject(buffer));
    return code;
}

cl_kernel build_kernel(struct rig rig, const char *source)
{
    cl_int code;
    cl_program program = clCreateProgramWithSource(rig.context, 1, &source, NULL, &code);
    ASSERT_CL(code);
    ASSERT_CL(clBuildProgram(program, 1, &rig.device, NULL, NULL, NULL));
    cl_kernel kernel = clCreateKernel(program, "k", &code);
    ASSERT_CL(code);
    ASSERT_CL(clReleaseProgram(program));
    return kernel;
}

cl_kernel add_kernel(struct rig rig)
{
    cl_kernel kernel =
        build_kernel(rig, "kernel void k(global const int *in, global int *out, int amount)"
                          "{ out[get_global_id(0)] = in[get_global_id(0)] + amount; }");
    ASSERT_CL(clSetKernelArg(kernel, 0, sizeof(cl_mem), &rig.a));
    ASSERT_CL(clSetKernelArg(kernel, 1, sizeof(cl_mem), &rig.b));
    ASSERT_CL(clSetKernelArg(kernel, 2, sizeof(cl_int), &(cl_int){1}));
    return kernel;
}

cl_int launch(cl_command_queue queue, cl_kernel kernel, size_t global, size_t local)
{
    return clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &global, local ? &local : NULL, 0, NULL,
                                  NULL);
}

cl_event enqueue_fill(cl_command_queue queue, cl_mem buffer, cl_int value)
{
    cl_event event;
    ASSERT_CL(clEnqueueFillBuffer(queue, buffer, &value, sizeof value, 0, BYTES, 0, NULL, &event));
    return event;
}

void fill_now(cl_command_queue queue, cl_mem buffer, cl_int value)
{
    wait_and_release(enqueue_fill(queue, buffer, value));
}

cl_int last_item(cl_command_queue queue, cl_mem buffer)
{
    cl_int value;
    ASSERT_CL(clEnqueueReadBuffer(queue, buffer, CL_TRUE, BYTES - sizeof value, sizeof value,
                                  &value, 0, NULL, NULL));
    return value;
}

cl_int status_of(cl_event event)
{
    cl_int status;
    ASSERT_CL(
        clGetEventInfo(event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL));
    return status;
}

void wait_and_release(cl_event event)
{
    ASSERT_CL(clWaitForEvents(1, &event));
    ASSERT_CL(clReleaseEvent(event));
}

void settle(void)
{
    nap(20);
}
