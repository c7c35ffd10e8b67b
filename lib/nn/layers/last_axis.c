/* Softmax and layer norm, which take each row as lines along its last axis. */
#include "../layer.h"

#include <float.h>

extern const char d0n_cl_nn_last_axis[];

/* The smallest team. */
enum { WIDE_LINE = 32 };

static int64_t width_of(const d0_node *node)
{
    return node->shape.dims[node->shape.rank - 1];
}

/* `args` must have the "width". */
static d0_status launch_on_lines(const layer_run *run, const char *code, d0_args args)
{
    char *helpers = d0a_format("%s%s", width_of(run->node) < WIDE_LINE ? "#define NARROW\n" : "",
                               d0n_cl_nn_last_axis);
    if (!helpers)
        return FAIL_HOST_MEMORY();
    const d0_status status = d0n_launch(run->model, D0_TEAM_ROW, code, helpers, args);
    free(helpers);
    return status;
}

static d0_arg width_argument(const layer_run *run)
{
    return d0_i64("width", width_of(run->node));
}

static d0_status check_lines(const d0_node *x, const char *layer)
{
    TRY(d0n_check_input(x, layer, -1));
    if (x->shape.rank < 1)
        return FAIL(D0_ERR_SHAPE, "%s needs an axis, but '%s' gives %s of the shape ()", layer,
                    x->name, x->lengths ? "entries" : "rows");
    return D0_OK;
}

/* ---- Softmax ---- */

static d0_status softmax_forward(const layer_run *run)
{
    return launch_on_lines(
        run,
        "EACH_LINE (line, x) {\n"
        "    const float top = LINE_MAX(j, AT(x, j));\n"
        "    EACH_COLUMN (j)\n"
        "        AT(y, j) = exp(AT(x, j) - top);\n"
        "    const float total = LINE_SUM(j, AT(y, j));\n"
        "    EACH_COLUMN (j)\n"
        "        AT(y, j) /= total;\n"
        "}",
        D0_ARGS(d0_in("x", run->inputs[0]), d0_out("y", run->output), width_argument(run)));
}

static d0_status softmax_backward(const layer_run *run)
{
    return launch_on_lines(run,
                           "EACH_LINE (line, y) {\n"
                           "    const float mean = LINE_SUM(j, AT(d_y, j) * AT(y, j));\n"
                           "    EACH_COLUMN (j)\n"
                           "        AT(d_x, j) = AT(y, j) * (AT(d_y, j) - mean);\n"
                           "}",
                           D0_ARGS(d0_in("y", run->output), d0_in("d_y", run->output_gradient),
                                   d0_out("d_x", run->input_gradients[0]), width_argument(run)));
}

static const layer_kind softmax = {.name = "softmax",
                                   .keeps_output = true,
                                   .forward = softmax_forward,
                                   .backward = softmax_backward};

d0_status d0_nn_softmax(d0_node **y, d0_node *x)
{
    TRY(check_lines(x, softmax.name));
    return d0n_add_layer(
        y, &(layer_spec){.kind = &softmax, .inputs = &x, .input_count = 1, .shape = x->shape});
}

/* ---- Layer norm, whose settings are its epsilon ---- */

enum { WEIGHT, BIAS };

/* Row state: two floats a line, and two temporaries. */
enum { MOMENTS, WEIGHT_TERMS, UNWANTED };

/* A line is measured from its first value, so that a large mean costs no digits. */
#define SHIFTED "(AT(x, j) - AT(x, 0))"
#define NORMED "((" SHIFTED " - mean) * scale)"

static bool has_bias(const d0_node *node)
{
    return node->tensor_count > BIAS;
}

static d0_status find_moments(d0_array **moments, const layer_run *run)
{
    return d0n_row_state(moments, run, MOMENTS, D0_F32,
                         2 * run->node->elements / width_of(run->node));
}

static d0_status norm_forward(const layer_run *run)
{
    d0_array *moments = NULL;
    TRY(find_moments(&moments, run));
    return launch_on_lines(
        run,
        "EACH_LINE (line, x) {\n"
        "    const float mean = LINE_SUM(j, " SHIFTED ") / width;\n"
        "    const float squares = LINE_SUM(j, (" SHIFTED " - mean) * (" SHIFTED " - mean));\n"
        "    const float scale = 1 / sqrt(squares / width + epsilon);\n"
        "    EACH_COLUMN (j)\n"
        "        AT(y, j) = fma(" NORMED ", weight[j], has_bias ? bias[j] : 0);\n"
        "    ONCE_A_LINE { moments[2 * line] = mean; moments[2 * line + 1] = scale; }\n"
        "}",
        D0_ARGS(d0_in("x", run->inputs[0]), d0_out("y", run->output), d0_out("moments", moments),
                d0_shared("weight", run->tensors[WEIGHT]),
                d0_shared("bias", run->tensors[has_bias(run->node) ? BIAS : WEIGHT]),
                d0_i32("has_bias", has_bias(run->node)),
                d0_f32("epsilon", *(const float *)run->node->settings), width_argument(run)));
}

static d0_status norm_backward(const layer_run *run)
{
    d0_array *moments = NULL, *terms = NULL, *d_x = run->input_gradients[0];
    TRY(find_moments(&moments, run));
    TRY(d0n_row_state(&terms, run, WEIGHT_TERMS, D0_F32, run->node->elements));
    if (!d_x)
        TRY(d0n_row_state(&d_x, run, UNWANTED, D0_F32, run->node->elements));
    TRY(launch_on_lines(
        run,
        "EACH_LINE (line, x) {\n"
        "    const float mean = moments[2 * line], scale = moments[2 * line + 1];\n"
        "    const float level = LINE_SUM(j, AT(d_y, j) * weight[j]) / width;\n"
        "    const float tilt = LINE_SUM(j, AT(d_y, j) * weight[j] * " NORMED ") / width;\n"
        "    EACH_COLUMN (j) {\n"
        "        const float normed = " NORMED ";\n"
        "        AT(terms, j) = AT(d_y, j) * normed;\n"
        "        AT(d_x, j) = (AT(d_y, j) * weight[j] - level - normed * tilt) * scale;\n"
        "    }\n"
        "}",
        D0_ARGS(d0_in("x", run->inputs[0]), d0_in("moments", moments),
                d0_in("d_y", run->output_gradient), d0_shared("weight", run->tensors[WEIGHT]),
                d0_out("terms", terms), d0_out("d_x", d_x), width_argument(run))));
    TRY(d0n_launch_line_sums(run, WEIGHT, terms));
    return has_bias(run->node) ? d0n_launch_line_sums(run, BIAS, run->output_gradient) : D0_OK;
}

static const layer_kind layer_norm = {
    .name = "layer norm", .keeps_inputs = true, .forward = norm_forward, .backward = norm_backward};

d0_status d0_nn_layer_norm(d0_node **y, d0_node *x, const char *name,
                           const d0_layer_options *options)
{
    REQUIRE(y);
    REQUIRE(name);
    d0_layer_options chosen;
    TRY(check_lines(x, *name ? name : layer_norm.name));
    TRY(d0n_layer_options(&chosen, options));
    if (chosen.epsilon != 0 && !(chosen.epsilon >= FLT_MIN && chosen.epsilon <= FLT_MAX))
        return FAIL(D0_ERR_ARGUMENT, "%s: epsilon must be a positive float32, not %g", name,
                    chosen.epsilon);
    const float epsilon = chosen.epsilon == 0 ? 1e-5f : (float)chosen.epsilon;
    const tensor_spec tensors[] = {
        {.suffix = "weight", .shape = D0_SHAPE(width_of(x)), .low = 1, .high = 1},
        {.suffix = "bias", .shape = D0_SHAPE(width_of(x))},
    };
    return d0n_add_layer(y, &(layer_spec){.kind = &layer_norm,
                                          .name = name,
                                          .inputs = &x,
                                          .input_count = 1,
                                          .shape = x->shape,
                                          .tensors = tensors,
                                          .tensor_count = chosen.flags & D0_NO_BIAS ? 1 : 2,
                                          .reuses = chosen.flags & D0_REUSE,
                                          .tied_weight = chosen.weight,
                                          .settings = &epsilon,
                                          .settings_bytes = sizeof epsilon});
}
