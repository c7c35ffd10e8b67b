/* Calls that a driver refuses: which of them mean that the device is gone. */
#include "driver.h"

#include <stdlib.h>
#include <string.h>

static const struct {
    cl_int code;
    const char *name;
} deaths[] = {{CL_OUT_OF_RESOURCES, "CL_OUT_OF_RESOURCES"},
              {CL_INVALID_COMMAND_QUEUE, "CL_INVALID_COMMAND_QUEUE"},
              {-9999, "-9999"}};

static d0_status add_and_wait(d0_array **y, struct job job, d0_array *x)
{
    const d0_status status = try_add(y, job, x, 1, NULL);
    return status ? status : d0_array_wait(*y, D0_FOREVER);
}

static void assert_survivor_goes_on(struct job job, int victim)
{
    (void)d0_runtime_wait(job.runtime, D0_FOREVER);
    ck_assert(is_lost(job.runtime, victim) && !is_lost(job.runtime, 1 - victim));
    assert_ramp(add(job, make_ramp(job.runtime, ROWS, COLUMNS), 2, NULL), 2);
    close_runtime(job.runtime);
    ck_assert_msg(strstr(warnings(), "is lost"), "the warnings are: %s", warnings());
}

START_TEST(a_device_that_refuses_every_enqueue_is_lost)
{
    struct job job = open_job("0,1");
    d0_array *y;
    refuse_enqueues(1, deaths[_i].code);
    ASSERT_FAILS(add_and_wait(&y, job, job.x), D0_ERR_DEVICE_LOST, "device 1",
                 "clEnqueueNDRangeKernel", deaths[_i].name);
    assert_survivor_goes_on(job, 1);
}
END_TEST

START_TEST(so_is_one_whose_context_gives_no_buffers_either)
{
    struct job job = open_job("0,1");
    d0_array *y;
    refuse_enqueues(0, CL_OUT_OF_RESOURCES);
    refuse_buffers(0, CL_OUT_OF_RESOURCES);
    ASSERT_FAILS(add_and_wait(&y, job, job.x), D0_ERR_DEVICE_LOST, "device 0", "clCreateBuffer");
    assert_survivor_goes_on(job, 0);
}
END_TEST

START_TEST(a_refused_launch_fails_its_result_only)
{
    struct job job = open_job("0,1");
    const d0_status expected = _i ? D0_ERR_DRIVER : D0_ERR_MEMORY;
    gpu->fail_call(1, "clEnqueueNDRangeKernel", 1,
                   _i ? CL_OUT_OF_RESOURCES : CL_MEM_OBJECT_ALLOCATION_FAILURE);
    d0_array *y = add(job, job.x, 1, NULL);
    ASSERT_FAILS(d0_array_wait(y, D0_FOREVER), expected, "clEnqueueNDRangeKernel", "device 1",
                 _i ? "OUT_OF_RESOURCES" : "ALLOCATION_FAILURE");
    ck_assert_int_eq(d0_runtime_wait(job.runtime, D0_FOREVER), expected);
    ck_assert(!is_lost(job.runtime, 1));
    assert_ramp(add(job, job.x, 2, NULL), 2);
    close_runtime(job.runtime);
}
END_TEST

/* With device 0, and no disk cache, the first to fail is the probe for the type. */
START_TEST(a_device_that_can_build_nothing_is_left_out_of_the_launch)
{
    const int victim = _i % 2;
    d0_options options = options_for("0,1");
    options.flags = D0_NO_DISK_CACHE;
    struct job job = open_job_with(options);
    int32_t *values = ramp_values(ELEMENTS, 0);
    d0_array *x;
    d0_array *y;
    ASSERT_OK(d0_array_borrow(&x, job.runtime, D0_I32, D0_SHAPE(ROWS, COLUMNS), D0_SPLIT, values,
                              D0_READ, NULL, NULL));
    refuse_builds(victim, _i ? CL_BUILD_PROGRAM_FAILURE : CL_OUT_OF_RESOURCES);
    ASSERT_OK(d0_map(&y, job.add, D0_ARGS(d0_in("x", x), d0_i32("k", 1))));
    assert_ramp(y, 1);
    assert_survivor_goes_on(job, victim);
    ck_assert_msg(strstr(warnings(), "cannot build any"), "the warnings are: %s", warnings());
    free(values);
}
END_TEST

START_TEST(code_that_one_compiler_rejects_costs_no_device)
{
    d0_options options = options_for("0,1");
    options.flags = D0_NO_DISK_CACHE;
    struct job job = open_job_with(options);
    d0_array *y;
    gpu->fail_call(1, "clBuildProgram", 1, CL_BUILD_PROGRAM_FAILURE);
    ASSERT_FAILS(try_add(&y, job, job.x, 1, NULL), D0_ERR_COMPILE, "device 1");
    ck_assert_int_eq(count_survivors(job.runtime), 2);
    assert_ramp(job.x, 0);
    close_runtime(job.runtime);
}
END_TEST

START_TEST(the_last_device_keeps_its_rows_without_a_compiler)
{
    struct job job = open_job("0");
    d0_array *y;
    refuse_builds(0, CL_COMPILER_NOT_AVAILABLE);
    ASSERT_FAILS(try_add(&y, job, job.x, 1, NULL), D0_ERR_DRIVER, "CL_COMPILER_NOT_AVAILABLE");
    assert_ramp(job.x, 0);
    close_runtime(job.runtime);
}
END_TEST

void add_refusal_tests(TCase *test_case)
{
    tcase_add_loop_test(test_case, a_device_that_refuses_every_enqueue_is_lost, 0,
                        COUNT_OF(deaths));
    tcase_add_test(test_case, so_is_one_whose_context_gives_no_buffers_either);
    tcase_add_loop_test(test_case, a_refused_launch_fails_its_result_only, 0, 2);
    tcase_add_loop_test(test_case, a_device_that_can_build_nothing_is_left_out_of_the_launch, 0, 2);
    tcase_add_test(test_case, code_that_one_compiler_rejects_costs_no_device);
    tcase_add_test(test_case, the_last_device_keeps_its_rows_without_a_compiler);
}
