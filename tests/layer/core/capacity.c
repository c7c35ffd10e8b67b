/* Devices with a cap per buffer, or with little memory. The layer refuses whatever is over either.
 */
#include "job.h"

#include <stdlib.h>

static const char *const device_lists[] = {"0", "0,1", "0,1,2", "0,1,2,3"};

START_TEST(a_sum_passes_the_allocation_cap)
{
    enum { COUNT = 393217 };
    gpu->set_traits(STRICT_GPU_ALL, (strict_gpu_traits){.max_buffer = 1 << 20});
    struct job job = open_job(device_lists[_i]);
    d0_array *ones = split_array(job.runtime, D0_F64, D0_SHAPE(COUNT), NULL);
    ASSERT_OK(d0_array_fill(ones, &(double){1}));
    ck_assert_int_eq(devices_with_rows(ones), _i + 1);
    ASSERT_VALUES(reduce(job, ones, D0_AXIS_ALL), double, 393217.0);
    close_runtime(job.runtime);
}
END_TEST

/* Rows do not fill a buffer exactly, and no shard fills its last one. */
enum { CAP = 16 * 1024, TALL = 1001, WIDE = 37, TALL_BYTES = TALL * WIDE * sizeof(int32_t) };

static d0_array *make_tall(struct job job)
{
    int64_t before = TOTAL(live_buffers);
    d0_array *x = make_ramp(job.runtime, TALL, WIDE);
    ck_assert_int_eq(sum_of(job, x), RAMP_SUM(TALL * WIDE));
    ck_assert_int_gt(TOTAL(live_buffers) - before, TALL_BYTES / CAP);
    return x;
}

START_TEST(kernels_cover_shards_of_several_buffers)
{
    gpu->set_traits(0, (strict_gpu_traits){.max_buffer = CAP});
    gpu->set_traits(1, (strict_gpu_traits){.max_buffer = CAP - 1000});
    struct job job = open_job(device_lists[_i]);
    d0_array *x = make_tall(job);
    assert_ramp(add(job, x, 5, NULL), 5);

    int64_t row_sums[TALL] = {0};
    int64_t column_sums[WIDE] = {0};
    for (int i = 0; i < TALL * WIDE; i++) {
        row_sums[i / WIDE] += i;
        column_sums[i % WIDE] += i;
    }
    ASSERT_HOLDS(reduce(job, x, D0_AXIS_ROWS), row_sums);
    ASSERT_HOLDS(reduce(job, x, D0_AXIS_0), column_sums);
    close_runtime(job.runtime);
}
END_TEST

START_TEST(rows_move_across_buffers)
{
    enum { FIRST = 97, SPAN = 555, PICKS = 400 };
    gpu->set_traits(STRICT_GPU_ALL, (strict_gpu_traits){.max_buffer = CAP});
    struct job job = open_job(device_lists[_i]);
    d0_array *x = add(job, make_tall(job), 1, NULL);

    static int32_t rows[SPAN * WIDE];
    ASSERT_OK(d0_array_read_rows(x, FIRST, SPAN, rows, sizeof rows));
    for (int i = 0; i < SPAN * WIDE; i++)
        if (rows[i] != FIRST * WIDE + i + 1)
            ck_abort_msg("element %d of the rows is %d", i, rows[i]);

    d0_array *view;
    ASSERT_OK(d0_array_view_rows(&view, x, FIRST, SPAN));
    assert_ramp(add(job, view, 2, NULL), FIRST * WIDE + 3);

    uint64_t seed = 7;
    int64_t picks[PICKS];
    for (int i = 0; i < PICKS; i++) {
        picks[i] = random_below(&seed, TALL);
        for (int j = 0; j < WIDE; j++)
            rows[i * WIDE + j] = (int32_t)(picks[i] * WIDE + j + 1);
    }
    d0_array *taken;
    ASSERT_OK(d0_array_take(&taken, x, picks, PICKS));
    ASSERT_HOLDS(taken, rows);
    close_runtime(job.runtime);
}
END_TEST

/* Memory may be claimed when an array is made, or when it is first used. */
static d0_status try_array(d0_runtime *runtime, d0_shape shape, d0_placement placement)
{
    d0_array *array = NULL;
    d0_status status = d0_array_create(&array, runtime, D0_I32, shape, placement);
    if (status == D0_OK)
        status = d0_array_fill(array, &(int32_t){1});
    if (status == D0_OK)
        status = d0_array_wait(array, D0_FOREVER);
    d0_array_free(&array);
    return status;
}

START_TEST(what_must_fit_one_buffer_is_refused)
{
    gpu->set_traits(STRICT_GPU_ALL, (strict_gpu_traits){.max_buffer = CAP});
    struct job job = open_job("0,1");
    ASSERT_FAILS(try_array(job.runtime, D0_SHAPE(2, CAP / 4 + 1), D0_SPLIT), D0_ERR_MEMORY,
                 "buffer", "16384");
    ASSERT_FAILS(try_array(job.runtime, D0_SHAPE(TALL, WIDE), D0_SHARED), D0_ERR_MEMORY, "buffer",
                 "16384");
    ASSERT_OK(try_array(job.runtime, D0_SHAPE(2, CAP / 4), D0_SPLIT));
    close_runtime(job.runtime);
}
END_TEST

START_TEST(only_a_split_array_may_exceed_the_memory)
{
    enum { MEMORY = 1 << 20, TOO_MANY_ROWS = 3 * MEMORY / 2 / (COLUMNS * sizeof(int32_t)) };
    gpu->set_traits(STRICT_GPU_ALL, (strict_gpu_traits){.memory = MEMORY});
    struct job job = open_job(device_lists[_i]);
    ASSERT_FAILS(try_array(job.runtime, D0_SHAPE(TOO_MANY_ROWS, COLUMNS), D0_SHARED), D0_ERR_MEMORY,
                 "memory", "Simulated GPU");
    ck_assert_int_eq(sum_of(job, job.x), RAMP_SUM(ELEMENTS));
    d0_array *x = make_ramp(job.runtime, TOO_MANY_ROWS, COLUMNS);
    ck_assert_int_eq(sum_of(job, x), RAMP_SUM(TOO_MANY_ROWS * COLUMNS));
    assert_ramp(add(job, x, 1, NULL), 1);
    close_runtime(job.runtime);
}
END_TEST

START_TEST(a_driver_that_runs_out_of_memory_leaves_the_runtime_usable)
{
    struct job job = open_job("0,1");
    d0_array *y = NULL;
    gpu->fail_call(1, "clCreateBuffer", 1, CL_MEM_OBJECT_ALLOCATION_FAILURE);
    ASSERT_FAILS(try_add(&y, job, job.x, 1, NULL), D0_ERR_MEMORY, "clCreateBuffer",
                 "ALLOCATION_FAILURE");
    y = add(job, job.x, 1, NULL);
    ck_assert_int_eq(devices_with_rows(y), 2);
    assert_ramp(y, 1);
    close_runtime(job.runtime);
}
END_TEST

START_TEST(many_launches_leave_nothing_behind)
{
    enum { ROUNDS = 300, FEW = 50 };
    struct job job = open_job("0,1");
    strict_gpu_counters early = {0};
    for (int round = 1; round <= ROUNDS; round++) {
        d0_event *event;
        d0_array *next = add(job, job.x, 1, &event);
        d0_array *sum = reduce(job, next, D0_AXIS_ALL);
        d0_event_free(&event);
        d0_array_free(&sum);
        d0_array_free(&job.x);
        job.x = next;
        if (round % 10 == 0)
            ASSERT_OK(d0_runtime_wait(job.runtime, D0_FOREVER));
        if (round == FEW)
            early = gpu->counters(STRICT_GPU_ALL);
    }
    /* Pools of spare buffers may go on filling for a while. A leak would grow with the rounds. */
    strict_gpu_counters late = gpu->counters(STRICT_GPU_ALL);
    ck_assert_int_le(strict_gpu_live_objects(late), strict_gpu_live_objects(early) + ROUNDS / 3);
    ck_assert_int_le(late.live_bytes,
                     early.live_bytes + ROUNDS / 3 * (int64_t)d0_array_bytes(job.x));
    ck_assert_int_eq(late.live_kernels, early.live_kernels);
    assert_ramp(job.x, ROUNDS);
    close_runtime(job.runtime);
}
END_TEST

void add_capacity_tests(TCase *test_case)
{
    tcase_add_loop_test(test_case, a_sum_passes_the_allocation_cap, 0, COUNT_OF(device_lists));
    tcase_add_loop_test(test_case, kernels_cover_shards_of_several_buffers, 0, 3);
    tcase_add_loop_test(test_case, rows_move_across_buffers, 0, 3);
    tcase_add_test(test_case, what_must_fit_one_buffer_is_refused);
    tcase_add_loop_test(test_case, only_a_split_array_may_exceed_the_memory, 0, 2);
    tcase_add_test(test_case, a_driver_that_runs_out_of_memory_leaves_the_runtime_usable);
    tcase_add_test(test_case, many_launches_leave_nothing_behind);
}
