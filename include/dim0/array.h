/* Arrays: a type, a shape and a placement over a runtime's devices. Host data is row-major. */
#ifndef DIM0_ARRAY_H
#define DIM0_ARRAY_H

#include <dim0/base.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum d0_placement {
    D0_SPLIT = 1,  /* cut along dimension 0, by the devices' weights; rank 0 is shared anyway */
    D0_SHARED = 2, /* whole on every device that uses it; must fit one buffer there */
} d0_placement;

/* An array of zeros. */
D0_API d0_status d0_array_create(d0_array **array, d0_runtime *runtime, d0_type type,
                                 d0_shape shape, d0_placement placement);

/* A split array of zeros that is cut between devices at multiples of `grain` rows, so that launches
 * with that d0_grain move none of them. */
D0_API d0_status d0_array_create_in_grains(d0_array **array, d0_runtime *runtime, d0_type type,
                                           d0_shape shape, int64_t grain);

/* A copy of `data`, which holds the values of the whole shape. */
D0_API d0_status d0_array_from_host(d0_array **array, d0_runtime *runtime, d0_type type,
                                    d0_shape shape, d0_placement placement, const void *data);

/* The values live on until the last view of them is freed too. */
D0_API void d0_array_free(d0_array **array);

/* These wait for nothing. The bytes are those of the whole array, or view, on all ranks. */
D0_API d0_type d0_array_type(const d0_array *array);
D0_API d0_shape d0_array_shape(const d0_array *array);
D0_API d0_placement d0_array_placement(const d0_array *array);
D0_API uint64_t d0_array_bytes(const d0_array *array);
D0_API d0_runtime *d0_array_runtime(const d0_array *array);

/* How many of the array's rows belong to a device of its runtime: all, if it is shared. */
D0_API d0_status d0_array_rows_held(int64_t *rows, d0_array *array, int device);

/* ---- Reading and writing. `bytes` must be exactly the size of what is asked for. ---- */

/* Gathers the whole array. Waits for the work that writes it, and returns that work's failure. */
D0_API d0_status d0_array_read(d0_array *array, void *data, size_t bytes);
D0_API d0_status d0_array_read_rows(d0_array *array, int64_t first_row, int64_t rows, void *data,
                                    size_t bytes);

/* Queues the read, and returns. `data` is in use until *event, which the caller frees, is done. */
D0_API d0_status d0_array_start_read(d0_event **event, d0_array *array, void *data, size_t bytes);

/* Takes effect after earlier launches and before later ones. */
D0_API d0_status d0_array_write(d0_array *array, const void *data, size_t bytes);
D0_API d0_status d0_array_write_rows(d0_array *array, int64_t first_row, int64_t rows,
                                     const void *data, size_t bytes);

/* Waits for the work that writes the array, and returns its failure or D0_ERR_TIMEOUT. */
D0_API d0_status d0_array_wait(d0_array *array, double timeout_seconds);

/* ---- Views. They are new handles on the same values. ---- */

/* Row 0 of the view is the array's `first_row`. The caller frees a view as any other array. */
D0_API d0_status d0_array_view_rows(d0_array **view, d0_array *array, int64_t first_row,
                                    int64_t rows);

/* `shape` must keep dimension 0 and the number of elements in a row. */
D0_API d0_status d0_array_reshape(d0_array **view, d0_array *array, d0_shape shape);

/* ---- Operations. Like launches, they return at once. ---- */

/* Sets every element to `value`, which points to one of the array's type. */
D0_API d0_status d0_array_fill(d0_array *array, const void *value);

typedef enum d0_distribution {
    D0_UNIFORM = 1, /* floats in [0, 1); integers and bool over all their values */
    D0_NORMAL = 2,  /* floats of mean 0 and variance 1 */
} d0_distribution;

/* The values depend on the seed, the stream and each element's row and place in it, alone. */
D0_API d0_status d0_array_random(d0_array *array, d0_distribution distribution, uint64_t seed,
                                 uint32_t stream);

/* Types and shapes must be equal; placements may differ, and the two may overlap. Between the
 * runtimes of tasks and their parent, it waits. */
D0_API d0_status d0_array_copy(d0_array *target, d0_array *source);

/* A new array of the same values in the given placement; a split follows the current weights. */
D0_API d0_status d0_array_place(d0_array **result, d0_array *array, d0_placement placement);

/* A new array, converted as C does, except that floats saturate to integers, with NaN as 0. */
D0_API d0_status d0_array_cast(d0_array **result, d0_array *array, d0_type type);

/* A new split array whose row i is row indices[i] of `array`. Indices may repeat; negative ones
 * count from the end. */
D0_API d0_status d0_array_take(d0_array **result, d0_array *array, const int64_t *indices,
                               int64_t count);

/* ---- Borrowed host memory ---- */

/* What dim0, or the host, may do with memory. */
typedef enum d0_access {
    D0_READ = 1,
    D0_WRITE = 2, /* every element is overwritten; the old values are not needed */
    D0_READ_WRITE = 3,
} d0_access;

/* An array over the caller's memory. A device that shares host memory computes on it in place;
 * other devices get copies, as does a range that is misaligned, overlaps another borrow or is
 * needed on several devices.
 *
 * `access` says what dim0 may do: with D0_READ, work that would write the array is refused; with
 * D0_READ_WRITE, the memory holds the final values when the borrow ends. Until then the host
 * touches it only between d0_array_acquire and d0_array_release.
 *
 * The borrow ends once the array and its views are freed and their work is done; `release` is then
 * called on the callback thread. If it is NULL, the last d0_array_free waits for the end instead.
 * If this call fails, `release` is not called. */
D0_API d0_status d0_array_borrow(d0_array **array, d0_runtime *runtime, d0_type type,
                                 d0_shape shape, d0_placement placement, void *data,
                                 d0_access access, d0_release_fn release, void *context);

/* Waits until the host may use a borrowed array's rows as `access` says. Until the release, other
 * work on the array or any view of it is refused with D0_ERR_STATE. */
D0_API d0_status d0_array_acquire(d0_array *array, d0_access access);
D0_API d0_status d0_array_release(d0_array *array);

/* Waits until borrowed host memory has the array's values, which the host may then read until other
 * work writes the array. For an array over a backing (backing.h), it is the sink that gets the rows
 * which it lacks. Returns the failure of the sink, or of any work that was to write those rows. */
D0_API d0_status d0_array_flush(d0_array *array);

#ifdef __cplusplus
}
#endif

#endif
