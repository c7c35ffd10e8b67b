/* A command that fails on a device. */
#include "driver.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static void count_loss(void *count, d0_status status, const char *message)
{
    *(atomic_int *)count += status == D0_ERR_DEVICE_LOST && strstr(message, "CL_OUT_OF_RESOURCES");
}

/* Holds the devices, so that what is launched next is queued before the failure. */
static void doom(struct job job, int device)
{
    ck_assert_int_eq(sum_of(job, job.x), RAMP_SUM(ELEMENTS));
    start_counting(job);
    gpu->hold(STRICT_GPU_ALL);
    gpu->fail_command(device, 1, CL_OUT_OF_RESOURCES);
}

START_TEST(a_failed_command_reaches_all_that_depends_on_it)
{
    const int victim = _i;
    struct job job = open_job("0,1");
    static atomic_int losses;
    d0_event *failed;
    d0_event *dependant;
    losses = 0;
    doom(job, victim);
    d0_array *y = add(job, job.x, 1, &failed);
    d0_array *z = add(job, y, 1, &dependant);
    d0_array *sum = reduce(job, z, D0_AXIS_ALL);
    ASSERT_OK(d0_event_on_done(dependant, count_loss, &losses));
    gpu->resume(STRICT_GPU_ALL);

    int32_t values[ELEMENTS];
    int64_t total;
    bool done = false;
    ASSERT_LOST(d0_array_read(sum, &total, sizeof total));
    ASSERT_LOST(d0_event_wait(failed, D0_FOREVER));
    ASSERT_LOST(d0_event_wait(dependant, D0_FOREVER));
    ASSERT_LOST(d0_event_poll(&done, dependant));
    ck_assert(done);
    for (int again = 0; again < 2; again++) {
        ASSERT_LOST(d0_array_read(y, values, sizeof values));
        ASSERT_LOST(d0_array_wait(z, D0_FOREVER));
    }
    ASSERT_LOST(d0_runtime_wait(job.runtime, D0_FOREVER));
    ck_assert_int_eq(losses, 1);
    ck_assert(is_lost(job.runtime, victim) && !is_lost(job.runtime, 1 - victim));
    close_runtime(job.runtime);
}
END_TEST

enum { BY_WRITE, BY_FILL, BY_LAUNCH, WAYS_TO_OVERWRITE };

START_TEST(overwriting_clears_a_failure_on_the_survivor)
{
    struct job job = open_job("0,1");
    doom(job, 1);
    d0_array *y = add(job, job.x, 1, NULL);
    gpu->resume(STRICT_GPU_ALL);
    ASSERT_LOST(d0_runtime_wait(job.runtime, D0_FOREVER));
    start_counting(job);

    int32_t *values = ramp_values(ELEMENTS, 0);
    ASSERT_OK(d0_array_write_rows(y, 0, ROWS - 1, values, sizeof(int32_t[ROWS - 1][COLUMNS])));
    ASSERT_LOST(d0_array_read(y, values, d0_array_bytes(y)));
    free(values);

    int64_t expected = RAMP_SUM(ELEMENTS);
    if (_i == BY_WRITE) {
        values = ramp_values(ELEMENTS, 0);
        ASSERT_OK(d0_array_write(y, values, d0_array_bytes(y)));
        free(values);
    } else if (_i == BY_FILL) {
        ASSERT_OK(d0_array_fill(y, &(int32_t){3}));
        expected = 3 * ELEMENTS;
    } else {
        ASSERT_OK(
            d0_launch(make_kernel(job.runtime, D0_ELEMENT, "y = x;"),
                      D0_ARGS(d0_out("y", y), d0_in("x", make_ramp(job.runtime, ROWS, COLUMNS)))));
    }
    ck_assert_int_eq(sum_of(job, y), expected);
    ck_assert_int_eq(COUNTER(1, commands), 0);
    d0_runtime_close(&job.runtime);
}
END_TEST

START_TEST(losing_the_only_device_fails_everything_and_hangs_nothing)
{
    struct job job = open_job("0");
    doom(job, 0);
    d0_array *y = job.x;
    for (int i = 0; i < 100; i++)
        y = add(job, y, 1, NULL);
    gpu->resume(STRICT_GPU_ALL);
    ASSERT_LOST(d0_array_wait(y, D0_FOREVER));
    d0_status status = try_add(&y, job, job.x, 1, NULL);
    ASSERT_LOST(status ? status : d0_array_wait(y, D0_FOREVER));
    d0_runtime_close(&job.runtime);
    ck_assert_ptr_null(job.runtime);
}
END_TEST

/* The probe has a kernel and a read. */
START_TEST(a_device_that_fails_while_finding_a_type_is_lost_and_another_is_asked)
{
    d0_options options = options_for("0,1");
    options.flags = D0_NO_DISK_CACHE;
    struct job job = open_job_with(options);
    d0_type type;
    d0_shape shape;
    gpu->fail_command(0, 1 + _i, CL_OUT_OF_RESOURCES);
    ASSERT_OK(d0_describe_result(&type, &shape, job.add, 0, D0_AXIS_ALL,
                                 D0_ARGS(d0_in("x", job.x), d0_i32("k", 1))));
    ck_assert_int_eq(type, D0_I32);
    ASSERT_LOST(d0_array_wait(job.x, D0_FOREVER));
    close_runtime(job.runtime);
}
END_TEST

/* Left in the queue would be the upload before the kernel, or the marker that tries the device. */
START_TEST(a_refused_flush_after_a_refused_kernel_strands_no_command)
{
    struct job job = open_job("0");
    d0_array *taken;
    start_counting(job);
    gpu->fail_call(0, "clEnqueueNDRangeKernel", 1, _i ? CL_OUT_OF_RESOURCES : -9999);
    refuse_next_flush();
    ASSERT_OK(d0_array_take(&taken, job.x, (const int64_t[]){1, 0}, 2));
    ASSERT_FAILS(d0_runtime_wait(job.runtime, D0_FOREVER), _i ? D0_ERR_DRIVER : D0_ERR_DEVICE_LOST,
                 "clEnqueueNDRangeKernel");
    ck_assert_int_eq(TOTAL(unfinished_commands), 0);
    close_runtime(job.runtime);
}
END_TEST

void add_loss_tests(TCase *test_case)
{
    tcase_add_loop_test(test_case, a_refused_flush_after_a_refused_kernel_strands_no_command, 0, 2);
    tcase_add_loop_test(
        test_case, a_device_that_fails_while_finding_a_type_is_lost_and_another_is_asked, 0, 2);
    tcase_add_loop_test(test_case, a_failed_command_reaches_all_that_depends_on_it, 0, 2);
    tcase_add_loop_test(test_case, overwriting_clears_a_failure_on_the_survivor, 0,
                        WAYS_TO_OVERWRITE);
    tcase_add_test(test_case, losing_the_only_device_fails_everything_and_hangs_nothing);
}
