#include "layout.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

layout d0io_zarr_plain_layout(element stored, d0_shape shape)
{
    layout array = {.element = stored, .shape = shape, .scalar = shape.rank == 0};
    if (array.scalar)
        array.shape = (d0_shape){.rank = 1, .dims = {1}};
    for (int axis = 0; axis < array.shape.rank; axis++) {
        array.levels[0].extent[axis] = larger(1, array.shape.dims[axis]);
        array.levels[0].order[axis] = axis;
    }
    return array;
}

int64_t d0io_zarr_level_elements(const layout *array, int depth)
{
    int64_t elements = 1;
    for (int axis = 0; axis < array->shape.rank; axis++)
        elements *= array->levels[depth].extent[axis];
    return elements;
}

int64_t d0io_zarr_chunks_per_band(const layout *array)
{
    int64_t chunks = 1;
    for (int axis = 1; axis < array->shape.rank; axis++)
        chunks *= divide_up(array->shape.dims[axis], chunk_level(array)->extent[axis]);
    return chunks;
}

int64_t d0io_zarr_index_bytes(const layout *array, int depth)
{
    return d0io_zarr_level_elements(array, depth) / d0io_zarr_level_elements(array, depth + 1) *
           INDEX_ENTRY_BYTES;
}

int64_t d0io_zarr_grain(const layout *array, int threads)
{
    /* Several chunks a thread, so that little time goes on waiting for the last one. */
    enum { CHUNKS_PER_THREAD = 4, LEAST_BYTES = 4 * MIB, AMPLE_BYTES = 64 * MIB };
    enum { MOST_BYTES = 256 * MIB };
    const int64_t rows = smaller(band_rows(array), array->shape.dims[0]);
    const int64_t band_bytes = rows * loaded_row_bytes(array);
    if (band_bytes == 0)
        return 0;
    const int64_t chunks = d0io_zarr_chunks_per_band(array);
    const int64_t busy = smaller(divide_up(threads, chunks), MOST_BYTES / band_bytes);
    const int64_t even =
        smaller(divide_up(threads * CHUNKS_PER_THREAD, chunks), AMPLE_BYTES / band_bytes);
    return rows * larger(larger(busy, even), larger(1, LEAST_BYTES / band_bytes));
}

__attribute__((format(printf, 3, 4))) static void append(char *text, size_t capacity,
                                                         const char *format, ...)
{
    const size_t used = strlen(text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text + used, capacity - used, format, arguments);
    va_end(arguments);
}

void d0io_zarr_chunk_key(char key[MAX_CHUNK_KEY_BYTES], const layout *array, const int64_t *origin)
{
    snprintf(key, MAX_CHUNK_KEY_BYTES, "%s", array->key_prefixed ? "c" : array->scalar ? "0" : "");
    if (array->scalar)
        return;
    const char separator[] = {array->separator, '\0'};
    for (int axis = 0; axis < array->shape.rank; axis++)
        append(key, MAX_CHUNK_KEY_BYTES, "%s%" PRId64, key[0] ? separator : "",
               origin[axis] / array->levels[0].extent[axis]);
}

const char *d0io_zarr_codec_name(byte_codec codec)
{
    static const char *const names[] = {
        [CODEC_ZSTD] = "zstd",   [CODEC_GZIP] = "gzip",     [CODEC_ZLIB] = "zlib",
        [CODEC_BLOSC] = "blosc", [CODEC_CRC32C] = "crc32c",
    };
    return names[codec];
}

static const char *order_note(const layout *array)
{
    bool forward = true, backward = true;
    for (int axis = 0; axis < array->shape.rank; axis++) {
        forward &= chunk_level(array)->order[axis] == axis;
        backward &= chunk_level(array)->order[axis] == array->shape.rank - 1 - axis;
    }
    return forward ? "" : backward ? ", order F" : ", transposed";
}

void d0io_zarr_describe(char *text, size_t capacity, const layout *array)
{
    text[0] = '\0';
    for (int depth = array->shard_levels; depth >= 0; depth--) {
        const level *shown = &array->levels[depth];
        const bool is_chunk = depth == array->shard_levels;
        append(text, capacity, "%s", is_chunk ? "chunks of " : "; in shards of ");
        for (int axis = 0; axis < array->shape.rank; axis++)
            append(text, capacity, "%s%" PRId64, axis ? "x" : "", shown->extent[axis]);
        if (is_chunk)
            append(text, capacity, "%s%s%s", order_note(array),
                   array->element.big_endian ? ", big-endian" : "",
                   shown->codecs.count ? "" : ", uncompressed");
        for (int i = 0; i < shown->codecs.count; i++)
            append(text, capacity, ", %s", d0io_zarr_codec_name(shown->codecs.items[i]));
    }
}
