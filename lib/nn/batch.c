/* Whether a batch suits a model. */
#include "pass.h"

d0_batch d0_batch_of(const d0_feed *feeds, size_t count)
{
    return (d0_batch){feeds, count};
}

d0_status d0n_check_mode(d0_mode mode)
{
    if (mode < D0_TRAINING || mode > D0_INFERENCE)
        return FAIL(D0_ERR_ARGUMENT, "%d is no mode", (int)mode);
    return D0_OK;
}

d0_array *d0n_find_feed(d0_batch batch, const char *name)
{
    for (size_t i = 0; i < batch.count; i++)
        if (strcmp(batch.feeds[i].name, name) == 0)
            return batch.feeds[i].array;
    return NULL;
}

const d0_node *d0n_missing_input(const d0_model *model, d0_batch batch)
{
    FOR_NODES (state, model->pass)
        if (is_input(state->node) && !d0n_find_feed(batch, state->node->name))
            return state->node;
    return NULL;
}

static bool has_rows_of(d0_shape shape, const d0_node *node)
{
    if (shape.rank == 0)
        return false;
    d0_shape row = without_first_axis(shape);
    if (starts_ragged(row) != (node->lengths != NULL))
        return false;
    row = node->lengths ? without_first_axis(row) : row;
    return node->elements == 1 ? element_count(row) == 1 : d0a_shapes_equal(row, node->shape);
}

d0_status d0n_check_rows_of(const d0_array *array, const d0_model *model, const d0_node *node,
                            const char *what)
{
    const d0_type type = d0_array_type(array);
    const d0_shape shape = d0_array_shape(array);
    if (d0_array_runtime(array) != model->runtime)
        return FAIL(D0_ERR_ARGUMENT, "%s '%s' is of another runtime than the model", what,
                    node->name);
    if (node->type == D0_F32 ? type != D0_F32 : type == D0_F32 || type == D0_F64)
        return FAIL(D0_ERR_ARGUMENT, "%s '%s' is %s, but the model takes %s", what, node->name,
                    d0_type_name(type), node->type == D0_F32 ? "float32" : "integers");
    if (!has_rows_of(shape, node))
        return FAIL(D0_ERR_SHAPE, "%s '%s' has the shape %s, but the model takes rows of %s", what,
                    node->name, d0a_shape_text(shape).chars,
                    d0a_shape_text(d0_node_shape(node)).chars);
    return D0_OK;
}

d0_status d0n_check_feeds(d0_batch batch)
{
    if (batch.count > 0 && !batch.feeds)
        return FAIL(D0_ERR_ARGUMENT, "the batch's feeds are NULL");
    for (size_t i = 0; i < batch.count; i++) {
        const d0_feed *feed = &batch.feeds[i];
        if (!feed->name || !feed->array)
            return FAIL(D0_ERR_ARGUMENT, "feed %zu of the batch lacks a name or an array", i);
        if (d0n_find_feed(d0_batch_of(batch.feeds, i), feed->name))
            return FAIL(D0_ERR_ARGUMENT, "the batch has two feeds named '%s'", feed->name);
    }
    return D0_OK;
}

d0_status d0n_check_same_lengths(const d0_array *a, const char *a_name, const d0_array *b,
                                 const char *b_name)
{
    int64_t item = 0, lengths[2] = {0};
    TRY(d0n_compare_lengths(&item, lengths, a, b));
    if (item >= 0)
        return FAIL(D0_ERR_SHAPE,
                    "item %" PRId64 " has %" PRId64 " entries in '%s', but %" PRId64 " in '%s'",
                    item, lengths[0], a_name, lengths[1], b_name);
    return D0_OK;
}

/* Ragged inputs that meet entry by entry. */
static d0_status check_lengths(const d0_node *node, d0_batch batch)
{
    for (int i = 1; i < node->input_count && node->lengths && !node->kind->works_on_items; i++) {
        const char *own = node->lengths->name, *other = node->inputs[i]->lengths->name;
        const d0_array *a = d0n_find_feed(batch, own), *b = d0n_find_feed(batch, other);
        if (a && b && a != b)
            TRY(d0n_check_same_lengths(a, own, b, other));
    }
    return D0_OK;
}

d0_status d0n_check_batch(int64_t *rows, const d0_model *model, d0_batch batch, bool needs_loss)
{
    const d0_node *first = NULL;
    TRY(d0n_check_feeds(batch));
    if (needs_loss && !model->loss)
        return FAIL(D0_ERR_ARGUMENT, "the model has no loss");
    FOR_NODES (state, model->pass) {
        const d0_node *node = state->node;
        const d0_array *array = is_input(node) ? d0n_find_feed(batch, node->name) : NULL;
        if (!array && is_input(node) && (state->serves_output || needs_loss))
            return FAIL(D0_ERR_ARGUMENT, "the batch lacks the input '%s'", node->name);
        if (!array)
            continue;
        TRY(d0n_check_rows_of(array, model, node, "the input"));
        const int64_t own = d0_array_shape(array).dims[0];
        if (first && own != *rows)
            return FAIL(D0_ERR_SHAPE, "the input '%s' has %" PRId64 " rows, but '%s' has %" PRId64,
                        first->name, *rows, node->name, own);
        first = node;
        *rows = own;
    }
    FOR_NODES (state, model->pass)
        TRY(check_lengths(state->node, batch));
    return D0_OK;
}
