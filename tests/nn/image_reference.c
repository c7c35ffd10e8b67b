#include "image_reference.h"

#include <math.h>
#include <stdlib.h>

d0_shape image_input_shape(const image_layer *layer)
{
    return D0_SHAPE(layer->channels, layer->height, layer->width);
}

d0_shape image_batch_shape(int64_t rows, d0_shape image)
{
    return D0_SHAPE(rows, image.dims[0], image.dims[1], image.dims[2]);
}

d0_node *add_image_layer(d0_graph *graph, const image_layer *layer)
{
    return append_image_layer(input_of(graph, "x", image_input_shape(layer)), "conv", layer);
}

d0_node *append_image_layer(d0_node *x, const char *name, const image_layer *layer)
{
    d0_layer_options options = D0_INIT(d0_layer_options);
    options.flags = layer->has_bias ? 0 : D0_NO_BIAS;
    if (layer->kind == CONVOLUTION)
        ASSERT_OK(d0_nn_conv2d(&x, x, name, layer->features, layer->window, &options));
    else if (layer->kind == MAX_POOLING)
        ASSERT_OK(d0_nn_max_pool2d(&x, x, layer->window));
    else
        ASSERT_OK(d0_nn_avg_pool2d(&x, x, layer->window));
    return x;
}

d0_shape image_output_shape(const image_layer *layer)
{
    const d0_window *w = &layer->window;
    return D0_SHAPE(layer->features,
                    (layer->height + 2 * w->padding[0] - w->size[0]) / w->stride[0] + 1,
                    (layer->width + 2 * w->padding[1] - w->size[1]) / w->stride[1] + 1);
}

static int64_t tap_count(const image_layer *layer)
{
    return layer->window.size[0] * layer->window.size[1];
}

int64_t image_parameter_count(const image_layer *layer)
{
    if (layer->kind != CONVOLUTION)
        return 0;
    return layer->features * (layer->channels * tap_count(layer) + layer->has_bias);
}

/* One value of the output. */
typedef struct image_cell {
    const image_layer *layer;
    const float *parameters, *x;
    double *gradients, *dx;
    int64_t feature, i, j;
    double dy;
} image_cell;

/* The index of what a tap sees, or -1 for padding. */
static int64_t seen_by(const image_cell *cell, int64_t channel, int64_t tap)
{
    const image_layer *layer = cell->layer;
    const d0_window *w = &layer->window;
    const int64_t i = cell->i * w->stride[0] - w->padding[0] + tap / w->size[1];
    const int64_t j = cell->j * w->stride[1] - w->padding[1] + tap % w->size[1];
    if (i < 0 || i >= layer->height || j < 0 || j >= layer->width)
        return -1;
    return (channel * layer->height + i) * layer->width + j;
}

/* These three return the value, and add its shares of the gradients. */

static double convolve(const image_cell *cell)
{
    const image_layer *layer = cell->layer;
    const int64_t taps = tap_count(layer);
    double sum = 0;
    for (int64_t channel = 0; channel < layer->channels; channel++) {
        for (int64_t tap = 0; tap < taps; tap++) {
            const int64_t at = seen_by(cell, channel, tap);
            const int64_t weight = (cell->feature * layer->channels + channel) * taps + tap;
            if (at < 0)
                continue;
            sum += (double)cell->parameters[weight] * cell->x[at];
            cell->gradients[weight] += cell->dy * cell->x[at];
            cell->dx[at] += cell->dy * cell->parameters[weight];
        }
    }
    if (layer->has_bias) {
        const int64_t bias = layer->features * layer->channels * taps + cell->feature;
        sum += cell->parameters[bias];
        cell->gradients[bias] += cell->dy;
    }
    return sum;
}

static double take_maximum(const image_cell *cell)
{
    int64_t best = -1;
    for (int64_t tap = 0; tap < tap_count(cell->layer); tap++) {
        const int64_t at = seen_by(cell, cell->feature, tap);
        if (at >= 0 && (best < 0 || cell->x[at] > cell->x[best] || isnan(cell->x[at])))
            best = at;
    }
    cell->dx[best] += cell->dy;
    return cell->x[best];
}

static double take_mean(const image_cell *cell)
{
    const int64_t taps = tap_count(cell->layer);
    double sum = 0;
    for (int64_t tap = 0; tap < taps; tap++) {
        const int64_t at = seen_by(cell, cell->feature, tap);
        if (at < 0)
            continue;
        sum += cell->x[at];
        cell->dx[at] += cell->dy / taps;
    }
    return sum / taps;
}

static float *narrow_and_free(double *values, int64_t count)
{
    float *narrow = allocate(count, sizeof *narrow);
    for (int64_t i = 0; i < count; i++)
        narrow[i] = (float)values[i];
    free(values);
    return narrow;
}

image_results expect_of_images(const image_layer *layer, int64_t rows, const float *parameters,
                               const float *x, const float *dy)
{
    double (*const compute[])(const image_cell *) = {convolve, take_maximum, take_mean};
    const d0_shape shape = image_output_shape(layer);
    const int64_t inputs = layer->channels * layer->height * layer->width;
    const int64_t outputs = shape_elements(shape), pixels = outputs / layer->features;
    float *y = allocate(rows * outputs, sizeof *y);
    double *dx = allocate(rows * inputs, sizeof *dx);
    double *gradients = allocate(image_parameter_count(layer), sizeof *gradients);
    for (int64_t at = 0; at < rows * outputs; at++) {
        const image_cell cell = {.layer = layer,
                                 .parameters = parameters,
                                 .x = x + at / outputs * inputs,
                                 .gradients = gradients,
                                 .dx = dx + at / outputs * inputs,
                                 .feature = at % outputs / pixels,
                                 .i = at % pixels / shape.dims[2],
                                 .j = at % shape.dims[2],
                                 .dy = dy[at]};
        y[at] = (float)compute[layer->kind](&cell);
    }
    return (image_results){y, narrow_and_free(dx, rows * inputs),
                           narrow_and_free(gradients, image_parameter_count(layer))};
}

void free_image_results(image_results results)
{
    free(results.y);
    free(results.dx);
    free(results.gradients);
}

image_results run_image_model(d0_model *model, d0_shape x_shape, const float *x, d0_shape y_shape,
                              const float *dy)
{
    d0_runtime *runtime = d0_model_runtime(model);
    d0_array *images = split_array(runtime, D0_F32, x_shape, x);
    d0_array *dx = NULL;
    d0_backward_options options = D0_INIT(d0_backward_options);
    options.output_gradient = split_array(runtime, D0_F32, y_shape, dy);
    options.input_gradients = true;
    ASSERT_OK(d0_model_forward(model, D0_BATCH({"x", images}), D0_TRAINING));
    float *y = read_output(model);
    ASSERT_OK(d0_model_backward(model, &options));
    ASSERT_OK(d0_model_input_gradient(&dx, model, "x"));
    const image_results found = {y, read_array(dx), read_gradients(model)};
    d0_array_free(&dx);
    d0_array_free(&images);
    d0_array_free(&options.output_gradient);
    return found;
}
