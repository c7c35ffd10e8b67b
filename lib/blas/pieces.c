/* Products on one device: their checks, their grains, and the choice of who multiplies. */
#include "clblast.h"

static const char WORKSPACE[] = "dim0_blas_gemm_workspace";

/* Under a memory limit, CLBlast's temporary buffer leaves the rest to the matrices. */
enum { MEMORY_PER_GPU_WORKSPACE = 4 };

static d0_status read_product(d0_product *p, const d0_product *given)
{
    TRY(read_sized(p, sizeof *p, given, "d0_product"));
    if (!is_float(p->type))
        return FAIL(D0_ERR_ARGUMENT, "a product is of float32 or float64, not %s",
                    d0_type_name(p->type));
    if (p->flags & ~(uint32_t)(D0_TRANSPOSE_A | D0_TRANSPOSE_B))
        return FAIL(D0_ERR_ARGUMENT, "a product has unknown flags: %#" PRIx32, p->flags);
    if (p->m < 0 || p->n < 0 || p->k < 0 || p->batches < 0)
        return FAIL(D0_ERR_SHAPE,
                    "a product has a negative extent: m = %" PRId64 ", n = %" PRId64
                    ", k = %" PRId64 ", batches = %" PRId64,
                    p->m, p->n, p->k, p->batches);
    if (p->m_grain < 0 || p->k_grain < 0 || p->batch_grain < 0)
        return FAIL(D0_ERR_ARGUMENT, "a product has a negative grain");
    if ((p->m_grain > 0) + (p->k_grain > 0) + (p->batch_grain > 0) > 1)
        return FAIL(D0_ERR_ARGUMENT, "a product has grains along one axis at most");
    if ((p->m_grain > 0 || p->k_grain > 0) && p->batches > 1)
        return FAIL(D0_ERR_ARGUMENT, "grains of m or k go with one batch, not %" PRId64,
                    p->batches);
    p->batches = larger(p->batches, 1);
    p->alpha = rounded(p->type, p->alpha);
    p->beta = rounded(p->type, p->beta);
    return D0_OK;
}

/* ---- The workspace ---- */

static d0_status device_workspace(int64_t *elements, d0_runtime *runtime, int device,
                                  const d0_product *largest)
{
    d0_device_info info = D0_INIT(d0_device_info);
    TRY(d0_runtime_describe(&info, runtime, device));
    if (info.lost || (largest->type == D0_F64 ? !info.float64 : info.float64_only))
        return D0_OK;
    if (info.kernel_shape != D0_KERNEL_SHAPE_GPU) {
        *elements = d0b_cpu_workspace_elements(largest);
        return D0_OK;
    }
    TRY(d0b_gpu_workspace_elements(elements, runtime, device, largest));
    const int64_t room =
        smaller((int64_t)(info.memory / MEMORY_PER_GPU_WORKSPACE), (int64_t)info.max_buffer);
    *elements = smaller(*elements, room / (int64_t)d0_type_size(largest->type));
    return D0_OK;
}

d0_status d0_gemm_workspace(d0_arg *workspace, d0_runtime *runtime, const d0_product *largest)
{
    REQUIRE(workspace);
    REQUIRE(runtime);
    REQUIRE(largest);
    d0_product p;
    TRY(read_product(&p, largest));
    const int64_t grain = larger(p.m_grain, p.k_grain);
    if (grain > 0) {
        int64_t *extent = p.m_grain > 0 ? &p.m : &p.k;
        p.batches = larger(*extent / grain, 1);
        *extent = smaller(*extent, grain);
        p.m_grain = p.k_grain = 0;
        p.batch_grain = 1;
    }
    int64_t most = 0;
    for (int device = 0; device < d0_runtime_device_count(runtime); device++) {
        int64_t elements = 0;
        if (p.m > 0 && p.n > 0 && p.k > 0)
            TRY(device_workspace(&elements, runtime, device, &p));
        most = larger(most, elements);
    }
    *workspace = d0_scratch(WORKSPACE, p.type, most);
    return D0_OK;
}

/* ---- Checks ---- */

static d0_status check_matrix(const char *name, const d0_piece_matrix *matrix, stored extents,
                              int64_t batches, const d0_piece *piece, d0_type type)
{
    if (!matrix->buffer)
        return FAIL(D0_ERR_ARGUMENT, "the product's %s has no buffer", name);
    if (matrix->offset < 0 || matrix->row_stride < 0 || matrix->batch_stride < 0)
        return FAIL(D0_ERR_ARGUMENT, "the product's %s has a negative offset or stride", name);
    if (extents.rows > 1 && matrix->row_stride < extents.columns)
        return FAIL(D0_ERR_ARGUMENT,
                    "the product's %s has rows of %" PRId64 ", but a row_stride of %" PRId64, name,
                    extents.columns, matrix->row_stride);
    size_t bytes = 0;
    TRY(d0b_driver_status(
        clGetMemObjectInfo(matrix->buffer, CL_MEM_SIZE, sizeof bytes, &bytes, NULL), piece->device,
        "clGetMemObjectInfo"));
    const size_t held = bytes / d0_type_size(type);
    /* In double, which cannot overflow, and is exact for any buffer that exists. */
    const double end =
        (double)matrix->offset + (double)(batches - 1) * (double)matrix->batch_stride +
        (double)(extents.rows - 1) * (double)matrix->row_stride + (double)extents.columns;
    if (end > (double)held)
        return FAIL(D0_ERR_ARGUMENT, "the product's %s needs %.0f elements, but its buffer has %zu",
                    name, end, held);
    return D0_OK;
}

static d0_status check_matrices(const d0_piece *piece, const d0_product *p)
{
    const int64_t results = p->k_grain > 0 ? divide_up(p->k, p->k_grain) : p->batches;
    if (reads_factors(p)) {
        TRY(check_matrix("a", &p->a, stored_a(p), p->batches, piece, p->type));
        TRY(check_matrix("b", &p->b, stored_b(p), p->batches, piece, p->type));
    }
    if (p->bias.buffer)
        TRY(check_matrix("bias", &p->bias, (stored){1, p->n}, p->batches, piece, p->type));
    if (results > 1 && p->c.batch_stride < p->n)
        return FAIL(D0_ERR_ARGUMENT,
                    "the product's %" PRId64 " results overlap: c has a batch_stride of %" PRId64,
                    results, p->c.batch_stride);
    return check_matrix("c", &p->c, stored_c(p), results, piece, p->type);
}

/* ---- Multiplying ---- */

static d0_status multiply(const d0_piece *piece, const d0_product *p, piece_array workspace)
{
    if (!reads_factors(p))
        return d0b_scale(piece, p);
    if (piece->kernel_shape == D0_KERNEL_SHAPE_GPU)
        return d0b_gpu_gemm(piece, p, workspace);
    return d0b_cpu_gemm(piece, p, workspace);
}

/* The whole grains become batches, and a short last one a product of its own. */
static d0_status multiply_in_grains(const d0_piece *piece, d0_product p, piece_array workspace)
{
    const bool along_m = p.m_grain > 0;
    const int64_t extent = along_m ? p.m : p.k, grain = smaller(p.m_grain + p.k_grain, extent);
    d0_product next = p;
    (along_m ? skip_m : skip_k)(&next, grain);
    p.a.batch_stride = next.a.offset - p.a.offset;
    p.b.batch_stride = next.b.offset - p.b.offset;
    if (along_m)
        p.c.batch_stride = next.c.offset - p.c.offset;
    p.bias.batch_stride = p.m_grain = p.k_grain = 0;
    p.batch_grain = 1;

    int64_t *cut = along_m ? &p.m : &p.k;
    *cut = grain;
    p.batches = extent / grain;
    TRY(multiply(piece, &p, workspace));
    skip_batches(&p, p.batches);
    *cut = extent % grain;
    p.batches = 1;
    return *cut > 0 ? multiply(piece, &p, workspace) : D0_OK;
}

d0_status d0_piece_gemm(const d0_piece *piece, const d0_product *product)
{
    REQUIRE(piece);
    REQUIRE(product);
    d0_product p;
    piece_array workspace;
    TRY(read_product(&p, product));
    if (d0a_piece_array(&workspace, piece, WORKSPACE) != D0_OK)
        return FAIL(D0_ERR_ARGUMENT,
                    "d0_piece_gemm needs d0_gemm_workspace's argument among those of the launch");
    if (p.m == 0 || p.n == 0 || (p.k == 0 && p.k_grain > 0))
        return D0_OK;
    TRY(check_matrices(piece, &p));
    if (p.m_grain > 0 || p.k_grain > 0)
        return multiply_in_grains(piece, p, workspace);
    return multiply(piece, &p, workspace);
}
