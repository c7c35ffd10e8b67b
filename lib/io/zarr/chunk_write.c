#include "chunks.h"

#include "descriptor.h"
#include "folder.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static strides chunk_strides(const layout *array)
{
    return d0io_strides(array->shape.rank, array->levels[0].extent, NULL,
                        d0_type_size(array->element.type));
}

/* Puts `data` at `offset` in a file of `file_bytes`. The rest stays as it was, or is zeros. */
static d0_status write_file(const chunk_set *set, const chunk_part *part, byte_view data,
                            int64_t offset, int64_t file_bytes, workspace *space)
{
    char path[PATH_MAX];
    TRY(d0io_zarr_chunk_path(path, set, part->origin, space));
    const int flags = O_WRONLY | O_CREAT | (data.bytes == file_bytes ? O_TRUNC : 0);
    int fd = d0io_open_at(set->folder, path, flags, 0666);
    if (fd < 0 && errno == ENOENT) {
        TRY(d0io_zarr_make_parents(set->folder, path, space->name));
        fd = d0io_open_at(set->folder, path, flags, 0666);
    }
    if (fd < 0)
        return FAIL_SYSTEM(space->name, "create it");
    d0_status status = d0io_write_at(fd, data.data, (size_t)data.bytes, offset, space->name);
    if (!status && offset + data.bytes < file_bytes && ftruncate(fd, file_bytes) != 0)
        status = FAIL_SYSTEM(space->name, "write it");
    if (close(fd) != 0 && !status)
        status = FAIL_SYSTEM(space->name, "write it");
    return status;
}

/* `source` is the place of the part's first element. */
static d0_status write_part(const chunk_set *set, const chunk_part *part, const char *source,
                            const strides *steps, workspace *space)
{
    const layout *array = &set->layout;
    const size_t size = d0_type_size(array->element.type);
    const strides stored = chunk_strides(array);
    const int64_t chunk_bytes = band_rows(array) * stored.of[0];
    const bool raw = rows_are_addressable(array);

    byte_view data = {source, raw ? part->box.dims[0] * stored.of[0] : chunk_bytes};
    const bool padded = part->box.dims[0] * row_elements(part->box) * (int64_t)size < data.bytes;
    if (padded || !d0io_strides_agree(&part->box, &stored, steps)) {
        TRY(d0io_zarr_reserve(&space->values, chunk_bytes, set->name));
        if (padded)
            memset(space->values.data, 0, (size_t)data.bytes);
        d0io_copy_box(space->values.data, &stored, source, steps, &part->box, size);
        data.data = space->values.data;
    }
    if (raw)
        return write_file(set, part, data, (part->first_row - part->origin[0]) * stored.of[0],
                          chunk_bytes, space);
    TRY(d0io_zarr_compress(&data, data, &space->tools, set->name));
    return write_file(set, part, data, 0, data.bytes, space);
}

typedef struct row_writing {
    const chunk_set *set;
    int64_t first_row;
    const char *data;
} row_writing;

static d0_status write_from_rows(void *context, const chunk_part *part, workspace *space)
{
    const row_writing *rows = context;
    strides steps;
    const int64_t offset =
        d0io_zarr_place_in_rows(&steps, &rows->set->layout, part, rows->first_row);
    return write_part(rows->set, part, rows->data + offset, &steps, space);
}

d0_status d0io_zarr_write_rows(crew *workers, const chunk_set *set, row_range range,
                               const void *data)
{
    row_writing rows = {set, range.first, data};
    return d0io_zarr_each_part(workers, &set->layout, &range, 1, write_from_rows, &rows);
}

typedef struct move {
    const chunk_set *target, *source;
} move;

static d0_status move_part(void *context, const chunk_part *part, workspace *space)
{
    const move *sets = context;
    const strides steps = chunk_strides(&sets->source->layout);
    TRY(d0io_zarr_reserve(&space->recoded, band_rows(&sets->source->layout) * steps.of[0],
                          sets->source->name));
    TRY(d0io_zarr_read_part(space->recoded.data, &steps, sets->source, part, space));
    TRY(write_part(sets->target, part, space->recoded.data, &steps, space));
    char path[PATH_MAX];
    TRY(d0io_zarr_chunk_path(path, sets->source, part->origin, space));
    return unlinkat(sets->source->folder, path, 0) == 0 ? D0_OK
                                                        : FAIL_SYSTEM(space->name, "remove it");
}

d0_status d0io_zarr_move_bands(crew *workers, const chunk_set *target, const chunk_set *source,
                               const row_range *bands, int count)
{
    move sets = {target, source};
    return d0io_zarr_each_part(workers, &source->layout, bands, count, move_part, &sets);
}

typedef struct inspection {
    const chunk_set *set;
    bool sync;
} inspection;

static d0_status inspect_part(void *context, const chunk_part *part, workspace *space)
{
    const inspection *check = context;
    char path[PATH_MAX];
    TRY(d0io_zarr_chunk_path(path, check->set, part->origin, space));
    const int fd = d0io_open_at(check->set->folder, path, O_RDONLY, 0);
    if (fd < 0)
        return FAIL_SYSTEM(space->name, "find it again");
    d0_status status = check->sync ? d0io_sync(fd, space->name) : D0_OK;
    close(fd);
    return status;
}

d0_status d0io_zarr_check_complete(crew *workers, const chunk_set *set, row_range range, bool sync)
{
    inspection check = {set, sync};
    return d0io_zarr_each_part(workers, &set->layout, &range, 1, inspect_part, &check);
}
