/* How a lane waits for its device. */
#include "job.h"

#include <stdlib.h>
#include <sys/resource.h>

/* Leaves a launch in the queue of the held device. */
static d0_array *add_held(struct job job)
{
    assert_ramp(add(job, job.x, 1, NULL), 1);
    start_counting(job);
    gpu->hold(0);
    return add(job, job.x, 1, NULL);
}

START_TEST(a_waiting_lane_starts_new_tasks_and_does_not_block)
{
    struct job job = open_job("0");
    d0_array *y = add_held(job);
    for (int launched = 1; launched < 4; launched++) {
        /* Only a lane that sleeps between polls flushes again. */
        const int64_t flushes = TOTAL(empty_flushes);
        EVENTUALLY(TOTAL(kernels_flushed) == launched && TOTAL(empty_flushes) > flushes);
        y = add(job, y, 1, NULL);
    }
    ck_assert_int_eq(TOTAL(blocked_waits), 0);
    gpu->resume(0);
    assert_ramp(y, 4);
    close_runtime(job.runtime);
}
END_TEST

START_TEST(a_cpu_is_left_to_its_driver)
{
    gpu->set_traits(0, (strict_gpu_traits){.cpu = true});
    d0_options options = options_for("0");
    options.kernel_shape = D0_KERNEL_SHAPE_GPU;
    struct job job = open_job_with(options);
    d0_array *y = add_held(job);
    EVENTUALLY(TOTAL(blocked_waits) == 1);
    ck_assert_int_eq(TOTAL(empty_flushes), 0);
    gpu->resume(0);
    assert_ramp(y, 1);
    close_runtime(job.runtime);
}
END_TEST

START_TEST(a_refused_flush_is_made_up_for)
{
    struct job job = open_job("0");
    assert_ramp(add(job, job.x, 1, NULL), 1);
    start_counting(job);
    gpu->fail_call(0, "clFlush", 1, CL_OUT_OF_RESOURCES);
    assert_ramp(add(job, job.x, 2, NULL), 2);
    ck_assert_int_eq(TOTAL(faults), 1);
    ck_assert_int_eq(TOTAL(blocked_waits), 0);
    close_runtime(job.runtime);
}
END_TEST

START_TEST(a_queue_that_seems_dead_is_asked_for_the_outcome)
{
    struct job job = open_job("0");
    d0_array *y = add_held(job);
    EVENTUALLY(TOTAL(empty_flushes) > 0);
    gpu->fail_call(0, "clFlush", 1, CL_OUT_OF_RESOURCES);
    EVENTUALLY(TOTAL(blocked_waits) == 1);
    ck_assert_int_eq(TOTAL(faults), 1);
    gpu->resume(0);
    assert_ramp(y, 1);
    close_runtime(job.runtime);
}
END_TEST

START_TEST(a_failure_that_only_the_wait_reports_loses_the_device)
{
    struct job job = open_job("0");
    d0_array *y = add_held(job);
    gpu->fail_call(0, "clWaitForEvents", 1, CL_OUT_OF_RESOURCES);
    gpu->resume(0);
    ASSERT_FAILS(d0_array_wait(y, D0_FOREVER), D0_ERR_DEVICE_LOST, "CL_OUT_OF_RESOURCES");
    d0_runtime_close(&job.runtime);
}
END_TEST

static int64_t sleeps(void)
{
    struct rusage usage;
    ck_assert_int_eq(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_nvcsw;
}

/* A lane that spins would poll hundreds of times for each sleep in the process, this thread's naps
 * included. One that dozes asks for a state and flushes once. */
static bool lanes_doze(void)
{
    const int64_t sleeps_before = sleeps();
    const int64_t polls_before = TOTAL(polls);
    EVENTUALLY(TOTAL(polls) >= polls_before + 100);
    const int64_t polls = TOTAL(polls) - polls_before;
    return polls <= 4 * (sleeps() - sleeps_before);
}

enum { LAUNCH, PINNED_COPY, LOOP, KINDS_OF_WORK };

START_TEST(long_work_is_awaited_asleep)
{
    enum { TALL = 20000, STEPS = 20 };
    const int kind = _i / 2;
    struct job job = open_job(_i % 2 ? "0,1" : "0");
    const d0_arg in_place[] = {d0_in("x", job.x), d0_i32("k", 1), d0_out("d0_result", job.x)};
    int32_t *host = ramp_values(TALL * COLUMNS, 0);
    d0_array *borrowed;
    ASSERT_OK(d0_array_borrow(&borrowed, job.runtime, D0_I32, D0_SHAPE(TALL, COLUMNS), D0_SPLIT,
                              host, D0_READ, NULL, NULL));
    d0_array *result = kind == PINNED_COPY ? make_ramp(job.runtime, TALL, COLUMNS) : job.x;
    d0_loop *loop;
    ASSERT_OK(d0_loop_begin(&loop, job.runtime));
    ASSERT_OK(d0_launch(job.add, d0_args_of(in_place, COUNT_OF(in_place))));
    ASSERT_OK(d0_loop_end(loop));
    ASSERT_OK(d0_loop_run(loop, STEPS, NULL, NULL));
    start_counting(job);
    gpu->hold(0);
    if (kind == LAUNCH)
        ASSERT_OK(d0_launch(job.add, d0_args_of(in_place, COUNT_OF(in_place))));
    else if (kind == PINNED_COPY)
        result = add(job, borrowed, 0, NULL);
    else
        ASSERT_OK(d0_loop_run(loop, STEPS, NULL, NULL));
    EVENTUALLY(COUNTER(0, empty_flushes) > 0);
    /* Each wait begins with a short spin. */
    for (int tries = 0; !lanes_doze(); tries++)
        ck_assert_int_lt(tries, 100);
    ck_assert_int_eq(TOTAL(blocked_waits), 0);
    gpu->resume(0);
    assert_ramp(result, kind == LAUNCH ? STEPS + 1 : kind == LOOP ? 2 * STEPS : 0);
    close_runtime(job.runtime);
    free(host);
}
END_TEST

void add_waiting_tests(TCase *test_case)
{
    tcase_add_test(test_case, a_waiting_lane_starts_new_tasks_and_does_not_block);
    tcase_add_loop_test(test_case, long_work_is_awaited_asleep, 0, 2 * KINDS_OF_WORK);
    tcase_add_test(test_case, a_cpu_is_left_to_its_driver);
    tcase_add_test(test_case, a_refused_flush_is_made_up_for);
    tcase_add_test(test_case, a_queue_that_seems_dead_is_asked_for_the_outcome);
    tcase_add_test(test_case, a_failure_that_only_the_wait_reports_loses_the_device);
}
