#include "layout.h"

#include <string.h>

/* Axes of extent 1 make no difference to the order of the values. */
static d0_shape squeezed(d0_shape shape)
{
    d0_shape result = {.rank = 0};
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] != 1)
            result.dims[result.rank++] = shape.dims[axis];
    return result;
}

static bool needs_transpose(const npy_header *header)
{
    return header->fortran_order && squeezed(header->shape).rank > 1;
}

bool npy_layout_is_native(const npy_header *header)
{
    return header->data_bytes == 0 || (!header->swapped && !needs_transpose(header));
}

/* Constant sizes let the compiler turn each memcpy into one move. */
static void copy_element(char *target, const char *source, size_t size)
{
    if (size == 8)
        memcpy(target, source, 8);
    else if (size == 4)
        memcpy(target, source, 4);
    else if (size == 2)
        memcpy(target, source, 2);
    else
        *target = *source;
}

/* A matrix whose columns are contiguous in the source, and whose rows are so in the target. */
typedef struct plane {
    size_t rows, columns;
    size_t target_row_bytes, source_column_bytes;
    size_t element_bytes;
} plane;

/* Goes by strips of a few columns, so that both sides use whole cache lines. */
static void transpose_plane(char *target, const char *source, plane p)
{
    enum { STRIP = 32 };
    for (size_t first = 0; first < p.columns; first += STRIP) {
        size_t end = first + STRIP < p.columns ? first + STRIP : p.columns;
        for (size_t row = 0; row < p.rows; row++)
            for (size_t column = first; column < end; column++)
                copy_element(target + row * p.target_row_bytes + column * p.element_bytes,
                             source + column * p.source_column_bytes + row * p.element_bytes,
                             p.element_bytes);
    }
}

/* The first and last axes form a plane for each index of the axes between them. */
static void transpose(char *target, const char *source, const npy_header *header)
{
    d0_shape shape = squeezed(header->shape);
    plane p = {.rows = (size_t)shape.dims[0],
               .columns = (size_t)shape.dims[shape.rank - 1],
               .element_bytes = d0_type_size(header->type)};
    p.target_row_bytes = header->data_bytes / p.rows;
    p.source_column_bytes = header->data_bytes / p.columns;

    size_t planes = p.target_row_bytes / p.element_bytes / p.columns;
    for (size_t in_target = 0; in_target < planes; in_target++) {
        size_t in_source = 0, rest = in_target;
        for (int axis = shape.rank - 2; axis > 0; axis--) {
            size_t extent = (size_t)shape.dims[axis];
            in_source = in_source * extent + rest % extent;
            rest /= extent;
        }
        transpose_plane(target + in_target * p.columns * p.element_bytes,
                        source + in_source * p.rows * p.element_bytes, p);
    }
}

static void swap_bytes(char *values, size_t bytes, size_t size)
{
    for (char *element = values; element < values + bytes; element += size) {
        for (char *low = element, *high = element + size - 1; low < high; low++, high--) {
            char kept = *low;
            *low = *high;
            *high = kept;
        }
    }
}

void npy_layout_convert(void *target, const void *stored, const npy_header *header)
{
    if (header->data_bytes == 0)
        return;
    if (needs_transpose(header))
        transpose(target, stored, header);
    else
        memcpy(target, stored, header->data_bytes);
    if (header->swapped)
        swap_bytes(target, header->data_bytes, d0_type_size(header->type));
}
