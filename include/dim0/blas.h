/* libdim0-blas: linear algebra on float32 and float64 arrays, over all devices. The calls are
 * launches: they return at once, and a loop can record them. */
#ifndef DIM0_BLAS_H
#define DIM0_BLAS_H

#include <dim0/dim0.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Start it with D0_INIT(d0_blas_options). */
typedef struct d0_blas_options {
    size_t size;
    /* Above 0, the reproducible mode: dimension 0 goes in grains of so many rows, and on like
     * devices the bits do not depend on the split. */
    int64_t grain;
    bool transpose_a, transpose_b;
    char reserved[6]; /* 0 */
} d0_blas_options;

/* c = alpha * op(a) * op(b) + beta * c, for matrices of one type. With beta = 0, c is not read;
 * with alpha = 0, neither are a and b. If they overlap c, they are read as they were. `options`
 * may be NULL.
 *
 * Without transpose_a, the rows of a and c are shared out, and each device sees all of b. With
 * transpose_a alone, the rows of a and b are, and the devices' products are added up; with both, b
 * is seen whole again. */
D0_API d0_status d0_gemm(d0_array *c, double alpha, d0_array *a, d0_array *b, double beta,
                         const d0_blas_options *options);

/* y = alpha * op(a) * x + beta * y, likewise, for vectors x and y. */
D0_API d0_status d0_gemv(d0_array *y, double alpha, d0_array *a, d0_array *x, double beta,
                         const d0_blas_options *options);

/* c[i] = alpha * op(a[i]) * op(b[i]) + beta * c[i] for arrays of rank 3, shared out along i. If a
 * or b is a matrix instead, it serves every i. */
D0_API d0_status d0_gemm_batched(d0_array *c, double alpha, d0_array *a, d0_array *b, double beta,
                                 const d0_blas_options *options);

/* ---- On all elements of arrays of one shape. Their bits never depend on the split. ---- */

/* Each gives a new shared array of rank 0. The norm is Euclidean, and neither overflows nor
 * underflows unless the result does. */
D0_API d0_status d0_dot(d0_array **result, d0_array *x, d0_array *y);
D0_API d0_status d0_norm(d0_array **result, d0_array *x);

/* y += alpha * x. With alpha = 0, x is not read. */
D0_API d0_status d0_axpy(d0_array *y, double alpha, d0_array *x);

#ifdef __cplusplus
}
#endif

#endif
