/* A data set's fields and position. */
#include "dataset.h"

d0_status d0_dataset_create(d0_dataset **dataset, d0_runtime *runtime,
                            const d0_dataset_options *options)
{
    REQUIRE(dataset);
    *dataset = NULL;
    REQUIRE(runtime);
    REQUIRE(options);
    d0_dataset_options chosen;
    TRY(read_sized(&chosen, sizeof chosen, options, "d0_dataset_options"));
    if (chosen.batch_rows < 1)
        return FAIL(D0_ERR_ARGUMENT, "a batch has 1 row or more, but batch_rows is %" PRId64,
                    chosen.batch_rows);
    if (chosen.grain < 0)
        return FAIL(D0_ERR_ARGUMENT, "a grain cannot be %" PRId64 " rows", chosen.grain);
    for (size_t i = 0; i < sizeof chosen.reserved; i++)
        if (chosen.reserved[i])
            return FAIL(D0_ERR_ARGUMENT, "the reserved bytes of d0_dataset_options must be 0");
    *dataset = malloc(sizeof **dataset);
    if (!*dataset)
        return FAIL_HOST_MEMORY();
    **dataset = (d0_dataset){.runtime = runtime, .options = chosen, .ordered_epoch = NO_EPOCH};
    return D0_OK;
}

void d0_dataset_free(d0_dataset **dataset)
{
    if (!dataset || !*dataset)
        return;
    d0_dataset *self = *dataset;
    d0n_errand_destroy(&self->reader);
    for (size_t i = 0; i < self->field_count; i++)
        d0n_field_destroy(&self->fields[i]);
    d0_array_free(&self->shared_order);
    free(self->order);
    free(self->fields);
    free(self->feeds);
    free(self);
    *dataset = NULL;
}

/* ---- Fields ---- */

static d0_status check_fits(const d0_dataset *self, const char *name, d0_shape shape)
{
    if (self->is_planned)
        return FAIL(D0_ERR_STATE, "field '%s' comes too late: add all before the first batch",
                    name);
    if (!*name)
        return FAIL(D0_ERR_ARGUMENT, "a field's name cannot be empty");
    for (size_t i = 0; i < self->field_count; i++)
        if (strcmp(self->fields[i].name, name) == 0)
            return FAIL(D0_ERR_ARGUMENT, "the data set has a field '%s' already", name);
    if (self->field_count > 0 && shape.rank > 0 && shape.dims[0] != self->rows)
        return FAIL(D0_ERR_SHAPE, "field '%s' has %" PRId64 " rows, but '%s' has %" PRId64, name,
                    shape.dims[0], self->fields[0].name, self->rows);
    return D0_OK;
}

static d0_status add_field(d0_dataset *self, const char *name, d0_shape shape,
                           const field_origin *origin, const d0_scaling *scaling)
{
    TRY(check_fits(self, name, shape));
    field *fields = realloc(self->fields, (self->field_count + 1) * sizeof *fields);
    if (!fields)
        return FAIL_HOST_MEMORY();
    self->fields = fields;
    d0_feed *feeds = realloc(self->feeds, (self->field_count + 1) * sizeof *feeds);
    if (!feeds)
        return FAIL_HOST_MEMORY();
    self->feeds = feeds;

    field *added = &fields[self->field_count];
    TRY(d0n_field_init(added, self->runtime, name, origin, scaling));
    feeds[self->field_count++] = (d0_feed){added->name, NULL};
    self->rows = shape.dims[0];
    return D0_OK;
}

d0_status d0_dataset_add_host(d0_dataset *dataset, const char *name, d0_type type, d0_shape shape,
                              const void *values, const d0_scaling *scaling)
{
    REQUIRE(dataset);
    REQUIRE(name);
    if (row_count(shape) > 0)
        REQUIRE(values);
    return add_field(dataset, name, shape, &(field_origin){type, shape, .values = values}, scaling);
}

static d0_status open_member(field_origin *origin, const char *path, const char *key)
{
    d0_member_info info = D0_INIT(d0_member_info);
    TRY(d0_file_open(&origin->file, path));
    TRY(d0_file_describe(&info, origin->file, key));
    origin->type = info.type;
    origin->shape = info.shape;
    origin->key = key ? d0a_format("%s", key) : NULL;
    return key && !origin->key ? FAIL_HOST_MEMORY() : D0_OK;
}

d0_status d0_dataset_add_file(d0_dataset *dataset, const char *name, const char *path,
                              const char *key, const d0_scaling *scaling)
{
    REQUIRE(dataset);
    REQUIRE(name);
    REQUIRE(path);
    field_origin origin = {.file = NULL};
    d0_status status = open_member(&origin, path, key);
    if (!status)
        status = add_field(dataset, name, origin.shape, &origin, scaling);
    if (status) {
        d0_file_close(&origin.file);
        free(origin.key);
    }
    return status;
}

d0_status d0_dataset_add_source(d0_dataset *dataset, const char *name, d0_type type, d0_shape shape,
                                d0_source_fn source, void *context, const d0_scaling *scaling)
{
    REQUIRE(dataset);
    REQUIRE(name);
    REQUIRE(source);
    const field_origin origin = {type, shape, .source = source, .context = context};
    return add_field(dataset, name, shape, &origin, scaling);
}

d0_status d0_dataset_add_ragged(d0_dataset *dataset, const char *name, d0_type type, d0_shape shape,
                                const int64_t *offsets, const void *values, size_t bytes,
                                const d0_scaling *scaling)
{
    REQUIRE(dataset);
    REQUIRE(name);
    REQUIRE(offsets);
    if (bytes > 0)
        REQUIRE(values);
    field_origin origin;
    d0_status status = d0n_ragged_origin(&origin, type, shape, offsets, values, bytes);
    if (status)
        return d0n_field_failed(status, name);
    status = add_field(dataset, name, shape, &origin, scaling);
    if (status)
        free(origin.offsets);
    return status;
}

d0_status d0n_check_has_fields(const d0_dataset *dataset)
{
    return dataset->field_count ? D0_OK : FAIL(D0_ERR_STATE, "the data set has no fields");
}

/* ---- The position ---- */

int64_t d0_dataset_rows(const d0_dataset *dataset)
{
    return dataset ? dataset->rows : 0;
}

int64_t d0_dataset_batches(const d0_dataset *dataset)
{
    return dataset ? divide_up(dataset->rows, dataset->options.batch_rows) : 0;
}

static void move_to(d0_dataset *self, int64_t epoch, int64_t row)
{
    const bool is_at_end = row > 0 && row == self->rows;
    self->epoch = epoch + is_at_end;
    self->row = is_at_end ? 0 : row;
}

d0_status d0_dataset_next(d0_batch *batch, d0_dataset *dataset)
{
    REQUIRE(batch);
    *batch = (d0_batch){NULL, 0};
    REQUIRE(dataset);
    TRY(d0n_check_has_fields(dataset));
    if (dataset->rows == 0)
        return FAIL(D0_ERR_SHAPE, "the data set has no rows, and so no batch");
    if (d0_loop_is_recording(dataset->runtime))
        return FAIL(D0_ERR_STATE, "d0_dataset_next: this thread is recording a loop, which would "
                                  "take the same batch at every step");
    TRY(d0n_take_batch(batch, dataset, dataset->row, dataset->options.shuffle));
    move_to(dataset, dataset->epoch,
            dataset->row + smaller(dataset->options.batch_rows, dataset->rows - dataset->row));
    return D0_OK;
}

d0_status d0_dataset_tell(int64_t *epoch, int64_t *row, const d0_dataset *dataset)
{
    REQUIRE(epoch);
    REQUIRE(row);
    REQUIRE(dataset);
    *epoch = dataset->epoch;
    *row = dataset->row;
    return D0_OK;
}

d0_status d0_dataset_seek(d0_dataset *dataset, int64_t epoch, int64_t row)
{
    REQUIRE(dataset);
    if (epoch < 0 || epoch > INT64_MAX / 2)
        return FAIL(D0_ERR_ARGUMENT, "there is no epoch %" PRId64, epoch);
    if (row < 0 || row > dataset->rows)
        return FAIL(D0_ERR_SHAPE, "cannot go to row %" PRId64 " of a data set of %" PRId64 " rows",
                    row, dataset->rows);
    move_to(dataset, epoch, row);
    return D0_OK;
}

d0_dataset_options d0n_dataset_options(const d0_dataset *dataset)
{
    return dataset->options;
}

void d0n_dataset_set_order(d0_dataset *dataset, bool shuffle, uint64_t seed)
{
    dataset->options.shuffle = shuffle;
    dataset->options.seed = seed;
    dataset->ordered_epoch = NO_EPOCH;
}
