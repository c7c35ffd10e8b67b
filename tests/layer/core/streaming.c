/* Streaming, as the simulated GPUs count it. */
#include "job.h"
#include "shelf.h"

#include <stdlib.h>

enum { LIMIT = 256 << 10, TALL = 12000, TALL_BYTES = TALL * COLUMNS * sizeof(int32_t) };

static struct job open_limited_job(const char *devices)
{
    d0_options options = options_for(devices);
    options.memory_limit = LIMIT;
    return open_job_with(options);
}

START_TEST(the_devices_stay_within_the_limit)
{
    struct job job = open_limited_job("0,1");
    d0_array *x = make_ramp(job.runtime, TALL, COLUMNS);
    for (int pass = 0; pass < 3; pass++)
        x = add(job, x, 1, NULL);
    reduce(job, x, D0_AXIS_0);
    reduce(job, x, D0_AXIS_ROWS);
    ck_assert_int_eq(sum_of(job, x), RAMP_SUM(TALL * COLUMNS) + 3 * TALL * COLUMNS);
    for (int device = 0; device < 2; device++) {
        ck_assert_int_le(gpu->counters(device).peak_bytes, LIMIT);
        ck_assert_int_gt(gpu->counters(device).kernels_run, 10);
    }
    close_runtime(job.runtime);
}
END_TEST

START_TEST(a_later_pass_moves_only_what_does_not_fit)
{
    struct job job = open_limited_job("0");
    d0_array *x = make_ramp(job.runtime, TALL, COLUMNS);
    start_counting(job);
    ck_assert_int_eq(sum_of(job, x), RAMP_SUM(TALL * COLUMNS));
    ck_assert_int_le(TOTAL(bytes_to_device), TALL_BYTES - LIMIT / 2);
    ck_assert_int_ge(TOTAL(bytes_to_device), TALL_BYTES - LIMIT);
    ck_assert_int_eq(TOTAL(bytes_from_device), sizeof(int64_t));
    close_runtime(job.runtime);
}
END_TEST

static d0_status raise_and_zero(void *context, int64_t first_row, int64_t rows, void *data)
{
    (void)first_row;
    for (int64_t i = 0; i < rows * COLUMNS; i++)
        ((int32_t *)data)[i] = 0;
    tally_raise(context);
    return D0_OK;
}

START_TEST(the_next_window_is_read_before_the_first_is_computed)
{
    struct job job = open_limited_job("0");
    tally calls = TALLY_INIT;
    d0_backing backing = {sizeof backing, raise_and_zero, .context = &calls,
                          .flags = D0_STREAM_ONLY};
    d0_array *x = backed_array(job.runtime, D0_I32, D0_SHAPE(TALL, COLUMNS), backing);
    sum_of(job, job.x);
    gpu->hold(0);
    d0_array *sum = reduce(job, x, D0_AXIS_ALL);
    tally_await(&calls, 2);
    gpu->resume(0);
    ASSERT_VALUES(sum, int64_t, 0);
    close_runtime(job.runtime);
}
END_TEST

START_TEST(a_pass_that_loses_a_device_fails_and_the_next_is_right)
{
    const d0_shape shape = D0_SHAPE(TALL, COLUMNS);
    int32_t *values = ramp_values(TALL * COLUMNS, 0);
    shelf store = shelf_of(values, D0_I32, shape);
    struct job job = open_limited_job("0,1");
    d0_array *x = backed_array(job.runtime, D0_I32, shape, backing_of(&store, 0));
    gpu->fail_command(1, 1 + 17 * _i, CL_OUT_OF_RESOURCES);
    ASSERT_FAILS(d0_array_wait(add(job, x, 1, NULL), D0_FOREVER), D0_ERR_DEVICE_LOST, "device 1");
    ASSERT_FAILS(d0_runtime_wait(job.runtime, D0_FOREVER), D0_ERR_DEVICE_LOST, "device 1");
    assert_ramp(add(job, x, 1, NULL), 1);
    ck_assert_int_eq(sum_of(job, x), RAMP_SUM(TALL * COLUMNS));
    close_runtime(job.runtime);
    free(values);
}
END_TEST

void add_streaming_tests(TCase *test_case)
{
    tcase_add_test(test_case, the_devices_stay_within_the_limit);
    tcase_add_test(test_case, a_later_pass_moves_only_what_does_not_fit);
    tcase_add_test(test_case, the_next_window_is_read_before_the_first_is_computed);
    tcase_add_loop_test(test_case, a_pass_that_loses_a_device_fails_and_the_next_is_right, 0, 4);
}
