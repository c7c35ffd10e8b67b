/* Making and freeing ensembles. */
#include "../checkpoint_format.h"
#include "../splitmix.h"
#include "ensemble.h"

uint64_t d0n_submodel_seed(const d0_ensemble *self, int64_t number)
{
    uint64_t state = self->progress.seed;
    state = draw(&state) + (uint64_t)number;
    return draw(&state);
}

d0_status d0n_add_optimizer(learner *self, const d0_ensemble *ensemble)
{
    if (self->model->parameter_count == 0)
        return D0_OK;
    return d0_optimizer_create(&self->optimizer, self->model, &ensemble->progress.settings);
}

void d0n_learner_destroy(learner *self)
{
    d0_optimizer_free(&self->optimizer);
    d0_model_free(&self->model);
}

d0_status d0n_name_submodel(d0_status status, const submodel *self)
{
    if (status == D0_OK)
        return D0_OK;
    if (self->is_named)
        return FAIL(status, "sub-model %" PRId64 " ('%s'): %s", self->number, self->name,
                    d0_error_message());
    return FAIL(status, "sub-model %" PRId64 ": %s", self->number, d0_error_message());
}

d0_status d0n_find_submodel(submodel **found, d0_ensemble *self, int64_t number)
{
    if (number < 0 || number >= self->count)
        return FAIL(D0_ERR_ARGUMENT, "there is no sub-model %" PRId64 ": the ensemble has %" PRId64,
                    number, self->count);
    *found = &self->submodels[number];
    return D0_OK;
}

/* ---- Making ---- */

/* The caller's may be of another age, and so of another size. */
static d0_status read_submodels(d0_submodel *ours, const d0_submodel *theirs, int64_t count)
{
    size_t stride = 0;
    TRY(size_of_struct(&stride, theirs, "d0_submodel"));
    for (int64_t i = 0; i < count; i++) {
        const d0_status status = read_sized(
            &ours[i], sizeof *ours, (const char *)theirs + (size_t)i * stride, "d0_submodel");
        TRY(d0n_name_submodel(status, &(submodel){.number = i}));
    }
    return D0_OK;
}

static d0_status take_name(submodel *one, const d0_ensemble *self, const char *name)
{
    if (name && !*name)
        return FAIL(D0_ERR_ARGUMENT, "its name is empty; leave it NULL to go by its number");
    if (name && d0n_is_reserved(name))
        return FAIL(D0_ERR_ARGUMENT, "the name '%s' would be taken for a checkpoint's own keys",
                    name);
    one->name = name ? strdup(name) : d0a_format("%" PRId64, one->number);
    if (!one->name)
        return FAIL_HOST_MEMORY();
    one->is_named = name != NULL;
    for (const submodel *other = self->submodels; other < one; other++)
        if (strcmp(other->name, one->name) == 0)
            return FAIL(D0_ERR_ARGUMENT, "sub-model %" PRId64 " has the name '%s' too",
                        other->number, one->name);
    return D0_OK;
}

static d0_status enrol(submodel *one, d0_ensemble *self, const d0_submodel *given)
{
    TRY(take_name(one, self, given->name));
    TRY(d0n_join_family(one, self, given));
    TRY(d0n_check_batch(&one->rows, one->kin->outline, given->data, true));
    return d0n_check_row_count(one->rows);
}

static d0_status make_stacks(d0_ensemble *self, const d0_submodel *given)
{
    int64_t stacks = 0;
    FOR_FAMILIES (kin, self)
        if (d0n_can_stack(kin))
            TRY(d0n_stack_create(kin, self, stacks++));
    FOR_SUBMODELS (one, self)
        if (one->kin->stack)
            TRY(d0n_name_submodel(d0n_give_data(one, given[one->number].data), one));
    FOR_FAMILIES (kin, self)
        if (kin->stack)
            TRY(d0n_stack_take_data(kin->stack));
    return D0_OK;
}

static d0_status list_stored(d0_ensemble *self)
{
    const int shared = self->shared.model ? self->shared.model->tensor_count : 0;
    int64_t most = shared;
    FOR_FAMILIES (kin, self)
        most += kin->count * kin->outline->tensor_count;
    self->stored = calloc((size_t)most + 1, sizeof *self->stored);
    if (!self->stored)
        return FAIL_HOST_MEMORY();
    FOR_SUBMODELS (one, self)
        for (int i = 0; i < one->kin->outline->tensor_count; i++)
            if (one->kin->shared_numbers[i] < 0)
                self->stored[self->stored_count++] = (stored_tensor){one->number, i};
    for (int i = 0; i < shared; i++)
        self->stored[self->stored_count++] = (stored_tensor){D0_ALL_SUBMODELS, i};
    return D0_OK;
}

static d0_status build(d0_ensemble *self, const d0_submodel *given, int64_t count,
                       const d0_ensemble_options *options)
{
    self->submodels = calloc((size_t)count, sizeof *self->submodels);
    self->families = calloc((size_t)count, sizeof *self->families);
    if (!self->submodels || !self->families)
        return FAIL_HOST_MEMORY();
    self->count = count;
    FOR_SUBMODELS (one, self) {
        one->number = one - self->submodels;
        TRY(d0n_name_submodel(enrol(one, self, &given[one->number]), one));
    }
    TRY(d0n_make_shared_part(self, options));
    TRY(make_stacks(self, given));
    TRY(d0n_make_tasks(self, given));
    TRY(list_stored(self));
    return d0n_ensemble_check_keys(self);
}

d0_status d0_ensemble_create(d0_ensemble **ensemble, d0_runtime *runtime,
                             const d0_submodel *submodels, int64_t count,
                             const d0_optimizer_options *optimizer,
                             const d0_ensemble_options *options)
{
    REQUIRE(ensemble);
    *ensemble = NULL;
    REQUIRE(runtime);
    if (count < 1 || count > INT32_MAX)
        return FAIL(D0_ERR_ARGUMENT, "an ensemble has from 1 to %d sub-models, not %" PRId64,
                    INT32_MAX, count);
    REQUIRE(submodels);
    REQUIRE(optimizer);
    d0_ensemble_options chosen;
    d0_optimizer_options settings;
    TRY(read_sized(&chosen, sizeof chosen, options, "d0_ensemble_options"));
    TRY(d0n_optimizer_settings(&settings, optimizer));
    settings.size = sizeof settings;

    d0_ensemble *self = calloc(1, sizeof *self);
    d0_submodel *given = calloc((size_t)count, sizeof *given);
    d0_status status = self && given ? read_submodels(given, submodels, count) : FAIL_HOST_MEMORY();
    if (status == D0_OK) {
        self->runtime = runtime;
        self->progress = (ensemble_progress){
            .settings = settings, .learning_rate = settings.learning_rate, .seed = chosen.seed};
        status = build(self, given, count, &chosen);
    }
    free(given);
    if (status != D0_OK)
        d0_ensemble_free(&self);
    *ensemble = self;
    return status;
}

/* ---- Freeing ---- */

static void destroy_submodel(submodel *self)
{
    d0n_task_destroy(self);
    for (int i = 0; self->waiting && i < self->kin->input_count; i++)
        free(self->waiting[i]);
    free(self->waiting);
    free(self->message);
    free(self->name);
}

void d0_ensemble_free(d0_ensemble **ensemble)
{
    if (!ensemble || !*ensemble)
        return;
    d0_ensemble *self = *ensemble;
    *ensemble = NULL;
    for (int64_t i = 0; i < self->count; i++)
        destroy_submodel(&self->submodels[i]);
    d0_tasks_free(&self->tasks);
    d0n_learner_destroy(&self->shared);
    d0_array_free(&self->shared_flaw);
    for (int64_t i = 0; i < self->family_count; i++)
        d0n_family_destroy(&self->families[i]);
    free(self->stored);
    free(self->jobs);
    free(self->families);
    free(self->submodels);
    free(self);
}
