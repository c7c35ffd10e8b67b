#include "chunks.h"

#include "descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

/* ---- Spans ---- */

static d0_status read_span(void *target, span from, int64_t offset, int64_t bytes, const char *name)
{
    if (!from.memory)
        return d0io_read_at(from.fd, target, (size_t)bytes, from.offset + offset, name);
    memcpy(target, from.memory + from.offset + offset, (size_t)bytes);
    return D0_OK;
}

static d0_status decode_span(void *target, int64_t *bytes, int64_t capacity, span from,
                             const codec_chain *chain, workspace *space)
{
    const int64_t limit = d0io_zarr_encoded_limit(capacity, chain->count);
    if (from.bytes > limit)
        return FAIL(D0_ERR_FORMAT,
                    "%s: damaged: %" PRId64 " bytes are too many for what decodes to %" PRId64,
                    space->name, from.bytes, capacity);
    byte_view encoded = {.bytes = from.bytes};
    if (from.memory) {
        encoded.data = from.memory + from.offset;
    } else {
        /* The limit, so that the next chunk fits too. Pages that no chunk reaches cost nothing. */
        TRY(d0io_zarr_reserve(&space->encoded, limit, space->name));
        TRY(read_span(space->encoded.data, from, 0, from.bytes, space->name));
        encoded.data = space->encoded.data;
    }
    return d0io_zarr_decode(target, bytes, capacity, encoded, chain, &space->tools, space->name);
}

/* ---- From the file, through its shards, to the chunk ---- */

static d0_status open_file(visited *file, const chunk_set *set, workspace *space)
{
    char path[PATH_MAX];
    d0io_zarr_leave_file(space);
    TRY(d0io_zarr_chunk_path(path, set, file->origin, space));
    space->file = d0io_open_at(set->folder, path, O_RDONLY | O_NONBLOCK, 0);
    space->has_file = space->file >= 0;
    file->missing = !space->has_file;
    if (file->missing && errno == ENOENT && set->watch)
        return d0io_zarr_check_never_written(set->watch, path, space->name);
    struct stat status;
    if (file->missing || fstat(space->file, &status) != 0)
        return FAIL_SYSTEM(space->name, "open it");
    if (!S_ISREG(status.st_mode))
        return FAIL(D0_ERR_FORMAT, "%s: it is not a regular file", space->name);
    file->contents = (span){.fd = space->file, .bytes = status.st_size};
    return D0_OK;
}

static int64_t stored_index_bytes(const layout *array, int depth)
{
    return d0io_zarr_index_bytes(array, depth) +
           (array->levels[depth].index.has_checksum ? CHECKSUM_BYTES : 0);
}

/* The most that the shard at `depth` may take before its own codecs. */
static int64_t shard_limit(const layout *array, int depth)
{
    int64_t bytes = d0io_zarr_level_elements(array, array->shard_levels) *
                    (int64_t)d0io_stored_size(array->element);
    for (int outer = array->shard_levels - 1; outer >= depth; outer--) {
        const int64_t entries = d0io_zarr_index_bytes(array, outer) / INDEX_ENTRY_BYTES;
        const int64_t each = d0io_zarr_encoded_limit(bytes, array->levels[outer + 1].codecs.count);
        bytes = smaller(entries * each + stored_index_bytes(array, outer), MAX_CHUNK_BYTES);
    }
    return bytes;
}

static d0_status enter_shard(visited *shard, const layout *array, int depth, workspace *space)
{
    const level *form = &array->levels[depth];
    if (form->codecs.count) {
        const int64_t capacity = shard_limit(array, depth);
        int64_t bytes = 0;
        TRY(d0io_zarr_reserve(&shard->decoded, capacity, space->name));
        TRY(decode_span(shard->decoded.data, &bytes, capacity, shard->contents, &form->codecs,
                        space));
        shard->contents = (span){.memory = shard->decoded.data, .bytes = bytes};
    }
    const int64_t bytes = stored_index_bytes(array, depth);
    if (shard->contents.bytes < bytes)
        return FAIL(D0_ERR_FORMAT, "%s: truncated: a shard is shorter than its index", space->name);
    TRY(d0io_zarr_reserve(&shard->index, bytes, space->name));
    TRY(read_span(shard->index.data, shard->contents,
                  form->index.at_start ? 0 : shard->contents.bytes - bytes, bytes, space->name));
    byte_view index = {shard->index.data, bytes};
    return form->index.has_checksum ? d0io_zarr_strip_checksum(&index, &space->tools, space->name)
                                    : D0_OK;
}

static uint64_t index_word(const visited *shard, const level *form, int64_t position)
{
    const uint64_t word = load_little_endian(shard->index.data + 8 * position, 8);
    return form->index.big_endian ? __builtin_bswap64(word) : word;
}

static d0_status look_up(visited *inner, const visited *shard, const layout *array, int depth,
                         const char *name)
{
    const level *form = &array->levels[depth];
    int64_t entry = 0;
    for (int i = 0; i < array->shape.rank; i++) {
        const int axis = form->order[i];
        const int64_t extent = array->levels[depth + 1].extent[axis];
        entry = entry * (form->extent[axis] / extent) +
                (inner->origin[axis] - shard->origin[axis]) / extent;
    }
    const uint64_t offset = index_word(shard, form, 2 * entry);
    const uint64_t bytes = index_word(shard, form, 2 * entry + 1);
    inner->missing = offset == UINT64_MAX && bytes == UINT64_MAX;
    if (inner->missing)
        return D0_OK;
    const uint64_t index_bytes = (uint64_t)stored_index_bytes(array, depth);
    const uint64_t start = form->index.at_start ? index_bytes : 0;
    const uint64_t end = start + (uint64_t)shard->contents.bytes - index_bytes;
    if (offset < start || offset > end || bytes > end - offset)
        return FAIL(D0_ERR_FORMAT, "%s: damaged or truncated: a shard's index points outside it",
                    name);
    inner->contents = shard->contents;
    inner->contents.offset += (int64_t)offset;
    inner->contents.bytes = (int64_t)bytes;
    return D0_OK;
}

/* Keeps the levels that this chunk shares with the thread's last one. */
static d0_status find_chunk(const visited **chunk, const chunk_set *set, const chunk_part *part,
                            workspace *space)
{
    const layout *array = &set->layout;
    if (space->visited_array != set)
        d0io_zarr_leave_file(space);
    space->visited_array = set;
    int depth = 0;
    do {
        visited *here = &space->trail[depth];
        *chunk = here;
        int64_t origin[D0_MAX_RANK] = {0};
        for (int axis = 0; axis < array->shape.rank; axis++)
            origin[axis] =
                part->origin[axis] - part->origin[axis] % array->levels[depth].extent[axis];
        if (depth < space->visited_levels && memcmp(origin, here->origin, sizeof origin) == 0)
            continue;
        space->visited_levels = depth;
        memcpy(here->origin, origin, sizeof origin);
        TRY(depth ? look_up(here, here - 1, array, depth - 1, space->name)
                  : open_file(here, set, space));
        if (!here->missing && depth < array->shard_levels)
            TRY(enter_shard(here, array, depth, space));
        space->visited_levels = depth + 1;
    } while (!(*chunk)->missing && ++depth <= array->shard_levels);
    return D0_OK;
}

/* ---- Values ---- */

static int64_t box_elements(const d0_shape *box)
{
    return box->dims[0] * row_elements(*box);
}

/* `count` of the chunk's elements from `first` on, which must be all if it has codecs. */
static d0_status load_values(char *values, int64_t first, int64_t count, span from,
                             const layout *array, workspace *space)
{
    const codec_chain *codecs = &chunk_level(array)->codecs;
    const int64_t size = (int64_t)d0io_stored_size(array->element);
    const int64_t expected = d0io_zarr_level_elements(array, array->shard_levels) * size;
    void *stored = d0io_stored_place(values, (size_t)count, array->element);
    int64_t bytes = from.bytes;
    if (codecs->count)
        TRY(decode_span(stored, &bytes, expected, from, codecs, space));
    if (bytes != expected)
        return FAIL(D0_ERR_FORMAT,
                    "%s: damaged or truncated: it holds %" PRId64 " bytes of values, not %" PRId64,
                    space->name, bytes, expected);
    if (!codecs->count)
        TRY(read_span(stored, from, first * size, count * size, space->name));
    d0io_convert(values, stored, (size_t)count, array->element);
    return D0_OK;
}

static d0_status place_values(char *target, const strides *steps, const visited *chunk,
                              const layout *array, const chunk_part *part, workspace *space)
{
    const level *form = chunk_level(array);
    const size_t size = d0_type_size(array->element.type);
    const int rank = array->shape.rank;
    const int64_t chunk_elements = d0io_zarr_level_elements(array, array->shard_levels);

    /* What is loaded, and where the part lies in that. */
    strides loaded = d0io_strides(rank, form->extent, form->order, size);
    int64_t first = 0, count = chunk_elements;
    int64_t rows_before = part->first_row - part->origin[0];
    if (chunk->missing) {
        loaded = d0io_strides(rank, part->box.dims, NULL, size);
        count = box_elements(&part->box);
        rows_before = 0;
    } else if (rows_are_addressable(array)) {
        first = rows_before * (chunk_elements / form->extent[0]);
        count = part->box.dims[0] * (chunk_elements / form->extent[0]);
        rows_before = 0;
    }

    const bool in_place =
        count == box_elements(&part->box) && d0io_strides_agree(&part->box, &loaded, steps);
    if (!in_place)
        TRY(d0io_zarr_reserve(&space->values, chunk_elements * (int64_t)size, space->name));
    char *values = in_place ? target : space->values.data;
    if (chunk->missing)
        d0io_repeat(values, count, array->fill, size);
    else
        TRY(load_values(values, first, count, chunk->contents, array, space));
    if (!in_place)
        d0io_copy_box(target, steps, values + rows_before * loaded.of[0], &loaded, &part->box,
                      size);
    return D0_OK;
}

d0_status d0io_zarr_read_part(char *target, const strides *steps, const chunk_set *set,
                              const chunk_part *part, workspace *space)
{
    const visited *chunk = NULL;
    d0_status status = find_chunk(&chunk, set, part, space);
    if (!status)
        status = place_values(target, steps, chunk, &set->layout, part, space);
    if (status || !set->layout.shard_levels)
        d0io_zarr_leave_file(space);
    return status;
}

typedef struct row_reading {
    const chunk_set *set;
    int64_t first_row;
    char *data;
} row_reading;

static d0_status read_into_rows(void *context, const chunk_part *part, workspace *space)
{
    const row_reading *rows = context;
    strides steps;
    const int64_t offset =
        d0io_zarr_place_in_rows(&steps, &rows->set->layout, part, rows->first_row);
    return d0io_zarr_read_part(rows->data + offset, &steps, rows->set, part, space);
}

d0_status d0io_zarr_read_rows(crew *workers, const chunk_set *set, row_range range, void *data)
{
    row_reading rows = {set, range.first, data};
    return d0io_zarr_each_part(workers, &set->layout, &range, 1, read_into_rows, &rows);
}
