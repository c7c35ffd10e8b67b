/* Writes an array as a .npy file, a window of rows at a time, while the devices compute it. */
#include "header.h"
#include "npy.h"

#include <dim0/extend.h>

typedef struct row_writer {
    output_file *output;
    size_t row_bytes;
} row_writer;

static d0_status write_rows(void *context, int64_t first_row, int64_t rows, const void *data)
{
    (void)first_row;
    const row_writer *writer = context;
    return output_write(writer->output, data, (size_t)rows * writer->row_bytes);
}

d0_status npy_save(output_file *output, d0_array *array)
{
    d0_shape shape = d0_array_shape(array);
    row_writer writer = {output, d0_type_size(d0_array_type(array))};
    for (int axis = 1; axis < shape.rank; axis++)
        writer.row_bytes *= (size_t)shape.dims[axis];

    char header[NPY_MAX_WRITTEN_BYTES];
    size_t header_bytes = npy_format_header(header, d0_array_type(array), shape);
    d0_event *written = NULL;
    d0_status status = output_write(output, header, header_bytes);
    if (!status)
        status = d0_array_to_sink(&written, array, write_rows, &writer);
    if (!status)
        status = d0_event_wait(written, D0_FOREVER);
    d0_event_free(&written);
    return status;
}
