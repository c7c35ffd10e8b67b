/* The squared norm of one image's gradient of a filter, without that gradient: the sum over pairs
 * of patches t and u of (patch t . patch u)(dy t . dy u). */
#include "patch_slices.h"

extern const char d0n_cl_nn_gram[];

/* Each image's lines, of `width` values, times their own transpose. */
static d0_product gram_product(const slicing *plan, slice part, int64_t width)
{
    const int64_t pixels = output_pixels(&plan->of->by);
    return (d0_product){.size = sizeof(d0_product),
                        .type = D0_F32,
                        .flags = D0_TRANSPOSE_B,
                        .m = pixels,
                        .n = pixels,
                        .k = width,
                        .batches = part.count / pixels,
                        .alpha = 1,
                        .batch_grain = plan->grain > 0};
}

static d0_status form_grams(const d0_piece *piece, const slicing *plan, slice part,
                            d0_piece_matrix lines, piece_array grams, int which)
{
    d0_product product = gram_product(plan, part, lines.row_stride);
    const int64_t size = product.m;
    lines.batch_stride = size * lines.row_stride;
    product.a = product.b = lines;
    product.c =
        (d0_piece_matrix){grams.buffer, grams.offset + which * size * size, size, 2 * size * size};
    return d0_piece_gemm(piece, &product);
}

static d0_status find_squares(void *node, const d0_piece *piece)
{
    enum { GPU_GROUP = 64 };
    const d0_piece_kernel join = {sizeof join, d0n_cl_nn_gram, NULL, "join_grams",
                                  piece->kernel_shape == D0_KERNEL_SHAPE_GPU ? GPU_GROUP : 1};
    slicing plan;
    piece_array grams, squares;
    TRY(d0n_piece_slices(&plan, node, piece));
    TRY(d0a_piece_array(&grams, piece, "grams"));
    TRY(d0a_piece_array(&squares, piece, "squares"));
    const int32_t size = output_pixels(&plan.of->by);
    for (slice part = d0n_first_slice(&plan); part.count > 0; part = d0n_next_slice(&plan, part)) {
        const int64_t squares_at = squares.offset + part.row;
        d0_piece_matrix patches, dy;
        TRY(d0n_cut_patches(&patches, piece, &plan, part));
        TRY(d0n_slice_lines(&dy, piece, &plan, part, "dy", plan.of->features));
        TRY(form_grams(piece, &plan, part, patches, grams, 0));
        TRY(form_grams(piece, &plan, part, dy, grams, 1));
        TRY(d0_piece_enqueue(piece, &join, part.count / size,
                             PIECE_VALUES(VALUE(squares.buffer), VALUE(squares_at),
                                          VALUE(grams.buffer), VALUE(grams.offset), VALUE(size))));
    }
    return D0_OK;
}

d0_status d0n_filter_square_norms(bool *is_done, const layer_run *run, d0_array *squares)
{
    const convolution *self = run->node->settings;
    const int64_t pixels = output_pixels(&self->by), depth = patch_depth(self);

    /* This compares the multiplications. It also keeps an image's patches smaller than the filter,
     * and each of its Gram matrices within a quarter of that. */
    *is_done = pixels * (depth + self->features) <= depth * self->features;
    if (!*is_done)
        return D0_OK;

    /* The patches share their room with the Gram matrices, and no image is cut. */
    slicing plan;
    d0_arg workspace;
    TRY(d0n_plan_slices(&plan, run));
    plan.capacity = larger(pixels, plan.capacity * depth / (depth + 2 * pixels));
    const slice first = d0n_first_slice(&plan);
    const d0_product largest = gram_product(&plan, first, larger(depth, self->features));
    TRY(d0_gemm_workspace(&workspace, run->runtime, &largest));
    return d0n_launch_function(
        run, find_squares,
        D0_ARGS(workspace, d0n_slice_capacity(&plan), d0n_slice_scratch(&plan),
                d0_scratch("grams", D0_F32, 2 * first.count * pixels), d0_in("x", run->inputs[0]),
                d0_in("dy", run->output_gradient), d0_out("squares", squares)));
}
