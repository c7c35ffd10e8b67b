/* Host functions: the caller's own OpenCL work on each piece, and the partials that it makes. */
#include "core.h"

#include <dim0/ragged.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 3, ROW_BYTES = WIDTH * 4, MAX_ROWS = 64 };

typedef struct place {
    cl_mem buffer;
    size_t byte; /* every argument here has elements of four bytes */
} place;

static place find(const d0_piece *piece, const char *name)
{
    place found;
    ASSERT_OK(d0_piece_buffer(&found.buffer, &found.byte, piece, name));
    found.byte *= 4;
    return found;
}

static void enqueue_copy(const d0_piece *piece, place to, place from, size_t bytes)
{
    ck_assert_int_eq(clEnqueueCopyBuffer(piece->queue, from.buffer, to.buffer, from.byte, to.byte,
                                         bytes, 0, NULL, NULL),
                     CL_SUCCESS);
}

static place row_of(place start, int64_t row)
{
    return (place){start.buffer, start.byte + (size_t)row * ROW_BYTES};
}

typedef struct visits {
    pthread_t caller;
    atomic_int by_row[MAX_ROWS];
    atomic_int by_device[MAX_DEVICES];
    tally released;
} visits;

static void check_piece(const d0_piece *piece, visits *seen)
{
    ck_assert(!pthread_equal(seen->caller, pthread_self()));
    ck_assert_uint_eq(piece->size, sizeof *piece);
    ck_assert_int_ge(piece->rows, 1);
    cl_context context;
    cl_device_id device;
    clGetCommandQueueInfo(piece->queue, CL_QUEUE_CONTEXT, sizeof(cl_context), &context, NULL);
    clGetCommandQueueInfo(piece->queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &device, NULL);
    ck_assert_ptr_eq(context, piece->context);
    ck_assert_ptr_eq(device, piece->device_id);
    for (int64_t row = 0; row < piece->rows; row++)
        seen->by_row[piece->first_row + row]++;
    seen->by_device[piece->device] += (int)piece->rows;
}

/* Each row of y becomes: x's first element, the table's entry for that row, and the mark. */
static d0_status assemble_rows(void *context, const d0_piece *piece)
{
    check_piece(piece, context);
    int32_t mark;
    ASSERT_OK(d0_piece_scalar(&mark, sizeof mark, piece, "mark"));
    place x = find(piece, "x"), y = find(piece, "y"), table = find(piece, "table");
    place spare = find(piece, "spare");
    ck_assert_ptr_null(find(piece, "nothing").buffer);
    ck_assert_int_eq(clEnqueueFillBuffer(piece->queue, y.buffer, &mark, sizeof mark, y.byte,
                                         (size_t)piece->rows * ROW_BYTES, 0, NULL, NULL),
                     CL_SUCCESS);
    for (int64_t row = 0; row < piece->rows; row++) {
        place target = row_of(y, row);
        place entry = {table.buffer, table.byte + (size_t)(piece->first_row + row) * 4};
        enqueue_copy(piece, spare, row_of(x, row), 4);
        enqueue_copy(piece, target, spare, 4);
        enqueue_copy(piece, (place){target.buffer, target.byte + 4}, entry, 4);
    }
    return D0_OK;
}

static void note_release(void *context)
{
    tally_raise(&((visits *)context)->released);
}

START_TEST(a_function_gets_each_row_once_with_its_buffers)
{
    enum { ROWS = 14, SKIPPED = 2 };
    d0_runtime *runtime = open_repeated(_i);
    d0_array *whole = plus(counting_array(runtime, D0_SHAPE(SKIPPED + ROWS, WIDTH), 0), 100, NULL);
    d0_array *x, *y = split_array(runtime, D0_I32, D0_SHAPE(ROWS, WIDTH), NULL);
    ASSERT_OK(d0_array_view_rows(&x, whole, SKIPPED, ROWS));
    visits seen = {.caller = pthread_self(), .released = TALLY_INIT};
    d0_event *event;
    ASSERT_OK(d0_launch_function(
        runtime, assemble_rows, note_release, &seen,
        D0_ARGS(d0_in("x", x), d0_out("y", y), d0_i32("mark", -5), d0_scratch("spare", D0_I32, 1),
                d0_table("table", counting_array(runtime, D0_SHAPE(ROWS), 7)),
                d0_shared("nothing", shared_array(runtime, D0_I32, D0_SHAPE(0), NULL)),
                d0_signal(&event))));
    int32_t expected[ROWS][WIDTH];
    for (int row = 0; row < ROWS; row++)
        memcpy(expected[row], (int32_t[]){101 + (SKIPPED + row) * WIDTH, 8 + row, -4}, ROW_BYTES);
    ASSERT_HOLDS(plus(y, 1, NULL), expected);
    ASSERT_OK(d0_event_wait(event, D0_FOREVER));
    for (int row = 0; row < ROWS; row++)
        ck_assert_int_eq(seen.by_row[row], 1);
    for (int device = 0; device < _i; device++)
        ck_assert_int_gt(seen.by_device[device], 0);
    tally_await(&seen.released, 1);
    close_runtime(runtime);
    ck_assert_int_eq(tally_count(&seen.released), 1);
}
END_TEST

static d0_status meet_the_others(void *context, const d0_piece *piece)
{
    (void)piece;
    tally_raise(context);
    tally_await(context, 3);
    return D0_OK;
}

START_TEST(devices_call_a_function_at_the_same_time)
{
    d0_runtime *runtime = open_repeated(3);
    tally arrived = TALLY_INIT;
    ASSERT_OK(d0_launch_function(runtime, meet_the_others, NULL, &arrived,
                                 D0_ARGS(d0_domain(D0_SHAPE(3)))));
    ASSERT_OK(d0_launch_function(runtime, meet_the_others, NULL, &arrived,
                                 D0_ARGS(d0_domain(D0_SHAPE(0)))));
    close_runtime(runtime);
    ck_assert_int_eq(tally_count(&arrived), 3);
}
END_TEST

d0_status first_row_of_each_grain(void *context, const d0_piece *piece)
{
    int64_t grain = *(const int64_t *)context;
    ck_assert_int_eq(piece->first_row % grain, 0);
    for (int64_t row = 0; row < piece->rows; row += grain)
        enqueue_copy(piece, row_of(find(piece, "total"), row / grain),
                     row_of(find(piece, "x"), row), ROW_BYTES);
    return D0_OK;
}

START_TEST(grain_partials_join_in_a_tree_on_any_split)
{
    static const int64_t grains[] = {1, 3, 8, 100};
    enum { ROWS = 61 };
    uint64_t state = 6;
    float(*values)[WIDTH] = telling_values(&state, D0_F32, D0_SUM, ROWS * WIDTH);
    d0_runtime *runtime = open_repeated(_i);
    ASSERT_OK(d0_runtime_set_weights(runtime, (double[]){3, 1, 5, 2}, _i));
    d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(ROWS, WIDTH), values);
    ck_assert_int_eq(devices_with_rows(x), _i);
    d0_array *total = shared_array(runtime, D0_F32, D0_SHAPE(WIDTH), NULL);
    for (int i = 0; i < COUNT_OF(grains); i++) {
        int64_t grain = grains[i];
        ASSERT_OK(
            d0_launch_function(runtime, first_row_of_each_grain, NULL, &grain,
                               D0_ARGS(d0_in("x", x), d0_grain(grain),
                                       d0_reduced("total", D0_F32, D0_SUM, D0_AXIS_0, total))));
        float partials[ROWS][WIDTH];
        host_matrix matrix = {D0_F32, 0, WIDTH, partials};
        for (int64_t row = 0; row < ROWS; row += grain)
            memcpy(partials[matrix.rows++], values[row], ROW_BYTES);
        void *expected = reference_reduce(matrix, D0_SUM, D0_AXIS_0);
        ASSERT_HOLDS(total, expected);
        free(expected);
    }
    close_runtime(runtime);
    free(values);
}
END_TEST

static d0_status count_rows(void *context, const d0_piece *piece)
{
    (void)context;
    float rows = (float)piece->rows, last = (float)(piece->first_row + piece->rows - 1);
    place count = find(piece, "count"), top = find(piece, "top");
    cl_int code = clEnqueueFillBuffer(piece->queue, count.buffer, &rows, 4, count.byte, ROW_BYTES,
                                      0, NULL, NULL);
    code |= clEnqueueFillBuffer(piece->queue, top.buffer, &last, 4, top.byte, 4, 0, NULL, NULL);
    return code == CL_SUCCESS ? D0_OK : D0_ERR_DRIVER;
}

START_TEST(without_grains_each_piece_gives_one_partial)
{
    d0_runtime *runtime = open_repeated(_i);
    d0_array *count = shared_array(runtime, D0_F32, D0_SHAPE(WIDTH), NULL);
    d0_array *top = shared_array(runtime, D0_F32, D0_SCALAR, NULL);
    ASSERT_OK(d0_launch_function(runtime, count_rows, NULL, NULL,
                                 D0_ARGS(d0_domain(D0_SHAPE(37)),
                                         d0_reduced("count", D0_F32, D0_SUM, D0_AXIS_0, count),
                                         d0_reduced("top", D0_F32, D0_MAX, D0_AXIS_0, top))));
    ASSERT_VALUES(count, float, 37, 37, 37);
    ASSERT_VALUES(top, float, 36);
    close_runtime(runtime);
}
END_TEST

/* The partial is "old" from last to first, which it could not be if the two shared their memory. */
static d0_status reverse_old(void *context, const d0_piece *piece)
{
    (void)context;
    const place sum = find(piece, "sum"), old = find(piece, "old");
    for (size_t i = 0; i < WIDTH; i++)
        enqueue_copy(piece, (place){sum.buffer, sum.byte + 4 * i},
                     (place){old.buffer, old.byte + 4 * (WIDTH - 1 - i)}, 4);
    return D0_OK;
}

START_TEST(a_lone_partial_may_go_to_a_view_or_to_an_input)
{
    d0_runtime *runtime = open_repeated(1);
    d0_array *all = shared_array(runtime, D0_F32, D0_SHAPE(5), (float[]){1, 2, 3, 4, 5}), *middle;
    d0_array *other = shared_array(runtime, D0_F32, D0_SHAPE(WIDTH), (float[]){6, 7, 8});
    ASSERT_OK(d0_array_view_rows(&middle, all, 1, WIDTH));
    for (int turn = 0; turn < 2; turn++) {
        ASSERT_OK(d0_launch_function(
            runtime, reverse_old, NULL, NULL,
            D0_ARGS(d0_domain(D0_SHAPE(4)), d0_shared("old", turn ? middle : other),
                    d0_reduced("sum", D0_F32, D0_SUM, D0_AXIS_0, middle))));
        ASSERT_VALUES(all, float, 1, turn ? 6 : 8, 7, turn ? 8 : 6, 5);
    }
    d0_array_free(&middle);
    close_runtime(runtime);
}
END_TEST

static d0_status fail_on_the_last_device(void *context, const d0_piece *piece)
{
    if (piece->device == 2)
        return d0_error_set(D0_ERR_CALLBACK, "no luck at row %d", (int)piece->first_row);
    return count_rows(context, piece);
}

START_TEST(a_functions_failure_reaches_its_dependants)
{
    d0_runtime *runtime = open_repeated(3);
    d0_array *x = counting_array(runtime, D0_SHAPE(9), 0);
    d0_array *count = shared_array(runtime, D0_F32, D0_SHAPE(WIDTH), NULL);
    d0_array *top = shared_array(runtime, D0_F32, D0_SCALAR, NULL);
    tally released = TALLY_INIT;
    d0_event *event;
    ASSERT_OK(d0_launch_function(runtime, fail_on_the_last_device, tally_raise, &released,
                                 D0_ARGS(d0_inout("x", x), d0_signal(&event),
                                         d0_reduced("count", D0_F32, D0_SUM, D0_AXIS_0, count),
                                         d0_reduced("top", D0_F32, D0_MAX, D0_AXIS_0, top))));
    d0_array *dependant = plus(x, 1, NULL);
    ASSERT_FAILS(d0_event_wait(event, D0_FOREVER), D0_ERR_CALLBACK, "no luck at row 6");
    ASSERT_FAILS(d0_array_wait(dependant, D0_FOREVER), D0_ERR_CALLBACK, "no luck at row 6");
    ASSERT_FAILS(d0_array_wait(count, D0_FOREVER), D0_ERR_CALLBACK, "no luck at row 6");
    ASSERT_FAILS(d0_runtime_wait(runtime, D0_FOREVER), D0_ERR_CALLBACK, "no luck at row 6");

    /* It was the function that failed, not the device. */
    ck_assert_int_eq(devices_with_rows(counting_array(runtime, D0_SHAPE(9), 0)), 3);
    assert_usable(runtime);
    close_runtime(runtime);
    ck_assert_int_eq(tally_count(&released), 1);
}
END_TEST

static d0_status ask_for_the_impossible(void *context, const d0_piece *piece)
{
    d0_array *x = context;
    cl_mem buffer;
    size_t offset;
    int64_t wide;
    ASSERT_FAILS(d0_piece_buffer(&buffer, &offset, piece, "absent"), D0_ERR_ARGUMENT, "absent");
    ASSERT_FAILS(d0_piece_buffer(&buffer, &offset, piece, "mark"), D0_ERR_ARGUMENT, "mark");
    ASSERT_FAILS(d0_piece_scalar(&wide, sizeof wide, piece, "mark"), D0_ERR_ARGUMENT, "mark");
    ck_assert_int_eq(d0_array_shape(x).dims[0], 2);
    ck_assert_int_eq(d0_array_fill(x, &(int32_t){0}), D0_ERR_STATE);
    ck_assert_int_eq(d0_array_read(x, &wide, sizeof wide), D0_ERR_STATE);
    ck_assert_int_eq(d0_runtime_wait(d0_array_runtime(x), D0_FOREVER), D0_ERR_STATE);
    return d0_error_set(D0_ERR_CALLBACK, "all refused");
}

START_TEST(a_function_cannot_queue_or_wait)
{
    d0_runtime *runtime = open_repeated(1);
    d0_array *x = counting_array(runtime, D0_SHAPE(2), 0);
    ASSERT_OK(d0_launch_function(runtime, ask_for_the_impossible, NULL, x,
                                 D0_ARGS(d0_in("x", x), d0_i32("mark", 1))));
    ASSERT_FAILS(d0_runtime_wait(runtime, D0_FOREVER), D0_ERR_CALLBACK, "all refused");
    assert_counts_from(x, 0);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_refused_function_is_neither_called_nor_released)
{
    d0_runtime *runtime = open_repeated(2);
    d0_array *result = shared_array(runtime, D0_F32, D0_SHAPE(WIDTH), NULL);
    const struct {
        d0_arg arg;
        const char *cause;
    } refused[] = {
        {d0_grain(0), "grain"},
        {d0_reduced("total", D0_F32, D0_MEAN, D0_AXIS_0, result), "total"},
        {d0_reduced("total", D0_F32, D0_SUM, D0_AXIS_ALL, result), "total"},
        {d0_reduced("total", D0_I32, D0_SUM, D0_AXIS_0, result), "total"},
    };
    tally calls = TALLY_INIT;
    for (int i = 0; i < COUNT_OF(refused); i++)
        ASSERT_FAILS(d0_launch_function(runtime, meet_the_others, tally_raise, &calls,
                                        D0_ARGS(d0_domain(D0_SHAPE(4)), refused[i].arg)),
                     D0_ERR_ARGUMENT, refused[i].cause);
    close_runtime(runtime);
    ck_assert_int_eq(tally_count(&calls), 0);
}
END_TEST

/* Copies each row's last entry, by the bounds as the device has them. */
static d0_status take_last_entries(void *context, const d0_piece *piece)
{
    (void)context;
    int64_t bounds[MAX_ROWS][2];
    cl_mem buffer;
    size_t offset;
    ASSERT_FAILS(d0_piece_bounds(&buffer, &offset, piece, "last"), D0_ERR_ARGUMENT,
                 "no ragged array named 'last'");
    ASSERT_OK(d0_piece_bounds(&buffer, &offset, piece, "x"));
    ck_assert_int_eq(clEnqueueReadBuffer(piece->queue, buffer, CL_TRUE, offset * sizeof(int64_t),
                                         (size_t)piece->rows * sizeof *bounds, bounds, 0, NULL,
                                         NULL),
                     CL_SUCCESS);
    for (int64_t row = 0; row < piece->rows; row++)
        enqueue_copy(piece, row_of(find(piece, "last"), row),
                     row_of(find(piece, "x"), bounds[row][0] - bounds[0][0] + bounds[row][1] - 1),
                     ROW_BYTES);
    return D0_OK;
}

START_TEST(a_function_gets_whole_ragged_rows_and_their_bounds)
{
    d0_runtime *runtime = open_repeated(_i);
    d0_array *whole, *x;
    ASSERT_OK(d0_ragged_view(&whole, counting_array(runtime, D0_SHAPE(14, WIDTH), 0), 5,
                             (int64_t[]){0, 2, 3, 9, 11, 14}));
    ASSERT_OK(d0_array_view_rows(&x, whole, 1, 4));
    d0_array *last = split_array(runtime, D0_I32, D0_SHAPE(4, WIDTH), NULL);
    ASSERT_OK(d0_launch_function(runtime, take_last_entries, NULL, NULL,
                                 D0_ARGS(d0_in("x", x), d0_out("last", last))));
    ASSERT_VALUES(last, int32_t, 6, 7, 8, 24, 25, 26, 30, 31, 32, 39, 40, 41);
    close_runtime(runtime);
}
END_TEST

void add_functions_tests(Suite *suite)
{
    tcase_add_loop_test(add_core_case(suite, "grains", SMALL_IN_PARTS),
                        grain_partials_join_in_a_tree_on_any_split, 1, MAX_DEVICES + 1);

    TCase *others = add_core_case(suite, "functions", NULL);
    tcase_add_loop_test(others, a_function_gets_each_row_once_with_its_buffers, 1, 4);
    tcase_add_loop_test(others, a_function_gets_whole_ragged_rows_and_their_bounds, 1, 4);
    tcase_add_test(others, devices_call_a_function_at_the_same_time);
    tcase_add_test(others, a_lone_partial_may_go_to_a_view_or_to_an_input);
    tcase_add_loop_test(others, without_grains_each_piece_gives_one_partial, 1, MAX_DEVICES + 1);
    tcase_add_test(others, a_functions_failure_reaches_its_dependants);
    tcase_add_test(others, a_function_cannot_queue_or_wait);
    tcase_add_test(others, a_refused_function_is_neither_called_nor_released);
}
