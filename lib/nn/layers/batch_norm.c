/* y = (x - mean) * scale * weight + bias, where x is taken as lines of channels, and scale is
 * 1 / sqrt(variance + epsilon). */
#include "line_sums.h"
#include "views.h"

#include <float.h>

typedef struct norm_settings {
    double epsilon, momentum;
} norm_settings;

/* The tensors are the parameters, of which the bias may be missing, and then the statistics. */
enum { WEIGHT, BIAS };
enum { RUNNING_MEAN, RUNNING_VARIANCE, BATCHES, STATISTICS };

/* Shared state, with a value for each channel. */
enum { MEAN, SQUARES, SCALE, WEIGHT_GRADIENT, BIAS_GRADIENT };

static int64_t channels(const layer_run *run)
{
    return run->node->shape.dims[0];
}

static int64_t values_a_channel(const layer_run *run)
{
    return run->rows * (run->node->elements / channels(run));
}

static bool has_bias(const layer_run *run)
{
    return run->node->tensor_count - STATISTICS > BIAS;
}

static d0_array *statistic(const layer_run *run, int which)
{
    return run->tensors[run->node->tensor_count - STATISTICS + which];
}

static d0_status find_state(d0_array **state, const layer_run *run, int slot)
{
    return d0n_shared_state(state, run, slot, channels(run));
}

/* The mean and the scale that this pass normalises with. */
static d0_status find_moments(d0_array **mean, d0_array **scale, const layer_run *run)
{
    *mean = statistic(run, RUNNING_MEAN);
    if (run->is_training)
        TRY(find_state(mean, run, MEAN));
    return find_state(scale, run, SCALE);
}

static d0_status view_lines(d0_array **view, views *held, const layer_run *run, d0_array *array)
{
    return view_rows_as(view, held, array,
                        D0_SHAPE(run->node->elements / channels(run), channels(run)));
}

/* ---- Forward ---- */

static d0_status launch_scale(const layer_run *run, d0_array *scale, d0_array *squares,
                              int64_t count)
{
    const norm_settings *settings = run->node->settings;
    return d0n_launch(run->model, D0_ELEMENT, "scale = 1 / sqrt(squares / count + epsilon);", NULL,
                      D0_ARGS(d0_out("scale", scale), d0_in("squares", squares),
                              d0_f32("count", (float)count),
                              d0_f32("epsilon", (float)settings->epsilon)));
}

/* In two passes, since the mean of squares less the square of the mean would cancel. */
static d0_status measure_batch(const layer_run *run, d0_array *mean, d0_array *scale)
{
    const int64_t count = values_a_channel(run);
    if (count < 2)
        return FAIL(D0_ERR_SHAPE,
                    "batch norm needs more than 1 value a channel in training, and the batch "
                    "has %" PRId64 " row of the shape %s",
                    run->rows, d0a_shape_text(run->node->shape).chars);
    d0_array *squares, *x = run->inputs[0];
    TRY(find_state(&squares, run, SQUARES));
    TRY(d0n_sum_terms(run, mean, (line_terms){.term = VALUES, .x = x}));
    TRY(d0n_launch(run->model, D0_ELEMENT, "mean /= count;", NULL,
                   D0_ARGS(d0_inout("mean", mean), d0_f32("count", (float)count))));
    TRY(d0n_sum_terms(run, squares,
                      (line_terms){.term = SQUARED_DEVIATIONS, .x = x, .center = mean}));
    return launch_scale(run, scale, squares, count);
}

#define NORMALISED "(x - mean) * scale * weight + bias"

static d0_status normalise(const layer_run *run, views *held)
{
    d0_array *mean, *scale, *x, *y;
    TRY(find_moments(&mean, &scale, run));
    TRY(run->is_training ? measure_batch(run, mean, scale)
                         : launch_scale(run, scale, statistic(run, RUNNING_VARIANCE), 1));
    TRY(view_lines(&x, held, run, run->inputs[0]));
    TRY(view_lines(&y, held, run, run->output));
    const d0_arg bias = has_bias(run) ? d0_shared("bias", run->tensors[BIAS]) : d0_f32("bias", 0);
    return d0n_launch(run->model, D0_ELEMENT,
                      run->rectifies ? "const float z = " NORMALISED ";\ny = z <= 0 ? 0 : z;"
                                     : "y = " NORMALISED ";",
                      NULL,
                      D0_ARGS(d0_in("x", x), d0_out("y", y), d0_shared("mean", mean),
                              d0_shared("scale", scale), d0_shared("weight", run->tensors[WEIGHT]),
                              bias));
}

static d0_status forward(const layer_run *run)
{
    return with_views(run, normalise);
}

static d0_status settle(const layer_run *run, d0_array *is_sound)
{
    const norm_settings *settings = run->node->settings;
    d0_array *mean, *squares;
    TRY(find_state(&mean, run, MEAN));
    TRY(find_state(&squares, run, SQUARES));
    TRY(d0n_launch(run->model, D0_ELEMENT,
                   "running_mean = (1 - momentum) * running_mean + momentum * mean;\n"
                   "running_var = (1 - momentum) * running_var + momentum * (squares / freedom);",
                   NULL,
                   D0_ARGS(d0_inout("running_mean", statistic(run, RUNNING_MEAN)),
                           d0_inout("running_var", statistic(run, RUNNING_VARIANCE)),
                           d0_in("mean", mean), d0_in("squares", squares),
                           d0_f32("freedom", (float)(values_a_channel(run) - 1)),
                           d0_f32("momentum", (float)settings->momentum), d0_when(is_sound))));
    return d0n_launch(run->model, D0_ELEMENT, "batches += 1;", NULL,
                      D0_ARGS(d0_inout("batches", statistic(run, BATCHES)), d0_when(is_sound)));
}

/* ---- Backward ---- */

/* Gives "total" as the sum of the batch's first grain, and zeros for the others. */
static d0_status hand_on_total(void *context, const d0_piece *piece)
{
    const d0_node *node = context;
    piece_array total, sums;
    TRY(d0a_piece_array(&total, piece, "total"));
    TRY(d0a_piece_array(&sums, piece, "sums"));
    const int64_t grain = d0n_piece_grain(piece);
    const size_t grains = grain ? (size_t)divide_up(piece->rows, grain) : 1;
    const float zero = 0;
    const size_t bytes = (size_t)node->shape.dims[0] * sizeof zero;
    const size_t start = (size_t)sums.offset * sizeof zero;
    cl_int code = clEnqueueFillBuffer(piece->queue, sums.buffer, &zero, sizeof zero, start,
                                      grains * bytes, 0, NULL, NULL);
    if (code == CL_SUCCESS && piece->first_row == 0)
        code = clEnqueueCopyBuffer(piece->queue, total.buffer, sums.buffer,
                                   (size_t)total.offset * sizeof zero, start, bytes, 0, NULL, NULL);
    if (code != CL_SUCCESS)
        return FAIL(D0_ERR_DRIVER, "cannot copy the gradient of '%s': OpenCL error %d", node->name,
                    code);
    return D0_OK;
}

/* Sums the terms into `total`, and spares a second pass over them for the tensor's gradient. */
static d0_status sum_for_both(const layer_run *run, int tensor, d0_array *total, line_terms terms)
{
    TRY(d0n_sum_terms(run, total, terms));
    if (tensor == BIAS && !has_bias(run))
        return D0_OK;
    return d0n_launch_gradient(run, tensor, hand_on_total,
                               D0_ARGS(d0_in("x", terms.x), d0_shared("total", total)));
}

/* Each input moves the batch's mean and variance too. The sums that this takes are the parameters'
 * gradients from this node and pass alone, so the model's own would not do. */
static d0_status launch_training_gradients(const layer_run *run, views *held, line_terms weighted)
{
    d0_array *weight_gradient, *bias_gradient, *x, *dy, *dx;
    TRY(find_state(&weight_gradient, run, WEIGHT_GRADIENT));
    TRY(find_state(&bias_gradient, run, BIAS_GRADIENT));
    TRY(sum_for_both(run, WEIGHT, weight_gradient, weighted));
    TRY(sum_for_both(run, BIAS, bias_gradient,
                     (line_terms){.term = VALUES, .x = run->output_gradient}));
    TRY(view_lines(&x, held, run, run->inputs[0]));
    TRY(view_lines(&dy, held, run, run->output_gradient));
    TRY(view_lines(&dx, held, run, run->input_gradients[0]));
    return d0n_launch(
        run->model, D0_ELEMENT,
        "dx = (dy - (d_bias + (x - mean) * scale * d_weight) * share) * scale * weight;", NULL,
        D0_ARGS(d0_in("x", x), d0_in("dy", dy), d0_out("dx", dx),
                d0_shared("mean", weighted.center), d0_shared("scale", weighted.scale),
                d0_shared("weight", run->tensors[WEIGHT]), d0_shared("d_weight", weight_gradient),
                d0_shared("d_bias", bias_gradient),
                d0_f32("share", (float)(1 / (double)values_a_channel(run)))));
}

static d0_status launch_gradients(const layer_run *run, views *held)
{
    line_terms weighted = {
        .term = WEIGHTED_DEVIATIONS, .x = run->inputs[0], .weights = run->output_gradient};
    TRY(find_moments(&weighted.center, &weighted.scale, run));
    if (run->is_training && run->input_gradients[0])
        return launch_training_gradients(run, held, weighted);

    TRY(d0n_sum_terms_as_gradient(run, WEIGHT, weighted));
    if (has_bias(run))
        TRY(d0n_launch_line_sums(run, BIAS, run->output_gradient));
    if (!run->input_gradients[0])
        return D0_OK;
    d0_array *dy, *dx;
    TRY(view_lines(&dy, held, run, run->output_gradient));
    TRY(view_lines(&dx, held, run, run->input_gradients[0]));
    return d0n_launch(run->model, D0_ELEMENT, "dx = dy * scale * weight;", NULL,
                      D0_ARGS(d0_in("dy", dy), d0_out("dx", dx), d0_shared("scale", weighted.scale),
                              d0_shared("weight", run->tensors[WEIGHT])));
}

static d0_status backward(const layer_run *run)
{
    return with_views(run, launch_gradients);
}

/* ---- The layer ---- */

static const layer_kind batch_norm = {
    .name = "batch norm",
    .keeps_inputs = true,
    .can_rectify = true,
    .mixes_rows_in_training = true,
    .forward = forward,
    .backward = backward,
    .settle = settle,
};

static d0_status read_settings(norm_settings *settings, const d0_layer_options *options,
                               const char *name)
{
    settings->epsilon = options->epsilon == 0 ? 1e-5 : options->epsilon;
    settings->momentum = options->momentum == 0 ? 0.1 : options->momentum;
    if (!(settings->epsilon >= FLT_MIN && settings->epsilon <= FLT_MAX))
        return FAIL(D0_ERR_ARGUMENT, "%s: epsilon must be a positive float32, not %g", name,
                    settings->epsilon);
    if (!(settings->momentum > 0 && settings->momentum <= 1))
        return FAIL(D0_ERR_ARGUMENT, "%s: the momentum must be above 0 and at most 1, not %g", name,
                    settings->momentum);
    return D0_OK;
}

d0_status d0_nn_batch_norm(d0_node **y, d0_node *x, const char *name,
                           const d0_layer_options *options)
{
    REQUIRE(y);
    REQUIRE(name);
    TRY(d0n_check_input(x, name, -1));
    if (x->shape.rank < 1)
        return FAIL(D0_ERR_SHAPE,
                    "%s: batch norm needs an axis of channels, and its input has the shape ()",
                    name);
    d0_layer_options chosen;
    norm_settings settings;
    TRY(d0n_layer_options(&chosen, options));
    TRY(read_settings(&settings, &chosen, name));

    const d0_shape line = D0_SHAPE(x->shape.dims[0]);
    tensor_spec tensors[MOST_TENSORS];
    int count = 0;
    tensors[count++] = (tensor_spec){.suffix = "weight", .shape = line, .low = 1, .high = 1};
    if (!(chosen.flags & D0_NO_BIAS))
        tensors[count++] = (tensor_spec){.suffix = "bias", .shape = line};
    tensors[count++] = (tensor_spec){.suffix = "running_mean", .role = STATISTIC, .shape = line};
    tensors[count++] = (tensor_spec){
        .suffix = "running_var", .role = STATISTIC, .shape = line, .low = 1, .high = 1};
    tensors[count++] = (tensor_spec){.suffix = "num_batches_tracked", .role = COUNTER};
    return d0n_add_layer(y, &(layer_spec){.kind = &batch_norm,
                                          .name = name,
                                          .inputs = &x,
                                          .input_count = 1,
                                          .order = CHANNELS_LAST,
                                          .shape = x->shape,
                                          .tensors = tensors,
                                          .tensor_count = count,
                                          .reuses = chosen.flags & D0_REUSE,
                                          .tied_weight = chosen.weight,
                                          .settings = &settings,
                                          .settings_bytes = sizeof settings});
}
