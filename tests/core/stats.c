/* A runtime's counts. Its times are checked on made-up spans, in tests/monitor. */
#include "core.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static d0_runtime *open_watched(const char *devices, const char *trace)
{
    d0_options options = D0_INIT(d0_options);
    d0_runtime *runtime = NULL;
    options.devices = devices;
    options.flags = D0_KEEP_STATS;
    options.trace = trace;
    ASSERT_OK(d0_runtime_open(&runtime, &options));
    return runtime;
}

static d0_device_stats stats_of(d0_runtime *runtime, int device)
{
    d0_device_stats stats = D0_INIT(d0_device_stats);
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    ASSERT_OK(d0_runtime_device_stats(&stats, runtime, device));
    return stats;
}

START_TEST(rows_kernels_and_bytes_are_counted)
{
    d0_runtime *runtime = open_watched("0=3,0=1", NULL);
    d0_stats whole = D0_INIT(d0_stats);
    d0_array *x = counting_array(runtime, D0_SHAPE(40, 5), 0);
    assert_counts_from(plus(plus(x, 1, NULL), 1, NULL), 2);
    for (int device = 0; device < 2; device++) {
        const int64_t rows = device == 0 ? 30 : 10;
        const d0_device_stats stats = stats_of(runtime, device);
        ck_assert_int_eq(stats.rows, 2 * rows);
        ck_assert_int_eq(stats.kernels, 2);
        ck_assert_uint_eq(stats.bytes_to_device, rows * 5 * sizeof(int32_t));
        ck_assert_uint_eq(stats.bytes_from_device, stats.bytes_to_device);
        ck_assert(stats.compile_seconds > 0 && stats.kernel_seconds > 0);
        ck_assert(stats.busy_share > 0 && stats.busy_share <= 1);
    }
    ASSERT_OK(d0_runtime_stats(&whole, runtime));
    ck_assert(whole.overlap > 0.999 && whole.overlap < 2.001);
    ck_assert(whole.working_seconds > 0 && whole.working_seconds < whole.seconds);

    ASSERT_OK(d0_runtime_reset_stats(runtime));
    ASSERT_OK(d0_runtime_stats(&whole, runtime));
    ck_assert_str_eq(whole.sentence, "No work has run.");
    ck_assert_int_eq(stats_of(runtime, 0).rows, 0);
    close_runtime(runtime);
}
END_TEST

static d0_status add_once(void *context, int64_t job, d0_runtime *child, d0_array **result)
{
    (void)context, (void)result;
    plus(counting_array(child, D0_SHAPE(job + 1), 0), 1, NULL);
    return D0_OK;
}

START_TEST(loops_and_tasks_count_too)
{
    d0_runtime *runtime = open_watched("0,0", NULL);
    d0_array *x = counting_array(runtime, D0_SHAPE(10), 0);
    d0_loop *loop = NULL;
    d0_tasks *tasks = NULL;
    d0_stats whole = D0_INIT(d0_stats);
    ASSERT_OK(d0_loop_begin(&loop, runtime));
    ASSERT_OK(try_add(x, x, 1, NULL));
    ASSERT_OK(d0_loop_end(loop));
    ASSERT_OK(d0_loop_run(loop, 300, NULL, NULL));
    ck_assert_int_eq(stats_of(runtime, 1).rows, (int64_t)300 * 5);
    ck_assert_int_eq(stats_of(runtime, 1).kernels, 300);

    ASSERT_OK(d0_runtime_reset_stats(runtime));
    ASSERT_OK(d0_tasks_create(&tasks, runtime, 4, NULL));
    ASSERT_OK(d0_tasks_run(NULL, tasks, add_once, NULL));
    ck_assert_int_eq(stats_of(runtime, 0).rows, 1 + 3);
    ck_assert_int_eq(stats_of(runtime, 1).rows, 2 + 4);
    ASSERT_FAILS(d0_runtime_stats(&whole, d0_tasks_child(tasks, 0)), D0_ERR_ARGUMENT, "parent");
    close_runtime(runtime);
}
END_TEST

START_TEST(figures_must_be_asked_for)
{
    d0_runtime *runtime = open_repeated(1);
    d0_device_stats stats = D0_INIT(d0_device_stats);
    ASSERT_FAILS(d0_runtime_device_stats(&stats, runtime, 0), D0_ERR_STATE, "D0_KEEP_STATS");
    ASSERT_FAILS(d0_runtime_device_stats(&stats, runtime, 1), D0_ERR_ARGUMENT, "no device 1");
    close_runtime(runtime);
}
END_TEST

static bool file_has(const char *path, const char *text)
{
    char chars[8192] = "";
    FILE *file = fopen(path, "r");
    ck_assert_ptr_nonnull(file);
    ck_assert_uint_gt(fread(chars, 1, sizeof chars - 1, file), 0);
    fclose(file);
    return strstr(chars, text) != NULL;
}

START_TEST(two_runtimes_do_not_write_one_trace)
{
    char *folder = make_scratch_folder();
    char first[4096], second[4096];
    snprintf(first, sizeof first, "%s/trace", folder);
    snprintf(second, sizeof second, "%s/trace.1", folder);
    d0_runtime *one = open_watched("0", first);
    d0_runtime *two = open_watched("0", first);
    plus(counting_array(two, D0_SHAPE(3), 0), 1, NULL);
    close_runtime(one);
    close_runtime(two);
    ck_assert(!file_has(first, "y = x + amount;"));
    ck_assert(file_has(second, "y = x + amount;"));
    free(folder);
}
END_TEST

void add_stats_tests(Suite *suite)
{
    TCase *test_case = add_core_case(suite, "stats", NULL);
    tcase_add_test(test_case, rows_kernels_and_bytes_are_counted);
    tcase_add_test(test_case, loops_and_tasks_count_too);
    tcase_add_test(test_case, figures_must_be_asked_for);
    tcase_add_test(test_case, two_runtimes_do_not_write_one_trace);
}
