#include "sampler.h"

static d0_status random_rows(d0_array **array, d0_runtime *runtime, d0_shape shape, uint32_t stream)
{
    const d0_status status = d0_array_create(array, runtime, D0_F32, shape, D0_SPLIT);
    return status ? status : d0_array_random(*array, D0_UNIFORM, 0, stream);
}

d0_status sampler_random_data(d0_array **x, d0_array **y, d0_runtime *runtime, int64_t rows)
{
    const d0_status status = random_rows(x, runtime, D0_SHAPE(rows, SAMPLER_INPUTS), 0);
    return status ? status : random_rows(y, runtime, D0_SHAPE(rows, SAMPLER_OUTPUTS), 1);
}

d0_status sampler_model(d0_model **model, d0_runtime *runtime, int64_t inputs, int64_t outputs)
{
    d0_graph *graph = NULL;
    d0_node *x = NULL, *y = NULL, *prediction = NULL, *loss = NULL;
    d0_status status = d0_graph_create(&graph);
    if (!status)
        status = d0_nn_input(&x, graph, "x", D0_F32, D0_SHAPE(inputs));
    if (!status)
        status = d0_nn_input(&y, graph, "y", D0_F32, D0_SHAPE(outputs));
    if (!status)
        status = d0_nn_linear(&prediction, x, "", outputs, NULL);
    if (!status)
        status = d0_nn_mse(&loss, prediction, y);
    if (!status)
        status = d0_model_create(model, runtime, prediction, loss, NULL);
    d0_graph_free(&graph);
    return status;
}

d0_status sampler_write(d0_writer *writer, const char *key, d0_model *model, d0_array *x,
                        d0_array *y)
{
    const d0_shape shape = D0_SHAPE(d0_array_shape(x).dims[0], d0_model_parameter_count(model));
    d0_array *gradients = NULL;
    d0_status status =
        d0_writer_create(&gradients, writer, key, d0_model_runtime(model), D0_F32, shape);
    if (!status)
        status = d0_model_sample_gradients(gradients, model, D0_BATCH({"x", x}, {"y", y}),
                                           D0_EVALUATION);
    d0_array_free(&gradients);
    return status;
}
