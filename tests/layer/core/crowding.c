/* A card of whose memory another process holds most. Each test runs with a driver that refuses a
 * buffer when it is made, and with one that refuses its first use. */
#include "job.h"
#include "shelf.h"

#include <pthread.h>
#include <stdlib.h>

enum { MIB = 1 << 20, MEMORY = 64 * MIB, LEFT = 4 * MIB, ROW_BYTES = COLUMNS * sizeof(int32_t) };

static void leave(int device, uint64_t bytes, bool late)
{
    gpu->set_traits(device, (strict_gpu_traits){
                                .memory = MEMORY, .taken = MEMORY - bytes, .allocates_late = late});
}

/* Sums x + 1 for a ramp of this size, and checks the result if there is one. */
static d0_status try_work(struct job job, int64_t bytes)
{
    const int64_t count = bytes / ROW_BYTES * COLUMNS;
    int32_t *values = ramp_values(count, 0);
    d0_array *x = NULL, *y = NULL, *total = NULL;
    int64_t sum = -1;
    d0_status status = d0_array_from_host(&x, job.runtime, D0_I32,
                                          D0_SHAPE(count / COLUMNS, COLUMNS), D0_SPLIT, values);
    if (status == D0_OK)
        status = try_add(&y, job, x, 1, NULL);
    if (status == D0_OK)
        status = d0_reduce(&total, job.same, D0_SUM, D0_AXIS_ALL, D0_ARGS(d0_in("x", y)));
    if (status == D0_OK)
        status = d0_array_read(total, &sum, sizeof sum);
    if (status == D0_OK)
        ck_assert_int_eq(sum, RAMP_SUM(count) + count);
    d0_array_free(&x);
    d0_array_free(&y);
    d0_array_free(&total);
    free(values);
    return status;
}

static void assert_refused(struct job job, int64_t bytes, const char *device)
{
    ASSERT_FAILS(try_work(job, bytes), D0_ERR_MEMORY, "ALLOCATION_FAILURE", device);
    (void)d0_runtime_wait(job.runtime, D0_FOREVER);
}

static void assert_unharmed(struct job job)
{
    d0_array *y = add(job, job.x, 1, NULL);
    assert_ramp(y, 1);
    ck_assert_int_eq(devices_with_rows(y), d0_runtime_device_count(job.runtime));
    close_runtime(job.runtime);
    ck_assert_str_eq(warnings(), "");
}

/* The first is refused at its upload, the second at its result. */
START_TEST(too_much_is_refused_and_less_then_works)
{
    leave(1, LEFT, _i % 2);
    const int devices = 1 + _i / 2;
    struct job job = open_job(devices == 1 ? "1" : "0,1");
    for (int64_t bytes = 5 * MIB; bytes > LEFT / 2; bytes -= 2 * MIB) {
        assert_refused(job, devices * bytes, devices == 1 ? "device 0" : "device 1");
        ASSERT_OK(try_work(job, devices * MIB));
    }
    assert_unharmed(job);
}
END_TEST

/* No size comes twice, so no spare can be reused. */
START_TEST(spare_buffers_make_way)
{
    leave(0, LEFT, _i);
    struct job job = open_job("0");
    for (int round = 0; round < 3 || TOTAL(refused_allocations) == 0; round++) {
        ck_assert_int_lt(round, 1000);
        ASSERT_OK(try_work(job, 3 * MIB / 2 + round * ROW_BYTES));
    }
    assert_unharmed(job);
}
END_TEST

START_TEST(a_memory_limit_lets_refused_work_stream)
{
    leave(0, LEFT, _i);
    d0_options options = options_for("0");
    options.memory_limit = LEFT;
    struct job job = open_job_with(options);
    ASSERT_OK(try_work(job, 5 * MIB));
    ck_assert_int_eq(TOTAL(refused_allocations), 0);
    assert_unharmed(job);
}
END_TEST

static d0_status give_zeros(void *context, int64_t first_row, int64_t rows, void *data)
{
    (void)context;
    (void)first_row;
    for (int64_t i = 0; i < rows * COLUMNS; i++)
        ((int32_t *)data)[i] = 0;
    return D0_OK;
}

/* The other process comes after a streamed launch has left its windows on the card. */
START_TEST(idle_windows_make_way)
{
    leave(0, MEMORY, _i);
    struct job job = open_job("0");
    const d0_backing zeros = {sizeof zeros, give_zeros, .flags = D0_STREAM_ONLY};
    d0_array *x = backed_array(job.runtime, D0_I32, D0_SHAPE(2 * LEFT / ROW_BYTES, COLUMNS), zeros);
    ck_assert_int_eq(sum_of(job, x), 0);
    d0_array_free(&x);
    const int64_t held = TOTAL(live_bytes);
    ck_assert_int_gt(held, 2 * MIB);
    leave(0, (uint64_t)held, _i);
    /* A late refusal cannot reach the windows, but the next allocation does. */
    const d0_status status = try_work(job, MIB);
    ck_assert(status == D0_OK || (_i && status == D0_ERR_MEMORY));
    (void)d0_runtime_wait(job.runtime, D0_FOREVER);
    ASSERT_OK(try_work(job, MIB));
    assert_unharmed(job);
}
END_TEST

static void *resume_at_a_refusal(void *unused)
{
    EVENTUALLY(TOTAL(refused_allocations) > 0);
    gpu->resume(0);
    return unused;
}

/* Two arrays fit at a time, and queued fills hold more. */
START_TEST(memory_that_queued_work_will_free_is_waited_for)
{
    enum { ARRAYS = 5, TALL = 3 * MIB / 2 / ROW_BYTES };
    leave(0, LEFT, _i);
    struct job job = open_job("0");
    d0_array *x = NULL;
    pthread_t thread;
    start_counting(job);
    gpu->hold(0);
    /* An early refusal makes the call itself wait. */
    if (!_i)
        ck_assert_int_eq(pthread_create(&thread, NULL, resume_at_a_refusal, NULL), 0);
    for (int i = 0; i < ARRAYS; i++) {
        d0_array_free(&x);
        x = split_array(job.runtime, D0_I32, D0_SHAPE(TALL, COLUMNS), NULL);
        ASSERT_OK(d0_array_fill(x, &(int32_t){i}));
    }
    if (_i)
        resume_at_a_refusal(NULL);
    else
        pthread_join(thread, NULL);
    ASSERT_OK(d0_runtime_wait(job.runtime, D0_FOREVER));
    ck_assert_int_eq(sum_of(job, x), (ARRAYS - 1) * TALL * COLUMNS);
    assert_unharmed(job);
}
END_TEST

void add_crowding_tests(TCase *test_case)
{
    tcase_add_loop_test(test_case, too_much_is_refused_and_less_then_works, 0, 4);
    tcase_add_loop_test(test_case, spare_buffers_make_way, 0, 2);
    tcase_add_loop_test(test_case, a_memory_limit_lets_refused_work_stream, 0, 2);
    tcase_add_loop_test(test_case, idle_windows_make_way, 0, 2);
    tcase_add_loop_test(test_case, memory_that_queued_work_will_free_is_waited_for, 0, 2);
}
