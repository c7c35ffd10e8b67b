/* Devices that fail while the runtime opens. */
#include "driver.h"

#include <string.h>

static const struct {
    const char *function;
    int nth;
} steps[] = {{"clGetDeviceInfo", 1},
             {"clCreateContext", 1},
             {"clCreateCommandQueue", 1},
             {"clCreateCommandQueue", 2}};

static void assert_warned(const char *text)
{
    ck_assert_msg(strstr(warnings(), text), "the warnings are: %s", warnings());
}

START_TEST(a_listed_device_that_cannot_start_keeps_its_index_and_gets_no_work)
{
    const int victim = _i % 2;
    gpu->fail_call(victim, steps[_i / 2].function, steps[_i / 2].nth, CL_OUT_OF_RESOURCES);
    struct job job = open_job("0,1,2");
    ck_assert_int_eq(d0_runtime_device_count(job.runtime), 3);
    ck_assert(is_lost(job.runtime, victim));
    ck_assert_int_eq(rows_held(job.x, 1 - victim), ROWS / 2);
    ck_assert_int_eq(COUNTER(3, live_contexts), 0);

    double weights[] = {3, 3, 1};
    ASSERT_OK(d0_runtime_set_weights(job.runtime, weights, 3));
    d0_array *x = make_ramp(job.runtime, ROWS, COLUMNS);
    ck_assert_int_eq(rows_held(x, 1 - victim), ROWS / 4 * 3);
    ck_assert_int_eq(rows_held(x, 2), ROWS / 4);
    ck_assert_int_eq(sum_of(job, x), RAMP_SUM(ELEMENTS));

    weights[1 - victim] = weights[2] = 0;
    ASSERT_OK(d0_runtime_set_weights(job.runtime, weights, 3));
    assert_ramp(make_ramp(job.runtime, ROWS, COLUMNS), 0);
    ck_assert_int_eq(COUNTER(victim, commands), 0);
    close_runtime(job.runtime);
    assert_warned(victim ? "device 1 (" : "device 0 (");
    assert_warned("skipped");
    assert_warned(steps[_i / 2].function);
    assert_warned("CL_OUT_OF_RESOURCES");
}
END_TEST

START_TEST(a_message_gives_the_index_in_the_machine_too)
{
    gpu->fail_call(3, "clCreateContext", 1, CL_OUT_OF_RESOURCES);
    close_runtime(open_job("2,3").runtime);
    assert_warned("device 1 (");
    assert_warned("; the machine's 3)");
}
END_TEST

START_TEST(the_automatic_choice_goes_on_without_it)
{
    gpu->fail_call(1, steps[_i].function, steps[_i].nth, CL_OUT_OF_RESOURCES);
    struct job job = open_job("auto");
    ck_assert_int_eq(devices_with_rows(job.x), DEVICES - 1);
    assert_ramp(job.x, 0);
    close_runtime(job.runtime);
    assert_warned("CL_OUT_OF_RESOURCES");
}
END_TEST

START_TEST(if_none_starts_the_error_gives_each_cause)
{
    const d0_options options = options_for("0,1");
    d0_runtime *runtime;
    refuse_contexts(0, CL_DEVICE_NOT_AVAILABLE);
    gpu->fail_call(1, "clCreateCommandQueue", 1, CL_OUT_OF_RESOURCES);
    ASSERT_FAILS(d0_runtime_open(&runtime, &options), D0_ERR_NO_DEVICE, "device 0", "device 1",
                 "clCreateContext", "CL_DEVICE_NOT_AVAILABLE", "CL_OUT_OF_RESOURCES");
    ck_assert_ptr_null(runtime);
}
END_TEST

START_TEST(losing_the_last_device_after_a_skipped_one_hangs_nothing)
{
    refuse_contexts(0, CL_OUT_OF_RESOURCES);
    struct job job = open_job("0,1");
    cl_command_queue queue;
    int32_t values[ELEMENTS] = {0};
    ASSERT_LOST(d0_runtime_queue(&queue, job.runtime, 0));
    lose_device(job, 1);
    ASSERT_LOST(d0_array_read(job.x, values, sizeof values));
    d0_status status = d0_array_write(job.x, values, sizeof values);
    ASSERT_LOST(status ? status : d0_array_wait(job.x, D0_FOREVER));
    status = d0_array_fill(job.x, values);
    ASSERT_LOST(status ? status : d0_array_wait(job.x, D0_FOREVER));
    d0_array *y;
    ASSERT_LOST(try_add(&y, job, job.x, 1, NULL));
    d0_runtime_close(&job.runtime);
}
END_TEST

/* A device without a description has limits of 0, which must not be taken for the cause. */
START_TEST(with_no_survivor_the_error_is_the_loss)
{
    gpu->fail_call(0, "clGetDeviceInfo", 1, CL_OUT_OF_RESOURCES);
    struct job job = open_job("0,1");
    d0_array *front, *back;
    ASSERT_OK(d0_array_view_rows(&front, job.x, 0, ROWS - 1));
    ASSERT_OK(d0_array_view_rows(&back, job.x, 1, ROWS - 1));
    lose_device(job, 1);
    const d0_status status = d0_array_copy(front, back);
    ASSERT_LOST(status ? status : d0_array_wait(front, D0_FOREVER));
    d0_runtime_close(&job.runtime);
}
END_TEST

void add_start_tests(TCase *test_case)
{
    tcase_add_loop_test(test_case,
                        a_listed_device_that_cannot_start_keeps_its_index_and_gets_no_work, 0,
                        2 * COUNT_OF(steps));
    tcase_add_test(test_case, a_message_gives_the_index_in_the_machine_too);
    tcase_add_loop_test(test_case, the_automatic_choice_goes_on_without_it, 0, 2);
    tcase_add_test(test_case, if_none_starts_the_error_gives_each_cause);
    tcase_add_test(test_case, losing_the_last_device_after_a_skipped_one_hangs_nothing);
    tcase_add_test(test_case, with_no_survivor_the_error_is_the_loss);
}
