/* Faults that other systems have shipped. Each test runs on 1 to 4 devices. */
#include "core.h"

#include <math.h>
#include <string.h>

static int at_most(int count, int limit)
{
    return count < limit ? count : limit;
}

START_TEST(fewer_rows_than_devices)
{
    d0_runtime *runtime = open_repeated(_i);
    d0_array *x = split_array(runtime, D0_I32, D0_SHAPE(2), (int32_t[]){5, 7});
    ck_assert_int_eq(devices_with_rows(x), at_most(_i, 2));
    d0_array *sum;
    d0_event *event;
    ASSERT_OK(d0_reduce(&sum, make_kernel(runtime, D0_EXPRESSION, "x"), D0_SUM, D0_AXIS_ALL,
                        D0_ARGS(d0_in("x", x), d0_result_type(D0_I32), d0_signal(&event))));
    ASSERT_VALUES(sum, int64_t, 12);
    for (int device = 0; device < _i; device++) {
        double seconds = -1;
        ASSERT_OK(d0_event_device_seconds(&seconds, event, device));
        if (rows_held(x, device) == 0)
            ck_assert_double_eq(seconds, 0);
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(mean_is_not_a_mean_of_means)
{
    d0_runtime *runtime = open_repeated(_i);
    double values[12];
    for (int i = 0; i < 12; i++)
        values[i] = i;
    d0_array *x = split_array(runtime, D0_F64, D0_SHAPE(3, 4), values);
    ck_assert_int_eq(devices_with_rows(x), at_most(_i, 3));
    ASSERT_VALUES(reduce_array(x, D0_MEAN, D0_AXIS_ALL), double, 5.5);
    close_runtime(runtime);
}
END_TEST

START_TEST(padding_is_not_counted)
{
    d0_runtime *runtime = open_repeated(_i);
    d0_array *hits = split_array(runtime, D0_BOOL, D0_SHAPE(5), (bool[]){1, 0, 0, 0, 0});
    ck_assert_int_eq(devices_with_rows(hits), _i);
    ASSERT_VALUES(reduce_array(hits, D0_MEAN, D0_AXIS_ALL), double, 0.2);
    close_runtime(runtime);
}
END_TEST

START_TEST(empty_shard_adds_no_zero)
{
    d0_runtime *runtime = open_repeated(_i);
    for (int idle = 0; idle < _i; idle++) {
        double weights[MAX_DEVICES] = {1, 1, 1, 1};
        weights[idle] = _i == 1;
        ASSERT_OK(d0_runtime_set_weights(runtime, weights, _i));
        d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(10),
                                  (float[]){-10, -9, -8, -7, -6, -5, -4, -3, -2, -1});
        ck_assert_int_eq(devices_with_rows(x), _i == 1 ? 1 : _i - 1);
        ASSERT_VALUES(reduce_array(x, D0_MAX, D0_AXIS_ALL), float, -1);
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(identity_is_infinite)
{
    d0_runtime *runtime = open_repeated(_i);
    d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(7, 3), NULL);
    ck_assert_int_eq(devices_with_rows(x), _i);
    ASSERT_OK(d0_array_fill(x, &(float){-INFINITY}));
    ASSERT_VALUES(reduce_array(x, D0_MAX, D0_AXIS_ALL), float, -INFINITY);
    ASSERT_OK(d0_array_fill(x, &(float){INFINITY}));
    ASSERT_VALUES(reduce_array(x, D0_MIN, D0_AXIS_ALL), float, INFINITY);
    close_runtime(runtime);
}
END_TEST

START_TEST(nan_wins_min_and_max)
{
    enum { COUNT = 9, EVERYWHERE = -1 };
    static const int places[] = {0, COUNT / 2, COUNT - 1, EVERYWHERE};
    d0_runtime *runtime = open_repeated(_i);
    for (int place = 0; place < COUNT_OF(places); place++) {
        float values[COUNT];
        for (int i = 0; i < COUNT; i++)
            values[i] = places[place] == i || places[place] == EVERYWHERE ? NAN : (float)i;
        d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(COUNT), values);
        ck_assert_int_eq(devices_with_rows(x), _i);
        ASSERT_VALUES(reduce_array(x, D0_MIN, D0_AXIS_ALL), float, NAN);
        ASSERT_VALUES(reduce_array(x, D0_MAX, D0_AXIS_ALL), float, NAN);
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(partials_are_wide)
{
    d0_runtime *runtime = open_repeated(_i);
    const int32_t values[] = {1 << 30, 1 << 30, 1 << 30, 1 << 30};
    d0_array *x = split_array(runtime, D0_I32, D0_SHAPE(4), values);
    ck_assert_int_eq(devices_with_rows(x), _i);
    ASSERT_VALUES(reduce_array(x, D0_SUM, D0_AXIS_ALL), int64_t, 4294967296);
    x = split_array(runtime, D0_I32, D0_SHAPE(1, 4), values);
    ASSERT_VALUES(reduce_array(x, D0_SUM, D0_AXIS_ALL), int64_t, 4294967296);
    close_runtime(runtime);
}
END_TEST

START_TEST(order_dependent_sum_has_one_answer)
{
    /* The tree pairs each 1 with a 1e8, which absorbs it. Left to right gives 1, and a tree that
     * starts again at an odd cut gives other values. */
    enum { COUNT = 1004 };
    float values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = (float[]){1e8F, 1, -1e8F, 1}[i % 4];
    d0_runtime *runtime = open_repeated(_i);
    d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(COUNT), values);
    ck_assert_int_eq(devices_with_rows(x), _i);
    ASSERT_VALUES(reduce_array(x, D0_SUM, D0_AXIS_ALL), float, 0);
    close_runtime(runtime);
}
END_TEST

START_TEST(ragged_rows_keep_their_lengths)
{
    enum { PAD = 1000 };
    const int32_t padded[4][5] = {
        {1, 2, 3, PAD, PAD}, {PAD, PAD, PAD, PAD, PAD}, {4, PAD, PAD, PAD, PAD}, {5, 6, 7, 8, 9}};
    d0_runtime *runtime = open_repeated(_i);
    d0_array *x = split_array(runtime, D0_I32, D0_SHAPE(4, 5), padded);
    ck_assert_int_eq(devices_with_rows(x), _i);
    ASSERT_OK(d0_runtime_set_weights(runtime, (double[]){1, 9, 0, 2}, _i));
    d0_array *length = split_array(runtime, D0_I32, D0_SHAPE(4), (int32_t[]){3, 0, 1, 5});
    d0_kernel *kernel = make_kernel(runtime, D0_TEAM_ROW, "d0_result = d0_sum(j, length, x[j]);");
    d0_array *sums;
    ASSERT_OK(d0_map(&sums, kernel,
                     D0_ARGS(d0_in("x", x), d0_in("length", length), d0_result_type(D0_I64))));
    ASSERT_VALUES(sums, int64_t, 6, 0, 4, 35);
    close_runtime(runtime);
}
END_TEST

START_TEST(lengths_go_with_rows)
{
    d0_runtime *runtime = open_repeated(_i);
    d0_array *x = split_array(runtime, D0_I32, D0_SHAPE(4, 4), NULL);
    ASSERT_OK(d0_array_fill(x, &(int32_t){1}));
    d0_array *length = split_array(runtime, D0_I32, D0_SHAPE(4), (int32_t[]){1, 2, 3, 4});
    ck_assert_int_eq(devices_with_rows(length), _i);
    d0_array *mask;
    ASSERT_OK(d0_map(&mask, make_kernel(runtime, D0_EXPRESSION, "d0_index(1) < length ? x : 0"),
                     D0_ARGS(d0_in("x", x), d0_in("length", length), d0_result_type(D0_I32))));
    ASSERT_VALUES(mask, int32_t, 1, 0, 0, 0, 1, 1, 0, 0, 1, 1, 1, 0, 1, 1, 1, 1);
    ASSERT_VALUES(reduce_array(mask, D0_SUM, D0_AXIS_ALL), int64_t, 10);
    close_runtime(runtime);
}
END_TEST

START_TEST(devices_do_not_repeat_a_random_stream)
{
    enum { ROWS = 1000, COLUMNS_IN_MASK = 64, SEED = 11 };
    d0_runtime *runtime = open_repeated(_i);
    d0_array *mask;
    ASSERT_OK(d0_map(&mask, make_kernel(runtime, D0_EXPRESSION, "d0_uniform() < 0.5f"),
                     D0_ARGS(d0_domain(D0_SHAPE(ROWS, COLUMNS_IN_MASK)), d0_seed(SEED, 0, 0),
                             d0_result_type(D0_BOOL))));
    ck_assert_int_eq(devices_with_rows(mask), _i);

    static bool expected[ROWS][COLUMNS_IN_MASK];
    for (int row = 0; row < ROWS; row++)
        for (int column = 0; column < COLUMNS_IN_MASK; column++)
            expected[row][column] =
                block_uniform(stream_block(stream_key(SEED, 0, 0), row, column, 0)) < 0.5F;
    ASSERT_HOLDS(mask, expected);
    for (int row = 0; row < ROWS; row++)
        for (int other = 0; other < row; other++)
            if (memcmp(expected[row], expected[other], sizeof expected[0]) == 0)
                ck_abort_msg("rows %d and %d have the same mask", other, row);
    close_runtime(runtime);
}
END_TEST

void add_cases_tests(Suite *suite)
{
    const TTest *const tests[] = {
        fewer_rows_than_devices,
        mean_is_not_a_mean_of_means,
        padding_is_not_counted,
        empty_shard_adds_no_zero,
        identity_is_infinite,
        nan_wins_min_and_max,
        partials_are_wide,
        order_dependent_sum_has_one_answer,
        ragged_rows_keep_their_lengths,
        lengths_go_with_rows,
        devices_do_not_repeat_a_random_stream,
    };
    TCase *cases = add_core_case(suite, "cases", NULL);
    for (int i = 0; i < COUNT_OF(tests); i++)
        tcase_add_loop_test(cases, tests[i], 1, MAX_DEVICES + 1);
}
