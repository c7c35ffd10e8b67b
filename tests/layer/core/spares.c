/* Freed buffers that are kept for reuse. They expire, so a stalled machine may lose some early:
 * whatever needs one to be there is tried until it works. */
#include "job.h"

enum { MEMORY = 8 << 20, SHARE = MEMORY / 8, LARGE = 256 << 10, ROW_BYTES = COLUMNS * 4 };

static struct job open_small_job(void)
{
    gpu->set_traits(0, (strict_gpu_traits){.memory = MEMORY});
    return open_job("0");
}

static d0_array *filled(struct job job, int64_t bytes)
{
    d0_array *array = split_array(job.runtime, D0_I32, D0_SHAPE(bytes / ROW_BYTES, COLUMNS), NULL);
    ASSERT_OK(d0_array_fill(array, &(int32_t){1}));
    ASSERT_OK(d0_runtime_wait(job.runtime, D0_FOREVER));
    return array;
}

static void leave_spare(struct job job, int64_t bytes)
{
    d0_array *array = filled(job, bytes);
    d0_array_free(&array);
}

static bool maps_without_allocating(struct job job, d0_array *x)
{
    start_counting(job);
    for (int32_t k = 0; k < 5; k++) {
        d0_array *y = add(job, x, k, NULL);
        assert_ramp(y, k);
        d0_array_free(&y);
    }
    return TOTAL(buffers_created) == 0;
}

START_TEST(a_loop_of_maps_reuses_its_result)
{
    struct job job = open_small_job();
    d0_array *x = make_ramp(job.runtime, LARGE / ROW_BYTES, COLUMNS);
    ck_assert(!maps_without_allocating(job, x));
    EVENTUALLY(maps_without_allocating(job, x));
    close_runtime(job.runtime);
}
END_TEST

START_TEST(unused_spares_go_back_to_the_driver)
{
    struct job job = open_small_job();
    const int64_t before = TOTAL(live_bytes);
    for (int round = 0; round < 2; round++) {
        leave_spare(job, LARGE);
        leave_spare(job, 2 * LARGE);
        d0_device_info info = D0_INIT(d0_device_info);
        ASSERT_OK(d0_runtime_describe(&info, job.runtime, 0));
        ck_assert_int_eq(info.memory_used, before);
        EVENTUALLY(TOTAL(live_bytes) == before);
    }
    close_runtime(job.runtime);
}
END_TEST

static int64_t kept_of_many(struct job job, int64_t in_use)
{
    for (int i = 1; i <= 10; i++) {
        leave_spare(job, LARGE + i * ROW_BYTES);
        ck_assert_int_le(TOTAL(live_bytes) - in_use, SHARE);
    }
    leave_spare(job, SHARE + ROW_BYTES);
    return TOTAL(live_bytes) - in_use;
}

START_TEST(only_the_newest_spares_are_kept)
{
    struct job job = open_small_job();
    const int64_t in_use = TOTAL(live_bytes);
    EVENTUALLY(kept_of_many(job, in_use) == 3 * LARGE + (8 + 9 + 10) * ROW_BYTES);
    close_runtime(job.runtime);
}
END_TEST

START_TEST(spares_give_way_without_a_wait)
{
    enum { PART = MEMORY / 4 - LARGE / 2 };
    struct job job = open_small_job();
    d0_array *parts[4];
    leave_spare(job, SHARE);
    gpu->hold(0);
    for (int i = 0; i < COUNT_OF(parts); i++) {
        parts[i] = shared_array(job.runtime, D0_I32, D0_SHAPE(PART / ROW_BYTES, COLUMNS), NULL);
        ASSERT_OK(d0_array_fill(parts[i], &(int32_t){i}));
    }
    ck_assert_int_eq(TOTAL(live_bytes), 4 * PART + ROWS * ROW_BYTES);
    gpu->resume(0);
    ASSERT_OK(d0_runtime_wait(job.runtime, D0_FOREVER));
    ck_assert_int_eq(TOTAL(bytes_from_device), 0);
    close_runtime(job.runtime);
}
END_TEST

static bool survives_a_refusal(struct job job, const char *function)
{
    d0_array *y = NULL;
    leave_spare(job, LARGE);
    start_counting(job);
    gpu->fail_call(0, function, 1, CL_MEM_OBJECT_ALLOCATION_FAILURE);
    const d0_status status = try_add(&y, job, job.x, 1, NULL);
    if (d0_runtime_wait(job.runtime, D0_FOREVER) != D0_OK || status != D0_OK)
        return false;
    ck_assert_int_eq(TOTAL(faults), 1);
    ck_assert_int_lt(TOTAL(live_bytes), LARGE);
    assert_ramp(y, 1);
    return true;
}

START_TEST(a_driver_out_of_memory_gets_the_spares)
{
    struct job job = open_small_job();
    assert_ramp(add(job, job.x, 1, NULL), 1);
    EVENTUALLY(survives_a_refusal(job, _i ? "clEnqueueNDRangeKernel" : "clCreateBuffer"));
    close_runtime(job.runtime);
}
END_TEST

START_TEST(a_cpu_keeps_nothing_large)
{
    gpu->set_traits(0, (strict_gpu_traits){.cpu = true});
    struct job job = open_job("0");
    const int64_t before = TOTAL(live_buffers);
    leave_spare(job, LARGE);
    ck_assert_int_eq(TOTAL(live_buffers), before);
    close_runtime(job.runtime);
}
END_TEST

void add_spare_tests(TCase *test_case)
{
    tcase_add_test(test_case, a_loop_of_maps_reuses_its_result);
    tcase_add_test(test_case, unused_spares_go_back_to_the_driver);
    tcase_add_test(test_case, only_the_newest_spares_are_kept);
    tcase_add_test(test_case, spares_give_way_without_a_wait);
    tcase_add_loop_test(test_case, a_driver_out_of_memory_gets_the_spares, 0, 2);
    tcase_add_test(test_case, a_cpu_keeps_nothing_large);
}
