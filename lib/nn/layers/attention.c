/* Self-attention is three nodes: a linear layer that gives each entry its query, key and value, the
 * core, which alone sees items, and another linear layer. */
#include "../layer.h"

#include <math.h>

extern const char d0n_cl_nn_attention[], d0n_cl_nn_decay[];

/* A work-item holds a few of a head's vectors in private memory. */
enum { WIDEST_HEAD = 2048 };

enum { PROJECTIONS, MASK };

/* Row state, of two floats for each head of each entry. */
enum { SUMS, NOTES };

/* ---- The core, whose settings are its number of heads ---- */

#define FOR_TASKS(call)                                                                            \
    "d0_for (number, count_tasks(d0_size(y), heads)) {\n"                                          \
    "    const task self = task_at(number, d0_size(y), heads, projections, MASK);\n"               \
    "    " call ";\n"                                                                              \
    "}\n"

static int64_t last_extent(const d0_node *node)
{
    return node->shape.dims[node->shape.rank - 1];
}

static int64_t heads_of(const d0_node *node)
{
    return *(const int64_t *)node->settings;
}

static int64_t head_width(const d0_node *node)
{
    return last_extent(node) / heads_of(node);
}

static d0_status find_state(d0_array **state, const layer_run *run, int slot)
{
    return d0n_row_state(state, run, slot, D0_F32, 2 * run->node->elements / head_width(run->node));
}

static d0_status launch(const layer_run *run, const char *code, d0_args own)
{
    enum { MOST_ARGS = 9 };
    const int64_t width = head_width(run->node);
    const bool has_mask = run->node->input_count > MASK;
    d0_arg all[MOST_ARGS];
    size_t count = own.count;
    memcpy(all, own.items, count * sizeof *all);
    all[count++] = d0_in("projections", run->inputs[PROJECTIONS]);
    all[count++] = d0_i64("heads", heads_of(run->node));
    all[count++] = d0_f32("scale", (float)(1 / sqrt((double)width)));
    if (has_mask)
        all[count++] = d0_in("mask", run->inputs[MASK]);
    char *helpers = d0a_format(
        "#define WIDTH %" PRId64 "\n#define MASK %s\n#define LANES (D0_GROUP == 1 ? 8 : 1)\n%s%s",
        width, has_mask ? "mask" : "0", d0n_cl_nn_decay, d0n_cl_nn_attention);
    if (!helpers)
        return FAIL_HOST_MEMORY();
    const d0_status status =
        d0n_launch(run->model, D0_TEAM_ROW, code, helpers, d0_args_of(all, count));
    free(helpers);
    return status;
}

static d0_status forward(const layer_run *run)
{
    d0_array *sums = NULL;
    TRY(find_state(&sums, run, SUMS));
    return launch(run, FOR_TASKS("attend(&self, scale, y, sums)"),
                  D0_ARGS(d0_out("y", run->output), d0_out("sums", sums)));
}

static d0_status backward(const layer_run *run)
{
    const float zero = 0;
    d0_array *sums = NULL, *notes = NULL;
    if (run->input_gradients[MASK])
        TRY(d0_array_fill(run->input_gradients[MASK], &zero));
    TRY(find_state(&sums, run, SUMS));
    TRY(find_state(&notes, run, NOTES));
    return launch(run,
                  FOR_TASKS("back_to_queries(&self, scale, y, sums, d_y, notes, d_projections)")
                      FOR_TASKS("back_to_keys(&self, scale, sums, d_y, notes, d_projections)"),
                  D0_ARGS(d0_in("y", run->output), d0_in("sums", sums),
                          d0_in("d_y", run->output_gradient), d0_out("notes", notes),
                          d0_out("d_projections", run->input_gradients[PROJECTIONS])));
}

static const layer_kind core = {.name = "attention",
                                .keeps_inputs = true,
                                .keeps_output = true,
                                .works_on_items = true,
                                .forward = forward,
                                .backward = backward};

/* ---- The layer ---- */

static d0_status check_items(const d0_node *x, const d0_node *mask, const char *name)
{
    TRY(d0n_check_input(x, name, -1));
    if (d0_node_shape(x).rank != 2)
        return FAIL(D0_ERR_SHAPE,
                    "%s: attention takes items of the shape (entries, features), but '%s' gives %s",
                    name, x->name, d0a_shape_text(d0_node_shape(x)).chars);
    if (!mask)
        return D0_OK;
    if (x->lengths)
        return FAIL(D0_ERR_ARGUMENT, "%s: '%s' is ragged, so it takes no mask", name, x->name);
    TRY(d0n_check_input(mask, name, -1));
    if (!d0a_shapes_equal(d0_node_shape(mask), D0_SHAPE(x->shape.dims[0])))
        return FAIL(
            D0_ERR_SHAPE, "%s: the mask '%s' has the shape %s, but '%s' has %" PRId64 " entries",
            name, mask->name, d0a_shape_text(d0_node_shape(mask)).chars, x->name, x->shape.dims[0]);
    return D0_OK;
}

static d0_status check_heads(int64_t features, int64_t heads, const char *name)
{
    if (heads < 1 || features % heads != 0)
        return FAIL(D0_ERR_SHAPE,
                    "%s: %" PRId64 " features cannot be divided among %" PRId64 " heads", name,
                    features, heads);
    if (features / heads > WIDEST_HEAD)
        return FAIL(D0_ERR_SHAPE, "%s: a head has up to %d features, not %" PRId64, name,
                    WIDEST_HEAD, features / heads);
    return D0_OK;
}

static d0_status add_nodes(d0_node **y, d0_node *x, d0_node *mask, const char *name, int64_t heads,
                           const d0_layer_options *options)
{
    const int64_t features = last_extent(x);
    const double xavier = sqrt(6 / (double)(features + 3 * features));
    const double bound = 1 / sqrt((double)features);
    const tensor_spec in[] = {
        {.suffix = "in_proj_weight",
         .shape = D0_SHAPE(3 * features, features),
         .low = -xavier,
         .high = xavier},
        {.suffix = "in_proj_bias", .shape = D0_SHAPE(3 * features)},
    };
    const tensor_spec out[] = {
        {.suffix = "out_proj.weight",
         .shape = D0_SHAPE(features, features),
         .low = -bound,
         .high = bound},
        {.suffix = "out_proj.bias", .shape = D0_SHAPE(features)},
    };
    d0_node *inputs[] = {[PROJECTIONS] = NULL, [MASK] = mask}, *mixtures = NULL;
    TRY(d0n_add_linear(&inputs[PROJECTIONS], x, name, in, options));
    TRY(d0n_add_layer(&mixtures, &(layer_spec){.kind = &core,
                                               .name = name,
                                               .inputs = inputs,
                                               .input_count = mask ? 2 : 1,
                                               .shape = x->shape,
                                               .lengths = x->lengths,
                                               .settings = &heads,
                                               .settings_bytes = sizeof heads}));
    return d0n_add_linear(y, mixtures, name, out, options);
}

d0_status d0_nn_attention(d0_node **y, d0_node *x, d0_node *mask, const char *name, int64_t heads,
                          const d0_layer_options *options)
{
    REQUIRE(y);
    REQUIRE(name);
    d0_layer_options chosen;
    TRY(check_items(x, mask, name));
    TRY(check_heads(last_extent(x), heads, name));
    TRY(d0n_layer_options(&chosen, options));
    if (chosen.weight)
        return FAIL(D0_ERR_ARGUMENT,
                    "%s: attention has two weights, so it cannot be tied to '%s'; share the whole "
                    "layer by D0_REUSE",
                    name, chosen.weight);
    const int nodes = d0n_node_count(x->graph), tensors = d0n_tensor_count(x->graph);
    const d0_status status = add_nodes(y, x, mask, name, heads, &chosen);
    if (status != D0_OK)
        d0n_graph_cut_back(x->graph, nodes, tensors);
    return status;
}
