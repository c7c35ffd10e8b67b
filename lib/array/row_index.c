#include "array/row_index.h"

#include "array/array.h"

#include <inttypes.h>
#include <stdlib.h>

static d0_shape bounds_shape(int64_t rows)
{
    return D0_SHAPE(rows, 2);
}

static d0_status allocate(row_index **created, int64_t rows)
{
    TRY(d0i_check_shape(bounds_shape(rows), sizeof(int64_t)));
    row_index *self = *created = calloc(1, sizeof *self + ((size_t)rows + 1) * sizeof(int64_t));
    if (!self)
        return FAIL_HOST_MEMORY();
    atomic_init(&self->references, 1);
    self->rows = rows;
    return D0_OK;
}

/* The host keeps its copy, from which each device takes the rows that it comes to need. */
static d0_status write_bounds(storage *bounds, const row_index *self)
{
    memory *block = NULL;
    if (self->rows == 0)
        return D0_OK;
    TRY(d0i_memory_on_host(&block, storage_bytes(bounds, bounds->local)));
    int64_t *pairs = (int64_t *)block->host;
    for (int64_t row = 0; row < self->rows; row++) {
        pairs[2 * row] = self->starts[row];
        pairs[2 * row + 1] = self->starts[row + 1] - self->starts[row];
    }
    d0i_storage_written(bounds, bounds->local, host_slot(bounds), (location){block, 0}, NULL);
    d0i_memory_release(block);
    return D0_OK;
}

static d0_status plan_bounds(view *made, d0_runtime *runtime, const row_index *self)
{
    const d0_transport *transport = &runtime->transport;
    int64_t *cuts = calloc((size_t)transport->rank_count + 1, sizeof *cuts);
    if (!cuts)
        return FAIL_HOST_MEMORY();
    for (int rank = transport->rank + 1; rank <= transport->rank_count; rank++)
        cuts[rank] = self->rows;
    const d0_status status =
        d0i_view_create(made, runtime, D0_I64, bounds_shape(self->rows), D0_SPLIT, cuts);
    free(cuts);
    return status == D0_OK ? write_bounds(made->values, self) : status;
}

static d0_status add_bounds(row_index *self, d0_runtime *runtime)
{
    d0_event *call = NULL;
    view made = {0};
    TRY(d0i_call_begin_aside(&call, runtime));
    d0_status status = d0i_call_end(call, plan_bounds(&made, runtime, self), NULL);
    if (status == D0_OK)
        status = d0i_array_keep(&self->bounds, &made);
    d0i_storage_release(made.values);
    return status;
}

/* `status` is that of filling in the starts. */
static d0_status finish(row_index **created, d0_runtime *runtime, d0_status status)
{
    if (status == D0_OK)
        status = add_bounds(*created, runtime);
    if (status != D0_OK) {
        free(*created);
        *created = NULL;
    }
    return status;
}

static d0_status add_up(row_index *self, const int64_t *lengths)
{
    for (int64_t row = 0; row < self->rows; row++) {
        if (lengths[row] < 0)
            return FAIL(D0_ERR_SHAPE, "row %" PRId64 " has the negative length %" PRId64, row,
                        lengths[row]);
        if (__builtin_add_overflow(self->starts[row], lengths[row], &self->starts[row + 1]))
            return FAIL(D0_ERR_SHAPE, "the sum of the lengths overflows at row %" PRId64, row);
    }
    return D0_OK;
}

d0_status d0i_index_from_lengths(row_index **created, d0_runtime *runtime, int64_t rows,
                                 const int64_t *lengths)
{
    if (!lengths && rows > 0)
        return FAIL(D0_ERR_ARGUMENT, "the lengths are NULL");
    TRY(allocate(created, rows));
    return finish(created, runtime, add_up(*created, lengths));
}

static d0_status rebase(row_index *self, const int64_t *offsets, int64_t entries_given)
{
    if (offsets[0] < 0)
        return FAIL(D0_ERR_SHAPE, "the first offset is negative: %" PRId64, offsets[0]);
    for (int64_t i = 0; i <= self->rows; i++) {
        if (i > 0 && offsets[i] < offsets[i - 1])
            return FAIL(D0_ERR_SHAPE,
                        "the offsets decrease: row %" PRId64 " starts at %" PRId64
                        " and ends at %" PRId64,
                        i - 1, offsets[i - 1], offsets[i]);
        if (offsets[i] > entries_given)
            return FAIL(D0_ERR_SHAPE,
                        "the offsets overrun the values: offset %" PRId64 " is %" PRId64
                        ", but there are %" PRId64 " entries",
                        i, offsets[i], entries_given);
        self->starts[i] = offsets[i] - offsets[0];
    }
    return D0_OK;
}

d0_status d0i_index_from_offsets(row_index **created, d0_runtime *runtime, int64_t rows,
                                 const int64_t *offsets, int64_t entries_given)
{
    if (!offsets)
        return FAIL(D0_ERR_ARGUMENT, "the offsets are NULL");
    TRY(allocate(created, rows));
    return finish(created, runtime, rebase(*created, offsets, entries_given));
}

row_index *d0i_index_retain(row_index *self)
{
    if (self)
        self->references++;
    return self;
}

void d0i_index_release(row_index *self)
{
    if (!self || --self->references > 0)
        return;
    d0i_array_drop(self->bounds);
    free(self);
}
