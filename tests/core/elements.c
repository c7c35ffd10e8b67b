/* The element forms: their arguments, broadcasting and built-in names. */
#include "core.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

START_TEST(split_axes_match_from_the_front_and_shared_from_the_back)
{
    enum { N = 5, J = 3, K = 4 };
    d0_runtime *runtime = open_repeated(3);
    d0_array *full = counting_array(runtime, D0_SHAPE(N, J, K), 0);
    d0_array *by_row = counting_array(runtime, D0_SHAPE(N), 1);
    d0_array *thin = counting_array(runtime, D0_SHAPE(N, 1, K), 2);
    d0_array *last = shared_counting_array(runtime, D0_SHAPE(K), 3);
    d0_array *middle = shared_counting_array(runtime, D0_SHAPE(J, 1), 4);
    d0_array *whole = shared_counting_array(runtime, D0_SHAPE(N, 1, 1), 7);
    d0_array *lone = shared_array(runtime, D0_I32, D0_SCALAR, &(int32_t){9});
    d0_kernel *kernel = make_kernel(
        runtime, D0_EXPRESSION,
        "((((((long)full * 100 + by_row) * 100 + thin) * 100 + last) * 100 + middle) * 100"
        " + whole) * 100 + lone");
    d0_array *result;
    ASSERT_OK(
        d0_map(&result, kernel,
               D0_ARGS(d0_in("by_row", by_row), d0_in("full", full), d0_in("thin", thin),
                       d0_shared("last", last), d0_shared("middle", middle),
                       d0_shared("whole", whole), d0_in("lone", lone), d0_result_type(D0_I64))));
    int64_t expected[N * J * K];
    for (int i = 0; i < N * J * K; i++) {
        int n = i / (J * K), j = i / K % J, k = i % K;
        const int parts[] = {i, n + 1, n * K + k + 2, k + 3, j + 4, n + 7, 9};
        expected[i] = 0;
        for (int part = 0; part < COUNT_OF(parts); part++)
            expected[i] = expected[i] * 100 + parts[part];
    }
    ck_assert_int_eq(d0_array_shape(result).rank, 3);
    ck_assert_int_eq(devices_with_rows(result), 3);
    ASSERT_HOLDS(result, expected);
    close_runtime(runtime);
}
END_TEST

/* The annealer's step, at lengths of the last axis that do and do not divide a tile. */
START_TEST(a_fused_reduction_broadcasts)
{
    static const int64_t shapes[][3] = {{3, 45, 100}, {4, 50, 3}, {2, 2, 4099}, {5, 3, 7}};
    d0_shape shape = d0_shape_of(3, shapes[_i]);
    int64_t count = shape_elements(shape), width = shape.dims[2];
    uint64_t state = 3;
    double *a = telling_values(&state, D0_F64, D0_SUM, count);
    double *b = telling_values(&state, D0_F64, D0_SUM, count);
    double *w = telling_values(&state, D0_F64, D0_SUM, width);
    d0_runtime *runtime = open_repeated(2);
    d0_array *energy;
    ASSERT_OK(d0_reduce(&energy, make_kernel(runtime, D0_EXPRESSION, "fabs(a * w - b)"), D0_SUM,
                        D0_AXIS_ALL,
                        D0_ARGS(d0_in("a", split_array(runtime, D0_F64, shape, a)),
                                d0_in("b", split_array(runtime, D0_F64, shape, b)),
                                d0_shared("w", shared_array(runtime, D0_F64, D0_SHAPE(width), w)),
                                d0_result_type(D0_F64))));
    for (int64_t i = 0; i < count; i++)
        a[i] = fabs(a[i] * w[i % width] - b[i]);
    void *expected = reference_reduce(host_matrix_of(D0_F64, shape, a), D0_SUM, D0_AXIS_ALL);
    ASSERT_HOLDS(energy, expected);
    close_runtime(runtime);
    free(expected);
    free(a);
    free(b);
    free(w);
}
END_TEST

START_TEST(indices_and_extents_are_global)
{
    static const int64_t shapes[][3] = {{7, 2, 3}, {3, 65, 70}, {300, 1, 5}};
    d0_shape shape = d0_shape_of(3, shapes[_i]);
    int64_t rows = shape.dims[0], height = shape.dims[1], width = shape.dims[2];
    d0_runtime *runtime = open_repeated(3);
    d0_array *index = split_array(runtime, D0_I32, shape, NULL);
    d0_array *position = split_array(runtime, D0_I32, shape, NULL);
    d0_array *sizes = split_array(runtime, D0_I64, shape, NULL);
    d0_kernel *kernel = make_kernel(
        runtime, D0_ELEMENT,
        "index = (d0_index(0) * d0_extent(1) + d0_index(1)) * d0_extent(2) + d0_index(2);\n"
        "position = d0_row * d0_extent(1) * d0_extent(2) + d0_position;\n"
        "sizes = ((d0_rows * 1000 + d0_extent(0)) * 1000 + d0_step) * 10 + sizeof d0_row;");
    ASSERT_OK(d0_launch(kernel, D0_ARGS(d0_out("index", index), d0_out("position", position),
                                        d0_out("sizes", sizes), d0_seed(0, 0, 42))));
    assert_counts_from(index, 0);
    assert_counts_from(position, 0);
    int64_t *expected = allocate(rows * height * width, sizeof *expected);
    for (int64_t i = 0; i < rows * height * width; i++)
        expected[i] = ((rows * 1000 + rows) * 1000 + 42) * 10 + 8;
    ASSERT_HOLDS(sizes, expected);
    close_runtime(runtime);
    free(expected);
}
END_TEST

START_TEST(statements_write_several_outputs_and_reduce)
{
    d0_runtime *runtime = open_repeated(3);
    d0_array *x = split_array(runtime, D0_I32, D0_SHAPE(3, 2), (int32_t[]){0, -1, 2, 5, -4, 1});
    d0_array *seen = counting_array(runtime, D0_SHAPE(3, 2), 10);
    d0_array *found = counting_array(runtime, D0_SHAPE(3, 2), 50);
    d0_array *odd = split_array(runtime, D0_BOOL, D0_SHAPE(3, 2), NULL);
    d0_array *total = shared_array(runtime, D0_I64, D0_SCALAR, &(int64_t){999});
    d0_array *table = shared_counting_array(runtime, D0_SHAPE(2, 3), 100);
    d0_kernel *kernel;
    ASSERT_OK(d0_kernel_create(&kernel, runtime, D0_ELEMENT,
                               "seen += 1;\n"
                               "if (x < 0)\n"
                               "    return;\n"
                               "found = table[x] + twice(d0_size(table) * d0_dim(table, 1));\n"
                               "odd = (x & 1) << 8; // true, although its low byte is 0\n"
                               "total += x * SCALE; // a comment on the last line",
                               "#define SCALE 10\n"
                               "long twice(long n) { return 2 * n; }"));
    ASSERT_OK(
        d0_launch(kernel, D0_ARGS(d0_in("x", x), d0_inout("seen", seen), d0_out("found", found),
                                  d0_out("odd", odd), d0_table("table", table),
                                  d0_reduced("total", D0_I32, D0_SUM, D0_AXIS_ALL, total))));
    assert_counts_from(seen, 11);
    ASSERT_VALUES(found, int32_t, 136, 0, 138, 141, 0, 137);
    ASSERT_VALUES(odd, uint8_t, 0, 0, 0, 1, 0, 1);
    ASSERT_VALUES(total, int64_t, 80);
    close_runtime(runtime);
}
END_TEST

/* A reduction must run the code once an element, whatever it pads. */
START_TEST(a_reduction_runs_each_element_once)
{
    static const struct {
        int64_t columns;
        d0_axis axis;
    } runs[] = {{5, D0_AXIS_ROWS}, {4100, D0_AXIS_ROWS}, {5, D0_AXIS_0}};
    d0_shape shape = D0_SHAPE(3, runs[_i].columns);
    int32_t *after = count_from(1, shape_elements(shape));
    d0_runtime *runtime = open_repeated(2);
    d0_array *x = counting_array(runtime, shape, 0);
    d0_array *sums;
    ASSERT_OK(d0_reduce(&sums, make_kernel(runtime, D0_ELEMENT, "d0_result = ++x;"), D0_SUM,
                        runs[_i].axis, D0_ARGS(d0_inout("x", x), d0_result_type(D0_I32))));
    void *expected = reference_reduce(host_matrix_of(D0_I32, shape, after), D0_SUM, runs[_i].axis);
    ASSERT_HOLDS(sums, expected);
    ASSERT_HOLDS(x, after);
    close_runtime(runtime);
    free(expected);
    free(after);
}
END_TEST

START_TEST(scalars_of_every_type_arrive_whole)
{
    d0_runtime *runtime = open_repeated(2);
    d0_kernel *kernel = make_kernel(runtime, D0_EXPRESSION,
                                    "d0_row == 0 ? (long)flag : d0_row == 1 ? (long)i8 :"
                                    "d0_row == 2 ? (long)u8 : d0_row == 3 ? (long)i16 :"
                                    "d0_row == 4 ? (long)u16 : d0_row == 5 ? (long)i32 :"
                                    "d0_row == 6 ? (long)u32 : d0_row == 7 ? i64 :"
                                    "d0_row == 8 ? (long)(u64 >> 1) :"
                                    "d0_row == 9 ? (long)(f32 * 4) : (long)(f64 * 4)");
    for (int k = 0; k < 2; k++) {
        d0_array *result;
        ASSERT_OK(d0_map(
            &result, kernel,
            D0_ARGS(
                d0_domain(D0_SHAPE(11)), d0_scalar("flag", D0_BOOL, &(bool){k}),
                d0_scalar("i8", D0_I8, &(int8_t){-100}), d0_scalar("u8", D0_U8, &(uint8_t){200}),
                d0_scalar("i16", D0_I16, &(int16_t){-30000}),
                d0_scalar("u16", D0_U16, &(uint16_t){60000}), d0_i32("i32", INT32_MIN + k),
                d0_scalar("u32", D0_U32, &(uint32_t){UINT32_MAX}), d0_i64("i64", INT64_MIN + k),
                d0_scalar("u64", D0_U64, &(uint64_t){UINT64_MAX}), d0_f32("f32", 0.25F + (float)k),
                d0_f64("f64", 0x1p40 + 0.25), d0_result_type(D0_I64))));
        ASSERT_VALUES(result, int64_t, k, -100, 200, -30000, 60000, INT32_MIN + k, UINT32_MAX,
                      INT64_MIN + k, INT64_MAX, 1 + 4 * k, (INT64_C(1) << 42) + 1);
    }
    close_runtime(runtime);
}
END_TEST

static const struct {
    const char *expression;
    d0_type input, output;
    double value; /* where x is 100 */
} typed_expressions[] = {
    {"x + x", D0_I8, D0_I32, 200},   {"x > 5", D0_F32, D0_I32, 1}, {"x * 0.5", D0_F32, D0_F64, 50},
    {"x * 0.5f", D0_U8, D0_F32, 50}, {" x ", D0_I8, D0_I8, 100},
};

START_TEST(an_expression_has_its_c_type)
{
    d0_type input = typed_expressions[_i].input;
    d0_runtime *runtime = open_repeated(1);
    d0_array *x = split_array(runtime, input, D0_SHAPE(1),
                              input == D0_F32 ? (void *)&(float){100} : &(int8_t){100});
    d0_array *y;
    ASSERT_OK(d0_map(&y, make_kernel(runtime, D0_EXPRESSION, typed_expressions[_i].expression),
                     D0_ARGS(d0_in("x", x))));
    ck_assert_int_eq(d0_array_type(y), typed_expressions[_i].output);
    void *value = read_array(y);
    ck_assert(load_element(d0_array_type(y), value, 0) == typed_expressions[_i].value);
    close_runtime(runtime);
    free(value);
}
END_TEST

START_TEST(an_expression_must_give_one_number)
{
    static const char *const others[] = {"(int2)(x, x)", "&x", "(void)x"};
    d0_runtime *runtime = open_repeated(1);
    d0_array *x = counting_array(runtime, D0_SHAPE(2), 0), *y;
    for (int i = 0; i < COUNT_OF(others); i++)
        ASSERT_FAILS(
            d0_map(&y, make_kernel(runtime, D0_EXPRESSION, others[i]), D0_ARGS(d0_in("x", x))),
            D0_ERR_COMPILE, "must give one number");
    close_runtime(runtime);
}
END_TEST

START_TEST(a_change_in_an_included_file_is_seen)
{
    char *folder = make_scratch_folder(), *path, *helpers;
    ck_assert_int_gt(asprintf(&path, "%s/values.h", folder), 0);
    ck_assert_int_gt(asprintf(&helpers, "# include \"%s\"", path), 0);
    d0_runtime *runtime = open_repeated(1);
    for (int32_t amount = 1; amount <= 2; amount++) {
        FILE *file = fopen(path, "w");
        ck_assert_ptr_nonnull(file);
        fprintf(file, "#define AMOUNT %d\n", amount);
        ck_assert_int_eq(fclose(file), 0);
        d0_kernel *kernel;
        d0_array *y;
        ASSERT_OK(d0_kernel_create(&kernel, runtime, D0_EXPRESSION, "AMOUNT", helpers));
        ASSERT_OK(d0_map(&y, kernel, D0_ARGS(d0_domain(D0_SHAPE(1)), d0_result_type(D0_I32))));
        ASSERT_VALUES(y, int32_t, amount);
    }
    close_runtime(runtime);
    free(folder);
    free(path);
    free(helpers);
}
END_TEST

START_TEST(multiply_and_add_round_apart_unless_fused)
{
    /* x * x is 1 + 2^-11 + 2^-24, whose last term a float32 product drops. */
    const float x = 1 + 0x1p-12F, y = 1 + 0x1p-11F;
    d0_runtime *runtime = open_repeated(1);
    d0_kernel *kernel;
    ASSERT_OK(
        d0_kernel_create(&kernel, runtime, D0_EXPRESSION,
                         "d0_row == 0 ? x * x - y : d0_row == 1 ? apart(x, y) : fma(x, x, -y)",
                         "float apart(float x, float y) { return x * x - y; }"));
    d0_array *result;
    ASSERT_OK(d0_map(
        &result, kernel,
        D0_ARGS(d0_domain(D0_SHAPE(3)), d0_f32("x", x), d0_f32("y", y), d0_result_type(D0_F32))));
    ASSERT_VALUES(result, float, 0, 0, 0x1p-24F);
    close_runtime(runtime);
}
END_TEST

START_TEST(an_elements_bits_do_not_depend_on_its_place)
{
    static const int64_t shapes[][2] = {{1, 4133}, {1031, 1}, {37, 29}};
    d0_runtime *runtime = open_repeated(3);
    d0_kernel *kernel = make_kernel(runtime, D0_EXPRESSION, "exp(x) + sin(x) / x");
    float first = 0;
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        d0_array *x = split_array(runtime, D0_F32, d0_shape_of(2, shapes[i]), NULL), *y;
        ASSERT_OK(d0_array_fill(x, &(float){1.7F}));
        ASSERT_OK(d0_map(&y, kernel, D0_ARGS(d0_in("x", x), d0_result_type(D0_F32))));
        float *values = read_array(y);
        if (i == 0)
            first = values[0];
        for (int64_t k = 0; k < shapes[i][0] * shapes[i][1]; k++)
            values[k] = first;
        ASSERT_HOLDS(y, values);
        free(values);
    }
    ck_assert_double_eq_tol(first, exp(1.7) + sin(1.7) / 1.7, 1e-5);
    close_runtime(runtime);
}
END_TEST

START_TEST(role_and_placement_are_separate)
{
    d0_runtime *runtime = open_repeated(3);
    d0_array *shared = shared_counting_array(runtime, D0_SHAPE(6), 0);
    d0_array *cut = plus(shared, 10, NULL);
    ck_assert_int_eq(devices_with_rows(cut), 3);
    assert_counts_from(cut, 10);

    ASSERT_OK(try_add(shared, shared, 1, NULL));
    assert_counts_from(plus(shared, 0, NULL), 1);

    d0_array *grid = split_array(runtime, D0_I32, D0_SHAPE(2, 6), NULL);
    ASSERT_OK(d0_launch(make_kernel(runtime, D0_ELEMENT, "y = x + amount;"),
                        D0_ARGS(d0_out("y", grid), d0_shared("x", cut), d0_i32("amount", -10))));
    ASSERT_VALUES(grid, int32_t, 0, 1, 2, 3, 4, 5, 0, 1, 2, 3, 4, 5);

    d0_array *result;
    ASSERT_OK(d0_map(&result, make_kernel(runtime, D0_EXPRESSION, "x"),
                     D0_ARGS(d0_in("x", shared), d0_result_type(D0_I32))));
    ck_assert_int_eq(d0_array_placement(result), D0_SHARED);
    assert_counts_from(result, 1);
    close_runtime(runtime);
}
END_TEST

START_TEST(an_overlapping_input_is_read_as_it_was)
{
    d0_runtime *runtime = open_repeated(_i);
    d0_array *x = counting_array(runtime, D0_SHAPE(6), 0);
    d0_array *head, *tail;
    ASSERT_OK(d0_array_view_rows(&head, x, 0, 5));
    ASSERT_OK(d0_array_view_rows(&tail, x, 1, 5));
    ASSERT_OK(try_add(tail, head, 10, NULL));
    ASSERT_VALUES(x, int32_t, 0, 10, 11, 12, 13, 14);

    ASSERT_OK(d0_launch(make_kernel(runtime, D0_ELEMENT, "y = old[d0_rows - 1 - d0_row];"),
                        D0_ARGS(d0_out("y", x), d0_table("old", x))));
    ASSERT_VALUES(x, int32_t, 14, 13, 12, 11, 10, 0);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_result_feeds_the_next_launch)
{
    d0_runtime *runtime = open_repeated(3);
    d0_array *x = counting_array(runtime, D0_SHAPE(4, 2), 1);
    d0_array *column_sums = reduce_array(x, D0_SUM, D0_AXIS_0);
    d0_array *row_sums = reduce_array(x, D0_SUM, D0_AXIS_ROWS);
    d0_array *total = reduce_array(x, D0_SUM, D0_AXIS_ALL);
    d0_array *y;
    ASSERT_OK(
        d0_map(&y, make_kernel(runtime, D0_EXPRESSION, "(column * 100 + row) * 100 + all + x"),
               D0_ARGS(d0_in("x", x), d0_shared("column", column_sums), d0_in("row", row_sums),
                       d0_shared("all", total), d0_result_type(D0_I32))));
    ASSERT_VALUES(y, int32_t, 160337, 200338, 160739, 200740, 161141, 201142, 161543, 201544);
    close_runtime(runtime);
}
END_TEST

START_TEST(names_and_code_are_captured)
{
    d0_runtime *runtime = open_repeated(2);
    char code[] = "y = x + amount;", name[] = "amount";
    int32_t amount = 5;
    d0_kernel *kernel = make_kernel(runtime, D0_ELEMENT, code);
    code[6] = '-';
    gate held = {.open = TALLY_INIT};
    d0_array *y = split_array(runtime, D0_I32, D0_SHAPE(GATED_ROWS), NULL);
    ASSERT_OK(d0_launch(kernel, D0_ARGS(d0_out("y", y), d0_in("x", gated_array(runtime, &held)),
                                        d0_scalar(name, D0_I32, &amount))));
    name[0] = '?';
    amount = 0;
    d0_kernel_free(&kernel);
    ck_assert_ptr_null(kernel);
    tally_raise(&held.open);
    assert_counts_from(y, 5);
    close_runtime(runtime);
}
END_TEST

/* PoCL before 7 aborts if a kernel that it has specialised runs in grids of two widths at once.
 * That takes luck, and a new process for each try. */
START_TEST(unequal_shards_run_one_kernel_at_once)
{
    setenv("POCL_MAX_PTHREAD_COUNT", "4", 1);
    d0_runtime *runtime = open_devices("0=1,0=2,0=3,0=4", D0_KERNEL_SHAPE_DEFAULT);
    d0_kernel *slow =
        make_kernel(runtime, D0_ELEMENT, "for (volatile int i = 0; i < 5000; i++) x++;");
    for (int64_t rows = 1280; rows <= 20480; rows *= 2) {
        d0_array *x = counting_array(runtime, D0_SHAPE(rows), 0);
        ASSERT_OK(d0_launch(slow, D0_ARGS(d0_inout("x", x))));
        assert_counts_from(x, 5000);
    }
    close_runtime(runtime);
}
END_TEST

void add_elements_tests(Suite *suite)
{
    TCase *small = add_core_case(suite, "elements", SMALL);
    tcase_add_test(small, split_axes_match_from_the_front_and_shared_from_the_back);
    tcase_add_loop_test(small, a_fused_reduction_broadcasts, 0, 4);
    tcase_add_loop_test(small, indices_and_extents_are_global, 0, 3);
    tcase_add_test(small, statements_write_several_outputs_and_reduce);
    tcase_add_loop_test(small, a_reduction_runs_each_element_once, 0, 3);
    tcase_add_loop_test(add_core_case(suite, "overlap", SMALL_IN_PARTS),
                        an_overlapping_input_is_read_as_it_was, 1, 3);

    TCase *others = add_core_case(suite, "expressions", COSTLY);
    tcase_add_test(others, scalars_of_every_type_arrive_whole);
    tcase_add_loop_test(others, an_expression_has_its_c_type, 0, COUNT_OF(typed_expressions));
    tcase_add_test(others, an_expression_must_give_one_number);
    tcase_add_test(others, a_change_in_an_included_file_is_seen);
    tcase_add_test(others, multiply_and_add_round_apart_unless_fused);
    tcase_add_test(others, role_and_placement_are_separate);
    tcase_add_test(others, a_result_feeds_the_next_launch);
    tcase_add_test(others, names_and_code_are_captured);

    tcase_add_test(add_core_case(suite, "built-ins", COSTLY " " LIKE_DEVICES),
                   an_elements_bits_do_not_depend_on_its_place);

    tcase_add_loop_test(add_environment_case(suite, "grids", CPU_ONLY),
                        unequal_shards_run_one_kernel_at_once, 0, 5);
}
