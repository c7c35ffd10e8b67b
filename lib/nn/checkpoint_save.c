/* Writing a checkpoint. Tensors pass through the host one at a time, to be checked, and the devices
 * keep no copy of them. */
#include "checkpoint_format.h"
#include "dataset.h"

#include <dim0/io.h>

/* A member of the file, and where its values come from. */
typedef struct entry {
    char *key;
    d0_array *member;
    const void *number; /* either this */
    int64_t tensor;     /* or that moment of that tensor */
    int moment;
} entry;

typedef struct saving {
    const checkpoint_contents *contents;
    tensor_source source;
    run_record record;
    d0_writer *writer;
    entry *entries;
    size_t count, room;
} saving;

/* ---- The record ---- */

static void record_settings(run_record *record, const d0_optimizer_options *settings)
{
    record->method = settings->method;
    record->initial_learning_rate = settings->learning_rate;
    record->weight_decay = settings->weight_decay;
    record->momentum = settings->momentum;
    record->nesterov = (settings->flags & D0_NESTEROV) != 0;
    record->beta1 = settings->beta1;
    record->beta2 = settings->beta2;
    record->epsilon = settings->epsilon;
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

static d0_status complete_record(run_record *record, const checkpoint_contents *contents)
{
    record->version = CHECKPOINT_VERSION;
    record->grain = contents->grain;
    if (contents->optimizer)
        record_settings(record, contents->optimizer);
    return contents->dataset ? record_data(record, contents->dataset) : D0_OK;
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
    return d0_writer_create(&added->member, self->writer, key, self->source.runtime, type, shape);
}

static d0_status declare_tensor(saving *self, int64_t number)
{
    const listed_tensor *listed = &self->contents->tensors[number];
    const tensor *of = listed->of;
    for (int i = 0; i < of->name_count; i++)
        TRY(declare(self, d0n_tensor_key(listed, i, NULL),
                    (entry){.tensor = number, .moment = TENSOR_ITSELF},
                    of->spec.role == COUNTER ? D0_I64 : D0_F32, of->spec.shape));
    return D0_OK;
}

static d0_status declare_moment(saving *self, int which, const moment *kept)
{
    for (int64_t i = 0; i < self->contents->tensor_count; i++) {
        const listed_tensor *listed = &self->contents->tensors[i];
        if (listed->of->spec.role == PARAMETER)
            TRY(declare(self, d0n_tensor_key(listed, 0, kept),
                        (entry){.tensor = i, .moment = which}, D0_F32, listed->of->spec.shape));
    }
    return D0_OK;
}

static d0_status declare_all(saving *self)
{
    moment moments[MOST_MOMENTS];
    const int moment_count = d0n_listed_moments(moments, self->contents);
    for (int64_t i = 0; i < self->contents->tensor_count; i++)
        TRY(declare_tensor(self, i));
    for (int i = 0; i < moment_count; i++)
        TRY(declare_moment(self, i, &moments[i]));
    const unsigned parts = d0n_record_parts(self->contents);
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

static d0_status put_tensor(const saving *self, entry *next, const tensor *of, void *values)
{
    TRY(self->source.fetch(self->source.context, next->tensor, next->moment, values));
    if (of->spec.role != COUNTER)
        TRY(d0n_check_finite(values, of->elements, next->key));
    return put(next, values);
}

static d0_status put_entry(const saving *self, entry *next)
{
    if (next->number)
        return put(next, next->number);
    const tensor *of = self->contents->tensors[next->tensor].of;
    void *values = malloc(tensor_bytes(of));
    const d0_status status = values ? put_tensor(self, next, of, values) : FAIL_HOST_MEMORY();
    free(values);
    return status;
}

static d0_status open_writer(saving *self, const char *path)
{
    d0_save_options options = D0_INIT(d0_save_options);
    options.format = D0_FORMAT_SAFETENSORS;
    options.sync = true;
    TRY(complete_record(&self->record, self->contents));
    return d0_writer_open(&self->writer, path, &options);
}

static d0_status write_members(saving *self)
{
    TRY(declare_all(self));
    for (size_t i = 0; i < self->count; i++)
        TRY(put_entry(self, &self->entries[i]));
    return D0_OK;
}

static d0_status save(saving *self, const char *path)
{
    TRY(d0_runtime_agree(self->source.runtime, open_writer(self, path)));
    TRY(d0_runtime_agree(self->source.runtime, write_members(self)));
    return d0_writer_commit(&self->writer);
}

d0_status d0n_checkpoint_write(const char *path, const checkpoint_contents *contents,
                               run_record record, tensor_source source)
{
    saving self = {.contents = contents, .source = source, .record = record};
    const d0_status status = save(&self, path);
    for (size_t i = 0; i < self.count; i++) {
        free(self.entries[i].key);
        d0_array_free(&self.entries[i].member);
    }
    free(self.entries);
    d0_writer_discard(&self.writer);
    return status;
}
