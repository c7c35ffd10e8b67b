/* Stacks: their tensors and their passes. */
#include "../layers/stacked.h"
#include "../ledger.h"
#include "ensemble.h"

#include <math.h>

/* ---- Making and freeing ---- */

static d0_status enlist(stack *self, d0_ensemble *ensemble)
{
    const family *kin = self->kin;
    const size_t count = (size_t)kin->count;
    self->members = calloc(count, sizeof(submodel *));
    self->starts = calloc(count + 1, sizeof *self->starts);
    self->answers = calloc(count, sizeof *self->answers);
    self->feeds = calloc((size_t)kin->input_count + 1, sizeof *self->feeds);
    if (!self->members || !self->starts || !self->answers || !self->feeds)
        return FAIL_HOST_MEMORY();
    int64_t place = 0;
    FOR_SUBMODELS (one, ensemble)
        if (one->kin == kin) {
            one->place = place;
            self->members[place++] = one;
            one->waiting = calloc((size_t)kin->input_count + 1, sizeof *one->waiting);
            if (!one->waiting)
                return FAIL_HOST_MEMORY();
        }
    return D0_OK;
}

/* A shared tensor is the shared part's own, with the stack's share of the gradient. */
static d0_status house_tensors(stack *self, const d0_model *shared_part)
{
    d0_model *model = self->own.model;
    model->flat_elements = 0;
    for (int i = 0; i < model->tensor_count; i++) {
        model_tensor *one = &model->tensors[i];
        const int number = self->kin->shared_numbers[i];
        const int64_t elements = one->of->elements;
        one->is_stacked = number < 0;
        one->offset = one->is_stacked ? d0n_take_flat_room(model, elements) : -1;
        if (one->is_stacked)
            continue;
        TRY(d0_array_view_rows(&one->values, shared_part->tensors[number].values, 0, elements));
        TRY(d0_array_create(&one->gradient, model->runtime, D0_F32, D0_SHAPE(elements), D0_SHARED));
    }
    const d0_shape all = D0_SHAPE(self->kin->count, larger(1, model->flat_elements));
    TRY(d0n_make_beside_parameters(&model->parameters, model, all));
    return d0n_make_beside_parameters(&model->gradients, model, all);
}

/* The values that each member would have as a model of its own. */
static d0_status initialise(const stack *self, const d0_ensemble *ensemble)
{
    const d0_model *model = self->own.model;
    const size_t bytes = d0_array_bytes(model->parameters);
    float *all = calloc(1, bytes);
    if (!all)
        return FAIL_HOST_MEMORY();
    for (int64_t place = 0; place < self->kin->count; place++) {
        uint64_t streams = d0n_submodel_seed(ensemble, self->members[place]->number);
        float *own = all + place * model->flat_elements;
        for (const model_tensor *one = model->tensors; one < model->tensors + model->tensor_count;
             one++)
            d0n_draw_values(one->is_stacked ? own + one->offset : NULL, one->of, &streams);
    }
    const d0_status status = d0_array_write(model->parameters, all, bytes);
    free(all);
    return status;
}

d0_status d0n_stack_create(family *kin, d0_ensemble *ensemble, int64_t number)
{
    static const float one = 1;
    stack *self = kin->stack = calloc(1, sizeof *self);
    if (!self)
        return FAIL_HOST_MEMORY();
    d0_model *model = d0n_model_retain(kin->outline);
    *self = (stack){.own = {model, NULL}, .kin = kin, .number = number};
    TRY(enlist(self, ensemble));
    TRY(d0n_stack_place(self));
    TRY(house_tensors(self, ensemble->shared.model));
    TRY(initialise(self, ensemble));
    TRY(d0n_join_perceptrons(model));
    TRY(d0_array_from_host(&model->one, model->runtime, D0_F32, D0_SHAPE(1), D0_SHARED, &one));
    TRY(d0n_make_beside_parameters(&self->sums, model, D0_SHAPE(kin->count)));
    TRY(d0n_make_beside_parameters(&self->flaws, model, D0_SHAPE(kin->count)));
    TRY(d0n_ledger_open(&model->book, model->runtime));
    return d0n_add_optimizer(&self->own, ensemble);
}

void d0n_stack_destroy(stack *self)
{
    if (!self)
        return;
    for (int i = 0; self->feeds && i < self->kin->input_count; i++)
        d0_array_free(&self->feeds[i].array);
    d0_array_free(&self->seeds);
    d0_array_free(&self->sums);
    d0_array_free(&self->flaws);
    d0n_learner_destroy(&self->own);
    free(self->members);
    free(self->starts);
    free(self->feeds);
    free(self->answers);
    free(self->outputs);
    free(self);
}

/* ---- Queueing a pass ---- */

static d0_status go_forward(stack *self, const stages *asked)
{
    d0_model *model = self->own.model;
    free(self->outputs);
    self->outputs = NULL;
    TRY(d0n_stack_take_data(self));
    d0n_set_clock(model, asked->ensemble, self->members[0]);
    TRY(d0n_stacked_pass(model, d0_batch_of(self->feeds, (size_t)self->kin->input_count),
                         asked->forward));
    return d0n_launch(model, D0_TEAM_ROW, "sum = d0_sum(j, d0_length(losses), losses[j]);", NULL,
                      D0_ARGS(d0_in("losses", state_of(model->pass, model->loss)->value->items),
                              d0_out("sum", self->sums)));
}

/* A gradient that the loss does not reach is never written, and so stays 0. */
static d0_status go_back(stack *self)
{
    d0_model *model = self->own.model;
    buffer *seed = NULL;
    for (int i = 0; i < model->tensor_count; i++)
        model->tensors[i].has_gradient = false;
    TRY(d0n_pool_invite(&seed, &model->pass->pool, self->seeds));
    TRY(d0n_go_back(model, model->loss, seed, false));
    return d0n_seek_flaws(self->flaws, model);
}

void d0n_stack_start(stack *self, const stages *asked)
{
    d0_status status = asked->forward ? go_forward(self, asked) : D0_OK;
    if (status == D0_OK && asked->backward)
        status = go_back(self);
    d0n_blame(self->members[0], status);
}

/* ---- Its outcome ---- */

static d0_status find_fault(stack *self)
{
    fault found;
    bool is_found = false;
    TRY(d0n_take_fault(&is_found, &found, self->own.model));
    if (!is_found)
        return D0_OK;
    int64_t place = 0;
    while (place + 1 < self->kin->count && self->starts[place + 1] <= found.row)
        place++;
    found.row -= self->starts[place];
    d0n_blame(self->members[place], d0n_describe_fault(self->own.model, &found));
    return D0_OK;
}

static d0_status read_answers(stack *self, d0_array *answers)
{
    return d0_array_read(answers, self->answers, (size_t)self->kin->count * sizeof *self->answers);
}

static d0_status take_losses(stack *self)
{
    const d0_model *model = self->own.model;
    const layer_run *pass = &model->pass->common;
    TRY(read_answers(self, self->sums));
    for (int64_t place = 0; place < self->kin->count; place++) {
        submodel *one = self->members[place];
        one->loss = self->answers[place] / (double)(self->starts[place + 1] - self->starts[place]);
        if (!isfinite(one->loss)) {
            const fault found = {LOSS_FAULT, pass->is_training ? pass->pass + 1 : 0, 0,
                                 isnan(one->loss) != 0};
            d0n_blame(one, d0n_describe_fault(model, &found));
        }
    }
    return D0_OK;
}

static d0_status take_flaws(stack *self)
{
    TRY(read_answers(self, self->flaws));
    for (int64_t place = 0; place < self->kin->count; place++)
        d0n_blame(self->members[place], d0n_refuse_flaw(self->answers[place]));
    return D0_OK;
}

void d0n_stack_finish(stack *self, const stages *asked)
{
    static const float zero = 0;
    const submodel *first = self->members[0];
    d0_status status = find_fault(self);
    if (status == D0_OK && !first->failure && asked->forward)
        status = take_losses(self);
    if (status == D0_OK && !first->failure && asked->backward)
        status = take_flaws(self);
    d0n_blame(self->members[0], status);
    /* Failed work would spoil them for good, since each layer writes only its part. */
    if (first->failure)
        (void)d0_array_fill(self->own.model->gradients, &zero);
}
