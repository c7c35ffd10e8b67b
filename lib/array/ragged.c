/* Making ragged arrays and their views, and describing them. */
#include "array/ragged.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

d0_status d0i_check_ragged(const d0_array *array, const char *purpose)
{
    return array->view.index ? D0_OK
                             : FAIL(D0_ERR_ARGUMENT, "%s must be ragged, not dense %s", purpose,
                                    d0i_shape_text(array->view.shape).chars);
}

d0_status d0i_check_dense(const d0_array *array, const char *purpose)
{
    return array->view.index
               ? FAIL(D0_ERR_ARGUMENT,
                      "%s cannot be ragged; d0_ragged_values and d0_ragged_to_padded give dense "
                      "arrays",
                      purpose)
               : D0_OK;
}

d0_status d0i_entries_shape(d0_shape *entries, d0_shape shape, d0_type type)
{
    TRY(d0i_check_type(type));
    if (shape.rank < 2 || shape.rank > D0_MAX_RANK || shape.dims[1] != D0_RAGGED)
        return FAIL(D0_ERR_SHAPE, "a ragged array has the shape (rows, D0_RAGGED, ...), not %s",
                    d0i_shape_text(shape).chars);
    if (shape.dims[0] < 0)
        return FAIL(D0_ERR_SHAPE, "the shape %s has a negative extent",
                    d0i_shape_text(shape).chars);
    *entries = d0_shape_of(shape.rank - 1, shape.dims + 1);
    entries->dims[0] = 0;
    const d0_status status = d0i_check_shape(*entries, d0_type_size(type));
    return status == D0_OK ? D0_OK
                           : FAIL(status,
                                  "the entries of %s need extents of 0 or more that do not "
                                  "overflow; only axis 1 is ragged",
                                  d0i_shape_text(shape).chars);
}

d0_status d0i_check_same_lengths(const view *a, const view *b)
{
    if (a->index == b->index && a->indexed.first == b->indexed.first)
        return D0_OK;
    for (int64_t row = 0; row < own_rows(a); row++)
        if (own_row_length(a, row) != own_row_length(b, row))
            return FAIL(D0_ERR_SHAPE,
                        "the lengths differ: row %" PRId64 " has %" PRId64 " and %" PRId64
                        " entries",
                        row, own_row_length(a, row), own_row_length(b, row));
    return D0_OK;
}

d0_status d0i_ragged_create(d0_array **array, d0_runtime *runtime, d0_type type,
                            const view *pattern, const void *data)
{
    d0_event *call = NULL;
    view made = {0};
    bool must_wait = false;
    TRY(d0i_check_new_array(runtime, type, pattern->shape, D0_SPLIT));
    TRY(d0i_call_begin_aside(&call, runtime));
    d0_status status = d0i_ragged_lay_out(&made, call, type, pattern);
    if (status == D0_OK && data) {
        const size_t skipped = (size_t)made.values->local.first * made.values->row_bytes;
        status = d0i_view_write(call, &made, (const char *)data + skipped, &must_wait);
    }
    status = must_wait ? d0i_call_end_and_wait(call, status) : d0i_call_end(call, status, NULL);
    return d0i_array_publish(array, &made, status);
}

static size_t entry_bytes(d0_shape entries, d0_type type)
{
    return (size_t)d0i_shape_row_length(entries) * d0_type_size(type);
}

/* The caller releases the pattern's index even after a failure. */
static d0_status pattern_from_lengths(view *pattern, d0_runtime *runtime, d0_type type,
                                      d0_shape shape, const int64_t *lengths)
{
    d0_shape entries;
    row_index *index = NULL;
    TRY(d0i_entries_shape(&entries, shape, type));
    TRY(d0i_index_from_lengths(&index, runtime, shape.dims[0], lengths));
    *pattern = pattern_of(index, entries);
    return d0i_check_shape(pattern->shape, d0_type_size(type));
}

d0_status d0_ragged_create(d0_array **array, d0_runtime *runtime, d0_type type, d0_shape shape,
                           const int64_t *lengths)
{
    REQUIRE_AND_CLEAR(array);
    REQUIRE(runtime);
    view pattern = {0};
    d0_status status = pattern_from_lengths(&pattern, runtime, type, shape, lengths);
    if (status == D0_OK)
        status = d0i_ragged_create(array, runtime, type, &pattern, NULL);
    d0i_index_release(pattern.index);
    return status;
}

static d0_status check_bytes(d0_shape entries, d0_type type, size_t bytes)
{
    const size_t needed = (size_t)entries.dims[0] * entry_bytes(entries, type);
    return bytes == needed ? D0_OK
                           : FAIL(D0_ERR_SHAPE,
                                  "the lengths add up to %" PRId64
                                  " entries, which take %zu bytes, but %zu were given",
                                  entries.dims[0], needed, bytes);
}

d0_status d0_ragged_from_lengths(d0_array **array, d0_runtime *runtime, d0_type type,
                                 d0_shape shape, const int64_t *lengths, const void *values,
                                 size_t bytes)
{
    REQUIRE_AND_CLEAR(array);
    REQUIRE(runtime);
    if (bytes > 0)
        REQUIRE(values);
    view pattern = {0};
    d0_status status = pattern_from_lengths(&pattern, runtime, type, shape, lengths);
    if (status == D0_OK)
        status = check_bytes(pattern.shape, type, bytes);
    if (status == D0_OK)
        status = d0i_ragged_create(array, runtime, type, &pattern, values);
    d0i_index_release(pattern.index);
    return status;
}

d0_status d0_ragged_from_offsets(d0_array **array, d0_runtime *runtime, d0_type type,
                                 d0_shape shape, const int64_t *offsets, const void *values,
                                 size_t bytes)
{
    REQUIRE_AND_CLEAR(array);
    REQUIRE(runtime);
    if (bytes > 0)
        REQUIRE(values);
    d0_shape entries;
    row_index *index = NULL;
    TRY(d0i_entries_shape(&entries, shape, type));
    const size_t width = entry_bytes(entries, type);
    const int64_t given = width > 0 && bytes <= INT64_MAX ? (int64_t)(bytes / width) : INT64_MAX;
    TRY(d0i_index_from_offsets(&index, runtime, shape.dims[0], offsets, given));
    const view pattern = pattern_of(index, entries);
    const d0_status status =
        d0i_ragged_create(array, runtime, type, &pattern,
                          values ? (const char *)values + (size_t)offsets[0] * width : NULL);
    d0i_index_release(index);
    return status;
}

/* The caller frees the result even after a failure. */
static d0_status pack_rows(char **packed, const view *pattern, d0_type type,
                           const void *const *rows)
{
    const size_t width = entry_bytes(pattern->shape, type);
    const size_t bytes = (size_t)pattern->shape.dims[0] * width;
    if (bytes == 0)
        return D0_OK;
    if (!rows)
        return FAIL(D0_ERR_ARGUMENT, "the list of rows is NULL");
    *packed = malloc(bytes);
    if (!*packed)
        return FAIL_HOST_MEMORY();
    for (int64_t row = 0; row < own_rows(pattern); row++) {
        const int64_t length = own_row_length(pattern, row);
        if (length > 0 && !rows[row])
            return FAIL(D0_ERR_ARGUMENT, "row %" PRId64 " has %" PRId64 " entries, but is NULL",
                        row, length);
        if (length > 0)
            memcpy(*packed + (size_t)own_row_start(pattern, row) * width, rows[row],
                   (size_t)length * width);
    }
    return D0_OK;
}

d0_status d0_ragged_from_pointers(d0_array **array, d0_runtime *runtime, d0_type type,
                                  d0_shape shape, const int64_t *lengths, const void *const *rows)
{
    REQUIRE_AND_CLEAR(array);
    REQUIRE(runtime);
    view pattern = {0};
    char *packed = NULL;
    d0_status status = pattern_from_lengths(&pattern, runtime, type, shape, lengths);
    if (status == D0_OK)
        status = pack_rows(&packed, &pattern, type, rows);
    if (status == D0_OK)
        status = d0i_ragged_create(array, runtime, type, &pattern, packed);
    free(packed);
    d0i_index_release(pattern.index);
    return status;
}

d0_status d0_ragged_create_like(d0_array **array, d0_array *like, d0_type type, d0_shape shape)
{
    REQUIRE_AND_CLEAR(array);
    REQUIRE(like);
    TRY(d0i_check_ragged(like, "the array 'like'"));
    view pattern = like->view;
    TRY(d0i_entries_shape(&pattern.shape, shape, type));
    if (shape.dims[0] != own_rows(&pattern))
        return FAIL(D0_ERR_SHAPE, "the shape %s cannot have the lengths of %" PRId64 " rows",
                    d0i_shape_text(shape).chars, own_rows(&pattern));
    pattern.shape.dims[0] = like->view.shape.dims[0];
    return d0i_ragged_create(array, d0_array_runtime(like), type, &pattern, NULL);
}

d0_status d0_ragged_values(d0_array **result, d0_array *array)
{
    REQUIRE_AND_CLEAR(result);
    REQUIRE(array);
    TRY(d0i_check_ragged(array, "the array of d0_ragged_values"));
    const view entries = view_of_entries(&array->view);
    return d0i_array_show(result, &entries);
}

static d0_status check_values(const d0_array *values)
{
    TRY(d0i_check_dense(values, "the values of a ragged view"));
    if (values->view.values->shared)
        return FAIL(D0_ERR_ARGUMENT,
                    "the values of a ragged view must be split; see d0_array_place");
    if (values->view.shape.rank == D0_MAX_RANK)
        return FAIL(D0_ERR_SHAPE, "a ragged view adds an axis, so its values have at most %d",
                    D0_MAX_RANK - 1);
    return D0_OK;
}

static d0_status house_and_show(d0_array **result, const view *shown)
{
    d0_event *call = NULL;
    TRY(d0i_call_begin_aside(&call, shown->values->runtime));
    TRY(d0i_call_end(call, d0i_ragged_house_bounds(call, shown), NULL));
    return d0i_array_show(result, shown);
}

d0_status d0_ragged_view(d0_array **result, d0_array *values, int64_t rows, const int64_t *offsets)
{
    REQUIRE_AND_CLEAR(result);
    REQUIRE(values);
    TRY(check_values(values));
    if (rows < 0)
        return FAIL(D0_ERR_SHAPE, "a ragged view cannot have %" PRId64 " rows", rows);
    row_index *index = NULL;
    TRY(d0i_index_from_offsets(&index, d0_array_runtime(values), rows, offsets,
                               values->view.shape.dims[0]));
    view shown = pattern_of(index, values->view.shape);
    shown.values = values->view.values;
    shown.first_row = values->view.first_row + offsets[0];
    const d0_status status = house_and_show(result, &shown);
    d0i_index_release(index);
    return status;
}

d0_status d0_ragged_view_like(d0_array **result, d0_array *values, d0_array *like)
{
    REQUIRE_AND_CLEAR(result);
    REQUIRE(values);
    REQUIRE(like);
    TRY(check_values(values));
    TRY(d0i_check_ragged(like, "the array 'like'"));
    if (d0_array_runtime(values) != d0_array_runtime(like))
        return FAIL(D0_ERR_ARGUMENT, "the values and the lengths belong to different runtimes");
    if (values->view.shape.dims[0] != d0_ragged_entries(like))
        return FAIL(D0_ERR_SHAPE,
                    "the lengths add up to %" PRId64 " entries, but the values have %" PRId64
                    " rows",
                    d0_ragged_entries(like), values->view.shape.dims[0]);
    view shown = values->view;
    shown.index = like->view.index;
    shown.indexed = like->view.indexed;
    return d0i_array_show(result, &shown);
}

bool d0_array_is_ragged(const d0_array *array)
{
    return array && array->view.index;
}

int64_t d0_ragged_entries(const d0_array *array)
{
    return d0_array_is_ragged(array) ? array->view.shape.dims[0] : -1;
}

int64_t d0_ragged_longest(const d0_array *array)
{
    if (d0_ragged_entries(array) <= 0)
        return d0_ragged_entries(array);
    const view *shown = &array->view;
    return own_row_length(shown, d0i_view_longest_row(shown, (range){0, own_rows(shown)}));
}

static d0_status check_list(int64_t count, const int64_t *list, size_t bytes, const char *what)
{
    if (bytes != (size_t)count * sizeof *list)
        return FAIL(D0_ERR_ARGUMENT, "the %" PRId64 " %s take %zu bytes, but %zu were given", count,
                    what, (size_t)count * sizeof *list, bytes);
    return list || count == 0 ? D0_OK : FAIL(D0_ERR_ARGUMENT, "the %s are NULL", what);
}

d0_status d0_ragged_read_lengths(const d0_array *array, int64_t *lengths, size_t bytes)
{
    REQUIRE(array);
    TRY(d0i_check_ragged(array, "the array of d0_ragged_read_lengths"));
    const int64_t count = own_rows(&array->view);
    TRY(check_list(count, lengths, bytes, "lengths"));
    for (int64_t row = 0; row < count; row++)
        lengths[row] = own_row_length(&array->view, row);
    return D0_OK;
}

d0_status d0_ragged_read_offsets(const d0_array *array, int64_t *offsets, size_t bytes)
{
    REQUIRE(array);
    TRY(d0i_check_ragged(array, "the array of d0_ragged_read_offsets"));
    const int64_t count = own_rows(&array->view) + 1;
    TRY(check_list(count, offsets, bytes, "offsets"));
    for (int64_t row = 0; row < count; row++)
        offsets[row] = own_row_start(&array->view, row);
    return D0_OK;
}
