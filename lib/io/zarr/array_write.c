#include "array_write.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { UNWRITTEN = 0, COMPRESSED = -1 };
enum { MAX_GATHERED_BYTES = 256 * MIB };

/* ---- The chunks' shape ---- */

static int64_t chunk_bytes(const layout *array)
{
    return d0io_zarr_level_elements(array, 0) * (int64_t)d0_type_size(array->element.type);
}

static void choose_chunks(layout *array, int64_t chunk_rows)
{
    enum { USUAL_BYTES = 4 * MIB, TALL_BYTES = 64 * MIB, SHORTEST_RUN = 4 * KIB };
    int64_t *extent = array->levels[0].extent;
    const int64_t rows = extent[0], row_bytes = chunk_bytes(array) / rows;
    extent[0] = smaller(rows, chunk_rows ? chunk_rows : larger(1, USUAL_BYTES / row_bytes));

    /* Where many rows are asked for, a larger chunk is better than rows cut into slivers. */
    const int64_t goal =
        larger(USUAL_BYTES, smaller(extent[0], TALL_BYTES / SHORTEST_RUN) * SHORTEST_RUN);
    for (int axis = 1; axis < array->shape.rank && chunk_bytes(array) > 2 * goal; axis++)
        extent[axis] = divide_up(extent[axis], divide_up(chunk_bytes(array), goal));
}

d0_status d0io_zarr_plan_array(array_writer *array, d0_type type, d0_shape shape,
                               const d0_save_options *options)
{
    const char *name = array->chunks.name;
    int64_t bytes = 0;
    TRY(d0io_shape_bytes(&bytes, shape, d0_type_size(type), name));
    layout *form = &array->chunks.layout;
    *form = d0io_zarr_plain_layout((element){type, AS_LOADED, HOST_IS_BIG_ENDIAN}, shape);
    choose_chunks(form, options->chunk_rows);
    if (chunk_bytes(form) > MAX_CHUNK_BYTES)
        return FAIL(D0_ERR_ARGUMENT,
                    "%s: chunks of %" PRId64 " rows take %" PRId64 " bytes; the limit is %d", name,
                    band_rows(form), chunk_bytes(form), MAX_CHUNK_BYTES);
    form->separator = '.';
    array->waiting.layout = *form;
    form->key_prefixed = options->format != D0_FORMAT_ZARR2;
    if (form->key_prefixed)
        form->separator = '/';
    array->grain = d0io_zarr_grain(form, d0io_pool_width(array->workers->pool));
    if (options->compression == D0_COMPRESSION_NONE)
        return D0_OK;

    form->levels[0].codecs = (codec_chain){1, {CODEC_ZSTD}};
    const int64_t bands = bytes ? divide_up(form->shape.dims[0], band_rows(form)) : 1;
    array->band_states = calloc((size_t)bands, sizeof *array->band_states);
    return array->band_states ? D0_OK : FAIL_MEMORY(name);
}

/* ---- Bands ---- */

static row_range band_of(const array_writer *array, int64_t row)
{
    const layout *form = &array->chunks.layout;
    const int64_t first = row - row % band_rows(form);
    return (row_range){first, smaller(band_rows(form), form->shape.dims[0] - first)};
}

static int64_t *state_of(const array_writer *array, int64_t row)
{
    return &array->band_states[row / band_rows(&array->chunks.layout)];
}

static row_range first_band_part(const array_writer *array, row_range range)
{
    const row_range band = band_of(array, range.first);
    return (row_range){range.first, smaller(range.rows, end_of(band) - range.first)};
}

static d0_status compress_ready(array_writer *array)
{
    const int count = array->ready_count;
    array->ready_count = 0;
    for (int i = 0; i < count; i++)
        *state_of(array, array->ready[i].first) = COMPRESSED;
    return d0io_zarr_move_bands(array->workers, &array->chunks, &array->waiting, array->ready,
                                count);
}

/* Rows that come twice count twice, so a band may be compressed early, and be unpacked again. */
static d0_status put_waiting(array_writer *array, row_range part, const char *data)
{
    const row_range band = band_of(array, part.first);
    int64_t *state = state_of(array, part.first);
    if (*state == COMPRESSED)
        TRY(d0io_zarr_move_bands(array->workers, &array->waiting, &array->chunks, &band, 1));
    TRY(d0io_zarr_write_rows(array->workers, &array->waiting, part, data));
    const bool was_ready = *state == band.rows;
    *state = smaller(band.rows, larger(*state, 0) + part.rows);
    if (was_ready || *state < band.rows)
        return D0_OK;
    array->ready[array->ready_count++] = band;
    const bool enough = array->ready_count == COUNT_OF(array->ready) ||
                        array->ready_count * band.rows >= array->grain;
    return enough ? compress_ready(array) : D0_OK;
}

/* The leading rows that are whole bands, none of them waiting. */
static int64_t whole_rows(const array_writer *array, row_range range)
{
    int64_t row = range.first;
    while (row < end_of(range)) {
        const row_range band = band_of(array, row);
        if (band.first != row || end_of(band) > end_of(range) || *state_of(array, row) > 0)
            break;
        row = end_of(band);
    }
    return row - range.first;
}

static d0_status put_in_bands(array_writer *array, row_range range, const char *data)
{
    const layout *form = &array->chunks.layout;
    while (range.rows) {
        row_range part = {range.first, whole_rows(array, range)};
        if (part.rows) {
            TRY(d0io_zarr_write_rows(array->workers, &array->chunks, part, data));
            for (int64_t row = part.first; row < end_of(part); row += band_rows(form))
                *state_of(array, row) = COMPRESSED;
        } else {
            part = first_band_part(array, range);
            TRY(put_waiting(array, part, data));
        }
        data += part.rows * loaded_row_bytes(form);
        range = rest_of(range, part.rows);
    }
    return D0_OK;
}

static d0_status put_in_order(array_writer *array, row_range range, const char *data)
{
    const int64_t row_bytes = loaded_row_bytes(&array->chunks.layout);
    const int64_t all_rows = array->chunks.layout.shape.dims[0];
    row_range *gathered = &array->gathered;
    while (range.rows) {
        int64_t rows =
            end_of(range) == all_rows ? range.rows : range.rows - range.rows % array->grain;
        if (rows && !gathered->rows) {
            TRY(put_in_bands(array, (row_range){range.first, rows}, data));
        } else {
            TRY(d0io_zarr_reserve(&array->gathered_rows,
                                  smaller(array->grain, all_rows) * row_bytes, array->chunks.name));
            rows = smaller(range.rows, array->grain - gathered->rows);
            memcpy(array->gathered_rows.data + gathered->rows * row_bytes, data,
                   (size_t)(rows * row_bytes));
            *gathered = (row_range){range.first - gathered->rows, gathered->rows + rows};
            if (gathered->rows == array->grain || end_of(*gathered) == all_rows) {
                TRY(put_in_bands(array, *gathered, array->gathered_rows.data));
                gathered->rows = 0;
            }
        }
        data += rows * row_bytes;
        range = rest_of(range, rows);
    }
    if (range.first == all_rows)
        d0io_zarr_buffer_free(&array->gathered_rows);
    return D0_OK;
}

d0_status d0io_zarr_put_rows(array_writer *array, row_range range, const void *data)
{
    if (!array->band_states)
        return d0io_zarr_write_rows(array->workers, &array->chunks, range, data);
    const bool gathers =
        array->in_order &&
        array->grain <= MAX_GATHERED_BYTES / loaded_row_bytes(&array->chunks.layout);
    return gathers ? put_in_order(array, range, data) : put_in_bands(array, range, data);
}

static bool is_waiting(const array_writer *array, int64_t row)
{
    return array->band_states && *state_of(array, row) > 0;
}

d0_status d0io_zarr_get_rows(array_writer *array, row_range range, void *data)
{
    char *target = data;
    while (range.rows) {
        const bool waiting = is_waiting(array, range.first);
        row_range part = {range.first, 0};
        while (part.rows < range.rows && is_waiting(array, end_of(part)) == waiting)
            part.rows += first_band_part(array, rest_of(range, part.rows)).rows;
        TRY(d0io_zarr_read_rows(array->workers, waiting ? &array->waiting : &array->chunks, part,
                                target));
        target += part.rows * loaded_row_bytes(&array->chunks.layout);
        range = rest_of(range, part.rows);
    }
    return D0_OK;
}

d0_status d0io_zarr_finish_bands(array_writer *array, row_range bands, bool sync)
{
    const layout *form = &array->chunks.layout;
    TRY(compress_ready(array));
    for (int64_t row = bands.first; row < end_of(bands); row += band_rows(form)) {
        if (is_waiting(array, row))
            array->ready[array->ready_count++] = band_of(array, row);
        if (array->ready_count == COUNT_OF(array->ready))
            TRY(compress_ready(array));
    }
    TRY(compress_ready(array));
    return d0io_zarr_check_complete(array->workers, &array->chunks, bands, sync);
}

void d0io_zarr_array_writer_free(array_writer *array)
{
    free(array->band_states);
    d0io_zarr_buffer_free(&array->gathered_rows);
}
