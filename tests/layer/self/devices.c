/* What devices say about themselves, and which programs and launches they take. */
#include "rig.h"

#include <stdlib.h>
#include <string.h>

/* Any integer answer, on a little-endian host. */
static uint64_t number_of(cl_device_id device, cl_device_info key)
{
    uint64_t number = 0;
    ASSERT_CL(clGetDeviceInfo(device, key, sizeof number, &number, NULL));
    return number;
}

static bool mentions(cl_device_id device, cl_device_info key, const char *word)
{
    char text[4096];
    ASSERT_CL(clGetDeviceInfo(device, key, sizeof text, text, NULL));
    return strstr(text, word) != NULL;
}

static cl_int try_build(struct rig rig, const char *source, char *log, size_t room)
{
    cl_program program = clCreateProgramWithSource(rig.context, 1, &source, NULL, NULL);
    cl_int code = clBuildProgram(program, 1, &rig.device, NULL, NULL, NULL);
    ASSERT_CL(clGetProgramBuildInfo(program, rig.device, CL_PROGRAM_BUILD_LOG, room, log, NULL));
    ASSERT_CL(clReleaseProgram(program));
    return code;
}

START_TEST(devices_are_discrete_gpus)
{
    cl_uint count;
    ASSERT_CL(clGetDeviceIDs(first_platform(), CL_DEVICE_TYPE_GPU, 0, NULL, &count));
    ck_assert_uint_eq(count, DEVICES);
    ck_assert_int_eq(clGetDeviceIDs(first_platform(), CL_DEVICE_TYPE_CPU, 0, NULL, &count),
                     CL_DEVICE_NOT_FOUND);
    cl_device_id device = device_at(1);
    ck_assert(mentions(device, CL_DEVICE_NAME, "Simulated GPU"));
    ck_assert_uint_eq(number_of(device, CL_DEVICE_TYPE), CL_DEVICE_TYPE_GPU);
    ck_assert_uint_eq(number_of(device, CL_DEVICE_HOST_UNIFIED_MEMORY), CL_FALSE);
    ck_assert_uint_eq(number_of(device, CL_DEVICE_MAX_WORK_GROUP_SIZE), 256);
    ck_assert_uint_eq(number_of(device, CL_DEVICE_LOCAL_MEM_SIZE), 49152);
    ck_assert_uint_eq(number_of(device, CL_DEVICE_PARTITION_MAX_SUB_DEVICES), 0);
    const cl_device_partition_property equally[] = {CL_DEVICE_PARTITION_EQUALLY, 1, 0};
    ck_assert_int_eq(clCreateSubDevices(device, equally, 0, NULL, &count), CL_INVALID_VALUE);

    gpu->set_traits(1, (strict_gpu_traits){.memory = 4096});
    ck_assert_uint_eq(number_of(device, CL_DEVICE_GLOBAL_MEM_SIZE), 4096);
    ck_assert_uint_eq(number_of(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE), 1024);
    ck_assert_uint_gt(number_of(device_at(0), CL_DEVICE_GLOBAL_MEM_SIZE), 4096);
}
END_TEST

START_TEST(a_device_can_stay_a_cpu)
{
    gpu->set_traits(1, (strict_gpu_traits){.cpu = true});
    cl_device_id found;
    ASSERT_CL(clGetDeviceIDs(first_platform(), CL_DEVICE_TYPE_CPU, 1, &found, NULL));
    ck_assert_ptr_eq(found, device_at(1));
    ck_assert(!mentions(found, CL_DEVICE_NAME, "Simulated"));
    ck_assert_uint_eq(number_of(found, CL_DEVICE_HOST_UNIFIED_MEMORY), CL_TRUE);

    cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_CPU, NULL, NULL, NULL);
    ASSERT_CL(clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof(cl_device_id), &found, NULL));
    ck_assert_ptr_eq(found, device_at(1));
    ASSERT_CL(clReleaseContext(context));
}
END_TEST

START_TEST(float64_can_be_taken_away)
{
    static const char uses_double[] =
        "kernel void k(global float *x)\n{ x[0] = (double)x[1] / 3; }";
    gpu->set_traits(0, (strict_gpu_traits){.no_fp64 = true});
    struct rig without = open_rig(0);
    struct rig with = open_rig(1);
    ck_assert(!mentions(without.device, CL_DEVICE_EXTENSIONS, "cl_khr_fp64"));
    ck_assert(mentions(without.device, CL_DEVICE_EXTENSIONS, "cl_khr_byte_addressable_store"));
    ck_assert_uint_eq(number_of(without.device, CL_DEVICE_DOUBLE_FP_CONFIG), 0);
    ck_assert(mentions(with.device, CL_DEVICE_EXTENSIONS, "cl_khr_fp64"));
    ck_assert_uint_ne(number_of(with.device, CL_DEVICE_DOUBLE_FP_CONFIG), 0);

    char log[4096];
    ASSERT_CL(try_build(with, uses_double, log, sizeof log));
    ck_assert_int_eq(try_build(without, uses_double, log, sizeof log), CL_BUILD_PROGRAM_FAILURE);
    ck_assert_msg(strstr(log, ":2:") && strstr(log, "no_fp64"), "the log is: %s", log);
    ASSERT_CL(try_build(without,
                        "#ifdef cl_khr_fp64\n#error defined\n#endif\n"
                        "typedef char literals_are_floats[sizeof(0.1) == 4 ? 1 : -1];\n"
                        "kernel void k(global float *x) { x[0] = exp(x[1]) * M_PI_F; }",
                        log, sizeof log));
    close_rig(without);
    close_rig(with);
}
END_TEST

START_TEST(line_directives_can_be_ignored)
{
    char log[4096];
    gpu->set_traits(0, (strict_gpu_traits){.ignores_line = _i > 0, .no_fp64 = _i > 1});
    struct rig rig = open_rig(0);
    ck_assert_int_eq(try_build(rig, "\n#line 7 \"named\"\nvoid f(void) { u; }", log, sizeof log),
                     CL_BUILD_PROGRAM_FAILURE);
    ck_assert_msg(strstr(log, _i ? "<kernel>:3:16:" : "named:7:16:"), "the log is: %s", log);
    close_rig(rig);
}
END_TEST

START_TEST(launches_keep_to_the_limits)
{
    struct rig rig = open_rig(0);
    cl_kernel kernel = build_kernel(
        rig, "kernel void k(global int *out, local int *more) {"
             "  local int own[1024]; size_t i = get_local_id(0); own[i] = more[i] = i;"
             "  barrier(CLK_LOCAL_MEM_FENCE); if (i < 64) out[i] = own[255 - i] + more[255]; }");
    size_t limit;
    ASSERT_CL(clGetKernelWorkGroupInfo(kernel, rig.device, CL_KERNEL_WORK_GROUP_SIZE, sizeof limit,
                                       &limit, NULL));
    ck_assert_uint_eq(limit, 256);
    ASSERT_CL(clSetKernelArg(kernel, 0, sizeof(cl_mem), &rig.a));
    ASSERT_CL(clSetKernelArg(kernel, 1, 44 * 1024 + 4, NULL));
    ASSERT_VIOLATION(launch(rig.queue, kernel, 256, 256), CL_OUT_OF_RESOURCES);
    ASSERT_CL(clSetKernelArg(kernel, 1, 44 * 1024, NULL));
    ASSERT_VIOLATION(launch(rig.queue, kernel, 257, 257), CL_INVALID_WORK_GROUP_SIZE);
    const size_t square[] = {32, 32};
    ASSERT_VIOLATION(
        clEnqueueNDRangeKernel(rig.queue, kernel, 2, NULL, square, square, 0, NULL, NULL),
        CL_INVALID_WORK_GROUP_SIZE);
    ASSERT_CL(launch(rig.queue, kernel, 256, 256));
    ck_assert_int_eq(last_item(rig.queue, rig.a), 192 + 255);
    ASSERT_CL(clReleaseKernel(kernel));
    close_rig(rig);
}
END_TEST

START_TEST(builds_and_objects_are_counted)
{
    struct rig rig = open_rig(1);
    cl_kernel kernel = add_kernel(rig);
    cl_program program;
    size_t bytes;
    ASSERT_CL(clGetKernelInfo(kernel, CL_KERNEL_PROGRAM, sizeof(cl_program), &program, NULL));
    ASSERT_CL(clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL));
    unsigned char *binary = malloc(bytes);
    ASSERT_CL(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL));
    program = clCreateProgramWithBinary(rig.context, 1, &rig.device, &bytes,
                                        (const unsigned char **)&binary, NULL, NULL);
    free(binary);
    ASSERT_CL(clBuildProgram(program, 1, &rig.device, NULL, NULL, NULL));
    cl_kernel again;
    ASSERT_CL(clCreateKernelsInProgram(program, 1, &again, NULL));
    cl_event event = enqueue_fill(rig.queue, rig.a, 0);
    ASSERT_CL(clRetainEvent(event));
    wait_and_release(event);

    strict_gpu_counters seen = gpu->counters(1);
    ck_assert_int_eq(seen.source_builds, 1);
    ck_assert_int_eq(seen.binary_builds, 1);
    ck_assert_int_eq(seen.live_contexts, 1);
    ck_assert_int_eq(seen.live_queues, 2);
    ck_assert_int_eq(seen.live_buffers, 2);
    ck_assert_int_eq(seen.live_programs, 1);
    ck_assert_int_eq(seen.live_kernels, 2);
    ck_assert_int_eq(seen.live_events, 1);
    ck_assert_int_eq(strict_gpu_live_objects(gpu->counters(0)), 0);
    ASSERT_CL(clReleaseEvent(event));
    ASSERT_CL(clReleaseKernel(again));
    ASSERT_CL(clReleaseKernel(kernel));
    ASSERT_CL(clReleaseProgram(program));
    close_rig(rig);
}
END_TEST

void add_device_tests(TCase *test_case)
{
    tcase_add_test(test_case, devices_are_discrete_gpus);
    tcase_add_test(test_case, a_device_can_stay_a_cpu);
    tcase_add_test(test_case, float64_can_be_taken_away);
    tcase_add_loop_test(test_case, line_directives_can_be_ignored, 0, 3);
    tcase_add_test(test_case, launches_keep_to_the_limits);
    tcase_add_test(test_case, builds_and_objects_are_counted);
}
