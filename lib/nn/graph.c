#include "layer.h"
#include "tensor.h"

#include <pthread.h>
#include <stdatomic.h>

struct d0_graph {
    atomic_int references;
    pthread_mutex_t lock;
    d0_node **nodes;
    int node_count;
    tensor_list tensors;
};

d0_status d0_graph_create(d0_graph **graph)
{
    REQUIRE(graph);
    *graph = calloc(1, sizeof **graph);
    if (!*graph)
        return FAIL_HOST_MEMORY();
    atomic_init(&(*graph)->references, 1);
    pthread_mutex_init(&(*graph)->lock, NULL);
    return D0_OK;
}

static void destroy_node(d0_node *self)
{
    free(self->settings);
    free(self->name);
    free(self);
}

void d0n_graph_cut_back(d0_graph *graph, int node_count, int tensor_count)
{
    while (graph->node_count > node_count) {
        d0_node *node = graph->nodes[--graph->node_count];
        if (node->kind && node->kind->free_settings)
            node->kind->free_settings(node->settings);
        destroy_node(node);
    }
    d0n_tensors_cut_back(&graph->tensors, tensor_count);
}

void d0n_graph_retain(d0_graph *graph)
{
    graph->references++;
}

void d0n_graph_release(d0_graph *graph)
{
    if (!graph || --graph->references > 0)
        return;
    d0n_graph_cut_back(graph, 0, 0);
    d0n_tensors_destroy(&graph->tensors);
    pthread_mutex_destroy(&graph->lock);
    free(graph->nodes);
    free(graph);
}

void d0_graph_free(d0_graph **graph)
{
    if (!graph)
        return;
    d0n_graph_release(*graph);
    *graph = NULL;
}

void d0n_graph_lock(d0_graph *graph)
{
    pthread_mutex_lock(&graph->lock);
}

void d0n_graph_unlock(d0_graph *graph)
{
    pthread_mutex_unlock(&graph->lock);
}

int d0n_node_count(const d0_graph *graph)
{
    return graph->node_count;
}

const d0_node *d0n_node_at(const d0_graph *graph, int index)
{
    return graph->nodes[index];
}

int d0n_tensor_count(const d0_graph *graph)
{
    return graph->tensors.count;
}

d0_shape d0_node_shape(const d0_node *node)
{
    if (!node)
        return D0_SCALAR;
    return node->lengths ? with_first_axis(D0_RAGGED, node->shape) : node->shape;
}

/* ---- Checks ---- */

d0_status d0n_count_elements(int64_t *elements, d0_shape shape, const char *name)
{
    if (shape.rank < 0 || shape.rank >= D0_MAX_RANK)
        return FAIL(D0_ERR_SHAPE, "'%s' needs a rank from 0 to %d", name, D0_MAX_RANK - 1);
    *elements = 1;
    for (int axis = 0; axis < shape.rank; axis++) {
        if (shape.dims[axis] < 1 || shape.dims[axis] > MOST_ELEMENTS / *elements)
            return FAIL(D0_ERR_SHAPE, "'%s' has the shape %s, but needs from 1 to %d elements",
                        name, d0a_shape_text(shape).chars, MOST_ELEMENTS);
        *elements *= shape.dims[axis];
    }
    return D0_OK;
}

d0_status d0n_check_input(const d0_node *x, const char *layer, int rank)
{
    if (!x)
        return FAIL(D0_ERR_ARGUMENT, "%s: its input is NULL", layer);
    if (x->type != D0_F32)
        return FAIL(D0_ERR_ARGUMENT, "%s takes floats, but '%s' holds integers", layer, x->name);
    if (rank >= 0 && x->shape.rank != rank)
        return FAIL(D0_ERR_SHAPE, "%s takes rows of rank %d, but '%s' gives the shape %s", layer,
                    rank, x->name, d0a_shape_text(x->shape).chars);
    return D0_OK;
}

d0_status d0n_layer_options(d0_layer_options *options, const d0_layer_options *given)
{
    TRY(read_sized(options, sizeof *options, given, "d0_layer_options"));
    if (options->flags & ~(uint64_t)(D0_NO_BIAS | D0_REUSE))
        return FAIL(D0_ERR_ARGUMENT, "the layer's flags, %#" PRIx64 ", have unknown ones",
                    options->flags);
    return D0_OK;
}

/* ---- Adding nodes ---- */

/* It is not in the graph yet, but has room there. */
static d0_status create_node(d0_node **created, d0_graph *graph, const char *name, d0_shape shape)
{
    int64_t elements = 0;
    TRY(d0n_count_elements(&elements, shape, name));
    d0_node **nodes = realloc(graph->nodes, (size_t)(graph->node_count + 1) * sizeof(d0_node *));
    if (nodes)
        graph->nodes = nodes;
    d0_node *self = calloc(1, sizeof *self);
    char *copy = strdup(name);
    if (!nodes || !self || !copy) {
        free(self);
        free(copy);
        return FAIL_HOST_MEMORY();
    }
    *self = (d0_node){.graph = graph,
                      .index = graph->node_count,
                      .name = copy,
                      .type = D0_F32,
                      .shape = d0_shape_of(shape.rank, shape.dims),
                      .elements = elements,
                      .holder = self};
    *created = self;
    return D0_OK;
}

static d0_node *join(d0_node *self)
{
    return self->graph->nodes[self->graph->node_count++] = self;
}

d0_status d0_nn_input(d0_node **x, d0_graph *graph, const char *name, d0_type type, d0_shape shape)
{
    REQUIRE(x);
    REQUIRE(graph);
    REQUIRE(name);
    if (type != D0_F32 && type != D0_I64)
        return FAIL(D0_ERR_ARGUMENT, "the input '%s' must be D0_F32, or D0_I64 for integers", name);
    for (int i = 0; i < graph->node_count; i++)
        if (is_input(graph->nodes[i]) && strcmp(graph->nodes[i]->name, name) == 0)
            return FAIL(D0_ERR_ARGUMENT, "the graph has an input '%s' already", name);
    d0_node *self = NULL;
    const bool is_ragged = starts_ragged(shape);
    TRY(create_node(&self, graph, name, is_ragged ? without_first_axis(shape) : shape));
    self->type = type;
    self->lengths = is_ragged ? self : NULL;
    *x = join(self);
    return D0_OK;
}

d0_status d0n_add_view(d0_node **y, d0_node *x, d0_shape shape)
{
    d0_node *self = NULL;
    TRY(d0n_rearranged(&x, x, PLAIN));
    TRY(create_node(&self, x->graph, x->name, shape));
    self->type = x->type;
    self->holder = x->holder;
    self->lengths = x->lengths;
    *y = join(self);
    return D0_OK;
}

static bool has_two_layouts(d0_shape shape)
{
    return row_count(shape) > 1 && row_elements(shape) > 1;
}

static d0_status fill_node(d0_node *self, const layer_spec *spec, d0_node *const *inputs)
{
    self->kind = spec->kind;
    self->lengths = spec->kind->works_on_items || !inputs ? spec->lengths : inputs[0]->lengths;
    if (self->lengths && self->shape.rank > D0_MAX_RANK - 2)
        return FAIL(D0_ERR_SHAPE, "%s: an entry has up to %d axes", self->name, D0_MAX_RANK - 2);
    self->order = has_two_layouts(self->shape) ? spec->order : PLAIN;
    for (; inputs && self->input_count < spec->input_count; self->input_count++)
        self->inputs[self->input_count] = inputs[self->input_count];
    if (spec->settings_bytes > 0) {
        self->settings = malloc(spec->settings_bytes);
        if (!self->settings)
            return FAIL_HOST_MEMORY();
        memcpy(self->settings, spec->settings, spec->settings_bytes);
        self->settings_bytes = spec->settings_bytes;
    }
    const d0_status status = d0n_tensors_assign(self, &self->graph->tensors, spec);
    return status == D0_OK ? D0_OK : d0a_error_prefix(status, self->name);
}

static const char *name_of(const layer_spec *spec)
{
    return spec->name && *spec->name ? spec->name : spec->kind->name;
}

static d0_status add_node(d0_node **y, d0_graph *graph, const layer_spec *spec,
                          d0_node *const *inputs)
{
    d0_node *self = NULL;
    TRY(create_node(&self, graph, name_of(spec), spec->shape));
    const d0_status status = fill_node(self, spec, inputs);
    if (status == D0_OK)
        *y = join(self);
    else
        destroy_node(self);
    return status;
}

d0_status d0n_rearranged(d0_node **y, d0_node *x, layout order)
{
    const d0_graph *graph = x->graph;
    if (x->order == order || !has_two_layouts(x->shape)) {
        *y = x;
        return D0_OK;
    }
    TRY(d0n_check_input(x, "a layer on images", -1));
    for (int i = x->index + 1; i < graph->node_count; i++)
        if (graph->nodes[i]->kind == &d0n_transposition && graph->nodes[i]->inputs[0] == x) {
            *y = graph->nodes[i];
            return D0_OK;
        }
    const int64_t channels = x->shape.dims[0], positions = row_elements(x->shape);
    const transposition turn = order == CHANNELS_LAST ? (transposition){channels, positions}
                                                      : (transposition){positions, channels};
    const layer_spec spec = {.kind = &d0n_transposition,
                             .name = x->name,
                             .input_count = 1,
                             .order = order,
                             .shape = x->shape,
                             .settings = &turn,
                             .settings_bytes = sizeof turn};
    return add_node(y, x->graph, &spec, &x);
}

/* On failure the transpositions go too, since a node's index keys its random numbers. */
static d0_status add_with_transpositions(d0_node **y, const layer_spec *spec)
{
    d0_graph *graph = spec->inputs[0]->graph;
    const int earlier = graph->node_count;
    d0_node *inputs[MOST_INPUTS] = {0};
    d0_status status = D0_OK;
    for (int i = 0; status == D0_OK && i < spec->input_count; i++)
        status = d0n_rearranged(&inputs[i], spec->inputs[i], spec->order);
    if (status == D0_OK)
        status = add_node(y, graph, spec, inputs);
    while (status != D0_OK && graph->node_count > earlier)
        destroy_node(graph->nodes[--graph->node_count]);
    return status;
}

d0_status d0n_add_layer(d0_node **y, const layer_spec *spec)
{
    const char *name = name_of(spec);
    if (!y)
        return FAIL(D0_ERR_ARGUMENT, "%s: the pointer for its output is NULL", name);
    if (spec->tensor_count > 0 && !spec->name)
        return FAIL(D0_ERR_ARGUMENT, "%s: a layer with tensors needs a name", name);
    if (spec->input_count < 1 || spec->input_count > MOST_INPUTS ||
        spec->tensor_count > MOST_TENSORS)
        return FAIL(D0_ERR_ARGUMENT, "%s: a layer has 1 to %d inputs, and up to %d tensors", name,
                    MOST_INPUTS, MOST_TENSORS);
    for (int i = 0; i < spec->input_count; i++) {
        if (spec->inputs[i]->graph != spec->inputs[0]->graph)
            return FAIL(D0_ERR_ARGUMENT, "%s: '%s' and '%s' are of different graphs", name,
                        spec->inputs[0]->name, spec->inputs[i]->name);
        if (!spec->kind->works_on_items && !spec->inputs[i]->lengths != !spec->inputs[0]->lengths)
            return FAIL(D0_ERR_SHAPE,
                        "%s: of '%s' and '%s', one is ragged and one is not; pool the one, or "
                        "repeat the other",
                        name, spec->inputs[0]->name, spec->inputs[i]->name);
    }
    return add_with_transpositions(y, spec);
}

d0_status d0n_add_source(d0_node **y, d0_graph *graph, const layer_spec *spec)
{
    return add_node(y, graph, spec, NULL);
}
