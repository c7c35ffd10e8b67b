/* Sources and sinks: arrays whose rows your own functions give and take. Rows pass in windows of a
 * few MiB. A runtime calls its sources and sinks one at a time, on one library thread.
 *
 * Those functions are steps of the work itself. They may call d0_error_set and the getters that
 * return no status; calls that queue or wait for work are refused there with D0_ERR_STATE. A status
 * other than D0_OK fails the work, with the message from d0_error_set. */
#ifndef DIM0_BACKING_H
#define DIM0_BACKING_H

#include <dim0/array.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A source fills `data` with those rows, packed, and a sink takes them from there. It is valid
 * during the call. */
typedef d0_status (*d0_source_fn)(void *context, int64_t first_row, int64_t rows, void *data);
typedef d0_status (*d0_sink_fn)(void *context, int64_t first_row, int64_t rows, const void *data);

/* The flags of d0_backing. */
enum {
    D0_STREAM_ONLY = 1,  /* a split array keeps no rows on devices, even if they would fit */
    D0_STARTS_EMPTY = 2, /* the array starts as zeros, which the sink has yet to be given */
};

/* Where an array's rows lie when they are not on a device. Start it with D0_INIT(d0_backing). Both
 * functions get ranges in any order, and perhaps more than once. */
typedef struct d0_backing {
    size_t size;
    d0_source_fn source;   /* if NULL, the array starts empty, and can only be written */
    d0_sink_fn sink;       /* if NULL, rows that are written stay with dim0 */
    d0_release_fn release; /* may be NULL; for when `context` is no longer needed */
    void *context;
    int64_t grain;  /* where memory allows, windows are cut at multiples of so many rows */
    uint32_t flags; /* D0_STREAM_ONLY | D0_STARTS_EMPTY */
} d0_backing;

/* An array of any size over a backing. Rows that have been written go to the sink when the devices
 * have no room for them, and at d0_array_flush; freeing the array drops those that have not.
 * `backing` is copied. Its `release` is called on the callback thread, unless this call fails. */
D0_API d0_status d0_array_from_backing(d0_array **array, d0_runtime *runtime, d0_type type,
                                       d0_shape shape, d0_placement placement,
                                       const d0_backing *backing);

/* Short for a backing with a source alone. */
D0_API d0_status d0_array_from_source(d0_array **array, d0_runtime *runtime, d0_type type,
                                      d0_shape shape, d0_placement placement, d0_source_fn source,
                                      d0_release_fn release, void *context);

/* The grain of the array's backing; 0 if there is none, or if a view starts within one. */
D0_API int64_t d0_array_backing_grain(const d0_array *array);

/* Hands the rows to `sink` in order, as they become ready, and stops at the first failure. Returns
 * at once; `context` is in use until *event, which the caller frees, is done. */
D0_API d0_status d0_array_to_sink(d0_event **event, d0_array *array, d0_sink_fn sink,
                                  void *context);

#ifdef __cplusplus
}
#endif

#endif
