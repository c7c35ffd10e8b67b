/* Mistakes that users make. Each gets a status and its cause, and leaves the runtime usable. */
#include "core.h"

#include <stdlib.h>

START_TEST(without_a_driver_it_says_what_to_install)
{
    char *empty = make_scratch_folder();
    setenv("OCL_ICD_VENDORS", empty, 1);
    unsetenv("OCL_ICD_FILENAMES");
    free(empty);
    d0_runtime *runtime;
    int count;
    ASSERT_FAILS(d0_runtime_open(&runtime, NULL), D0_ERR_NO_DEVICE, "driver", "install", "pocl");
    ck_assert_ptr_null(runtime);
    ASSERT_FAILS(d0_device_count(&count), D0_ERR_NO_DEVICE, "install", "RUSTICL_ENABLE",
                 "RUSTICL_FEATURES");
}
END_TEST

START_TEST(float64_needs_a_device_that_has_it)
{
    setenv("STRICT_GPU_NO_FP64", "all", 1);
    d0_runtime *runtime = open_repeated(2);
    d0_array *x = counting_array(runtime, D0_SHAPE(4), 0), *y;
    ASSERT_FAILS(d0_map(&y, make_kernel(runtime, D0_EXPRESSION, "x * 0.5"), D0_ARGS(d0_in("x", x))),
                 D0_ERR_UNSUPPORTED, "float64", "device 0");
    ASSERT_FAILS(d0_array_cast(&y, x, D0_F64), D0_ERR_UNSUPPORTED, "float64");
    assert_usable(runtime);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_bad_device_string_is_quoted)
{
    static const char *const strings[] = {
        "fastest", "0,",    ",0",   "0;1", "-1",    "99",   "0=",     "0=-1", "0=nan",
        "0=0",     "0=1=2", "gpus", "0.5", "cpu/0", "cpu/", "auto,0", "0 1",  "99999999999"};
    for (int i = 0; i < COUNT_OF(strings); i++) {
        d0_options options = D0_INIT(d0_options);
        options.devices = strings[i];
        d0_runtime *runtime = (d0_runtime *)&options;
        ASSERT_FAILS(d0_runtime_open(&runtime, &options), D0_ERR_ARGUMENT, "device", strings[i]);
        ck_assert_ptr_null(runtime);
    }
    d0_runtime *runtime = open_repeated(1);
    assert_usable(runtime);
    close_runtime(runtime);
}
END_TEST

START_TEST(different_row_counts_are_both_named)
{
    d0_runtime *runtime = open_repeated(2);
    d0_array *apples = counting_array(runtime, D0_SHAPE(17, 2), 0);
    d0_array *pears = counting_array(runtime, D0_SHAPE(19, 2), 0);
    d0_array *result = apples;
    d0_event *event = (d0_event *)apples;
    d0_kernel *kernel = make_kernel(runtime, D0_EXPRESSION, "apples + pears");
    ASSERT_FAILS(d0_map(&result, kernel,
                        D0_ARGS(d0_in("apples", apples), d0_in("pears", pears), d0_signal(&event))),
                 D0_ERR_SHAPE, "apples", "17", "pears", "19", "rows");
    ck_assert_ptr_null(result);
    ck_assert_ptr_null(event);
    ASSERT_FAILS(d0_launch(make_kernel(runtime, D0_SERIAL_ROW, "pears[0] = 1;"),
                           D0_ARGS(d0_domain(D0_SHAPE(17)), d0_out("pears", pears))),
                 D0_ERR_SHAPE, "17", "19");
    assert_counts_from(pears, 0);
    assert_usable(runtime);
    close_runtime(runtime);
}
END_TEST

START_TEST(shapes_that_do_not_broadcast_are_shown)
{
    d0_runtime *runtime = open_repeated(2);
    d0_array *left = counting_array(runtime, D0_SHAPE(4, 13), 0), *result;
    d0_array *right = counting_array(runtime, D0_SHAPE(4, 11), 0);
    d0_array *vector = counting_array(runtime, D0_SHAPE(4), 0);
    d0_kernel *kernel = make_kernel(runtime, D0_EXPRESSION, "left + right");
    ASSERT_FAILS(d0_map(&result, kernel, D0_ARGS(d0_in("left", left), d0_in("right", right))),
                 D0_ERR_SHAPE, "broadcast", "right", "13", "11");
    /* As d0_in it would go with the rows; as d0_shared it meets the last axis. */
    ASSERT_FAILS(d0_map(&result, kernel, D0_ARGS(d0_in("left", left), d0_shared("right", vector))),
                 D0_ERR_SHAPE, "broadcast", "right", "13");
    ASSERT_FAILS(try_add(vector, left, 1, NULL), D0_ERR_SHAPE, "'y'", "13");
    assert_counts_from(vector, 0);
    assert_usable(runtime);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_size_that_overflows_is_refused)
{
    const int64_t big = INT64_C(1) << 32;
    d0_runtime *runtime = open_repeated(2);
    d0_array *x;
    ASSERT_FAILS(d0_array_create(&x, runtime, D0_U8, D0_SHAPE(big, big), D0_SPLIT), D0_ERR_SHAPE,
                 "overflow");
    ASSERT_FAILS(d0_array_create(&x, runtime, D0_F64, D0_SHAPE(INT64_C(1) << 61), D0_SPLIT),
                 D0_ERR_SHAPE, "overflow");
    ASSERT_FAILS(d0_array_create(&x, runtime, D0_U8, D0_SHAPE(0, big, big), D0_SPLIT), D0_ERR_SHAPE,
                 "overflow");
    ASSERT_FAILS(d0_reduce(&x, make_kernel(runtime, D0_EXPRESSION, "1"), D0_SUM, D0_AXIS_ALL,
                           D0_ARGS(d0_domain(D0_SHAPE(big, big)), d0_result_type(D0_I32))),
                 D0_ERR_SHAPE, "overflow");
    ASSERT_FAILS(d0_launch(make_kernel(runtime, D0_SERIAL_ROW, "s[0] = 0;"),
                           D0_ARGS(d0_domain(D0_SHAPE(4)), d0_scratch("s", D0_I64, INT64_MAX))),
                 D0_ERR_SHAPE, "overflow");
    assert_usable(runtime);
    close_runtime(runtime);
}
END_TEST

START_TEST(too_little_memory_is_reported_by_the_call)
{
    enum { LIMIT = 1 << 20, ROWS = 3 * LIMIT / 8 }; /* int32 rows for 3/4 of both devices */
    d0_options options = D0_INIT(d0_options);
    options.devices = "0,0";
    options.memory_limit = LIMIT;
    d0_runtime *runtime;
    ASSERT_OK(d0_runtime_open(&runtime, &options));
    d0_array *x = counting_array(runtime, D0_SHAPE(ROWS), 0), *y;
    ASSERT_OK(try_add(x, x, 1, NULL));
    ASSERT_FAILS(d0_array_place(&y, x, D0_SHARED), D0_ERR_MEMORY, "memory", "device");
    ck_assert_ptr_null(y);
    ASSERT_FAILS(d0_array_create(&y, runtime, D0_U8, D0_SHAPE(INT64_C(1) << 50), D0_SPLIT),
                 D0_ERR_MEMORY, "memory");
    ASSERT_FAILS(d0_array_create(&y, runtime, D0_U8, D0_SHAPE(INT64_C(1) << 50), D0_SHARED),
                 D0_ERR_MEMORY, "memory");
    assert_counts_from(x, 1);
    assert_usable(runtime);

    d0_array_free(&x);
    x = counting_array(runtime, D0_SHAPE(ROWS), 0);
    ASSERT_OK(try_add(x, x, 2, NULL));
    assert_counts_from(x, 2);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_reserved_or_malformed_name_is_quoted)
{
    static const char *const reserved[] = {"d0_row", "d0_mine", "D0_X",   "_x",   "float",
                                           "float4", "global",  "kernel", "for",  "half",
                                           "true",   "M_PI",    "NAN",    "uint", "INT_MAX"};
    static const char *const malformed[] = {"2x", "a b", "a-b", "x;", "\xc3\xa9"};
    d0_runtime *runtime = open_repeated(1);
    d0_array *x = counting_array(runtime, D0_SHAPE(4), 0), *y;
    d0_kernel *kernel = make_kernel(runtime, D0_EXPRESSION, "1");
    for (int i = 0; i < COUNT_OF(reserved); i++)
        ASSERT_FAILS(d0_map(&y, kernel, D0_ARGS(d0_in(reserved[i], x))), D0_ERR_ARGUMENT,
                     "reserved", reserved[i]);
    for (int i = 0; i < COUNT_OF(malformed); i++)
        ASSERT_FAILS(d0_map(&y, kernel, D0_ARGS(d0_in(malformed[i], x))), D0_ERR_ARGUMENT, "name",
                     malformed[i]);
    ASSERT_FAILS(d0_map(&y, kernel, D0_ARGS(d0_in("", x))), D0_ERR_ARGUMENT, "name");
    ASSERT_FAILS(d0_map(&y, kernel, D0_ARGS(d0_in(NULL, x))), D0_ERR_ARGUMENT, "name");
    ASSERT_FAILS(d0_map(&y, kernel, D0_ARGS(d0_in("again", x), d0_i32("again", 1))),
                 D0_ERR_ARGUMENT, "again");
    assert_usable(runtime);
    close_runtime(runtime);
}
END_TEST

/* Names that the generated code or OpenCL C's library might be using. */
START_TEST(ordinary_names_are_free)
{
    static const char *const names[] = {"i",    "j",     "n",     "row",  "rows", "value",  "lane",
                                        "tile", "count", "index", "step", "min",  "select", "size"};
    d0_runtime *runtime = open_repeated(1);
    d0_array *x = counting_array(runtime, D0_SHAPE(4), 0), *sum;
    d0_arg args[COUNT_OF(names) + 1] = {d0_result_type(D0_I32)};
    for (int i = 0; i < COUNT_OF(names); i++)
        args[i + 1] = i % 2 ? d0_i32(names[i], 1) : d0_in(names[i], x);
    d0_kernel *kernel = make_kernel(runtime, D0_EXPRESSION,
                                    "i + j + n + row + rows + value + lane + tile + count + index"
                                    " + step + min + select + size");
    ASSERT_OK(d0_reduce(&sum, kernel, D0_SUM, D0_AXIS_ALL, d0_args_of(args, COUNT_OF(args))));
    ASSERT_VALUES(sum, int64_t, 7 * 6 + 7 * 4);
    close_runtime(runtime);
}
END_TEST

static const struct {
    d0_form form;
    const char *code, *helpers, *where, *what;
} compile_errors[] = {
    {D0_EXPRESSION, "x + unbound", NULL, "kernel:1:", "unbound"},
    {D0_ELEMENT, "int a = x;\n\nd0_result = a +;\n", NULL, "kernel:3:", "error"},
    {D0_ELEMENT, "x = 1;", NULL, "kernel:1:", "const"},
    {D0_SERIAL_ROW, "d0_result = f(x);", "int f(int v)\n{\n\n    return w;\n}",
     "helpers:4:", "'w'"},
    {D0_TEAM_ROW, "d0_for (j, 4)\n    d0_result = missing;", NULL, "kernel:2:", "missing"},
    {D0_EXPRESSION, "x + d0_index(1)", NULL, "kernel:1:", "rank, which is 1"},
    {D0_EXPRESSION, "d0_size(x)", NULL, "kernel:1:", "is a pointer"},
    {D0_EXPRESSION, "sqrt(x)", NULL, "kernel:1:", "sqrt((float)n)"},
};

START_TEST(a_compile_error_has_the_users_line_numbers)
{
    d0_runtime *runtime = open_repeated(2);
    d0_array *x = counting_array(runtime, D0_SHAPE(4), 0), *y;
    d0_kernel *kernel;
    for (int i = 0; i < COUNT_OF(compile_errors); i++) {
        ASSERT_OK(d0_kernel_create(&kernel, runtime, compile_errors[i].form, compile_errors[i].code,
                                   compile_errors[i].helpers));
        ASSERT_FAILS(d0_map(&y, kernel, D0_ARGS(d0_in("x", x), d0_result_type(D0_I32))),
                     D0_ERR_COMPILE, compile_errors[i].where, compile_errors[i].what);
        ck_assert_ptr_null(y);
    }
    /* The probe for a result's type reports the same, and binding the name mends it. */
    ASSERT_OK(d0_kernel_expr(&kernel, runtime, "x +\nunbound"));
    ASSERT_FAILS(d0_map(&y, kernel, D0_ARGS(d0_in("x", x))), D0_ERR_COMPILE,
                 "kernel:2:", "undeclared", "unbound");
    ASSERT_OK(
        d0_map(&y, kernel, D0_ARGS(d0_in("x", x), d0_i32("unbound", 3), d0_result_type(D0_I32))));
    assert_counts_from(y, 3);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_compile_error_in_an_operation_names_the_part)
{
    static const char *const parts[][4] = {
        {"a +\nc", "0", NULL, "combine:2:"},
        {"a + b", "zero", NULL, "identity:1:"},
        {"a + b", "0", "\n\nint f(void) { return g; }", "op_helpers:3:"}};
    d0_runtime *runtime = open_repeated(1);
    d0_array *x = counting_array(runtime, D0_SHAPE(4), 0), *y;
    for (int i = 0; i < COUNT_OF(parts); i++) {
        d0_op op;
        ASSERT_OK(d0_op_define(&op, runtime, parts[i][0], parts[i][1], parts[i][2]));
        ASSERT_FAILS(try_reduce(&y, x, op, D0_AXIS_ALL), D0_ERR_COMPILE, parts[i][3]);
    }
    assert_usable(runtime);
    close_runtime(runtime);
}
END_TEST

void add_bad_input_tests(Suite *suite)
{
    tcase_add_test(add_environment_case(suite, "no driver", CPU_ONLY),
                   without_a_driver_it_says_what_to_install);
    tcase_add_test(add_environment_case(suite, "no float64", LAYER_ONLY),
                   float64_needs_a_device_that_has_it);

    TCase *others = add_core_case(suite, "bad input", NULL);
    tcase_add_test(others, a_bad_device_string_is_quoted);
    tcase_add_test(others, different_row_counts_are_both_named);
    tcase_add_test(others, shapes_that_do_not_broadcast_are_shown);
    tcase_add_test(others, a_size_that_overflows_is_refused);
    tcase_add_test(others, too_little_memory_is_reported_by_the_call);
    tcase_add_test(others, a_reserved_or_malformed_name_is_quoted);
    tcase_add_test(others, ordinary_names_are_free);
    tcase_add_test(others, a_compile_error_has_the_users_line_numbers);
    tcase_add_test(others, a_compile_error_in_an_operation_names_the_part);
}
