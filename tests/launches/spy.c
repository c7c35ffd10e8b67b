#include "spy.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <string.h>
#include <time.h>

#define LOADERS(function) (__extension__(__typeof__(&(function))) dlsym(RTLD_NEXT, #function))

/* As in D0_GRID and d0_merge. */
enum { GROUPS = 0, MERGE_FIRST = 9, MERGE_END = 10, MERGE_CAP = 11, NOTED_ARGUMENTS };

static spy_settings settings;
static _Atomic double group_seconds;
static _Atomic bool skips_kernels;
static sightings seen;
static int64_t arguments[NOTED_ARGUMENTS];

void spy_start(spy_settings given)
{
    settings = given;
}

void spy_slow_down(double seconds_a_group)
{
    group_seconds = seconds_a_group;
}

void spy_skip_kernels(bool skips)
{
    skips_kernels = skips;
}

sightings spy_collect(void)
{
    const sightings all = seen;
    seen = (sightings){0};
    return all;
}

static int64_t least(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static int64_t most(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static void note_main(int64_t grid)
{
    const int64_t groups = arguments[GROUPS];
    const int64_t nanoseconds = (int64_t)(1e9 * group_seconds * (double)groups);
    seen.launches++;
    seen.most_groups = most(seen.most_groups, groups);
    seen.widest_grid = most(seen.widest_grid, least(grid, groups));
    seen.groups += groups;
    nanosleep(&(struct timespec){nanoseconds / 1000000000, nanoseconds % 1000000000}, NULL);
}

static void note_launch(cl_kernel kernel, int64_t grid)
{
    char name[32] = "";
    clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    if (strcmp(name, "d0_main") == 0)
        note_main(grid);
    else
        seen.tree_launches++;
    if (strcmp(name, "d0_merge") == 0)
        seen.longest_merge =
            most(seen.longest_merge,
                 (arguments[MERGE_END] - arguments[MERGE_FIRST]) >> arguments[MERGE_CAP]);
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name, size_t param_value_size,
                       void *param_value, size_t *param_value_size_ret)
{
    const cl_int code = LOADERS(clGetDeviceInfo)(device, param_name, param_value_size, param_value,
                                                 param_value_size_ret);
    if (code == CL_SUCCESS && param_value && param_name == CL_DEVICE_MAX_COMPUTE_UNITS)
        *(cl_uint *)param_value = (cl_uint)settings.compute_units;
    return code;
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings,
                                     const size_t *lengths, cl_int *errcode_ret)
{
    const char *empty =
        "kernel void d0_main() {} kernel void d0_climb() {} kernel void d0_merge() {}";
    return settings.is_dry
               ? LOADERS(clCreateProgramWithSource)(context, 1, &empty, NULL, errcode_ret)
               : LOADERS(clCreateProgramWithSource)(context, count, strings, lengths, errcode_ret);
}

cl_int clSetKernelArg(cl_kernel kernel, cl_uint arg_index, size_t arg_size, const void *arg_value)
{
    if (arg_index < NOTED_ARGUMENTS && arg_size == sizeof(int64_t))
        memcpy(&arguments[arg_index], arg_value, sizeof(int64_t));
    else if (arg_index < NOTED_ARGUMENTS && arg_size == sizeof(int32_t))
        arguments[arg_index] = *(const int32_t *)arg_value;
    return settings.is_dry ? CL_SUCCESS
                           : LOADERS(clSetKernelArg)(kernel, arg_index, arg_size, arg_value);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue command_queue, cl_kernel kernel, cl_uint work_dim,
                              const size_t *global_work_offset, const size_t *global_work_size,
                              const size_t *local_work_size, cl_uint num_events_in_wait_list,
                              const cl_event *event_wait_list, cl_event *event)
{
    int64_t grid = 1;
    for (cl_uint axis = 0; axis < work_dim; axis++)
        grid *= (int64_t)(global_work_size[axis] / local_work_size[axis]);
    note_launch(kernel, grid);
    if (settings.is_dry || skips_kernels)
        return clEnqueueMarkerWithWaitList(command_queue, 0, NULL, event);
    return LOADERS(clEnqueueNDRangeKernel)(command_queue, kernel, work_dim, global_work_offset,
                                           global_work_size, local_work_size,
                                           num_events_in_wait_list, event_wait_list, event);
}

cl_int clEnqueueFillBuffer(cl_command_queue command_queue, cl_mem buffer, const void *pattern,
                           size_t pattern_size, size_t offset, size_t size,
                           cl_uint num_events_in_wait_list, const cl_event *event_wait_list,
                           cl_event *event)
{
    if (settings.is_dry)
        return clEnqueueMarkerWithWaitList(command_queue, 0, NULL, event);
    return LOADERS(clEnqueueFillBuffer)(command_queue, buffer, pattern, pattern_size, offset, size,
                                        num_events_in_wait_list, event_wait_list, event);
}
