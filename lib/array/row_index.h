/* Where the rows of ragged arrays start among their entries. It never changes, so arrays of the
 * same lengths share one. */
#ifndef D0I_ARRAY_ROW_INDEX_H
#define D0I_ARRAY_ROW_INDEX_H

#include "base/error.h"

typedef struct row_index {
    atomic_int references;
    /* For kernels: each row's first entry and its length, as int64 of the shape (rows, 2). It is
     * cut with a launch's rows like any input, and every rank holds all of it. */
    d0_array *bounds;
    int64_t rows;
    int64_t starts[]; /* 0 first, and the number of entries last */
} row_index;

/* Both check what they are given. */
d0_status d0i_index_from_lengths(row_index **created, d0_runtime *runtime, int64_t rows,
                                 const int64_t *lengths);
d0_status d0i_index_from_offsets(row_index **created, d0_runtime *runtime, int64_t rows,
                                 const int64_t *offsets, int64_t entries_given);

/* Both accept NULL. */
row_index *d0i_index_retain(row_index *self);
void d0i_index_release(row_index *self);

#endif
