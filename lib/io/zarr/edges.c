#include "edges.h"

#include "descriptor.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WINDOW_BYTES = 4 * MIB };

static int64_t next_band_start(const array_writer *array, int64_t row)
{
    const layout *form = &array->chunks.layout;
    return smaller(divide_up(row, band_rows(form)) * band_rows(form), form->shape.dims[0]);
}

/* How many of the first rows of `range` are in the edge. */
static int64_t edge_rows(const array_writer *array, row_range own, row_range range)
{
    return larger(0, smaller(next_band_start(array, own.first) - range.first, range.rows));
}

/* An edge is named by its first row. */
static d0_status open_edge(int *fd, const array_writer *array, int64_t first_row, int flags)
{
    char path[64];
    snprintf(path, sizeof path, "%sedge-%" PRId64, array->waiting.prefix, first_row);
    *fd = d0io_open_at(array->waiting.folder, path, flags, 0600);
    return *fd >= 0 ? D0_OK : FAIL_SYSTEM(array->chunks.name, "pass rows between ranks");
}

static d0_status close_edge(int fd, const array_writer *array, d0_status status)
{
    return close(fd) == 0 || status ? status : FAIL_SYSTEM(array->chunks.name, "write it");
}

d0_status d0io_zarr_put_own_rows(array_writer *array, row_range own, row_range range,
                                 const void *data)
{
    const int64_t row_bytes = loaded_row_bytes(&array->chunks.layout);
    const int64_t rows = edge_rows(array, own, range);
    int fd = -1;
    if (rows > 0) {
        TRY(open_edge(&fd, array, own.first, O_WRONLY | O_CREAT));
        TRY(close_edge(fd, array,
                       d0io_write_at(fd, data, (size_t)(rows * row_bytes),
                                     (range.first - own.first) * row_bytes, array->chunks.name)));
    }
    return rows == range.rows ? D0_OK
                              : d0io_zarr_put_rows(array, rest_of(range, rows),
                                                   (const char *)data + rows * row_bytes);
}

d0_status d0io_zarr_get_own_rows(array_writer *array, row_range own, row_range range, void *data)
{
    const int64_t row_bytes = loaded_row_bytes(&array->chunks.layout);
    const int64_t rows = edge_rows(array, own, range);
    int fd = -1;
    if (rows > 0) {
        TRY(open_edge(&fd, array, own.first, O_RDONLY));
        TRY(close_edge(fd, array,
                       d0io_read_at(fd, data, (size_t)(rows * row_bytes),
                                    (range.first - own.first) * row_bytes, array->chunks.name)));
    }
    return d0io_zarr_get_rows(array, rest_of(range, rows), (char *)data + rows * row_bytes);
}

/* Advances *row past the edge, which is no longer than up to `end`. */
static d0_status copy_edge(int64_t *row, int64_t end, array_writer *array, int fd)
{
    const char *name = array->chunks.name;
    const int64_t row_bytes = loaded_row_bytes(&array->chunks.layout);
    struct stat facts;
    if (fstat(fd, &facts) != 0)
        return FAIL_SYSTEM(name, "pass rows between ranks");
    const int64_t rows = smaller(larger(1, facts.st_size / row_bytes), end - *row);
    const int64_t window = smaller(rows, larger(1, WINDOW_BYTES / row_bytes));
    char *data = malloc((size_t)(window * row_bytes));
    d0_status status = data ? D0_OK : FAIL_MEMORY(name);
    for (int64_t done = 0; done < rows && !status; done += window) {
        const row_range part = {*row + done, smaller(window, rows - done)};
        status = d0io_read_at(fd, data, (size_t)(part.rows * row_bytes), done * row_bytes, name);
        if (!status)
            status = d0io_zarr_put_rows(array, part, data);
    }
    free(data);
    *row += rows;
    return status;
}

d0_status d0io_zarr_finish_own_bands(array_writer *array, row_range own, bool sync)
{
    const int64_t first = next_band_start(array, own.first);
    const int64_t end = next_band_start(array, end_of(own));
    if (first >= end_of(own) || loaded_row_bytes(&array->chunks.layout) == 0)
        return D0_OK;
    for (int64_t row = end_of(own); row < end;) {
        int fd = -1;
        TRY(open_edge(&fd, array, row, O_RDONLY));
        TRY(close_edge(fd, array, copy_edge(&row, end, array, fd)));
    }
    return d0io_zarr_finish_bands(array, (row_range){first, end - first}, sync);
}
