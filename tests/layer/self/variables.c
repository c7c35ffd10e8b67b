/* The STRICT_GPU_* variables. These tests load the layer themselves, once those are set. */
#include "rig.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Runs `body` as a process that ends with status 0 if left alone, and checks how it did end. */
static void assert_process(void (*body)(void), int expected_status, const char *expected_text)
{
    FILE *errors = tmpfile();
    ck_assert_ptr_nonnull(errors);
    pid_t child = check_fork();
    if (child == 0) {
        dup2(fileno(errors), STDERR_FILENO);
        body();
        exit(EXIT_SUCCESS);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    char text[2048] = "";
    rewind(errors);
    text[fread(text, 1, sizeof text - 1, errors)] = '\0';
    fclose(errors);
    ck_assert_msg(WIFEXITED(status) && WEXITSTATUS(status) == expected_status, "status %#x: %s",
                  status, text);
    ck_assert_msg(strstr(text, expected_text), "\"%s\" is not in: %s", expected_text, text);
}

static void behave(void)
{
    struct rig rig = open_rig(1);
    last_item(rig.queue, rig.a);
    close_rig(rig);
}

static void leak(void)
{
    struct rig rig = open_rig(0);
    make_buffer(rig, CL_MEM_READ_WRITE, 8, NULL);
    close_rig(rig);
}

static void violate(void)
{
    struct rig rig = open_rig(0);
    try_buffer(rig, 0);
    close_rig(rig);
}

START_TEST(the_exit_status_tells_of_leaks_and_violations)
{
    assert_process(violate, EXIT_SUCCESS, "violation in clCreateBuffer");
    setenv("STRICT_GPU_CHECK_AT_EXIT", "1", 1);
    assert_process(leak, STRICT_GPU_EXIT_STATUS, "buffers=1");
    assert_process(violate, STRICT_GPU_EXIT_STATUS, "violations=1");
    setenv("STRICT_GPU_REPORT", "1", 1);
    assert_process(behave, EXIT_SUCCESS, "bytes_from_device=4 ");
}
END_TEST

static const char *const bad_settings[][2] = {
    {"STRICT_GPU_MEMORY", "12Q"},
    {"STRICT_GPU_MAX_BUFFER", "-1"},
    {"STRICT_GPU_NO_FP64", "0,"},
    {"STRICT_GPU_FAIL_CODE", "5"},
    {"STRICT_GPU_FAIL_FUNCTION", "clFlsh"},
    {"STRICT_GPU_SPEED", "0.5,"},
    {"STRICT_GPU_LATENCY", "-3"},
    {"STRICT_GPU_PLATFORM", "0,4"},
    {"STRICT_GPU_UUID", "1.5"},
    {"STRICT_GPU_PCI", "amd=0:100:0.0"},
    {"STRICT_GPU_PCI", "intel=0:1:0.0"},
};

START_TEST(a_bad_value_ends_the_process)
{
    setenv(bad_settings[_i][0], bad_settings[_i][1], 1);
    assert_process(behave, STRICT_GPU_EXIT_STATUS, bad_settings[_i][0]);
}
END_TEST

START_TEST(variables_set_traits)
{
    setenv("STRICT_GPU_MEMORY", "3M", 1);
    setenv("STRICT_GPU_MAX_BUFFER", "2K", 1);
    setenv("STRICT_GPU_NO_FP64", "all", 1);
    setenv("STRICT_GPU_CPU", "1,5", 1);
    static const cl_device_info keys[] = {CL_DEVICE_GLOBAL_MEM_SIZE, CL_DEVICE_MAX_MEM_ALLOC_SIZE,
                                          CL_DEVICE_DOUBLE_FP_CONFIG, CL_DEVICE_TYPE};
    static const cl_ulong expected[] = {3145728, 2048, 0, CL_DEVICE_TYPE_GPU};
    for (int i = 0; i < 4; i++) {
        cl_ulong value;
        ASSERT_CL(clGetDeviceInfo(device_at(0), keys[i], sizeof value, &value, NULL));
        ck_assert_uint_eq(value, expected[i]);
        ASSERT_CL(clGetDeviceInfo(device_at(1), keys[i], sizeof value, &value, NULL));
        ck_assert_uint_ne(value, expected[i]);
    }
}
END_TEST

START_TEST(variables_plan_failures)
{
    setenv("STRICT_GPU_FAIL_FUNCTION", "clFlush", 1);
    setenv("STRICT_GPU_FAIL_CALL", "2", 1);
    setenv("STRICT_GPU_FAIL_COMMAND", "1", 1);
    setenv("STRICT_GPU_FAIL_DEVICE", "1", 1);
    setenv("STRICT_GPU_FAIL_CODE", "-36", 1);
    for (int device = 0; device < 2; device++) {
        struct rig rig = open_rig(device);
        cl_event event = enqueue_fill(rig.queue, rig.a, 1);
        ASSERT_CL(clFlush(rig.queue));
        ck_assert_int_eq(clFlush(rig.queue), device ? -36 : CL_SUCCESS);
        ASSERT_CL(clFinish(rig.queue));
        ck_assert_int_eq(status_of(event), device ? -36 : CL_COMPLETE);
        ASSERT_CL(clReleaseEvent(event));
        close_rig(rig);
    }
}
END_TEST

static void CL_CALLBACK call_in_again(cl_mem buffer, void *count)
{
    (void)buffer;
    *(int *)count += first_platform() != NULL;
}

START_TEST(serial_mode_simulates_nothing)
{
    setenv("STRICT_GPU_SERIAL", "1", 1);
    ck_assert_ptr_null(strict_gpu_find());
    cl_uint cpus;
    ASSERT_CL(clGetDeviceIDs(first_platform(), CL_DEVICE_TYPE_CPU, 0, NULL, &cpus));
    ck_assert_uint_eq(cpus, DEVICES);
    count_up_on_threads();

    struct rig rig = open_rig(0);
    int destroyed = 0;
    static char lent[256];
    cl_mem buffer = clCreateBuffer(rig.context, CL_MEM_USE_HOST_PTR, sizeof lent, lent, NULL);
    ASSERT_CL(clSetMemObjectDestructorCallback(buffer, call_in_again, &destroyed));
    ASSERT_CL(clReleaseMemObject(buffer));
    close_rig(rig);
    ck_assert_int_eq(destroyed, 1);
}
END_TEST

START_TEST(without_the_layer_there_is_no_control)
{
    unsetenv("OPENCL_LAYERS");
    ck_assert_ptr_null(strict_gpu_find());
}
END_TEST

void add_variable_tests(TCase *test_case)
{
    tcase_add_test(test_case, the_exit_status_tells_of_leaks_and_violations);
    tcase_add_loop_test(test_case, a_bad_value_ends_the_process, 0,
                        sizeof bad_settings / sizeof *bad_settings);
    tcase_add_test(test_case, variables_set_traits);
    tcase_add_test(test_case, variables_plan_failures);
    tcase_add_test(test_case, serial_mode_simulates_nothing);
    tcase_add_test(test_case, without_the_layer_there_is_no_control);
}
