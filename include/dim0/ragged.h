/* Ragged arrays: rows of unequal length. docs/ragged.md says what other calls do with them.
 *
 * A ragged array is a split d0_array of the shape (rows, D0_RAGGED, ...). Each row is a list of
 * entries, whose shape is that of the axes after D0_RAGGED. Its values are all the entries, row
 * after row. Its lengths never change. */
#ifndef DIM0_RAGGED_H
#define DIM0_RAGGED_H

#include <dim0/array.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Stands for the extent of axis 1, as in D0_SHAPE(rows, D0_RAGGED, 32). */
enum { D0_RAGGED = INT32_MIN };

/* ---- New arrays. Lengths and offsets count entries. All host data is copied. ---- */

/* An array of zeros. There is a length for each row. */
D0_API d0_status d0_ragged_create(d0_array **array, d0_runtime *runtime, d0_type type,
                                  d0_shape shape, const int64_t *lengths);

/* `bytes` must be exactly the size of the values. */
D0_API d0_status d0_ragged_from_lengths(d0_array **array, d0_runtime *runtime, d0_type type,
                                        d0_shape shape, const int64_t *lengths, const void *values,
                                        size_t bytes);

/* Row i is the entries offsets[i] up to offsets[i + 1], so there is one more offset than rows. They
 * must lie within the `bytes` of `values`, but need not cover them. */
D0_API d0_status d0_ragged_from_offsets(d0_array **array, d0_runtime *runtime, d0_type type,
                                        d0_shape shape, const int64_t *offsets, const void *values,
                                        size_t bytes);

/* Row i is the lengths[i] entries at rows[i], which may be NULL if there are none. */
D0_API d0_status d0_ragged_from_pointers(d0_array **array, d0_runtime *runtime, d0_type type,
                                         d0_shape shape, const int64_t *lengths,
                                         const void *const *rows);

/* Zeros, with the lengths of `like` and on its devices. `shape` has as many rows, and any entry. */
D0_API d0_status d0_ragged_create_like(d0_array **array, d0_array *like, d0_type type,
                                       d0_shape shape);

/* ---- Views. They are new handles on the same values. ---- */

/* A dense array with a row for each entry. */
D0_API d0_status d0_ragged_values(d0_array **view, d0_array *array);

/* The reverse: the rows of a dense split array become the entries, by `rows` + 1 offsets as in
 * d0_ragged_from_offsets. */
D0_API d0_status d0_ragged_view(d0_array **view, d0_array *values, int64_t rows,
                                const int64_t *offsets);

/* The same, by the lengths of `like`, which has an entry for each row of `values`. */
D0_API d0_status d0_ragged_view_like(d0_array **view, d0_array *values, d0_array *like);

/* ---- Lengths. The host knows them, so these wait for nothing. ---- */

D0_API bool d0_array_is_ragged(const d0_array *array);

/* The sum of the lengths, and the greatest or 0. Both are -1 unless the array is ragged. */
D0_API int64_t d0_ragged_entries(const d0_array *array);
D0_API int64_t d0_ragged_longest(const d0_array *array);

/* `bytes` must be exactly the size of a length for each row, or of one more offset. The offsets
 * start at 0. */
D0_API d0_status d0_ragged_read_lengths(const d0_array *array, int64_t *lengths, size_t bytes);
D0_API d0_status d0_ragged_read_offsets(const d0_array *array, int64_t *offsets, size_t bytes);

/* ---- Padded form. It is a dense array of the shape (rows, width, ...), and a bool mask of the
 * shape (rows, width) that is set where there is an entry. ---- */

/* Makes both, or no mask if `mask` is NULL. `width` is at least the longest length. `fill` points
 * to one element of the array's type, or is NULL for 0. Returns at once. */
D0_API d0_status d0_ragged_to_padded(d0_array **padded, d0_array **mask, d0_array *array,
                                     int64_t width, const void *fill);

/* A new array of the entries whose mask is set, wherever in their rows they stand. Waits for the
 * mask. */
D0_API d0_status d0_ragged_from_padded(d0_array **array, d0_array *padded, d0_array *mask);

/* Overwrites each row of `target` with the first entries of that row of `padded`. Returns at once.
 */
D0_API d0_status d0_ragged_copy_padded(d0_array *target, d0_array *padded);

#ifdef __cplusplus
}
#endif

#endif
