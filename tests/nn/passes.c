/* Losses, and how gradients flow through a graph. */
#include "nets.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 7, CLASSES = 5, VALUES = ROWS * CLASSES };

static const int64_t LABELS[ROWS] = {0, 4, 2, 2, 1, 3, 4};

static float *read_input_gradient(d0_model *model, const char *input)
{
    d0_array *gradient;
    ASSERT_OK(d0_model_input_gradient(&gradient, model, input));
    return read_array(gradient);
}

static double both_passes(d0_model *model, d0_batch batch)
{
    double loss;
    d0_backward_options options = D0_INIT(d0_backward_options);
    options.input_gradients = true;
    ASSERT_OK(d0_model_forward(model, batch, D0_TRAINING));
    ASSERT_OK(d0_model_backward(model, &options));
    ASSERT_OK(d0_model_loss(&loss, model));
    return loss;
}

START_TEST(cross_entropy_is_the_mean_of_minus_log_softmax)
{
    d0_runtime *runtime = open_repeated(_i);
    d0_graph *graph = new_graph();
    d0_node *x = input_of(graph, "x", D0_SHAPE(CLASSES)), *loss;
    ASSERT_OK(d0_nn_cross_entropy(&loss, x, labels_of(graph)));
    d0_model *model = model_of(runtime, x, loss, 0);
    float *logits = random_floats(VALUES, 3);
    float slopes[VALUES];
    double mean = 0, hits = 0;
    logits[CLASSES + 1] = 300; /* whose exp is beyond float32 */
    for (int64_t row = 0; row < ROWS; row++) {
        const float *own = logits + row * CLASSES;
        double total = 0;
        int best = 0;
        for (int k = 0; k < CLASSES; k++) {
            total += exp((double)own[k]);
            best = own[k] > own[best] ? k : best;
        }
        for (int k = 0; k < CLASSES; k++)
            slopes[row * CLASSES + k] =
                (float)((exp((double)own[k]) / total - (k == LABELS[row])) / ROWS);
        mean += (log(total) - own[LABELS[row]]) / ROWS;
        hits += best == LABELS[row];
    }

    const double found = both_passes(
        model, D0_BATCH({"x", split_array(runtime, D0_F32, D0_SHAPE(ROWS, CLASSES), logits)},
                        {"labels", split_array(runtime, D0_I64, D0_SHAPE(ROWS), LABELS)}));
    float *gradient = read_input_gradient(model, "x");
    d0_metrics metrics = D0_INIT(d0_metrics);
    ASSERT_OK(d0_model_metrics(&metrics, model, D0_TRAINING));
    ck_assert_double_eq_tol(found, mean, 1e-6 * mean);
    ASSERT_CLOSE(gradient, slopes, VALUES, 1e-6);
    ck_assert_int_eq(metrics.rows, ROWS);
    ck_assert_double_eq(metrics.loss, found);
    ck_assert_double_eq(metrics.accuracy, hits / ROWS);
    ASSERT_OK(d0_model_metrics(&metrics, model, D0_EVALUATION));
    ck_assert(metrics.rows == 0 && isnan(metrics.loss));
    free(gradient);
    free(logits);
    d0_graph_free(&graph);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

START_TEST(mse_is_the_mean_over_all_elements)
{
    d0_runtime *runtime = open_repeated(3);
    d0_graph *graph = new_graph();
    d0_node *x = input_of(graph, "x", D0_SHAPE(2)), *loss;
    ASSERT_OK(d0_nn_mse(&loss, x, input_of(graph, "t", D0_SHAPE(2))));
    d0_model *model = model_of(runtime, x, loss, 0);
    d0_array *values = split_array(runtime, D0_F32, D0_SHAPE(2, 2), (float[]){1, 2, 3, 4}), *slopes;
    d0_array *targets = shared_array(runtime, D0_F32, D0_SHAPE(2, 2), (float[]){0, 4, 3, 1});
    d0_metrics metrics = D0_INIT(d0_metrics);
    ck_assert_double_eq(both_passes(model, D0_BATCH({"x", values}, {"t", targets})), 3.5);
    ASSERT_OK(d0_model_input_gradient(&slopes, model, "x"));
    ASSERT_VALUES(slopes, float, 0.5f, -1, 0, 1.5f);
    ASSERT_OK(d0_model_input_gradient(&slopes, model, "t"));
    ASSERT_VALUES(slopes, float, -0.5f, 1, 0, -1.5f);
    ASSERT_OK(d0_model_metrics(&metrics, model, D0_TRAINING));
    ck_assert(isnan(metrics.accuracy));
    d0_graph_free(&graph);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

/* A float32 running sum would lose every 1 after the 2^24. */
START_TEST(metrics_keep_small_losses_beside_a_large_one)
{
    d0_runtime *runtime = open_repeated(1);
    d0_graph *graph = new_graph();
    d0_node *x = input_of(graph, "x", D0_SCALAR);
    d0_model *model = model_of(runtime, x, x, 0);
    d0_metrics metrics = D0_INIT(d0_metrics);
    for (int i = 0; i < 8; i++) {
        d0_array *loss = split_array(runtime, D0_F32, D0_SHAPE(1), (float[]){i ? 1 : 0x1p24f});
        ASSERT_OK(d0_model_forward(model, D0_BATCH({"x", loss}), D0_INFERENCE));
    }
    ASSERT_OK(d0_model_metrics(&metrics, model, D0_EVALUATION));
    ck_assert_double_eq(metrics.loss, (0x1p24 + 7) / 8);
    ASSERT_OK(d0_model_reset_metrics(model, D0_EVALUATION));
    ASSERT_OK(d0_model_metrics(&metrics, model, D0_EVALUATION));
    ck_assert_int_eq(metrics.rows, 0);
    d0_graph_free(&graph);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

/* Seeded graphs in which any node may feed any later layer, so that arrays are shared, overwritten
 * and reused in every order. */
static d0_node *tangle(d0_graph *graph, uint64_t seed)
{
    enum { NODES = 10 };
    d0_node *nodes[NODES] = {input_of(graph, "x", D0_SHAPE(CLASSES))};
    d0_layer_options shared = D0_INIT(d0_layer_options);
    for (int i = 1; i < NODES; i++) {
        d0_node *last = nodes[i - 1], *any = nodes[random_below(&seed, i)];
        const int64_t choice = random_below(&seed, 6);
        if (choice < 2) {
            ASSERT_OK(d0_nn_add(&nodes[i], choice ? last : any, choice ? any : last));
        } else if (choice < 4) {
            ASSERT_OK(d0_nn_linear(&nodes[i], last, "fc", CLASSES, &shared));
            shared.flags = D0_REUSE;
        } else {
            ASSERT_OK(choice == 4 ? d0_nn_tanh(&nodes[i], last) : d0_nn_flatten(&nodes[i], last));
        }
    }
    return nodes[NODES - 1];
}

START_TEST(gradients_flow_through_any_tangle)
{
    d0_runtime *runtime = open_repeated(3);
    d0_array *x = random_array(runtime, D0_SHAPE(ROWS, CLASSES), 4);
    float *before = read_array(x);
    for (uint64_t seed = 1; seed <= 12; seed++) {
        d0_graph *graph = new_graph();
        d0_model *model = model_of(runtime, tangle(graph, seed), NULL, 0);
        d0_graph_free(&graph);
        assert_gradients_match_differences(model, D0_BATCH({"x", x}));
        ASSERT_HOLDS(x, before);
        ASSERT_OK(d0_model_forward(model, D0_BATCH({"x", x}), D0_TRAINING));
        float *kept = read_output(model);
        ASSERT_OK(d0_model_forward(model, D0_BATCH({"x", x}), D0_INFERENCE));
        float *inferred = read_output(model);
        ASSERT_CLOSE(inferred, kept, VALUES, 0);
        free(inferred);
        free(kept);
        d0_model_free(&model);
    }
    free(before);
    close_runtime(runtime);
}
END_TEST

/* y = b(a(x)) with the one weight w = 3, for x = 1 and 2: the mean of y = w * w * x has the
 * gradient 2 * w * 1.5. */
START_TEST(a_tied_weight_gets_both_gradients_and_gradients_accumulate)
{
    d0_runtime *runtime = open_repeated(2);
    d0_graph *graph = new_graph();
    d0_node *y = input_of(graph, "x", D0_SHAPE(1)), *aside;
    d0_layer_options options = D0_INIT(d0_layer_options);
    options.flags = D0_NO_BIAS;
    ASSERT_OK(d0_nn_linear(&y, y, "a", 1, &options));
    ASSERT_OK(d0_nn_linear(&aside, y, "aside", 1, &options));
    options.weight = "a.weight";
    ASSERT_OK(d0_nn_linear(&y, y, "b", 1, &options));
    d0_model *model = model_of(runtime, aside, y, 0);
    const d0_batch batch =
        D0_BATCH({"x", split_array(runtime, D0_F32, D0_SHAPE(2, 1), (float[]){1, 2})});
    ck_assert_int_eq(d0_model_parameter_count(model), 2);
    ASSERT_OK(d0_model_write(model, "b.weight", (float[]){3}, sizeof(float)));
    ASSERT_OK(d0_model_write_gradient(model, "aside.weight", (float[]){5}, sizeof(float)));
    d0_backward_options adding = D0_INIT(d0_backward_options);
    for (int pass = 0; pass < 3; pass++) {
        adding.accumulate = pass == 1;
        ASSERT_OK(d0_model_forward(model, batch, D0_TRAINING));
        ASSERT_OK(d0_model_backward(model, &adding));
        float *gradients = read_gradients(model);
        ck_assert_float_eq(gradients[0], pass == 1 ? 18 : 9);
        ck_assert_float_eq(gradients[1], 0);
        free(gradients);
    }
    d0_graph_free(&graph);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

/* ---- Whole steps ---- */

enum { SIDE = 6, BATCH = 23, STEPS = 3 };

static d0_model *small_network(d0_runtime *runtime, int64_t grain)
{
    d0_graph *graph = new_graph();
    d0_node *x = input_of(graph, "x", D0_SHAPE(2, SIDE, SIDE)), *branch, *loss;
    ASSERT_OK(d0_nn_conv2d(&x, x, "conv", 4, d0_square_window(3, 1, 1), NULL));
    ASSERT_OK(d0_nn_batch_norm(&branch, x, "norm", NULL));
    ASSERT_OK(d0_nn_relu(&branch, branch));
    ASSERT_OK(d0_nn_add(&x, branch, x));
    ASSERT_OK(d0_nn_max_pool2d(&x, x, d0_square_window(2, 0, 0)));
    ASSERT_OK(d0_nn_flatten(&x, x));
    ASSERT_OK(d0_nn_dropout(&x, x, 0.25));
    ASSERT_OK(d0_nn_linear(&x, x, "fc", CLASSES, NULL));
    ASSERT_OK(d0_nn_cross_entropy(&loss, x, labels_of(graph)));
    d0_model *model = model_of(runtime, x, loss, grain);
    d0_graph_free(&graph);
    return model;
}

static uint64_t memory_used(d0_runtime *runtime)
{
    d0_device_info info = D0_INIT(d0_device_info);
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    ASSERT_OK(d0_runtime_describe(&info, runtime, 0));
    return info.memory_used;
}

/* The parameters after some steps, of which the last has 2 rows. */
static float *train(int64_t *count, d0_runtime *runtime, int64_t grain)
{
    d0_model *model = small_network(runtime, grain);
    d0_optimizer *optimizer = optimizer_of(model, D0_SGD, 0.1);
    int64_t labels[BATCH];
    for (int i = 0; i < BATCH; i++)
        labels[i] = LABELS[i % ROWS];
    for (int step = 0; step < STEPS; step++) {
        const int64_t rows = step < STEPS - 1 ? BATCH : 2;
        d0_array *x = random_array(runtime, D0_SHAPE(rows, 2, SIDE, SIDE), (uint64_t)step);
        d0_array *y = split_array(runtime, D0_I64, D0_SHAPE(rows), labels);
        ASSERT_OK(d0_optimizer_train_step(optimizer, D0_BATCH({"x", x}, {"labels", y})));
        d0_array_free(&x);
    }
    float *parameters = read_parameters(model);
    *count = d0_model_parameter_count(model);
    d0_model_free(&model);
    d0_optimizer_free(&optimizer);
    close_runtime(runtime);
    return parameters;
}

START_TEST(with_a_grain_no_bit_depends_on_the_split)
{
    int64_t count;
    float *alone = train(&count, open_repeated(1), 4);
    const char *const splits[] = {"0,0", "0,0,0", "0=1,0=0,0=5,0=2"};
    for (int i = 0; i < COUNT_OF(splits); i++) {
        float *shared = train(&count, open_devices(splits[i], D0_KERNEL_SHAPE_DEFAULT), 4);
        ck_assert_mem_eq(shared, alone, (size_t)count * sizeof *alone);
        free(shared);
    }
    float *once = train(&count, open_repeated(3), 0);
    float *again = train(&count, open_repeated(3), 0);
    ck_assert_mem_eq(again, once, (size_t)count * sizeof *once);
    ASSERT_CLOSE(once, alone, count, 1e-5);
    free(again);
    free(once);
    free(alone);
}
END_TEST

START_TEST(memory_does_not_grow_with_the_steps)
{
    d0_runtime *runtime = open_repeated(1);
    d0_model *model = small_network(runtime, 0);
    d0_optimizer *optimizer = optimizer_of(model, D0_SGD, 0.1);
    const d0_batch batch =
        D0_BATCH({"x", random_array(runtime, D0_SHAPE(ROWS, 2, SIDE, SIDE), 1)},
                 {"labels", split_array(runtime, D0_I64, D0_SHAPE(ROWS), LABELS)});
    uint64_t after_two = 0;
    for (int step = 1; step <= 6; step++) {
        ASSERT_OK(d0_optimizer_train_step(optimizer, batch));
        after_two = step == 2 ? memory_used(runtime) : after_two;
    }
    ck_assert_uint_le(memory_used(runtime), after_two);
    d0_optimizer_free(&optimizer);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

enum { LABEL_TOO_HIGH, NEGATIVE_LABEL, NAN_INPUT, FAULTS };

START_TEST(a_fault_stops_all_changes_until_it_is_told)
{
    d0_runtime *runtime = open_repeated(3);
    d0_model *model = small_network(runtime, 0);
    d0_optimizer *optimizer = optimizer_of(model, D0_SGD, 0.1);
    d0_array *x = random_array(runtime, D0_SHAPE(ROWS, 2, SIDE, SIDE), 1);
    d0_array *labels = split_array(runtime, D0_I64, D0_SHAPE(ROWS), LABELS);
    int64_t bad[ROWS], passes = 0;
    float image[2 * SIDE * SIDE] = {NAN}, means[2][4];
    memcpy(bad, LABELS, sizeof bad);
    bad[4] = bad[6] = _i == LABEL_TOO_HIGH ? CLASSES : _i == NEGATIVE_LABEL ? -100 : 0;
    d0_array *bad_x = random_array(runtime, D0_SHAPE(ROWS, 2, SIDE, SIDE), 1);
    if (_i == NAN_INPUT)
        ASSERT_OK(d0_array_write_rows(bad_x, 5, 1, image, sizeof image));
    const d0_batch good = D0_BATCH({"x", x}, {"labels", labels});
    ASSERT_OK(d0_optimizer_train_step(optimizer, good));
    float *before = read_parameters(model);
    ASSERT_OK(d0_model_read(model, "norm.running_mean", means[0], sizeof means[0]));

    ASSERT_OK(d0_optimizer_train_step(
        optimizer,
        D0_BATCH({"x", bad_x}, {"labels", split_array(runtime, D0_I64, D0_SHAPE(ROWS), bad)})));
    ASSERT_OK(d0_optimizer_train_step(optimizer, good));
    d0_metrics metrics = D0_INIT(d0_metrics);
    const char *const causes[] = {"row 4 of the batch has the label 5 in 'labels'",
                                  "row 4 of the batch has the label -100", "the loss is NaN"};
    ASSERT_FAILS(d0_model_metrics(&metrics, model, D0_TRAINING), D0_ERR_VALUE, "training pass 2",
                 causes[_i]);
    float *after = read_parameters(model);
    ASSERT_CLOSE(after, before, d0_model_parameter_count(model), 0);
    ASSERT_OK(d0_model_read(model, "norm.running_mean", means[1], sizeof means[1]));
    ASSERT_CLOSE(means[1], means[0], 4, 0);

    ASSERT_OK(d0_optimizer_train_step(optimizer, good));
    ASSERT_OK(d0_model_metrics(&metrics, model, D0_TRAINING));
    ASSERT_OK(d0_model_read(model, "norm.num_batches_tracked", &passes, sizeof passes));
    ck_assert_int_eq(metrics.rows, 2 * (int64_t)ROWS);
    ck_assert_int_eq(passes, 2);
    free(before);
    free(after);
    d0_optimizer_free(&optimizer);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

void add_pass_tests(Suite *suite)
{
    TCase *losses = add_case(suite, "losses", NULL);
    tcase_add_loop_test(losses, cross_entropy_is_the_mean_of_minus_log_softmax, 1, 4);
    tcase_add_test(losses, mse_is_the_mean_over_all_elements);
    tcase_add_test(losses, metrics_keep_small_losses_beside_a_large_one);
    TCase *flow = add_case(suite, "flow", NULL);
    tcase_add_test(flow, gradients_flow_through_any_tangle);
    tcase_add_test(flow, a_tied_weight_gets_both_gradients_and_gradients_accumulate);
    TCase *steps = add_case(suite, "steps", NULL);
    tcase_add_test(steps, with_a_grain_no_bit_depends_on_the_split);
    tcase_add_test(steps, memory_does_not_grow_with_the_steps);
    tcase_add_loop_test(steps, a_fault_stops_all_changes_until_it_is_told, 0, FAULTS);
}
