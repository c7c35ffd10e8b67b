/* What the steps of a product on one device share. */
#ifndef D0B_PRODUCT_H
#define D0B_PRODUCT_H

#include "backends.h"

/* A matrix's extents as it is stored. */
typedef struct stored {
    int64_t rows, columns;
} stored;

static inline stored stored_a(const d0_product *p)
{
    return p->flags & D0_TRANSPOSE_A ? (stored){p->k, p->m} : (stored){p->m, p->k};
}

static inline stored stored_b(const d0_product *p)
{
    return p->flags & D0_TRANSPOSE_B ? (stored){p->n, p->k} : (stored){p->k, p->n};
}

static inline stored stored_c(const d0_product *p)
{
    return (stored){p->m, p->n};
}

/* The elements from the first of the first matrix to the last of the last. No extent is 0. */
static inline int64_t span(const d0_piece_matrix *matrix, stored extents, int64_t batches)
{
    return (batches - 1) * matrix->batch_stride + (extents.rows - 1) * matrix->row_stride +
           extents.columns;
}

/* Each leaves out the first `count` along its axis. */

static inline void skip_m(d0_product *p, int64_t count)
{
    p->m -= count;
    p->a.offset += p->flags & D0_TRANSPOSE_A ? count : count * p->a.row_stride;
    p->c.offset += count * p->c.row_stride;
}

static inline void skip_n(d0_product *p, int64_t count)
{
    p->n -= count;
    p->b.offset += p->flags & D0_TRANSPOSE_B ? count * p->b.row_stride : count;
    p->c.offset += count;
    p->bias.offset += count;
}

static inline void skip_k(d0_product *p, int64_t count)
{
    p->k -= count;
    p->a.offset += p->flags & D0_TRANSPOSE_A ? count * p->a.row_stride : count;
    p->b.offset += p->flags & D0_TRANSPOSE_B ? count : count * p->b.row_stride;
}

static inline void skip_batches(d0_product *p, int64_t count)
{
    p->batches -= count;
    p->a.offset += count * p->a.batch_stride;
    p->b.offset += count * p->b.batch_stride;
    p->c.offset += count * p->c.batch_stride;
    p->bias.offset += count * p->bias.batch_stride;
}

static inline bool reads_factors(const d0_product *p)
{
    return p->k > 0 && p->alpha != 0;
}

static inline bool is_float(d0_type type)
{
    return type == D0_F32 || type == D0_F64;
}

/* `value` as arithmetic in `type` sees it. */
static inline double rounded(d0_type type, double value)
{
    return type == D0_F32 ? (double)(float)value : value;
}

/* c = beta * c + bias, without reading c if beta is 0. m, n and batches are above 0. */
d0_status d0b_scale(const d0_piece *piece, const d0_product *product);

/* For a code of OpenCL or CLBlast. Sets the message too, unless it is 0. */
d0_status d0b_driver_status(int code, int device, const char *call);

#endif
