/* The forward pass, and the calls that start with one. */
#include "ledger.h"
#include "pass.h"

typedef struct request {
    d0_batch batch;
    d0_mode mode;
    int64_t first_row, rows;
    bool with_loss;
    struct sample_taker *samples;
    bool is_trial; /* it leaves no metrics or statistics */
} request;

static void count_uses(pass_state *pass, const d0_model *model)
{
    FOR_NODES (state, pass)
        state->uses = 0;
    state_of(pass, model->output)->uses++;
    if (pass->has_loss)
        state_of(pass, model->loss)->uses++;
    FOR_NODES (state, pass) {
        const d0_node *node = state->node;
        if (!node->kind || !takes_part(pass, state))
            continue;
        state->uses += pass->can_go_back && node->kind->keeps_output;
        for (int i = 0; i < node->input_count; i++)
            state_of(pass, node->inputs[i])->uses +=
                1 + (pass->can_go_back && node->kind->keeps_inputs);
    }
}

static d0_status run_layer(d0_model *model, node_state *state)
{
    pass_state *pass = model->pass;
    const d0_node *node = state->node;
    layer_run run = d0n_run_of(model, node);
    buffer *first_input =
        node->kind->works_in_place ? state_of(pass, node->inputs[0])->value : NULL;
    if (first_input && may_overwrite(first_input))
        state->value = also_use(first_input);
    else
        TRY(d0n_pool_take(&state->value, pool_of(pass, node), D0_F32, node->elements));
    run.output = array_for(node, state->value);
    for (int i = 0; i < node->input_count; i++)
        run.inputs[i] = array_for(node, state_of(pass, node->inputs[i])->value);
    if (run.rows > 0 && !state->is_rectified)
        TRY(node->kind->forward(&run));
    for (int i = 0; i < node->input_count; i++)
        state_of(pass, node->inputs[i])->value->users--;
    if (!pass->can_go_back)
        d0n_drop_row_state(state);
    return D0_OK;
}

static d0_status take_feed(pass_state *pass, node_state *state, const request *asked)
{
    d0_array *feed = d0n_find_feed(asked->batch, state->node->name);
    if (state->node->lengths)
        TRY(d0n_pool_follow(&state->entries, feed));
    return d0n_pool_invite(&state->value, pool_of(pass, state->node), feed);
}

static d0_status run_node(d0_model *model, node_state *state, const request *asked)
{
    TRY(state->node->kind ? run_layer(model, state) : take_feed(model->pass, state, asked));
    state->value->users += state->uses - 1;
    return D0_OK;
}

/* Statistics change only once the loss has shown the batch to be sound. */
d0_status d0n_settle(d0_model *model)
{
    FOR_NODES (state, model->pass) {
        const layer_kind *kind = state->node->kind;
        if (kind && kind->settle && takes_part(model->pass, state)) {
            const layer_run run = d0n_run_of(model, state->node);
            if (run.rows > 0)
                TRY(kind->settle(&run, model->book.is_sound));
        }
    }
    model->training_passes++;
    return D0_OK;
}

static d0_status go_forward(d0_model *model, const request *asked)
{
    pass_state *pass = model->pass;
    if (d0_loop_is_recording(model->runtime))
        return FAIL(D0_ERR_STATE, "this thread is recording a loop, which cannot repeat a pass");
    if (asked->rows < 1 || asked->rows > INT32_MAX)
        return FAIL(D0_ERR_SHAPE, "a batch has from 1 to %d rows, not %" PRId64, INT32_MAX,
                    asked->rows);
    d0n_pass_forget(model);
    d0n_pool_restart(&pass->pool, asked->rows);
    pass->has_output = true;
    pass->has_loss = asked->with_loss;
    pass->missing_input = d0n_missing_input(model, asked->batch);
    pass->can_go_back = asked->mode != D0_INFERENCE || asked->samples;
    pass->common = (layer_run){.model = model,
                               .runtime = model->runtime,
                               .is_training = asked->mode == D0_TRAINING,
                               .rows = asked->rows,
                               .grain = model->grain,
                               .seed = model->seed,
                               .pass = model->training_passes,
                               .first_row = asked->first_row,
                               .samples = asked->samples};
    count_uses(pass, model);
    FOR_NODES (state, pass) {
        const d0_status status = takes_part(pass, state) ? run_node(model, state, asked) : D0_OK;
        if (status != D0_OK)
            return d0n_layer_failed(model, state->node, status);
    }
    if (pass->has_loss && !model->slots)
        TRY(d0n_ledger_note_loss(&pass->common, state_of(pass, model->loss)->value->array,
                                 !asked->is_trial));
    return pass->common.is_training && !asked->is_trial ? d0n_settle(model) : D0_OK;
}

static d0_status check_and_go_forward(d0_model *model, request asked)
{
    TRY(d0n_check_mode(asked.mode));
    TRY(d0n_check_batch(&asked.rows, model, asked.batch, false));
    asked.with_loss = model->loss && !d0n_missing_input(model, asked.batch);
    return go_forward(model, &asked);
}

d0_status d0_model_forward(d0_model *model, d0_batch batch, d0_mode mode)
{
    REQUIRE(model);
    return check_and_go_forward(model, (request){.batch = batch, .mode = mode});
}

d0_status d0n_trial_pass(d0_model *model, d0_batch batch, d0_mode mode)
{
    return check_and_go_forward(model, (request){.batch = batch, .mode = mode, .is_trial = true});
}

d0_status d0n_stacked_pass(d0_model *model, d0_batch batch, d0_mode mode)
{
    return go_forward(model, &(request){.batch = batch,
                                        .mode = mode,
                                        .rows = model->pass->pool.rows,
                                        .with_loss = true,
                                        .is_trial = true});
}

static bool output_may_be_faulty(const pass_state *pass)
{
    for (const node_state *state = pass->nodes; state < pass->nodes + pass->count; state++)
        if (state->serves_output && state->node->kind && state->node->kind->describe_fault)
            return true;
    return false;
}

d0_status d0_model_output(d0_array **output, d0_model *model)
{
    REQUIRE(output);
    *output = NULL;
    REQUIRE(model);
    if (!model->pass->has_output)
        return FAIL(D0_ERR_STATE, "there is no output to take: make a forward pass first");
    if (output_may_be_faulty(model->pass))
        TRY(d0n_model_check(model));
    return d0n_copy_out(output, model, model->output, state_of(model->pass, model->output)->value);
}

d0_status d0n_evaluate_batch(int64_t *rows, d0_model *model, d0_batch batch, int64_t first_row)
{
    TRY(d0n_check_batch(rows, model, batch, true));
    return go_forward(model, &(request){.batch = batch,
                                        .mode = D0_INFERENCE,
                                        .first_row = first_row,
                                        .rows = *rows,
                                        .with_loss = true});
}

d0_status d0n_predict_into(d0_array *target, d0_model *model, d0_batch batch, int64_t first_row)
{
    request asked = {.batch = batch, .mode = D0_INFERENCE, .first_row = first_row};
    d0_array *shaped = NULL;
    TRY(d0n_check_batch(&asked.rows, model, batch, false));
    TRY(go_forward(model, &asked));
    const buffer *output = state_of(model->pass, model->output)->value;
    TRY(d0_array_reshape(&shaped, output->items ? output->items : output->array,
                         d0_array_shape(target)));
    const d0_status status = d0_array_copy(target, shaped);
    d0_array_free(&shaped);
    return status;
}

d0_status d0n_sample_pass(d0_model *model, d0_batch batch, d0_mode mode, int64_t first_row,
                          int64_t rows, struct sample_taker *samples)
{
    TRY(d0n_check_mode(mode));
    d0_status status =
        go_forward(model, &(request){batch, mode, first_row, rows, true, samples, true});
    if (status == D0_OK)
        status = d0n_go_back_from_loss(model, 1, false);
    d0n_pass_forget(model);
    return status;
}
