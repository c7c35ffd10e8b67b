/* Softmax, layer norm and binary cross-entropy. */
#include "layer_trials.h"

#include <math.h>
#include <stdlib.h>

/* Lines below 32 elements have kernels of their own. */
enum { NARROW = 5, WIDE = 37 };

static d0_node *softmax(d0_node *x)
{
    ASSERT_OK(d0_nn_softmax(&x, x));
    return x;
}

static d0_node *layer_norm(d0_node *x)
{
    ASSERT_OK(d0_nn_layer_norm(&x, x, "norm", NULL));
    return x;
}

static d0_node *bare_norm(d0_node *x)
{
    d0_layer_options options = D0_INIT(d0_layer_options);
    options.flags = D0_NO_BIAS;
    options.epsilon = 0.25;
    ASSERT_OK(d0_nn_layer_norm(&x, x, "norm", &options));
    return x;
}

static d0_node *norm_and_softmax(d0_node *x)
{
    return softmax(layer_norm(x));
}

static int64_t width_of(d0_shape shape)
{
    return shape.dims[shape.rank - 1];
}

/* Where x is near `center`, and every third value of -infinity if that is not 0. */
static void assert_softmax(d0_runtime *runtime, d0_shape shape, float center)
{
    const int64_t count = shape_elements(shape), width = width_of(shape);
    float *x = random_floats(count, 1), *y = allocate(2 * count, sizeof *y), *dx = y + count;
    for (int64_t i = 0; i < count; i++)
        x[i] = center != 0 && i % 3 == 0 ? -INFINITY : center + 4 * x[i];
    d0_model *model = net_model(runtime, softmax, shape, 0);
    trial seen = run_trial(model, D0_TRAINING, shape, x, NULL);
    for (int64_t first = 0; first < count; first += width) {
        double total = 0, weighted = 0;
        for (int64_t i = first; i < first + width; i++) {
            total += exp((double)x[i] - center);
            weighted += exp((double)x[i] - center) * seen.dy[i];
        }
        for (int64_t i = first; i < first + width; i++) {
            y[i] = (float)(exp((double)x[i] - center) / total);
            dx[i] = (float)(y[i] * (seen.dy[i] - weighted / total));
        }
    }
    ASSERT_CLOSE(seen.y, y, count, 1e-6);
    ASSERT_CLOSE(seen.dx, dx, count, 2e-6);
    free_trial(&seen);
    d0_model_free(&model);
    free(x);
    free(y);
}

START_TEST(softmax_is_over_the_last_axis_at_any_height)
{
    int64_t rows;
    d0_runtime *runtime = open_split(&rows, _i);
    assert_softmax(runtime, D0_SHAPE(rows, NARROW), 0);
    assert_softmax(runtime, D0_SHAPE(rows, 2, 3, NARROW), -1e4f);
    assert_softmax(runtime, D0_SHAPE(rows, 3, WIDE), 1e4f);
    assert_softmax(runtime, D0_SHAPE(rows, 1000), 0);
    close_runtime(runtime);
}
END_TEST

static void assert_norm(d0_runtime *runtime, net_fn *net, d0_shape shape, float center)
{
    const int64_t count = shape_elements(shape), width = width_of(shape);
    const bool has_bias = net == layer_norm;
    float *x = random_floats(count, 1), *y = allocate(count, sizeof *y);
    float *weight = random_floats(width, 2), *bias = random_floats(width, 3);
    for (int64_t i = 0; i < count; i++)
        x[i] += center;
    d0_model *model = net_model(runtime, net, shape, 0);
    ASSERT_OK(d0_model_write(model, "norm.weight", weight, (size_t)width * sizeof *weight));
    if (has_bias)
        ASSERT_OK(d0_model_write(model, "norm.bias", bias, (size_t)width * sizeof *bias));
    trial seen = run_trial(model, D0_TRAINING, shape, x, NULL);
    for (int64_t first = 0; first < count; first += width) {
        double mean = 0, variance = has_bias ? 1e-5 : 0.25;
        for (int64_t j = 0; j < width; j++)
            mean += x[first + j] / (double)width;
        for (int64_t j = 0; j < width; j++)
            variance += pow(x[first + j] - mean, 2) / (double)width;
        for (int64_t j = 0; j < width; j++)
            y[first + j] = (float)((x[first + j] - mean) / sqrt(variance) * weight[j] +
                                   (has_bias ? bias[j] : 0));
    }
    ASSERT_CLOSE(seen.y, y, count, 1e-6);
    ck_assert_int_eq(seen.parameter_count, (1 + has_bias) * width);
    d0_array *near_zero = random_array(runtime, shape, 4);
    assert_gradients_match_differences(model, D0_BATCH({"x", near_zero}));
    d0_array_free(&near_zero);
    free_trial(&seen);
    d0_model_free(&model);
    free(x);
    free(y);
    free(weight);
    free(bias);
}

START_TEST(layer_norm_is_over_the_last_axis_at_any_height)
{
    int64_t rows;
    d0_runtime *runtime = open_split(&rows, _i);
    assert_norm(runtime, layer_norm, D0_SHAPE(rows, 2, 3, NARROW), 1e5f);
    assert_norm(runtime, layer_norm, D0_SHAPE(rows, 3, WIDE), -1e5f);
    assert_norm(runtime, bare_norm, D0_SHAPE(rows, WIDE), 0);
    assert_norm(runtime, bare_norm, D0_SHAPE(rows, 1), 0);
    close_runtime(runtime);
}
END_TEST

START_TEST(layer_norm_keeps_to_grains_and_to_rows)
{
    const d0_shape shape = D0_SHAPE(7, 3, WIDE);
    trial seen[2];
    for (int i = 0; i < 2; i++) {
        d0_runtime *runtime = open_repeated(1 + 2 * i);
        d0_model *model = net_model(runtime, layer_norm, shape, 2);
        seen[i] = run_trial(model, D0_TRAINING, shape, NULL, NULL);
        assert_rows_go_alone(runtime, layer_norm, shape);
        d0_model_free(&model);
        close_runtime(runtime);
    }
    ASSERT_CLOSE(seen[1].gradients, seen[0].gradients, seen[0].parameter_count, 0);
    for (int j = 0; j < 2 * WIDE; j++)
        ck_assert_float_eq(seen[0].parameters[j], j < WIDE);
    free_trial(&seen[0]);
    free_trial(&seen[1]);
}
END_TEST

START_TEST(both_take_entries_as_rows)
{
    static const int64_t lengths[][3] = {{4, 0, 3}, {0, 0, 0}};
    const d0_shape shape = D0_SHAPE(3, D0_RAGGED, 2, NARROW);
    const int64_t entries = lengths[_i][0] + lengths[_i][2];
    d0_runtime *runtime = open_repeated(3);
    d0_model *model = net_model(runtime, norm_and_softmax, shape, 0);
    d0_array *x = random_ragged(runtime, shape, lengths[_i], 1);
    assert_gradients_match_differences(model, D0_BATCH({"x", x}));
    float *y = read_output(model);
    for (const float *line = y; line < y + 2 * entries * NARROW; line += NARROW)
        ck_assert_float_eq_tol(line[0] + line[1] + line[2] + line[3] + line[4], 1, 1e-6);
    free(y);
    d0_array_free(&x);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

static void assert_input_gradient(d0_model *model, const char *input, const double *expected,
                                  int count)
{
    d0_array *gradient;
    ASSERT_OK(d0_model_input_gradient(&gradient, model, input));
    float *found = read_array(gradient);
    for (int i = 0; i < count; i++)
        ck_assert_double_eq_tol(found[i], expected[i], 1e-6 * fabs(expected[i]) + 1e-37);
    free(found);
    d0_array_free(&gradient);
}

/* Each value is held to its own size, however small. */
START_TEST(binary_cross_entropy_keeps_its_digits_for_large_logits)
{
    enum { ROWS = 5, COUNT = 2 * ROWS };
    static const float x[COUNT] = {100, -100, 100, -100, 30, -30, 0, 0.5f, -2, 3};
    static const float t[COUNT] = {1, 0, 0, 1, 1, 0, 1, 0.25f, 0.75f, 0.5f};
    d0_runtime *runtime = open_repeated(1 + 2 * _i);
    d0_graph *graph = new_graph();
    d0_node *loss;
    ASSERT_OK(d0_nn_bce_with_logits(&loss, input_of(graph, "x", D0_SHAPE(2)),
                                    input_of(graph, "t", D0_SHAPE(2))));
    d0_model *model = model_of(runtime, loss, loss, 0);
    d0_array *logits = split_array(runtime, D0_F32, D0_SHAPE(ROWS, 2), x);
    d0_array *targets = split_array(runtime, D0_F32, D0_SHAPE(ROWS, 2), t);
    d0_backward_options options = D0_INIT(d0_backward_options);
    options.input_gradients = true;
    ASSERT_OK(d0_model_forward(model, D0_BATCH({"x", logits}, {"t", targets}), D0_TRAINING));
    ASSERT_OK(d0_model_backward(model, &options));

    double losses[ROWS] = {0}, dx[COUNT], dt[COUNT];
    for (int i = 0; i < COUNT; i++) {
        const double against = exp((double)-x[i]), odds = 1 / against;
        losses[i / 2] += (t[i] * log1p(against) + (1 - t[i]) * log1p(odds)) / 2;
        dx[i] = ((1 - t[i]) / (1 + against) - t[i] / (1 + odds)) / COUNT;
        dt[i] = (log1p(against) - log1p(odds)) / COUNT;
    }
    float *found = read_output(model);
    for (int i = 0; i < ROWS; i++)
        ck_assert_double_eq_tol(found[i], losses[i], 1e-6 * losses[i] + 1e-37);
    assert_input_gradient(model, "x", dx, COUNT);
    assert_input_gradient(model, "t", dt, COUNT);
    free(found);
    d0_array_free(&logits);
    d0_array_free(&targets);
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

START_TEST(they_refuse_what_does_not_fit)
{
    d0_graph *graph = new_graph();
    d0_node *x = input_of(graph, "x", D0_SHAPE(4)), *one = input_of(graph, "one", D0_SCALAR);
    d0_node *list = input_of(graph, "list", D0_SHAPE(D0_RAGGED)), *y = NULL;
    d0_layer_options options = D0_INIT(d0_layer_options);
    options.epsilon = -1;
    ASSERT_FAILS(d0_nn_softmax(&y, one), D0_ERR_SHAPE, "softmax needs an axis", "'one'");
    ASSERT_FAILS(d0_nn_softmax(&y, list), D0_ERR_SHAPE, "needs an axis", "entries");
    ASSERT_FAILS(d0_nn_softmax(NULL, x), D0_ERR_ARGUMENT, "NULL");
    ASSERT_FAILS(d0_nn_layer_norm(&y, one, "norm", NULL), D0_ERR_SHAPE, "norm needs an axis");
    ASSERT_FAILS(d0_nn_layer_norm(&y, x, "norm", &options), D0_ERR_ARGUMENT, "epsilon", "-1");
    ASSERT_FAILS(d0_nn_bce_with_logits(&y, x, one), D0_ERR_SHAPE, "binary", "(4)", "'one'");
    ASSERT_FAILS(d0_nn_bce_with_logits(&y, one, list), D0_ERR_SHAPE, "ragged");
    ASSERT_FAILS(d0_nn_bce_with_logits(&y, one, labels_of(graph)), D0_ERR_ARGUMENT, "integers");
    ck_assert_ptr_null(y);
    d0_graph_free(&graph);
}
END_TEST

void add_last_axis_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "last axis", NULL);
    tcase_add_loop_test(tests, softmax_is_over_the_last_axis_at_any_height, 0, SPLITS);
    tcase_add_loop_test(tests, layer_norm_is_over_the_last_axis_at_any_height, 0, SPLITS);
    tcase_add_test(tests, layer_norm_keeps_to_grains_and_to_rows);
    tcase_add_loop_test(tests, both_take_entries_as_rows, 0, 2);
    tcase_add_loop_test(tests, binary_cross_entropy_keeps_its_digits_for_large_logits, 0, 2);
    tcase_add_test(tests, they_refuse_what_does_not_fit);
}
