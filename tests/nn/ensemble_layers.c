/* Which layers stack, and that the others run as tasks: each against a model of its own. */
#include "nets.h"

#include <dim0/ragged.h>
#include <stdlib.h>

enum { MEMBERS = 3, LINES = 2, WIDTH = 4 };

static d0_node *through(d0_node *x, const char *forward, const char *backward)
{
    d0_own_layer layer = D0_INIT(d0_own_layer);
    layer.form = D0_ELEMENT;
    layer.forward = forward;
    layer.backward = backward;
    layer.shape = d0_node_shape(x);
    layer.inputs = &(d0_named_node){"x", x};
    layer.input_count = 1;
    ASSERT_OK(d0_nn_own_layer(&x, "own", &layer));
    return x;
}

static d0_node *by_column(d0_node *x)
{
    return through(x, "y = x * d0_index(3);", "d_x = d_y * d0_index(3);");
}

static d0_node *by_row(d0_node *x)
{
    return through(x, "y = x * (d0_index(0) + 1);", "d_x = d_y * (d0_index(0) + 1);");
}

static d0_node *normed(d0_node *x)
{
    ASSERT_OK(d0_nn_layer_norm(&x, x, "norm", NULL));
    return x;
}

static d0_node *joined(d0_node *x)
{
    d0_node *other;
    ASSERT_OK(d0_nn_softmax(&other, x));
    ASSERT_OK(d0_nn_concatenate(&x, (d0_node *[]){x, other}, 2, 0));
    return x;
}

static d0_node *convolved(d0_node *x)
{
    ASSERT_OK(d0_nn_conv2d(&x, x, "conv", 2, d0_square_window(3, 1, 1), NULL));
    return x;
}

static d0_node *pooled(d0_node *x)
{
    ASSERT_OK(d0_nn_pool(&x, x, NULL, D0_MEAN));
    return x;
}

static const struct {
    d0_node *(*middle)(d0_node *x);
    const char *shared;
    bool is_ragged, stacks;
} CASES[] = {
    {by_column, NULL, false, true},   {by_row, NULL, false, false},
    {normed, "norm", false, true},    {normed, NULL, false, false},
    {joined, NULL, false, true},      {joined, "first.weight", false, false},
    {convolved, "conv", false, true}, {convolved, NULL, false, false},
    {pooled, "first", true, false},
};

static d0_array *draw_input(d0_runtime *runtime, int64_t rows, bool is_ragged)
{
    static const int64_t OFFSETS[] = {0, 3, 3, 4, 9, 11};
    if (!is_ragged)
        return random_array(runtime, D0_SHAPE(rows, 1, LINES, WIDTH), (uint64_t)rows);
    d0_array *x;
    ASSERT_OK(d0_ragged_view(&x, random_array(runtime, D0_SHAPE(11, WIDTH), (uint64_t)rows), rows,
                             OFFSETS));
    return x;
}

static d0_submodel describe(d0_graph *graph, int which)
{
    d0_submodel one = D0_INIT(d0_submodel);
    d0_node *y =
        input_of(graph, "x",
                 CASES[which].is_ragged ? D0_SHAPE(D0_RAGGED, WIDTH) : D0_SHAPE(1, LINES, WIDTH));
    ASSERT_OK(d0_nn_linear(&y, y, "first", WIDTH, NULL));
    ASSERT_OK(d0_nn_flatten(&y, CASES[which].middle(y)));
    ASSERT_OK(d0_nn_linear(&one.output, y, "last", 1, NULL));
    ASSERT_OK(d0_nn_mse(&one.loss, one.output, input_of(graph, "target", D0_SHAPE(1))));
    return one;
}

static void assert_agrees_alone(d0_ensemble *ensemble, int number, const d0_submodel *given,
                                d0_runtime *runtime)
{
    d0_model *model = model_of(runtime, given->output, given->loss, 0);
    float values[4 * LINES * WIDTH], expected[WIDTH];
    for (int64_t k = 0; k < d0_model_tensor_count(model); k++) {
        d0_tensor_info info = D0_INIT(d0_tensor_info);
        ASSERT_OK(d0_model_describe(&info, model, k));
        const size_t bytes = (size_t)shape_elements(info.shape) * sizeof *values;
        ASSERT_OK(d0_ensemble_read(ensemble, number, info.name, values, bytes));
        ASSERT_OK(d0_model_write(model, info.name, values, bytes));
    }
    double loss, expected_loss;
    ASSERT_OK(d0_model_forward(model, given->data, D0_TRAINING));
    ASSERT_OK(d0_model_backward(model, NULL));
    ASSERT_OK(d0_model_loss(&expected_loss, model));
    ASSERT_OK(d0_ensemble_loss(&loss, ensemble, number));
    ck_assert_double_eq_tol(loss, expected_loss, 1e-5);
    /* Unless that is shared, it has come through every layer. */
    const bool is_own = d0_ensemble_read(ensemble, D0_ALL_SUBMODELS, "first.bias", values,
                                         sizeof expected) != D0_OK;
    const char *name = is_own ? "first.bias" : "last.weight";
    ASSERT_OK(d0_model_read_gradient(model, name, expected, sizeof expected));
    ASSERT_OK(d0_ensemble_read_gradient(ensemble, number, name, values, sizeof expected));
    ASSERT_CLOSE(values, expected, WIDTH, 1e-4);
    d0_model_free(&model);
}

START_TEST(each_layer_gives_what_it_would_alone)
{
    d0_runtime *runtime = open_repeated(3);
    d0_submodel submodels[MEMBERS];
    d0_graph *graphs[MEMBERS];
    d0_feed feeds[MEMBERS][2];
    for (int i = 0; i < MEMBERS; i++) {
        submodels[i] = describe(graphs[i] = new_graph(), _i);
        feeds[i][0] = (d0_feed){"x", draw_input(runtime, 5 - i, CASES[_i].is_ragged)};
        feeds[i][1] = (d0_feed){"target", random_array(runtime, D0_SHAPE(5 - i, 1), 9)};
        submodels[i].data = d0_batch_of(feeds[i], 2);
    }
    d0_optimizer_options sgd = D0_INIT(d0_optimizer_options);
    ASSERT_OK(d0_optimizer_defaults(&sgd, D0_SGD));
    const d0_ensemble_options options = {sizeof options, 1, &CASES[_i].shared,
                                         CASES[_i].shared != NULL};
    d0_ensemble *ensemble;
    ASSERT_OK(d0_ensemble_create(&ensemble, runtime, submodels, MEMBERS, &sgd, &options));
    ASSERT_OK(d0_ensemble_forward(ensemble, D0_TRAINING));
    ASSERT_OK(d0_ensemble_backward(ensemble));
    for (int i = 0; i < MEMBERS; i++) {
        d0_submodel_info info = D0_INIT(d0_submodel_info);
        ASSERT_OK(d0_ensemble_describe(&info, ensemble, i));
        ck_assert_int_eq(info.stack, CASES[_i].stacks ? 0 : -1);
        assert_agrees_alone(ensemble, i, &submodels[i], runtime);
        d0_graph_free(&graphs[i]);
    }
    d0_ensemble_free(&ensemble);
    close_runtime(runtime);
}
END_TEST

void add_ensemble_layer_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "ensemble-layers", NULL);
    tcase_add_loop_test(tests, each_layer_gives_what_it_would_alone, 0, COUNT_OF(CASES));
}
