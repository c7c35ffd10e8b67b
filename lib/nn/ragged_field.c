/* Fields whose rows are lists of entries. The host gathers each batch, since it needs the lengths.
 */
#include "field.h"
#include "graph.h"

static d0_status check_offsets(const int64_t *offsets, int64_t items, int64_t entries)
{
    if (offsets[0] < 0 || offsets[0] > entries)
        return FAIL(D0_ERR_SHAPE,
                    "item 0 starts at entry %" PRId64 ", but the values hold %" PRId64, offsets[0],
                    entries);
    for (int64_t item = 0; item < items; item++) {
        if (offsets[item + 1] < offsets[item])
            return FAIL(D0_ERR_SHAPE,
                        "the offsets decrease: item %" PRId64 " starts at entry %" PRId64
                        " and ends at %" PRId64,
                        item, offsets[item], offsets[item + 1]);
        if (offsets[item + 1] > entries)
            return FAIL(D0_ERR_SHAPE,
                        "item %" PRId64 " ends at entry %" PRId64 ", but the values hold %" PRId64,
                        item, offsets[item + 1], entries);
    }
    return D0_OK;
}

static d0_status count_entries(int64_t *entries, d0_type type, d0_shape shape, size_t bytes)
{
    if (!d0_type_size(type))
        return FAIL(D0_ERR_ARGUMENT, "%d is no element type", (int)type);
    if (shape.rank < 2 || shape.rank > D0_MAX_RANK || shape.dims[1] != D0_RAGGED ||
        shape.dims[0] < 0)
        return FAIL(D0_ERR_SHAPE, "its shape must be (rows, D0_RAGGED, ...)");
    int64_t elements = 0;
    TRY(d0n_count_elements(&elements, d0_shape_of(shape.rank - 2, shape.dims + 2), "an entry"));
    const size_t entry_bytes = (size_t)elements * d0_type_size(type);
    if (bytes % entry_bytes != 0)
        return FAIL(D0_ERR_SHAPE, "%zu bytes of values are not whole entries of %zu", bytes,
                    entry_bytes);
    *entries = (int64_t)(bytes / entry_bytes);
    return D0_OK;
}

d0_status d0n_ragged_origin(field_origin *origin, d0_type type, d0_shape shape,
                            const int64_t *offsets, const void *values, size_t bytes)
{
    int64_t entries = 0;
    TRY(count_entries(&entries, type, shape, bytes));
    TRY(check_offsets(offsets, shape.dims[0], entries));
    const size_t offset_bytes = ((size_t)shape.dims[0] + 1) * sizeof *offsets;
    *origin = (field_origin){type, without_first_axis(shape), .values = values,
                             .offsets = malloc(offset_bytes)};
    if (!origin->offsets)
        return FAIL_HOST_MEMORY();
    origin->shape.dims[0] = entries;
    memcpy(origin->offsets, offsets, offset_bytes);
    return D0_OK;
}

/* ---- Taking a batch ---- */

static d0_status read_items(d0_array **items, const field *self, d0_runtime *runtime, int64_t rows,
                            const int64_t *starts, const int64_t *lengths)
{
    size_t bytes = 0, done = 0;
    for (int64_t i = 0; i < rows; i++)
        bytes += (size_t)lengths[i] * self->row_bytes;
    char *values = malloc(bytes + 1);
    d0_status status = values ? D0_OK : FAIL_HOST_MEMORY();
    for (int64_t i = 0; i < rows && !status; done += (size_t)lengths[i++] * self->row_bytes)
        status = d0n_field_read(self, starts[i], lengths[i], values + done);
    d0_shape shape = with_first_axis(rows, self->origin.shape);
    shape.dims[1] = D0_RAGGED;
    if (!status)
        status =
            d0_ragged_from_lengths(items, runtime, self->held_type, shape, lengths, values, bytes);
    free(values);
    return status;
}

static d0_status view_by_channel(d0_array **view, const field *self, d0_array *items)
{
    d0_array *values = NULL;
    TRY(d0_ragged_values(&values, items));
    const d0_status status =
        d0_array_reshape(view, values,
                         D0_SHAPE(d0_ragged_entries(items), self->channels,
                                  row_elements(self->origin.shape) / self->channels));
    d0_array_free(&values);
    return status;
}

/* Replaces the array. */
static d0_status scale_items(d0_array **items, field *self)
{
    d0_array *stored = *items, *x = NULL, *y = NULL;
    d0_status status = d0_ragged_create_like(items, stored, D0_F32, d0_array_shape(stored));
    if (!status)
        status = view_by_channel(&x, self, stored);
    if (!status)
        status = view_by_channel(&y, self, *items);
    if (!status)
        status = d0n_field_scale(self, y, x);
    d0_array_free(&x);
    d0_array_free(&y);
    d0_array_free(&stored);
    return status;
}

d0_status d0n_field_take_items(d0_array **fed, field *self, d0_runtime *runtime, selection taken,
                               const int64_t *order)
{
    int64_t *starts = calloc(2 * (size_t)taken.rows, sizeof *starts);
    if (!starts)
        return FAIL_HOST_MEMORY();
    int64_t *lengths = starts + taken.rows;
    for (int64_t i = 0; i < taken.rows; i++) {
        const int64_t item = taken.is_shuffled ? order[taken.first + i] : taken.first + i;
        starts[i] = self->origin.offsets[item];
        lengths[i] = self->origin.offsets[item + 1] - starts[i];
    }
    d0_array **items = &self->full.fed;
    d0_array_free(items);
    d0_status status = read_items(items, self, runtime, taken.rows, starts, lengths);
    free(starts);
    if (!status && self->scale)
        status = scale_items(items, self);
    *fed = *items;
    return status;
}
