#include "indices.h"

extern const char d0n_cl_nn_embedding[];

static const int64_t *table_extents(const d0_node *node)
{
    return node->tensors[0]->spec.shape.dims;
}

/* An index of -1 was a fault. It gives NaN, since the output can be read before that is told. */
static d0_status forward(const layer_run *run)
{
    const int64_t features = table_extents(run->node)[1];
    d0_array *indices = NULL, *lines = NULL;
    TRY(d0n_take_indices(&indices, run, 0, table_extents(run->node)[0] - 1));
    TRY(d0_array_reshape(&lines, run->output,
                         D0_SHAPE(run->rows, run->node->inputs[0]->elements, features)));
    const d0_status status =
        d0n_launch(run->model, D0_ELEMENT,
                   "y = index < 0 ? NAN : table[index * features + d0_index(2)];", NULL,
                   D0_ARGS(d0_in("index", indices), d0_table("table", run->tensors[0]),
                           d0_i64("features", features), d0_out("y", lines)));
    d0_array_free(&lines);
    return status;
}

static d0_status add_by_index(void *context, const d0_piece *piece)
{
    /* Each group reads all of a grain's indices, so there are no more than a device can use. */
    enum { CPU_GROUPS = 32, GPU_GROUPS = 1024, GPU_GROUP = 64 };
    const d0_node *node = context;
    piece_array sums, lines, indices;
    TRY(d0a_piece_array(&sums, piece, "sums"));
    TRY(d0a_piece_array(&lines, piece, "d_y"));
    TRY(d0a_piece_array(&indices, piece, "indices"));

    const bool on_gpu = piece->kernel_shape == D0_KERNEL_SHAPE_GPU;
    const int64_t grain =
        d0n_piece_grain(piece) ? smaller(d0n_piece_grain(piece), piece->rows) : piece->rows;
    const int64_t grains = divide_up(piece->rows, grain);
    const int64_t total = piece->rows * node->inputs[0]->elements;
    const int64_t per_grain = grain * node->inputs[0]->elements;
    const int32_t count = (int32_t)table_extents(node)[0];
    const int32_t features = (int32_t)table_extents(node)[1];
    const int32_t span =
        (int32_t)divide_up(count, divide_up(on_gpu ? GPU_GROUPS : CPU_GROUPS, grains));
    const d0_piece_kernel kernel = {sizeof kernel, d0n_cl_nn_embedding, NULL, "add_by_index",
                                    on_gpu ? GPU_GROUP : 1};
    return d0_piece_enqueue(
        piece, &kernel, grains * divide_up(count, span),
        PIECE_VALUES(VALUE(sums.buffer), VALUE(sums.offset), VALUE(lines.buffer),
                     VALUE(lines.offset), VALUE(indices.buffer), VALUE(indices.offset),
                     VALUE(total), VALUE(per_grain), VALUE(count), VALUE(features), VALUE(span)));
}

static d0_status backward(const layer_run *run)
{
    d0_array *indices = NULL;
    TRY(d0n_taken_indices(&indices, run, 0));
    return d0n_launch_gradient(
        run, 0, add_by_index,
        D0_ARGS(d0_in("indices", indices), d0_in("d_y", run->output_gradient)));
}

static void describe_index(const d0_node *node, int64_t item, const char *value)
{
    d0_error_set(D0_ERR_VALUE,
                 "item %" PRId64
                 " of the batch has the index %s in '%s', but the embedding '%s' has 0 to %" PRId64,
                 item, value, node->inputs[0]->name, node->name, table_extents(node)[0] - 1);
}

static const layer_kind EMBEDDING = {.name = "embedding",
                                     .forward = forward,
                                     .backward = backward,
                                     .describe_fault = describe_index};

d0_status d0_nn_embedding(d0_node **y, d0_node *indices, const char *name, int64_t count,
                          int64_t features, const d0_layer_options *options)
{
    REQUIRE(indices);
    d0_layer_options settings;
    TRY(d0n_layer_options(&settings, options));
    if (indices->type != D0_I64)
        return FAIL(D0_ERR_ARGUMENT, "embedding: the indices '%s' must be an input of D0_I64",
                    indices->name);
    if (count < 1 || features < 1)
        return FAIL(D0_ERR_SHAPE,
                    "embedding: a table has at least 1 row and 1 feature, not %" PRId64
                    " and %" PRId64,
                    count, features);
    d0_shape shape = indices->shape;
    shape.dims[shape.rank++] = features;
    const tensor_spec weight = {
        .suffix = "weight", .shape = D0_SHAPE(count, features), .is_normal = true};
    return d0n_add_layer(y, &(layer_spec){.kind = &EMBEDDING,
                                          .name = name,
                                          .inputs = &indices,
                                          .input_count = 1,
                                          .shape = shape,
                                          .tensors = &weight,
                                          .tensor_count = 1,
                                          .reuses = settings.flags & D0_REUSE,
                                          .tied_weight = settings.weight});
}
