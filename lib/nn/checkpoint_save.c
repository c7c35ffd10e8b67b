/* Saving a checkpoint. Tensors pass through the host one at a time, to be checked and rearranged,
 * and the devices keep no copy of them. */
#include "checkpoint_format.h"
#include "dataset.h"

#include <dim0/io.h>

/* A member of the file, and where its values come from. */
typedef struct entry {
    char *key;
    d0_array *member;
    const void *number; /* either this */
    const tensor *of;   /* or the tensor that lies in `source` from `offset` on */
    d0_array *source;
    int64_t offset;
} entry;

typedef struct saving {
    d0_model *model;
    d0_optimizer *optimizer;
    const d0_dataset *dataset;
    run_record record;
    d0_writer *writer;
    entry *entries;
    size_t count, room;
} saving;

/* ---- The record ---- */

static d0_status record_model(run_record *record, d0_model *model)
{
    tally training;
    TRY(d0n_read_tally(&training, model));
    record->version = CHECKPOINT_VERSION;
    record->model_seed = (int64_t)model->seed;
    record->grain = model->grain;
    record->training_passes = model->training_passes;
    record->loss_sum = training.loss[0];
    record->loss_remainder = training.loss[1];
    record->tallied_rows = training.rows;
    record->hits = training.hits;
    return D0_OK;
}

static d0_status record_optimizer(run_record *record, d0_optimizer *optimizer)
{
    const d0_optimizer_options *settings = &optimizer->settings;
    record->method = settings->method;
    record->learning_rate = optimizer->learning_rate;
    record->initial_learning_rate = settings->learning_rate;
    record->weight_decay = settings->weight_decay;
    record->momentum = settings->momentum;
    record->nesterov = (settings->flags & D0_NESTEROV) != 0;
    record->beta1 = settings->beta1;
    record->beta2 = settings->beta2;
    record->epsilon = settings->epsilon;
    return d0_array_read(optimizer->steps, &record->step, sizeof record->step);
}

static d0_status record_data(run_record *record, const d0_dataset *dataset)
{
    const d0_dataset_options options = d0n_dataset_options(dataset);
    record->data_rows = d0_dataset_rows(dataset);
    record->batch_rows = options.batch_rows;
    record->shuffle = options.shuffle;
    record->data_seed = (int64_t)options.seed;
    return d0_dataset_tell(&record->epoch, &record->row, dataset);
}

static d0_status take_record(saving *self)
{
    TRY(record_model(&self->record, self->model));
    if (self->optimizer)
        TRY(record_optimizer(&self->record, self->optimizer));
    return self->dataset ? record_data(&self->record, self->dataset) : D0_OK;
}

/* ---- The members, all of which the writer must know before any has values ---- */

static d0_status make_room(saving *self)
{
    if (self->count < self->room)
        return D0_OK;
    const size_t room = 2 * self->room + 16;
    entry *entries = realloc(self->entries, room * sizeof *entries);
    if (!entries)
        return FAIL_HOST_MEMORY();
    self->entries = entries;
    self->room = room;
    return D0_OK;
}

/* Takes over the key, which may be NULL for lack of memory. */
static d0_status declare(saving *self, char *key, entry origin, d0_type type, d0_shape shape)
{
    const d0_status status = key ? make_room(self) : FAIL_HOST_MEMORY();
    if (status) {
        free(key);
        return status;
    }
    entry *added = &self->entries[self->count++];
    *added = origin;
    added->key = key;
    return d0_writer_create(&added->member, self->writer, key, self->model->runtime, type, shape);
}

static d0_status declare_tensor(saving *self, const model_tensor *held)
{
    const tensor *of = held->of;
    for (int i = 0; i < of->name_count; i++)
        TRY(declare(self, d0n_tensor_key(of->names[i], NULL),
                    (entry){.of = of, .source = held->values},
                    of->spec.role == COUNTER ? D0_I64 : D0_F32, of->spec.shape));
    return D0_OK;
}

static d0_status declare_moment(saving *self, const moment *kept)
{
    for (int i = 0; i < self->model->tensor_count; i++) {
        const model_tensor *held = &self->model->tensors[i];
        if (held->of->spec.role == PARAMETER)
            TRY(declare(self, d0n_tensor_key(held->of->names[0], kept),
                        (entry){.of = held->of, .source = kept->values, .offset = held->offset},
                        D0_F32, held->of->spec.shape));
    }
    return D0_OK;
}

static d0_status declare_all(saving *self)
{
    for (int i = 0; i < self->model->tensor_count; i++)
        TRY(declare_tensor(self, &self->model->tensors[i]));
    for (int i = 0; self->optimizer && i < self->optimizer->moment_count; i++)
        TRY(declare_moment(self, &self->optimizer->moments[i]));
    const unsigned parts = d0n_record_parts(self->optimizer, self->dataset);
    for (const record_field *field = d0n_record_fields; field->key; field++)
        if (field->part & parts)
            TRY(declare(self, strdup(field->key),
                        (entry){.number = (const char *)&self->record + field->offset}, field->type,
                        D0_SCALAR));
    return D0_OK;
}

/* ---- Their values ---- */

/* Freeing the member gives back whatever it took on the devices. */
static d0_status put(entry *self, const void *values)
{
    TRY(d0_array_write(self->member, values, d0_array_bytes(self->member)));
    TRY(d0_array_flush(self->member));
    d0_array_free(&self->member);
    return D0_OK;
}

static d0_status put_floats(entry *self, float *ours, float *theirs)
{
    const int64_t elements = self->of->elements;
    TRY(d0_array_read_rows(self->source, self->offset, elements, ours,
                           (size_t)elements * sizeof *ours));
    d0n_to_pytorch(theirs, ours, self->of);
    TRY(d0n_check_finite(theirs, elements, self->key));
    return put(self, theirs);
}

static d0_status put_entry(entry *self)
{
    if (!self->of)
        return put(self, self->number);
    if (self->of->spec.role == COUNTER) {
        int64_t count = 0;
        TRY(d0_array_read(self->source, &count, sizeof count));
        return put(self, &count);
    }
    float *both = calloc((size_t)self->of->elements, 2 * sizeof *both);
    const d0_status status =
        both ? put_floats(self, both, both + self->of->elements) : FAIL_HOST_MEMORY();
    free(both);
    return status;
}

static d0_status save(saving *self, const char *path)
{
    d0_save_options options = D0_INIT(d0_save_options);
    options.format = D0_FORMAT_SAFETENSORS;
    options.sync = true;
    TRY(d0n_check_optimizer_of(self->model, self->optimizer));
    TRY(d0n_model_check(self->model));
    TRY(take_record(self));
    TRY(d0_writer_open(&self->writer, path, &options));
    TRY(declare_all(self));
    for (size_t i = 0; i < self->count; i++)
        TRY(put_entry(&self->entries[i]));
    return d0_writer_commit(&self->writer);
}

d0_status d0_checkpoint_save(const char *path, d0_model *model, d0_optimizer *optimizer,
                             const d0_dataset *dataset)
{
    REQUIRE(path);
    REQUIRE(model);
    saving self = {.model = model, .optimizer = optimizer, .dataset = dataset};
    const d0_status status = save(&self, path);
    for (size_t i = 0; i < self.count; i++) {
        free(self.entries[i].key);
        d0_array_free(&self.entries[i].member);
    }
    free(self.entries);
    d0_writer_discard(&self.writer);
    return status ? d0n_checkpoint_error(status, "save", path) : D0_OK;
}
