/* libdim0-blas for host functions: matrix products on one device's buffers. */
#ifndef DIM0_BLAS_PIECES_H
#define DIM0_BLAS_PIECES_H

#include <dim0/blas.h>
#include <dim0/extend.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Row-major matrices in a buffer. All counts are in elements. */
typedef struct d0_piece_matrix {
    cl_mem buffer;
    int64_t offset;
    int64_t row_stride;   /* as stored, before any transposition */
    int64_t batch_stride; /* from one matrix to the next; 0 if one serves all */
} d0_piece_matrix;

enum { D0_TRANSPOSE_A = 1, D0_TRANSPOSE_B = 2 };

/* c = alpha * op(a) * op(b) + beta * c + bias, where op(a) is m by k and op(b) is k by n. Any
 * extent may be 0. Start it with D0_INIT(d0_product). */
typedef struct d0_product {
    size_t size;
    d0_type type;
    uint32_t flags; /* D0_TRANSPOSE_A | D0_TRANSPOSE_B */
    int64_t m, n, k;
    int64_t batches; /* 0 counts as 1 */
    double alpha, beta;
    d0_piece_matrix a, b, c;
    d0_piece_matrix bias; /* one row of n, for every row of c; none if its buffer is NULL */

    /* At most one of these is above 0. The axis is then cut into grains, of which the last may be
     * short, and a grain's bits depend on its extents, the flags and the model of device alone.
     * Grains of k are not added up: each gives a c of its own, c.batch_stride after the last.
     * Grains of m or k go with one batch only. */
    int64_t m_grain, k_grain, batch_grain;
} d0_product;

/* The scratch that d0_piece_gemm needs among a launch's arguments, for this product and for any
 * that differs from it only by smaller extents or by its flags. The buffers are not looked at. */
D0_API d0_status d0_gemm_workspace(d0_arg *workspace, d0_runtime *runtime,
                                   const d0_product *largest);

/* Enqueues the product on the piece's queue: by dim0's own kernels in the CPU shape, and by CLBlast
 * in the GPU shape. */
D0_API d0_status d0_piece_gemm(const d0_piece *piece, const d0_product *product);

#ifdef __cplusplus
}
#endif

#endif
