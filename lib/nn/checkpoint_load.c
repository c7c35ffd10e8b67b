/* Loading a checkpoint. All of it is read into host memory and checked before anything changes. */
#include "checkpoint_reader.h"
#include "dataset.h"
#include "pass.h"

/* An array, and the values that it is to get. */
typedef struct replacement {
    d0_array *array;
    void *values;
} replacement;

typedef struct loading {
    d0_model *model;
    d0_optimizer *optimizer;
    d0_dataset *dataset;
    checkpoint_reader reader;
    run_record record;
    replacement *replacements;
    int count;
} loading;

/* ---- The record ---- */

static d0_status check_version(loading *self)
{
    if (!d0n_reader_has(&self->reader, VERSION_KEY))
        return D0_OK;
    TRY(d0n_reader_record(&self->record, &self->reader, VERSION_PART));
    if (self->record.version > CHECKPOINT_VERSION)
        return FAIL(D0_ERR_FORMAT,
                    "it is of version %" PRId64
                    " and needs a newer dim0; %s reads up to version %d",
                    self->record.version, d0_version(), CHECKPOINT_VERSION);
    if (self->record.version < 1)
        return FAIL(D0_ERR_FORMAT, "it is damaged: \"" VERSION_KEY "\" cannot be 0");
    return D0_OK;
}

static d0_status check_grain(int64_t saved, int64_t own)
{
    if (saved == own)
        return D0_OK;
    if (saved == 0)
        return FAIL(D0_ERR_ARGUMENT,
                    "it was saved outside the reproducible mode, but the model has a grain of "
                    "%" PRId64,
                    own);
    if (own == 0)
        return FAIL(D0_ERR_ARGUMENT,
                    "it was saved in the reproducible mode, with a grain of %" PRId64
                    ", but the model has none",
                    saved);
    return FAIL(D0_ERR_ARGUMENT,
                "it was saved with a grain of %" PRId64 ", but the model's is %" PRId64, saved,
                own);
}

static d0_status check_method(int64_t saved, d0_method own)
{
    if (!d0n_method_name(saved))
        return FAIL(D0_ERR_FORMAT, "its \"" METHOD_KEY "\" is %" PRId64 ", which dim0 %s lacks",
                    saved, d0_version());
    if (saved != own)
        return FAIL(D0_ERR_ARGUMENT, "it was saved with the method %s, but the optimiser's is %s",
                    d0n_method_name(saved), d0n_method_name(own));
    return D0_OK;
}

static d0_status check_data(const run_record *record, const d0_dataset *dataset)
{
    if (record->data_rows != d0_dataset_rows(dataset))
        return FAIL(D0_ERR_ARGUMENT,
                    "it was saved with a data set of %" PRId64 " rows, but this one has %" PRId64,
                    record->data_rows, d0_dataset_rows(dataset));
    if (record->row > record->data_rows)
        return FAIL(D0_ERR_FORMAT,
                    "it is damaged: \"optimizer.data.row\" is %" PRId64 ", of %" PRId64 " rows",
                    record->row, record->data_rows);
    return D0_OK;
}

static d0_status read_record(loading *self)
{
    const unsigned parts = d0n_record_parts(self->optimizer, self->dataset);
    if (!parts)
        return D0_OK;
    if (self->optimizer && !d0n_reader_has(&self->reader, METHOD_KEY))
        return FAIL(D0_ERR_ARGUMENT, "it holds no optimiser, so load its weights without one");
    if (self->dataset && !d0n_reader_has(&self->reader, DATA_ROWS_KEY))
        return FAIL(D0_ERR_ARGUMENT, "it holds no position in a data set, so load it without one");
    TRY(d0n_reader_record(&self->record, &self->reader, parts));
    TRY(check_grain(self->record.grain, self->model->grain));
    if (self->optimizer)
        TRY(check_method(self->record.method, self->optimizer->settings.method));
    return self->dataset ? check_data(&self->record, self->dataset) : D0_OK;
}

/* ---- Tensors ---- */

/* Zeros that will replace the array's values; NULL if there is no memory. */
static void *stage(loading *self, d0_array *array)
{
    replacement *added = &self->replacements[self->count++];
    *added = (replacement){array, calloc(1, d0_array_bytes(array))};
    return added->values;
}

/* The parameters or, unless `kept` is NULL, that moment of them. */
static d0_status read_parameters(loading *self, const moment *kept)
{
    float *flat = stage(self, kept ? kept->values : self->model->parameters);
    if (!flat)
        return FAIL_HOST_MEMORY();
    for (int i = 0; i < self->model->tensor_count; i++) {
        const model_tensor *held = &self->model->tensors[i];
        if (held->of->spec.role == PARAMETER)
            TRY(d0n_reader_floats(flat + held->offset, &self->reader, held->of, kept));
    }
    return D0_OK;
}

static d0_status read_statistic(loading *self, const model_tensor *held)
{
    void *values = stage(self, held->values);
    if (!values)
        return FAIL_HOST_MEMORY();
    return held->of->spec.role == COUNTER
               ? d0n_reader_counter(values, &self->reader, held->of)
               : d0n_reader_floats(values, &self->reader, held->of, NULL);
}

static d0_status read_model(loading *self)
{
    TRY(read_parameters(self, NULL));
    for (int i = 0; i < self->model->tensor_count; i++)
        if (self->model->tensors[i].of->spec.role != PARAMETER)
            TRY(read_statistic(self, &self->model->tensors[i]));
    return d0n_reader_check_rest(&self->reader, false);
}

/* SGD may have been given a momentum since the save, or have lost it. */
static d0_status read_moments(loading *self)
{
    const d0_optimizer *optimizer = self->optimizer;
    if (optimizer->moment_count == 0)
        return D0_OK;
    if (self->record.method == D0_SGD && self->record.momentum == 0)
        return stage(self, optimizer->moments[0].values) ? D0_OK : FAIL_HOST_MEMORY();
    for (int i = 0; i < optimizer->moment_count; i++)
        TRY(read_parameters(self, &optimizer->moments[i]));
    return d0n_reader_check_rest(&self->reader, true);
}

/* ---- Restoring ---- */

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
    const double initial_rate = optimizer->settings.learning_rate;
    if (!optimizer->rate_was_set)
        optimizer->learning_rate =
            initial_rate == record->initial_learning_rate ? record->learning_rate : initial_rate;
    return d0n_optimizer_set_steps(optimizer, record->step);
}

static d0_status restore(loading *self)
{
    /* A fault or failure belongs to the state that is being replaced, and telling it clears it. */
    if (d0n_model_check(self->model) != D0_OK)
        TRY(d0n_model_check(self->model));
    d0n_pass_forget(self->model);
    if (self->dataset)
        TRY(restore_data(self->dataset, &self->record));
    for (int i = 0; i < self->count; i++) {
        const replacement *next = &self->replacements[i];
        TRY(d0_array_write(next->array, next->values, d0_array_bytes(next->array)));
    }
    if (self->optimizer || self->dataset)
        TRY(restore_passes(self->model, &self->record));
    return self->optimizer ? restore_optimizer(self->optimizer, &self->record) : D0_OK;
}

static d0_status load(loading *self, const char *path)
{
    TRY(d0n_check_optimizer_of(self->model, self->optimizer));
    TRY(d0n_reader_open(&self->reader, path));
    TRY(check_version(self));
    TRY(read_model(self));
    TRY(read_record(self));
    if (self->optimizer)
        TRY(read_moments(self));
    return restore(self);
}

d0_status d0_checkpoint_load(const char *path, d0_model *model, d0_optimizer *optimizer,
                             d0_dataset *dataset)
{
    REQUIRE(path);
    REQUIRE(model);
    replacement *replacements =
        calloc((size_t)model->tensor_count + 1 + MOST_MOMENTS, sizeof *replacements);
    if (!replacements)
        return FAIL_HOST_MEMORY();
    loading self = {
        .model = model, .optimizer = optimizer, .dataset = dataset, .replacements = replacements};
    const d0_status status = load(&self, path);
    for (int i = 0; i < self.count; i++)
        free(replacements[i].values);
    free(replacements);
    d0n_reader_close(&self.reader);
    return status ? d0n_checkpoint_error(status, "load", path) : D0_OK;
}
