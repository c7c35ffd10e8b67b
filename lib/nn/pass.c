#include "pass.h"

/* Inputs come before their readers, so one sweep from the end finds all. */
static void find_nodes(pass_state *pass, const d0_model *model)
{
    state_of(pass, model->output)->serves_output = true;
    if (model->loss)
        state_of(pass, model->loss)->serves_loss = true;
    for (int index = pass->count; index-- > 0;) {
        node_state *state = &pass->nodes[index];
        if (!state->serves_output && !state->serves_loss)
            continue;
        state->node = d0n_node_at(model->graph, index);
        state->entries.runtime = model->runtime;
        for (int i = 0; i < state->node->input_count; i++) {
            node_state *input = state_of(pass, state->node->inputs[i]);
            input->serves_output |= state->serves_output;
            input->serves_loss |= state->serves_loss;
        }
    }
}

static void count_readers(pass_state *pass, const d0_model *model)
{
    state_of(pass, model->output)->readers++;
    if (model->loss)
        state_of(pass, model->loss)->readers++;
    FOR_NODES (state, pass)
        for (int i = 0; i < state->node->input_count; i++)
            state_of(pass, state->node->inputs[i])->readers++;
}

/* A ReLU of its own would be a pass over memory each way. */
static void fuse_relus(pass_state *pass)
{
    FOR_NODES (state, pass) {
        const d0_node *node = state->node;
        node_state *input = node->input_count > 0 ? state_of(pass, node->inputs[0]) : NULL;
        if (!input || !input->node->kind || input->readers > 1)
            continue;
        if (node->kind == d0n_relu && input->node->kind->can_rectify)
            input->rectifies = state->is_rectified = true;
        if (node->kind->can_mask && input->node->kind == d0n_relu)
            state->masks = input->is_masked = true;
    }
}

d0_status d0n_pass_create(d0_model *model)
{
    const int count = d0n_node_count(model->graph);
    pass_state *pass = model->pass = calloc(1, sizeof *pass + (size_t)count * sizeof(node_state));
    if (!pass)
        return FAIL_HOST_MEMORY();
    pass->pool = (buffer_pool){.runtime = model->runtime};
    pass->count = count;
    find_nodes(pass, model);
    count_readers(pass, model);
    fuse_relus(pass);
    return D0_OK;
}

void d0n_pass_destroy(pass_state *pass)
{
    if (!pass)
        return;
    d0n_pool_destroy(&pass->pool);
    FOR_NODES (state, pass) {
        d0n_pool_destroy(&state->entries);
        for (int slot = 0; slot < STATE_SLOTS; slot++)
            d0_array_free(&state->shared[slot]);
        free(state->stand_in);
    }
    free(pass);
}

void d0n_pass_forget(d0_model *model)
{
    pass_state *pass = model->pass;
    pass->has_output = pass->has_loss = pass->can_go_back = pass->has_input_gradients = false;
    FOR_NODES (state, pass) {
        d0n_drop_row_state(state);
        state->value = state->gradient = NULL;
    }
    d0n_pool_restart(&pass->pool, pass->pool.rows);
    FOR_NODES (state, pass)
        d0n_pool_restart(&state->entries, state->entries.rows);
}

d0_status d0n_layer_failed(d0_model *model, const d0_node *node, d0_status status)
{
    d0n_pass_forget(model);
    return d0a_error_prefix(status, node->name);
}

/* ---- Questions about the nodes ---- */

const d0_node *d0n_pass_node(const d0_model *model, int index)
{
    return model->pass->nodes[index].node;
}

bool d0n_pass_has_kind(const d0_model *model, const layer_kind *kind)
{
    FOR_NODES (state, model->pass)
        if (state->node->kind == kind)
            return true;
    return false;
}

const d0_node *d0n_row_mixer(const d0_model *model, d0_mode mode)
{
    FOR_NODES (state, model->pass)
        if (mode == D0_TRAINING && state->node->kind && state->node->kind->mixes_rows_in_training)
            return state->node;
    return NULL;
}

int64_t d0n_pass_row_elements(const d0_model *model)
{
    int64_t elements = 0;
    FOR_NODES (state, model->pass)
        elements += state->node->elements;
    return elements;
}

/* ---- What a layer is handed ---- */

/* The run as a layer on the entries of its ragged output sees it. */
static layer_run on_entries(const layer_run *run)
{
    const node_state *input = state_of(run->model->pass, run->node->lengths);
    layer_run on_entries = *run;
    on_entries.rows = input->entries.rows;
    on_entries.items = input->entries.like;
    on_entries.first_row = input->first_entry;
    return on_entries;
}

layer_run d0n_run_of(const d0_model *model, const d0_node *node)
{
    layer_run run = model->pass->common;
    run.node = node;
    run.rectifies = state_of(model->pass, node)->rectifies;
    run.masks = state_of(model->pass, node)->masks;
    for (int i = 0; i < node->tensor_count; i++)
        run.tensors[i] = tensor_in(model, node->tensors[i])->values;
    return node->lengths && !node->kind->works_on_items ? on_entries(&run) : run;
}

d0_status d0n_shared_state(d0_array **state, const layer_run *run, int slot, int64_t elements)
{
    d0_array **kept = &state_of(run->model->pass, run->node)->shared[slot];
    if (!*kept)
        TRY(d0_array_create(kept, run->runtime, D0_F32, D0_SHAPE(elements), D0_SHARED));
    *state = *kept;
    return D0_OK;
}

d0_status d0n_row_state(d0_array **state, const layer_run *run, int slot, d0_type type,
                        int64_t elements)
{
    pass_state *pass = run->model->pass;
    buffer **kept = &state_of(pass, run->node)->row_state[slot];
    if (!*kept)
        TRY(d0n_pool_take(kept, pool_of(pass, run->node), type, elements));
    *state = array_for(run->node, *kept);
    return D0_OK;
}

void d0n_drop_row_state(node_state *state)
{
    for (int slot = 0; slot < STATE_SLOTS; slot++)
        let_go(&state->row_state[slot]);
}

d0_status d0n_copy_out(d0_array **copy, const d0_model *model, const d0_node *node,
                       const buffer *values)
{
    const d0_shape shape = with_first_axis(model->pass->pool.rows, d0_node_shape(node));
    d0_array *shaped = NULL;
    TRY(node->lengths ? d0_ragged_create_like(copy, pool_of(model->pass, node)->like, D0_F32, shape)
                      : d0_array_create_in_grains(copy, model->runtime, D0_F32, shape,
                                                  larger(1, model->grain)));
    if (!values)
        return D0_OK;
    d0_status status =
        d0_array_reshape(&shaped, node->lengths ? values->items : values->array, shape);
    if (status == D0_OK)
        status = d0_array_copy(*copy, shaped);
    d0_array_free(&shaped);
    if (status != D0_OK)
        d0_array_free(copy);
    return status;
}
