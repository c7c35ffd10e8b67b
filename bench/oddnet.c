#include "oddnet.h"

#include "../examples/networks.h"
#include "require.h"

static void add_convolution(d0_node **x, const char *name, int64_t channels)
{
    require(d0_nn_conv2d(x, *x, name, channels, d0_square_window(5, 1, 2), NULL));
    require(d0_nn_relu(x, *x));
}

static void add_layers(d0_node **x)
{
    const d0_window halving = d0_square_window(2, 2, 0);
    add_convolution(x, "conv1", 24);
    require(d0_nn_max_pool2d(x, *x, halving));
    add_convolution(x, "conv2", 40);
    require(d0_nn_max_pool2d(x, *x, halving));
    add_convolution(x, "conv3", 100);
    require(d0_nn_flatten(x, *x));
    require(d0_nn_linear(x, *x, "fc1", 100, NULL));
    require(d0_nn_relu(x, *x));
    require(d0_nn_linear(x, *x, "fc2", CLASS_COUNT, NULL));
}

d0_model *oddnet_create(d0_runtime *runtime, int64_t grain)
{
    d0_model_options options = D0_INIT(d0_model_options);
    options.grain = grain;
    d0_graph *graph;
    d0_node *logits, *labels, *loss;
    d0_model *model;
    require(d0_graph_create(&graph));
    require(d0_nn_input(&logits, graph, "images", D0_F32,
                        D0_SHAPE(ODDNET_CHANNELS, ODDNET_SIDE, ODDNET_SIDE)));
    require(d0_nn_input(&labels, graph, "labels", D0_I64, D0_SCALAR));
    add_layers(&logits);
    require(d0_nn_cross_entropy(&loss, logits, labels));
    require(d0_model_create(&model, runtime, logits, loss, &options));
    d0_graph_free(&graph);
    return model;
}
