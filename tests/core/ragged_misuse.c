/* What ragged arrays refuse. Nothing here compiles a kernel. */
#include "ragged.h"

#define LIST(...) ((const int64_t[]){__VA_ARGS__})
#define THREE_ROWS D0_SHAPE(3, D0_RAGGED)

static const int32_t six[] = {1, 2, 3, 4, 5, 6};

static d0_array *three_rows(d0_runtime *runtime, const int64_t *lengths)
{
    d0_array *array;
    ASSERT_OK(
        d0_ragged_from_lengths(&array, runtime, D0_I32, THREE_ROWS, lengths, six, sizeof six));
    return array;
}

START_TEST(bad_offsets_are_named)
{
    static const struct {
        int64_t offsets[4];
        const char *fault, *place;
    } trials[] = {{{0, 4, 3, 6}, "decrease", "row 1 starts at 4 and ends at 3"},
                  {{0, 2, 4, 7}, "overrun", "offset 3 is 7, but there are 6"},
                  {{0, INT64_MAX, 2, 6}, "overrun", "offset 1"},
                  {{0, 2, INT64_MIN, 6}, "decrease", "row 1"},
                  {{7, 7, 7, 7}, "overrun", "offset 0"},
                  {{-1, 2, 4, 6}, "negative", "-1"}};
    d0_runtime *runtime = open_repeated(2);
    d0_array *values = counting_array(runtime, D0_SHAPE(6), 0);
    for (int i = 0; i < COUNT_OF(trials); i++) {
        d0_array *array = values;
        ASSERT_FAILS(d0_ragged_from_offsets(&array, runtime, D0_I32, THREE_ROWS, trials[i].offsets,
                                            six, sizeof six),
                     D0_ERR_SHAPE, trials[i].fault, trials[i].place);
        ck_assert_ptr_null(array);
        ASSERT_FAILS(d0_ragged_view(&array, values, 3, trials[i].offsets), D0_ERR_SHAPE,
                     trials[i].fault, trials[i].place);
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(bad_lengths_and_shapes_are_named)
{
    d0_runtime *runtime = open_repeated(2);
    d0_array *array;
    ASSERT_FAILS(d0_ragged_create(&array, runtime, D0_I32, THREE_ROWS, LIST(1, -2, 3)),
                 D0_ERR_SHAPE, "row 1", "negative");
    ASSERT_FAILS(d0_ragged_create(&array, runtime, D0_I32, THREE_ROWS, LIST(1, INT64_MAX, 0)),
                 D0_ERR_SHAPE, "overflows at row 1");
    ASSERT_FAILS(d0_ragged_create(&array, runtime, D0_I32, THREE_ROWS, LIST(0, INT64_MAX / 2, 0)),
                 D0_ERR_SHAPE, "overflows");
    ASSERT_FAILS(d0_ragged_create(&array, runtime, D0_I32, THREE_ROWS, NULL), D0_ERR_ARGUMENT,
                 "lengths", "NULL");
    ASSERT_FAILS(d0_ragged_create(&array, runtime, D0_NO_TYPE, THREE_ROWS, LIST(1, 2, 3)),
                 D0_ERR_ARGUMENT, "type");
    const d0_shape shapes[] = {D0_SHAPE(3), D0_SHAPE(3, 2), D0_SHAPE(-3, D0_RAGGED),
                               D0_SHAPE(3, D0_RAGGED, D0_RAGGED), D0_SHAPE(3, D0_RAGGED, -1)};
    for (int i = 0; i < COUNT_OF(shapes); i++)
        ASSERT_FAILS(d0_ragged_create(&array, runtime, D0_I32, shapes[i], LIST(1, 2, 3)),
                     D0_ERR_SHAPE, "ragged");
    ASSERT_FAILS(
        d0_ragged_from_lengths(&array, runtime, D0_I32, THREE_ROWS, LIST(1, 2, 4), six, sizeof six),
        D0_ERR_SHAPE, "7 entries", "28 bytes", "24");
    ASSERT_FAILS(
        d0_ragged_from_lengths(&array, runtime, D0_I32, THREE_ROWS, LIST(1, 2, 3), NULL, 24),
        D0_ERR_ARGUMENT, "values", "NULL");
    ASSERT_FAILS(d0_ragged_from_offsets(&array, runtime, D0_I32, THREE_ROWS, NULL, six, sizeof six),
                 D0_ERR_ARGUMENT, "offsets", "NULL");
    ASSERT_FAILS(d0_ragged_from_pointers(&array, runtime, D0_I32, THREE_ROWS, LIST(1, 0, 3),
                                         (const void *const[]){six, NULL, NULL}),
                 D0_ERR_ARGUMENT, "row 2", "NULL");
    ASSERT_FAILS(d0_array_create(&array, runtime, D0_I32, THREE_ROWS, D0_SPLIT), D0_ERR_SHAPE,
                 "(3, ragged)", "d0_ragged_create");
    close_runtime(runtime);
}
END_TEST

START_TEST(views_and_conversions_check_their_arrays)
{
    d0_runtime *runtime = open_repeated(2);
    d0_runtime *other = open_repeated(1);
    d0_array *x = three_rows(runtime, LIST(1, 2, 3));
    d0_array *dense = counting_array(runtime, D0_SHAPE(3, 2), 0);
    d0_array *array, *mask;
    int64_t lengths[4];
    ck_assert_int_eq(d0_ragged_entries(dense), -1);
    ck_assert_int_eq(d0_ragged_longest(NULL), -1);
    ASSERT_FAILS(d0_ragged_values(&array, dense), D0_ERR_ARGUMENT, "must be ragged");
    ASSERT_FAILS(d0_ragged_read_offsets(dense, lengths, 32), D0_ERR_ARGUMENT, "must be ragged");
    ASSERT_FAILS(d0_ragged_read_lengths(x, lengths, 32), D0_ERR_ARGUMENT, "24 bytes");
    ASSERT_FAILS(d0_ragged_create_like(&array, dense, D0_I32, THREE_ROWS), D0_ERR_ARGUMENT, "like");
    ASSERT_FAILS(d0_ragged_create_like(&array, x, D0_I32, D0_SHAPE(4, D0_RAGGED)), D0_ERR_SHAPE,
                 "(4, ragged)", "3 rows");
    ASSERT_FAILS(d0_ragged_view_like(&array, dense, x), D0_ERR_SHAPE, "6 entries", "3 rows");
    ASSERT_FAILS(d0_ragged_view_like(&array, x, x), D0_ERR_ARGUMENT, "d0_ragged_values");
    ASSERT_FAILS(d0_ragged_view_like(&array, shared_counting_array(runtime, D0_SHAPE(6), 0), x),
                 D0_ERR_ARGUMENT, "split");
    ASSERT_FAILS(d0_ragged_view_like(&array, counting_array(other, D0_SHAPE(6), 0), x),
                 D0_ERR_ARGUMENT, "runtimes");
    ASSERT_FAILS(d0_ragged_view_like(
                     &array, counting_array(runtime, D0_SHAPE(6, 1, 1, 1, 1, 1, 1, 1), 0), x),
                 D0_ERR_SHAPE, "at most 7");
    ASSERT_FAILS(d0_ragged_view(&array, dense, -1, LIST(0)), D0_ERR_SHAPE, "-1 rows");
    ASSERT_FAILS(d0_ragged_to_padded(&array, &mask, x, 2, NULL), D0_ERR_SHAPE, "row 2",
                 "width of 2");
    ASSERT_FAILS(d0_ragged_copy_padded(x, dense), D0_ERR_SHAPE, "row 2", "width of 2");
    ASSERT_FAILS(d0_ragged_copy_padded(x, counting_array(runtime, D0_SHAPE(3, 3, 2), 0)),
                 D0_ERR_SHAPE, "(3, 3, 2)", "(3, ragged)");
    ASSERT_FAILS(d0_ragged_copy_padded(x, split_array(runtime, D0_F32, D0_SHAPE(3, 3), NULL)),
                 D0_ERR_ARGUMENT, "cast");
    ASSERT_FAILS(d0_ragged_from_padded(&array, dense, dense), D0_ERR_ARGUMENT, "bool (3, 2)");
    ASSERT_FAILS(
        d0_ragged_from_padded(&array, dense, split_array(runtime, D0_BOOL, D0_SHAPE(3, 3), NULL)),
        D0_ERR_SHAPE, "bool (3, 2)", "(3, 3)");
    ASSERT_FAILS(d0_ragged_from_padded(&array, x, dense), D0_ERR_SHAPE, "(rows, width");
    close_runtime(other);
    close_runtime(runtime);
}
END_TEST

static d0_status drop_rows(void *context, int64_t first_row, int64_t rows, const void *data)
{
    (void)context, (void)first_row, (void)rows, (void)data;
    return D0_OK;
}

START_TEST(calls_for_dense_arrays_say_what_to_do)
{
    d0_runtime *runtime = open_repeated(2);
    d0_array *x = three_rows(runtime, LIST(1, 2, 3));
    d0_array *array;
    d0_event *event;
    int32_t data[6];
    ASSERT_FAILS(d0_array_copy(x, three_rows(runtime, LIST(1, 3, 2))), D0_ERR_SHAPE, "row 1",
                 "3 and 2");
    ASSERT_FAILS(d0_array_copy(x, counting_array(runtime, D0_SHAPE(6), 0)), D0_ERR_SHAPE,
                 "(3, ragged)", "d0_ragged_values");
    ASSERT_FAILS(d0_array_place(&array, x, D0_SHARED), D0_ERR_ARGUMENT, "d0_ragged_values");
    ASSERT_FAILS(d0_array_to_sink(&event, x, drop_rows, NULL), D0_ERR_ARGUMENT, "d0_ragged_values");
    ASSERT_FAILS(d0_array_reshape(&array, x, D0_SHAPE(3, 2)), D0_ERR_SHAPE, "D0_RAGGED");
    ASSERT_FAILS(d0_array_reshape(&array, x, D0_SHAPE(3, D0_RAGGED, 2)), D0_ERR_SHAPE, "entry");
    ASSERT_FAILS(d0_array_view_rows(&array, x, 2, 2), D0_ERR_SHAPE, "3 rows");
    ASSERT_FAILS(d0_array_take(&array, x, LIST(3), 1), D0_ERR_SHAPE, "3 rows");
    ASSERT_FAILS(d0_array_read_rows(x, 0, 2, data, 8), D0_ERR_ARGUMENT, "(2, ragged)", "12 bytes");
    ASSERT_HOLDS(x, six);
    close_runtime(runtime);
}
END_TEST

START_TEST(only_row_kernels_take_them_and_only_by_rows)
{
    d0_runtime *runtime = open_repeated(2);
    d0_array *x = three_rows(runtime, LIST(1, 2, 3));
    d0_array *dense = counting_array(runtime, D0_SHAPE(6), 0);
    d0_array *array;
    int64_t grain = 1;
    const d0_form forms[] = {D0_EXPRESSION, D0_ELEMENT, D0_SINGLE};
    for (int i = 0; i < COUNT_OF(forms); i++)
        ASSERT_FAILS(d0_launch(make_kernel(runtime, forms[i], "x"), D0_ARGS(d0_inout("x", x))),
                     D0_ERR_ARGUMENT, "'x' is ragged", "row forms", "d0_ragged_values");
    ASSERT_FAILS(d0_launch_function(runtime, first_row_of_each_grain, NULL, &grain,
                                    D0_ARGS(d0_table("x", x))),
                 D0_ERR_ARGUMENT, "'x' is ragged", "d0_ragged_values");
    d0_kernel *rows = make_kernel(runtime, D0_SERIAL_ROW, "");
    const d0_arg whole[] = {d0_shared("x", x), d0_table("x", x),
                            d0_reduced("x", D0_I32, D0_MAX, D0_AXIS_ALL, x)};
    for (int i = 0; i < COUNT_OF(whole); i++)
        ASSERT_FAILS(d0_launch(rows, D0_ARGS(d0_in("y", dense), whole[i])), D0_ERR_ARGUMENT,
                     "'x' is ragged", "d0_in");
    ASSERT_FAILS(
        d0_map(&array, rows, D0_ARGS(d0_in("y", dense), d0_result_type(D0_I32), d0_into(x))),
        D0_ERR_ARGUMENT, "d0_into", "ragged");
    ASSERT_FAILS(d0_launch(rows, D0_ARGS(d0_in("y", dense), d0_when(x))), D0_ERR_ARGUMENT,
                 "(3, ragged)");
    ASSERT_FAILS(d0_launch(rows, D0_ARGS(d0_in("x", x), d0_in("y", dense))), D0_ERR_SHAPE,
                 "'x' has 3 rows", "'y' has 6");
    ASSERT_FAILS(d0_launch(rows, D0_ARGS(d0_out("x", x), d0_out("y", x))), D0_ERR_ARGUMENT,
                 "overlap");
    close_runtime(runtime);
}
END_TEST

void add_ragged_misuse_tests(Suite *suite)
{
    TCase *misuse = add_core_case(suite, "ragged-misuse", NULL);
    tcase_add_test(misuse, bad_offsets_are_named);
    tcase_add_test(misuse, bad_lengths_and_shapes_are_named);
    tcase_add_test(misuse, views_and_conversions_check_their_arrays);
    tcase_add_test(misuse, calls_for_dense_arrays_say_what_to_do);
    tcase_add_test(misuse, only_row_kernels_take_them_and_only_by_rows);
}
