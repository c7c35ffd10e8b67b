/* Making graphs and models, and what they refuse. */
#include "nets.h"

#include <dim0/ragged.h>
#include <math.h>
#include <stdlib.h>

START_TEST(a_refused_layer_changes_nothing)
{
    d0_graph *graph = new_graph(), *other = new_graph();
    d0_node *x = input_of(graph, "x", D0_SHAPE(4)),
            *image = input_of(graph, "image", D0_SHAPE(2, 3, 3));
    d0_node *labels = labels_of(graph), *hidden, *y = x;
    d0_layer_options options = D0_INIT(d0_layer_options);
    ASSERT_OK(d0_nn_linear(&hidden, x, "fc", 3, NULL));

    ASSERT_FAILS(d0_nn_input(&y, graph, "x", D0_F32, D0_SCALAR), D0_ERR_ARGUMENT, "'x' already");
    ASSERT_FAILS(d0_nn_input(&y, graph, "z", D0_F64, D0_SCALAR), D0_ERR_ARGUMENT, "'z'", "D0_F32");
    ASSERT_FAILS(d0_nn_input(&y, graph, "z", D0_F32, D0_SHAPE(3, 0)), D0_ERR_SHAPE, "(3, 0)");
    ASSERT_FAILS(d0_nn_input(&y, graph, "z", D0_F32, D0_SHAPE(1 << 16, 1 << 16)), D0_ERR_SHAPE,
                 "2147483647");
    ASSERT_FAILS(d0_nn_add(&y, x, hidden), D0_ERR_SHAPE, "'x'", "(4)", "'fc'", "(3)");
    ASSERT_FAILS(d0_nn_add(&y, x, input_of(other, "w", D0_SHAPE(4))), D0_ERR_ARGUMENT, "graphs");
    ASSERT_FAILS(d0_nn_flatten(&y, NULL), D0_ERR_ARGUMENT, "flatten", "NULL");
    ASSERT_FAILS(d0_nn_mse(&y, hidden, x), D0_ERR_SHAPE, "(3)", "(4)");
    ASSERT_FAILS(d0_nn_mse(&y, hidden, labels), D0_ERR_ARGUMENT, "'labels' holds integers");
    ASSERT_FAILS(d0_nn_cross_entropy(&y, image, labels), D0_ERR_SHAPE, "rank 1", "(2, 3, 3)");
    ASSERT_FAILS(d0_nn_cross_entropy(&y, hidden, x), D0_ERR_ARGUMENT, "'x'", "D0_I64");
    ASSERT_FAILS(d0_nn_linear(&y, x, "fc", 3, NULL), D0_ERR_ARGUMENT, "'fc.weight'", "D0_REUSE");
    ASSERT_FAILS(d0_nn_linear(&y, x, "optimizer", 3, NULL), D0_ERR_ARGUMENT, "checkpoints");
    options.weight = "fc.weight";
    ASSERT_FAILS(d0_nn_linear(&y, hidden, "next", 3, &options), D0_ERR_SHAPE, "(3, 4)", "(3, 3)");
    options = (d0_layer_options){sizeof options, .flags = D0_REUSE};
    ASSERT_FAILS(d0_nn_linear(&y, x, "next", 3, &options), D0_ERR_ARGUMENT, "'next.weight'");
    options.flags = 4;
    ASSERT_FAILS(d0_nn_linear(&y, x, "next", 3, &options), D0_ERR_ARGUMENT, "flags");
    ck_assert_ptr_eq(y, x);
    ASSERT_OK(d0_nn_linear(&y, hidden, "next", 2, NULL));
    d0_graph_free(&other);
    d0_graph_free(&graph);
}
END_TEST

START_TEST(a_refused_layer_changes_no_later_mask)
{
    d0_runtime *runtime = open_repeated(1);
    d0_array *images = random_array(runtime, D0_SHAPE(2, 2, 3, 3), 1);
    float *outputs[2];
    for (int refusals = 0; refusals < 2; refusals++) {
        d0_graph *graph = new_graph();
        d0_node *x = input_of(graph, "x", D0_SHAPE(2, 3, 3));
        if (refusals)
            ASSERT_FAILS(d0_nn_batch_norm(&x, x, "optimizer", NULL), D0_ERR_ARGUMENT, "kept");
        ASSERT_OK(d0_nn_dropout(&x, x, 0.5));
        d0_model *model = model_of(runtime, x, NULL, 0);
        ASSERT_OK(d0_model_forward(model, D0_BATCH({"x", images}), D0_TRAINING));
        outputs[refusals] = read_output(model);
        d0_model_free(&model);
        d0_graph_free(&graph);
    }
    ASSERT_CLOSE(outputs[1], outputs[0], shape_elements(d0_array_shape(images)), 0);
    free(outputs[0]);
    free(outputs[1]);
    close_runtime(runtime);
}
END_TEST

static d0_model *classifier(d0_runtime *runtime, uint64_t seed)
{
    d0_graph *graph = new_graph();
    d0_node *y, *loss;
    d0_model *model;
    d0_model_options options = D0_INIT(d0_model_options);
    options.seed = seed;
    ASSERT_OK(d0_nn_linear(&y, input_of(graph, "x", D0_SHAPE(100)), "fc", 40, NULL));
    ASSERT_OK(d0_nn_cross_entropy(&loss, y, labels_of(graph)));
    ASSERT_FAILS(d0_model_create(&model, runtime, y, y, NULL), D0_ERR_SHAPE, "one value a row");
    ASSERT_OK(d0_model_create(&model, runtime, y, loss, &options));
    d0_graph_free(&graph);
    return model;
}

START_TEST(a_batch_that_does_not_fit_is_named)
{
    d0_runtime *runtime = open_repeated(2), *other = open_repeated(1);
    d0_model *model = classifier(runtime, 1);
    d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(3, 100), NULL), *ragged;
    ASSERT_OK(d0_ragged_create(&ragged, runtime, D0_I64, D0_SHAPE(1, D0_RAGGED), (int64_t[]){100}));
    const struct {
        d0_feed feed;
        d0_status status;
        const char *text;
    } bad[] = {
        {{"x", x}, D0_ERR_ARGUMENT, "two feeds named 'x'"},
        {{"labels", NULL}, D0_ERR_ARGUMENT, "feed 1"},
        {{"labels", x}, D0_ERR_ARGUMENT, "'labels' is float32, but the model takes integers"},
        {{"labels", split_array(runtime, D0_U8, D0_SHAPE(4), NULL)},
         D0_ERR_SHAPE,
         "'labels' has 4"},
        {{"labels", split_array(runtime, D0_U8, D0_SHAPE(3, 2), NULL)}, D0_ERR_SHAPE, "(3, 2)"},
        {{"labels", split_array(other, D0_U8, D0_SHAPE(3), NULL)}, D0_ERR_ARGUMENT, "runtime"},
        {{"labels", ragged}, D0_ERR_SHAPE, "(1, ragged)"},
    };
    for (int i = 0; i < COUNT_OF(bad); i++)
        ASSERT_FAILS(d0_model_forward(model, D0_BATCH({"x", x}, bad[i].feed), D0_TRAINING),
                     bad[i].status, bad[i].text);
    ASSERT_FAILS(d0_model_forward(model, D0_BATCH({"X", x}), D0_TRAINING), D0_ERR_ARGUMENT,
                 "lacks the input 'x'");
    ASSERT_FAILS(d0_model_forward(model, D0_BATCH({"x", x}), 0), D0_ERR_ARGUMENT, "no mode");
    x = split_array(runtime, D0_F32, D0_SHAPE(0, 100), NULL);
    ASSERT_FAILS(d0_model_forward(model, D0_BATCH({"x", x}), D0_TRAINING), D0_ERR_SHAPE, "not 0");
    d0_model_free(&model);
    close_runtime(other);
    close_runtime(runtime);
}
END_TEST

START_TEST(calls_out_of_order_are_refused)
{
    d0_runtime *runtime = open_repeated(1);
    d0_model *model = classifier(runtime, 1);
    d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(3, 100), NULL), *result;
    const d0_batch whole =
        D0_BATCH({"x", x}, {"labels", split_array(runtime, D0_I64, D0_SHAPE(3), NULL)});
    d0_backward_options options = D0_INIT(d0_backward_options);
    double loss;
    float bias[40];
    ASSERT_FAILS(d0_model_output(&result, model), D0_ERR_STATE, "forward pass");
    ASSERT_FAILS(d0_model_backward(model, NULL), D0_ERR_STATE, "forward pass");
    d0_loop *loop;
    ASSERT_OK(d0_loop_begin(&loop, runtime));
    ASSERT_FAILS(d0_model_forward(model, whole, D0_TRAINING), D0_ERR_STATE, "recording a loop");
    d0_loop_free(&loop);
    ASSERT_OK(d0_model_forward(model, whole, D0_INFERENCE));
    ASSERT_FAILS(d0_model_backward(model, NULL), D0_ERR_STATE, "D0_INFERENCE");
    ASSERT_OK(d0_model_forward(model, D0_BATCH({"x", x}), D0_TRAINING));
    const d0_batch empty = D0_BATCH({"x", split_array(runtime, D0_F32, D0_SHAPE(0, 100), NULL)},
                                    {"labels", split_array(runtime, D0_I64, D0_SHAPE(0), NULL)});
    ASSERT_FAILS(d0_model_forward(model, empty, D0_TRAINING), D0_ERR_SHAPE, "not 0");
    ASSERT_FAILS(d0_model_loss(&loss, model), D0_ERR_STATE, "no loss");
    ASSERT_FAILS(d0_model_backward(model, NULL), D0_ERR_STATE, "lacked", "'labels'");
    options.output_gradient = split_array(runtime, D0_F32, D0_SHAPE(2, 40), NULL);
    ASSERT_FAILS(d0_model_backward(model, &options), D0_ERR_SHAPE, "2 rows", "had 3");
    ASSERT_OK(d0_model_forward(model, whole, D0_TRAINING));
    ASSERT_OK(d0_model_backward(model, NULL));
    ASSERT_FAILS(d0_model_backward(model, NULL), D0_ERR_STATE, "of its own");
    ASSERT_FAILS(d0_model_input_gradient(&result, model, "x"), D0_ERR_STATE, "input_gradients");
    ASSERT_FAILS(d0_model_input_gradient(&result, model, "labels"), D0_ERR_ARGUMENT, "'labels'");
    ASSERT_FAILS(d0_model_read(model, "bias", bias, sizeof bias), D0_ERR_ARGUMENT, "'bias'");
    ASSERT_FAILS(d0_model_write(model, "fc.bias", bias, 4), D0_ERR_SHAPE, "160 bytes, not 4");
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

/* It would mix the old activations with the new weights. */
START_TEST(no_backward_pass_spans_a_change_of_the_tensors)
{
    d0_runtime *runtime = open_repeated(1);
    d0_model *model = classifier(runtime, 1);
    d0_optimizer *optimizer = optimizer_of(model, D0_SGD, 0.1);
    const d0_batch batch = D0_BATCH({"x", split_array(runtime, D0_F32, D0_SHAPE(3, 100), NULL)},
                                    {"labels", split_array(runtime, D0_I64, D0_SHAPE(3), NULL)});
    const float bias[40] = {0};
    ASSERT_OK(d0_model_forward(model, batch, D0_TRAINING));
    ASSERT_OK(d0_optimizer_step(optimizer));
    ASSERT_FAILS(d0_model_backward(model, NULL), D0_ERR_STATE, "no change");
    ASSERT_OK(d0_model_forward(model, batch, D0_TRAINING));
    ASSERT_OK(d0_model_write(model, "fc.bias", bias, sizeof bias));
    ASSERT_FAILS(d0_model_backward(model, NULL), D0_ERR_STATE, "no change");
    ASSERT_OK(d0_model_forward(model, batch, D0_TRAINING));
    ASSERT_OK(d0_model_write_gradient(model, "fc.bias", bias, sizeof bias));
    ASSERT_OK(d0_model_backward(model, NULL));
    d0_optimizer_free(&optimizer);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

/* PyTorch draws a linear layer's tensors uniformly within 1 / sqrt(inputs). */
START_TEST(first_values_follow_the_seed)
{
    d0_runtime *runtime = open_repeated(1);
    float *values[3];
    for (int i = 0; i < 3; i++) {
        d0_model *model = classifier(runtime, i < 2 ? 7 : 8);
        values[i] = read_parameters(model);
        d0_model_free(&model);
    }
    enum { COUNT = 101 * 40 };
    double sum = 0, squares = 0, products = 0;
    for (int i = 0; i < COUNT; i++) {
        ck_assert_float_le(fabsf(values[0][i]), 0.1f);
        sum += values[0][i];
        squares += values[0][i] * values[0][i];
        products += values[0][i] * values[2][i];
    }
    ck_assert_mem_eq(values[0], values[1], COUNT * sizeof(float));
    ck_assert_double_eq_tol(sum / COUNT, 0, 0.004);
    ck_assert_double_eq_tol(squares / COUNT, 0.01 / 3, 2e-4);
    ck_assert_double_eq_tol(products / squares, 0, 0.06);
    for (int i = 0; i < 3; i++)
        free(values[i]);
    close_runtime(runtime);
}
END_TEST

void add_model_tests(Suite *suite)
{
    TCase *test_case = add_case(suite, "models", NULL);
    tcase_add_test(test_case, a_refused_layer_changes_nothing);
    tcase_add_test(test_case, a_refused_layer_changes_no_later_mask);
    tcase_add_test(test_case, a_batch_that_does_not_fit_is_named);
    tcase_add_test(test_case, calls_out_of_order_are_refused);
    tcase_add_test(test_case, no_backward_pass_spans_a_change_of_the_tensors);
    tcase_add_test(test_case, first_values_follow_the_seed);
}
