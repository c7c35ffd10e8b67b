/* What the linear layer shares with its stacked forms. */
#ifndef D0N_LINEAR_H
#define D0N_LINEAR_H

#include "../layer.h"

enum { WEIGHT, BIAS };

static inline int64_t features_out(const d0_node *node)
{
    return node->tensors[WEIGHT]->spec.shape.dims[0];
}

static inline int64_t features_in(const d0_node *node)
{
    return node->tensors[WEIGHT]->spec.shape.dims[1];
}

static inline int64_t lines_a_row(const d0_node *node)
{
    return node->elements / features_out(node);
}

static inline bool has_bias(const d0_node *node)
{
    return node->tensor_count > BIAS;
}

extern const layer_kind *const d0n_linear;

#endif
