/* Passes over ragged batches, through the layers that know nothing of items. */
#include "nets.h"

#include <stdlib.h>

enum { ITEMS = 5, ENTRIES = 10, PIXELS = 2 * 3 * 3, FEATURES = 4 };
static const int64_t LENGTHS[ITEMS] = {3, 0, 1, 6, 0};

/* Two inputs of images, "a" and "b", which are entries if `is_ragged` and else rows. */
static d0_node *image_net(d0_graph *graph, bool is_ragged, double dropout)
{
    const d0_shape shape = is_ragged ? D0_SHAPE(D0_RAGGED, 2, 3, 3) : D0_SHAPE(2, 3, 3);
    d0_node *x = input_of(graph, "a", shape), *b = input_of(graph, "b", shape);
    ASSERT_OK(d0_nn_tanh(&b, b));
    ASSERT_OK(d0_nn_add(&x, x, b));
    ASSERT_OK(d0_nn_conv2d(&x, x, "conv", 3, d0_square_window(2, 1, 0), NULL));
    ASSERT_OK(d0_nn_batch_norm(&x, x, "norm", NULL));
    ASSERT_OK(d0_nn_tanh(&x, x));
    ASSERT_OK(d0_nn_flatten(&x, x));
    ASSERT_OK(d0_nn_dropout(&x, x, dropout));
    ASSERT_OK(d0_nn_linear(&x, x, "fc", FEATURES, NULL));
    return x;
}

/* The mean of its entries is to be the item's "target". */
static d0_model *item_model(d0_runtime *runtime, int64_t grain)
{
    d0_graph *graph = new_graph();
    d0_node *x = image_net(graph, true, 0.25), *loss;
    ASSERT_OK(d0_nn_pool(&x, x, NULL, D0_MEAN));
    ASSERT_OK(d0_nn_linear(&x, x, "head", 1, NULL));
    ASSERT_OK(d0_nn_mse(&loss, x, input_of(graph, "target", D0_SHAPE(1))));
    d0_model *model = model_of(runtime, x, loss, grain);
    d0_graph_free(&graph);
    return model;
}

typedef struct sample {
    d0_feed feeds[3];
} sample;

static sample sample_of(d0_runtime *runtime, int64_t items, const int64_t *lengths)
{
    const d0_shape shape = D0_SHAPE(items, D0_RAGGED, 2, 3, 3);
    return (sample){{{"a", random_ragged(runtime, shape, lengths, 1)},
                     {"b", random_ragged(runtime, shape, lengths, 2)},
                     {"target", random_array(runtime, D0_SHAPE(items, 1), 3)}}};
}

static d0_batch batch_of(const sample *self)
{
    return d0_batch_of(self->feeds, COUNT_OF(self->feeds));
}

static void free_sample(sample *self)
{
    for (int i = 0; i < COUNT_OF(self->feeds); i++)
        d0_array_free(&self->feeds[i].array);
}

typedef struct outcome {
    float *output, *gradients, *input_gradient;
    float running_mean[3];
} outcome;

static outcome both_passes(d0_runtime *runtime, bool is_ragged)
{
    outcome found;
    d0_graph *graph = new_graph();
    d0_model *model = model_of(runtime, image_net(graph, is_ragged, 0.25), NULL, 0);
    sample given = sample_of(runtime, ITEMS, LENGTHS);
    d0_array *output, *gradient;
    for (int i = 0; i < 2 && !is_ragged; i++) {
        d0_array_free(&given.feeds[i].array);
        given.feeds[i].array = random_array(runtime, D0_SHAPE(ENTRIES, 2, 3, 3), 1 + (uint64_t)i);
    }
    ASSERT_OK(d0_model_forward(model, batch_of(&given), D0_TRAINING));
    ASSERT_OK(d0_model_output(&output, model));
    d0_backward_options options = D0_INIT(d0_backward_options);
    options.output_gradient = output;
    options.input_gradients = true;
    ASSERT_OK(d0_model_backward(model, &options));
    ASSERT_OK(d0_model_input_gradient(&gradient, model, "b"));
    for (int i = 0; i < 2 && is_ragged; i++) {
        int64_t lengths[ITEMS];
        ASSERT_OK(d0_ragged_read_lengths(i ? gradient : output, lengths, sizeof lengths));
        ck_assert_mem_eq(lengths, LENGTHS, sizeof lengths);
    }
    found.output = read_array(output);
    found.gradients = read_gradients(model);
    found.input_gradient = read_array(gradient);
    ASSERT_OK(
        d0_model_read(model, "norm.running_mean", found.running_mean, sizeof found.running_mean));
    d0_array_free(&output);
    d0_array_free(&gradient);
    free_sample(&given);
    d0_model_free(&model);
    d0_graph_free(&graph);
    return found;
}

START_TEST(entries_are_treated_as_the_rows_of_a_dense_batch)
{
    enum { PARAMETERS = 3 * 8 + 3 + 2 * 3 + 12 * FEATURES + FEATURES };
    d0_runtime *runtime = open_repeated(_i);
    outcome both[] = {both_passes(runtime, true), both_passes(runtime, false)};
    ASSERT_CLOSE(both[0].output, both[1].output, (int64_t)ENTRIES * FEATURES, 1e-5);
    ASSERT_CLOSE(both[0].gradients, both[1].gradients, PARAMETERS, 1e-5);
    ASSERT_CLOSE(both[0].input_gradient, both[1].input_gradient, (int64_t)ENTRIES * PIXELS, 1e-5);
    ASSERT_CLOSE(both[0].running_mean, both[1].running_mean, 3, 1e-5);
    for (int i = 0; i < 2; i++) {
        free(both[i].output);
        free(both[i].gradients);
        free(both[i].input_gradient);
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(a_ragged_output_has_the_gradients_of_its_differences)
{
    d0_runtime *runtime = open_repeated(3);
    d0_graph *graph = new_graph();
    d0_model *model = model_of(runtime, image_net(graph, true, 0), NULL, 0);
    sample given = sample_of(runtime, ITEMS, LENGTHS);
    assert_gradients_match_differences(model, d0_batch_of(given.feeds, 2));
    free_sample(&given);
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

/* Closes the runtime. The batches differ in lengths and items, and one has no entry. */
static float *train_on(d0_runtime *runtime, int64_t grain, int64_t *count)
{
    static const struct {
        int64_t items, lengths[8];
    } batches[] = {{5, {3, 0, 1, 6, 0}},
                   {5, {3, 0, 1, 6, 0}},
                   {5, {0, 6, 3, 0, 1}},
                   {3, {0, 0, 0}},
                   {1, {7}},
                   {2, {0, 2}},
                   {8, {9, 40, 1, 0, 33, 25, 2, 50}}};
    d0_model *model = item_model(runtime, grain);
    d0_optimizer *optimizer = optimizer_of(model, D0_SGD, 0.05);
    for (int i = 0; i < COUNT_OF(batches); i++) {
        sample given = sample_of(runtime, batches[i].items, batches[i].lengths);
        ASSERT_OK(d0_optimizer_train_step(optimizer, batch_of(&given)));
        free_sample(&given);
    }
    float *parameters = read_parameters(model);
    *count = d0_model_parameter_count(model);
    d0_optimizer_free(&optimizer);
    d0_model_free(&model);
    close_runtime(runtime);
    return parameters;
}

START_TEST(changing_lengths_train_alike_on_any_devices)
{
    const int64_t grain = _i ? 4 : 0;
    int64_t count = 0;
    float *alone = train_on(open_repeated(1), grain, &count);
    for (int devices = 2; devices <= MAX_DEVICES + 1; devices++) {
        d0_runtime *runtime =
            devices > MAX_DEVICES ? open_limited(2, 64 << 10) : open_repeated(devices);
        float *spread = train_on(runtime, grain, &count);
        ASSERT_CLOSE(spread, alone, count, grain ? 0 : 1e-5);
        free(spread);
    }
    free(alone);
}
END_TEST

START_TEST(a_batch_without_entries_reaches_only_the_head)
{
    d0_runtime *runtime = open_repeated(2);
    d0_model *model = item_model(runtime, 0);
    sample full = sample_of(runtime, ITEMS, LENGTHS);
    sample empty = sample_of(runtime, ITEMS, (int64_t[ITEMS]){0});
    float bias, variances[2][3];
    for (int i = 0; i < 2; i++) {
        ASSERT_OK(d0_model_forward(model, batch_of(i ? &empty : &full), D0_TRAINING));
        ASSERT_OK(d0_model_backward(model, NULL));
        ASSERT_OK(d0_model_read(model, "norm.running_var", variances[i], sizeof variances[i]));
    }
    ck_assert_mem_eq(variances[0], variances[1], sizeof variances[0]);
    ASSERT_OK(d0_model_read(model, "head.bias", &bias, sizeof bias));
    float *output = read_output(model), *gradients = read_gradients(model);
    float *targets = read_array(empty.feeds[2].array), slope = 0;
    for (int i = 0; i < ITEMS; i++) {
        ck_assert_float_eq(output[i], bias);
        slope += 2 * (bias - targets[i]) / ITEMS;
    }
    const int64_t last = d0_model_parameter_count(model) - 1;
    for (int64_t i = 0; i < last; i++)
        ck_assert_float_eq(gradients[i], 0);
    ck_assert_float_eq_tol(gradients[last], slope, 1e-6);
    free(output);
    free(gradients);
    free(targets);
    free_sample(&full);
    free_sample(&empty);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

START_TEST(lengths_that_disagree_are_refused)
{
    d0_runtime *runtime = open_repeated(2);
    d0_graph *graph = new_graph();
    d0_model *model = model_of(runtime, image_net(graph, true, 0), NULL, 0);
    sample given = sample_of(runtime, ITEMS, LENGTHS);
    sample other = sample_of(runtime, ITEMS, (int64_t[]){3, 0, 2, 5, 0});
    d0_array *a = given.feeds[0].array;
    ASSERT_FAILS(d0_model_forward(model, D0_BATCH({"a", a}, other.feeds[1]), D0_TRAINING),
                 D0_ERR_SHAPE, "item 2 has 1 entries in 'a', but 2 in 'b'");
    ASSERT_FAILS(
        d0_model_forward(model, D0_BATCH({"a", a}, {"b", given.feeds[2].array}), D0_TRAINING),
        D0_ERR_SHAPE, "'b'");

    d0_backward_options options = D0_INIT(d0_backward_options);
    ASSERT_OK(d0_model_forward(model, batch_of(&other), D0_TRAINING));
    ASSERT_OK(d0_model_output(&options.output_gradient, model));
    ASSERT_OK(d0_model_forward(model, batch_of(&given), D0_TRAINING));
    ASSERT_FAILS(d0_model_backward(model, &options), D0_ERR_SHAPE, "item 2", "output_gradient");
    d0_array_free(&options.output_gradient);
    free_sample(&given);
    free_sample(&other);
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

void add_ragged_pass_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "ragged-passes", NULL);
    tcase_add_loop_test(tests, entries_are_treated_as_the_rows_of_a_dense_batch, 1,
                        MAX_DEVICES + 1);
    tcase_add_test(tests, a_ragged_output_has_the_gradients_of_its_differences);
    tcase_add_loop_test(tests, changing_lengths_train_alike_on_any_devices, 0, 2);
    tcase_add_test(tests, a_batch_without_entries_reaches_only_the_head);
    tcase_add_test(tests, lengths_that_disagree_are_refused);
}
