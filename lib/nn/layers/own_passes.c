/* The passes of a layer from the user's kernels. */
#include "own.h"
#include "views.h"

#include <stdio.h>

/* Row state: each input's gradient that nobody wants, each parameter's shares, and those again as
 * lines. */
enum { UNWANTED = 0, SHARES = UNWANTED + MOST_INPUTS, LINES = SHARES + MOST_TENSORS };
_Static_assert((int)LINES < (int)STATE_SLOTS, "a node has too few slots");

typedef struct arguments {
    d0_arg items[MOST_VIEWS + 1];
    size_t count;
    views *held;
} arguments;

static d0_status bind_rows(arguments *list, d0_arg (*role)(const char *, d0_array *),
                           const char *name, d0_array *array, d0_shape row)
{
    d0_array *view;
    TRY(view_rows_as(&view, list->held, array, row));
    list->items[list->count++] = role(name, view);
    return D0_OK;
}

/* Parameters are flat, and no view changes dimension 0, so other ranks take a copy. */
static d0_status find_shaped(d0_array **shaped, views *held, const layer_run *run, int parameter)
{
    const d0_shape shape = run->node->tensors[parameter]->spec.shape;
    *shaped = run->tensors[parameter];
    if (shape.rank == 1)
        return D0_OK;
    TRY(d0_array_create(shaped, run->runtime, D0_F32, shape, D0_SHARED));
    held->items[held->count++] = *shaped;
    return d0n_launch(run->model, D0_ELEMENT, "shaped = flat[d0_row * width + d0_position];", NULL,
                      D0_ARGS(d0_out("shaped", *shaped), d0_table("flat", run->tensors[parameter]),
                              d0_i64("width", row_elements(shape))));
}

/* What both kernels see. They draw the same random numbers, from streams that count down. */
static d0_status bind_operands(arguments *list, const layer_run *run)
{
    const d0_node *node = run->node;
    const own_settings *own = node->settings;
    list->items[list->count++] = d0_seed(run->seed, ~(uint32_t)node->index, run->pass);
    for (int i = 0; i < node->input_count; i++)
        TRY(bind_rows(list, d0_in, own->inputs[i].value, run->inputs[i], node->inputs[i]->shape));
    for (int i = 0; i < node->tensor_count; i++) {
        d0_array *shaped;
        TRY(find_shaped(&shaped, list->held, run, i));
        list->items[list->count++] = d0_shared(own->parameters[i].value, shaped);
    }
    return D0_OK;
}

static d0_status launch_own(const layer_run *run, const char *code, const arguments *list)
{
    const own_settings *own = run->node->settings;
    d0_status status =
        d0n_launch(run->model, own->form, code, own->helpers, d0_args_of(list->items, list->count));
    if (!status)
        return D0_OK;
    return d0a_error_prefix(status, code == own->forward ? "forward kernel" : "backward kernel");
}

static d0_status launch_forward(const layer_run *run, views *held)
{
    const own_settings *own = run->node->settings;
    arguments list = {.held = held};
    TRY(bind_operands(&list, run));
    TRY(bind_rows(&list, d0_out, "y", run->output, run->node->shape));
    return launch_own(run, own->forward, &list);
}

d0_status d0n_own_forward(const layer_run *run)
{
    return with_views(run, launch_forward);
}

/* ---- Backward ---- */

static d0_status bind_input_gradient(arguments *list, const layer_run *run, int input)
{
    const own_settings *own = run->node->settings;
    const d0_node *from = run->node->inputs[input];
    if (from->type != D0_F32)
        return D0_OK;
    d0_array *gradient = run->input_gradients[input];
    if (!gradient)
        TRY(d0n_row_state(&gradient, run, UNWANTED + input, D0_F32, from->elements));
    return bind_rows(list, d0_out, own->inputs[input].gradient, gradient, from->shape);
}

static d0_shape shares_shape(const d0_node *node, int parameter)
{
    const own_settings *own = node->settings;
    return own->form == D0_ELEMENT ? node->shape : node->tensors[parameter]->spec.shape;
}

/* Room for a term of write_places for each axis. */
enum { PLACES_BYTES = 48 * D0_MAX_RANK };

/* Writes where share j goes so that the shares lie as lines of the parameter, as terms to add to 0.
 * Returns whether any moves: one does if the parameter is broadcast along an inner axis. */
static bool write_places(char text[PLACES_BYTES], d0_shape shares, d0_shape parameter)
{
    bool moves = false;
    int64_t from = 1, within_line = 1, across_lines = element_count(parameter);
    size_t length = 0;
    text[0] = '\0';
    for (int axis = shares.rank - 1, own = parameter.rank - 1; axis >= 0; axis--, own--) {
        const int64_t extent = shares.dims[axis];
        int64_t *to = own >= 0 && parameter.dims[own] > 1 ? &within_line : &across_lines;
        moves |= extent > 1 && *to != from;
        length +=
            (size_t)snprintf(text + length, PLACES_BYTES - length,
                             " + j / %" PRId64 " %% %" PRId64 " * %" PRId64, from, extent, *to);
        from *= extent;
        *to *= extent;
    }
    return moves;
}

static d0_status sum_shares(const layer_run *run, int parameter, d0_array *shares)
{
    const d0_node *node = run->node;
    char places[PLACES_BYTES];
    if (!write_places(places, shares_shape(node, parameter), node->tensors[parameter]->spec.shape))
        return d0n_launch_line_sums(run, parameter, shares);
    char code[PLACES_BYTES + 64];
    (void)snprintf(code, sizeof code, "d0_for (j, d0_size(shares)) lines[0%s] = shares[j];",
                   places);
    d0_array *lines;
    TRY(d0n_row_state(&lines, run, LINES, D0_F32, node->elements));
    TRY(d0n_launch(run->model, D0_TEAM_ROW, code, NULL,
                   D0_ARGS(d0_in("shares", shares), d0_out("lines", lines))));
    return d0n_launch_line_sums(run, parameter, lines);
}

static d0_status launch_backward(const layer_run *run, views *held)
{
    const d0_node *node = run->node;
    const own_settings *own = node->settings;
    arguments list = {.held = held};
    TRY(bind_operands(&list, run));
    TRY(bind_rows(&list, d0_in, "y", run->output, node->shape));
    TRY(bind_rows(&list, d0_in, "d_y", run->output_gradient, node->shape));
    for (int i = 0; i < node->input_count; i++)
        TRY(bind_input_gradient(&list, run, i));
    const int parameters = node->tensor_count;
    d0_array *shares[MOST_TENSORS];
    for (int i = 0; i < parameters; i++) {
        const d0_shape shape = shares_shape(node, i);
        TRY(d0n_row_state(&shares[i], run, SHARES + i, D0_F32, element_count(shape)));
        TRY(bind_rows(&list, d0_out, own->parameters[i].gradient, shares[i], shape));
    }
    TRY(launch_own(run, own->backward, &list));
    for (int i = 0; i < parameters; i++)
        TRY(sum_shares(run, i, shares[i]));
    return D0_OK;
}

d0_status d0n_own_backward(const layer_run *run)
{
    return with_views(run, launch_backward);
}
