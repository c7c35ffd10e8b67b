/* Sub-models that run as tasks. */
#include "ensemble.h"

/* What a layer's launches cost, in multiplications. */
static const double LAYER_COST = 1e6;

static double cost_of(const submodel *self, d0_batch data)
{
    const d0_model *outline = self->kin->outline;
    int64_t lines = self->rows;
    for (int i = 0; i < self->kin->input_count; i++)
        lines = larger(lines, d0_ragged_entries(d0n_find_feed(data, self->kin->inputs[i]->name)));
    double cost =
        (double)lines * (double)(outline->parameter_count + d0n_pass_row_elements(outline));
    FOR_NODES (state, outline->pass)
        cost += LAYER_COST;
    return cost;
}

static d0_status settle_in(submodel *self, const d0_ensemble *ensemble, d0_batch data)
{
    const family *kin = self->kin;
    d0_runtime *child = d0_tasks_child(ensemble->tasks, self->place);
    d0_model_options options = D0_INIT(d0_model_options);
    options.seed = d0n_submodel_seed(ensemble, self->number);
    self->feeds = calloc((size_t)kin->input_count + 1, sizeof *self->feeds);
    if (!self->feeds)
        return FAIL_HOST_MEMORY();
    TRY(d0_model_create(&self->own.model, child, kin->output, kin->loss, &options));
    TRY(d0n_add_optimizer(&self->own, ensemble));
    TRY(d0_array_create(&self->flaw, child, D0_F32, D0_SCALAR, D0_SHARED));
    return d0n_give_data(self, data);
}

d0_status d0n_make_tasks(d0_ensemble *self, const d0_submodel *given)
{
    double *costs = calloc((size_t)self->count, sizeof *costs);
    self->jobs = calloc((size_t)self->count, sizeof(submodel *));
    if (!costs || !self->jobs) {
        free(costs);
        return FAIL_HOST_MEMORY();
    }
    FOR_SUBMODELS (one, self)
        if (!one->kin->stack) {
            one->place = self->job_count++;
            self->jobs[one->place] = one;
            costs[one->place] = cost_of(one, given[one->number].data);
        }
    d0_tasks_options options = D0_INIT(d0_tasks_options);
    options.costs = costs;
    const d0_status status = self->job_count > 0 ? d0_tasks_create(&self->tasks, self->runtime,
                                                                   self->job_count, &options)
                                                 : D0_OK;
    free(costs);
    TRY(status);
    FOR_SUBMODELS (one, self)
        if (!one->kin->stack)
            TRY(d0n_name_submodel(settle_in(one, self, given[one->number].data), one));
    return D0_OK;
}

void d0n_task_destroy(submodel *self)
{
    for (int i = 0; self->feeds && i < self->kin->input_count; i++)
        d0_array_free(&self->feeds[i].array);
    free(self->feeds);
    d0_array_free(&self->flaw);
    d0n_learner_destroy(&self->own);
}

/* ---- Passes ---- */

/* The task's optimiser steps its copies of shared tensors too, which this undoes. */
static d0_status go_forward(const submodel *self, const stages *asked)
{
    d0_model *model = self->own.model;
    const d0_model *part = asked->ensemble->shared.model;
    for (int i = 0; i < model->tensor_count; i++)
        if (self->kin->shared_numbers[i] >= 0)
            TRY(d0_array_copy(model->tensors[i].values,
                              part->tensors[self->kin->shared_numbers[i]].values));
    d0n_set_clock(model, asked->ensemble, self);
    return d0n_trial_pass(model, d0_batch_of(self->feeds, (size_t)self->kin->input_count),
                          asked->forward);
}

static d0_status run_stages(submodel *self, const stages *asked)
{
    d0_model *model = self->own.model;
    float flaw = 0;
    if (asked->forward)
        TRY(go_forward(self, asked));
    if (asked->backward) {
        TRY(d0_model_backward(model, NULL));
        TRY(d0n_seek_flaws(self->flaw, model));
    }
    if (asked->forward)
        TRY(d0_model_loss(&self->loss, model));
    if (asked->backward)
        TRY(d0_array_read(self->flaw, &flaw, sizeof flaw));
    return d0n_refuse_flaw(flaw);
}

static d0_status run_job(void *context, int64_t job, d0_runtime *child, d0_array **result)
{
    (void)child;
    (void)result;
    const stages *asked = context;
    submodel *self = asked->ensemble->jobs[job];
    const d0_status status = run_stages(self, asked);
    d0n_blame(self, status);
    /* A fault that the failure came before must not stop the next pass. */
    if (status != D0_OK)
        (void)d0n_model_check(self->own.model);
    return D0_OK;
}

d0_status d0n_run_tasks(const stages *asked)
{
    d0_tasks *tasks = asked->ensemble->tasks;
    return tasks ? d0_tasks_run(NULL, tasks, run_job, (void *)asked) : D0_OK;
}
