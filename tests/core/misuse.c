/* Calls that break the API's own rules: null pointers, bad ranges, roles that a form forbids. */
#include "core.h"

#include <math.h>

static d0_runtime *runtime;
static d0_array *x; /* 6 by 2, counting from 0 */

static void open_fixture(void)
{
    runtime = open_repeated(2);
    x = counting_array(runtime, D0_SHAPE(6, 2), 0);
}

static void assert_unharmed_and_close(void)
{
    assert_counts_from(plus(x, 1, NULL), 1);
    close_runtime(runtime);
}

START_TEST(null_pointers_are_refused)
{
    d0_array *y;
    d0_kernel *kernel;
    d0_event *event;
    d0_op op;
    int32_t data[12];
    const d0_shape shape = D0_SHAPE(3);
    const d0_args args = D0_ARGS(d0_in("x", x));
    const d0_status statuses[] = {
        d0_runtime_open(NULL, NULL),
        d0_runtime_wait(NULL, 0),
        d0_runtime_cancel(NULL),
        d0_runtime_describe(NULL, runtime, 0),
        d0_runtime_set_weights(runtime, NULL, 2),
        d0_device_count(NULL),
        d0_device_describe(NULL, 0),
        d0_array_create(NULL, runtime, D0_I32, shape, D0_SPLIT),
        d0_array_create(&y, NULL, D0_I32, shape, D0_SPLIT),
        d0_array_from_host(&y, runtime, D0_I32, shape, D0_SPLIT, NULL),
        d0_array_borrow(&y, runtime, D0_I32, shape, D0_SPLIT, NULL, D0_READ, NULL, NULL),
        d0_array_from_source(&y, runtime, D0_I32, shape, D0_SPLIT, NULL, NULL, NULL),
        d0_array_from_local_rows(&y, runtime, D0_I32, shape, NULL),
        d0_array_to_sink(&event, x, NULL, NULL),
        d0_array_rows_held(NULL, x, 0),
        d0_array_local_rows(NULL, NULL, NULL),
        d0_array_read(NULL, data, sizeof data),
        d0_array_read(x, NULL, sizeof data),
        d0_array_write(x, NULL, sizeof data),
        d0_array_wait(NULL, 0),
        d0_array_view_rows(NULL, x, 0, 1),
        d0_array_reshape(&y, NULL, shape),
        d0_array_fill(x, NULL),
        d0_array_random(NULL, D0_UNIFORM, 0, 0),
        d0_array_copy(x, NULL),
        d0_array_place(&y, NULL, D0_SPLIT),
        d0_array_cast(NULL, x, D0_I8),
        d0_array_take(&y, x, NULL, 2),
        d0_array_acquire(NULL, D0_READ),
        d0_array_release(NULL),
        d0_kernel_expr(&kernel, runtime, NULL),
        d0_kernel_expr(&kernel, NULL, "x"),
        d0_op_define(&op, runtime, NULL, "0", NULL),
        d0_op_define(&op, runtime, "a + b", NULL, NULL),
        d0_launch(NULL, args),
        d0_launch_function(runtime, NULL, NULL, NULL, args),
        d0_map(NULL, make_kernel(runtime, D0_EXPRESSION, "x"), args),
        d0_reduce(&y, NULL, D0_SUM, D0_AXIS_ALL, args),
        d0_event_wait(NULL, 0),
        d0_event_poll(&(bool){0}, NULL),
        d0_event_on_done(NULL, NULL, NULL),
        d0_event_device_seconds(&(double){0}, NULL, 0),
        d0_event_cancel(NULL),
    };
    for (int i = 0; i < COUNT_OF(statuses); i++)
        ck_assert_msg(statuses[i] == D0_ERR_ARGUMENT, "call %d gave %s", i,
                      d0_status_name(statuses[i]));
}
END_TEST

START_TEST(values_outside_an_enumeration_are_refused)
{
    d0_array *y;
    d0_kernel *kernel;
    int32_t data[3];
    const d0_shape shape = D0_SHAPE(3);
    ASSERT_FAILS(d0_array_create(&y, runtime, D0_NO_TYPE, shape, D0_SPLIT), D0_ERR_ARGUMENT,
                 "type");
    ASSERT_FAILS(d0_array_cast(&y, x, 99), D0_ERR_ARGUMENT, "type");
    ASSERT_FAILS(d0_array_create(&y, runtime, D0_I32, shape, 0), D0_ERR_ARGUMENT, "placement");
    ASSERT_FAILS(d0_array_place(&y, x, 3), D0_ERR_ARGUMENT, "placement");
    ASSERT_FAILS(d0_array_borrow(&y, runtime, D0_I32, shape, D0_SPLIT, data, 0, NULL, NULL),
                 D0_ERR_ARGUMENT, "access");
    ASSERT_FAILS(d0_array_random(x, 0, 0, 0), D0_ERR_ARGUMENT, "distribution");
    ASSERT_FAILS(d0_array_random(x, D0_NORMAL, 0, 0), D0_ERR_ARGUMENT, "int32");
    ASSERT_FAILS(d0_kernel_create(&kernel, runtime, 0, "", NULL), D0_ERR_ARGUMENT, "form");
    ASSERT_FAILS(try_reduce(&y, x, 0, D0_AXIS_ALL), D0_ERR_ARGUMENT, "op");
    ASSERT_FAILS(try_reduce(&y, x, 5000, D0_AXIS_ALL), D0_ERR_ARGUMENT, "op");
    ASSERT_FAILS(try_reduce(&y, x, D0_SUM, 0), D0_ERR_ARGUMENT, "axis");
}
END_TEST

START_TEST(bad_shapes_and_ranges_are_refused)
{
    d0_array *y;
    int32_t data[13] = {0};
    ASSERT_FAILS(d0_array_create(&y, runtime, D0_I8, D0_SHAPE(2, -3), D0_SPLIT), D0_ERR_SHAPE,
                 "-3");
    ASSERT_FAILS(d0_array_create(&y, runtime, D0_I8, D0_SHAPE(1, 1, 1, 1, 1, 1, 1, 1, 1), D0_SPLIT),
                 D0_ERR_SHAPE, "rank");
    ASSERT_FAILS(d0_array_read(x, data, sizeof data), D0_ERR_ARGUMENT, "52", "48");
    ASSERT_FAILS(d0_array_write(x, data, 44), D0_ERR_ARGUMENT, "44", "48");

    static const int64_t ranges[][2] = {{-1, 1}, {6, 1}, {7, 0}, {0, -1}, {2, INT64_MAX}};
    for (int i = 0; i < COUNT_OF(ranges); i++) {
        int64_t first = ranges[i][0], rows = ranges[i][1];
        ASSERT_FAILS(d0_array_view_rows(&y, x, first, rows), D0_ERR_SHAPE, "rows");
        ASSERT_FAILS(d0_array_read_rows(x, first, rows, data, 8), D0_ERR_SHAPE, "rows");
        ASSERT_FAILS(d0_array_write_rows(x, first, rows, data, 8), D0_ERR_SHAPE, "rows");
    }
    ASSERT_FAILS(d0_array_reshape(&y, x, D0_SHAPE(12)), D0_ERR_SHAPE, "dimension 0");
    ASSERT_FAILS(d0_array_reshape(&y, x, D0_SHAPE(6, 3)), D0_ERR_SHAPE, "3");
    ASSERT_FAILS(d0_array_take(&y, x, (int64_t[]){0, 6}, 2), D0_ERR_SHAPE, "6");
    ASSERT_FAILS(d0_array_take(&y, x, (int64_t[]){-7}, 1), D0_ERR_SHAPE, "-7");
    ASSERT_FAILS(d0_array_take(&y, x, (int64_t[]){0}, -1), D0_ERR_SHAPE, "-1");
    ASSERT_FAILS(d0_array_copy(x, counting_array(runtime, D0_SHAPE(6, 1, 2), 9)), D0_ERR_SHAPE,
                 "shape");
    ASSERT_FAILS(d0_array_copy(x, split_array(runtime, D0_F32, D0_SHAPE(6, 2), NULL)),
                 D0_ERR_ARGUMENT, "int32", "float32");
    ASSERT_FAILS(d0_array_rows_held(&(int64_t){0}, x, 2), D0_ERR_ARGUMENT, "device 2");

    d0_array *scalar = counting_array(runtime, D0_SCALAR, 0);
    ASSERT_FAILS(d0_array_view_rows(&y, scalar, 0, 1), D0_ERR_SHAPE, "rank 0");
    ASSERT_FAILS(try_reduce(&y, scalar, D0_SUM, D0_AXIS_0), D0_ERR_SHAPE, "rank 0");
}
END_TEST

START_TEST(bad_weights_are_refused)
{
    const double refused[][2] = {{0, 0}, {1, -1}, {NAN, 1}, {1, INFINITY}};
    for (int i = 0; i < COUNT_OF(refused); i++)
        ASSERT_FAILS(d0_runtime_set_weights(runtime, refused[i], 2), D0_ERR_ARGUMENT, "weight");
    ASSERT_FAILS(d0_runtime_set_weights(runtime, (double[]){1, 5, 1}, 3), D0_ERR_ARGUMENT, "3");
    ck_assert_int_eq(rows_held(counting_array(runtime, D0_SHAPE(10), 0), 0), 5);

    /* Finite, although their sum is not. */
    ASSERT_OK(d0_runtime_set_weights(runtime, (double[]){1.5e308, 1e308}, 2));
    ck_assert_int_eq(rows_held(counting_array(runtime, D0_SHAPE(10), 0), 0), 6);
}
END_TEST

static d0_status launch_empty(d0_form form, d0_args args)
{
    return d0_launch(make_kernel(runtime, form, ";"), args);
}

START_TEST(a_form_refuses_arguments_that_it_does_not_take)
{
    d0_arg in = d0_in("x", x);
    d0_array *total = shared_array(runtime, D0_I64, D0_SCALAR, NULL), *y;
    d0_array *other = shared_array(runtime, D0_I64, D0_SCALAR, NULL);
    d0_array *common = shared_array(runtime, D0_I32, D0_SHAPE(6, 2), NULL);
    d0_arg sum = d0_reduced("total", D0_I32, D0_SUM, D0_AXIS_ALL, total);
    ASSERT_FAILS(launch_empty(D0_ELEMENT, D0_ARGS(in, d0_scratch("spare", D0_I32, 1))),
                 D0_ERR_ARGUMENT, "spare");
    ASSERT_FAILS(
        launch_empty(D0_ELEMENT,
                     D0_ARGS(in, sum, d0_reduced("other", D0_I32, D0_SUM, D0_AXIS_ALL, other))),
        D0_ERR_ARGUMENT, "one");
    ASSERT_FAILS(launch_empty(D0_SINGLE, D0_ARGS(sum)), D0_ERR_ARGUMENT, "total");
    ASSERT_FAILS(launch_empty(D0_SINGLE, D0_ARGS(d0_out("cut", x))), D0_ERR_ARGUMENT, "cut");
    ASSERT_FAILS(launch_empty(D0_ELEMENT, D0_ARGS(in, d0_grain(2))), D0_ERR_ARGUMENT, "grain");
    ASSERT_FAILS(launch_empty(D0_ELEMENT, D0_ARGS(in, d0_out("common", common))), D0_ERR_ARGUMENT,
                 "common", "shared");
    ASSERT_FAILS(launch_empty(D0_ELEMENT, D0_ARGS(d0_out("first", x), d0_out("second", x))),
                 D0_ERR_ARGUMENT, "first", "second");
    ASSERT_FAILS(launch_empty(D0_ELEMENT, D0_ARGS(in, d0_in("absent", NULL))), D0_ERR_ARGUMENT,
                 "absent");
    ASSERT_FAILS(launch_empty(D0_ELEMENT, D0_ARGS(in, (d0_arg){{0}})), D0_ERR_ARGUMENT, "argument");
    ASSERT_FAILS(d0_map(&y, make_kernel(runtime, D0_ELEMENT, "d0_result = x;"), D0_ARGS(in)),
                 D0_ERR_ARGUMENT, "d0_result_type");

    ASSERT_FAILS(launch_empty(D0_ELEMENT,
                              D0_ARGS(in, d0_reduced("top", D0_I32, D0_MAX, D0_AXIS_ALL, total))),
                 D0_ERR_ARGUMENT, "top", "int32", "int64");
    ASSERT_FAILS(
        launch_empty(D0_ELEMENT, D0_ARGS(in, d0_reduced("sums", D0_I32, D0_SUM, D0_AXIS_0, total))),
        D0_ERR_SHAPE, "sums");
    ASSERT_FAILS(launch_empty(D0_SERIAL_ROW,
                              D0_ARGS(in, d0_reduced("sums", D0_I32, D0_SUM, D0_AXIS_ROWS, total))),
                 D0_ERR_ARGUMENT, "sums", "one value a row");
}
END_TEST

void add_misuse_tests(Suite *suite)
{
    TCase *misuse = add_core_case(suite, "misuse", NULL);
    tcase_add_checked_fixture(misuse, open_fixture, assert_unharmed_and_close);
    tcase_add_test(misuse, null_pointers_are_refused);
    tcase_add_test(misuse, values_outside_an_enumeration_are_refused);
    tcase_add_test(misuse, bad_shapes_and_ranges_are_refused);
    tcase_add_test(misuse, bad_weights_are_refused);
    tcase_add_test(misuse, a_form_refuses_arguments_that_it_does_not_take);
}
