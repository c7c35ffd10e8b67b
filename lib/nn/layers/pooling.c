/* Max and average pooling. A node's settings are a `sliding`. */
#include "windows.h"

extern const char d0n_cl_nn_pooling[];

typedef enum direction { FORWARD, BACKWARD } direction;

enum { CHOICES_SLOT };

enum { IMAGES_ALONE = 6, WITH_CHOICES = 8, WITH_MASKS = 9 };

/* Each kernel takes the first `count` of the same values. */
static d0_status enqueue(const d0_node *node, const d0_piece *piece, const char *kernel,
                         direction way, size_t count)
{
    const sliding *by = node->settings;
    const int64_t pixels = piece->rows * (way == FORWARD ? output_pixels(by) : input_pixels(by));
    piece_array from, to, choices = {0};
    int32_t masks = 0;
    TRY(d0a_piece_array(&from, piece, "from"));
    TRY(d0a_piece_array(&to, piece, "to"));
    if (count >= WITH_CHOICES)
        TRY(d0a_piece_array(&choices, piece, "choices"));
    if (count >= WITH_MASKS)
        TRY(d0_piece_scalar(&masks, sizeof masks, piece, "masks"));
    const d0_piece_value values[WITH_MASKS] = {
        VALUE(*by),       VALUE(pixels),    VALUE(from.buffer),    VALUE(from.offset),
        VALUE(to.buffer), VALUE(to.offset), VALUE(choices.buffer), VALUE(choices.offset),
        VALUE(masks)};
    return d0n_enqueue_pixels(piece, d0n_cl_nn_pooling, kernel, pixels, by->channels, values,
                              count);
}

static d0_status take_maxima(void *node, const d0_piece *piece)
{
    return enqueue(node, piece, "take_maxima", FORWARD, WITH_MASKS);
}

static d0_status gather_maxima(void *node, const d0_piece *piece)
{
    return enqueue(node, piece, "gather_maxima", BACKWARD, WITH_CHOICES);
}

static d0_status take_means(void *node, const d0_piece *piece)
{
    return enqueue(node, piece, "take_means", FORWARD, IMAGES_ALONE);
}

static d0_status gather_means(void *node, const d0_piece *piece)
{
    return enqueue(node, piece, "gather_means", BACKWARD, IMAGES_ALONE);
}

static d0_status max_forward(const layer_run *run)
{
    d0_array *choices = NULL;
    TRY(d0n_row_state(&choices, run, CHOICES_SLOT, D0_I32, run->node->elements));
    return d0n_launch_function(run, take_maxima,
                               D0_ARGS(d0_in("from", run->inputs[0]), d0_out("to", run->output),
                                       d0_out("choices", choices), d0_i32("masks", run->masks)));
}

static d0_status max_backward(const layer_run *run)
{
    d0_array *choices = NULL;
    TRY(d0n_row_state(&choices, run, CHOICES_SLOT, D0_I32, run->node->elements));
    return d0n_launch_function(run, gather_maxima,
                               D0_ARGS(d0_in("from", run->output_gradient),
                                       d0_out("to", run->input_gradients[0]),
                                       d0_in("choices", choices)));
}

static d0_status mean_forward(const layer_run *run)
{
    return d0n_launch_function(run, take_means,
                               D0_ARGS(d0_in("from", run->inputs[0]), d0_out("to", run->output)));
}

static d0_status mean_backward(const layer_run *run)
{
    return d0n_launch_function(
        run, gather_means,
        D0_ARGS(d0_in("from", run->output_gradient), d0_out("to", run->input_gradients[0])));
}

static d0_status add_pooling(d0_node **y, d0_node *x, d0_window window, const layer_kind *kind)
{
    sliding by;
    TRY(d0n_fit_window(&by, x, kind->name, window, FOR_POOLING));
    const layer_spec spec = {.kind = kind,
                             .inputs = &x,
                             .input_count = 1,
                             .order = CHANNELS_LAST,
                             .shape = D0_SHAPE(by.channels, by.down.places, by.across.places),
                             .settings = &by,
                             .settings_bytes = sizeof by};
    return d0n_add_layer(y, &spec);
}

d0_status d0_nn_max_pool2d(d0_node **y, d0_node *x, d0_window window)
{
    static const layer_kind kind = {
        .name = "max_pool2d", .can_mask = true, .forward = max_forward, .backward = max_backward};
    REQUIRE(y);
    return add_pooling(y, x, window, &kind);
}

d0_status d0_nn_avg_pool2d(d0_node **y, d0_node *x, d0_window window)
{
    static const layer_kind kind = {
        .name = "avg_pool2d", .forward = mean_forward, .backward = mean_backward};
    REQUIRE(y);
    return add_pooling(y, x, window, &kind);
}
