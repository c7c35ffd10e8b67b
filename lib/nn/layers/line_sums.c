/* Sums over lines, as a tree whose form follows from the number of lines in a grain. */
#include "line_sums.h"

#include <stdio.h>

extern const char d0n_cl_nn_line_sums[];

/* The terms of one running sum, and so the factor by which a level of the tree shrinks. */
enum { BANDS = 32 };

/* The sums that one work-group makes. */
enum { CPU_CELLS = 512, GPU_CELLS = 64 };

typedef struct level {
    int32_t term;
    piece_array x, weights, center, scale;
    int64_t grains, lines, width; /* the lines are those of one grain */
} level;

static d0_status enqueue_level(const d0_piece *piece, const level *from, piece_array sums)
{
    const bool is_gpu = piece->kernel_shape == D0_KERNEL_SHAPE_GPU;
    const int cells_a_group = is_gpu ? GPU_CELLS : CPU_CELLS;
    char definitions[32];
    (void)snprintf(definitions, sizeof definitions, "#define CELLS %d\n", cells_a_group);
    d0_piece_kernel kernel = D0_INIT(d0_piece_kernel);
    kernel.source = d0n_cl_nn_line_sums;
    kernel.definitions = definitions;
    kernel.name = "sum_bands";
    kernel.group_size = is_gpu ? GPU_CELLS : 1;

    const int64_t length = from->lines * from->width;
    const int64_t span = divide_up(from->lines, BANDS) * from->width;
    const int64_t cells = from->grains * span;
    return d0_piece_enqueue(
        piece, &kernel, divide_up(cells, cells_a_group),
        PIECE_VALUES(
            VALUE(sums.buffer), VALUE(sums.offset), VALUE(from->x.buffer), VALUE(from->x.offset),
            VALUE(from->weights.buffer), VALUE(from->weights.offset), VALUE(from->center.buffer),
            VALUE(from->center.offset), VALUE(from->scale.buffer), VALUE(from->scale.offset),
            VALUE(from->term), VALUE(cells), VALUE(length), VALUE(span), VALUE(from->width)));
}

/* The levels between the lines and the sums lie in `scratch`, one after the other. */
static d0_status enqueue_tree(const d0_piece *piece, level from, piece_array scratch,
                              piece_array sums)
{
    while (from.lines > BANDS) {
        TRY(enqueue_level(piece, &from, scratch));
        from.term = VALUES;
        from.x = scratch;
        from.lines = divide_up(from.lines, BANDS);
        scratch.offset += from.grains * from.lines * from.width;
    }
    return enqueue_level(piece, &from, sums);
}

static int64_t scratch_lines(int64_t lines_a_grain)
{
    int64_t total = 0;
    for (int64_t lines = lines_a_grain; lines > BANDS; total += lines)
        lines = divide_up(lines, BANDS);
    return total;
}

static d0_status find_terms(level *from, const d0_piece *piece)
{
    TRY(d0_piece_scalar(&from->term, sizeof from->term, piece, "term"));
    TRY(d0_piece_scalar(&from->width, sizeof from->width, piece, "width"));
    TRY(d0a_piece_array(&from->x, piece, "x"));
    from->weights = from->center = from->scale = from->x; /* for those that are not read */
    if (from->term != VALUES)
        TRY(d0a_piece_array(&from->center, piece, "center"));
    if (from->term == WEIGHTED_DEVIATIONS) {
        TRY(d0a_piece_array(&from->weights, piece, "weights"));
        TRY(d0a_piece_array(&from->scale, piece, "scale"));
    }
    return D0_OK;
}

static d0_status sum_piece(void *context, const d0_piece *piece)
{
    (void)context;
    level from;
    piece_array scratch, sums;
    int64_t lines_a_row;
    TRY(find_terms(&from, piece));
    TRY(d0_piece_scalar(&lines_a_row, sizeof lines_a_row, piece, "lines"));
    TRY(d0a_piece_array(&scratch, piece, "levels"));
    TRY(d0a_piece_array(&sums, piece, "sums"));

    const int64_t given_grain = d0n_piece_grain(piece);
    const int64_t grain = given_grain ? smaller(given_grain, piece->rows) : piece->rows;
    from.grains = piece->rows / grain;
    from.lines = grain * lines_a_row;
    TRY(enqueue_tree(piece, from, scratch, sums));
    if (piece->rows % grain == 0)
        return D0_OK;

    from.x.offset += from.grains * from.lines * from.width;
    from.weights.offset += from.grains * from.lines * from.width;
    sums.offset += from.grains * from.width;
    from.grains = 1;
    from.lines = piece->rows % grain * lines_a_row;
    return enqueue_tree(piece, from, scratch, sums);
}

enum { MOST_ARGS = 8 };

static d0_args args_for(d0_arg items[MOST_ARGS], const layer_run *run, line_terms terms,
                        int64_t width)
{
    const int64_t lines_a_row = row_elements(d0_array_shape(terms.x)) / width;
    const int64_t grain = grain_of_sums(run) ? smaller(grain_of_sums(run), run->rows) : run->rows;
    const int64_t scratch = run->rows / grain * scratch_lines(grain * lines_a_row) * width;
    size_t count = 0;
    items[count++] = d0_in("x", terms.x);
    items[count++] = d0_i32("term", (int32_t)terms.term);
    items[count++] = d0_i64("width", width);
    items[count++] = d0_i64("lines", lines_a_row);
    items[count++] = d0_scratch("levels", D0_F32, scratch);
    if (terms.term != VALUES)
        items[count++] = d0_shared("center", terms.center);
    if (terms.term == WEIGHTED_DEVIATIONS) {
        items[count++] = d0_in("weights", terms.weights);
        items[count++] = d0_shared("scale", terms.scale);
    }
    return d0_args_of(items, count);
}

d0_status d0n_sum_terms(const layer_run *run, d0_array *total, line_terms terms)
{
    d0_arg items[MOST_ARGS];
    const int64_t width = element_count(d0_array_shape(total));
    return d0n_launch_sums(run, total, sum_piece, args_for(items, run, terms, width));
}

d0_status d0n_sum_terms_as_gradient(const layer_run *run, int tensor, line_terms terms)
{
    d0_arg items[MOST_ARGS];
    const int64_t width = run->node->tensors[tensor]->elements;
    return d0n_launch_gradient(run, tensor, sum_piece, args_for(items, run, terms, width));
}

d0_status d0n_launch_line_sums(const layer_run *run, int tensor, d0_array *x)
{
    return d0n_sum_terms_as_gradient(run, tensor, (line_terms){.term = VALUES, .x = x});
}
