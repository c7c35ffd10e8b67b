/* Reading NumPy's .npy files. */
#include "dense.h"
#include "formats.h"

#include <stdlib.h>

static d0_status read_header(npy_header *header, source *bytes)
{
    const char *name = bytes->stored.name;
    size_t count = (size_t)smaller(bytes->size, NPY_MAX_START_BYTES);
    unsigned char *start = malloc(count + 1);
    d0_status status = start ? bytes->read(bytes, start, count, 0) : FAIL_MEMORY(name);
    if (!status)
        status = d0io_npy_parse_header(header, start, count, name);
    free(start);
    return status;
}

d0_status d0io_npy_open_source(member *opened, source *bytes, pool *workers)
{
    npy_header header;
    d0_status status = read_header(&header, bytes);
    if (!status)
        status =
            d0io_check_promise(header.data_bytes, bytes->size - header.data_offset, opened->name);
    if (status) {
        d0io_source_free(&bytes);
        return status;
    }
    return d0io_dense_open(opened, (dense_values){bytes, header.data_offset, header.element,
                                                  header.shape, header.fortran_order, workers});
}

static d0_status open_member(member *opened, container *file, int64_t index, const char *key)
{
    (void)index, (void)key;
    source *bytes = NULL;
    TRY(d0io_plain_source(&bytes, whole_input(file->state)));
    return d0io_npy_open_source(opened, bytes, file->pool);
}

d0_status d0io_npy_open(container *file, input *bytes)
{
    source *start = NULL;
    npy_header header;
    TRY(d0io_input_reach(bytes, NPY_MAX_START_BYTES));
    TRY(d0io_plain_source(&start, whole_input(bytes)));
    d0_status status = read_header(&header, start);
    d0io_source_free(&start);
    TRY(status);
    TRY(d0io_input_check_rest(bytes, header.data_offset, header.data_bytes));

    file->format = D0_FORMAT_NPY;
    file->state = bytes;
    file->open_member = open_member;
    return d0io_add_member(file, "");
}
