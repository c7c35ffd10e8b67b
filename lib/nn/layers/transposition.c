/* The layer that takes rows from one layout to the other. */
#include "../layer.h"

extern const char d0n_cl_nn_transposition[];

enum { TILE_SIDE = 32, TILE_ELEMENTS = TILE_SIDE * TILE_SIDE };

static d0_status turn_over(const d0_piece *piece, int32_t lines, int32_t columns)
{
    enum { CPU_SHARE = 16384, MOST_CPU_GROUPS = 1024, GPU_GROUP = 256, MOST_GPU_GROUPS = 1 << 20 };
    piece_array from, to;
    TRY(d0a_piece_array(&from, piece, "from"));
    TRY(d0a_piece_array(&to, piece, "to"));

    /* A thin matrix has long tiles. */
    const int32_t tile_lines = smaller(lines, TILE_ELEMENTS / smaller(columns, TILE_SIDE));
    const int32_t tile_columns = smaller(columns, TILE_ELEMENTS / tile_lines);
    const int64_t tiles =
        piece->rows * divide_up(lines, tile_lines) * divide_up(columns, tile_columns);

    const bool on_gpu = piece->kernel_shape == D0_KERNEL_SHAPE_GPU;
    const d0_piece_kernel kernel = {sizeof kernel, d0n_cl_nn_transposition, NULL, "turn_over",
                                    on_gpu ? GPU_GROUP : 1};
    const int64_t groups =
        on_gpu ? MOST_GPU_GROUPS
               : smaller(divide_up(piece->rows * lines * columns, CPU_SHARE), MOST_CPU_GROUPS);
    return d0_piece_enqueue(piece, &kernel, smaller(groups, tiles),
                            PIECE_VALUES(VALUE(to.buffer), VALUE(to.offset), VALUE(from.buffer),
                                         VALUE(from.offset), VALUE(tiles), VALUE(lines),
                                         VALUE(columns), VALUE(tile_lines), VALUE(tile_columns)));
}

static d0_status turn_forth(void *node, const d0_piece *piece)
{
    const transposition *matrix = ((const d0_node *)node)->settings;
    return turn_over(piece, matrix->lines, matrix->columns);
}

static d0_status turn_back(void *node, const d0_piece *piece)
{
    const transposition *matrix = ((const d0_node *)node)->settings;
    return turn_over(piece, matrix->columns, matrix->lines);
}

static d0_status forward(const layer_run *run)
{
    return d0n_launch_function(run, turn_forth,
                               D0_ARGS(d0_in("from", run->inputs[0]), d0_out("to", run->output)));
}

static d0_status backward(const layer_run *run)
{
    return d0n_launch_function(
        run, turn_back,
        D0_ARGS(d0_in("from", run->output_gradient), d0_out("to", run->input_gradients[0])));
}

const layer_kind d0n_transposition = {
    .name = "transposition", .forward = forward, .backward = backward};
