/* What happens while a device is held: a call that waited for it would never return. */
#include "job.h"

#include <pthread.h>
#include <stdatomic.h>

/* Time for something that must not happen to show. */
enum { GRACE_MILLISECONDS = 50 };

static bool is_done(d0_event *event)
{
    bool done;
    ASSERT_OK(d0_event_poll(&done, event));
    return done;
}

static void count_success(void *count, d0_status status, const char *message)
{
    *(atomic_int *)count += status == D0_OK && !*message;
}

START_TEST(launches_return_and_waits_time_out)
{
    struct job job = open_job(_i ? "0,1" : "0");
    atomic_int successes = 0;
    d0_event *event;
    gpu->hold(STRICT_GPU_ALL);
    d0_array *y = add(job, add(job, job.x, 1, NULL), 2, &event);
    d0_array *sum = reduce(job, y, D0_AXIS_ALL);
    ASSERT_OK(d0_event_on_done(event, count_success, &successes));

    ck_assert_int_eq(d0_event_wait(event, 0), D0_ERR_TIMEOUT);
    ck_assert_int_eq(d0_event_wait(event, 0.02), D0_ERR_TIMEOUT);
    ck_assert_int_eq(d0_array_wait(sum, 0.02), D0_ERR_TIMEOUT);
    ck_assert_int_eq(d0_runtime_wait(job.runtime, 0.02), D0_ERR_TIMEOUT);
    ck_assert(!is_done(event));
    ck_assert_int_eq(successes, 0);

    gpu->resume(STRICT_GPU_ALL);
    EVENTUALLY(is_done(event));
    EVENTUALLY(atomic_load(&successes) == 1);
    assert_ramp(y, 3);
    ASSERT_VALUES(sum, int64_t, RAMP_SUM(ELEMENTS) + 3 * ELEMENTS);
    close_runtime(job.runtime);
    ck_assert_int_eq(successes, 1);
}
END_TEST

START_TEST(work_ends_though_nobody_waits)
{
    struct job job = open_job("0,1");
    atomic_int successes = 0;
    d0_event *event;
    d0_array *sum;
    ASSERT_OK(d0_reduce(&sum, job.same, D0_SUM, D0_AXIS_ALL,
                        D0_ARGS(d0_in("x", job.x), d0_signal(&event))));
    ASSERT_OK(d0_event_on_done(event, count_success, &successes));
    EVENTUALLY(atomic_load(&successes) == 1);
    ASSERT_VALUES(sum, int64_t, RAMP_SUM(ELEMENTS));
    close_runtime(job.runtime);
}
END_TEST

START_TEST(devices_work_at_once_and_none_waits_its_turn)
{
    const int slow = _i;
    const int fast = 1 - slow;
    struct job job = open_job("0,1");
    start_counting(job);
    gpu->hold(STRICT_GPU_ALL);
    d0_array *y = add(job, job.x, 1, NULL);
    d0_array *sum = reduce(job, y, D0_AXIS_ALL);
    EVENTUALLY(COUNTER(0, kernels_flushed) > 0 && COUNTER(1, kernels_flushed) > 0);

    /* It maps and sums its own rows, and they can be read. */
    gpu->resume(fast);
    EVENTUALLY(COUNTER(fast, kernels_run) >= 2);
    int32_t row[COLUMNS];
    const int64_t own_row = fast ? ROWS - 1 : 0;
    ASSERT_OK(d0_array_read_rows(y, own_row, 1, row, sizeof row));
    ck_assert_int_eq(row[0], own_row * COLUMNS + 1);
    ck_assert_int_eq(COUNTER(slow, kernels_run), 0);
    ck_assert_int_eq(d0_array_wait(sum, 0), D0_ERR_TIMEOUT);

    gpu->resume(slow);
    ASSERT_VALUES(sum, int64_t, RAMP_SUM(ELEMENTS) + ELEMENTS);
    close_runtime(job.runtime);
}
END_TEST

START_TEST(cancelling_stops_what_the_driver_has_not_got)
{
    enum { BACKLOG = 200 };
    struct job job = open_job("0");
    d0_event *first;
    d0_event *last;
    start_counting(job);
    gpu->hold(0);
    d0_array *started = add(job, job.x, 1, &first);
    EVENTUALLY(TOTAL(kernels_flushed) > 0);
    for (int i = 0; i < BACKLOG; i++)
        add(job, job.x, 2, NULL);
    d0_array *dropped = add(job, job.x, 3, &last);
    if (_i) {
        ASSERT_OK(d0_runtime_cancel(job.runtime));
    } else {
        ASSERT_OK(d0_event_cancel(first));
        ASSERT_OK(d0_event_cancel(last));
    }
    gpu->resume(0);

    ASSERT_FAILS(d0_event_wait(last, D0_FOREVER), D0_ERR_CANCELLED, "cancel");
    ASSERT_FAILS(d0_array_wait(dropped, D0_FOREVER), D0_ERR_CANCELLED, "cancel");
    ASSERT_OK(d0_event_wait(first, D0_FOREVER));
    assert_ramp(started, 1);
    ck_assert_int_eq(d0_runtime_wait(job.runtime, D0_FOREVER), D0_ERR_CANCELLED);
    if (_i)
        ck_assert_int_lt(TOTAL(kernels), BACKLOG);
    else
        ck_assert_int_eq(TOTAL(kernels), 1 + BACKLOG);
    assert_ramp(add(job, job.x, 4, NULL), 4);
    close_runtime(job.runtime);
}
END_TEST

enum { DEPTH = 5, LAUNCHES = 20 };

struct caller {
    struct job job;
    atomic_int calls_returned;
};

static void *launch_many(void *argument)
{
    struct caller *caller = argument;
    for (int i = 0; i < LAUNCHES; i++) {
        caller->job.x = add(caller->job, caller->job.x, 1, NULL);
        caller->calls_returned++;
    }
    return NULL;
}

START_TEST(a_full_queue_makes_the_next_launch_wait)
{
    d0_options options = options_for("0,1");
    options.queue_depth = DEPTH;
    struct caller caller = {.job = open_job_with(options)};
    pthread_t thread;
    gpu->hold(1);
    ck_assert_int_eq(pthread_create(&thread, NULL, launch_many, &caller), 0);
    EVENTUALLY(caller.calls_returned >= DEPTH);
    nap(GRACE_MILLISECONDS);
    ck_assert_int_eq(caller.calls_returned, DEPTH);
    gpu->resume(1);
    pthread_join(thread, NULL);
    assert_ramp(caller.job.x, LAUNCHES);
    close_runtime(caller.job.runtime);
}
END_TEST

static void *close_job(void *argument)
{
    struct caller *caller = argument;
    close_runtime(caller->job.runtime);
    caller->calls_returned++;
    return NULL;
}

START_TEST(closing_waits_for_running_work)
{
    struct caller caller = {.job = open_job("0,1")};
    atomic_int successes = 0;
    d0_event *event;
    pthread_t thread;
    gpu->hold(1);
    add(caller.job, caller.job.x, 1, &event);
    ASSERT_OK(d0_event_on_done(event, count_success, &successes));
    ck_assert_int_eq(pthread_create(&thread, NULL, close_job, &caller), 0);
    EVENTUALLY(COUNTER(1, kernels_flushed) > 0);
    nap(GRACE_MILLISECONDS);
    ck_assert_int_eq(caller.calls_returned, 0);
    gpu->resume(1);
    pthread_join(thread, NULL);
    ck_assert_int_gt(COUNTER(1, kernels_run), 0);
    ck_assert_int_eq(successes, 1);
}
END_TEST

void add_asynchrony_tests(TCase *test_case)
{
    tcase_add_loop_test(test_case, launches_return_and_waits_time_out, 0, 2);
    tcase_add_test(test_case, work_ends_though_nobody_waits);
    tcase_add_loop_test(test_case, devices_work_at_once_and_none_waits_its_turn, 0, 2);
    tcase_add_loop_test(test_case, cancelling_stops_what_the_driver_has_not_got, 0, 2);
    tcase_add_test(test_case, a_full_queue_makes_the_next_launch_wait);
    tcase_add_test(test_case, closing_waits_for_running_work);
}
