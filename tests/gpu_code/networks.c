/* Makes libdim0-nn and libdim0-blas launch each of their kernels, as catalogue.c does for the core.
 *
 *     networks          every entry
 *     networks layers   all but the convolutions of tile_layers.h */
#include "../nn/tile_layers.h"

#include <dim0/blas.h>
#include <dim0/ragged.h>
#include <stdio.h>
#include <stdlib.h>

#define COUNT_OF(list) (sizeof(list) / sizeof *(list))

enum { ROWS = 3, MOST_ARRAYS = 8 };

/* A network from "x" to `y`, with all that is freed when it has run. */
typedef struct job {
    d0_runtime *runtime;
    d0_graph *graph;
    d0_node *y, *loss;
    d0_model *model;
    int64_t rows;
    d0_feed feeds[MOST_ARRAYS];
    d0_array *arrays[MOST_ARRAYS];
    size_t feed_count, array_count;
} job;

static void must(d0_status status)
{
    if (status == D0_OK)
        return;
    fprintf(stderr, "networks: %s\n", d0_error_message());
    exit(1);
}

static d0_array **slot(job *self)
{
    return &self->arrays[self->array_count++];
}

/* An input, and zeros to feed it. */
static d0_node *input(job *self, const char *name, d0_type type, d0_shape row)
{
    static const int64_t lengths[ROWS] = {3, 0, 5};
    d0_shape shape = {row.rank + 1, {self->rows}};
    for (int axis = 0; axis < row.rank; axis++)
        shape.dims[axis + 1] = row.dims[axis];
    d0_array **zeros = slot(self);
    must(row.rank > 0 && row.dims[0] == D0_RAGGED
             ? d0_ragged_create(zeros, self->runtime, type, shape, lengths)
             : d0_array_create(zeros, self->runtime, type, shape, D0_SPLIT));
    self->feeds[self->feed_count++] = (d0_feed){name, *zeros};
    d0_node *node = NULL;
    must(d0_nn_input(&node, self->graph, name, type, row));
    return node;
}

static d0_batch batch_of(const job *self)
{
    return d0_batch_of(self->feeds, self->feed_count);
}

static void add_mse(job *self)
{
    must(d0_nn_mse(&self->loss, self->y, input(self, "target", D0_F32, d0_node_shape(self->y))));
}

static void add_cross_entropy(job *self)
{
    must(d0_nn_flatten(&self->y, self->y));
    must(d0_nn_cross_entropy(&self->loss, self->y, input(self, "labels", D0_I64, D0_SCALAR)));
}

static void run_passes(job *self)
{
    d0_backward_options options = D0_INIT(d0_backward_options);
    options.input_gradients = true;
    must(d0_model_create(&self->model, self->runtime, self->y, self->loss, NULL));
    must(d0_model_forward(self->model, batch_of(self), D0_TRAINING));
    must(d0_model_backward(self->model, &options));
}

static void take_step(job *self, d0_method method)
{
    d0_optimizer *optimizer = NULL;
    d0_optimizer_options options = D0_INIT(d0_optimizer_options);
    must(d0_optimizer_defaults(&options, method));
    options.momentum = method == D0_SGD ? 0.9 : 0;
    must(d0_optimizer_create(&optimizer, self->model, &options));
    must(d0_optimizer_train_step(optimizer, batch_of(self)));
    d0_optimizer_free(&optimizer);
}

/* ---- The entries ---- */

static void convolve(job *self, const tile_layer *layer)
{
    self->rows = layer->rows;
    self->y = input(self, "x", D0_F32, D0_SHAPE(layer->channels, layer->height, layer->width));
    must(d0_nn_conv2d(&self->y, self->y, "conv", layer->features, layer->window, NULL));
    add_mse(self);
    run_passes(self);
}

static void images(job *self)
{
    d0_node *y = input(self, "x", D0_F32, D0_SHAPE(4, 7, 6));
    must(d0_nn_batch_norm(&y, y, "norm", NULL));
    must(d0_nn_relu(&y, y));
    must(d0_nn_max_pool2d(&y, y, d0_square_window(3, 2, 1)));
    must(d0_nn_avg_pool2d(&self->y, y, d0_square_window(2, 1, 0)));
    add_cross_entropy(self);
    run_passes(self);
    take_step(self, D0_ADAM);
}

static void tokens(job *self)
{
    d0_node *y = input(self, "x", D0_I64, D0_SHAPE(3)), *other = NULL;
    must(d0_nn_embedding(&y, y, "table", 7, 5, NULL));
    must(d0_nn_layer_norm(&y, y, "norm", NULL));
    must(d0_nn_softmax(&other, y));
    must(d0_nn_concatenate(&y, (d0_node *[]){y, other}, 2, -1));
    must(d0_nn_gelu(&y, y));
    must(d0_nn_tanh(&y, y));
    must(d0_nn_sigmoid(&y, y));
    must(d0_nn_dropout(&self->y, y, 0.5));
    add_mse(self);
    run_passes(self);
    take_step(self, D0_SGD);
}

static void attention(job *self)
{
    d0_node *y = input(self, "x", D0_F32, D0_SHAPE(D0_RAGGED, 8));
    must(d0_nn_attention(&y, y, NULL, "attention", 2, NULL));
    must(d0_nn_pool(&self->y, y, NULL, D0_MAX));
    add_mse(self);
    run_passes(self);
}

static void samples(job *self)
{
    d0_node *y = input(self, "x", D0_F32, D0_SHAPE(4, 2, 2));
    must(d0_nn_conv2d(&y, y, "conv", 8, d0_square_window(3, 1, 1), NULL));
    must(d0_nn_flatten(&y, y));
    must(d0_nn_linear(&self->y, y, "last", 3, NULL));
    add_mse(self);
    must(d0_model_create(&self->model, self->runtime, self->y, self->loss, NULL));
    const d0_shape shape = D0_SHAPE(ROWS, d0_model_parameter_count(self->model));
    d0_array **gradients = slot(self);
    must(d0_array_create(gradients, self->runtime, D0_F32, shape, D0_SPLIT));
    must(d0_model_sample_gradients(*gradients, self->model, batch_of(self), D0_EVALUATION));
    must(d0_model_sample_norms(slot(self), self->model, batch_of(self), D0_EVALUATION));
}

static void ensemble(job *self)
{
    must(d0_nn_linear(&self->y, input(self, "x", D0_F32, D0_SHAPE(35)), "first", 4, NULL));
    must(d0_nn_linear(&self->y, self->y, "last", 2, NULL));
    add_mse(self);
    const d0_submodel one = {sizeof one, NULL, self->y, self->loss, batch_of(self)};
    d0_ensemble *both = NULL;
    d0_optimizer_options options = D0_INIT(d0_optimizer_options);
    must(d0_optimizer_defaults(&options, D0_ADAM));
    must(d0_ensemble_create(&both, self->runtime, (d0_submodel[]){one, one}, 2, &options, NULL));
    must(d0_ensemble_step(both));
    d0_ensemble_free(&both);
}

static void norm(job *self)
{
    d0_array **x = slot(self);
    must(d0_array_create(x, self->runtime, D0_F32, D0_SHAPE(100), D0_SPLIT));
    must(d0_norm(slot(self), *x));
}

static const struct {
    const char *name;
    void (*run)(job *self);
} entries[] = {
    {"nn-images", images},   {"nn-tokens", tokens},     {"nn-attention", attention},
    {"nn-samples", samples}, {"nn-ensemble", ensemble}, {"blas-norm", norm},
};

static job begin(d0_runtime *runtime, const char *name)
{
    job self = {.runtime = runtime, .rows = ROWS};
    printf("job %s 0\n", name);
    must(d0_graph_create(&self.graph));
    return self;
}

static void end(job *self)
{
    must(d0_runtime_wait(self->runtime, D0_FOREVER));
    d0_model_free(&self->model);
    d0_graph_free(&self->graph);
    while (self->array_count > 0)
        d0_array_free(&self->arrays[--self->array_count]);
    fflush(stdout);
}

int main(int argc, char **argv)
{
    (void)argv;
    d0_runtime *runtime = NULL;
    d0_options options = D0_INIT(d0_options);
    options.flags = D0_NO_DISK_CACHE; /* a program that comes from there has no source */
    must(d0_runtime_open(&runtime, &options));
    for (size_t i = 0; i < COUNT_OF(TILE_LAYERS) && argc == 1; i++) {
        job one = begin(runtime, "nn-convolution");
        convolve(&one, &TILE_LAYERS[i]);
        end(&one);
    }
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        job one = begin(runtime, entries[i].name);
        entries[i].run(&one);
        end(&one);
    }
    must(d0_runtime_close(&runtime));
    return 0;
}
