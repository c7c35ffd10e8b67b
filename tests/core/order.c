/* The order of a reduction, which fixes its bits, and the rules for its special values. */
#include "core.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct golden_sum {
    int64_t rows;
    int64_t columns;
    d0_axis axis;
    uint32_t last_result; /* from reference_reduce; a change here changes users' results */
} golden_sum;

static const golden_sum golden_sums[] = {
    {1100, 1, D0_AXIS_ALL, 0xc4b022d3}, {37, 100, D0_AXIS_ALL, 0xc5717272},
    {9, 128, D0_AXIS_ROWS, 0xc3dae0d0}, {9, 129, D0_AXIS_ROWS, 0xc3ae2e9c},
    {5, 8300, D0_AXIS_ALL, 0xc5c5bed5}, {1, 41000, D0_AXIS_ROWS, 0xc5d394a7},
    {301, 7, D0_AXIS_0, 0xc4090804},    {6, 300, D0_AXIS_0, 0x41aae717},
};

/* Exact in float32, and of mixed sign and size, so that nearly every addition rounds. */
static float *golden_values(int64_t count)
{
    float *values = allocate(count, sizeof *values);
    uint64_t state = 1;
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = next_random(&state);
        values[i] = ldexpf((float)((int32_t)(bits >> 40) - (1 << 23)), (int)(bits & 7) - 23);
    }
    return values;
}

START_TEST(sums_have_their_golden_bits)
{
    golden_sum golden = golden_sums[_i];
    d0_shape shape = D0_SHAPE(golden.rows, golden.columns);
    float *values = golden_values(shape_elements(shape));
    host_matrix matrix = host_matrix_of(D0_F32, shape, values);
    float *expected = reference_reduce(matrix, D0_SUM, golden.axis);
    uint32_t bits;
    memcpy(&bits, &expected[result_count(matrix, golden.axis) - 1], sizeof bits);
    ck_assert_msg(bits == golden.last_result, "the reference gives 0x%08x", bits);

    d0_runtime *runtime = open_devices("0=2,0=3", D0_KERNEL_SHAPE_DEFAULT);
    d0_array *x = split_array(runtime, D0_F32, shape, values);
    ck_assert_int_eq(devices_with_rows(x), golden.rows > 1 ? 2 : 1);
    ASSERT_HOLDS(reduce_array(x, D0_SUM, golden.axis), expected);
    close_runtime(runtime);
    free(values);
    free(expected);
}
END_TEST

/* The longer the code, the fewer elements the GPU shape loads ahead. */
START_TEST(long_code_gives_the_same_bits)
{
    static const int64_t shapes[][2] = {{150, 7}, {11, 140}, {2, 1100}};
    static const d0_axis each_axis[] = {D0_AXIS_ALL, D0_AXIS_ROWS, D0_AXIS_0};
    char code[1200];
    snprintf(code, sizeof code, "%*s", _i == 0 ? 600 : 1100, "x");
    d0_runtime *runtime = open_repeated(1);
    d0_kernel *kernel = make_kernel(runtime, D0_EXPRESSION, code);
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        const d0_shape shape = d0_shape_of(2, shapes[i]);
        float *values = golden_values(shape_elements(shape));
        d0_array *x = split_array(runtime, D0_F32, shape, values), *sum;
        for (int axis = 0; axis < COUNT_OF(each_axis); axis++) {
            void *expected =
                reference_reduce(host_matrix_of(D0_F32, shape, values), D0_SUM, each_axis[axis]);
            ASSERT_OK(d0_reduce(&sum, kernel, D0_SUM, each_axis[axis], D0_ARGS(d0_in("x", x))));
            ASSERT_HOLDS(sum, expected);
            free(expected);
        }
        free(values);
    }
    close_runtime(runtime);
}
END_TEST

/* Rows and columns that take each path: short rows, rows that only a GPU takes for short, long rows
 * of one tile and of two, and all of them over dimension 0. */
static const struct {
    int64_t rows, columns;
} extents[] = {{6, 5}, {3, 130}, {3, 1030}, {3, 4200}};
enum { SMALL_EXTENTS = 3 };
static const d0_axis axes[] = {D0_AXIS_ALL, D0_AXIS_ROWS, D0_AXIS_0};

static void assert_each_is(d0_array *result, const void *value)
{
    size_t size = d0_type_size(d0_array_type(result));
    int64_t count = shape_elements(d0_array_shape(result));
    char *expected = allocate(count, size);
    for (int64_t i = 0; i < count; i++)
        memcpy(expected + (size_t)i * size, value, size);
    ASSERT_HOLDS(result, expected);
    free(expected);
}

START_TEST(negative_zeros_sum_to_negative_zero)
{
    d0_runtime *runtime = open_repeated(2);
    d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(extents[_i].rows, extents[_i].columns), 0);
    ASSERT_OK(d0_array_fill(x, &(float){-0.0F}));
    for (int axis = 0; axis < COUNT_OF(axes); axis++)
        assert_each_is(reduce_array(x, D0_SUM, axes[axis]), &(float){-0.0F});
    close_runtime(runtime);
}
END_TEST

START_TEST(a_nan_result_is_canonical)
{
    const uint32_t odd_nan = 0xffc12345, canonical = 0x7fc00000;
    d0_runtime *runtime = open_repeated(2);
    d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(extents[_i].rows, extents[_i].columns), 0);
    ASSERT_OK(d0_array_fill(x, &odd_nan));
    for (int axis = 0; axis < COUNT_OF(axes); axis++)
        assert_each_is(reduce_array(x, D0_SUM, axes[axis]), &canonical);

    x = split_array(runtime, D0_F32, D0_SHAPE(2), (float[]){INFINITY, -INFINITY});
    assert_each_is(reduce_array(x, D0_SUM, D0_AXIS_ALL), &canonical);
    x = split_array(runtime, D0_F32, D0_SHAPE(1), &odd_nan);
    assert_each_is(reduce_array(x, D0_SUM, D0_AXIS_ALL), &canonical);
    assert_each_is(reduce_array(x, D0_MAX, D0_AXIS_ROWS), &canonical);
    close_runtime(runtime);
}
END_TEST

START_TEST(nothing_to_reduce)
{
    d0_runtime *runtime = open_repeated(2);
    d0_array *no_rows = split_array(runtime, D0_F32, D0_SHAPE(0, 2), NULL);
    d0_array *empty_rows = split_array(runtime, D0_F32, D0_SHAPE(3, 0), NULL);
    ASSERT_VALUES(reduce_array(no_rows, D0_SUM, D0_AXIS_ALL), float, 0.0F);
    ASSERT_VALUES(reduce_array(no_rows, D0_SUM, D0_AXIS_0), float, 0.0F, 0.0F);
    ASSERT_VALUES(reduce_array(empty_rows, D0_SUM, D0_AXIS_ALL), float, 0.0F);
    ASSERT_VALUES(reduce_array(empty_rows, D0_SUM, D0_AXIS_ROWS), float, 0.0F, 0.0F, 0.0F);
    ASSERT_VALUES(reduce_array(no_rows, D0_PROD, D0_AXIS_ALL), float, 1);
    ASSERT_VALUES(reduce_array(no_rows, D0_MEAN, D0_AXIS_ALL), float, NAN);
    ck_assert_uint_eq(d0_array_bytes(reduce_array(no_rows, D0_MAX, D0_AXIS_ROWS)), 0);

    static const d0_op refused[] = {D0_MIN, D0_MAX, D0_ARGMIN, D0_ARGMAX};
    for (int i = 0; i < COUNT_OF(refused); i++) {
        d0_array *result;
        ASSERT_FAILS(try_reduce(&result, no_rows, refused[i], D0_AXIS_ALL), D0_ERR_SHAPE, "empty");
        ASSERT_FAILS(try_reduce(&result, no_rows, refused[i], D0_AXIS_0), D0_ERR_SHAPE, "empty");
        ASSERT_FAILS(try_reduce(&result, empty_rows, refused[i], D0_AXIS_ROWS), D0_ERR_SHAPE,
                     "empty");
    }
    close_runtime(runtime);
}
END_TEST

static void assert_argmin_matches_host(d0_runtime *runtime, d0_shape shape, const double *values)
{
    d0_array *x = split_array(runtime, D0_F64, shape, values);
    for (int axis = 0; axis < COUNT_OF(axes); axis++) {
        void *expected =
            reference_reduce(host_matrix_of(D0_F64, shape, values), D0_ARGMIN, axes[axis]);
        ASSERT_HOLDS(reduce_array(x, D0_ARGMIN, axes[axis]), expected);
        free(expected);
    }
}

START_TEST(argmin_takes_the_first_of_equals_and_the_first_nan)
{
    int64_t columns = extents[_i].columns;
    d0_shape shape = D0_SHAPE(extents[_i].rows, columns);
    int64_t count = shape_elements(shape);
    double *values = allocate(count, sizeof *values);
    d0_runtime *runtime = open_repeated(2);

    /* Row 0 ties with the identity; the others hold the lowest value many times. */
    for (int64_t i = 0; i < count; i++)
        values[i] = i < columns ? INFINITY : (double)((i * 7 + 3) % 4);
    assert_argmin_matches_host(runtime, shape, values);

    values[0] = -INFINITY;
    values[2 * columns - 2] = values[2 * columns - 1] = values[count - 1] = NAN;
    assert_argmin_matches_host(runtime, shape, values);
    close_runtime(runtime);
    free(values);
}
END_TEST

START_TEST(signed_zeros_tie_alike_on_any_split)
{
    const float values[] = {0.0F, -0.0F, -0.0F, 0.0F, -0.0F, 0.0F, -0.0F};
    d0_runtime *one = open_devices("0", D0_KERNEL_SHAPE_CPU);
    d0_runtime *three = open_devices("0,0,0", D0_KERNEL_SHAPE_GPU);
    for (d0_op op = D0_MIN; op <= D0_MAX; op++) {
        d0_array *whole = split_array(one, D0_F32, D0_SHAPE(7), values);
        d0_array *cut = split_array(three, D0_F32, D0_SHAPE(7), values);
        float *expected = read_array(reduce_array(whole, op, D0_AXIS_ALL));
        ck_assert_float_eq(*expected, 0);
        ASSERT_HOLDS(reduce_array(cut, op, D0_AXIS_ALL), expected);
        free(expected);
    }
    close_runtime(one);
    close_runtime(three);
}
END_TEST

START_TEST(a_users_operation_reduces_on_every_axis)
{
    int64_t rows = extents[_i].rows, columns = extents[_i].columns;
    uint64_t state = 5;
    uint32_t *values = telling_values(&state, D0_U32, D0_SUM, rows * columns);
    uint32_t all = UINT32_MAX;
    uint32_t *by_row = allocate(rows, sizeof all), *by_column = allocate(columns, sizeof all);
    memset(by_row, 0xff, (size_t)rows * sizeof all);
    memset(by_column, 0xff, (size_t)columns * sizeof all);
    for (int64_t i = 0; i < rows * columns; i++) {
        all = ~(all ^ values[i]);
        by_row[i / columns] = ~(by_row[i / columns] ^ values[i]);
        by_column[i % columns] = ~(by_column[i % columns] ^ values[i]);
    }

    /* An identity that is not zero shows padding by anything else. */
    d0_runtime *runtime = open_repeated(2);
    d0_op same_bits;
    ASSERT_OK(d0_op_define(&same_bits, runtime, "agree(a, b)", "~(d0_value)0",
                           "uint agree(uint a, uint b) { return ~(a ^ b); }"));
    d0_array *x = split_array(runtime, D0_U32, D0_SHAPE(rows, columns), values);
    ASSERT_VALUES(reduce_array(x, same_bits, D0_AXIS_ALL), uint32_t, all);
    ASSERT_HOLDS(reduce_array(x, same_bits, D0_AXIS_ROWS), by_row);
    ASSERT_HOLDS(reduce_array(x, same_bits, D0_AXIS_0), by_column);
    x = split_array(runtime, D0_U32, D0_SHAPE(0, columns), NULL);
    ASSERT_VALUES(reduce_array(x, same_bits, D0_AXIS_ALL), uint32_t, UINT32_MAX);
    close_runtime(runtime);
    free(values);
    free(by_row);
    free(by_column);
}
END_TEST

START_TEST(large_reductions_keep_the_order)
{
    static const int64_t shapes[][2] = {{1100003, 1}, {40001, 33}, {2, 700001}, {1500, 700}};
    d0_shape shape = d0_shape_of(2, shapes[_i]);
    float *values = golden_values(shape_elements(shape));
    d0_runtime *runtime = open_devices("0=5,0=3,0=4", D0_KERNEL_SHAPE_DEFAULT);
    d0_array *x = split_array(runtime, D0_F32, shape, values);
    ck_assert_int_gt(devices_with_rows(x), 1);
    for (int axis = 0; axis < COUNT_OF(axes); axis++) {
        void *expected =
            reference_reduce(host_matrix_of(D0_F32, shape, values), D0_SUM, axes[axis]);
        ASSERT_HOLDS(reduce_array(x, D0_SUM, axes[axis]), expected);
        free(expected);
    }
    close_runtime(runtime);
    free(values);
}
END_TEST

void add_order_tests(Suite *suite)
{
    TCase *small = add_core_case(suite, "order", SMALL " " COSTLY);
    tcase_add_loop_test(small, sums_have_their_golden_bits, 0, COUNT_OF(golden_sums));
    tcase_add_loop_test(small, argmin_takes_the_first_of_equals_and_the_first_nan, 0,
                        SMALL_EXTENTS);
    tcase_add_loop_test(small, a_users_operation_reduces_on_every_axis, 0, SMALL_EXTENTS);
    tcase_add_loop_test(small, long_code_gives_the_same_bits, 0, 2);
    tcase_add_test(small, nothing_to_reduce);

    TCase *others = add_core_case(suite, "special values", COSTLY);
    tcase_add_loop_test(others, negative_zeros_sum_to_negative_zero, 0, COUNT_OF(extents));
    tcase_add_loop_test(others, a_nan_result_is_canonical, 0, COUNT_OF(extents));
    tcase_add_loop_test(others, argmin_takes_the_first_of_equals_and_the_first_nan, SMALL_EXTENTS,
                        COUNT_OF(extents));
    tcase_add_loop_test(others, a_users_operation_reduces_on_every_axis, SMALL_EXTENTS,
                        COUNT_OF(extents));
    tcase_add_test(others, signed_zeros_tie_alike_on_any_split);
    tcase_add_loop_test(others, large_reductions_keep_the_order, 0, 4);
}
