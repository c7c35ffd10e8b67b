/* What earlier releases saved still loads, and goes on to the values that they reached. */
#include "trainee.h"

#include <stdlib.h>

/* Each is of three steps of the trainee, the last at a rate of 0.01. */
static const struct {
    const char *name;
    d0_method method;
    bool has_optimizer, has_dataset;
    double momentum;
    uint32_t flags;
    int64_t grain;
} runs[] = {
    {"0.1/adam", D0_ADAM, true, true, 0, 0, 0},
    {"0.1/adamw-grain", D0_ADAMW, true, true, 0, 0, 2},
    {"0.1/sgd-momentum", D0_SGD, true, true, 0.9, 0, 0},
    {"0.1/sgd", D0_SGD, true, true, 0, 0, 0},
    {"0.1/nesterov-without-data", D0_SGD, true, false, 0.9, D0_NESTEROV, 0},
    {"0.1/data-without-optimizer", D0_SGD, false, true, 0, 0, 0},
    {"0.1/weights", D0_SGD, false, false, 0, 0, 0},
};

START_TEST(a_run_resumes)
{
    d0_runtime *runtime = open_repeated(1);
    recipe how = recipe_for(runs[_i].method);
    how.optimizer.momentum = runs[_i].momentum;
    how.optimizer.flags = runs[_i].flags;
    how.data.grain = runs[_i].grain;
    how.data.seed = 77;
    how.data.shuffle = false;
    trainee *self = new_trainee(runtime, how);
    ASSERT_OK(d0_checkpoint_load(fixture_path(runs[_i].name, ""), self->model,
                                 runs[_i].has_optimizer ? self->optimizer : NULL,
                                 runs[_i].has_dataset ? self->dataset : NULL));
    train(self, 5);
    ASSERT_OK(save_trainee(self, scratch_path("later")));
    assert_close_files(scratch_path("later"), fixture_path(runs[_i].name, "-later"));
    free_trainee(self);
    close_runtime(runtime);
}
END_TEST

enum { TOKENS = 2, FEATURES = 4 };

/* The layers with tensors that the trainee lacks. */
static d0_model *new_other_model(d0_runtime *runtime)
{
    d0_graph *graph = new_graph();
    d0_node *y, *places;
    ASSERT_OK(d0_nn_input(&y, graph, "tokens", D0_I64, D0_SHAPE(TOKENS)));
    ASSERT_OK(d0_nn_embedding(&y, y, "words", 3, FEATURES, NULL));
    ASSERT_OK(d0_nn_parameter(&places, graph, "places", D0_SHAPE(TOKENS, FEATURES), -1, 1));
    ASSERT_OK(d0_nn_add(&y, y, places));
    ASSERT_OK(d0_nn_layer_norm(&y, y, "norm", NULL));
    ASSERT_OK(d0_nn_attention(&y, y, NULL, "mix", 2, NULL));

    d0_own_layer own = D0_INIT(d0_own_layer);
    own.form = D0_ELEMENT;
    own.shape = d0_node_shape(y);
    own.forward = "y = gain * x;";
    own.backward = "d_x = gain * d_y; d_gain = x * d_y;";
    own.inputs = &(d0_named_node){"x", y};
    own.parameters = &(d0_own_parameter){"gain", D0_SHAPE(FEATURES), 1, 2};
    own.input_count = own.parameter_count = 1;
    ASSERT_OK(d0_nn_own_layer(&y, "own", &own));
    d0_model *model = model_of(runtime, y, NULL, 0);
    d0_graph_free(&graph);
    return model;
}

START_TEST(the_weights_of_the_other_layers_give_the_same_output)
{
    /* By NumPy, from the file. */
    static const float expected[] = {-0.342644F, -0.076037F, -0.021407F, 0.591442F,
                                     -0.633190F, 0.006733F,  -0.015924F, 0.327022F};
    d0_runtime *runtime = open_repeated(1);
    d0_model *model = new_other_model(runtime);
    d0_array *tokens = split_array(runtime, D0_I64, D0_SHAPE(1, TOKENS), (int64_t[]){2, 0});
    ASSERT_OK(d0_checkpoint_load(fixture_path("0.1/layers", ""), model, NULL, NULL));
    ASSERT_OK(d0_model_forward(model, D0_BATCH({"tokens", tokens}), D0_EVALUATION));
    float *output = read_output(model);
    ASSERT_CLOSE(output, expected, COUNT_OF(expected), 1e-4);
    free(output);
    d0_array_free(&tokens);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

void add_fixture_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "fixtures", "cpu-only");
    tcase_add_checked_fixture(tests, begin_scratch, end_scratch);
    tcase_add_loop_test(tests, a_run_resumes, 0, COUNT_OF(runs));
    tcase_add_test(tests, the_weights_of_the_other_layers_give_the_same_output);
}
