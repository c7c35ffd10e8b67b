/* The two ways to multiply on a device. Each gets a product that has been checked, with m, n, k and
 * batches above 0 and alpha not 0. Its m_grain and k_grain are 0, since those grains come as
 * batches. If batch_grain is above 0, a matrix's bits must depend on m, n, k, the flags, the
 * scalars and the model of device alone: not on the batches, offsets, strides, cores or memory. */
#ifndef D0B_BACKENDS_H
#define D0B_BACKENDS_H

#include "addon.h"

#include <dim0/blas_pieces.h>

/* Enough for any product of that type with these extents or smaller ones, and any flags. */
int64_t d0b_cpu_workspace_elements(const d0_product *largest);

d0_status d0b_cpu_gemm(const d0_piece *piece, const d0_product *product, piece_array workspace);

#endif
