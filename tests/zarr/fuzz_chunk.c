/* An input is an array's metadata, a zero byte, and its first chunk or shard. */
#include "descriptor.h"
#include "zarr/document.h"
#include "zarr/metadata.h"
#include "zarr/row_cache.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { MOST_ELEMENTS = 4096 };

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

/* Mostly the chunk alone, since a change to the metadata seldom gets as far as decoding. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    const uint8_t *end = seed % 8 ? memchr(data, 0, size) : NULL;
    const size_t kept =
        end && end + 1 < data + size && size <= capacity ? (size_t)(end + 1 - data) : 0;
    return kept + LLVMFuzzerMutate(data + kept, size - kept, capacity - kept);
}

static bool parse(layout *array, const uint8_t *text, size_t bytes)
{
    json_t *metadata = NULL;
    const bool parsed = !d0io_zarr_parse_document(&metadata, (const char *)text, bytes, "input") &&
                        (!d0io_zarr_parse_array(array, metadata, D0_FORMAT_ZARR3, "input") ||
                         !d0io_zarr_parse_array(array, metadata, D0_FORMAT_ZARR2, "input"));
    json_decref(metadata);
    return parsed && d0io_zarr_level_elements(array, 0) <= MOST_ELEMENTS;
}

/* If all rows can be read at once, they can be read one by one, and are the same. */
static void read_twice(const chunk_set *set)
{
    static pool *threads;
    threads = threads ? threads : d0io_pool_create();
    crew workers = {.pool = threads};
    row_cache cache = {0};
    const int64_t rows = set->layout.shape.dims[0];
    const size_t row_bytes = (size_t)loaded_row_bytes(&set->layout);
    char *all = malloc((size_t)rows * row_bytes), *one = malloc(row_bytes);
    if (!threads || !all || !one)
        abort();
    const bool intact = !d0io_zarr_read_rows(&workers, set, (row_range){0, rows}, all);
    for (int64_t row = 0; row < rows; row += 1 + rows / 8) {
        const bool failed = d0io_zarr_read_cached(&cache, &workers, set, (row_range){row, 1}, one);
        if (intact && (failed || memcmp(one, all + (size_t)row * row_bytes, row_bytes) != 0))
            abort();
    }
    free(all);
    free(one);
    d0io_zarr_cache_free(&cache);
    d0io_zarr_crew_free(&workers);
}

/* The chunk is a file in memory, whose descriptor ends in the chunk's key, "0". */
static void read_chunk(chunk_set *set, const uint8_t *data, size_t size)
{
    enum { DESCRIPTOR = 500 };
    const int fd = memfd_create("chunk", 0);
    if (fd < 0 || d0io_write_at(fd, data, size, 0, "input") || dup2(fd, DESCRIPTOR) < 0)
        abort();
    set->prefix = "/proc/self/fd/50";
    read_twice(set);
    close(DESCRIPTOR);
    close(fd);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *end = memchr(data, 0, size);
    chunk_set set = {.folder = AT_FDCWD, .name = "input"};
    layout *array = &set.layout;
    if (!end || !parse(array, data, (size_t)(end - data)))
        return 0;
    for (int axis = 0; axis < array->shape.rank; axis++)
        array->shape.dims[axis] =
            larger(1, smaller(array->shape.dims[axis], array->levels[0].extent[axis]));
    array->key_prefixed = false;
    array->scalar = true; /* for the key alone */
    read_chunk(&set, end + 1, size - (size_t)(end + 1 - data));
    return 0;
}
