#include "layer_trials.h"

#include <math.h>
#include <stdlib.h>

static d0_model *linear_model(d0_runtime *runtime, d0_shape row, int64_t features, uint64_t flags,
                              int64_t grain)
{
    d0_graph *graph = new_graph();
    d0_layer_options options = D0_INIT(d0_layer_options);
    options.flags = flags;
    d0_node *y;
    ASSERT_OK(d0_nn_linear(&y, input_of(graph, "x", row), "fc", features, &options));
    d0_model *model = model_of(runtime, y, NULL, grain);
    d0_graph_free(&graph);
    return model;
}

static void assert_linear_output(const trial *seen, int64_t in, int64_t out)
{
    const bool has_bias = seen->parameter_count > in * out;
    float *expected = allocate(seen->output_count, sizeof *expected);
    for (int64_t i = 0; i < seen->output_count; i++) {
        double sum = has_bias ? seen->parameters[in * out + i % out] : 0;
        for (int64_t k = 0; k < in; k++)
            sum += (double)seen->x[i / out * in + k] * seen->parameters[i % out * in + k];
        expected[i] = (float)sum;
    }
    ASSERT_CLOSE(seen->y, expected, seen->output_count, 1e-6);
    free(expected);
}

static d0_node *two_linears(d0_node *x)
{
    d0_layer_options options = D0_INIT(d0_layer_options);
    options.flags = D0_NO_BIAS;
    ASSERT_OK(d0_nn_linear(&x, x, "first", 4, NULL));
    ASSERT_OK(d0_nn_linear(&x, x, "second", 3, &options));
    return x;
}

START_TEST(linear_works_over_the_last_axis)
{
    int64_t rows;
    d0_runtime *runtime = open_split(&rows, _i);
    const d0_shape shapes[] = {D0_SHAPE(rows, 5), D0_SHAPE(rows, 2, 3, 5)};
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        const d0_shape row = d0_shape_of(shapes[i].rank - 1, shapes[i].dims + 1);
        for (uint64_t flags = 0; flags <= D0_NO_BIAS; flags++) {
            d0_model *model = linear_model(runtime, row, 3, flags, 0);
            trial seen = run_trial(model, D0_TRAINING, shapes[i], NULL, NULL);
            ck_assert_int_eq(seen.parameter_count, flags ? 15 : 18);
            ck_assert_int_eq(seen.output_count, seen.input_count / 5 * 3);
            assert_linear_output(&seen, 5, 3);
            free_trial(&seen);
            d0_model_free(&model);
        }
        assert_net_gradients(runtime, two_linears, shapes[i]);
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(linear_starts_uniform_within_one_over_the_root_of_its_inputs)
{
    enum { IN = 16, OUT = 500 };
    d0_runtime *runtime = open_repeated(1);
    d0_model *model = linear_model(runtime, D0_SHAPE(IN), OUT, 0, 0);
    float *values = read_parameters(model);
    const int ends[] = {0, IN * OUT, IN * OUT + OUT};
    for (int tensor = 0; tensor < 2; tensor++) {
        float low = 0, high = 0;
        for (int i = ends[tensor]; i < ends[tensor + 1]; i++) {
            low = fminf(low, values[i]);
            high = fmaxf(high, values[i]);
        }
        ck_assert(low >= -0.25f && low < -0.24f && high > 0.24f && high <= 0.25f);
    }
    free(values);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

/* Small integers add up exactly in any order. */
static void assert_exact_bias_gradient(d0_runtime *runtime, int64_t lines, int64_t width,
                                       int64_t grain)
{
    enum { ROWS = 5 };
    uint64_t seed = 3;
    float *dy = allocate(ROWS * lines * width, sizeof *dy);
    float *expected = allocate(width, sizeof *expected);
    for (int64_t i = 0; i < ROWS * lines * width; i++) {
        dy[i] = (float)(random_below(&seed, 99) + 1);
        expected[i % width] += dy[i];
    }
    d0_model *model = linear_model(runtime, D0_SHAPE(lines, 1), width, 0, grain);
    trial seen = run_trial(model, D0_TRAINING, D0_SHAPE(ROWS, lines, 1), NULL, dy);
    ASSERT_CLOSE(seen.gradients + width, expected, width, 0);
    free_trial(&seen);
    d0_model_free(&model);
    free(dy);
    free(expected);
}

START_TEST(a_bias_gradient_takes_each_line_once)
{
    static const int64_t shapes[][2] = {{1, 1}, {1, 600}, {16, 16}, {33, 300}, {1025, 3}};
    static const int64_t grains[] = {0, 1, 2, INT32_MAX};
    d0_runtime *runtime = open_repeated(2);
    for (int i = 0; i < COUNT_OF(shapes); i++)
        for (int j = 0; j < COUNT_OF(grains); j++)
            assert_exact_bias_gradient(runtime, shapes[i][0], shapes[i][1], grains[j]);
    close_runtime(runtime);
}
END_TEST

/* One running sum of these is wrong in the third digit. */
START_TEST(a_long_bias_gradient_keeps_its_digits)
{
    enum { ROWS = 256, LINES = 1024, COUNT = ROWS * LINES };
    d0_runtime *runtime = open_repeated(1);
    float *dy = allocate(COUNT, sizeof *dy);
    for (int i = 0; i < COUNT; i++)
        dy[i] = 0.1f;
    d0_model *model = linear_model(runtime, D0_SHAPE(LINES, 1), 1, 0, 0);
    trial seen = run_trial(model, D0_TRAINING, D0_SHAPE(ROWS, LINES, 1), NULL, dy);
    ASSERT_CLOSE(seen.gradients + 1, &(float){0.1f * COUNT}, 1, 2e-6);
    free_trial(&seen);
    free(dy);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

START_TEST(linear_gives_each_row_its_own_gradients)
{
    d0_runtime *runtime = open_repeated(2);
    assert_rows_go_alone(runtime, two_linears, D0_SHAPE(5, 6));
    assert_rows_go_alone(runtime, two_linears, D0_SHAPE(3, 40, 6));
    close_runtime(runtime);
}
END_TEST

START_TEST(linear_refuses_what_does_not_fit)
{
    d0_graph *graph = new_graph();
    d0_node *x = input_of(graph, "x", D0_SHAPE(4)), *y = NULL;
    ASSERT_FAILS(d0_nn_linear(&y, x, "fc", 0, NULL), D0_ERR_SHAPE, "fc", "at least 1 feature");
    ASSERT_FAILS(d0_nn_linear(&y, x, "fc", INT64_MAX, NULL), D0_ERR_SHAPE, "fc");
    ASSERT_FAILS(d0_nn_linear(&y, x, "fc", INT32_MAX, NULL), D0_ERR_SHAPE, "fc");
    ASSERT_FAILS(d0_nn_linear(&y, input_of(graph, "one", D0_SCALAR), "fc", 2, NULL), D0_ERR_SHAPE,
                 "fc", "needs an axis");
    ASSERT_FAILS(d0_nn_linear(&y, NULL, "fc", 2, NULL), D0_ERR_ARGUMENT, "fc", "NULL");
    ASSERT_FAILS(d0_nn_linear(&y, x, NULL, 2, NULL), D0_ERR_ARGUMENT, "name");
    ck_assert_ptr_null(y);
    d0_graph_free(&graph);
}
END_TEST

void add_linear_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "linear", NULL);
    tcase_add_loop_test(tests, linear_works_over_the_last_axis, 0, SPLITS);
    tcase_add_test(tests, linear_starts_uniform_within_one_over_the_root_of_its_inputs);
    tcase_add_test(tests, a_bias_gradient_takes_each_line_once);
    tcase_add_test(tests, a_long_bias_gradient_keeps_its_digits);
    tcase_add_test(tests, linear_gives_each_row_its_own_gradients);
    tcase_add_test(tests, linear_refuses_what_does_not_fit);
}
