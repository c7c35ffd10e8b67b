/* Listing and choosing devices, on a machine that PoCL shows as two. They are CPUs, or simulated
 * GPUs under the strict layer. */
#include "core.h"

#include <stdlib.h>
#include <string.h>

static d0_device_info describe(d0_runtime *runtime, int device)
{
    d0_device_info info = D0_INIT(d0_device_info);
    ASSERT_OK(runtime ? d0_runtime_describe(&info, runtime, device)
                      : d0_device_describe(&info, device));
    return info;
}

static void show_two_devices(void)
{
    setenv("POCL_DEVICES", "pthread pthread", 1);
    int count;
    ASSERT_OK(d0_device_count(&count));
    ck_assert_int_eq(count, 2);
}

static d0_runtime *open_by_variable(const char *devices)
{
    setenv("DIM0_DEVICES", devices, 1);
    d0_runtime *runtime;
    ASSERT_OK(d0_runtime_open(&runtime, NULL));
    return runtime;
}

START_TEST(a_description_is_the_drivers)
{
    show_two_devices();
    cl_platform_id platform;
    cl_device_id ids[2];
    ck_assert_int_eq(clGetPlatformIDs(1, &platform, NULL), CL_SUCCESS);
    ck_assert_int_eq(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 2, ids, NULL), CL_SUCCESS);
    char name[256];
    cl_uint units;
    cl_ulong memory, max_buffer, local_memory;
    size_t group;
    cl_device_type type;
    cl_int code = clGetDeviceInfo(ids[1], CL_DEVICE_NAME, sizeof name, name, NULL);
    code |= clGetDeviceInfo(ids[1], CL_DEVICE_TYPE, sizeof type, &type, NULL);
    code |= clGetDeviceInfo(ids[1], CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL);
    code |= clGetDeviceInfo(ids[1], CL_DEVICE_GLOBAL_MEM_SIZE, sizeof memory, &memory, NULL);
    code |= clGetDeviceInfo(ids[1], CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof memory, &max_buffer, NULL);
    code |= clGetDeviceInfo(ids[1], CL_DEVICE_LOCAL_MEM_SIZE, sizeof memory, &local_memory, NULL);
    code |= clGetDeviceInfo(ids[1], CL_DEVICE_MAX_WORK_GROUP_SIZE, sizeof group, &group, NULL);
    ck_assert_int_eq(code, CL_SUCCESS);

    d0_device_info info = describe(NULL, 1);
    ck_assert_int_eq(strncmp(info.name, name, sizeof info.name - 1), 0);
    ck_assert(*info.vendor && *info.platform && *info.driver);
    ck_assert_int_eq(info.index, 1);
    ck_assert_int_eq(info.duplicate_of, -1);
    ck_assert_int_eq(info.kind, type & CL_DEVICE_TYPE_GPU ? D0_DEVICE_GPU : D0_DEVICE_CPU);
    ck_assert_int_eq(info.compute_units, units);
    ck_assert_uint_eq(info.memory, memory);
    ck_assert_uint_eq(info.max_buffer, max_buffer);
    ck_assert_uint_eq(info.local_memory, local_memory);
    ck_assert_uint_eq(info.max_work_group, group);
    ck_assert(info.float64);
    ck_assert_int_eq(info.shares_host_memory, info.kind == D0_DEVICE_CPU);
    ASSERT_FAILS(d0_device_describe(&info, 2), D0_ERR_ARGUMENT, "device 2");
    ASSERT_FAILS(d0_device_describe(&info, -1), D0_ERR_ARGUMENT, "device -1");
}
END_TEST

static const struct {
    const char *devices;
    int count;
    int indices[MAX_DEVICES];
    int rows_of_24[MAX_DEVICES];
} selections[] = {
    {"auto", 2, {0, 1}, {12, 12}},   {"", 2, {0, 1}, {12, 12}},
    {"all", 2, {0, 1}, {12, 12}},    {"1", 1, {1}, {24}},
    {"1,0", 2, {1, 0}, {12, 12}},    {"0,0,1,0", 4, {0, 0, 1, 0}, {6, 6, 6, 6}},
    {"0=3,1=1", 2, {0, 1}, {18, 6}}, {"1=0.5,0,1=0", 3, {1, 0, 1}, {8, 16, 0}},
};

START_TEST(a_device_string_picks_devices_and_weights)
{
    show_two_devices();
    for (int i = 0; i < COUNT_OF(selections); i++) {
        d0_runtime *runtime = open_by_variable(selections[i].devices);
        ck_assert_int_eq(d0_runtime_device_count(runtime), selections[i].count);
        d0_array *y = plus(counting_array(runtime, D0_SHAPE(24), 0), 1, NULL);
        for (int device = 0; device < selections[i].count; device++) {
            d0_device_info info = describe(runtime, device);
            ck_assert_int_eq(info.index, selections[i].indices[device]);
            ck_assert(!info.lost && !info.float64_only);
            ck_assert_int_eq(rows_held(y, device), selections[i].rows_of_24[device]);
        }
        assert_counts_from(y, 1);
        close_runtime(runtime);
    }
}
END_TEST

START_TEST(a_kind_is_picked_or_missed)
{
    show_two_devices();
    bool gpus = describe(NULL, 0).kind == D0_DEVICE_GPU;
    d0_runtime *runtime = open_by_variable(gpus ? "gpu" : "cpu");
    ck_assert_int_eq(d0_runtime_device_count(runtime), 2);
    ck_assert_ptr_null(d0_runtime_fallback(runtime));
    ck_assert_int_eq(describe(runtime, 1).kernel_shape,
                     gpus ? D0_KERNEL_SHAPE_GPU : D0_KERNEL_SHAPE_CPU);
    close_runtime(runtime);

    runtime = open_by_variable("auto");
    const char *fallback = d0_runtime_fallback(runtime);
    ck_assert(gpus ? fallback == NULL : fallback && strstr(fallback, "no GPU"));
    close_runtime(runtime);

    setenv("DIM0_DEVICES", gpus ? "cpu" : "gpu", 1);
    ASSERT_FAILS(d0_runtime_open(&runtime, NULL), D0_ERR_NO_DEVICE, gpus ? "the CPU" : "no GPU");
}
END_TEST

START_TEST(repeats_share_out_a_devices_memory)
{
    show_two_devices();
    d0_runtime *runtime = open_by_variable("0=2,0,1,0");
    ck_assert_uint_eq(describe(runtime, 1).memory, describe(NULL, 0).memory / 3);
    ck_assert_uint_eq(describe(runtime, 2).memory, describe(NULL, 1).memory);
    ck_assert_double_eq(describe(runtime, 0).weight, 2 * describe(runtime, 1).weight);
    close_runtime(runtime);
}
END_TEST

START_TEST(the_cpu_is_cut_into_sub_devices)
{
    /* Four compute units, whatever the machine has. The second name is that of PoCL 4 and later. */
    setenv("POCL_MAX_PTHREAD_COUNT", "4", 1);
    setenv("POCL_CPU_MAX_CU_COUNT", "4", 1);
    setenv("POCL_DEVICES", "pthread", 1);
    d0_runtime *runtime = open_by_variable("cpu/2");
    ck_assert_int_eq(d0_runtime_device_count(runtime), 2);
    ck_assert_int_eq(describe(runtime, 0).compute_units, 2);
    ck_assert_int_eq(describe(runtime, 1).compute_units, 2);
    d0_array *y = plus(counting_array(runtime, D0_SHAPE(100), 0), 1, NULL);
    ck_assert_int_eq(devices_with_rows(y), 2);
    ASSERT_VALUES(reduce_array(y, D0_SUM, D0_AXIS_ALL), int64_t, 5050);
    close_runtime(runtime);

    setenv("DIM0_DEVICES", "cpu/5", 1);
    ASSERT_FAILS(d0_runtime_open(&runtime, NULL), D0_ERR_ARGUMENT, "cpu/5", "compute units");
}
END_TEST

/* PoCL's other device runs each command inside the call that enqueues it. */
START_TEST(a_driver_that_blocks_works_too)
{
    setenv("POCL_DEVICES", "basic basic", 1);
    d0_runtime *runtime = open_by_variable("all");
    d0_array *y = plus(counting_array(runtime, D0_SHAPE(100), 0), 1, NULL);
    ck_assert_int_eq(devices_with_rows(y), 2);
    assert_counts_from(y, 1);
    close_runtime(runtime);
}
END_TEST

void add_devices_tests(Suite *suite)
{
    TCase *any = add_environment_case(suite, "devices", POCL_ONLY);
    tcase_add_test(any, a_description_is_the_drivers);
    tcase_add_test(any, a_device_string_picks_devices_and_weights);
    tcase_add_test(any, a_kind_is_picked_or_missed);
    tcase_add_test(any, repeats_share_out_a_devices_memory);

    TCase *cpu = add_environment_case(suite, "cpu devices", CPU_ONLY " " POCL_ONLY);
    tcase_add_test(cpu, the_cpu_is_cut_into_sub_devices);
    tcase_add_test(cpu, a_driver_that_blocks_works_too);
}
