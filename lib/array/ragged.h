/* What the library's operations need to make and check ragged arrays. */
#ifndef D0I_ARRAY_RAGGED_H
#define D0I_ARRAY_RAGGED_H

#include "array/array.h"

#include <dim0/ragged.h>

/* `purpose` names the call or the argument, for the message. */
d0_status d0i_check_ragged(const d0_array *array, const char *purpose);
d0_status d0i_check_dense(const d0_array *array, const char *purpose);

/* From (rows, D0_RAGGED, ...), the shape of values with no entries yet. */
d0_status d0i_entries_shape(d0_shape *entries, d0_shape shape, d0_type type);

/* Both are ragged, and have as many rows. */
d0_status d0i_check_same_lengths(const view *a, const view *b);

/* Under plan_lock: all of a new storage for the `pattern`'s shape, index and rows, which is not
 * retained. It is cut between rows: where the pattern is, if that has values, and otherwise so as
 * to balance the entries. Rows are housed as far as the devices have room. The caller releases the
 * storage even after a failure. */
d0_status d0i_ragged_lay_out(view *made, d0_event *call, d0_type type, const view *pattern);

/* A call of its own that does so. `data` is all the values, or NULL for zeros. */
d0_status d0i_ragged_create(d0_array **array, d0_runtime *runtime, d0_type type,
                            const view *pattern, const void *data);

/* Under plan_lock: puts the bounds in one buffer beside the values on each device. Launches on a
 * few rows would otherwise leave a buffer each, and cut every later launch there. */
d0_status d0i_ragged_house_bounds(d0_event *call, const view *shown);

/* The pattern for all the rows of an index. */
static inline view pattern_of(row_index *index, d0_shape entries)
{
    entries.dims[0] = index->starts[index->rows];
    return (view){.shape = entries, .index = index, .indexed = {0, index->rows}};
}

#endif
