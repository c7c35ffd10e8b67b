#include "nets.h"

#include <math.h>
#include <stdlib.h>

d0_graph *new_graph(void)
{
    d0_graph *graph;
    ASSERT_OK(d0_graph_create(&graph));
    return graph;
}

d0_node *input_of(d0_graph *graph, const char *name, d0_shape shape)
{
    d0_node *x;
    ASSERT_OK(d0_nn_input(&x, graph, name, D0_F32, shape));
    return x;
}

d0_node *labels_of(d0_graph *graph)
{
    d0_node *labels;
    ASSERT_OK(d0_nn_input(&labels, graph, "labels", D0_I64, D0_SCALAR));
    return labels;
}

d0_optimizer *optimizer_of(d0_model *model, d0_method method, double learning_rate)
{
    d0_optimizer *optimizer;
    d0_optimizer_options options = D0_INIT(d0_optimizer_options);
    ASSERT_OK(d0_optimizer_defaults(&options, method));
    options.learning_rate = learning_rate;
    ASSERT_OK(d0_optimizer_create(&optimizer, model, &options));
    return optimizer;
}

d0_model *model_of(d0_runtime *runtime, d0_node *output, d0_node *loss, int64_t grain)
{
    d0_model *model;
    d0_model_options options = D0_INIT(d0_model_options);
    options.seed = 1;
    options.grain = grain;
    ASSERT_OK(d0_model_create(&model, runtime, output, loss, &options));
    return model;
}

float *random_floats(int64_t count, uint64_t seed)
{
    float *values = allocate(count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)random_below(&seed, 1 << 24) / (1 << 23) - 1;
    return values;
}

d0_array *random_array(d0_runtime *runtime, d0_shape shape, uint64_t seed)
{
    float *values = random_floats(shape_elements(shape), seed);
    d0_array *array = split_array(runtime, D0_F32, shape, values);
    free(values);
    return array;
}

static int64_t floats_in(const d0_array *array)
{
    return (int64_t)(d0_array_bytes(array) / sizeof(float));
}

static void fill_randomly(d0_array *array, uint64_t seed)
{
    float *values = random_floats(floats_in(array), seed);
    ASSERT_OK(d0_array_write(array, values, d0_array_bytes(array)));
    free(values);
}

d0_array *random_ragged(d0_runtime *runtime, d0_shape shape, const int64_t *lengths, uint64_t seed)
{
    d0_array *array;
    ASSERT_OK(d0_ragged_create(&array, runtime, D0_F32, shape, lengths));
    fill_randomly(array, seed);
    return array;
}

float *read_output(d0_model *model)
{
    d0_array *output;
    ASSERT_OK(d0_model_output(&output, model));
    float *values = read_array(output);
    d0_array_free(&output);
    return values;
}

static d0_tensor_info describe(const d0_model *model, int64_t tensor)
{
    d0_tensor_info info = D0_INIT(d0_tensor_info);
    ASSERT_OK(d0_model_describe(&info, model, tensor));
    return info;
}

static float *read_columns(d0_model *model,
                           d0_status (*read)(d0_model *, const char *, void *, size_t))
{
    float *values = allocate(d0_model_parameter_count(model), sizeof *values);
    for (int64_t i = 0; i < d0_model_tensor_count(model); i++) {
        const d0_tensor_info info = describe(model, i);
        if (info.column >= 0)
            ASSERT_OK(read(model, info.name, values + info.column,
                           (size_t)shape_elements(info.shape) * sizeof *values));
    }
    return values;
}

float *read_parameters(d0_model *model)
{
    return read_columns(model, d0_model_read);
}

float *read_gradients(d0_model *model)
{
    return read_columns(model, d0_model_read_gradient);
}

void assert_close_at(const char *file, int line, const float *values, const float *expected,
                     int64_t count, double tolerance)
{
    double greatest = 0;
    for (int64_t i = 0; i < count; i++)
        greatest = fmax(greatest, fabsf(expected[i]));
    for (int64_t i = 0; i < count; i++)
        if (!(fabsf(values[i] - expected[i]) <= tolerance * greatest))
            ck_abort_msg("%s:%d: value %ld is %.9g, not %.9g", file, line, (long)i, values[i],
                         expected[i]);
}

/* ---- Central differences ---- */

/* A parameter, or else a feed. */
typedef struct variable {
    const char *name;
    d0_array *feed;
    int64_t count;
    const float *values, *gradient;
} variable;

typedef struct probe {
    d0_model *model;
    d0_batch batch;
    int64_t outputs;
    const float *weights;
} probe;

static void assign(const probe *self, const variable *moved, const float *values)
{
    const size_t bytes = (size_t)moved->count * sizeof *values;
    ASSERT_OK(moved->feed ? d0_array_write(moved->feed, values, bytes)
                          : d0_model_write(self->model, moved->name, values, bytes));
}

static double weighted_output_at(const probe *self, const variable *moved, const float *direction,
                                 float distance)
{
    float *values = allocate(moved->count, sizeof *values);
    for (int64_t i = 0; i < moved->count; i++)
        values[i] = moved->values[i] + distance * direction[i];
    assign(self, moved, values);
    ASSERT_OK(d0_model_forward(self->model, self->batch, D0_TRAINING));
    float *output = read_output(self->model);
    double sum = 0;
    for (int64_t i = 0; i < self->outputs; i++)
        sum += (double)self->weights[i] * output[i];
    free(output);
    free(values);
    return sum;
}

/* The step is as long as kinks allow, since float32's rounding is divided by it. */
static void check_variable(const probe *self, const variable *moved)
{
    const float step = 1.0f / 512;
    const double rounding = 2e-7 * sqrt((double)self->outputs) / step;
    for (uint64_t seed = 1; seed <= 2; seed++) {
        float *direction = random_floats(moved->count, 100 + seed);
        double slope = 0, squares = 0;
        for (int64_t i = 0; i < moved->count; i++) {
            slope += (double)moved->gradient[i] * direction[i];
            squares += (double)moved->gradient[i] * moved->gradient[i];
        }
        const double difference = (weighted_output_at(self, moved, direction, step) -
                                   weighted_output_at(self, moved, direction, -step)) /
                                  (2 * step);
        ck_assert_msg(fabs(difference - slope) <= 1e-2 * sqrt(squares) + rounding,
                      "along '%s' the slope is %g, but the gradient gives %g", moved->name,
                      difference, slope);
        free(direction);
    }
    assign(self, moved, moved->values);
}

static void check_parameters(const probe *self)
{
    float *values = read_parameters(self->model);
    float *gradients = read_gradients(self->model);
    for (int64_t i = 0; i < d0_model_tensor_count(self->model); i++) {
        const d0_tensor_info info = describe(self->model, i);
        if (info.column >= 0)
            check_variable(self, &(variable){info.name, NULL, shape_elements(info.shape),
                                             values + info.column, gradients + info.column});
    }
    free(values);
    free(gradients);
}

static void run_both_passes(const probe *self, d0_array *weights)
{
    d0_backward_options options = D0_INIT(d0_backward_options);
    options.output_gradient = weights;
    options.input_gradients = true;
    ASSERT_OK(d0_model_forward(self->model, self->batch, D0_TRAINING));
    ASSERT_OK(d0_model_backward(self->model, &options));
}

static void check_feed(const probe *self, d0_feed feed)
{
    d0_array *gradient;
    ASSERT_OK(d0_model_input_gradient(&gradient, self->model, feed.name));
    float *values = read_array(feed.array);
    float *slopes = read_array(gradient);
    check_variable(self, &(variable){feed.name, feed.array, floats_in(feed.array), values, slopes});
    free(values);
    free(slopes);
    d0_array_free(&gradient);
}

void assert_gradients_match_differences(d0_model *model, d0_batch batch)
{
    d0_array *weights;
    ASSERT_OK(d0_model_forward(model, batch, D0_TRAINING));
    ASSERT_OK(d0_model_output(&weights, model));
    fill_randomly(weights, 99);
    float *on_host = read_array(weights);
    const probe self = {model, batch, floats_in(weights), on_host};
    run_both_passes(&self, weights);
    check_parameters(&self);
    for (size_t i = 0; i < batch.count; i++)
        if (d0_array_type(batch.feeds[i].array) == D0_F32) {
            run_both_passes(&self, weights);
            check_feed(&self, batch.feeds[i]);
        }
    free(on_host);
    d0_array_free(&weights);
}
