/* Layers on whole items: rows that are lists of entries, ragged or padded. */
#ifndef DIM0_NN_ITEMS_H
#define DIM0_NN_ITEMS_H

#include <dim0/nn/graph.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The entries of each item, then zeros, in the shape (width, ...). `mask`, unless it is NULL, gets
 * the shape (width), with 1 for each entry and 0 beyond. A longer item is refused. */
D0_API d0_status d0_nn_pad(d0_node **padded, d0_node **mask, d0_node *x, int64_t width);

/* Such a mask from an integer input of one length a row. One outside 0 to `width` is a fault. */
D0_API d0_status d0_nn_mask(d0_node **mask, d0_node *lengths, int64_t width);

/* A dense row, once for each entry of that item of `like`. */
D0_API d0_status d0_nn_repeat(d0_node **y, d0_node *x, d0_node *like);

/* ---- Over an item's entries. `x` is ragged and `mask` NULL, or `x` has its entries along its
 * first axis, of which those count whose mask is not 0. A mask of NULL then counts all. ---- */

/* One entry for each item: the D0_SUM, D0_MEAN or D0_MAX of its entries, or zeros without any. */
D0_API d0_status d0_nn_pool(d0_node **y, d0_node *x, d0_node *mask, d0_op op);

/* Self-attention among an item's entries, which are vectors, with the tensors of PyTorch's
 * MultiheadAttention. Where no entry counts, each head gives zeros. */
D0_API d0_status d0_nn_attention(d0_node **y, d0_node *x, d0_node *mask, const char *name,
                                 int64_t heads, const d0_layer_options *options);

#ifdef __cplusplus
}
#endif

#endif
