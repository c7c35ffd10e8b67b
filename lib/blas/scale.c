/* The part of a product that needs neither a nor b. */
#include "product.h"

#include <stdio.h>

extern const char d0b_cl_blas_scale[];

enum { CPU_RUN = 16 * KIB, GPU_GROUP = 128, MOST_A_LAUNCH = 1024 * MIB };

static d0_status enqueue(const d0_piece *piece, const d0_product *p)
{
    const bool is_gpu = piece->kernel_shape == D0_KERNEL_SHAPE_GPU;
    const int run = is_gpu ? 1 : CPU_RUN;
    char definitions[64];
    (void)snprintf(definitions, sizeof definitions, "#define REAL %s\n#define RUN %d",
                   p->type == D0_F32 ? "float" : "double", run);
    const d0_piece_kernel kernel = {sizeof kernel, d0b_cl_blas_scale, definitions, "scale_matrices",
                                    is_gpu ? GPU_GROUP : 1};
    const float narrow_beta = (float)p->beta;
    const d0_piece_value beta = {p->type == D0_F32 ? (const void *)&narrow_beta : &p->beta,
                                 d0_type_size(p->type)};
    const cl_int has_bias = p->bias.buffer != NULL;
    const d0_piece_matrix bias = has_bias ? p->bias : p->c;
    const int64_t count = p->batches * p->m * p->n;
    return d0_piece_enqueue(piece, &kernel, divide_up(count, run * kernel.group_size),
                            PIECE_VALUES(VALUE(p->c.buffer), VALUE(p->c.offset),
                                         VALUE(p->c.row_stride), VALUE(p->c.batch_stride),
                                         VALUE(bias.buffer), VALUE(bias.offset),
                                         VALUE(bias.batch_stride), VALUE(has_bias), beta,
                                         VALUE(p->m), VALUE(p->n), VALUE(count)));
}

d0_status d0b_scale(const d0_piece *piece, const d0_product *product)
{
    if (product->beta == 1 && !product->bias.buffer)
        return D0_OK;
    if (product->batches * product->m * product->n <= MOST_A_LAUNCH)
        return enqueue(piece, product);
    d0_product first = *product, rest = *product;
    if (product->batches > 1)
        skip_batches(&rest, first.batches /= 2);
    else if (product->m > 1)
        skip_m(&rest, first.m /= 2);
    else
        skip_n(&rest, first.n /= 2);
    TRY(d0b_scale(piece, &first));
    return d0b_scale(piece, &rest);
}
