/* Windows that slide over images: their checks, and the launches of their kernels. */
#ifndef D0N_LAYERS_WINDOWS_H
#define D0N_LAYERS_WINDOWS_H

#include "../layer.h"

/* Along one axis: the image's extent, and the number of the window's places, which is the output's.
 * The padded extent fits an int32_t. Kernels take these by value, as in cl/nn/windows.cl. */
typedef struct slide {
    int32_t extent, places, size, stride, padding;
} slide;

typedef struct sliding {
    slide down, across;
    int32_t channels; /* of the input */
} sliding;

typedef enum window_use { FOR_CONVOLUTION, FOR_POOLING } window_use;

/* Checks that `x` is an image which the window fits, and fills in the defaults. */
d0_status d0n_fit_window(sliding *by, const d0_node *x, const char *layer, d0_window window,
                         window_use use);

static inline int64_t input_pixels(const sliding *by)
{
    return (int64_t)by->down.extent * by->across.extent;
}

static inline int64_t output_pixels(const sliding *by)
{
    return (int64_t)by->down.places * by->across.places;
}

/* Enqueues a kernel that is written with cl/nn/windows.cl, over so many pixels and channels. */
d0_status d0n_enqueue_pixels(const d0_piece *piece, const char *source, const char *name,
                             int64_t pixels, int64_t channels, const d0_piece_value *values,
                             size_t count);

#endif
