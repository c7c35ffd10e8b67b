#include "networks.h"

#include "try.h"

#include <dim0/dim0.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct layer_name {
    char chars[48];
} layer_name;

static d0_status add_convnet(d0_node **x)
{
    for (int layer = 0; layer < 6; layer++) {
        layer_name name;
        (void)snprintf(name.chars, sizeof name.chars, "conv%d", layer + 1);
        const d0_window window = d0_square_window(3, layer % 2 ? 1 : 2, 1);
        TRY(d0_nn_conv2d(x, *x, name.chars, 16 << layer / 2, window, NULL));
        TRY(d0_nn_relu(x, *x));
    }
    TRY(d0_nn_flatten(x, *x));
    TRY(d0_nn_linear(x, *x, "fc1", 256, NULL));
    TRY(d0_nn_relu(x, *x));
    TRY(d0_nn_linear(x, *x, "fc2", 64, NULL));
    TRY(d0_nn_relu(x, *x));
    return d0_nn_linear(x, *x, "fc3", CLASS_COUNT, NULL);
}

/* ---- ResNet-18, as torchvision has it ---- */

/* PREFIX`convolution`, then PREFIX`norm`. */
static d0_status add_normed_conv(d0_node **x, const char *prefix, const char *convolution,
                                 const char *norm, int64_t channels, int64_t size, int64_t stride)
{
    d0_layer_options options = D0_INIT(d0_layer_options);
    options.flags = D0_NO_BIAS;
    layer_name name;
    (void)snprintf(name.chars, sizeof name.chars, "%s%s", prefix, convolution);
    TRY(d0_nn_conv2d(x, *x, name.chars, channels, d0_square_window(size, stride, size / 2),
                     &options));
    (void)snprintf(name.chars, sizeof name.chars, "%s%s", prefix, norm);
    return d0_nn_batch_norm(x, *x, name.chars, NULL);
}

static d0_status add_block(d0_node **x, const char *prefix, int64_t channels, int64_t stride)
{
    d0_node *shortcut = *x;
    TRY(add_normed_conv(x, prefix, "conv1", "bn1", channels, 3, stride));
    TRY(d0_nn_relu(x, *x));
    TRY(add_normed_conv(x, prefix, "conv2", "bn2", channels, 3, 1));
    if (stride > 1)
        TRY(add_normed_conv(&shortcut, prefix, "downsample.0", "downsample.1", channels, 1,
                            stride));
    TRY(d0_nn_add(x, *x, shortcut));
    return d0_nn_relu(x, *x);
}

static d0_status add_resnet18(d0_node **x)
{
    TRY(add_normed_conv(x, "", "conv1", "bn1", 64, 7, 2));
    TRY(d0_nn_relu(x, *x));
    TRY(d0_nn_max_pool2d(x, *x, d0_square_window(3, 2, 1)));
    for (int stage = 0; stage < 4; stage++) {
        for (int block = 0; block < 2; block++) {
            layer_name prefix;
            (void)snprintf(prefix.chars, sizeof prefix.chars, "layer%d.%d.", stage + 1, block);
            TRY(add_block(x, prefix.chars, 64 << stage, stage > 0 && block == 0 ? 2 : 1));
        }
    }
    TRY(d0_nn_avg_pool2d(x, *x, d0_square_window(0, 0, 0)));
    TRY(d0_nn_flatten(x, *x));
    return d0_nn_linear(x, *x, "fc", CLASS_COUNT, NULL);
}

/* In (0, 1], by SplitMix64. */
static double draw_uniform(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15U;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9U;
    z = (z ^ (z >> 27)) * 0x94d049bb133111ebU;
    return (double)(((z ^ (z >> 31)) >> 11) + 1) * 0x1p-53;
}

/* Normal, with a variance of 2 over the fan-out. */
static d0_status write_kaiming(d0_model *model, const d0_tensor_info *filter, uint64_t *state)
{
    const double turn = 2 * acos(-1);
    const int64_t *dims = filter->shape.dims;
    const int64_t fan_out = dims[0] * dims[2] * dims[3];
    const size_t count = (size_t)(fan_out * dims[1]);
    float *values = malloc((count + 1) * sizeof *values);
    if (!values)
        return d0_error_set(D0_ERR_MEMORY, "out of memory");
    for (size_t i = 0; i < count; i += 2) {
        const double radius = sqrt(-4 * log(draw_uniform(state)) / (double)fan_out);
        const double angle = turn * draw_uniform(state);
        values[i] = (float)(radius * cos(angle));
        values[i + 1] = (float)(radius * sin(angle));
    }
    const d0_status status = d0_model_write(model, filter->name, values, count * sizeof *values);
    free(values);
    return status;
}

static d0_status write_kaiming_filters(d0_model *model, uint64_t seed)
{
    for (int64_t tensor = 0; tensor < d0_model_tensor_count(model); tensor++) {
        d0_tensor_info info = D0_INIT(d0_tensor_info);
        TRY(d0_model_describe(&info, model, tensor));
        if (info.shape.rank == 4)
            TRY(write_kaiming(model, &info, &seed));
    }
    return D0_OK;
}

/* ---- Either ---- */

const network *network_named(const char *name)
{
    static const network networks[] = {{"convnet", 1024, add_convnet, false, false},
                                       {"resnet18", 256, add_resnet18, true, true}};
    for (size_t i = 0; i < sizeof networks / sizeof *networks; i++)
        if (strcmp(networks[i].name, name) == 0)
            return &networks[i];
    return NULL;
}

static d0_status add_nodes(d0_node **logits, d0_node **loss, d0_graph *graph, const network *kind)
{
    d0_node *labels = NULL;
    TRY(d0_nn_input(logits, graph, "images", D0_F32,
                    D0_SHAPE(IMAGE_CHANNELS, IMAGE_SIDE, IMAGE_SIDE)));
    TRY(d0_nn_input(&labels, graph, "labels", D0_I64, D0_SCALAR));
    TRY(kind->add_layers(logits));
    return d0_nn_cross_entropy(loss, *logits, labels);
}

d0_status network_create(d0_model **model, d0_runtime *runtime, const network *kind, uint64_t seed,
                         int64_t grain)
{
    d0_model_options options = D0_INIT(d0_model_options);
    options.seed = seed;
    options.grain = grain;
    d0_graph *graph = NULL;
    d0_node *logits = NULL, *loss = NULL;
    *model = NULL;
    TRY(d0_graph_create(&graph));
    d0_status status = add_nodes(&logits, &loss, graph, kind);
    if (!status)
        status = d0_model_create(model, runtime, logits, loss, &options);
    d0_graph_free(&graph);
    if (!status && kind->has_kaiming_filters)
        status = write_kaiming_filters(*model, seed);
    if (status)
        d0_model_free(model);
    return status;
}
