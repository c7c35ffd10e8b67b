/* The GPU shape arranges its loads by a row's width. On both sides of each such seam, its results
 * have the bits of the documented order. */
#include "harness.h"
#include "reference.h"

#include <math.h>
#include <stdlib.h>

static const int64_t widths[] = {1,  2,  3,   4,   5,   8,   15,  16,  17,  32,   33,   64,
                                 65, 97, 127, 128, 129, 256, 257, 512, 513, 1024, 1025, 4609};

/* Enough for a work-group to have several batches. */
enum { ELEMENTS = 300000 };

/* Floats are of mixed sign and size, so that nearly every addition rounds; the highest is there
 * many times. */
static host_matrix random_matrix(d0_type type, int64_t elements, int64_t width)
{
    const int64_t rows = elements / width + 3;
    void *values = allocate(rows * width, d0_type_size(type));
    uint64_t state = (uint64_t)width;
    for (int64_t i = 0; i < rows * width; i++) {
        const uint64_t bits = next_random(&state);
        if (is_float(type))
            store_float(type, values, i,
                        fminl(ldexpl((long double)(int64_t)bits, (int)(bits & 7) - 63), 100));
        else
            store_integer(type, values, i, bits);
    }
    return host_matrix_of(type, D0_SHAPE(rows, width), values);
}

static d0_array *array_of(d0_runtime *runtime, host_matrix matrix)
{
    return split_array(runtime, matrix.type, D0_SHAPE(matrix.rows, matrix.columns), matrix.data);
}

static const struct {
    d0_type type;
    d0_op op;
    d0_axis axis;
    const char *code;
    bool in_teams;
} reductions[] = {
    {D0_F32, D0_SUM, D0_AXIS_0, "x", false},
    {D0_F64, D0_SUM, D0_AXIS_0, "d0_row < 0 ? d0_uniform64() : x", false}, /* loads less ahead */
    {D0_I8, D0_SUM, D0_AXIS_0, "x", false},
    {D0_F32, D0_ARGMAX, D0_AXIS_0, "x", false},
    {D0_F32, D0_ARGMAX, D0_AXIS_ROWS, "x", false},
    {D0_F32, D0_SUM, D0_AXIS_ROWS, "d0_result = d0_sum(j, d0_size(x), x[j]);", true},
    {D0_F64, D0_MIN, D0_AXIS_ROWS, "d0_result = d0_min(j, d0_size(x), x[j]);", true},
};

START_TEST(reductions_keep_their_order)
{
    const d0_type type = reductions[_i].type;
    const d0_op op = reductions[_i].op;
    const d0_axis axis = reductions[_i].axis;
    const bool in_teams = reductions[_i].in_teams;
    d0_runtime *runtime = open_devices("0=2,0=3", D0_KERNEL_SHAPE_GPU);
    d0_kernel *kernel =
        make_kernel(runtime, in_teams ? D0_TEAM_ROW : D0_EXPRESSION, reductions[_i].code);
    for (int i = 0; i < COUNT_OF(widths); i++) {
        const host_matrix matrix = random_matrix(type, in_teams ? 1000 : ELEMENTS, widths[i]);
        const d0_args args = D0_ARGS(d0_in("x", array_of(runtime, matrix)), d0_result_type(type));
        d0_array *result = NULL;
        ASSERT_OK(in_teams ? d0_map(&result, kernel, args)
                           : d0_reduce(&result, kernel, op, axis, args));
        void *expected = reference_reduce(matrix, op, axis);
        ASSERT_HOLDS(result, expected);
        free(expected);
        free((void *)matrix.data);
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(take_moves_whole_rows)
{
    d0_runtime *runtime = open_devices("0", D0_KERNEL_SHAPE_GPU);
    for (int i = 0; i < COUNT_OF(widths); i++) {
        const int64_t width = widths[i];
        const host_matrix matrix = random_matrix(D0_I16, 10000, width);
        int64_t *rows = allocate(matrix.rows, sizeof *rows);
        int16_t *expected = allocate(matrix.rows * width, sizeof *expected);
        uint64_t state = 1;
        for (int64_t row = 0; row < matrix.rows; row++) {
            rows[row] = random_below(&state, matrix.rows);
            for (int64_t j = 0; j < width; j++)
                expected[row * width + j] = ((const int16_t *)matrix.data)[rows[row] * width + j];
        }
        d0_array *taken = NULL;
        ASSERT_OK(d0_array_take(&taken, array_of(runtime, matrix), rows, matrix.rows));
        ASSERT_HOLDS(taken, expected);
        free(expected);
        free(rows);
        free((void *)matrix.data);
    }
    close_runtime(runtime);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("the GPU shape's seams");
    TCase *test_case = add_case(suite, "seams", NULL);
    tcase_add_loop_test(test_case, reductions_keep_their_order, 0, COUNT_OF(reductions));
    tcase_add_test(test_case, take_moves_whole_rows);
    return run_tests(srunner_create(suite));
}
