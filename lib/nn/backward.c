/* The backward pass. */
#include "pass.h"

static bool has_parameters(const d0_node *node)
{
    for (int i = 0; i < node->tensor_count; i++)
        if (node->tensors[i]->spec.role == PARAMETER)
            return true;
    return false;
}

static void find_needs(pass_state *pass, bool to_inputs)
{
    FOR_NODES (state, pass) {
        const d0_node *node = state->node;
        state->needs_gradient =
            is_input(node) ? to_inputs && node->type == D0_F32 : has_parameters(node);
        for (int i = 0; i < node->input_count; i++)
            state->needs_gradient |= state_of(pass, node->inputs[i])->needs_gradient;
        state->needs_gradient &= !node->kind || !node->kind->has_no_gradient;
    }
}

/* Adds one reader's share, which it takes over, to a node's gradient. */
static d0_status contribute(d0_model *model, node_state *state, buffer *share)
{
    buffer *earlier = state->gradient;
    state->gradient = share;
    if (!earlier)
        return D0_OK;
    if (may_overwrite(earlier) || may_overwrite(share))
        state->gradient = also_use(may_overwrite(earlier) ? earlier : share);
    else
        TRY(d0n_pool_take(&state->gradient, pool_of(model->pass, state->node), D0_F32,
                          state->node->elements));
    TRY(d0n_add_arrays(model, state->gradient->array, earlier->array, share->array));
    let_go(&earlier);
    let_go(&share);
    return D0_OK;
}

static bool passes_gradient(const node_state *state)
{
    return state->node->kind->passes_gradient || state->is_masked;
}

static d0_status find_share(buffer **share, pass_state *pass, const node_state *state, int input)
{
    const layer_kind *kind = state->node->kind;
    if (passes_gradient(state) ||
        (input == 0 && kind->works_in_place && may_overwrite(state->gradient))) {
        *share = also_use(state->gradient);
        return D0_OK;
    }
    const d0_node *from = state->node->inputs[input];
    return d0n_pool_take(share, pool_of(pass, from), D0_F32, from->elements);
}

static d0_status run_layer(d0_model *model, node_state *state)
{
    pass_state *pass = model->pass;
    const d0_node *node = state->node;
    layer_run run = d0n_run_of(model, node);
    buffer *shares[MOST_INPUTS] = {0};
    run.output = node->kind->keeps_output ? array_for(node, state->value) : NULL;
    run.output_gradient = array_for(node, state->gradient);
    for (int i = 0; i < node->input_count; i++) {
        const node_state *input = state_of(pass, node->inputs[i]);
        run.inputs[i] = node->kind->keeps_inputs ? array_for(node, input->value) : NULL;
        if (input->needs_gradient) {
            TRY(find_share(&shares[i], pass, state, i));
            run.input_gradients[i] = array_for(node, shares[i]);
        }
    }
    if (!passes_gradient(state) && run.rows > 0)
        TRY(node->kind->backward(&run));
    let_go(&state->gradient);
    for (int i = 0; i < node->input_count; i++)
        if (shares[i])
            TRY(contribute(model, state_of(pass, node->inputs[i]), shares[i]));
    return D0_OK;
}

/* So that the gradients of earlier layers can take their memory. */
static void drop_kept_values(pass_state *pass, node_state *state)
{
    const d0_node *node = state->node;
    d0n_drop_row_state(state);
    state->value->users -= node->kind->keeps_output;
    for (int i = 0; i < node->input_count; i++)
        state_of(pass, node->inputs[i])->value->users -= node->kind->keeps_inputs;
}

d0_status d0n_go_back(d0_model *model, const d0_node *start, buffer *seed, bool to_inputs)
{
    pass_state *pass = model->pass;
    pass->can_go_back = false;
    pass->has_input_gradients = to_inputs;
    find_needs(pass, to_inputs);
    state_of(pass, start)->gradient = seed;
    for (int index = pass->count; index-- > 0;) {
        node_state *state = &pass->nodes[index];
        if (!state->node || !state->node->kind || !takes_part(pass, state))
            continue;
        const d0_status status =
            state->gradient && state->needs_gradient ? run_layer(model, state) : D0_OK;
        if (status != D0_OK)
            return d0n_layer_failed(model, state->node, status);
        drop_kept_values(pass, state);
    }
    return D0_OK;
}

d0_status d0n_go_back_from_loss(d0_model *model, float gradient, bool to_inputs)
{
    buffer *seed = NULL;
    TRY(d0n_pool_take(&seed, &model->pass->pool, D0_F32, 1));
    TRY(d0_array_fill(seed->array, &gradient));
    return d0n_go_back(model, model->loss, seed, to_inputs);
}

static d0_status check_start(const d0_model *model, const d0_array *output_gradient)
{
    const pass_state *pass = model->pass;
    if (!pass->can_go_back)
        return FAIL(D0_ERR_STATE, "a backward pass needs a forward pass of its own before it, in "
                                  "another mode than D0_INFERENCE, and no change to the model's "
                                  "tensors in between");
    if (!output_gradient && !model->loss)
        return FAIL(D0_ERR_ARGUMENT, "the model has no loss, so it needs the output's gradient");
    if (!output_gradient && !pass->has_loss)
        return FAIL(D0_ERR_STATE, "the forward pass gave no loss: its batch lacked the input '%s'",
                    pass->missing_input->name);
    if (!output_gradient)
        return D0_OK;
    TRY(d0n_check_rows_of(output_gradient, model, model->output, "the gradient of"));
    const int64_t rows = d0_array_shape(output_gradient).dims[0];
    if (rows != pass->pool.rows)
        return FAIL(D0_ERR_SHAPE,
                    "the output's gradient has %" PRId64 " rows, but the batch had %" PRId64, rows,
                    pass->pool.rows);
    if (!model->output->lengths)
        return D0_OK;
    return d0n_check_same_lengths(output_gradient, "output_gradient",
                                  pool_of(model->pass, model->output)->like,
                                  model->output->lengths->name);
}

static d0_status go_back(d0_model *model, const d0_backward_options *options)
{
    buffer *seed = NULL;
    if (!options->output_gradient)
        return d0n_go_back_from_loss(model, (float)(1 / (double)model->pass->pool.rows),
                                     options->input_gradients);
    TRY(d0n_pool_invite(&seed, pool_of(model->pass, model->output), options->output_gradient));
    return d0n_go_back(model, model->output, seed, options->input_gradients);
}

d0_status d0_model_backward(d0_model *model, const d0_backward_options *options)
{
    REQUIRE(model);
    const float zero = 0;
    d0_backward_options settings;
    TRY(read_sized(&settings, sizeof settings, options, "d0_backward_options"));
    TRY(check_start(model, settings.output_gradient));
    for (int i = 0; i < model->tensor_count; i++)
        model->tensors[i].has_gradient = settings.accumulate;
    TRY(go_back(model, &settings));
    for (int i = 0; i < model->tensor_count; i++)
        if (model->tensors[i].gradient && !model->tensors[i].has_gradient)
            TRY(d0_array_fill(model->tensors[i].gradient, &zero));
    return D0_OK;
}

d0_status d0_model_input_gradient(d0_array **gradient, d0_model *model, const char *input)
{
    REQUIRE(gradient);
    *gradient = NULL;
    REQUIRE(model);
    REQUIRE(input);
    FOR_NODES (state, model->pass) {
        const d0_node *node = state->node;
        if (!is_input(node) || node->type != D0_F32 || strcmp(node->name, input) != 0)
            continue;
        if (!model->pass->has_input_gradients)
            return FAIL(D0_ERR_STATE,
                        "the gradient of '%s' needs a backward pass with input_gradients set",
                        input);
        return d0n_copy_out(gradient, model, node, state->gradient);
    }
    return FAIL(D0_ERR_ARGUMENT, "the model has no float input '%s'", input);
}
