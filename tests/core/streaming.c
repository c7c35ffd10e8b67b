/* Launches over arrays that exceed the devices give the bits of those that fit. */
#include "core.h"
#include "world.h"

#include <stdlib.h>
#include <string.h>

enum { LIMIT = 64 << 10 };

typedef enum lodging { COPIED, BORROWED, BACKED, STREAMED, LODGING_COUNT } lodging;

static d0_array *lodge(d0_runtime *runtime, lodging kind, d0_type type, d0_shape shape,
                       shelf *store)
{
    d0_array *array;
    if (kind == COPIED)
        return split_array(runtime, type, shape, store->values);
    if (kind != BORROWED)
        return backed_array(runtime, type, shape,
                            backing_of(store, kind == STREAMED ? D0_STREAM_ONLY : 0));
    ASSERT_OK(d0_array_borrow(&array, runtime, type, shape, D0_SPLIT, store->values, D0_READ_WRITE,
                              NULL, NULL));
    return array;
}

static void assert_sum(d0_array *result, host_matrix values, d0_axis axis)
{
    void *expected = reference_reduce(values, D0_SUM, axis);
    ASSERT_HOLDS(result, expected);
    free(expected);
}

START_TEST(streamed_sums_have_the_bits_of_the_host_reference)
{
    static const int64_t lengths[] = {1, 3, 100, 129, 700};
    uint64_t state = (uint64_t)_i;
    const int devices = _i % MAX_DEVICES + 1;
    const int64_t length = lengths[_i % COUNT_OF(lengths)];
    const int64_t rows = (devices * LIMIT / 2 + random_below(&state, LIMIT)) / length;
    const d0_shape shape = D0_SHAPE(rows, length);
    float *values = telling_values(&state, D0_F32, D0_SUM, rows * length);
    shelf store = shelf_of(values, D0_F32, shape);
    store.grain = random_below(&state, 12);
    d0_runtime *runtime = open_limited(devices, LIMIT);
    ASSERT_OK(d0_runtime_set_weights(runtime, (double[]){3, 1, 5, 2}, devices));
    d0_array *whole =
                 lodge(runtime, (lodging)(_i / MAX_DEVICES % LODGING_COUNT), D0_F32, shape, &store),
             *x;
    const int64_t skipped = random_below(&state, 20);
    ASSERT_OK(d0_array_view_rows(&x, whole, skipped, rows - skipped));
    const host_matrix matrix = {D0_F32, rows - skipped, length, values + skipped * length};
    for (d0_axis axis = D0_AXIS_ALL; axis <= D0_AXIS_ROWS; axis++)
        assert_sum(reduce_array(x, D0_SUM, axis), matrix, axis);
    ck_assert_int_eq(devices_with_rows(x), devices);
    close_runtime(runtime);
    free(values);
}
END_TEST

/* Every pair of lodgings, so that some arguments stay while others pass through. */
START_TEST(outputs_are_streamed_too)
{
    enum { ROWS = 40001 };
    const d0_shape shape = D0_SHAPE(ROWS, 3);
    int32_t *from = count_from(0, 3 * ROWS), *to = allocate(3 * ROWS, sizeof *to);
    shelf input = shelf_of(from, D0_I32, shape), output = shelf_of(to, D0_I32, shape);
    d0_runtime *runtime = open_limited(_i % 3 + 1, LIMIT);
    d0_array *x = lodge(runtime, (lodging)(_i % LODGING_COUNT), D0_I32, shape, &input);
    d0_array *y = lodge(runtime, (lodging)(_i / LODGING_COUNT), D0_I32, shape, &output);
    ASSERT_OK(try_add(y, x, 5, NULL));
    ASSERT_OK(try_add(y, y, 2, NULL));
    ASSERT_OK(try_add(x, y, 1, NULL));
    assert_counts_from(x, 8);
    assert_counts_from(y, 7);
    close_runtime(runtime);
    free(from);
    free(to);
}
END_TEST

START_TEST(a_streamed_row_kernel_sees_global_rows_and_reduces)
{
    enum { ROWS = 30011 };
    uint64_t state = 2;
    float *values = telling_values(&state, D0_F32, D0_SUM, 2 * ROWS);
    float *differences = allocate(ROWS, sizeof *differences);
    for (int row = 0; row < ROWS; row++)
        differences[row] = values[2 * row] - values[2 * row + 1];
    d0_runtime *runtime = open_limited(_i, LIMIT);
    d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(ROWS, 2), values);
    d0_array *number = split_array(runtime, D0_I32, D0_SHAPE(ROWS), NULL);
    d0_array *total = shared_array(runtime, D0_F32, D0_SCALAR, NULL);
    d0_kernel *kernel =
        make_kernel(runtime, D0_SERIAL_ROW,
                    "spare[0] = x[0]; total = spare[0] - x[1]; number = d0_row + start;");
    ASSERT_OK(d0_launch(
        kernel, D0_ARGS(d0_in("x", x), d0_out("number", number), d0_scratch("spare", D0_F32, 1),
                        d0_shared("start", shared_counting_array(runtime, D0_SCALAR, 9)),
                        d0_reduced("total", D0_F32, D0_SUM, D0_AXIS_ALL, total))));
    assert_sum(total, (host_matrix){D0_F32, ROWS, 1, differences}, D0_AXIS_ALL);
    assert_counts_from(number, 9);
    close_runtime(runtime);
    free(values);
    free(differences);
}
END_TEST

START_TEST(one_array_under_two_names_is_one_in_a_window_too)
{
    enum { ROWS = 9000 };
    int32_t(*expected)[4] = allocate(ROWS, sizeof *expected);
    for (int row = 0; row < ROWS; row++)
        for (int i = 0; i < 4; i++)
            expected[row][i] = 4 * row + i + (i ? expected[row][i - 1] : 0);
    d0_runtime *runtime = open_limited(1, LIMIT);
    d0_array *x = counting_array(runtime, D0_SHAPE(ROWS, 4), 0);
    d0_kernel *kernel = make_kernel(
        runtime, D0_SERIAL_ROW, "y[0] = a[0]; for (int i = 1; i < 4; i++) y[i] = a[i] + a[i - 1];");
    ASSERT_OK(d0_launch(kernel, D0_ARGS(d0_out("y", x), d0_in("a", x))));
    ASSERT_HOLDS(x, expected);
    close_runtime(runtime);
    free(expected);
}
END_TEST

/* A table leaves less and less for scratch. */
START_TEST(a_launch_is_refused_or_right_but_never_fails_for_memory)
{
    enum { ROWS = 1026 };
    int refusals = 0;
    d0_runtime *runtime = open_limited(1, LIMIT);
    d0_array *whole = counting_array(runtime, D0_SHAPE(1023 + ROWS), -1023), *x;
    ASSERT_OK(d0_array_view_rows(&x, whole, 1023, ROWS));
    d0_array *total = shared_array(runtime, D0_I64, D0_SCALAR, NULL);
    d0_kernel *kernel = make_kernel(runtime, D0_SERIAL_ROW, "x += table[0]; total = x;");
    for (int64_t spare = 6000, passes = 0; spare > 0; spare -= spare / 5 + 8) {
        d0_array *table = shared_counting_array(runtime, D0_SHAPE((LIMIT - spare) / 4), 1);
        const d0_status status =
            d0_launch(kernel, D0_ARGS(d0_inout("x", x), d0_table("table", table),
                                      d0_reduced("total", D0_I32, D0_SUM, D0_AXIS_ALL, total)));
        ck_assert(status == D0_OK || status == D0_ERR_MEMORY);
        passes += status == D0_OK;
        refusals += status != D0_OK;
        ck_assert_int_gt(passes, 0);
        assert_counts_from(x, (int32_t)passes);
        d0_array_free(&table);
    }
    ck_assert_int_gt(refusals, 0);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_streamed_host_function_keeps_its_grains)
{
    enum { ROWS = 20003, WIDTH = 3 };
    int64_t grain = _i == 1 ? 7 : 1000;
    uint64_t state = 6;
    float(*values)[WIDTH] = telling_values(&state, D0_F32, D0_SUM, ROWS * WIDTH);
    d0_runtime *runtime = open_limited(_i, LIMIT);
    d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(ROWS, WIDTH), values);
    d0_array *total = shared_array(runtime, D0_F32, D0_SHAPE(WIDTH), NULL);
    ASSERT_OK(d0_launch_function(runtime, first_row_of_each_grain, NULL, &grain,
                                 D0_ARGS(d0_in("x", x), d0_grain(grain),
                                         d0_reduced("total", D0_F32, D0_SUM, D0_AXIS_0, total))));
    host_matrix firsts = {D0_F32, 0, WIDTH, values};
    for (int64_t row = 0; row < ROWS; row += grain)
        memmove(values[firsts.rows++], values[row], sizeof values[0]);
    assert_sum(total, firsts, D0_AXIS_0);
    close_runtime(runtime);
    free(values);
}
END_TEST

/* Large enough for a CPU's sources and sinks to use its buffers directly. */
START_TEST(windows_of_megabytes_pass_from_a_source_to_a_sink)
{
    enum { ROWS = 5000, LENGTH = 1000 };
    const d0_shape shape = D0_SHAPE(ROWS, LENGTH);
    int32_t *from = count_from(0, ROWS * LENGTH), *to = allocate(ROWS * LENGTH, sizeof *to);
    shelf input = shelf_of(from, D0_I32, shape), output = shelf_of(to, D0_I32, shape);
    d0_runtime *runtime = open_repeated(1);
    d0_array *x = lodge(runtime, _i ? STREAMED : BACKED, D0_I32, shape, &input);
    d0_array *y = lodge(runtime, _i ? STREAMED : BACKED, D0_I32, shape, &output);
    ASSERT_OK(try_add(y, x, 3, NULL));
    ASSERT_OK(d0_array_flush(y));
    for (int i = 0; i < ROWS * LENGTH; i++)
        if (to[i] != i + 3)
            ck_abort_msg("element %d is %d", i, to[i]);
    ck_assert_int_gt(input.calls, 2);
    close_runtime(runtime);
    free(from);
    free(to);
}
END_TEST

START_TEST(a_pass_may_have_more_windows_than_the_queue_holds)
{
    enum { ROWS = 200000 };
    int32_t *values = count_from(0, ROWS);
    shelf store = shelf_of(values, D0_I32, D0_SHAPE(ROWS));
    d0_runtime *runtime = open_limited(2, 8 << 10);
    d0_array *x = lodge(runtime, STREAMED, D0_I32, D0_SHAPE(ROWS), &store);
    ASSERT_OK(try_add(x, x, 1, NULL));
    ASSERT_OK(d0_array_wait(x, D0_FOREVER));
    ck_assert_int_gt(store.calls, 3000);
    assert_counts_from(x, 1);
    close_runtime(runtime);
    free(values);
}
END_TEST

enum { RANK_ROWS = 50000 };

static void sum_on_a_rank(member *self)
{
    shelf store = shelf_of(self->context, D0_F32, D0_SHAPE(RANK_ROWS, 100));
    d0_array *x = lodge(self->runtime, STREAMED, D0_F32, D0_SHAPE(RANK_ROWS, 100), &store);
    assert_sum(reduce_array(x, D0_SUM, D0_AXIS_ALL),
               (host_matrix){D0_F32, RANK_ROWS, 100, self->context}, D0_AXIS_ALL);
    ck_assert_int_eq(store.rows_read, RANK_ROWS / 2);
}

START_TEST(each_rank_streams_its_own_rows)
{
    uint64_t state = 3;
    float *values = telling_values(&state, D0_F32, D0_SUM, RANK_ROWS * 100);
    run_ranks((const char *[]){"0", "0", NULL}, sum_on_a_rank, values);
    free(values);
}
END_TEST

START_TEST(a_row_is_never_cut)
{
    d0_runtime *runtime = open_limited(2, LIMIT);
    d0_array *x;
    ASSERT_FAILS(d0_array_create(&x, runtime, D0_I32, D0_SHAPE(4, LIMIT / 4 + 1), D0_SPLIT),
                 D0_ERR_MEMORY, "one row", "65540", "65536");
    x = counting_array(runtime, D0_SHAPE(5, LIMIT / 6), 0);
    d0_array *y = split_array(runtime, D0_I32, d0_array_shape(x), NULL);
    ASSERT_FAILS(try_add(y, x, 1, NULL), D0_ERR_MEMORY, "memory", "device");
    assert_counts_from(x, 0);
    /* One row of each fits, though two do not. */
    assert_counts_from(plus(counting_array(runtime, D0_SHAPE(7, LIMIT / 9), 0), 1, NULL), 1);
    close_runtime(runtime);
}
END_TEST

/* The views are cut at different rows, so one is copied. A row of each fills most of a device. */
static void add_shifted_rows(member *self)
{
    enum { WIDTH = LIMIT / 9 };
    d0_array *x = NULL;
    ASSERT_OK(d0_array_view_rows(&x, counting_array(self->runtime, D0_SHAPE(6, WIDTH), 0), 2, 4));
    d0_array *y = split_array(self->runtime, D0_I32, D0_SHAPE(4, WIDTH), NULL);
    ASSERT_OK(try_add(y, x, 1, NULL));
    assert_counts_from(y, 2 * WIDTH + 1);
}

START_TEST(an_argument_that_is_copied_between_ranks_makes_way)
{
    const d0_options each = {sizeof each, .devices = "0", .memory_limit = LIMIT};
    try_ranks((d0_options[]){each, each}, 2, add_shifted_rows, NULL);
}
END_TEST

void add_streaming_tests(Suite *suite)
{
    TCase *streaming = add_core_case(suite, "streaming", COSTLY);
    tcase_add_loop_test(streaming, streamed_sums_have_the_bits_of_the_host_reference, 0, 20);
    tcase_add_loop_test(streaming, outputs_are_streamed_too, 0, LODGING_COUNT * LODGING_COUNT);
    tcase_add_loop_test(streaming, a_streamed_row_kernel_sees_global_rows_and_reduces, 1, 4);
    tcase_add_loop_test(streaming, a_streamed_host_function_keeps_its_grains, 1, 4);
    tcase_add_loop_test(streaming, windows_of_megabytes_pass_from_a_source_to_a_sink, 0, 2);
    tcase_add_test(streaming, a_pass_may_have_more_windows_than_the_queue_holds);
    tcase_add_test(streaming, each_rank_streams_its_own_rows);
    tcase_add_test(streaming, an_argument_that_is_copied_between_ranks_makes_way);
    tcase_add_test(streaming, one_array_under_two_names_is_one_in_a_window_too);
    tcase_add_test(streaming, a_launch_is_refused_or_right_but_never_fails_for_memory);
    tcase_add_test(streaming, a_row_is_never_cut);
}
