/* Graphs: what a network computes, apart from any runtime. Shapes here are those of one row.
 *
 * A call that fails changes neither the graph nor *y, so `d0_nn_relu(&x, x)` is safe. */
#ifndef DIM0_NN_GRAPH_H
#define DIM0_NN_GRAPH_H

#include <dim0/dim0.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct d0_graph d0_graph;

/* An input, or a layer's output. It lasts as long as its graph. */
typedef struct d0_node d0_node;

/* An empty graph, which the caller frees. */
D0_API d0_status d0_graph_create(d0_graph **graph);

/* Frees its nodes too. Models and ensembles that were made from it stay usable. */
D0_API void d0_graph_free(d0_graph **graph);

/* The shape of one row. That of a ragged node starts with D0_RAGGED. */
D0_API d0_shape d0_node_shape(const d0_node *node);

/* `type` is D0_F32, or D0_I64 for labels, which takes arrays of any integer type. With a shape
 * that starts with D0_RAGGED it takes ragged arrays. A layer on ragged nodes treats each entry as a
 * row and gives a ragged node, unless items.h has it. */
D0_API d0_status d0_nn_input(d0_node **x, d0_graph *graph, const char *name, d0_type type,
                             d0_shape shape);

/* ---- Layers with parameters. Those are named NAME.weight and NAME.bias. ---- */

/* The flags of d0_layer_options. */
enum {
    D0_NO_BIAS = 1,
    D0_REUSE = 2, /* NAME is an earlier layer's, whose tensors this one shares */
};

/* Start it with D0_INIT(d0_layer_options). Wherever it is taken, it may be NULL. */
typedef struct d0_layer_options {
    size_t size;
    uint64_t flags;     /* D0_NO_BIAS | D0_REUSE */
    const char *weight; /* an earlier weight, such as "encoder.weight", to tie this one to */
    double epsilon;     /* batch norm; 1e-5 */
    double momentum;    /* batch norm; 0.1 */
} d0_layer_options;

/* Over the last axis, which gets the extent `features`. */
D0_API d0_status d0_nn_linear(d0_node **y, d0_node *x, const char *name, int64_t features,
                              const d0_layer_options *options);

/* Each pair is for height and width. A stride of 0 is 1 in a convolution, and the size in pooling.
 * In pooling, a size of 0 is the whole extent. */
typedef struct d0_window {
    int64_t size[2], stride[2], padding[2];
} d0_window;

/* A window that is alike for height and width. */
D0_API d0_window d0_square_window(int64_t size, int64_t stride, int64_t padding);

/* Images have the shape (channels, height, width). `channels` are those of the output. */
D0_API d0_status d0_nn_conv2d(d0_node **y, d0_node *x, const char *name, int64_t channels,
                              d0_window window, const d0_layer_options *options);

/* For each channel, which is the first axis, over the other axes and the whole batch. It also has
 * NAME.running_mean, NAME.running_var and NAME.num_batches_tracked. */
D0_API d0_status d0_nn_batch_norm(d0_node **y, d0_node *x, const char *name,
                                  const d0_layer_options *options);

/* Over the last axis. It takes `epsilon` among the options. */
D0_API d0_status d0_nn_layer_norm(d0_node **y, d0_node *x, const char *name,
                                  const d0_layer_options *options);

/* Each integer of `indices` becomes that row of NAME.weight, a table of `count` by `features`. An
 * index outside it is a fault. */
D0_API d0_status d0_nn_embedding(d0_node **y, d0_node *indices, const char *name, int64_t count,
                                 int64_t features, const d0_layer_options *options);

/* A parameter outside any layer, named `name` and uniform between the bounds at first. Its node has
 * the same values in every row. */
D0_API d0_status d0_nn_parameter(d0_node **y, d0_graph *graph, const char *name, d0_shape shape,
                                 double low, double high);

/* ---- Layers without parameters ---- */

/* As PyTorch's. GELU is the exact one, padding counts in an average, and dropout acts in
 * D0_TRAINING alone. Flattening leaves one axis a row. */
D0_API d0_status d0_nn_relu(d0_node **y, d0_node *x);
D0_API d0_status d0_nn_tanh(d0_node **y, d0_node *x);
D0_API d0_status d0_nn_sigmoid(d0_node **y, d0_node *x);
D0_API d0_status d0_nn_gelu(d0_node **y, d0_node *x);
D0_API d0_status d0_nn_max_pool2d(d0_node **y, d0_node *x, d0_window window);
D0_API d0_status d0_nn_avg_pool2d(d0_node **y, d0_node *x, d0_window window);
D0_API d0_status d0_nn_dropout(d0_node **y, d0_node *x, double probability);
D0_API d0_status d0_nn_flatten(d0_node **y, d0_node *x);

/* Over the last axis. */
D0_API d0_status d0_nn_softmax(d0_node **y, d0_node *x);

/* Along `axis` of the rows or entries, which counts from the end if it is negative. */
D0_API d0_status d0_nn_concatenate(d0_node **y, d0_node *const *parts, size_t count, int axis);

/* The sum of two nodes of equal shapes. */
D0_API d0_status d0_nn_add(d0_node **y, d0_node *a, d0_node *b);

/* ---- Losses: one value a row ---- */

/* `logits` has a value for each class, and `labels` is one class, from 0. */
D0_API d0_status d0_nn_cross_entropy(d0_node **loss, d0_node *logits, d0_node *labels);

/* The mean over the row's elements. */
D0_API d0_status d0_nn_mse(d0_node **loss, d0_node *x, d0_node *target);

/* Binary cross-entropy of sigmoid(logits), likewise. */
D0_API d0_status d0_nn_bce_with_logits(d0_node **loss, d0_node *logits, d0_node *target);

/* ---- A layer of your own ---- */

/* An input of such a layer, and its name in the kernels. */
typedef struct d0_named_node {
    const char *name;
    d0_node *node;
} d0_named_node;

/* NAME.`name`, which starts uniform between the bounds. */
typedef struct d0_own_parameter {
    const char *name;
    d0_shape shape;
    double low, high;
} d0_own_parameter;

/* Start it with D0_INIT(d0_own_layer). Everything that it points to is copied.
 *
 * Both kernels see the inputs as d0_in and the parameters as d0_shared, by their names. `forward`
 * writes `y`. `backward` also sees `y` and its gradient `d_y`, and writes `d_NAME` for each float
 * input and each parameter: for a parameter, this row's or element's share of the gradient.
 * In the element form, float inputs have y's shape, and parameters broadcast to it as in NumPy. */
typedef struct d0_own_layer {
    size_t size;
    d0_form form;   /* D0_ELEMENT, D0_SERIAL_ROW or D0_TEAM_ROW */
    uint32_t flags; /* D0_REUSE */
    const char *forward, *backward;
    const char *helpers; /* may be NULL */
    d0_shape shape;      /* of y */
    const d0_named_node *inputs;
    size_t input_count;
    const d0_own_parameter *parameters;
    size_t parameter_count;
} d0_own_layer;

/* Adds such a layer. d0_model_check_gradients tests its backward kernel. */
D0_API d0_status d0_nn_own_layer(d0_node **y, const char *name, const d0_own_layer *layer);

/* A loss from such a pair of kernels; `shape` is not used. In a row form, `y` is the row's loss, as
 * a variable. In the element form it is the element's, and the row's is their mean. */
D0_API d0_status d0_nn_own_loss(d0_node **loss, const char *name, const d0_own_layer *layer);

#ifdef __cplusplus
}
#endif

#endif
