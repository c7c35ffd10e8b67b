/* What passes to and from a backing, which rows stay on the devices, and failures on the way. */
#include "core.h"

#include <stdlib.h>
#include <string.h>

enum { LIMIT = 64 << 10, ROWS = 60000, FITTING_ROWS = 3 * LIMIT / 4 / sizeof(int32_t) };

/* One limited device, and a shelf that counts from 0. */
static d0_runtime *runtime;
static int32_t *values;
static shelf store;

static void set_up(void)
{
    runtime = open_limited(1, LIMIT);
    values = count_from(0, ROWS);
    store = shelf_of(values, D0_I32, D0_SHAPE(ROWS));
}

static void tear_down(void)
{
    close_runtime(runtime);
    free(values);
}

static d0_array *shelved(int64_t rows, uint32_t flags)
{
    return backed_array(runtime, D0_I32, D0_SHAPE(rows), backing_of(&store, flags));
}

static int64_t rows_read_by_a_sum(d0_array *x)
{
    const int64_t rows = d0_array_shape(x).dims[0], before = store.rows_read;
    d0_array *sum = reduce_array(x, D0_SUM, D0_AXIS_ALL);
    ASSERT_VALUES(sum, int64_t, rows * (rows - 1) / 2);
    d0_array_free(&sum);
    return store.rows_read - before;
}

static void assert_shelf_counts_from(int32_t first, int rows)
{
    for (int row = 0; row < rows; row++)
        if (values[row] != first + row)
            ck_abort_msg("row %d of the shelf is %d", row, values[row]);
}

START_TEST(what_fits_stays_between_passes)
{
    set_up();
    d0_array *small = shelved(1000, 0);
    ck_assert_int_eq(rows_read_by_a_sum(small), 1000);
    ck_assert_int_eq(rows_read_by_a_sum(small), 0);
    d0_array_free(&small);
    d0_array *large = shelved(ROWS, 0);
    ck_assert_int_eq(rows_read_by_a_sum(large), ROWS);
    for (int pass = 0; pass < 3; pass++)
        ck_assert_int_eq(rows_read_by_a_sum(large), ROWS - FITTING_ROWS);
    d0_array_free(&large);
    d0_array *passing = shelved(1000, D0_STREAM_ONLY);
    for (int pass = 0; pass < 2; pass++)
        ck_assert_int_eq(rows_read_by_a_sum(passing), 1000);
    tear_down();
}
END_TEST

START_TEST(rows_take_the_room_of_freed_and_idle_arrays)
{
    set_up();
    d0_array *hog = plus(counting_array(runtime, D0_SHAPE(FITTING_ROWS / 2), 0), 1, NULL);
    d0_array *x = shelved(FITTING_ROWS - 100, 0);
    rows_read_by_a_sum(x);
    ck_assert_int_eq(rows_read_by_a_sum(x), FITTING_ROWS - 100);
    for (int pass = 0; pass < 10; pass++)
        rows_read_by_a_sum(x);
    ck_assert_int_eq(rows_read_by_a_sum(x), 0);
    assert_counts_from(hog, 1);
    tear_down();
}
END_TEST

START_TEST(a_shared_array_displaces_rows_of_its_own_launch_too)
{
    enum { TABLE = LIMIT / 2 / sizeof(int32_t) };
    set_up();
    d0_array *x = shelved(ROWS, 0);
    ASSERT_OK(try_add(x, x, 1, NULL));
    d0_array *table = shared_counting_array(runtime, D0_SHAPE(TABLE), 2);
    d0_array *in_rows = counting_array(runtime, D0_SHAPE(TABLE), 2);
    d0_kernel *kernel = make_kernel(runtime, D0_ELEMENT, "x += table[7];");
    ASSERT_OK(d0_launch(kernel, D0_ARGS(d0_inout("x", x), d0_table("table", table))));
    d0_array_free(&table);
    ASSERT_OK(try_add(x, x, 1, NULL));
    ASSERT_OK(d0_launch(kernel, D0_ARGS(d0_inout("x", x), d0_table("table", in_rows))));
    assert_counts_from(x, 20);
    tear_down();
}
END_TEST

START_TEST(an_evicted_failure_stays_with_its_rows)
{
    set_up();
    store.unreadable_row = 0;
    d0_array *x = shelved(FITTING_ROWS / 2, D0_STREAM_ONLY), *spoilt = plus(x, 1, NULL);
    ASSERT_FAILS(d0_runtime_wait(runtime, D0_FOREVER), D0_ERR_IO, "cannot read");
    assert_counts_from(shared_counting_array(runtime, D0_SHAPE(FITTING_ROWS), 0), 0);
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    ASSERT_FAILS(d0_array_wait(spoilt, D0_FOREVER), D0_ERR_IO, "cannot read");
    tear_down();
}
END_TEST

START_TEST(a_sink_gets_each_written_row_once)
{
    set_up();
    store.grain = 100;
    d0_array *y = shelved(ROWS, _i ? D0_STREAM_ONLY : 0);
    ASSERT_OK(try_add(y, counting_array(runtime, D0_SHAPE(ROWS), 0), 4, NULL));
    ASSERT_OK(d0_array_wait(y, D0_FOREVER));
    ck_assert_int_eq(store.rows_written, _i ? ROWS : ROWS - FITTING_ROWS / 100 * 100);
    for (int flush = 0; flush < 2; flush++) {
        ASSERT_OK(d0_array_flush(y));
        ck_assert_int_eq(store.rows_written, ROWS);
    }
    ck_assert_int_eq(store.rows_read, 0);
    ck_assert_int_le(store.calls_off_grain, _i);
    assert_shelf_counts_from(4, ROWS);
    tear_down();
}
END_TEST

START_TEST(an_empty_backing_is_given_its_zeros)
{
    set_up();
    d0_backing backing = backing_of(&store, D0_STREAM_ONLY | (_i ? D0_STARTS_EMPTY : 0));
    if (!_i)
        backing.source = NULL;
    d0_array *y = backed_array(runtime, D0_I32, D0_SHAPE(4), backing);
    ASSERT_OK(d0_array_write_rows(y, 2, 1, &(int32_t){7}, sizeof(int32_t)));
    if (_i)
        ASSERT_VALUES(y, int32_t, 0, 0, 7, 0);
    else
        ASSERT_FAILS(try_add(y, y, 1, NULL), D0_ERR_ARGUMENT, "no source");
    ASSERT_OK(d0_array_wait(y, D0_FOREVER));
    ASSERT_OK(d0_array_flush(y));
    static const int32_t expected[] = {0, 0, 7, 0, 4};
    ck_assert_mem_eq(values, expected, sizeof expected);
    tear_down();
}
END_TEST

START_TEST(without_a_sink_the_source_is_left_alone)
{
    set_up();
    d0_backing backing = backing_of(&store, D0_STREAM_ONLY);
    backing.sink = NULL;
    d0_array *x = backed_array(runtime, D0_I32, D0_SHAPE(ROWS), backing);
    ASSERT_OK(try_add(x, x, 1, NULL));
    assert_counts_from(x, 1);
    assert_shelf_counts_from(0, ROWS);
    ASSERT_FAILS(d0_array_flush(x), D0_ERR_ARGUMENT, "sink");
    tear_down();
}
END_TEST

START_TEST(a_failed_source_ends_the_pass_and_can_be_tried_again)
{
    set_up();
    store.unreadable_row = ROWS / 4;
    d0_array *x = shelved(ROWS, D0_STREAM_ONLY), *y = plus(x, 1, NULL);
    int32_t row;
    ASSERT_FAILS(d0_array_wait(y, D0_FOREVER), D0_ERR_IO, "cannot read");
    ASSERT_FAILS(d0_array_read_rows(y, ROWS - 1, 1, &row, sizeof row), D0_ERR_IO, "cannot read");
    ck_assert_int_lt(store.rows_read, ROWS / 2);
    ASSERT_FAILS(d0_array_wait(reduce_array(x, D0_SUM, D0_AXIS_ALL), D0_FOREVER), D0_ERR_IO,
                 "cannot read");
    store.unreadable_row = -1;
    ASSERT_OK(try_add(y, x, 1, NULL));
    assert_counts_from(y, 1);
    tear_down();
}
END_TEST

START_TEST(a_failed_sink_ends_the_pass_and_fails_the_flush)
{
    set_up();
    store.unwritable_row = ROWS / 4;
    d0_array *x = shelved(ROWS, D0_STREAM_ONLY);
    d0_event *event;
    ASSERT_OK(try_add(x, x, 1, &event));
    ASSERT_FAILS(d0_event_wait(event, D0_FOREVER), D0_ERR_IO, "cannot write");
    ck_assert_int_lt(store.rows_read, ROWS / 2);
    store.unwritable_row = -1;
    ASSERT_FAILS(d0_array_flush(x), D0_ERR_IO, "cannot write");
    tear_down();
}
END_TEST

START_TEST(a_failed_flush_loses_nothing)
{
    set_up();
    store.unwritable_row = 5;
    d0_array *x = shelved(1000, 0);
    ASSERT_OK(try_add(x, x, 1, NULL));
    ASSERT_FAILS(d0_array_flush(x), D0_ERR_IO, "cannot write");
    store.unwritable_row = -1;
    ASSERT_OK(d0_array_flush(x));
    assert_shelf_counts_from(1, 1000);
    tear_down();
}
END_TEST

START_TEST(rows_whose_sink_fails_are_not_evicted)
{
    set_up();
    d0_array *x = shelved(FITTING_ROWS, 0), *table;
    ASSERT_OK(try_add(x, x, 1, NULL));
    store.unwritable_row = 5;
    ASSERT_FAILS(d0_array_create(&table, runtime, D0_I32, D0_SHAPE(FITTING_ROWS), D0_SHARED),
                 D0_ERR_MEMORY, "memory");
    store.unwritable_row = -1;
    ASSERT_OK(d0_array_create(&table, runtime, D0_I32, D0_SHAPE(FITTING_ROWS), D0_SHARED));
    assert_shelf_counts_from(1, FITTING_ROWS);
    tear_down();
}
END_TEST

START_TEST(a_copy_to_a_sink_ends_at_a_failure_or_a_cancellation)
{
    enum { WIDE_ROWS = 10, LENGTH = 1 << 20 };
    const d0_shape shape = D0_SHAPE(WIDE_ROWS, LENGTH);
    void *wide = allocate((int64_t)WIDE_ROWS * LENGTH, sizeof(int32_t));
    shelf from = shelf_of(wide, D0_I32, shape), to = from;
    tally open = TALLY_INIT;
    from.gate = &open;
    to.unwritable_row = _i ? -1 : 0;
    d0_runtime *roomy = open_repeated(1);
    d0_array *y = backed_array(roomy, D0_I32, shape, backing_of(&to, D0_STREAM_ONLY));
    ASSERT_OK(
        d0_array_copy(y, backed_array(roomy, D0_I32, shape, backing_of(&from, D0_STREAM_ONLY))));
    if (_i)
        ASSERT_OK(d0_runtime_cancel(roomy));
    tally_raise(&open);
    ASSERT_FAILS(d0_array_flush(y), _i ? D0_ERR_CANCELLED : D0_ERR_IO,
                 _i ? "cancel" : "cannot write");
    ck_assert_int_le(from.rows_read, 2);
    close_runtime(roomy);
    free(wide);
}
END_TEST

START_TEST(a_split_array_gives_way_to_its_whole_copy)
{
    set_up();
    d0_array *x = counting_array(runtime, D0_SHAPE(FITTING_ROWS), 2), *whole;
    ASSERT_OK(d0_array_place(&whole, x, D0_SHARED));
    assert_counts_from(whole, 2);
    assert_counts_from(x, 2);
    tear_down();
}
END_TEST

START_TEST(disjoint_views_are_copied_without_a_stand_in)
{
    set_up();
    d0_array *x = shelved(ROWS, D0_STREAM_ONLY), *front, *back;
    ASSERT_OK(d0_array_view_rows(&front, x, 0, 100));
    ASSERT_OK(d0_array_view_rows(&back, x, 100, 100));
    ASSERT_OK(d0_array_copy(front, back));
    ASSERT_OK(d0_array_flush(x));
    assert_shelf_counts_from(100, 100);
    d0_device_info info = D0_INIT(d0_device_info);
    ASSERT_OK(d0_runtime_describe(&info, runtime, 0));
    ck_assert_uint_eq(info.memory_used, 0);
    tear_down();
}
END_TEST

START_TEST(a_streamed_launch_returns_at_once_and_can_be_cancelled)
{
    set_up();
    tally open = TALLY_INIT;
    store.gate = &open;
    d0_event *event;
    d0_array *y = plus(shelved(ROWS, D0_STREAM_ONLY), 1, &event);
    ASSERT_OK(d0_event_cancel(event));
    tally_raise(&open);
    ASSERT_FAILS(d0_event_wait(event, D0_FOREVER), D0_ERR_CANCELLED, "cancelled");
    ASSERT_FAILS(d0_array_wait(y, D0_FOREVER), D0_ERR_CANCELLED, "cancelled");
    ck_assert_int_lt(store.rows_read, ROWS / 4);
    tear_down();
}
END_TEST

START_TEST(a_result_goes_into_a_given_array)
{
    set_up();
    d0_array *x = counting_array(runtime, D0_SHAPE(ROWS, 1), 6), *y = shelved(ROWS, 0), *result;
    d0_kernel *kernel = make_kernel(runtime, D0_EXPRESSION, "x");
    d0_type type;
    d0_shape shape;
    ASSERT_OK(
        d0_describe_result(&type, &shape, kernel, D0_SUM, D0_AXIS_ROWS, D0_ARGS(d0_in("x", x))));
    ck_assert(type == D0_I64 && shape.rank == 1 && shape.dims[0] == ROWS);
    ASSERT_FAILS(
        d0_reduce(&result, kernel, D0_SUM, D0_AXIS_ROWS, D0_ARGS(d0_in("x", x), d0_into(y))),
        D0_ERR_ARGUMENT, "int64", "int32");
    ASSERT_FAILS(d0_map(&result, kernel, D0_ARGS(d0_in("x", x), d0_into(y))), D0_ERR_SHAPE,
                 "d0_into");
    ASSERT_FAILS(d0_map(&result, kernel, D0_ARGS(d0_in("x", x), d0_into(NULL))), D0_ERR_ARGUMENT,
                 "NULL");
    ASSERT_FAILS(d0_launch(kernel, D0_ARGS(d0_in("x", x), d0_into(y))), D0_ERR_ARGUMENT, "d0_map");
    ASSERT_OK(d0_array_reshape(&x, x, D0_SHAPE(ROWS)));
    ASSERT_OK(d0_map(&result, kernel, D0_ARGS(d0_in("x", x), d0_into(y))));
    d0_array_free(&y);
    ASSERT_OK(d0_array_flush(result));
    assert_shelf_counts_from(6, ROWS);
    tear_down();
}
END_TEST

START_TEST(a_bad_backing_is_refused)
{
    set_up();
    static const char *const causes[] = {"source or a sink", "grain", "flags", "D0_INIT"};
    d0_backing backings[] = {
        D0_INIT(d0_backing), backing_of(&store, 0), backing_of(&store, 64), {0}};
    backings[1].grain = -1;
    d0_array *x;
    for (int i = 0; i < COUNT_OF(causes); i++)
        ASSERT_FAILS(
            d0_array_from_backing(&x, runtime, D0_I32, D0_SHAPE(1), D0_SPLIT, &backings[i]),
            D0_ERR_ARGUMENT, causes[i]);
    tear_down();
}
END_TEST

void add_backings_tests(Suite *suite)
{
    TCase *backings = add_core_case(suite, "backings", NULL);
    tcase_add_test(backings, what_fits_stays_between_passes);
    tcase_add_test(backings, rows_take_the_room_of_freed_and_idle_arrays);
    tcase_add_test(backings, a_shared_array_displaces_rows_of_its_own_launch_too);
    tcase_add_test(backings, an_evicted_failure_stays_with_its_rows);
    tcase_add_loop_test(backings, a_sink_gets_each_written_row_once, 0, 2);
    tcase_add_loop_test(backings, an_empty_backing_is_given_its_zeros, 0, 2);
    tcase_add_test(backings, without_a_sink_the_source_is_left_alone);
    tcase_add_test(backings, a_failed_source_ends_the_pass_and_can_be_tried_again);
    tcase_add_test(backings, a_failed_sink_ends_the_pass_and_fails_the_flush);
    tcase_add_test(backings, a_failed_flush_loses_nothing);
    tcase_add_test(backings, rows_whose_sink_fails_are_not_evicted);
    tcase_add_loop_test(backings, a_copy_to_a_sink_ends_at_a_failure_or_a_cancellation, 0, 2);
    tcase_add_test(backings, a_split_array_gives_way_to_its_whole_copy);
    tcase_add_test(backings, disjoint_views_are_copied_without_a_stand_in);
    tcase_add_test(backings, a_streamed_launch_returns_at_once_and_can_be_cancelled);
    tcase_add_test(backings, a_result_goes_into_a_given_array);
    tcase_add_test(backings, a_bad_backing_is_refused);
}
