/* OpenCL work and objects of your own. No other header of the core needs OpenCL's.
 *
 * A host function is a step of the work itself, under the rules that backing.h gives for those. */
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

/* ---- Host functions. They enqueue OpenCL work on each piece of a launch. ---- */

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

/* The queue of a device's kernels, and from that its context. Valid until the runtime closes;
 * the caller gets no reference to release. */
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

#ifdef __cplusplus
}
#endif

#endif
