/* The squared norm of one image's gradient of a filter, without that gradient: the sum over pairs
 * of patches t and u of (patch t . patch u)(dy t . dy u). */
#include "convolution.h"

#include <dim0/blas_pieces.h>

extern const char d0n_cl_nn_gram[], d0n_cl_nn_patches[];

/* Each image's lines, of `width` values, times their own transpose. */
static d0_product gram_product(const convolution *self, int64_t images, int64_t width,
                               int64_t grain)
{
    const int64_t pixels = output_pixels(&self->by);
    return (d0_product){.size = sizeof(d0_product),
                        .type = D0_F32,
                        .flags = D0_TRANSPOSE_B,
                        .m = pixels,
                        .n = pixels,
                        .k = width,
                        .batches = images,
                        .alpha = 1,
                        .batch_grain = grain > 0};
}

/* ---- Pieces, which go in slices of whole images ---- */

typedef struct slice {
    const convolution *of;
    int64_t images;
    piece_array x, dy, patches, grams, squares;
} slice;

static d0_status form_grams(const d0_piece *piece, const slice *part, piece_array lines,
                            int64_t width, int which)
{
    d0_product product = gram_product(part->of, part->images, width, d0n_piece_grain(piece));
    const int64_t size = product.m;
    product.a = product.b = (d0_piece_matrix){lines.buffer, lines.offset, width, size * width};
    product.c = (d0_piece_matrix){part->grams.buffer, part->grams.offset + which * size * size,
                                  size, 2 * size * size};
    return d0_piece_gemm(piece, &product);
}

static d0_status take_slice(const d0_piece *piece, const slice *part)
{
    enum { GPU_GROUP = 64 };
    const d0_piece_kernel join = {sizeof join, d0n_cl_nn_gram, NULL, "join_grams",
                                  piece->kernel_shape == D0_KERNEL_SHAPE_GPU ? GPU_GROUP : 1};
    const int32_t size = output_pixels(&part->of->by);
    const int64_t count = part->images * size, depth = patch_depth(part->of);
    TRY(d0n_enqueue_pixels(piece, d0n_cl_nn_patches, "cut_patches", count, depth,
                           PIECE_VALUES(VALUE(part->of->by), VALUE(part->patches.buffer),
                                        VALUE(part->patches.offset), VALUE(part->x.buffer),
                                        VALUE(part->x.offset), VALUE(count))));
    TRY(form_grams(piece, part, part->patches, depth, 0));
    TRY(form_grams(piece, part, part->dy, part->of->features, 1));
    return d0_piece_enqueue(piece, &join, part->images,
                            PIECE_VALUES(VALUE(part->squares.buffer), VALUE(part->squares.offset),
                                         VALUE(part->grams.buffer), VALUE(part->grams.offset),
                                         VALUE(size)));
}

static d0_status find_squares(void *context, const d0_piece *piece)
{
    const d0_node *node = context;
    slice part = {.of = node->settings};
    TRY(d0_piece_scalar(&part.images, sizeof part.images, piece, "images"));
    TRY(d0a_piece_array(&part.x, piece, "x"));
    TRY(d0a_piece_array(&part.dy, piece, "dy"));
    TRY(d0a_piece_array(&part.patches, piece, "patches"));
    TRY(d0a_piece_array(&part.grams, piece, "grams"));
    TRY(d0a_piece_array(&part.squares, piece, "squares"));
    for (int64_t left = piece->rows; left > 0; left -= part.images) {
        part.images = smaller(part.images, left);
        TRY(take_slice(piece, &part));
        part.x.offset += part.images * node->inputs[0]->elements;
        part.dy.offset += part.images * node->elements;
        part.squares.offset += part.images;
    }
    return D0_OK;
}

/* ---- The launch ---- */

/* A CPU's patches should still be in its caches when they are multiplied. A GPU needs large
 * launches. */
static d0_status find_room(int64_t *floats, d0_runtime *runtime)
{
    enum { CPU_BYTES_A_CORE = MIB, GPU_BYTES = 128 * MIB, SHARE_OF_MEMORY = 16 };
    int64_t best = 0, most = GPU_BYTES;
    for (int device = 0; device < d0_runtime_device_count(runtime); device++) {
        d0_device_info info = D0_INIT(d0_device_info);
        TRY(d0_runtime_describe(&info, runtime, device));
        best = larger(best, info.kernel_shape == D0_KERNEL_SHAPE_GPU
                                ? GPU_BYTES
                                : (int64_t)info.compute_units * CPU_BYTES_A_CORE);
        most = smaller(most,
                       smaller((int64_t)(info.memory / SHARE_OF_MEMORY), (int64_t)info.max_buffer));
    }
    *floats = smaller(best, most) / (int64_t)sizeof(float);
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

    int64_t room = 0;
    d0_arg workspace;
    TRY(find_room(&room, run->runtime));
    const int64_t images = smaller(larger(room / pixels / (depth + 2 * pixels), 1), run->rows);
    const d0_product largest =
        gram_product(self, images, larger(depth, self->features), run->grain);
    TRY(d0_gemm_workspace(&workspace, run->runtime, &largest));
    return d0n_launch_function(run, find_squares,
                               D0_ARGS(workspace, d0_i64("images", images),
                                       d0_scratch("patches", D0_F32, images * pixels * depth),
                                       d0_scratch("grams", D0_F32, 2 * images * pixels * pixels),
                                       d0_in("x", run->inputs[0]),
                                       d0_in("dy", run->output_gradient),
                                       d0_out("squares", squares)));
}
