/* Existing OpenCL C: an unchanged __kernel, which d0_launch runs on each piece of the rows.
 *
 * Its arguments go by position: the arrays, scalars, scratch and placeholders of the launch, in
 * their order. A d0_in, d0_out or d0_inout points at the piece's first row, and global ids start
 * at 0 in each piece. For a d0_reduced the kernel writes one value a row, or over D0_AXIS_0 one
 * row of the result's shape, and dim0 reduces those. */
#ifndef DIM0_RAW_H
#define DIM0_RAW_H

#include <dim0/kernel.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The kernel `name` of `source`. `options`, which may be NULL, take the place of those for dim0's
 * own code. */
D0_API d0_status d0_kernel_raw(d0_kernel **kernel, d0_runtime *runtime, const char *source,
                               const char *name, const char *options);

/* Placeholders for an integer parameter of `type`: the piece's number of rows, and the global
 * index of its first, each times `factor`, such as the elements in a row. */
D0_API d0_arg d0_piece_rows(d0_type type, int64_t factor);
D0_API d0_arg d0_piece_first_row(d0_type type, int64_t factor);

/* The step of d0_seed, and of a loop. */
D0_API d0_arg d0_step_number(d0_type type);

/* For a parameter that is a vector or a struct. The launch copies the bytes. */
D0_API d0_arg d0_bytes(const void *value, size_t bytes);

/* For a __local parameter. */
D0_API d0_arg d0_local(size_t bytes);

/* For host functions too: pieces start at multiples of `rows`. The last grain may be
 * short. */
D0_API d0_arg d0_grain(int64_t rows);

/* The global size, of rank 1 to 3. On `row_axis` it counts for each row, or for each d0_grain if
 * that is given. Without this, there is one work-item a row. */
D0_API d0_arg d0_work_items(d0_shape items, int row_axis);

/* The local size. Without this, it is the one that the kernel requires, or else any that divides
 * the global size. A kernel that is given d0_piece_rows is taken to stop after those rows, so its
 * global size is rounded up to whole groups on the axis of the rows; any other gets pieces of whole
 * groups. */
D0_API d0_arg d0_work_group(d0_shape items);

#ifdef __cplusplus
}
#endif

#endif
