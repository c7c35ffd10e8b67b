/* Ragged nodes as dense ones of a fixed width, and the masks that go with those. */
#include "../pass.h"
#include "indices.h"

static d0_status check_width(int64_t width, const char *layer)
{
    if (width < 1 || width > MOST_ELEMENTS)
        return FAIL(D0_ERR_SHAPE, "%s: the width must be from 1 to %d, not %" PRId64, layer,
                    MOST_ELEMENTS, width);
    return D0_OK;
}

/* ---- Padding ---- */

static d0_status refuse_long_items(const layer_run *run)
{
    const int64_t width = run->node->shape.dims[0];
    if (d0_ragged_longest(run->inputs[0]) <= width)
        return D0_OK;
    const size_t bytes = (size_t)run->rows * sizeof(int64_t);
    int64_t *lengths = malloc(bytes);
    d0_status status =
        lengths ? d0_ragged_read_lengths(run->inputs[0], lengths, bytes) : FAIL_HOST_MEMORY();
    for (int64_t item = 0; item < run->rows && status == D0_OK; item++)
        if (lengths[item] > width)
            status = FAIL(D0_ERR_SHAPE,
                          "item %" PRId64 " of the batch has %" PRId64
                          " entries in '%s', but the width is %" PRId64,
                          run->first_row + item, lengths[item], run->node->inputs[0]->lengths->name,
                          width);
    free(lengths);
    return status;
}

static d0_status pad_forward(const layer_run *run)
{
    TRY(refuse_long_items(run));
    return d0n_launch(run->model, D0_TEAM_ROW,
                      "d0_for (j, d0_size(x)) y[j] = x[j];\n"
                      "d0_for (j, d0_size(y) - d0_size(x)) y[d0_size(x) + j] = 0;",
                      NULL, D0_ARGS(d0_in("x", run->inputs[0]), d0_out("y", run->output)));
}

static d0_status pad_backward(const layer_run *run)
{
    return d0n_launch(
        run->model, D0_TEAM_ROW, "d0_for (j, d0_size(d_x)) d_x[j] = d_y[j];", NULL,
        D0_ARGS(d0_in("d_y", run->output_gradient), d0_out("d_x", run->input_gradients[0])));
}

static const layer_kind PAD = {
    .name = "pad", .works_on_items = true, .forward = pad_forward, .backward = pad_backward};

static d0_status pad_mask_forward(const layer_run *run)
{
    TRY(refuse_long_items(run));
    d0_array *items = pool_of(run->model->pass, run->node->inputs[0])->like;
    return d0n_launch(run->model, D0_TEAM_ROW,
                      "d0_for (j, d0_size(y)) y[j] = j < d0_length(items);", NULL,
                      D0_ARGS(d0_in("items", items), d0_out("y", run->output)));
}

static const layer_kind PAD_MASK = {
    .name = "pad", .works_on_items = true, .has_no_gradient = true, .forward = pad_mask_forward};

static d0_status add_pad(d0_node **padded, d0_node **mask, d0_node *x, int64_t width)
{
    d0_node *values = NULL, *lengths = (d0_node *)x->lengths;
    TRY(d0n_add_layer(&values, &(layer_spec){.kind = &PAD,
                                             .inputs = &x,
                                             .input_count = 1,
                                             .shape = with_first_axis(width, x->shape)}));
    if (mask)
        TRY(d0n_add_layer(mask, &(layer_spec){.kind = &PAD_MASK,
                                              .inputs = &lengths,
                                              .input_count = 1,
                                              .shape = D0_SHAPE(width)}));
    *padded = values;
    return D0_OK;
}

d0_status d0_nn_pad(d0_node **padded, d0_node **mask, d0_node *x, int64_t width)
{
    REQUIRE(padded);
    TRY(d0n_check_input(x, PAD.name, -1));
    TRY(check_width(width, PAD.name));
    if (!x->lengths)
        return FAIL(D0_ERR_SHAPE, "pad takes a ragged node, but '%s' has the shape %s", x->name,
                    d0a_shape_text(x->shape).chars);
    const int nodes = d0n_node_count(x->graph);
    const d0_status status = add_pad(padded, mask, x, width);
    if (status != D0_OK)
        d0n_graph_cut_back(x->graph, nodes, d0n_tensor_count(x->graph));
    return status;
}

/* ---- Masks from lengths ---- */

static d0_status mask_forward(const layer_run *run)
{
    d0_array *lengths = NULL;
    TRY(d0n_take_indices(&lengths, run, 0, run->node->elements));
    return d0n_launch(run->model, D0_ELEMENT, "y = d0_position < entries;", NULL,
                      D0_ARGS(d0_in("entries", lengths), d0_out("y", run->output)));
}

static void describe_length(const d0_node *node, int64_t item, const char *value)
{
    d0_error_set(D0_ERR_VALUE,
                 "item %" PRId64
                 " of the batch has the length %s in '%s', but the mask takes 0 to %" PRId64,
                 item, value, node->inputs[0]->name, node->elements);
}

static const layer_kind MASK = {.name = "mask",
                                .has_no_gradient = true,
                                .forward = mask_forward,
                                .describe_fault = describe_length};

d0_status d0_nn_mask(d0_node **mask, d0_node *lengths, int64_t width)
{
    REQUIRE(lengths);
    TRY(check_width(width, MASK.name));
    if (lengths->type != D0_I64)
        return FAIL(D0_ERR_ARGUMENT, "mask: the lengths '%s' must be an input of D0_I64",
                    lengths->name);
    if (lengths->elements != 1)
        return FAIL(D0_ERR_SHAPE, "mask takes one length a row, but '%s' has the shape %s",
                    lengths->name, d0a_shape_text(d0_node_shape(lengths)).chars);
    return d0n_add_layer(
        mask, &(layer_spec){
                  .kind = &MASK, .inputs = &lengths, .input_count = 1, .shape = D0_SHAPE(width)});
}
