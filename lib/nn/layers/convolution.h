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

static inline int64_t weights_in_use(const convolution *self)
{
    return patch_depth(self) * self->features;
}

typedef enum convolution_stage { TO_OUTPUT, TO_FILTER, TO_INPUT } convolution_stage;

/* One stage on one device. Images lie channels last, and the filter as (H, W, I, O). */
typedef struct convolution_job {
    const convolution *of;
    convolution_stage stage;
    int64_t weights; /* from one sum to the next */
    int64_t rows;
    int64_t grain; /* as d0n_piece_grain gives it */
    d0_device_info device;

    /* The rest is not known yet when the scratch is sized. */
    const d0_piece *piece;
    /* TO_OUTPUT: y = y <= 0 ? 0 : y. TO_INPUT: dx = x <= 0 ? 0 : dx. */
    bool rectifies;
    /* Those that the stage has no use for have no buffer, nor has a missing bias. `filter` and
     * `sums` start at the first weight in use; the others' sums are zeros already. */
    piece_array x, filter, bias, y, dy, sums, dx, scratch;
} convolution_job;

static inline double multiplications_of(const convolution_job *job)
{
    return (double)job->rows * (double)output_pixels(&job->of->by) * (double)patch_depth(job->of) *
           (double)job->of->features;
}

typedef struct convolution_method {
    /* The float32 of scratch that serve any piece of up to job->rows. */
    int64_t (*scratch)(const convolution_job *job);
    /* Overwrites y, dx, or a sum for each grain, or for the piece if that is 0. */
    d0_status (*enqueue)(const convolution_job *job);
} convolution_method;

/* In the CPU shape, for TO_FILTER and for the other two; and in the GPU shape. */
extern const convolution_method d0n_direct_filter, d0n_direct_images, d0n_tiled_convolution;

/* Launches a stage of the run's layer. */
d0_status d0n_convolve(const layer_run *run, convolution_stage stage);

/* A layer_kind's square_norms, for the filter. */
d0_status d0n_filter_square_norms(bool *is_done, const layer_run *run, d0_array *squares);

#endif
