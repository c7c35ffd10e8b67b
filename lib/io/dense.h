/* Members whose values lie one after the other in a source, in C or in Fortran order. */
#ifndef D0IO_DENSE_H
#define D0IO_DENSE_H

#include "reader.h"
#include "source.h"

typedef struct dense_values {
    source *bytes;
    int64_t offset; /* of the first value */
    element element;
    d0_shape shape;
    bool fortran_order;
    pool *pool;
} dense_values;

/* Fills in all of the member, which takes over the source even if this fails. */
d0_status d0io_dense_open(member *opened, dense_values values);

/* Loads `count` values as they follow each other in the source, starting with value `first`. */
d0_status d0io_dense_read(const dense_values *values, int64_t first, int64_t count, void *data);

/* The rest of d0io_dense_open, for values that need transposing. */
d0_status d0io_fortran_open(member *opened, dense_values values);

#endif
