/* The checkpoints of a model, with its optimiser and data set. */
#include "checkpoint_format.h"
#include "dataset.h"
#include "pass.h"

typedef struct training_run {
    d0_model *model;
    d0_optimizer *optimizer;
} training_run;

/* The caller frees its tensors. */
static d0_status list_contents(checkpoint_contents *contents, training_run run,
                               const d0_dataset *dataset)
{
    const d0_model *model = run.model;
    if (run.optimizer && run.optimizer->model != model)
        return FAIL(D0_ERR_ARGUMENT, "the optimiser is that of another model");
    *contents = (checkpoint_contents){
        .noun = "model",
        .tensors = calloc((size_t)model->tensor_count + 1, sizeof *contents->tensors),
        .tensor_count = model->tensor_count,
        .grain = model->grain,
        .optimizer = run.optimizer ? &run.optimizer->settings : NULL,
        .dataset = dataset};
    if (!contents->tensors)
        return FAIL_HOST_MEMORY();
    for (int i = 0; i < model->tensor_count; i++)
        contents->tensors[i].of = model->tensors[i].of;
    return D0_OK;
}

/* ---- Saving ---- */

static d0_status take_record(run_record *record, training_run run)
{
    tally training;
    TRY(d0n_read_tally(&training, run.model));
    record->model_seed = (int64_t)run.model->seed;
    record->training_passes = run.model->training_passes;
    record->loss_sum = training.loss[0];
    record->loss_remainder = training.loss[1];
    record->tallied_rows = training.rows;
    record->hits = training.hits;
    if (!run.optimizer)
        return D0_OK;
    record->learning_rate = run.optimizer->learning_rate;
    return d0_array_read(run.optimizer->steps, &record->step, sizeof record->step);
}

static d0_status fetch(void *context, int64_t number, int moment, void *values)
{
    const training_run *run = context;
    const model_tensor *held = &run->model->tensors[number];
    const size_t bytes = tensor_bytes(held->of);
    if (held->of->spec.role == COUNTER)
        return d0_array_read(held->values, values, bytes);
    float *ours = malloc(bytes);
    if (!ours)
        return FAIL_HOST_MEMORY();
    const d0_status status =
        moment == TENSOR_ITSELF ? d0_array_read(held->values, ours, bytes)
                                : d0_array_read_rows(run->optimizer->moments[moment].values,
                                                     held->offset, held->of->elements, ours, bytes);
    if (!status)
        d0n_to_pytorch(values, ours, held->of);
    free(ours);
    return status;
}

static d0_status save(const char *path, const checkpoint_contents *contents, training_run run)
{
    run_record record = {0};
    TRY(d0n_model_check(run.model));
    TRY(take_record(&record, run));
    return d0n_checkpoint_write(path, contents, record,
                                (tensor_source){run.model->runtime, fetch, &run});
}

d0_status d0_checkpoint_save(const char *path, d0_model *model, d0_optimizer *optimizer,
                             const d0_dataset *dataset)
{
    REQUIRE(path);
    REQUIRE(model);
    const training_run run = {model, optimizer};
    checkpoint_contents contents = {0};
    d0_status status = list_contents(&contents, run, dataset);
    if (!status)
        status = save(path, &contents, run);
    free(contents.tensors);
    return status ? d0n_checkpoint_error(status, "save", path) : D0_OK;
}

/* ---- Loading ---- */

/* The parameters or a moment of them, in one write, which also mends an array that failed work has
 * spoilt. `flat` has room for it, with zeros between the tensors. */
static d0_status restore_flat(d0_array *array, float *flat, const d0_model *model,
                              const loaded_checkpoint *loaded, int moment)
{
    for (int i = 0; i < model->tensor_count; i++) {
        const model_tensor *held = &model->tensors[i];
        if (held->of->spec.role == PARAMETER)
            d0n_from_pytorch(flat + held->offset, loaded_values(loaded, i, moment), held->of);
    }
    return d0_array_write(array, flat, d0_array_bytes(array));
}

static d0_status restore_tensors(training_run run, float *flat, const loaded_checkpoint *loaded)
{
    const d0_model *model = run.model;
    TRY(restore_flat(model->parameters, flat, model, loaded, TENSOR_ITSELF));
    for (int i = 0; i < model->tensor_count; i++) {
        const model_tensor *held = &model->tensors[i];
        if (held->of->spec.role != PARAMETER)
            TRY(d0_array_write(held->values, loaded_values(loaded, i, TENSOR_ITSELF),
                               tensor_bytes(held->of)));
    }
    for (int i = 0; run.optimizer && i < run.optimizer->moment_count; i++)
        TRY(restore_flat(run.optimizer->moments[i].values, flat, model, loaded, i));
    return D0_OK;
}

static d0_status restore_data(d0_dataset *dataset, const run_record *record)
{
    TRY(d0_dataset_seek(dataset, record->epoch, record->row));
    d0n_dataset_set_order(dataset, record->shuffle != 0, (uint64_t)record->data_seed);
    return D0_OK;
}

static d0_status restore_passes(d0_model *model, const run_record *record)
{
    model->seed = (uint64_t)record->model_seed;
    model->training_passes = record->training_passes;
    return d0n_write_tally(
        model, &(tally){.loss = {(float)record->loss_sum, (float)record->loss_remainder},
                        .rows = record->tallied_rows,
                        .hits = record->hits});
}

static d0_status restore_optimizer(d0_optimizer *optimizer, const run_record *record)
{
    if (!optimizer->rate_was_set)
        optimizer->learning_rate = resumed_rate(record, &optimizer->settings);
    return d0_optimizer_set_steps(optimizer, record->step);
}

static d0_status restore(training_run run, d0_dataset *dataset, float *flat,
                         const loaded_checkpoint *loaded)
{
    /* A fault or failure belongs to the state that is being replaced, and telling it clears it. */
    if (d0n_model_check(run.model) != D0_OK)
        TRY(d0n_model_check(run.model));
    d0n_pass_forget(run.model);
    if (dataset)
        TRY(restore_data(dataset, &loaded->record));
    TRY(restore_tensors(run, flat, loaded));
    if (run.optimizer || dataset)
        TRY(restore_passes(run.model, &loaded->record));
    return run.optimizer ? restore_optimizer(run.optimizer, &loaded->record) : D0_OK;
}

d0_status d0_checkpoint_load(const char *path, d0_model *model, d0_optimizer *optimizer,
                             d0_dataset *dataset)
{
    REQUIRE(path);
    REQUIRE(model);
    const training_run run = {model, optimizer};
    checkpoint_contents contents = {0};
    loaded_checkpoint loaded = {0};
    float *flat = calloc(1, d0_array_bytes(model->parameters));
    d0_status status = flat ? list_contents(&contents, run, dataset) : FAIL_HOST_MEMORY();
    if (!status)
        status = d0n_checkpoint_read(&loaded, model->runtime, path, &contents);
    if (!status)
        status = restore(run, dataset, flat, &loaded);
    d0n_loaded_free(&loaded);
    free(contents.tensors);
    free(flat);
    return status ? d0n_checkpoint_error(status, "load", path) : D0_OK;
}
