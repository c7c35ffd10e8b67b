#include "convolution.h"

#include <math.h>

static d0_status forward(const layer_run *run)
{
    return d0n_convolve(run, TO_OUTPUT);
}

static d0_status backward(const layer_run *run)
{
    TRY(d0n_convolve(run, TO_FILTER));
    if (run->node->tensor_count > BIAS)
        TRY(d0n_launch_line_sums(run, BIAS, run->output_gradient));
    return run->input_gradients[0] ? d0n_convolve(run, TO_INPUT) : D0_OK;
}

static d0_status square_norms(bool *is_done, const layer_run *run, int tensor, d0_array *squares)
{
    *is_done = false;
    return tensor == FILTER ? d0n_filter_square_norms(is_done, run, squares) : D0_OK;
}

static const layer_kind conv2d = {.name = "conv2d",
                                  .keeps_inputs = true,
                                  .can_rectify = true,
                                  .can_mask = true,
                                  .forward = forward,
                                  .backward = backward,
                                  .square_norms = square_norms};

/* Drops the taps at both ends that never reach the image, and returns the first that is left. */
static int64_t trim(slide *axis)
{
    const int64_t first = larger(0, axis->padding - (int64_t)(axis->places - 1) * axis->stride);
    const int64_t end = smaller(axis->size, (int64_t)axis->extent + axis->padding);
    if (first >= end)
        return 0;
    axis->size = end - first;
    axis->padding -= first;
    return first;
}

static convolution trimmed(sliding by, int64_t features)
{
    int64_t first_tap = trim(&by.down) * by.across.size;
    if (by.down.size == 1)
        first_tap += trim(&by.across);
    return (convolution){by, 0, first_tap * by.channels * features, features};
}

static d0_status check_sizes(const char *name, const d0_node *x, const sliding *by, d0_shape filter,
                             d0_shape output)
{
    const int64_t features = output.dims[0];
    if (features < 1)
        return FAIL(D0_ERR_ARGUMENT, "%s: the output cannot have %" PRId64 " channels", name,
                    features);
    if ((int64_t)by->down.size * by->across.size > MOST_ELEMENTS / by->channels / features)
        return FAIL(D0_ERR_SHAPE, "%s: a filter of the shape %s is too large: %d elements at most",
                    name, d0a_shape_text(filter).chars, MOST_ELEMENTS);
    if (output_pixels(by) > MOST_ELEMENTS / features)
        return FAIL(D0_ERR_SHAPE,
                    "%s: the image %s gives %s, which is too large: %d elements at most", name,
                    d0a_shape_text(x->shape).chars, d0a_shape_text(output).chars, MOST_ELEMENTS);
    return D0_OK;
}

d0_status d0_nn_conv2d(d0_node **y, d0_node *x, const char *name, int64_t channels,
                       d0_window window, const d0_layer_options *options)
{
    REQUIRE(y);
    REQUIRE(name);
    d0_layer_options chosen;
    sliding by;
    TRY(d0n_layer_options(&chosen, options));
    TRY(d0n_fit_window(&by, x, name, window, FOR_CONVOLUTION));
    const d0_shape filter = D0_SHAPE(channels, by.channels, by.down.size, by.across.size);
    const d0_shape output = D0_SHAPE(channels, by.down.places, by.across.places);
    TRY(check_sizes(name, x, &by, filter, output));

    const double bound = 1 / sqrt((double)row_elements(filter));
    const tensor_spec tensors[] = {
        [FILTER] = {"weight", PARAMETER, filter, .is_filter = true, .low = -bound, .high = bound},
        [BIAS] = {"bias", PARAMETER, D0_SHAPE(channels), .low = -bound, .high = bound},
    };
    const convolution settings = trimmed(by, channels);
    const layer_spec spec = {.kind = &conv2d,
                             .name = name,
                             .inputs = &x,
                             .input_count = 1,
                             .order = CHANNELS_LAST,
                             .shape = output,
                             .tensors = tensors,
                             .tensor_count = chosen.flags & D0_NO_BIAS ? 1 : 2,
                             .reuses = chosen.flags & D0_REUSE,
                             .tied_weight = chosen.weight,
                             .settings = &settings,
                             .settings_bytes = sizeof settings};
    return d0n_add_layer(y, &spec);
}
