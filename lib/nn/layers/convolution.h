/* A convolution's settings, and the methods that compute it. */
#ifndef D0N_LAYERS_CONVOLUTION_H
#define D0N_LAYERS_CONVOLUTION_H

#include "windows.h"

enum { FILTER, BIAS }; /* the node's tensors */

typedef struct convolution {
    /* Without taps that meet only padding, where the others lie together in the filter. */
    sliding by;
    int32_t filler;       /* 0, since settings have no padding */
    int64_t first_weight; /* of those others */
    int64_t features;     /* the output's channels */
} convolution;

/* The values under a window. */
static inline int64_t patch_depth(const convolution *self)
{
    return (int64_t)self->by.down.size * self->by.across.size * self->by.channels;
}

typedef struct convolution_method {
    d0_status (*forward)(const layer_run *run); /* adds the bias too */
    d0_status (*filter_gradient)(const layer_run *run);
    d0_status (*input_gradient)(const layer_run *run);
} convolution_method;

/* Matrix products with patches, for any convolution on any device. */
extern const convolution_method d0n_by_patches;

/* A layer_kind's square_norms, for the filter. */
d0_status d0n_filter_square_norms(bool *is_done, const layer_run *run, d0_array *squares);

#endif
