/* Row sources and sinks. */
#include "core.h"

#include <stdatomic.h>
#include <stdlib.h>

/* Rows that count from 0, passing in or out. */
typedef struct stream {
    int64_t width;
    int64_t failing_row; /* -1 for none */
    pthread_t caller;
    atomic_llong rows_passed;
    atomic_llong widest_window;
    atomic_llong lowest_row;
    atomic_int failures;
    tally released;
} stream;

#define STREAM(row_width, bad_row)                                                                 \
    {                                                                                              \
        .width = (row_width), .failing_row = (bad_row), .caller = pthread_self(),                  \
        .lowest_row = INT64_MAX, .released = TALLY_INIT                                            \
    }

static d0_status note_window(stream *flow, int64_t first_row, int64_t rows)
{
    ck_assert(!pthread_equal(flow->caller, pthread_self()));
    ck_assert_int_gt(rows, 0);
    if (flow->failing_row >= first_row && flow->failing_row < first_row + rows) {
        flow->failures++;
        return d0_error_set(D0_ERR_IO, "bad sector at row %d", (int)flow->failing_row);
    }
    flow->rows_passed += rows;
    if (rows > flow->widest_window)
        flow->widest_window = rows;
    if (first_row < flow->lowest_row)
        flow->lowest_row = first_row;
    return D0_OK;
}

static d0_status produce(void *context, int64_t first_row, int64_t rows, void *data)
{
    stream *flow = context;
    for (int64_t i = 0; i < rows * flow->width; i++)
        ((int32_t *)data)[i] = (int32_t)(first_row * flow->width + i);
    return note_window(flow, first_row, rows);
}

static d0_status consume(void *context, int64_t first_row, int64_t rows, const void *data)
{
    stream *flow = context;
    ck_assert_int_eq(flow->failures, 0);
    ck_assert_int_eq(first_row, flow->rows_passed);
    for (int64_t i = 0; i < rows * flow->width; i++)
        if (((const int32_t *)data)[i] != first_row * flow->width + i)
            ck_abort_msg("the sink got a wrong value in row %d",
                         (int)(first_row + i / flow->width));
    return note_window(flow, first_row, rows);
}

static void note_release(void *context)
{
    tally_raise(&((stream *)context)->released);
}

static d0_array *from_stream(d0_runtime *runtime, stream *flow, int64_t rows,
                             d0_placement placement)
{
    d0_array *array;
    ASSERT_OK(d0_array_from_source(&array, runtime, D0_I32, D0_SHAPE(rows, flow->width), placement,
                                   produce, note_release, flow));
    return array;
}

static d0_status drain(d0_array *array, stream *flow)
{
    d0_event *event;
    ASSERT_OK(d0_array_to_sink(&event, array, consume, flow));
    d0_status status = d0_event_wait(event, D0_FOREVER);
    d0_event_free(&event);
    return status;
}

START_TEST(a_source_gives_rows_when_they_are_needed)
{
    d0_runtime *runtime = open_repeated(3);
    stream flow = STREAM(2, -1);
    d0_array *x = from_stream(runtime, &flow, 10, _i ? D0_SHARED : D0_SPLIT);
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    ck_assert_int_eq(flow.rows_passed, 0);

    int32_t row[2];
    ASSERT_OK(d0_array_read_rows(x, 7, 1, row, sizeof row));
    ck_assert_int_eq(row[1], 15);
    d0_array *y = plus(x, 1, NULL);
    ASSERT_VALUES(reduce_array(x, D0_SUM, D0_AXIS_ALL), int64_t, 190);
    ck_assert_int_eq(tally_count(&flow.released), 0);
    d0_array_free(&x);
    tally_await(&flow.released, 1);
    assert_counts_from(y, 1);
    close_runtime(runtime);
    ck_assert_int_eq(tally_count(&flow.released), 1);
}
END_TEST

START_TEST(written_rows_no_longer_come_from_the_source)
{
    d0_runtime *runtime = open_repeated(2);
    stream flow = STREAM(1, -1);
    d0_array *x = from_stream(runtime, &flow, 6, D0_SPLIT);
    ASSERT_OK(d0_array_write_rows(x, 0, 2, (int32_t[]){-1, -2}, 2 * sizeof(int32_t)));
    ASSERT_VALUES(plus(x, 0, NULL), int32_t, -1, -2, 2, 3, 4, 5);
    ASSERT_VALUES(x, int32_t, -1, -2, 2, 3, 4, 5);
    ck_assert_int_eq(flow.lowest_row, 2);
    close_runtime(runtime);
    ck_assert_int_eq(tally_count(&flow.released), 1);
}
END_TEST

/* 48 MB: several windows a device. */
enum { LARGE_ROWS = 12001, LARGE_WIDTH = 1000, WINDOW_LIMIT = 16 << 20 };

START_TEST(large_arrays_pass_in_windows)
{
    d0_runtime *runtime = open_repeated(2);
    stream in = STREAM(LARGE_WIDTH, -1), out = STREAM(LARGE_WIDTH, -1);
    ASSERT_OK(drain(plus(from_stream(runtime, &in, LARGE_ROWS, D0_SPLIT), 0, NULL), &out));
    ck_assert_int_eq(out.rows_passed, LARGE_ROWS);
    ck_assert_int_le(in.widest_window * LARGE_WIDTH * 4, WINDOW_LIMIT);
    ck_assert_int_le(out.widest_window * LARGE_WIDTH * 4, WINDOW_LIMIT);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_sink_gets_the_rows_as_they_were_at_the_call)
{
    d0_runtime *runtime = open_repeated(3);
    gate held = {.open = TALLY_INIT};
    stream out = STREAM(1, -1), none = STREAM(1, -1), part = STREAM(1, -1);
    d0_array *x = plus(gated_array(runtime, &held), 0, NULL), *view;
    d0_event *event;
    ASSERT_OK(d0_array_to_sink(&event, x, consume, &out));
    ASSERT_OK(try_add(x, x, -2, NULL));
    tally_raise(&held.open);
    ASSERT_OK(d0_event_wait(event, D0_FOREVER));
    ck_assert_int_eq(out.rows_passed, GATED_ROWS);

    ASSERT_OK(d0_array_view_rows(&view, x, 2, 3));
    ASSERT_OK(drain(view, &part));
    ck_assert_int_eq(part.rows_passed, 3);
    ASSERT_OK(drain(split_array(runtime, D0_I32, D0_SHAPE(0), NULL), &none));
    ck_assert_int_eq(none.rows_passed, 0);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_sources_failure_stops_the_sink)
{
    d0_runtime *runtime = open_repeated(3);
    stream in = STREAM(1, 4), out = STREAM(1, -1);
    d0_array *x = from_stream(runtime, &in, 9, D0_SPLIT);
    ASSERT_FAILS(drain(plus(x, 0, NULL), &out), D0_ERR_IO, "bad sector at row 4");
    ck_assert_int_le(out.rows_passed, 4);
    int32_t values[9];
    ASSERT_FAILS(d0_array_read(x, values, sizeof values), D0_ERR_IO, "bad sector at row 4");
    ASSERT_FAILS(d0_runtime_wait(runtime, D0_FOREVER), D0_ERR_IO, "bad sector at row 4");
    assert_usable(runtime);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_sinks_failure_spoils_nothing_else)
{
    d0_runtime *runtime = open_repeated(3);
    stream out = STREAM(1, 4);
    d0_array *x = plus(counting_array(runtime, D0_SHAPE(9), 0), 0, NULL);
    ASSERT_FAILS(drain(x, &out), D0_ERR_IO, "bad sector at row 4");
    ck_assert_int_eq(out.failures, 1);
    ASSERT_OK(try_add(x, x, 1, NULL));
    assert_counts_from(x, 1);
    ASSERT_FAILS(d0_runtime_wait(runtime, D0_FOREVER), D0_ERR_IO, "bad sector at row 4");
    close_runtime(runtime);
}
END_TEST

static d0_status read_from_inside(void *context, int64_t first_row, int64_t rows, void *data)
{
    return d0_array_read_rows(context, first_row, rows, data, (size_t)rows * sizeof(int32_t));
}

START_TEST(a_source_cannot_wait)
{
    d0_runtime *runtime = open_repeated(1);
    d0_array *x;
    ASSERT_OK(d0_array_from_source(&x, runtime, D0_I32, D0_SHAPE(3), D0_SPLIT, read_from_inside,
                                   NULL, counting_array(runtime, D0_SHAPE(3), 0)));
    ASSERT_FAILS(d0_array_wait(plus(x, 0, NULL), D0_FOREVER), D0_ERR_STATE, "source");
    ck_assert_int_eq(d0_runtime_wait(runtime, D0_FOREVER), D0_ERR_STATE);
    close_runtime(runtime);
}
END_TEST

void add_sources_tests(Suite *suite)
{
    TCase *sources = add_core_case(suite, "sources", NULL);
    tcase_add_loop_test(sources, a_source_gives_rows_when_they_are_needed, 0, 2);
    tcase_add_test(sources, written_rows_no_longer_come_from_the_source);
    tcase_add_test(sources, large_arrays_pass_in_windows);
    tcase_add_test(sources, a_sink_gets_the_rows_as_they_were_at_the_call);
    tcase_add_test(sources, a_sources_failure_stops_the_sink);
    tcase_add_test(sources, a_sinks_failure_spoils_nothing_else);
    tcase_add_test(sources, a_source_cannot_wait);
}
