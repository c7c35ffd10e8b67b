/* A batch's patches, a slice at a time. They are the lines of a matrix: one for each of the
 * output's pixels, with the values under its window. */
#ifndef D0N_LAYERS_PATCH_SLICES_H
#define D0N_LAYERS_PATCH_SLICES_H

#include "convolution.h"

#include <dim0/blas_pieces.h>

/* Where an image has more patches than a slice, a slice is part of one image. Otherwise it has
 * whole images: whole grains if one fits, and else part of one grain. */
typedef struct slicing {
    const convolution *of;
    int64_t rows, grain;
    int64_t capacity; /* in patches */
} slicing;

typedef struct slice {
    int64_t row;   /* its first */
    int64_t first; /* among that row's patches */
    int64_t count; /* 0 after the last slice */
} slice;

/* For a launch. If the model has a grain, the way that one is cut follows from the shapes alone. */
d0_status d0n_plan_slices(slicing *plan, const layer_run *run);

/* What such a launch needs: a scalar, and the scratch "patches". */
d0_arg d0n_slice_capacity(const slicing *plan);
d0_arg d0n_slice_scratch(const slicing *plan);

/* In its host function. */
d0_status d0n_piece_slices(slicing *plan, const d0_node *node, const d0_piece *piece);

/* The first is the largest. */
slice d0n_first_slice(const slicing *plan);
slice d0n_next_slice(const slicing *plan, slice last);

/* What a slice's product takes as its grain, in patches. */
int64_t d0n_product_grain(const slicing *plan);

/* The slice's lines of the argument `name`, which has `width` values for each patch. */
d0_status d0n_slice_lines(d0_piece_matrix *lines, const d0_piece *piece, const slicing *plan,
                          slice part, const char *name, int64_t width);

/* Cuts the slice's patches out of the argument "x". */
d0_status d0n_cut_patches(d0_piece_matrix *patches, const d0_piece *piece, const slicing *plan,
                          slice part);

/* Where the gradients of the slice's patches are to go, and then their sum into the argument "dx".
 * The slices must come in order. */
d0_status d0n_patch_gradients(d0_piece_matrix *gradients, const d0_piece *piece,
                              const slicing *plan, slice part);
d0_status d0n_gather_patches(const d0_piece *piece, const slicing *plan, slice part);

d0_status d0n_clear_floats(const d0_piece *piece, piece_array start, int64_t count);

#endif
