/* Adding to the core: OpenCL work and objects of your own, row sources and sinks, and ranks.
 *
 * The functions that are handed in here are steps of the work itself. They may call d0_error_set
 * and the getters that return no status; calls that queue or wait for work are refused there with
 * D0_ERR_STATE. A status other than D0_OK fails the work, with the message from d0_error_set. */
#ifndef DIM0_EXTEND_H
#define DIM0_EXTEND_H

#include <dim0/dim0.h>

#ifndef CL_TARGET_OPENCL_VERSION
#define CL_TARGET_OPENCL_VERSION 120
#endif
#include <CL/cl.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Host functions: OpenCL work on each piece of a launch ---- */

/* Some consecutive rows of a launch, on one device. Valid during the call that it is passed to. */
typedef struct d0_piece {
    size_t size;
    int device; /* in the runtime */
    cl_device_id device_id;
    cl_context context;
    cl_command_queue queue; /* in order */
    int64_t first_row;      /* global */
    int64_t rows;           /* at least 1 */
    int64_t step;           /* as d0_step in a kernel */
    d0_runtime *runtime;
    d0_kernel_shape kernel_shape; /* the device's */
} d0_piece;

/* Where the named argument lies, with the offset in elements: the piece's first row of a d0_in,
 * d0_out or d0_inout; the start of a d0_shared, d0_table or d0_scratch; the first partial of a
 * d0_reduced. The buffer is NULL if that takes no bytes. */
D0_API d0_status d0_piece_buffer(cl_mem *buffer, size_t *offset, const d0_piece *piece,
                                 const char *name);

/* Where the rows of a ragged argument lie: two int64 for each of the piece's rows, its start and
 * its length in entries. The first row's start is that of the entry which d0_piece_buffer gives. */
D0_API d0_status d0_piece_bounds(cl_mem *buffer, size_t *offset, const d0_piece *piece,
                                 const char *name);

/* Copies out a scalar argument; `bytes` must be its size. */
D0_API d0_status d0_piece_scalar(void *value, size_t bytes, const d0_piece *piece,
                                 const char *name);

/* Enqueues the piece's work on piece->queue and returns, without flushing or waiting. It runs on
 * the thread that submits to that queue, so devices call it at the same time. It must do the same
 * each time that it is called with the same piece, since a loop calls it at every step. */
typedef d0_status (*d0_piece_fn)(void *context, const d0_piece *piece);

/* Launches `function` as a kernel is launched: the arguments declare what it reads and writes.
 * `release`, which may be NULL, is called on the callback thread once `context` is no longer
 * needed, unless this call fails.
 *
 * For a d0_reduced argument (D0_AXIS_0; a type that is the result's own; not mean, argmin or
 * argmax) the function writes partials, each of the result's shape, which dim0 joins in its tree.
 * With d0_grain that is one partial a grain, one after the other, and the result's bits do not
 * depend on the split. Without, it is one for the piece. */
D0_API d0_status d0_launch_function(d0_runtime *runtime, d0_piece_fn function,
                                    d0_release_fn release, void *context, d0_args args);

/* Host functions and raw kernels only: pieces start at multiples of `rows`. The last grain may be
 * short. */
D0_API d0_arg d0_grain(int64_t rows);

/* A split array of zeros that is cut between devices at multiples of `grain` rows, so that launches
 * with that d0_grain move none of them. */
D0_API d0_status d0_array_create_in_grains(d0_array **array, d0_runtime *runtime, d0_type type,
                                           d0_shape shape, int64_t grain);

/* A host function's own kernel, written as docs/extending.md says. Start it with
 * D0_INIT(d0_piece_kernel). */
typedef struct d0_piece_kernel {
    size_t size;
    const char *source;
    const char *definitions; /* text that goes before the source; may be NULL */
    const char *name;
    int64_t group_size; /* work-items in a group: D0_GROUP in the source */
} d0_piece_kernel;

/* A kernel's argument, as clSetKernelArg takes it. */
typedef struct d0_piece_value {
    const void *data;
    size_t bytes;
} d0_piece_value;

/* Enqueues `groups` work-groups, or nothing for 0. The first use on a device builds the program or
 * takes it from the disk cache; it is then known by its text, until the runtime closes. */
D0_API d0_status d0_piece_enqueue(const d0_piece *piece, const d0_piece_kernel *kernel,
                                  int64_t groups, const d0_piece_value *values, size_t count);

/* Memory that a library keeps for a runtime: the same `bytes` for each call with the same `key`,
 * which is the address of something of the library's own. They start as zeros. `release`, which may
 * be NULL, gets them at the close, after all work and handles have gone and before the contexts do.
 * A host function may call this too. */
D0_API d0_status d0_runtime_attachment(void **kept, d0_runtime *runtime, const void *key,
                                       size_t bytes, d0_release_fn release);

/* ---- The application's own queues and buffers ---- */

/* A runtime with a device for each in-order queue, in the queue's context; `devices` among the
 * options is not used. Kernels go to that queue, and large transfers to a second one. dim0 takes
 * its own references, and the application may go on using the queues for other buffers. */
D0_API d0_status d0_runtime_from_queues(d0_runtime **runtime, const cl_command_queue *queues,
                                        int count, const d0_options *options);

/* The queue of a device's kernels, and from that its context. Valid until the runtime closes. */
D0_API d0_status d0_runtime_queue(cl_command_queue *queue, d0_runtime *runtime, int device);

/* Some consecutive rows in a buffer of a device's context. */
typedef struct d0_buffer_rows {
    int device; /* in the runtime */
    cl_mem buffer;
    size_t offset; /* in elements */
    int64_t rows;
} d0_buffer_rows;

/* An array over the application's buffers, which the devices compute on in place. The parts hold
 * all rows, in order; a shared array has one. It is a borrow as d0_array_borrow makes: the buffers
 * have the array's values after d0_array_acquire, and once the borrow has ended. Commands that are
 * on the device's queue by this call, or by d0_array_release, come before dim0's. */
D0_API d0_status d0_array_borrow_buffers(d0_array **array, d0_runtime *runtime, d0_type type,
                                         d0_shape shape, d0_placement placement,
                                         const d0_buffer_rows *parts, int count, d0_access access,
                                         d0_release_fn release, void *context);

/* ---- Sources and sinks. Rows pass in windows of a few MiB. A runtime calls its sources and sinks
 * one at a time, on one library thread. ---- */

typedef d0_status (*d0_source_fn)(void *context, int64_t first_row, int64_t rows, void *data);
typedef d0_status (*d0_sink_fn)(void *context, int64_t first_row, int64_t rows, const void *data);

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
    d0_release_fn release; /* as for d0_launch_function */
    void *context;
    int64_t grain;  /* where memory allows, windows are cut at multiples of so many rows */
    uint32_t flags; /* D0_STREAM_ONLY | D0_STARTS_EMPTY */
} d0_backing;

/* An array of any size over a backing. Rows that have been written go to the sink when the devices
 * have no room for them, and at d0_array_flush; freeing the array drops those that have not. */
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

/* ---- A transport of your own between ranks, which ranks.h describes ---- */

/* What passes between this rank and one peer. Either size may be 0. */
typedef struct d0_parcel {
    const void *send;
    size_t send_bytes;
    void *receive;
    size_t receive_bytes;
} d0_parcel;

/* Start it with D0_INIT(d0_transport). It is copied. */
typedef struct d0_transport {
    size_t size;
    int rank;
    int rank_count;
    /* An all-to-all exchange, with a parcel for each rank; this rank's own is empty. Returns once
     * all are sent and received. It is called in the same order on every rank: by the thread that
     * opens the runtime, and from then on by one library thread. */
    d0_status (*exchange)(void *context, const d0_parcel *parcels);
    d0_release_fn release; /* may be NULL; d0_runtime_close calls it, and a failed open does not */
    void *context;
    /* Ranks with the same number here share out their machine's devices. 0 shares nothing. */
    uint64_t machine;
} d0_transport;

#ifdef __cplusplus
}
#endif

#endif
