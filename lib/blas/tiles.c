#include "tiles.h"

typedef enum axis { NO_AXIS, AXIS_M, AXIS_N, AXIS_K, AXIS_BATCHES } axis;

static int64_t round_up(int64_t value, int64_t unit)
{
    return divide_up(value, unit) * unit;
}

static axis longest_axis(const d0_product *p)
{
    return p->k > larger(p->m, p->n) ? AXIS_K : p->n > p->m ? AXIS_N : AXIS_M;
}

static axis axis_of_wide_span(const d0_product *p, int64_t batches, int64_t limit)
{
    if (span(&p->a, stored_a(p), batches) > limit)
        return p->flags & D0_TRANSPOSE_A ? AXIS_K : AXIS_M;
    if (span(&p->b, stored_b(p), batches) > limit)
        return p->flags & D0_TRANSPOSE_B ? AXIS_N : AXIS_K;
    return span(&p->c, stored_c(p), batches) > limit ? AXIS_M : NO_AXIS;
}

static axis axis_to_cut(const d0_product *p, const tile_limits *most)
{
    if (larger(p->k, larger(p->m, p->n)) > most->extent)
        return longest_axis(p);
    const int64_t m = round_up(p->m, most->unit), n = round_up(p->n, most->unit),
                  k = round_up(p->k, most->unit);
    if (m * n * k > most->work || m * k + k * n + m * n > most->elements)
        return longest_axis(p);
    const axis wide = axis_of_wide_span(p, 1, most->span);
    if (wide)
        return wide;
    const bool too_many = p->batches > smaller(most->batches, most->work / (m * n * k)) ||
                          axis_of_wide_span(p, p->batches, most->span);
    return too_many ? AXIS_BATCHES : NO_AXIS;
}

static int64_t half(int64_t extent, int64_t unit)
{
    return extent > unit ? round_up(extent / 2, unit) : extent / 2;
}

d0_status d0b_for_tiles(const d0_product *product, const tile_limits *limits, tile_fn visit,
                        void *context)
{
    d0_product first = *product, rest = *product;
    switch (axis_to_cut(product, limits)) {
    case NO_AXIS:
        return visit(context, product);
    case AXIS_M:
        skip_m(&rest, first.m = half(first.m, limits->unit));
        break;
    case AXIS_N:
        skip_n(&rest, first.n = half(first.n, limits->unit));
        break;
    case AXIS_K:
        skip_k(&rest, first.k = half(first.k, limits->unit));
        rest.beta = 1;
        break;
    case AXIS_BATCHES:
        skip_batches(&rest, first.batches /= 2);
        break;
    }
    TRY(d0b_for_tiles(&first, limits, visit, context));
    return d0b_for_tiles(&rest, limits, visit, context);
}

cl_int d0b_rebase(d0_piece_matrix *matrix, d0_type type, int64_t span, cl_device_id device)
{
    cl_uint alignment_bits = 0;
    cl_mem parent = NULL;
    size_t origin = 0;
    cl_int code = clGetDeviceInfo(device, CL_DEVICE_MEM_BASE_ADDR_ALIGN, sizeof alignment_bits,
                                  &alignment_bits, NULL);
    /* A borrowed buffer may be a sub-buffer, and those cannot be cut again. */
    if (code == CL_SUCCESS)
        code = clGetMemObjectInfo(matrix->buffer, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem),
                                  (void *)&parent, NULL);
    if (code == CL_SUCCESS && parent)
        code = clGetMemObjectInfo(matrix->buffer, CL_MEM_OFFSET, sizeof origin, &origin, NULL);
    if (code != CL_SUCCESS)
        return code;
    const size_t size = d0_type_size(type), start = origin + (size_t)matrix->offset * size;
    const size_t lead = start % (size_t)larger(alignment_bits / 8, (int64_t)size);
    const cl_buffer_region region = {start - lead, lead + (size_t)span * size};
    cl_mem part = clCreateSubBuffer(parent ? parent : matrix->buffer, 0,
                                    CL_BUFFER_CREATE_TYPE_REGION, &region, &code);
    if (code == CL_SUCCESS) {
        matrix->buffer = part;
        matrix->offset = (int64_t)(lead / size);
    }
    return code;
}
