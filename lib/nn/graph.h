/* A graph's nodes and tensors, and how layers are added to it. Neither changes once it is added. */
#ifndef D0N_GRAPH_H
#define D0N_GRAPH_H

#include "addon.h"

#include <dim0/nn.h>

/* Of a row or a tensor, so that kernels can index either by an int. */
enum { MOST_ELEMENTS = INT32_MAX };

enum { MOST_INPUTS = 8, MOST_TENSORS = 8 };

/* How a row of the shape (C, ...) lies. With one channel or one position, the two are the same. */
typedef enum layout { PLAIN, CHANNELS_LAST } layout;

typedef enum tensor_role {
    PARAMETER,
    STATISTIC, /* float32, without a gradient */
    COUNTER,   /* one int64 */
} tensor_role;

typedef struct tensor_spec {
    const char *suffix; /* such as "weight" */
    tensor_role role;
    d0_shape shape;   /* PyTorch's */
    bool is_filter;   /* its shape is (O, I, H, W), and it lies as (H, W, I, O) */
    double low, high; /* it starts uniform between these */
    bool is_normal;   /* or else normal, with mean 0 and variance 1 */
} tensor_spec;

typedef struct tensor {
    int index;    /* in the graph */
    char **names; /* several if it is tied */
    int name_count;
    tensor_spec spec; /* without the suffix */
    int64_t elements;
} tensor;

struct d0_node {
    d0_graph *graph;
    int index;                     /* in the graph; above those of its inputs */
    const struct layer_kind *kind; /* NULL for an input or a view */
    char *name;                    /* for messages: the user's, or else the kind's */
    d0_type type;
    const d0_node *lengths; /* the ragged input whose lengths it has; NULL if it is dense */
    d0_shape shape;         /* of a row or an entry, as the user sees it */
    int64_t elements;
    layout order;
    const d0_node *holder; /* of its values: itself, unless it is a view */
    const d0_node *inputs[MOST_INPUTS];
    int input_count;
    const tensor *tensors[MOST_TENSORS];
    int tensor_count;
    void *settings; /* the kind's own */
    size_t settings_bytes;
};

static inline d0_shape with_first_axis(int64_t extent, d0_shape rest)
{
    d0_shape shape = {rest.rank + 1, {extent}};
    memcpy(shape.dims + 1, rest.dims, (size_t)rest.rank * sizeof *shape.dims);
    return shape;
}

static inline d0_shape without_first_axis(d0_shape shape)
{
    return d0_shape_of(shape.rank - 1, shape.dims + 1);
}

static inline bool starts_ragged(d0_shape shape)
{
    return shape.rank > 0 && shape.rank < D0_MAX_RANK && shape.dims[0] == D0_RAGGED;
}

static inline bool is_input(const d0_node *node)
{
    return !node->kind && node->holder == node;
}

typedef struct layer_spec {
    const struct layer_kind *kind;
    const char *name; /* NULL for a layer without tensors */
    d0_node *const *inputs;
    int input_count;
    layout order; /* of its output; inputs that lie otherwise are rearranged first */
    d0_shape shape;
    const d0_node *lengths; /* of its output, if the kind works on items; else the inputs' hold */
    const tensor_spec *tensors;
    int tensor_count;
    bool reuses;             /* D0_REUSE */
    const char *tied_weight; /* for its first tensor */
    /* Copied; once the layer is added, its kind frees what they point to. Ensembles compare their
     * bytes, so they have no padding. */
    const void *settings;
    size_t settings_bytes;
} layer_spec;

/* Checks the names and sizes, and that the inputs are of one graph. On failure nothing changes. */
d0_status d0n_add_layer(d0_node **y, const layer_spec *spec);

/* The same for a dense layer without inputs. */
d0_status d0n_add_source(d0_node **y, d0_graph *graph, const layer_spec *spec);

/* Refuses NULL, integers, and a rank other than `rank` unless that is -1. `layer` is for messages.
 */
d0_status d0n_check_input(const d0_node *x, const char *layer, int rank);

/* Reads `given` and refuses unknown flags. */
d0_status d0n_layer_options(d0_layer_options *options, const d0_layer_options *given);

/* `x`, or a node of its values in the other layout. */
d0_status d0n_rearranged(d0_node **y, d0_node *x, layout order);

/* A node of the same plain values in another shape. */
d0_status d0n_add_view(d0_node **y, d0_node *x, d0_shape shape);

/* Refuses extents below 1, and more than MOST_ELEMENTS. `name` is for messages. */
d0_status d0n_count_elements(int64_t *elements, d0_shape shape, const char *name);

/* Takes back all but the first nodes and tensors, for a call that fails after adding some. None of
 * those may have been tied to an earlier tensor. */
void d0n_graph_cut_back(d0_graph *graph, int node_count, int tensor_count);

/* Making a model may add nodes, and several threads may do that at once. */
void d0n_graph_lock(d0_graph *graph);
void d0n_graph_unlock(d0_graph *graph);

/* The context of a host function is a node, whose graph it keeps. */
void d0n_graph_retain(d0_graph *graph);
void d0n_graph_release(d0_graph *graph);

int d0n_node_count(const d0_graph *graph);
const d0_node *d0n_node_at(const d0_graph *graph, int index);
int d0n_tensor_count(const d0_graph *graph);

/* Copy a tensor's float32 values on the host, between the way it lies and PyTorch's. */
void d0n_to_pytorch(float *theirs, const float *ours, const tensor *self);
void d0n_from_pytorch(float *ours, const float *theirs, const tensor *self);

#endif
