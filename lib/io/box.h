/* Copying a box of elements between two layouts in memory. */
#ifndef D0IO_BOX_H
#define D0IO_BOX_H

#include "common.h"

/* Bytes from one element to the next along each axis. */
typedef struct strides {
    int64_t of[D0_MAX_RANK];
} strides;

/* Of a dense block whose axes are stored in `order`, the slowest first; NULL is row-major. */
strides d0io_strides(int rank, const int64_t *extent, const int *order, size_t element_bytes);

/* Whether both put each element of the box at the same offset. */
bool d0io_strides_agree(const d0_shape *box, const strides *a, const strides *b);

void d0io_copy_box(char *target, const strides *target_strides, const char *source,
                   const strides *source_strides, const d0_shape *box, size_t element_bytes);

void d0io_repeat(char *target, int64_t count, const void *value, size_t element_bytes);

#endif
