/* The checkpoints of an ensemble. */
#include "checkpoint_format.h"

static listed_tensor listed_at(const d0_ensemble *ensemble, int64_t number)
{
    const ensemble_tensor held = d0n_ensemble_tensor(ensemble, number);
    return (listed_tensor){held.of, held.owner};
}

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
    for (int64_t i = 0; i < count; i++)
        contents->tensors[i] = listed_at(ensemble, i);
    return D0_OK;
}

/* ---- Keys ---- */

static int compare_keys(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static d0_status list_keys(char **keys, const d0_ensemble *ensemble)
{
    for (int64_t i = 0; i < d0n_ensemble_tensor_count(ensemble); i++) {
        const listed_tensor listed = listed_at(ensemble, i);
        for (int name = 0; name < listed.of->name_count; name++, keys++) {
            *keys = d0n_tensor_key(&listed, name, NULL);
            if (!*keys)
                return FAIL_HOST_MEMORY();
        }
    }
    return D0_OK;
}

static d0_status refuse_equal_keys(char **keys, size_t count)
{
    qsort(keys, count, sizeof *keys, compare_keys);
    for (size_t i = 1; i < count; i++)
        if (strcmp(keys[i - 1], keys[i]) == 0)
            return FAIL(D0_ERR_ARGUMENT,
                        "two tensors would have the key '%s' in a checkpoint, where a sub-model's "
                        "own stand under its name or number; rename a sub-model or a layer",
                        keys[i]);
    return D0_OK;
}

d0_status d0n_ensemble_check_keys(const d0_ensemble *self)
{
    size_t count = 0;
    for (int64_t i = 0; i < d0n_ensemble_tensor_count(self); i++)
        count += (size_t)listed_at(self, i).of->name_count;
    char **keys = calloc(count + 1, sizeof *keys);
    if (!keys)
        return FAIL_HOST_MEMORY();
    d0_status status = list_keys(keys, self);
    if (!status)
        status = refuse_equal_keys(keys, count);
    for (size_t i = 0; i < count; i++)
        free(keys[i]);
    free(keys);
    return status;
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
        status = d0n_checkpoint_read(&loaded, d0n_ensemble_runtime(ensemble), path, &contents);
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
