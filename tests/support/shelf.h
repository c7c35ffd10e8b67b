/* A backing in host memory that counts what passes, and can be made to fail. */
#ifndef TESTS_SHELF_H
#define TESTS_SHELF_H

#include "tally.h"

#include <dim0/extend.h>

/* Its counts may be read while no work is under way. */
typedef struct shelf {
    char *values;
    size_t row_bytes;
    int64_t rows_read, rows_written, calls;
    int64_t grain, calls_off_grain; /* that start inside a grain */
    int64_t unreadable_row,
        unwritable_row; /* fail with D0_ERR_IO, and "cannot read" or "cannot write" */
    tally *gate;        /* if set, reading waits until it is raised */
} shelf;

/* Over the caller's values. */
shelf shelf_of(void *values, d0_type type, d0_shape shape);

/* With a source and a sink. */
d0_backing backing_of(shelf *store, uint32_t flags);

d0_array *backed_array(d0_runtime *runtime, d0_type type, d0_shape shape, d0_backing backing);

#endif
