#include "layer_trials.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static float *given_or_seeded(const float *given, int64_t count, uint64_t seed)
{
    float *values = random_floats(count, seed);
    if (given)
        memcpy(values, given, (size_t)count * sizeof *values);
    return values;
}

trial run_trial(d0_model *model, d0_mode mode, d0_shape shape, const float *x, const float *dy)
{
    d0_runtime *runtime = d0_model_runtime(model);
    trial self = {.input_count = shape_elements(shape),
                  .parameter_count = d0_model_parameter_count(model)};
    self.x = given_or_seeded(x, self.input_count, 11);
    d0_array *input = split_array(runtime, D0_F32, shape, self.x), *output, *input_gradient;
    ASSERT_OK(d0_model_forward(model, D0_BATCH({"x", input}), mode));
    ASSERT_OK(d0_model_output(&output, model));
    self.y = read_array(output);
    self.output_count = shape_elements(d0_array_shape(output));
    self.dy = given_or_seeded(dy, self.output_count, 12);

    d0_backward_options options = D0_INIT(d0_backward_options);
    options.output_gradient = split_array(runtime, D0_F32, d0_array_shape(output), self.dy);
    options.input_gradients = true;
    ASSERT_OK(d0_model_backward(model, &options));
    ASSERT_OK(d0_model_input_gradient(&input_gradient, model, "x"));
    self.dx = read_array(input_gradient);
    self.parameters = read_parameters(model);
    self.gradients = read_gradients(model);
    d0_array_free(&input);
    d0_array_free(&output);
    d0_array_free(&input_gradient);
    d0_array_free(&options.output_gradient);
    return self;
}

void free_trial(trial *self)
{
    free(self->x);
    free(self->y);
    free(self->parameters);
    free(self->dx);
    free(self->dy);
    free(self->gradients);
}

static d0_node *build_net(d0_graph *graph, net_fn *net, d0_shape shape)
{
    return net(input_of(graph, "x", d0_shape_of(shape.rank - 1, shape.dims + 1)));
}

d0_model *net_model(d0_runtime *runtime, net_fn *net, d0_shape shape, int64_t grain)
{
    d0_graph *graph = new_graph();
    d0_model *model = model_of(runtime, build_net(graph, net, shape), NULL, grain);
    d0_graph_free(&graph);
    return model;
}

d0_runtime *open_split(int64_t *rows, int split)
{
    *rows = split == SPLITS - 1 ? 2 : 7;
    return open_repeated(split == 0 ? 1 : 3);
}

void assert_net_gradients(d0_runtime *runtime, net_fn *net, d0_shape shape)
{
    d0_model *model = net_model(runtime, net, shape, 0);
    d0_array *x = random_array(runtime, shape, 13);
    assert_gradients_match_differences(model, D0_BATCH({"x", x}));
    d0_array_free(&x);
    d0_model_free(&model);
}

static float *gradients_of_row(d0_model *model, d0_array *x, d0_array *target, int64_t row)
{
    d0_array *own_x, *own_target;
    ASSERT_OK(d0_array_view_rows(&own_x, x, row, 1));
    ASSERT_OK(d0_array_view_rows(&own_target, target, row, 1));
    ASSERT_OK(
        d0_model_forward(model, D0_BATCH({"x", own_x}, {"target", own_target}), D0_EVALUATION));
    ASSERT_OK(d0_model_backward(model, NULL));
    d0_array_free(&own_x);
    d0_array_free(&own_target);
    return read_gradients(model);
}

void assert_rows_go_alone(d0_runtime *runtime, net_fn *net, d0_shape shape)
{
    d0_graph *graph = new_graph();
    d0_node *y = build_net(graph, net, shape), *loss;
    const d0_shape row = d0_node_shape(y);
    ASSERT_OK(d0_nn_mse(&loss, y, input_of(graph, "target", row)));
    d0_model *model = model_of(runtime, y, loss, 0);
    const int64_t rows = shape.dims[0], columns = d0_model_parameter_count(model);
    d0_shape target_shape = {row.rank + 1, {rows}};
    memcpy(target_shape.dims + 1, row.dims, (size_t)row.rank * sizeof *row.dims);
    d0_array *x = random_array(runtime, shape, 14),
             *target = random_array(runtime, target_shape, 15);
    d0_array *gradients = split_array(runtime, D0_F32, D0_SHAPE(rows, columns), NULL), *norms;
    const d0_batch batch = D0_BATCH({"x", x}, {"target", target});
    ASSERT_OK(d0_model_sample_gradients(gradients, model, batch, D0_EVALUATION));
    ASSERT_OK(d0_model_sample_norms(&norms, model, batch, D0_EVALUATION));

    float *all = read_array(gradients), *lengths = read_array(norms);
    for (int64_t i = 0; i < rows; i++) {
        float *alone = gradients_of_row(model, x, target, i);
        ASSERT_CLOSE(all + i * columns, alone, columns, 1e-5);
        double squares = 0;
        for (int64_t j = 0; j < columns; j++)
            squares += (double)alone[j] * alone[j];
        ck_assert_double_eq_tol(lengths[i], sqrt(squares), 1e-5 * sqrt(squares));
        free(alone);
    }
    free(all);
    free(lengths);
    d0_array_free(&x);
    d0_array_free(&target);
    d0_array_free(&gradients);
    d0_array_free(&norms);
    d0_model_free(&model);
    d0_graph_free(&graph);
}
