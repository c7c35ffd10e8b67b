/* dot, norm and axpy. */
#include "blas.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

static long double epsilon_of(d0_type type)
{
    return type == D0_F32 ? (double)FLT_EPSILON : DBL_EPSILON;
}

static void assert_scalar(d0_array *result, d0_type type, long double value, long double slack)
{
    ck_assert_int_eq(d0_array_shape(result).rank, 0);
    ck_assert_int_eq(d0_array_placement(result), D0_SHARED);
    assert_near(result, &(numbers){type, D0_SCALAR, 1, &value, &slack}, "the scalar");
}

START_TEST(dot_and_norm_match_the_reference_with_the_same_bits_on_any_split)
{
    const d0_type type = FLOAT_TYPES[_i];
    uint64_t seed = 1;
    numbers x = random_numbers(type, D0_SHAPE(101, 3), &seed);
    numbers y = random_numbers(type, D0_SHAPE(101, 3), &seed);
    long double dot = 0, squares = 0;
    for (int64_t i = 0; i < x.count; i++) {
        dot += x.values[i] * y.values[i];
        squares += x.values[i] * x.values[i];
    }
    void *first[2] = {NULL};
    for (int devices = 1; devices <= 3; devices += 2) {
        d0_runtime *runtime = open_repeated(devices);
        d0_array *split = array_of(runtime, &x, D0_SPLIT), *results[2];
        ASSERT_OK(d0_dot(&results[0], split, array_of(runtime, &y, D0_SHARED)));
        ASSERT_OK(d0_norm(&results[1], split));
        assert_scalar(results[0], type, dot, 4 * epsilon_of(type) * squares);
        assert_scalar(results[1], type, sqrtl(squares), 4 * epsilon_of(type) * sqrtl(squares));
        for (int i = 0; i < 2; i++) {
            first[i] = first[i] ? first[i] : read_array(results[i]);
            ASSERT_HOLDS(results[i], first[i]);
        }
        close_runtime(runtime);
    }
    free(first[0]);
    free(first[1]);
    free_numbers(&x);
    free_numbers(&y);
}
END_TEST

START_TEST(the_norm_is_exact_over_the_whole_range)
{
    const d0_type type = FLOAT_TYPES[_i];
    const int top = type == D0_F32 ? FLT_MAX_EXP : DBL_MAX_EXP;
    const long double huge = ldexpl(1, top - 3), tiny = ldexpl(1, 2 - top);
    /* Two elements, and their norm. */
    const long double cases[][3] = {
        {3, -4, 5},
        {0, 0, 0},
        {3 * huge, -4 * huge, 5 * huge},
        {-3 * tiny, 4 * tiny, 5 * tiny},
        {tiny, -huge, huge},
        {7 * huge, 7 * huge, INFINITY},
        {1, -INFINITY, INFINITY},
        {NAN, huge, NAN},
    };
    d0_runtime *runtime = open_repeated(2);
    for (int i = 0; i < COUNT_OF(cases); i++) {
        long double values[] = {cases[i][0], 0, 0, 0, 0, cases[i][1]};
        const numbers x = {type, D0_SHAPE(2, 3), COUNT_OF(values), values, NULL};
        d0_array *norm = NULL;
        ASSERT_OK(d0_norm(&norm, array_of(runtime, &x, D0_SPLIT)));
        assert_scalar(norm, type, cases[i][2], 0);
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(nothing_gives_zero)
{
    d0_runtime *runtime = open_repeated(2);
    const d0_shape shapes[] = {D0_SHAPE(0, 3), D0_SHAPE(3, 0)};
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        d0_array *x = split_array(runtime, D0_F32, shapes[i], NULL), *result = NULL;
        ASSERT_OK(d0_axpy(x, 2, x));
        ASSERT_OK(d0_dot(&result, x, x));
        ASSERT_VALUES(result, float, 0);
        ASSERT_OK(d0_norm(&result, x));
        ASSERT_VALUES(result, float, 0);
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(axpy_takes_any_placement)
{
    static const float xs[] = {1, 2, 3, 4, 5, 6}, ys[] = {10, 20, 30, 40, 50, 60};
    d0_runtime *runtime = open_repeated(2);
    for (int shared = 0; shared < 4; shared++) {
        d0_array *x =
            (shared & 1 ? shared_array : split_array)(runtime, D0_F32, D0_SHAPE(3, 2), xs);
        d0_array *y =
            (shared & 2 ? shared_array : split_array)(runtime, D0_F32, D0_SHAPE(3, 2), ys);
        ASSERT_OK(d0_axpy(y, -2, x));
        ASSERT_VALUES(y, float, 8, 16, 24, 32, 40, 48);
        ASSERT_OK(d0_axpy(x, 0.5, x));
        ASSERT_VALUES(x, float, 1.5F, 3, 4.5F, 6, 7.5F, 9);
        ASSERT_OK(d0_array_fill(x, &(float){NAN}));
        ASSERT_OK(d0_axpy(y, 0, x));
        ASSERT_VALUES(y, float, 8, 16, 24, 32, 40, 48);
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(a_loop_replays_them)
{
    d0_runtime *runtime = open_repeated(2);
    d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(2, 3), (float[]){3, 0, 0, 0, 0, 4});
    d0_array *dot = NULL, *norm = NULL;
    d0_loop *loop = NULL;
    ASSERT_OK(d0_loop_begin(&loop, runtime));
    ASSERT_OK(d0_axpy(x, 1, x));
    ASSERT_OK(d0_dot(&dot, x, x));
    ASSERT_OK(d0_norm(&norm, x));
    ASSERT_OK(d0_loop_end(loop));
    ASSERT_OK(d0_loop_run(loop, 3, NULL, NULL));
    ASSERT_VALUES(dot, float, 1600);
    ASSERT_VALUES(norm, float, 40);
    close_runtime(runtime);
}
END_TEST

void add_vector_tests(Suite *suite)
{
    TCase *vectors = add_case(suite, "vectors", NULL);
    tcase_add_loop_test(vectors, dot_and_norm_match_the_reference_with_the_same_bits_on_any_split,
                        0, COUNT_OF(FLOAT_TYPES));
    tcase_add_loop_test(vectors, the_norm_is_exact_over_the_whole_range, 0, COUNT_OF(FLOAT_TYPES));
    tcase_add_test(vectors, nothing_gives_zero);
    tcase_add_test(vectors, axpy_takes_any_placement);
    tcase_add_test(vectors, a_loop_replays_them);
}
