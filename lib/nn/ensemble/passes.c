/* Passes and updates. Nothing changes until the host has seen that every sub-model is sound. */
#include "ensemble.h"

#include <math.h>

void d0n_blame(submodel *self, d0_status status)
{
    if (status == D0_OK || self->failure != D0_OK)
        return;
    self->failure = status;
    self->message = strdup(d0_error_message());
}

d0_status d0n_seek_flaws(d0_array *flaws, d0_model *model)
{
    const d0_axis axis = model->slots ? D0_AXIS_ROWS : D0_AXIS_ALL;
    return d0n_launch(
        model, D0_ELEMENT, "flaw = 0 * g;", NULL,
        D0_ARGS(d0_in("g", model->gradients), d0_reduced("flaw", D0_F32, D0_SUM, axis, flaws)));
}

d0_status d0n_refuse_flaw(float flaw)
{
    if (flaw != 0)
        return FAIL(D0_ERR_VALUE, "the loss is finite, but a gradient is NaN or infinite");
    return D0_OK;
}

void d0n_set_clock(d0_model *model, const d0_ensemble *ensemble, const submodel *first)
{
    model->seed = d0n_submodel_seed(ensemble, first->number);
    model->training_passes = ensemble->progress.training_passes;
}

/* The failure of the lowest sub-model, or else `otherwise`. It clears all. */
static d0_status first_failure(d0_ensemble *self, d0_status otherwise)
{
    d0_status first = D0_OK;
    FOR_SUBMODELS (one, self) {
        if (first == D0_OK && one->failure != D0_OK)
            first = d0n_name_submodel(
                FAIL(one->failure, "%s", one->message ? one->message : "it failed"), one);
        one->failure = D0_OK;
        free(one->message);
        one->message = NULL;
    }
    return first != D0_OK ? first : otherwise;
}

/* The stacks' work goes on while the tasks run. */
static d0_status run_all(d0_ensemble *self, const stages *asked)
{
    FOR_FAMILIES (kin, self)
        if (kin->stack)
            d0n_stack_start(kin->stack, asked);
    const d0_status round = d0n_run_tasks(asked);
    FOR_FAMILIES (kin, self)
        if (kin->stack)
            d0n_stack_finish(kin->stack, asked);
    TRY(first_failure(self, round));
    return asked->backward ? d0n_join_shared_gradients(self) : D0_OK;
}

/* Only tasks have statistics. */
static d0_status settle(d0_ensemble *self)
{
    self->progress.training_passes++;
    for (int64_t job = 0; job < self->job_count; job++)
        TRY(d0n_name_submodel(d0n_settle(self->jobs[job]->own.model), self->jobs[job]));
    return D0_OK;
}

/* It would record the stacks' launches, while those of the tasks ran at once. */
static d0_status refuse_recording(const d0_ensemble *self)
{
    if (d0_loop_is_recording(self->runtime))
        return FAIL(D0_ERR_STATE,
                    "this thread is recording a loop, which cannot repeat an ensemble's work");
    return D0_OK;
}

static d0_status go(d0_ensemble *self, d0_mode forward, bool backward)
{
    TRY(refuse_recording(self));
    const d0_status status = run_all(self, &(stages){self, forward, backward});
    self->has_pass = status == D0_OK;
    self->can_go_back = status == D0_OK && !backward && forward != D0_INFERENCE;
    self->has_gradients = status == D0_OK && (backward || self->has_gradients);
    return status == D0_OK && forward == D0_TRAINING ? settle(self) : status;
}

d0_status d0_ensemble_forward(d0_ensemble *ensemble, d0_mode mode)
{
    REQUIRE(ensemble);
    TRY(d0n_check_mode(mode));
    return go(ensemble, mode, false);
}

d0_status d0_ensemble_backward(d0_ensemble *ensemble)
{
    REQUIRE(ensemble);
    if (!ensemble->can_go_back)
        return FAIL(D0_ERR_STATE, "a backward pass needs a forward pass of its own before it, in "
                                  "another mode than D0_INFERENCE, and no update or write since");
    return go(ensemble, 0, true);
}

/* ---- Updates ---- */

static d0_status update(const learner *self, const d0_ensemble *ensemble)
{
    if (!self->optimizer)
        return D0_OK;
    self->optimizer->learning_rate = ensemble->progress.learning_rate;
    return d0_optimizer_step(self->optimizer);
}

d0_status d0_ensemble_update(d0_ensemble *ensemble)
{
    REQUIRE(ensemble);
    TRY(refuse_recording(ensemble));
    if (!ensemble->has_gradients)
        return FAIL(D0_ERR_STATE, "an update needs gradients: make a backward pass first");
    ensemble->can_go_back = false;
    FOR_SUBMODELS (one, ensemble)
        if (!one->kin->stack || one->place == 0)
            TRY(d0n_name_submodel(update(learner_of(one), ensemble), one));
    TRY(update(&ensemble->shared, ensemble));
    ensemble->progress.steps++;
    return D0_OK;
}

d0_status d0_ensemble_step(d0_ensemble *ensemble)
{
    REQUIRE(ensemble);
    TRY(go(ensemble, D0_TRAINING, true));
    return d0_ensemble_update(ensemble);
}

d0_status d0_ensemble_set_learning_rate(d0_ensemble *ensemble, double learning_rate)
{
    REQUIRE(ensemble);
    TRY(d0n_check_setting("learning_rate", learning_rate));
    ensemble->progress.learning_rate = learning_rate;
    ensemble->progress.rate_was_set = true;
    return D0_OK;
}

double d0_ensemble_learning_rate(const d0_ensemble *ensemble)
{
    return ensemble ? ensemble->progress.learning_rate : NAN;
}

int64_t d0_ensemble_steps(const d0_ensemble *ensemble)
{
    return ensemble ? ensemble->progress.steps : 0;
}

/* ---- For checkpoints ---- */

ensemble_progress d0n_ensemble_progress(const d0_ensemble *self)
{
    return self->progress;
}

static d0_status set_steps(const learner *self, int64_t steps)
{
    return self->optimizer ? d0_optimizer_set_steps(self->optimizer, steps) : D0_OK;
}

d0_status d0n_ensemble_set_progress(d0_ensemble *self, const ensemble_progress *progress)
{
    const d0_optimizer_options settings = self->progress.settings;
    self->progress = *progress;
    self->progress.settings = settings;
    self->has_pass = self->can_go_back = self->has_gradients = false;
    FOR_SUBMODELS (one, self)
        if (!one->kin->stack || one->place == 0)
            TRY(set_steps(learner_of(one), self->progress.steps));
    return set_steps(&self->shared, self->progress.steps);
}
