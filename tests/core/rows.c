/* The serial-row, team-row and single forms. */
#include "core.h"

#include <math.h>
#include <stdlib.h>

START_TEST(a_serial_row_sees_every_kind_of_argument)
{
    enum { ROWS = 300, J = 2, K = 3, LENGTH = J * K };
    d0_runtime *runtime = open_repeated(3);
    d0_array *x = counting_array(runtime, D0_SHAPE(ROWS, J, K), 0);
    d0_array *y = split_array(runtime, D0_I32, D0_SHAPE(ROWS, K, J), NULL);
    d0_array *count = counting_array(runtime, D0_SHAPE(ROWS), 0);
    d0_array *label = counting_array(runtime, D0_SHAPE(ROWS), 1);
    d0_array *flags = split_array(runtime, D0_BOOL, D0_SHAPE(ROWS, 1), NULL);
    d0_kernel *kernel =
        make_kernel(runtime, D0_SERIAL_ROW,
                    "for (int i = 0; i < d0_size(copy); i++)\n"
                    "    copy[i] = x[i] * scale + bias[i % d0_size(bias)] + lone + table[1];\n"
                    "for (int j = 0; j < d0_dim(x, 1); j++)\n"
                    "    for (int k = 0; k < d0_dim(x, 2); k++)\n"
                    "        y[k * d0_dim(y, 2) + j] = copy[j * d0_dim(x, 2) + k];\n"
                    "global uchar *flag = flags;\n"
                    "*flag = d0_row % 2;\n"
                    "count += d0_rows + d0_dim(x, 0);\n"
                    "if (d0_row % 3 == 0)\n"
                    "    return;\n"
                    "label = d0_row;");
    ASSERT_OK(d0_launch(kernel,
                        D0_ARGS(d0_in("x", x), d0_out("y", y), d0_inout("count", count),
                                d0_out("label", label), d0_out("flags", flags), d0_i32("scale", 2),
                                d0_shared("bias", shared_counting_array(runtime, D0_SHAPE(K), 10)),
                                d0_shared("lone", counting_array(runtime, D0_SCALAR, 100)),
                                d0_table("table", shared_counting_array(runtime, D0_SHAPE(2), 999)),
                                d0_scratch("copy", D0_I32, LENGTH))));
    int32_t transposed[ROWS][K][J], labels[ROWS];
    bool odd[ROWS];
    for (int row = 0; row < ROWS; row++) {
        for (int i = 0; i < LENGTH; i++)
            transposed[row][i % K][i / K] = (row * LENGTH + i) * 2 + 10 + i % K + 100 + 1000;
        labels[row] = row % 3 ? row : 0;
        odd[row] = row % 2;
    }
    ASSERT_HOLDS(y, transposed);
    ASSERT_HOLDS(label, labels);
    ASSERT_HOLDS(flags, odd);
    assert_counts_from(count, 2 * ROWS);
    close_runtime(runtime);
}
END_TEST

static void assert_reduces_to(d0_array *result, host_matrix values, d0_op op, d0_axis axis)
{
    void *expected = reference_reduce(values, op, axis);
    ASSERT_HOLDS(result, expected);
    free(expected);
}

START_TEST(rows_give_several_values_to_reduce)
{
    static const int64_t row_counts[] = {1, 7, 1100};
    int64_t rows = row_counts[_i / 2];
    uint64_t state = 8;
    float *pairs = telling_values(&state, D0_F32, D0_SUM, rows * 2);
    float *products = allocate(rows, sizeof *products);
    double *firsts = allocate(rows, sizeof *firsts);
    for (int64_t row = 0; row < rows; row++) {
        products[row] = pairs[2 * row] * pairs[2 * row + 1];
        firsts[row] = pairs[2 * row];
    }
    d0_runtime *runtime = open_repeated(3);
    d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(rows, 2), pairs);
    d0_array *mean = shared_array(runtime, D0_F32, D0_SCALAR, NULL);
    d0_array *best = shared_array(runtime, D0_I64, D0_SCALAR, NULL);
    d0_kernel *kernel = make_kernel(runtime, _i % 2 ? D0_TEAM_ROW : D0_SERIAL_ROW,
                                    "mean = x[0] * x[1]; best = x[0]; d0_result = mean;");
    d0_array *sum;
    ASSERT_OK(d0_reduce(&sum, kernel, D0_SUM, D0_AXIS_ALL,
                        D0_ARGS(d0_in("x", x), d0_result_type(D0_F32),
                                d0_reduced("mean", D0_F32, D0_MEAN, D0_AXIS_ALL, mean),
                                d0_reduced("best", D0_F64, D0_ARGMIN, D0_AXIS_ALL, best))));
    assert_reduces_to(sum, (host_matrix){D0_F32, rows, 1, products}, D0_SUM, D0_AXIS_ALL);
    assert_reduces_to(mean, (host_matrix){D0_F32, rows, 1, products}, D0_MEAN, D0_AXIS_ALL);
    assert_reduces_to(best, (host_matrix){D0_F64, rows, 1, firsts}, D0_ARGMIN, D0_AXIS_ALL);
    close_runtime(runtime);
    free(pairs);
    free(products);
    free(firsts);
}
END_TEST

static const int64_t team_lengths[] = {1, 5, 128, 129, 1000, 4096, 4097, 12400};

START_TEST(team_reductions_have_the_bits_of_a_row_reduction)
{
    enum { ROWS = 3 };
    d0_runtime *runtime = open_repeated(2);
    d0_kernel *kernel = make_kernel(runtime, D0_TEAM_ROW,
                                    "sum = d0_sum(j, d0_size(x), x[j]);\n"
                                    "low = d0_min(j, d0_size(x), x[j]);\n"
                                    "high = d0_max(j, d0_size(x), x[j]);");
    uint64_t state = 21;
    for (int i = 0; i < COUNT_OF(team_lengths); i++) {
        int64_t length = team_lengths[i];
        float *values = telling_values(&state, D0_F32, D0_SUM, ROWS * length);
        values[length + random_below(&state, length)] = NAN;
        d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(ROWS, length), values);
        d0_array *out[3];
        for (int k = 0; k < COUNT_OF(out); k++)
            out[k] = split_array(runtime, D0_F32, D0_SHAPE(ROWS), NULL);
        ASSERT_OK(d0_launch(kernel, D0_ARGS(d0_in("x", x), d0_out("sum", out[0]),
                                            d0_out("low", out[1]), d0_out("high", out[2]))));
        host_matrix matrix = {D0_F32, ROWS, length, values};
        assert_reduces_to(out[0], matrix, D0_SUM, D0_AXIS_ROWS);
        assert_reduces_to(out[1], matrix, D0_MIN, D0_AXIS_ROWS);
        assert_reduces_to(out[2], matrix, D0_MAX, D0_AXIS_ROWS);
        free(values);
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(team_reductions_of_nothing_and_of_integers)
{
    d0_runtime *runtime = open_repeated(2);
    d0_array *n = split_array(runtime, D0_I32, D0_SHAPE(2), (int32_t[]){0, 4});
    d0_array *integers = split_array(runtime, D0_I64, D0_SHAPE(2, 3), NULL);
    d0_array *floats = split_array(runtime, D0_F64, D0_SHAPE(2, 2), NULL);
    d0_kernel *kernel = make_kernel(runtime, D0_TEAM_ROW,
                                    "long sum = d0_sum(j, n, 1 << 30);\n"
                                    "long low = d0_min(j, n, (int)j - 9);\n"
                                    "long high = d0_max(j, n, (int)j - 9);\n"
                                    "double zero = d0_sum(j, n, -0.0);\n"
                                    "double top = d0_max(j, n, j * 0.5);\n"
                                    "d0_once {\n"
                                    "    integers[0] = sum;\n"
                                    "    integers[1] = low;\n"
                                    "    integers[2] = high;\n"
                                    "    floats[0] = zero;\n"
                                    "    floats[1] = top;\n"
                                    "}");
    ASSERT_OK(d0_launch(
        kernel, D0_ARGS(d0_in("n", n), d0_out("integers", integers), d0_out("floats", floats))));
    ASSERT_VALUES(integers, int64_t, 0, INT32_MAX, INT32_MIN, 4294967296, -9, -6);
    ASSERT_VALUES(floats, double, 0.0, -INFINITY, -0.0, 1.5);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_team_loops_writes_are_visible_after_it)
{
    enum { ROWS = 5, LENGTH = 301 };
    d0_runtime *runtime = open_repeated(2);
    d0_array *x = counting_array(runtime, D0_SHAPE(ROWS, LENGTH), 0);
    d0_array *visits = counting_array(runtime, D0_SHAPE(ROWS), 0);
    d0_kernel *kernel = make_kernel(runtime, D0_TEAM_ROW,
                                    "visits += 1;\n"
                                    "if (d0_row == 1)\n"
                                    "    return;\n"
                                    "long last = d0_size(x) - 1;\n"
                                    "int first = x[0];\n"
                                    "d0_for (j, d0_size(x))\n"
                                    "    copy[last - j] = x[j];\n"
                                    "d0_once { copy[last] += 1000000; }\n"
                                    "d0_for (j, d0_size(x)) {\n"
                                    "    int value = copy[j];\n"
                                    "    x[j] = value - first;\n"
                                    "}\n"
                                    "d0_result = x[last] + d0_row;");
    d0_array *result;
    ASSERT_OK(d0_map(&result, kernel,
                     D0_ARGS(d0_inout("x", x), d0_inout("visits", visits),
                             d0_scratch("copy", D0_I32, LENGTH), d0_result_type(D0_I32))));
    int32_t expected[ROWS][LENGTH];
    for (int row = 0; row < ROWS; row++)
        for (int j = 0; j < LENGTH; j++)
            expected[row][j] = row == 1 ? LENGTH + j : j == LENGTH - 1 ? 1000000 : LENGTH - 1 - j;
    ASSERT_HOLDS(x, expected);
    ASSERT_VALUES(result, int32_t, 1000000, 0, 1000002, 1000003, 1000004);
    assert_counts_from(visits, 1);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_team_loop_holds_no_loop_and_no_return)
{
    static const char *const mistakes[] = {
        "\nd0_result = d0_sum(i, 3, d0_sum(j, 3, x[i] * x[j]));",
        "d0_for (i, 3)\n d0_for (j, 3) x[j] = i;",
        "d0_for (j, 3)\n if (x[j] == 1) return;",
    };
    d0_runtime *runtime = open_repeated(1);
    d0_array *x = counting_array(runtime, D0_SHAPE(2, 3), 0), *y;
    for (int i = 0; i < COUNT_OF(mistakes); i++)
        ASSERT_FAILS(d0_map(&y, make_kernel(runtime, D0_TEAM_ROW, mistakes[i]),
                            D0_ARGS(d0_inout("x", x), d0_result_type(D0_I64))),
                     D0_ERR_COMPILE, "kernel:2:", "inside_a_team_loop");
    close_runtime(runtime);
}
END_TEST

START_TEST(the_manuals_softmax_works)
{
    enum { ROWS = 4, LENGTH = 150 };
    float logits[ROWS * LENGTH];
    for (int i = 0; i < ROWS * LENGTH; i++)
        logits[i] = 500 + (float)(i * 7 % 23) / 4; /* exp of these alone overflows */
    d0_runtime *runtime = open_repeated(2);
    d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(ROWS, LENGTH), logits);
    d0_array *y = split_array(runtime, D0_F32, D0_SHAPE(ROWS, LENGTH), NULL);
    d0_kernel *kernel = make_kernel(runtime, D0_TEAM_ROW,
                                    "float top = d0_max(j, d0_size(x), x[j]);\n"
                                    "float total = d0_sum(j, d0_size(x), exp(x[j] - top));\n"
                                    "d0_for (j, d0_size(x))\n"
                                    "    y[j] = exp(x[j] - top) / total;");
    ASSERT_OK(d0_launch(kernel, D0_ARGS(d0_in("x", x), d0_out("y", y))));
    float *shares = read_array(y);
    for (int start = 0; start < ROWS * LENGTH; start += LENGTH) {
        double total = 0;
        for (int i = start; i < start + LENGTH; i++)
            total += exp(logits[i] - 500.0);
        for (int i = start; i < start + LENGTH; i++)
            ck_assert_double_eq_tol(shares[i], exp(logits[i] - 500.0) / total, 1e-7);
    }
    close_runtime(runtime);
    free(shares);
}
END_TEST

START_TEST(the_single_form_runs_once_on_whole_arrays)
{
    d0_runtime *runtime = open_repeated(3);
    d0_array *runs = shared_array(runtime, D0_I32, D0_SCALAR, NULL);
    d0_array *size = shared_array(runtime, D0_I64, D0_SCALAR, NULL);
    d0_array *state = shared_array(runtime, D0_I32, D0_SHAPE(4), (int32_t[]){4, 3, 2, 1});
    d0_array *steps = shared_array(runtime, D0_I32, D0_SHAPE(2, 3), (int32_t[]){0, 0, 0, 0, 0, 10});
    d0_array *offsets = shared_counting_array(runtime, D0_SHAPE(3), 100);
    d0_kernel *kernel = make_kernel(runtime, D0_SINGLE,
                                    "runs++;\n"
                                    "size = d0_size(steps) * 10 + d0_dim(steps, 0);\n"
                                    "for (int i = 0; i < d0_size(state); i++)\n"
                                    "    copy[i] = state[3 - i];\n"
                                    "for (int i = 0; i < d0_size(state); i++)\n"
                                    "    state[i] = copy[i] + steps[5] + offsets[2] * scale;\n"
                                    "if (runs > 0)\n"
                                    "    return;\n"
                                    "size = -1;");
    for (int repeat = 0; repeat < 3; repeat++)
        ASSERT_OK(d0_launch(kernel, D0_ARGS(d0_inout("runs", runs), d0_out("size", size),
                                            d0_inout("state", state), d0_in("steps", steps),
                                            d0_shared("offsets", offsets), d0_i32("scale", repeat),
                                            d0_scratch("copy", D0_I32, 4))));
    ASSERT_VALUES(runs, int32_t, 3);
    ASSERT_VALUES(size, int64_t, 62);
    /* Every device sees the new state. */
    assert_counts_from(plus(state, 0, NULL), 1 + 3 * 10 + 3 * 102);
    close_runtime(runtime);
}
END_TEST

void add_rows_tests(Suite *suite)
{
    TCase *small = add_core_case(suite, "rows", SMALL);
    tcase_add_test(small, a_serial_row_sees_every_kind_of_argument);
    tcase_add_loop_test(small, rows_give_several_values_to_reduce, 0, 5);
    tcase_add_test(small, team_reductions_have_the_bits_of_a_row_reduction);
    tcase_add_test(small, team_reductions_of_nothing_and_of_integers);
    tcase_add_test(small, a_team_loops_writes_are_visible_after_it);
    tcase_add_test(small, the_manuals_softmax_works);
    tcase_add_test(add_core_case(suite, "single", SMALL_IN_PARTS),
                   the_single_form_runs_once_on_whole_arrays);

    tcase_add_test(add_core_case(suite, "team mistakes", NULL),
                   a_team_loop_holds_no_loop_and_no_return);
}
