#include "layer_trials.h"

#include <math.h>
#include <stdlib.h>

enum { CHANNELS = 3 };

static const float WEIGHT[CHANNELS] = {0.5f, -2, 1.25f}, BIAS[CHANNELS] = {3, 0.25f, -1};

static d0_node *norm_with(d0_node *x, uint64_t flags)
{
    d0_layer_options options = D0_INIT(d0_layer_options);
    options.flags = flags;
    ASSERT_OK(d0_nn_batch_norm(&x, x, "norm", &options));
    return x;
}

static d0_node *norm(d0_node *x)
{
    return norm_with(x, 0);
}

static d0_node *norm_without_bias(d0_node *x)
{
    return norm_with(x, D0_NO_BIAS);
}

static d0_node *norm_twice(d0_node *x)
{
    d0_node *bent, *y = norm(x);
    ASSERT_OK(d0_nn_tanh(&bent, x));
    ASSERT_OK(d0_nn_add(&y, y, norm_with(bent, D0_REUSE)));
    return y;
}

static d0_model *scaled_model(d0_runtime *runtime, net_fn *net, d0_shape shape, int64_t grain)
{
    d0_model *model = net_model(runtime, net, shape, grain);
    ASSERT_OK(d0_model_write(model, "norm.weight", WEIGHT, sizeof WEIGHT));
    ASSERT_OK(d0_model_write(model, "norm.bias", BIAS, sizeof BIAS));
    return model;
}

static int64_t batches_tracked(d0_model *model)
{
    int64_t batches;
    ASSERT_OK(d0_model_read(model, "norm.num_batches_tracked", &batches, sizeof batches));
    return batches;
}

static void assert_tensor(d0_model *model, const char *name, const float *expected, int64_t count)
{
    float values[CHANNELS];
    ASSERT_OK(d0_model_read(model, name, values, (size_t)count * sizeof *values));
    ASSERT_CLOSE(values, expected, count, 1e-5);
}

/* ---- The reference ---- */

typedef struct moments {
    double mean[CHANNELS], variance[CHANNELS];
} moments;

static int64_t channel_of(int64_t element, d0_shape shape)
{
    return element / (shape_elements(shape) / shape.dims[0] / CHANNELS) % CHANNELS;
}

static moments moments_of(const float *x, d0_shape shape)
{
    moments found = {0};
    const int64_t elements = shape_elements(shape);
    const double count = (double)elements / CHANNELS;
    for (int64_t i = 0; i < elements; i++)
        found.mean[channel_of(i, shape)] += x[i] / count;
    for (int64_t i = 0; i < elements; i++)
        found.variance[channel_of(i, shape)] +=
            pow(x[i] - found.mean[channel_of(i, shape)], 2) / count;
    return found;
}

/* The output and the parameters' gradients, and for fixed moments the input's gradient. */
static void assert_normalised(const trial *seen, d0_shape shape, moments used, d0_mode mode,
                              double tolerance)
{
    float *y = allocate(seen->input_count, sizeof *y),
          *dx = allocate(seen->input_count, sizeof *dx);
    double sums[2 * CHANNELS] = {0};
    for (int64_t i = 0; i < seen->input_count; i++) {
        const int64_t c = channel_of(i, shape);
        const double deviation = sqrt(used.variance[c] + 1e-5);
        const double normal = (seen->x[i] - used.mean[c]) / deviation;
        y[i] = (float)(normal * WEIGHT[c] + BIAS[c]);
        dx[i] = (float)(seen->dy[i] * WEIGHT[c] / deviation);
        sums[c] += seen->dy[i] * normal;
        sums[CHANNELS + c] += seen->dy[i];
    }
    float gradients[2 * CHANNELS];
    for (int i = 0; i < 2 * CHANNELS; i++)
        gradients[i] = (float)sums[i];
    ASSERT_CLOSE(seen->y, y, seen->input_count, tolerance);
    ASSERT_CLOSE(seen->gradients, gradients, COUNT_OF(gradients), tolerance);
    if (mode != D0_TRAINING)
        ASSERT_CLOSE(seen->dx, dx, seen->input_count, tolerance);
    free(y);
    free(dx);
}

/* ---- Tests ---- */

static void assert_both_modes(d0_runtime *runtime, d0_shape shape, int64_t grain)
{
    d0_model *model = scaled_model(runtime, norm, shape, grain);
    trial seen = run_trial(model, D0_TRAINING, shape, NULL, NULL);
    const moments batch = moments_of(seen.x, shape);
    assert_normalised(&seen, shape, batch, D0_TRAINING, 1e-5);
    free_trial(&seen);

    const double count = (double)shape_elements(shape) / CHANNELS;
    moments running;
    for (int c = 0; c < CHANNELS; c++) {
        running.mean[c] = 0.1 * batch.mean[c];
        running.variance[c] = 0.9 + 0.1 * batch.variance[c] * count / (count - 1);
    }
    seen = run_trial(model, D0_EVALUATION, shape, NULL, NULL);
    assert_normalised(&seen, shape, running, D0_EVALUATION, 1e-5);
    ck_assert_int_eq(batches_tracked(model), 1);
    free_trial(&seen);
    d0_model_free(&model);
}

START_TEST(batch_norm_follows_its_definition)
{
    int64_t rows;
    d0_runtime *runtime = open_split(&rows, _i);
    assert_both_modes(runtime, D0_SHAPE(rows, CHANNELS), 0);
    assert_both_modes(runtime, D0_SHAPE(rows, CHANNELS, 5), 2);
    assert_both_modes(runtime, D0_SHAPE(rows, CHANNELS, 30, 37), 0);
    assert_both_modes(runtime, D0_SHAPE(rows, CHANNELS, 30, 37), 2);
    close_runtime(runtime);
}
END_TEST

START_TEST(batch_norm_gradients_match_differences)
{
    int64_t rows;
    d0_runtime *runtime = open_split(&rows, _i);
    const d0_shape image = D0_SHAPE(rows, CHANNELS, 2, 4);
    d0_model *model = scaled_model(runtime, norm_twice, image, 2);
    d0_array *x = random_array(runtime, image, 5);
    assert_gradients_match_differences(model, D0_BATCH({"x", x}));
    assert_net_gradients(runtime, norm_without_bias, D0_SHAPE(rows, CHANNELS, 5));
    if (rows > 2) /* two values that are close would bend the function too sharply */
        assert_net_gradients(runtime, norm, D0_SHAPE(rows, CHANNELS));
    d0_array_free(&x);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

START_TEST(batch_statistics_span_the_devices)
{
    d0_runtime *runtime = open_repeated(3);
    ASSERT_OK(d0_runtime_set_weights(runtime, (const double[]){3, 1, 0}, 3));
    d0_graph *graph = new_graph();
    d0_layer_options options = D0_INIT(d0_layer_options);
    options.momentum = 1;
    options.epsilon = 3.5; /* with the variance of 12.5, a deviation of 4 */
    d0_node *y;
    ASSERT_OK(d0_nn_batch_norm(&y, input_of(graph, "x", D0_SHAPE(1)), "norm", &options));
    d0_model *model = model_of(runtime, y, NULL, 0);
    d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(4, 1), (const float[]){1, 2, 3, 10});
    ck_assert(rows_held(x, 0) == 3 && rows_held(x, 1) == 1);
    ASSERT_OK(d0_model_forward(model, D0_BATCH({"x", x}), D0_TRAINING));
    float *output = read_output(model);
    ASSERT_CLOSE(output, ((const float[]){-0.75f, -0.5f, -0.25f, 1.5f}), 4, 1e-6);
    assert_tensor(model, "norm.running_mean", &(float){4}, 1);
    assert_tensor(model, "norm.running_var", &(float){12.5f * 4 / 3}, 1);
    free(output);
    d0_array_free(&x);
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

/* From the mean of squares, float32 would have no digit of this variance. */
START_TEST(a_large_mean_leaves_the_variance_sound)
{
    const d0_shape shape = D0_SHAPE(3000, CHANNELS);
    d0_runtime *runtime = open_repeated(2);
    float *x = random_floats(shape_elements(shape), 6);
    for (int64_t i = 0; i < shape_elements(shape); i++)
        x[i] += 4000;
    d0_model *model = scaled_model(runtime, norm, shape, 0);
    trial seen = run_trial(model, D0_TRAINING, shape, x, NULL);
    assert_normalised(&seen, shape, moments_of(x, shape), D0_TRAINING, 2e-3);
    free_trial(&seen);
    free(x);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_reused_norm_updates_its_statistics_in_turn)
{
    const d0_shape shape = D0_SHAPE(6, CHANNELS);
    d0_runtime *runtime = open_repeated(2);
    d0_model *model = net_model(runtime, norm_twice, shape, 0);
    trial seen = run_trial(model, D0_TRAINING, shape, NULL, NULL);
    const moments first = moments_of(seen.x, shape);
    for (int64_t i = 0; i < seen.input_count; i++)
        seen.x[i] = tanhf(seen.x[i]);
    const moments second = moments_of(seen.x, shape);
    float mean[CHANNELS];
    for (int c = 0; c < CHANNELS; c++)
        mean[c] = (float)(0.09 * first.mean[c] + 0.1 * second.mean[c]);
    assert_tensor(model, "norm.running_mean", mean, CHANNELS);
    ck_assert_int_eq(batches_tracked(model), 2);
    free_trial(&seen);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

START_TEST(earlier_gradients_do_not_reach_the_input_gradient)
{
    const d0_shape shape = D0_SHAPE(6, CHANNELS);
    d0_runtime *runtime = open_repeated(2);
    d0_model *model = scaled_model(runtime, norm, shape, 0);
    trial once = run_trial(model, D0_TRAINING, shape, NULL, NULL);
    d0_array *x = split_array(runtime, D0_F32, shape, once.x), *dx;
    d0_backward_options options = D0_INIT(d0_backward_options);
    options.output_gradient = split_array(runtime, D0_F32, shape, once.dy);
    options.accumulate = true;
    for (int pass = 0; pass < 2; pass++) {
        options.input_gradients = pass == 1;
        ASSERT_OK(d0_model_forward(model, D0_BATCH({"x", x}), D0_TRAINING));
        ASSERT_OK(d0_model_backward(model, &options));
    }
    ASSERT_OK(d0_model_input_gradient(&dx, model, "x"));
    ASSERT_HOLDS(dx, once.dx);
    float *thrice = read_gradients(model);
    for (int64_t i = 0; i < once.parameter_count; i++)
        once.gradients[i] *= 3;
    ASSERT_CLOSE(thrice, once.gradients, once.parameter_count, 1e-6);
    free(thrice);
    free_trial(&once);
    d0_array_free(&x);
    d0_array_free(&dx);
    d0_array_free(&options.output_gradient);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

START_TEST(in_evaluation_each_row_has_its_own_gradients)
{
    d0_runtime *runtime = open_repeated(2);
    assert_rows_go_alone(runtime, norm, D0_SHAPE(3, CHANNELS));
    assert_rows_go_alone(runtime, norm_twice, D0_SHAPE(3, CHANNELS, 5, 8));
    close_runtime(runtime);
}
END_TEST

START_TEST(a_refused_or_faulty_batch_leaves_the_statistics)
{
    d0_runtime *runtime = open_repeated(2);
    d0_graph *graph = new_graph();
    d0_node *input = input_of(graph, "x", D0_SHAPE(CHANNELS)), *y = norm(input), *loss;
    ASSERT_OK(d0_nn_mse(&loss, y, input));
    d0_model *model = model_of(runtime, y, loss, 0);
    const float values[2 * CHANNELS] = {1, 2, 3, 4, NAN, 6};
    d0_array *one = split_array(runtime, D0_F32, D0_SHAPE(1, CHANNELS), values);
    d0_array *two = split_array(runtime, D0_F32, D0_SHAPE(2, CHANNELS), values);
    ASSERT_FAILS(d0_model_forward(model, D0_BATCH({"x", one}), D0_TRAINING), D0_ERR_SHAPE,
                 "norm: ", "more than 1 value a channel");
    ASSERT_OK(d0_model_forward(model, D0_BATCH({"x", one}), D0_EVALUATION));
    ASSERT_OK(d0_model_forward(model, D0_BATCH({"x", two}), D0_TRAINING));
    ASSERT_FAILS(d0_model_loss(&(double){0}, model), D0_ERR_VALUE, "loss");
    assert_tensor(model, "norm.running_mean", (const float[]){0, 0, 0}, CHANNELS);
    assert_tensor(model, "norm.running_var", (const float[]){1, 1, 1}, CHANNELS);
    ck_assert_int_eq(batches_tracked(model), 0);
    d0_array_free(&one);
    d0_array_free(&two);
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

START_TEST(batch_norm_refuses_bad_settings)
{
    d0_graph *graph = new_graph();
    d0_node *x = input_of(graph, "x", D0_SHAPE(CHANNELS)), *y = NULL;
    ASSERT_FAILS(d0_nn_batch_norm(&y, input_of(graph, "one", D0_SCALAR), "norm", NULL),
                 D0_ERR_SHAPE, "norm", "axis of channels");
    const double bad[] = {-0.5, 1e300, NAN};
    for (int i = 0; i < COUNT_OF(bad); i++) {
        d0_layer_options options = D0_INIT(d0_layer_options);
        options.momentum = bad[i];
        ASSERT_FAILS(d0_nn_batch_norm(&y, x, "norm", &options), D0_ERR_ARGUMENT, "momentum");
        options.momentum = 0;
        options.epsilon = bad[i];
        ASSERT_FAILS(d0_nn_batch_norm(&y, x, "norm", &options), D0_ERR_ARGUMENT, "epsilon");
    }
    ck_assert_ptr_null(y);
    d0_graph_free(&graph);
}
END_TEST

void add_batch_norm_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "batch norm", NULL);
    tcase_add_loop_test(tests, batch_norm_follows_its_definition, 0, SPLITS);
    tcase_add_loop_test(tests, batch_norm_gradients_match_differences, 0, SPLITS);
    tcase_add_test(tests, batch_statistics_span_the_devices);
    tcase_add_test(tests, a_large_mean_leaves_the_variance_sound);
    tcase_add_test(tests, a_reused_norm_updates_its_statistics_in_turn);
    tcase_add_test(tests, earlier_gradients_do_not_reach_the_input_gradient);
    tcase_add_test(tests, in_evaluation_each_row_has_its_own_gradients);
    tcase_add_test(tests, a_refused_or_faulty_batch_leaves_the_statistics);
    tcase_add_test(tests, batch_norm_refuses_bad_settings);
}
