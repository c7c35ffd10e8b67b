/* The user's own losses and parameters, and the check of their gradients. */
#include "nets.h"

#include <math.h>
#include <stdlib.h>

enum { ROWS = 5, WIDTH = 3 };

static d0_own_layer pair_of(d0_form form, const char *forward, const char *backward,
                            const d0_named_node *inputs, size_t count)
{
    d0_own_layer layer = D0_INIT(d0_own_layer);
    layer.form = form;
    layer.forward = forward;
    layer.backward = backward;
    layer.inputs = inputs;
    layer.input_count = count;
    return layer;
}

/* A Gaussian's negative log-likelihood, with a free logarithm of its deviation for each column. */
static const char LIKELIHOOD[] = "y = s + 0.5f * (x - t) * (x - t) * exp(-2 * s);";
static const char RIGHT[] = "d_x = d_y * (x - t) * exp(-2 * s); d_t = -d_x;\n"
                            "d_s = d_y * (1 - (x - t) * (x - t) * exp(-2 * s));";

static d0_model *regression(d0_runtime *runtime, const char *backward)
{
    d0_graph *graph = new_graph();
    d0_node *x = input_of(graph, "x", D0_SHAPE(WIDTH)), *spread, *loss;
    ASSERT_OK(d0_nn_parameter(&spread, graph, "log_sigma", D0_SHAPE(WIDTH), -0.5, 0.5));
    const d0_named_node inputs[] = {
        {"x", x}, {"t", input_of(graph, "t", D0_SHAPE(WIDTH))}, {"s", spread}};
    const d0_own_layer pair = pair_of(D0_ELEMENT, LIKELIHOOD, backward, inputs, 3);
    ASSERT_OK(d0_nn_own_loss(&loss, "likelihood", &pair));
    d0_model *model = model_of(runtime, x, loss, 0);
    d0_graph_free(&graph);
    return model;
}

START_TEST(an_own_loss_trains_a_free_parameter)
{
    d0_runtime *runtime = open_repeated(_i);
    d0_model *model = regression(runtime, RIGHT);
    const d0_batch batch = D0_BATCH({"x", random_array(runtime, D0_SHAPE(ROWS, WIDTH), 1)},
                                    {"t", random_array(runtime, D0_SHAPE(ROWS, WIDTH), 2)});
    float *x = read_array(batch.feeds[0].array), *t = read_array(batch.feeds[1].array);
    float s[WIDTH], slopes[WIDTH] = {0}, found[WIDTH], each_row[ROWS * WIDTH];
    double expected = 0, loss;
    ASSERT_OK(d0_model_read(model, "log_sigma", s, sizeof s));
    for (int i = 0; i < ROWS * WIDTH; i++) {
        const double square = pow(x[i] - t[i], 2) * exp(-2.0 * s[i % WIDTH]);
        expected += (s[i % WIDTH] + square / 2) / (ROWS * WIDTH);
        each_row[i] = (float)((1 - square) / WIDTH);
        slopes[i % WIDTH] += each_row[i] / ROWS;
    }
    ASSERT_OK(d0_model_forward(model, batch, D0_TRAINING));
    ASSERT_OK(d0_model_backward(model, NULL));
    ASSERT_OK(d0_model_loss(&loss, model));
    ASSERT_OK(d0_model_read_gradient(model, "log_sigma", found, sizeof found));
    ck_assert_double_eq_tol(loss, expected, 1e-6);
    ASSERT_CLOSE(found, slopes, WIDTH, 1e-6);

    d0_array *samples = split_array(runtime, D0_F32, D0_SHAPE(ROWS, WIDTH), NULL);
    ASSERT_OK(d0_model_sample_gradients(samples, model, batch, D0_TRAINING));
    float *rows = read_array(samples);
    ASSERT_CLOSE(rows, each_row, (int64_t)ROWS * WIDTH, 1e-6);
    free(rows);
    free(x);
    free(t);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_row_form_gives_one_loss_a_row)
{
    d0_runtime *runtime = open_repeated(3);
    d0_graph *graph = new_graph();
    d0_node *x = input_of(graph, "x", D0_SHAPE(2)), *loss, *unused = x;
    const d0_own_layer pair =
        pair_of(D0_SERIAL_ROW, "y = x[0] * x[1];", "d_x[0] = d_y * x[1]; d_x[1] = d_y * x[0];",
                &(d0_named_node){"x", x}, 1);
    ASSERT_OK(d0_nn_own_loss(&loss, "product", &pair));
    d0_model *model = model_of(runtime, x, loss, 0);
    const d0_batch batch =
        D0_BATCH({"x", split_array(runtime, D0_F32, D0_SHAPE(2, 2), (float[]){2, 3, 4, 5})});
    double value;
    ASSERT_OK(d0_model_check_gradients(model, batch, D0_TRAINING, NULL));
    ASSERT_OK(d0_model_forward(model, batch, D0_INFERENCE));
    ASSERT_OK(d0_model_loss(&value, model));
    ck_assert_double_eq(value, 13);
    ASSERT_FAILS(d0_nn_parameter(&unused, graph, "p", D0_SCALAR, 1, 0), D0_ERR_ARGUMENT, "'p'",
                 "1 and 0");
    ASSERT_OK(d0_nn_parameter(&unused, graph, "p", D0_SCALAR, 0, 1));
    ASSERT_FAILS(d0_nn_parameter(&unused, graph, "p", D0_SCALAR, 0, 1), D0_ERR_ARGUMENT,
                 "'p' already");
    d0_graph_free(&graph);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

START_TEST(the_check_names_a_wrong_gradient)
{
    const struct {
        const char *backward, *culprit;
    } wrong[] = {
        {"d_x = d_y * (x - t) * exp(-2 * s); d_t = -d_x;\n"
         "d_s = 1.05f * d_y * (1 - (x - t) * (x - t) * exp(-2 * s));",
         "of 'log_sigma'"},
        {"d_x = d_y * (x - t) * exp(-2 * s); d_t = d0_row == 3 ? NAN : -d_x;\n"
         "d_s = d_y * (1 - (x - t) * (x - t) * exp(-2 * s));",
         "element 9 of 't'"},
    };
    d0_runtime *runtime = open_repeated(2);
    const d0_batch batch = D0_BATCH({"x", random_array(runtime, D0_SHAPE(ROWS, WIDTH), 1)},
                                    {"t", random_array(runtime, D0_SHAPE(ROWS, WIDTH), 2)});
    for (int i = 0; i < COUNT_OF(wrong); i++) {
        d0_model *model = regression(runtime, wrong[i].backward);
        float *before = read_parameters(model);
        ASSERT_FAILS(d0_model_check_gradients(model, batch, D0_TRAINING, NULL), D0_ERR_VALUE,
                     "loss", wrong[i].culprit);
        float *after = read_parameters(model);
        ASSERT_CLOSE(after, before, WIDTH, 0);
        free(before);
        free(after);
        d0_model_free(&model);
    }
    close_runtime(runtime);
}
END_TEST

/* A target of 0 lies on the edge of the loss's domain, and a probe steps over that. */
START_TEST(the_check_passes_over_the_edge_of_a_domain_and_no_more)
{
    static const char *const BACKWARD[] = {"d_x = d_y * sqrt(t); d_t = d_y * x / (2 * sqrt(t));",
                                           "d_x = d_y * sqrt(t); d_t = d_y * x / sqrt(t);"};
    const bool is_wrong = _i % 2, is_loss = _i / 2;
    d0_runtime *runtime = open_repeated(1);
    d0_graph *graph = new_graph();
    const d0_named_node inputs[] = {{"x", input_of(graph, "x", D0_SCALAR)},
                                    {"t", input_of(graph, "t", D0_SCALAR)}};
    const d0_own_layer pair =
        pair_of(D0_ELEMENT, "y = x * sqrt(t);", BACKWARD[is_wrong], inputs, 2);
    d0_node *y;
    ASSERT_OK(d0_nn_own_loss(&y, "root", &pair));
    d0_model *model = model_of(runtime, is_loss ? inputs[0].node : y, is_loss ? y : NULL, 0);
    d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(2), (float[]){1, 2});
    d0_array *t = split_array(runtime, D0_F32, D0_SHAPE(2), (float[]){0, 1});
    const d0_batch batch = D0_BATCH({"x", x}, {"t", t});
    if (is_wrong)
        ASSERT_FAILS(d0_model_check_gradients(model, batch, D0_TRAINING, NULL), D0_ERR_VALUE,
                     "element 1 of 't'");
    else
        ASSERT_OK(d0_model_check_gradients(model, batch, D0_TRAINING, NULL));
    ASSERT_OK(d0_array_write(t, (float[]){1, -1}, 2 * sizeof(float)));
    ASSERT_FAILS(d0_model_check_gradients(model, batch, D0_TRAINING, NULL), D0_ERR_VALUE,
                 is_loss ? "the loss is NaN" : "element 1 is NaN");
    d0_graph_free(&graph);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

START_TEST(an_own_loss_may_list_its_labels_first)
{
    d0_runtime *runtime = open_repeated(1);
    d0_graph *graph = new_graph();
    d0_node *x = input_of(graph, "x", D0_SHAPE(2)), *loss;
    const d0_named_node inputs[] = {{"label", labels_of(graph)}, {"x", x}};
    const d0_own_layer pair = pair_of(D0_ELEMENT, "y = d0_position == label ? x : 0;",
                                      "d_x = d0_position == label ? d_y : 0;", inputs, 2);
    ASSERT_OK(d0_nn_own_loss(&loss, "picked", &pair));
    d0_model *model = model_of(runtime, x, loss, 0);
    const d0_batch batch =
        D0_BATCH({"x", split_array(runtime, D0_F32, D0_SHAPE(2, 2), (float[]){2, 3, 4, 5})},
                 {"labels", split_array(runtime, D0_I64, D0_SHAPE(2), (int64_t[]){1, 0})});
    double value;
    ASSERT_OK(d0_model_forward(model, batch, D0_INFERENCE));
    ASSERT_OK(d0_model_loss(&value, model));
    ck_assert_double_eq(value, (3 + 4) / 4.0);
    d0_graph_free(&graph);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

/* Kinks, a random mask, statistics, and a bias that batch norm leaves without any gradient. */
START_TEST(the_check_passes_right_layers_and_changes_nothing)
{
    d0_runtime *runtime = open_repeated(2);
    d0_graph *graph = new_graph();
    d0_node *x = input_of(graph, "x", D0_SHAPE(WIDTH)), *loss;
    ASSERT_OK(d0_nn_linear(&x, x, "first", 8, NULL));
    ASSERT_OK(d0_nn_batch_norm(&x, x, "norm", NULL));
    ASSERT_OK(d0_nn_relu(&x, x));
    ASSERT_OK(d0_nn_dropout(&x, x, 0.3));
    ASSERT_OK(d0_nn_linear(&x, x, "last", 4, NULL));
    ASSERT_OK(d0_nn_cross_entropy(&loss, x, labels_of(graph)));
    d0_model *model = model_of(runtime, x, loss, 0);
    const d0_batch batch = D0_BATCH(
        {"x", random_array(runtime, D0_SHAPE(ROWS, WIDTH), 1)},
        {"labels", split_array(runtime, D0_I64, D0_SHAPE(ROWS), (int64_t[]){0, 3, 1, 2, 1})});
    ASSERT_OK(d0_model_forward(model, batch, D0_TRAINING));
    ASSERT_OK(d0_model_backward(model, NULL));
    float *before[] = {read_parameters(model), read_gradients(model),
                       read_array(batch.feeds[0].array)};
    d0_check_options options = D0_INIT(d0_check_options);
    options.probes = 6;
    ASSERT_OK(d0_model_check_gradients(model, batch, D0_TRAINING, &options));

    float *after[] = {read_parameters(model), read_gradients(model)};
    d0_metrics metrics = D0_INIT(d0_metrics);
    int64_t passes;
    ASSERT_HOLDS(batch.feeds[0].array, before[2]);
    ASSERT_OK(d0_model_metrics(&metrics, model, D0_TRAINING));
    ASSERT_OK(d0_model_read(model, "norm.num_batches_tracked", &passes, sizeof passes));
    ck_assert(metrics.rows == ROWS && passes == 1);
    for (int i = 0; i < 2; i++) {
        ASSERT_CLOSE(after[i], before[i], d0_model_parameter_count(model), 0);
        free(before[i]);
        free(after[i]);
    }
    free(before[2]);
    options.step = 2;
    ASSERT_FAILS(d0_model_check_gradients(model, batch, D0_TRAINING, &options), D0_ERR_ARGUMENT,
                 "step");
    d0_graph_free(&graph);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

void add_own_loss_tests(Suite *suite)
{
    TCase *test_case = add_case(suite, "own losses", NULL);
    tcase_add_loop_test(test_case, an_own_loss_trains_a_free_parameter, 1, 4);
    tcase_add_test(test_case, a_row_form_gives_one_loss_a_row);
    tcase_add_test(test_case, the_check_names_a_wrong_gradient);
    tcase_add_loop_test(test_case, the_check_passes_over_the_edge_of_a_domain_and_no_more, 0, 4);
    tcase_add_test(test_case, an_own_loss_may_list_its_labels_first);
    tcase_add_test(test_case, the_check_passes_right_layers_and_changes_nothing);
}
