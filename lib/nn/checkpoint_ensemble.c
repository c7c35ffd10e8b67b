/* The checkpoints of an ensemble. */
#include "checkpoint_format.h"

/* `optimizer` is NULL for the weights alone. The caller frees the tensors. */
static d0_status list_contents(checkpoint_contents *contents, d0_ensemble *ensemble,
                               const d0_optimizer_options *optimizer)
{
    const int64_t count = d0n_ensemble_tensor_count(ensemble);
    *contents =
        (checkpoint_contents){.noun = "ensemble",
                              .tensors = calloc((size_t)count + 1, sizeof *contents->tensors),
                              .tensor_count = count,
                              .optimizer = optimizer};
    if (!contents->tensors)
        return FAIL_HOST_MEMORY();
    for (int64_t i = 0; i < count; i++) {
        const ensemble_tensor held = d0n_ensemble_tensor(ensemble, i);
        d0_submodel_info owner = D0_INIT(d0_submodel_info);
        if (held.submodel != D0_ALL_SUBMODELS)
            TRY(d0_ensemble_describe(&owner, ensemble, held.submodel));
        contents->tensors[i] = (listed_tensor){held.of, owner.name};
    }
    return D0_OK;
}

/* ---- Saving ---- */

static d0_status fetch(void *ensemble, int64_t number, int moment, void *values)
{
    return d0n_ensemble_fetch(ensemble, number, moment, values);
}

static d0_status save(const char *path, d0_ensemble *ensemble, bool with_optimizer)
{
    const ensemble_progress progress = d0n_ensemble_progress(ensemble);
    const run_record record = {.model_seed = (int64_t)progress.seed,
                               .training_passes = progress.training_passes,
                               .step = progress.steps,
                               .learning_rate = progress.learning_rate};
    const tensor_source source = {d0n_ensemble_runtime(ensemble), fetch, ensemble};
    checkpoint_contents contents;
    d0_status status =
        list_contents(&contents, ensemble, with_optimizer ? &progress.settings : NULL);
    if (!status)
        status = d0n_checkpoint_write(path, &contents, record, source);
    free(contents.tensors);
    return status ? d0n_checkpoint_error(status, "save", path) : D0_OK;
}

d0_status d0_ensemble_save(const char *path, d0_ensemble *ensemble)
{
    REQUIRE(path);
    REQUIRE(ensemble);
    return save(path, ensemble, true);
}

d0_status d0_ensemble_save_weights(const char *path, d0_ensemble *ensemble)
{
    REQUIRE(path);
    REQUIRE(ensemble);
    return save(path, ensemble, false);
}

/* ---- Loading ---- */

static void resume(ensemble_progress *progress, const run_record *record)
{
    progress->seed = (uint64_t)record->model_seed;
    progress->training_passes = record->training_passes;
    progress->steps = record->step;
    if (!progress->rate_was_set)
        progress->learning_rate = resumed_rate(record, &progress->settings);
}

static d0_status restore(d0_ensemble *ensemble, const loaded_checkpoint *loaded,
                         bool with_optimizer)
{
    ensemble_progress progress = d0n_ensemble_progress(ensemble);
    if (with_optimizer)
        resume(&progress, &loaded->record);
    TRY(d0n_ensemble_set_progress(ensemble, &progress));
    TRY(d0n_ensemble_clear(ensemble, with_optimizer));
    for (int64_t i = 0; i < loaded->tensor_count; i++)
        for (int moment = TENSOR_ITSELF; moment < MOST_MOMENTS; moment++)
            if (loaded_values(loaded, i, moment))
                TRY(d0n_ensemble_put(ensemble, i, moment, loaded_values(loaded, i, moment)));
    return D0_OK;
}

static d0_status load(const char *path, d0_ensemble *ensemble, bool with_optimizer)
{
    const d0_optimizer_options settings = d0n_ensemble_progress(ensemble).settings;
    checkpoint_contents contents;
    loaded_checkpoint loaded = {0};
    d0_status status = list_contents(&contents, ensemble, with_optimizer ? &settings : NULL);
    if (!status)
        status = d0n_checkpoint_read(&loaded, path, &contents);
    if (!status)
        status = restore(ensemble, &loaded, with_optimizer);
    d0n_loaded_free(&loaded);
    free(contents.tensors);
    return status ? d0n_checkpoint_error(status, "load", path) : D0_OK;
}

d0_status d0_ensemble_load(const char *path, d0_ensemble *ensemble)
{
    REQUIRE(path);
    REQUIRE(ensemble);
    return load(path, ensemble, true);
}

d0_status d0_ensemble_load_weights(const char *path, d0_ensemble *ensemble)
{
    REQUIRE(path);
    REQUIRE(ensemble);
    return load(path, ensemble, false);
}
