#include "dense.h"

#include <stdio.h>
#include <stdlib.h>

/* Small enough to be converted while it is in the cache. */
enum { SLICE_BYTES = 512 * KIB };

typedef struct sliced_read {
    const dense_values *values;
    int64_t first, count, per_slice;
    char *data;
} sliced_read;

static d0_status read_slice(void *context, int64_t index, int worker)
{
    (void)worker;
    const sliced_read *job = context;
    const dense_values *values = job->values;
    int64_t before = index * job->per_slice;
    size_t count = (size_t)smaller(job->per_slice, job->count - before);
    size_t stored_size = d0io_stored_size(values->element);
    char *target = job->data + (size_t)before * d0_type_size(values->element.type);
    void *stored = d0io_stored_place(target, count, values->element);
    TRY(values->bytes->read(values->bytes, stored, count * stored_size,
                            values->offset + (job->first + before) * (int64_t)stored_size));
    d0io_convert(target, stored, count, values->element);
    return D0_OK;
}

d0_status d0io_dense_read(const dense_values *values, int64_t first, int64_t count, void *data)
{
    int64_t per_slice = SLICE_BYTES / (int64_t)d0_type_size(values->element.type);
    sliced_read job = {values, first, count, per_slice, data};
    int64_t slices = divide_up(count, per_slice);
    if (slices > 1 && !values->bytes->compressed)
        return d0io_parallel_for(values->pool, slices, read_slice, &job);
    for (int64_t index = 0; index < slices; index++)
        TRY(read_slice(&job, index, 0));
    return D0_OK;
}

static d0_status read_rows(const member *self, int64_t first_row, int64_t rows, void *data)
{
    int64_t per_row = row_elements(self->shape);
    return d0io_dense_read(self->state, first_row * per_row, rows * per_row, data);
}

static d0_status locate(const member *self, int *fd, int64_t *offset)
{
    const dense_values *values = self->state;
    source *bytes = values->bytes;
    *offset = bytes->stored.offset + values->offset;
    if (bytes->compressed || *offset % (int64_t)d0_type_size(self->element.type) != 0)
        return D0_OK;
    *fd = bytes->stored.fd;
    return bytes->verify ? bytes->verify(bytes) : D0_OK;
}

static void release(void *state)
{
    dense_values *values = state;
    d0io_source_free(&values->bytes);
    free(values);
}

/* Axes of extent 1 make no difference to the order of the values. */
static bool needs_transposing(const dense_values *values)
{
    int long_axes = 0;
    for (int axis = 0; axis < values->shape.rank; axis++)
        long_axes += values->shape.dims[axis] > 1;
    return values->fortran_order && long_axes > 1;
}

d0_status d0io_dense_open(member *opened, dense_values values)
{
    opened->element = values.element;
    opened->shape = values.shape;
    bool big_endian = values.element.big_endian && d0io_stored_size(values.element) > 1;
    snprintf(opened->layout, sizeof opened->layout, "order %c%s%s",
             values.fortran_order ? 'F' : 'C', big_endian ? ", big-endian" : "",
             values.bytes->compressed ? ", deflated" : "");
    if (needs_transposing(&values))
        return d0io_fortran_open(opened, values);

    dense_values *kept = malloc(sizeof *kept);
    if (!kept) {
        d0io_source_free(&values.bytes);
        return FAIL_MEMORY(opened->name);
    }
    *kept = values;
    opened->state = kept;
    opened->read = read_rows;
    opened->locate = locate;
    opened->release = release;
    return D0_OK;
}
