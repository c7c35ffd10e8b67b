#include "../ledger.h"
#include "indices.h"

extern const char d0n_cl_nn_cross_entropy[], d0n_cl_nn_cross_entropy_back[];

static d0_status cross_entropy_forward(const layer_run *run)
{
    const ledger *book = &run->model->book;
    TRY(d0n_launch(run->model, D0_TEAM_ROW, d0n_cl_nn_cross_entropy, NULL,
                   D0_ARGS(d0_in("x", run->inputs[0]), d0_in("labels", run->inputs[1]),
                           d0_out("y", run->output),
                           d0_reduced("hit", D0_I64, D0_SUM, D0_AXIS_ALL, book->batch_hits),
                           d0n_fault_argument(run))));
    return d0n_note_fault(run);
}

static d0_status cross_entropy_backward(const layer_run *run)
{
    return d0n_launch(run->model, D0_TEAM_ROW, d0n_cl_nn_cross_entropy_back, NULL,
                      D0_ARGS(d0_in("x", run->inputs[0]), d0_in("labels", run->inputs[1]),
                              d0_in("d_y", run->output_gradient),
                              d0_out("d_x", run->input_gradients[0])));
}

static void describe_label(const d0_node *node, int64_t row, const char *value)
{
    d0_error_set(D0_ERR_VALUE,
                 "%s %" PRId64
                 " of the batch has the label %s in '%s', but the classes are 0 to %" PRId64,
                 node->lengths ? "item" : "row", row, value, node->inputs[1]->name,
                 node->inputs[0]->elements - 1);
}

const layer_kind d0n_cross_entropy = {.name = "cross-entropy",
                                      .keeps_inputs = true,
                                      .forward = cross_entropy_forward,
                                      .backward = cross_entropy_backward,
                                      .describe_fault = describe_label};

/* Entries have no part in the accuracy, which is a mean over the batch's rows. */
static d0_status entry_cross_entropy_forward(const layer_run *run)
{
    d0_array *labels = NULL;
    TRY(d0n_take_indices(&labels, run, 1, run->node->inputs[0]->elements - 1));
    return d0n_launch(
        run->model, D0_TEAM_ROW,
        "const float top = d0_max(j, d0_size(x), x[j]);\n"
        "const float total = d0_sum(j, d0_size(x), exp(x[j] - top));\n"
        "d0_once { y[0] = labels[0] < 0 ? NAN : log(total) - (x[labels[0]] - top); }",
        NULL,
        D0_ARGS(d0_in("x", run->inputs[0]), d0_in("labels", labels), d0_out("y", run->output)));
}

static const layer_kind ENTRY_CROSS_ENTROPY = {.name = "cross-entropy",
                                               .keeps_inputs = true,
                                               .forward = entry_cross_entropy_forward,
                                               .backward = cross_entropy_backward,
                                               .describe_fault = describe_label};

static d0_status add_loss(d0_node **loss, const layer_kind *kind, d0_node *x, d0_node *wanted)
{
    return d0n_add_layer(loss, &(layer_spec){.kind = kind,
                                             .inputs = (d0_node *[]){x, wanted},
                                             .input_count = 2,
                                             .shape = D0_SCALAR});
}

d0_status d0_nn_cross_entropy(d0_node **loss, d0_node *logits, d0_node *labels)
{
    TRY(d0n_check_input(logits, d0n_cross_entropy.name, 1));
    REQUIRE(labels);
    if (labels->type != D0_I64)
        return FAIL(D0_ERR_ARGUMENT, "cross-entropy: the labels '%s' must be an input of D0_I64",
                    labels->name);
    if (labels->elements != 1)
        return FAIL(D0_ERR_SHAPE, "cross-entropy takes one label a row, but '%s' has the shape %s",
                    labels->name, d0a_shape_text(labels->shape).chars);
    return add_loss(loss, logits->lengths ? &ENTRY_CROSS_ENTROPY : &d0n_cross_entropy, logits,
                    labels);
}

/* The mean of TERM over each row's x and t. A team's sum would cost more than a lone term. */
#define MEAN_OF(TERM)                                                                              \
    "const float total = d0_sum(j, d0_size(x), " TERM(                                             \
        "x[j]", "t[j]") ");\n"                                                                     \
                        "d0_once { y[0] = total / d0_size(x); }",                                  \
        "y = " TERM("x", "t") ";"

static d0_status launch_mean(const layer_run *run, const char *of_rows, const char *of_one)
{
    const bool is_lone = run->node->inputs[0]->elements == 1;
    return d0n_launch(
        run->model, is_lone ? D0_ELEMENT : D0_TEAM_ROW, is_lone ? of_one : of_rows, NULL,
        D0_ARGS(d0_in("x", run->inputs[0]), d0_in("t", run->inputs[1]), d0_out("y", run->output)));
}

#define SQUARED_ERROR(x, t) "(" x " - " t ") * (" x " - " t ")"

static d0_status mse_forward(const layer_run *run)
{
    return launch_mean(run, MEAN_OF(SQUARED_ERROR));
}

static d0_status mse_backward(const layer_run *run)
{
    const float factor = (float)(2 / (double)run->node->inputs[0]->elements);
    for (int own = 0; own < 2; own++)
        if (run->input_gradients[own])
            TRY(d0n_launch(run->model, D0_ELEMENT, "d_x = factor * (x - t) * d_y;", NULL,
                           D0_ARGS(d0_in("x", run->inputs[own]), d0_in("t", run->inputs[1 - own]),
                                   d0_in("d_y", run->output_gradient), d0_f32("factor", factor),
                                   d0_out("d_x", run->input_gradients[own]))));
    return D0_OK;
}

static const layer_kind MSE = {
    .name = "MSE", .keeps_inputs = true, .forward = mse_forward, .backward = mse_backward};

/* A loss that compares element with element. */
static d0_status add_comparison(d0_node **loss, const layer_kind *kind, d0_node *x, d0_node *target)
{
    TRY(d0n_check_input(x, kind->name, -1));
    TRY(d0n_check_input(target, kind->name, -1));
    if (!d0a_shapes_equal(x->shape, target->shape) && (x->elements > 1 || target->elements > 1))
        return FAIL(D0_ERR_SHAPE, "%s: '%s' gives the shape %s, but the target '%s' has %s",
                    kind->name, x->name, d0a_shape_text(x->shape).chars, target->name,
                    d0a_shape_text(target->shape).chars);
    return add_loss(loss, kind, x, target);
}

d0_status d0_nn_mse(d0_node **loss, d0_node *x, d0_node *target)
{
    return add_comparison(loss, &MSE, x, target);
}

#define BINARY_ENTROPY(x, t) "((" x " > 0) - " t ") * " x " + log1p(exp(-fabs(" x ")))"

static d0_status bce_forward(const layer_run *run)
{
    return launch_mean(run, MEAN_OF(BINARY_ENTROPY));
}

/* The sigmoid is taken by its distance from 0 or 1, which keeps its digits. */
static d0_status bce_backward(const layer_run *run)
{
    static const char *const CODE[] = {
        "const float odds = exp(-fabs(x)), doubt = odds / (1 + odds);\n"
        "gradient = factor * (x > 0 ? 1 - t - doubt : doubt - t) * d_y;",
        "gradient = factor * -x * d_y;"};
    const float factor = (float)(1 / (double)run->node->inputs[0]->elements);
    for (int own = 0; own < 2; own++)
        if (run->input_gradients[own])
            TRY(d0n_launch(run->model, D0_ELEMENT, CODE[own], NULL,
                           D0_ARGS(d0_in("x", run->inputs[0]), d0_in("t", run->inputs[1]),
                                   d0_in("d_y", run->output_gradient), d0_f32("factor", factor),
                                   d0_out("gradient", run->input_gradients[own]))));
    return D0_OK;
}

static const layer_kind BCE = {.name = "binary cross-entropy",
                               .keeps_inputs = true,
                               .forward = bce_forward,
                               .backward = bce_backward};

d0_status d0_nn_bce_with_logits(d0_node **loss, d0_node *logits, d0_node *target)
{
    return add_comparison(loss, &BCE, logits, target);
}
