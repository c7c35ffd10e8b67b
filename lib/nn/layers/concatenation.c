/* A row of the whole is some lines, each of which is a line of every part, side by side. */
#include "../layer.h"

extern const char d0n_cl_nn_copy_lines[];

static const char *const PART_NAMES[] = {"a", "b", "c", "d", "e", "f", "g", "h"};
_Static_assert(COUNT_OF(PART_NAMES) == MOST_INPUTS, "each input needs a name");

/* ---- Passes ---- */

typedef struct strided {
    piece_array array;
    int64_t stride;
} strided;

static d0_status copy_lines(const d0_piece *piece, strided to, strided from, int64_t lines)
{
    enum { CPU_SHARE = 16384, GPU_GROUP = 256, GPU_SHARE = 4 * GPU_GROUP };
    const bool on_gpu = piece->kernel_shape == D0_KERNEL_SHAPE_GPU;
    const int64_t length = smaller(to.stride, from.stride), total = lines * length;
    const int64_t share = on_gpu ? GPU_SHARE : CPU_SHARE;
    const d0_piece_kernel kernel = {sizeof kernel, d0n_cl_nn_copy_lines, NULL, "copy_lines",
                                    on_gpu ? GPU_GROUP : 1};
    return d0_piece_enqueue(piece, &kernel, divide_up(total, share),
                            PIECE_VALUES(VALUE(to.array.buffer), VALUE(to.array.offset),
                                         VALUE(to.stride), VALUE(from.array.buffer),
                                         VALUE(from.array.offset), VALUE(from.stride),
                                         VALUE(length), VALUE(total), VALUE(share)));
}

static d0_status copy_parts(void *context, const d0_piece *piece)
{
    const d0_node *node = context;
    const int64_t lines = *(const int64_t *)node->settings;
    int32_t present = 0, joins = 0;
    strided whole = {.stride = node->elements / lines};
    TRY(d0_piece_scalar(&present, sizeof present, piece, "present"));
    TRY(d0_piece_scalar(&joins, sizeof joins, piece, "joins"));
    TRY(d0a_piece_array(&whole.array, piece, "whole"));
    for (int i = 0; i < node->input_count; i++) {
        strided part = {.stride = node->inputs[i]->elements / lines};
        if (present >> i & 1) {
            TRY(d0a_piece_array(&part.array, piece, PART_NAMES[i]));
            TRY(copy_lines(piece, joins ? whole : part, joins ? part : whole, piece->rows * lines));
        }
        whole.array.offset += part.stride;
    }
    return D0_OK;
}

/* Parts that are NULL are left out. */
static d0_status launch(const layer_run *run, d0_array *whole, d0_array *const *parts, bool joins)
{
    d0_arg args[MOST_INPUTS + 3];
    size_t count = 0;
    int32_t present = 0;
    for (int i = 0; i < run->node->input_count; i++)
        if (parts[i]) {
            present |= 1 << i;
            args[count++] =
                joins ? d0_in(PART_NAMES[i], parts[i]) : d0_out(PART_NAMES[i], parts[i]);
        }
    args[count++] = joins ? d0_out("whole", whole) : d0_in("whole", whole);
    args[count++] = d0_i32("present", present);
    args[count++] = d0_i32("joins", joins);
    return d0n_launch_function(run, copy_parts, d0_args_of(args, count));
}

static d0_status forward(const layer_run *run)
{
    return launch(run, run->output, run->inputs, true);
}

static d0_status backward(const layer_run *run)
{
    return launch(run, run->output_gradient, run->input_gradients, false);
}

static const layer_kind CONCATENATION = {
    .name = "concatenate", .forward = forward, .backward = backward};

/* ---- Adding it ---- */

static d0_status check_part(const d0_node *part, const d0_node *first, int axis)
{
    TRY(d0n_check_input(part, CONCATENATION.name, -1));
    if (part->graph != first->graph)
        return FAIL(D0_ERR_ARGUMENT, "concatenate: '%s' and '%s' are of different graphs",
                    first->name, part->name);
    d0_shape matched = part->shape;
    matched.dims[axis] = first->shape.dims[axis];
    if (!d0a_shapes_equal(matched, first->shape) || !part->lengths != !first->lengths)
        return FAIL(D0_ERR_SHAPE,
                    "concatenate: '%s' gives the shape %s, and '%s' gives %s, but they may differ "
                    "along axis %d of a row or an entry alone",
                    first->name, d0a_shape_text(d0_node_shape(first)).chars, part->name,
                    d0a_shape_text(d0_node_shape(part)).chars, axis);
    return D0_OK;
}

static d0_shape joined_shape(d0_node *const *parts, size_t count, int axis)
{
    d0_shape shape = parts[0]->shape;
    for (size_t i = 1; i < count; i++)
        shape.dims[axis] += parts[i]->shape.dims[axis];
    return shape;
}

static d0_status add_joint(d0_node **y, d0_node *const *parts, int count, int axis, layout order)
{
    const d0_shape shape = joined_shape(parts, (size_t)count, axis);
    /* The product of the axes that lie outside `axis`. */
    const int end = order == CHANNELS_LAST && axis == 0 ? shape.rank : axis;
    int64_t lines = 1;
    for (int outer = order == CHANNELS_LAST ? 1 : 0; outer < end; outer++)
        lines *= shape.dims[outer];
    return d0n_add_layer(y, &(layer_spec){.kind = &CONCATENATION,
                                          .inputs = parts,
                                          .input_count = count,
                                          .order = order,
                                          .shape = shape,
                                          .settings = &lines,
                                          .settings_bytes = sizeof lines});
}

/* More parts than a node takes are joined as a tree, which copies each value only a few times. */
static d0_status add_tree(d0_node **y, d0_node *const *parts, size_t count, int axis, layout order)
{
    if (count == 1) {
        *y = parts[0];
        return D0_OK;
    }
    d0_node *branches[MOST_INPUTS];
    int made = 0;
    size_t each = 1;
    while (each * MOST_INPUTS < count)
        each *= MOST_INPUTS;
    for (size_t first = 0; first < count; first += each)
        TRY(add_tree(&branches[made++], parts + first, count - first < each ? count - first : each,
                     axis, order));
    return add_joint(y, branches, made, axis, order);
}

d0_status d0_nn_concatenate(d0_node **y, d0_node *const *parts, size_t count, int axis)
{
    REQUIRE(y);
    REQUIRE(parts);
    if (count == 0)
        return FAIL(D0_ERR_ARGUMENT, "concatenate needs at least one part");
    TRY(d0n_check_input(parts[0], CONCATENATION.name, -1));
    const int rank = parts[0]->shape.rank;
    if (axis < -rank || axis >= rank)
        return FAIL(D0_ERR_SHAPE, "concatenate: '%s' has %s of the shape %s, without an axis %d",
                    parts[0]->name, parts[0]->lengths ? "entries" : "rows",
                    d0a_shape_text(parts[0]->shape).chars, axis);
    axis += axis < 0 ? rank : 0;
    layout order = PLAIN;
    for (size_t i = 0; i < count; i++) {
        TRY(check_part(parts[i], parts[0], axis));
        order = parts[i]->order == PLAIN ? order : parts[i]->order;
    }
    int64_t elements = 0;
    TRY(d0n_count_elements(&elements, joined_shape(parts, count, axis), CONCATENATION.name));
    d0_graph *graph = parts[0]->graph;
    const int nodes = d0n_node_count(graph);
    const d0_status status = add_tree(y, parts, count, axis, order);
    if (status != D0_OK)
        d0n_graph_cut_back(graph, nodes, d0n_tensor_count(graph));
    return status;
}
