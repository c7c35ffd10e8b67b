/* Reading a checkpoint. All of it is in host memory, and checked, before anything changes. */
#include "checkpoint_reader.h"

typedef struct loading {
    const checkpoint_contents *contents;
    checkpoint_reader reader;
    loaded_checkpoint *loaded;
} loading;

/* ---- The record ---- */

static d0_status check_version(loading *self)
{
    if (!d0n_reader_has(&self->reader, VERSION_KEY))
        return D0_OK;
    TRY(d0n_reader_record(&self->loaded->record, &self->reader, VERSION_PART));
    if (self->loaded->record.version > CHECKPOINT_VERSION)
        return FAIL(D0_ERR_FORMAT,
                    "it is of version %" PRId64
                    " and needs a newer dim0; %s reads up to version %d",
                    self->loaded->record.version, d0_version(), CHECKPOINT_VERSION);
    if (self->loaded->record.version < 1)
        return FAIL(D0_ERR_FORMAT, "it is damaged: \"" VERSION_KEY "\" cannot be 0");
    return D0_OK;
}

static d0_status check_grain(int64_t saved, const checkpoint_contents *contents)
{
    const int64_t own = contents->grain;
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
                    ", but the %s has none",
                    saved, contents->noun);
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
    const checkpoint_contents *contents = self->contents;
    run_record *record = &self->loaded->record;
    const unsigned parts = d0n_record_parts(contents);
    if (!parts)
        return D0_OK;
    if (contents->optimizer && !d0n_reader_has(&self->reader, METHOD_KEY))
        return FAIL(D0_ERR_ARGUMENT, "it holds no optimiser, so load its weights without one");
    if (contents->dataset && !d0n_reader_has(&self->reader, DATA_ROWS_KEY))
        return FAIL(D0_ERR_ARGUMENT, "it holds no position in a data set, so load it without one");
    TRY(d0n_reader_record(record, &self->reader, parts));
    TRY(check_grain(record->grain, contents));
    if (contents->optimizer)
        TRY(check_method(record->method, contents->optimizer->method));
    return contents->dataset ? check_data(record, contents->dataset) : D0_OK;
}

/* ---- Tensors ---- */

/* Zeros in their place in `loaded`; NULL if there is no memory. */
static void *stage(loading *self, int64_t number, int moment)
{
    void *values = calloc(1, tensor_bytes(self->contents->tensors[number].of));
    self->loaded->values[number][moment - TENSOR_ITSELF] = values;
    return values;
}

static d0_status read_tensors(loading *self)
{
    for (int64_t i = 0; i < self->contents->tensor_count; i++) {
        void *values = stage(self, i, TENSOR_ITSELF);
        if (!values)
            return FAIL_HOST_MEMORY();
        TRY(d0n_reader_tensor(values, &self->reader, &self->contents->tensors[i], NULL));
    }
    return d0n_reader_check_rest(&self->reader, false, self->contents->noun);
}

/* `kept` is NULL if it starts from rest. */
static d0_status read_moment(loading *self, int which, const moment *kept)
{
    for (int64_t i = 0; i < self->contents->tensor_count; i++) {
        const listed_tensor *listed = &self->contents->tensors[i];
        if (listed->of->spec.role != PARAMETER)
            continue;
        void *values = stage(self, i, which);
        if (!values)
            return FAIL_HOST_MEMORY();
        if (kept)
            TRY(d0n_reader_tensor(values, &self->reader, listed, kept));
    }
    return D0_OK;
}

/* SGD may have been given a momentum since the save, or have lost it. */
static d0_status read_moments(loading *self)
{
    const run_record *record = &self->loaded->record;
    moment moments[MOST_MOMENTS];
    const int count = d0n_listed_moments(moments, self->contents);
    if (count == 0)
        return D0_OK;
    if (record->method == D0_SGD && record->momentum == 0)
        return read_moment(self, 0, NULL);
    for (int i = 0; i < count; i++)
        TRY(read_moment(self, i, &moments[i]));
    return d0n_reader_check_rest(&self->reader, true, "optimiser");
}

static d0_status read_all(loading *self, const char *path)
{
    TRY(d0n_reader_open(&self->reader, path));
    TRY(check_version(self));
    TRY(read_tensors(self));
    TRY(read_record(self));
    return read_moments(self);
}

static d0_status read_own(loaded_checkpoint *loaded, const char *path,
                          const checkpoint_contents *contents)
{
    *loaded = (loaded_checkpoint){
        .values = calloc((size_t)contents->tensor_count + 1, sizeof *loaded->values)};
    if (!loaded->values)
        return FAIL_HOST_MEMORY();
    loaded->tensor_count = contents->tensor_count;
    loading self = {.contents = contents, .loaded = loaded};
    const d0_status status = read_all(&self, path);
    d0n_reader_close(&self.reader);
    return status;
}

/* A rank that saw an older copy of the file would train another model, unnoticed. */
static d0_status check_ranks_agree(const loaded_checkpoint *loaded,
                                   const checkpoint_contents *contents, d0_runtime *runtime)
{
    uint64_t hash = d0a_hash(0, &loaded->record, sizeof loaded->record);
    int other = 0;
    for (int64_t i = 0; i < loaded->tensor_count; i++)
        hash = d0a_hash(hash, loaded->values[i][0], tensor_bytes(contents->tensors[i].of));
    TRY(d0a_compare_ranks(&other, NULL, runtime, &hash, sizeof hash));
    return other ? FAIL(D0_ERR_IO, "it is not the same file on rank 0 and on rank %d", other)
                 : D0_OK;
}

d0_status d0n_checkpoint_read(loaded_checkpoint *loaded, d0_runtime *runtime, const char *path,
                              const checkpoint_contents *contents)
{
    TRY(d0_runtime_agree(runtime, read_own(loaded, path, contents)));
    return d0_runtime_rank_count(runtime) > 1 ? check_ranks_agree(loaded, contents, runtime)
                                              : D0_OK;
}

void d0n_loaded_free(loaded_checkpoint *loaded)
{
    for (int64_t i = 0; i < loaded->tensor_count; i++)
        for (size_t j = 0; j < COUNT_OF(*loaded->values); j++)
            free(loaded->values[i][j]);
    free(loaded->values);
    *loaded = (loaded_checkpoint){0};
}
