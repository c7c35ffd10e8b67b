/* What is sent to the devices, and what comes back. */
#include "job.h"

#include <stdlib.h>

enum { MANY_ROWS = 4099, LARGE_BYTES = MANY_ROWS * COLUMNS * sizeof(int32_t) };

static int64_t bytes_moved(void)
{
    return TOTAL(bytes_to_device) + TOTAL(bytes_from_device);
}

START_TEST(idle_devices_enqueue_nothing)
{
    struct job job = open_job("0,1,2,3");
    start_counting(job);
    d0_array *x = split_array(job.runtime, D0_F64, D0_SHAPE(2), (const double[]){5, 7});
    ASSERT_VALUES(reduce(job, x, D0_AXIS_ALL), double, 12.0);
    ck_assert_int_eq(devices_with_rows(x), 2);
    for (int device = 0; device < DEVICES; device++) {
        if (rows_held(x, device) > 0)
            ck_assert_int_gt(COUNTER(device, kernels), 0);
        else
            ck_assert_int_eq(COUNTER(device, commands), 0);
    }
    close_runtime(job.runtime);
}
END_TEST

START_TEST(each_device_gets_its_own_rows_once)
{
    struct job job = open_job("0=3,1=1");
    start_counting(job);
    d0_array *x = make_ramp(job.runtime, MANY_ROWS, COLUMNS);
    d0_array *y = x;
    for (int i = 0; i < 3; i++) {
        add(job, x, 1, NULL);
        y = add(job, y, 1, NULL);
    }
    ASSERT_OK(d0_runtime_wait(job.runtime, D0_FOREVER));
    ck_assert_int_eq(TOTAL(bytes_from_device), 0);
    assert_ramp(y, 3);
    for (int device = 0; device < 2; device++) {
        int64_t share = rows_held(x, device) * (LARGE_BYTES / MANY_ROWS);
        ck_assert_int_gt(share, 0);
        ck_assert_int_eq(COUNTER(device, bytes_to_device), share);
        ck_assert_int_eq(COUNTER(device, bytes_from_device), share);
    }
    close_runtime(job.runtime);
}
END_TEST

START_TEST(a_reduction_moves_only_partials)
{
    /* A device yields at most 2 log2(rows) partials, and one result may go back to it. */
    enum { MOST_PARTIALS = 2 * (2 * 13 + 1) };
    static const d0_axis axes[] = {D0_AXIS_ALL, D0_AXIS_0, D0_AXIS_ROWS};
    static const int64_t values_a_partial[] = {1, COLUMNS, 0};
    struct job job = open_job("0,1");
    d0_array *x = make_ramp(job.runtime, MANY_ROWS, COLUMNS);
    ck_assert_int_eq(sum_of(job, x), RAMP_SUM(MANY_ROWS * COLUMNS));
    start_counting(job);
    ASSERT_OK(d0_array_wait(reduce(job, x, axes[_i]), D0_FOREVER));
    ck_assert(COUNTER(0, kernels_run) > 0 && COUNTER(1, kernels_run) > 0);
    ck_assert_int_le(bytes_moved(),
                     MOST_PARTIALS * values_a_partial[_i] * (int64_t)sizeof(int64_t));
    close_runtime(job.runtime);
}
END_TEST

static d0_array *add_shared(struct job job, d0_array *x, d0_array *k)
{
    d0_array *result;
    ASSERT_OK(d0_map(&result, job.add,
                     D0_ARGS(d0_in("x", x), d0_shared("k", k), d0_result_type(D0_I32))));
    return result;
}

START_TEST(a_chain_on_one_device_moves_nothing)
{
    struct job job = open_job("1");
    ck_assert_int_eq(sum_of(job, job.x), RAMP_SUM(ELEMENTS));
    start_counting(job);
    d0_array *y = add_shared(job, job.x, reduce(job, job.x, D0_AXIS_ALL));
    ASSERT_OK(d0_array_wait(y, D0_FOREVER));
    ck_assert_int_eq(bytes_moved(), 0);
    assert_ramp(y, RAMP_SUM(ELEMENTS));
    close_runtime(job.runtime);
}
END_TEST

START_TEST(a_shared_array_is_sent_again_only_when_it_changes)
{
    struct job job = open_job("0,1");
    d0_array *k = shared_array(job.runtime, D0_I64, D0_SCALAR, &(int64_t){4});
    add_shared(job, job.x, k);
    start_counting(job);
    d0_array *before = add_shared(job, job.x, k);
    ASSERT_OK(d0_array_wait(before, D0_FOREVER));
    ck_assert_int_eq(bytes_moved(), 0);

    ASSERT_OK(d0_array_write(k, &(int64_t){9}, sizeof(int64_t)));
    assert_ramp(add_shared(job, job.x, k), 9);
    assert_ramp(before, 4);
    ck_assert_int_eq(TOTAL(bytes_to_device), 2 * sizeof(int64_t));
    close_runtime(job.runtime);
}
END_TEST

START_TEST(borrowed_memory_goes_once_to_a_gpu_and_never_to_a_cpu)
{
    gpu->set_traits(1, (strict_gpu_traits){.cpu = true});
    d0_options options = options_for("0,1");
    options.kernel_shape = D0_KERNEL_SHAPE_GPU;
    struct job job = open_job_with(options);
    int32_t *host = ramp_values(MANY_ROWS * COLUMNS, 0);
    d0_array *x;
    start_counting(job);
    ASSERT_OK(d0_array_borrow(&x, job.runtime, D0_I32, D0_SHAPE(MANY_ROWS, COLUMNS), D0_SPLIT, host,
                              D0_READ, NULL, NULL));
    add(job, x, 1, NULL);
    assert_ramp(add(job, x, 2, NULL), 2);
    ck_assert_int_eq(devices_with_rows(x), 2);
    ck_assert_int_eq(COUNTER(0, bytes_to_device), rows_held(x, 0) * (LARGE_BYTES / MANY_ROWS));
    ck_assert_int_eq(COUNTER(1, bytes_to_device), 0);
    close_runtime(job.runtime);
    free(host);
}
END_TEST

void add_traffic_tests(TCase *test_case)
{
    tcase_add_test(test_case, idle_devices_enqueue_nothing);
    tcase_add_test(test_case, each_device_gets_its_own_rows_once);
    tcase_add_loop_test(test_case, a_reduction_moves_only_partials, 0, 3);
    tcase_add_test(test_case, a_chain_on_one_device_moves_nothing);
    tcase_add_test(test_case, a_shared_array_is_sent_again_only_when_it_changes);
    tcase_add_test(test_case, borrowed_memory_goes_once_to_a_gpu_and_never_to_a_cpu);
}
