#include "windows.h"

extern const char d0n_cl_nn_windows[];

d0_window d0_square_window(int64_t size, int64_t stride, int64_t padding)
{
    return (d0_window){{size, size}, {stride, stride}, {padding, padding}};
}

#define PAIR "%" PRId64 " by %" PRId64
#define BOTH(pair) (pair)[0], (pair)[1]

static d0_status check_axis(const d0_window *window, int axis, d0_shape image, window_use use)
{
    const int64_t size = window->size[axis], padding = window->padding[axis];
    const int64_t extent = image.dims[1 + axis];
    if (size < 1)
        return FAIL(D0_ERR_ARGUMENT, "a window cannot have the size " PAIR, BOTH(window->size));
    if (window->stride[axis] < 1)
        return FAIL(D0_ERR_ARGUMENT, "a window cannot have the stride " PAIR, BOTH(window->stride));
    if (padding < 0)
        return FAIL(D0_ERR_ARGUMENT, "a window cannot have the padding " PAIR,
                    BOTH(window->padding));
    if (use == FOR_POOLING && padding > size / 2)
        return FAIL(D0_ERR_ARGUMENT, "a padding of " PAIR " is more than half the window of " PAIR,
                    BOTH(window->padding), BOTH(window->size));
    if (padding > (MOST_ELEMENTS - extent) / 2)
        return FAIL(D0_ERR_SHAPE, "a padding of " PAIR " makes the image %s too large",
                    BOTH(window->padding), d0a_shape_text(image).chars);
    if (size > extent + 2 * padding)
        return FAIL(D0_ERR_SHAPE,
                    "a window of " PAIR " is larger than the image %s with its padding of " PAIR,
                    BOTH(window->size), d0a_shape_text(image).chars, BOTH(window->padding));
    return D0_OK;
}

static slide slide_along(const d0_window *window, int axis, d0_shape image)
{
    const int64_t extent = image.dims[1 + axis], padded = extent + 2 * window->padding[axis];
    const int64_t stride = smaller(window->stride[axis], padded);
    return (slide){extent, (padded - window->size[axis]) / stride + 1, window->size[axis], stride,
                   window->padding[axis]};
}

static d0_status fit_window(sliding *by, d0_shape image, d0_window window, window_use use)
{
    if (image.rank != 3)
        return FAIL(D0_ERR_SHAPE, "a row of the shape %s is no image (channels, height, width)",
                    d0a_shape_text(image).chars);
    for (int axis = 0; axis < 2; axis++) {
        if (use == FOR_POOLING && window.size[axis] == 0)
            window.size[axis] = image.dims[1 + axis];
        if (window.stride[axis] == 0)
            window.stride[axis] = use == FOR_POOLING ? window.size[axis] : 1;
    }
    TRY(check_axis(&window, 0, image, use));
    TRY(check_axis(&window, 1, image, use));
    *by = (sliding){slide_along(&window, 0, image), slide_along(&window, 1, image), image.dims[0]};
    return D0_OK;
}

d0_status d0n_fit_window(sliding *by, const d0_node *x, const char *layer, d0_window window,
                         window_use use)
{
    TRY(d0n_check_input(x, layer, -1));
    const d0_status status = fit_window(by, x->shape, window, use);
    if (status != D0_OK)
        (void)d0a_error_prefix(status, layer);
    return status;
}

d0_status d0n_enqueue_pixels(const d0_piece *piece, const char *source, const char *name,
                             int64_t pixels, int64_t channels, const d0_piece_value *values,
                             size_t count)
{
    enum { CPU_SHARE = 8192, MOST_CPU_GROUPS = 1024, GPU_GROUP = 256, MOST_GPU_GROUPS = 1 << 20 };
    const bool on_gpu = piece->kernel_shape == D0_KERNEL_SHAPE_GPU;
    const d0_piece_kernel kernel = {sizeof kernel, source, d0n_cl_nn_windows, name,
                                    on_gpu ? GPU_GROUP : 1};
    const int64_t groups =
        on_gpu ? smaller(divide_up(pixels * channels, GPU_GROUP), MOST_GPU_GROUPS)
               : smaller(divide_up(pixels * channels, CPU_SHARE), smaller(pixels, MOST_CPU_GROUPS));
    return d0_piece_enqueue(piece, &kernel, groups, values, count);
}
