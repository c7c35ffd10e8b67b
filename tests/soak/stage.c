/* The driver, the runtime and its kernels. */
#include "soak.h"

#include <dim0/raw.h>
#include <stdio.h>
#include <stdlib.h>

const strict_gpu *gpu;
struct stage stage;
static cl_context lasting;

static void load_layer(void)
{
    const char *build = getenv("abs_top_builddir");
    char path[4096];
    if (!build)
        fail_soak("abs_top_builddir is not set: run this through make check-soak");
    snprintf(path, sizeof path, "%s/tests/layer/.libs/strict_gpu.so", build);
    setenv("OPENCL_LAYERS", path, 1);
    setenv("POCL_DEVICES", "pthread pthread pthread pthread", 1);
    setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", 1); /* saves compiling each kernel twice */
    gpu = strict_gpu_find();
    if (!gpu)
        fail_soak("the OpenCL loader did not load %s", path);
}

/* On the fourth device. It keeps PoCL's threads and its built-in functions between rounds. */
static cl_context open_lasting_context(void)
{
    cl_platform_id platform = NULL;
    cl_device_id devices[DEVICES + 1] = {0};
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, COUNT_OF(devices), devices, NULL);
    if (!devices[DEVICES])
        fail_soak("the first driver is not PoCL");
    return clCreateContext(NULL, 1, &devices[DEVICES], NULL, NULL, NULL);
}

void start_driver(void)
{
    start_watchdog();
    load_layer();
    lasting = open_lasting_context();
    check_nothing_left();
}

void stop_driver(void)
{
    clReleaseContext(lasting);
    stop_watchdog();
}

static const char raw_source[] =
    "kernel void count(long columns, global uint *x, global uint *first) {\n"
    "    x += get_global_id(0) * columns;\n"
    "    first[get_global_id(0)] = x[0];\n"
    "    for (long j = 0; j < columns; j++)\n"
    "        x[j]++;\n"
    "}";

static d0_kernel *kernel_of(d0_form form, const char *code)
{
    d0_kernel *kernel = NULL;
    TRY(d0_kernel_create(&kernel, stage.runtime, form, code, NULL));
    return kernel;
}

void make_kernels(void)
{
    stage.kernels = (kernels){
        .advance = kernel_of(D0_ELEMENT, "x = x * factor + addend + (uint)d0_step;"),
        .mix = kernel_of(D0_ELEMENT, "y = y * 7 + x + (uint)d0_row;"),
        .shift = kernel_of(D0_EXPRESSION, "x + offset"),
        .as_float = kernel_of(D0_EXPRESSION, "(float)(x >> 8)"),
        .row_sum = kernel_of(D0_TEAM_ROW, "d0_result = d0_sum(j, d0_size(x), x[j]);"),
        .scan = kernel_of(D0_SERIAL_ROW, "for (long j = 1; j < d0_size(x); j++) x[j] += x[j - 1];"),
        .judge = kernel_of(D0_SINGLE, "done = d0_step >= last;"),
    };
    TRY(d0_kernel_raw(&stage.kernels.raw, stage.runtime, raw_source, "count", NULL));
}
