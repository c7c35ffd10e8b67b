/* Launches cl/blas/gemm.cl, which is one program for each type. */
#include "cpu_plan.h"
#include "product.h"

extern const char d0b_cl_blas_gemm[], d0b_cl_blas_gemm_parts[], d0b_cl_blas_gemm_rows[],
    d0b_cl_blas_gemm_tiles[];

enum { MOST_PACKED_BYTES = 256 * KIB, DRIVER_LOCAL_BYTES = KIB };

typedef struct operands {
    double alpha, beta;
    cl_mem a, b, c, bias;
} operands;

static d0_status find_tiling(tiling *tiles, const d0_piece *piece, d0_type type)
{
    d0_device_info device = D0_INIT(d0_device_info);
    TRY(d0_runtime_describe(&device, piece->runtime, piece->device));
    const int64_t element_bytes = type == D0_F64 ? 8 : 4;
    const int64_t packed_rows =
        smaller((int64_t)device.local_memory - DRIVER_LOCAL_BYTES, MOST_PACKED_BYTES) /
        (DEPTH * element_bytes);
    *tiles = (tiling){.element_bytes = element_bytes,
                      .width = register_floats(&device) * (int64_t)sizeof(float) / element_bytes,
                      .vectors = tile_registers(&device),
                      .packed_rows = larger(packed_rows / TILE_ROWS, 1) * TILE_ROWS,
                      .cores = device.compute_units};
    return D0_OK;
}

static d0_status enqueue(const d0_piece *piece, const tiling *tiles, gemm_plan plan, operands with)
{
    const size_t bytes = (size_t)tiles->element_bytes;
    const bool is_single = bytes == sizeof(float);
    char *definitions = d0a_format(
        "#define REAL %s\n#define WIDTH %d\n#define VECTORS %d\n#define PACKED_ROWS %d\n"
        "#define TILE_ROWS %d\n#define DEPTH %d\n#define LANES %d\n#define ROW_PART %d\n%s%s%s",
        is_single ? "float" : "double", (int)tiles->width, (int)tiles->vectors,
        (int)tiles->packed_rows, TILE_ROWS, DEPTH, LANES, ROW_PART, d0b_cl_blas_gemm_parts,
        d0b_cl_blas_gemm_tiles, d0b_cl_blas_gemm_rows);
    if (!definitions)
        return FAIL_HOST_MEMORY();
    const d0_piece_kernel kernel = {.size = sizeof kernel,
                                    .source = d0b_cl_blas_gemm,
                                    .definitions = definitions,
                                    .name = "gemm",
                                    .group_size = 1};
    const float singles[] = {(float)with.alpha, (float)with.beta};
    const d0_piece_value alpha = {is_single ? (const void *)&singles[0] : &with.alpha, bytes};
    const d0_piece_value beta = {is_single ? (const void *)&singles[1] : &with.beta, bytes};
    const int64_t groups = d0b_cpu_cut_tasks(&plan, tiles);
    const d0_status status =
        d0_piece_enqueue(piece, &kernel, groups,
                         PIECE_VALUES(VALUE(plan), alpha, beta, VALUE(with.a), VALUE(with.b),
                                      VALUE(with.c), VALUE(with.bias)));
    free(definitions);
    return status;
}

/* Each segment's product goes to the workspace, and a second launch adds them in order. */
static d0_status enqueue_segments(const d0_piece *piece, const tiling *tiles, gemm_plan plan,
                                  operands with, piece_array workspace)
{
    const int64_t elements = plan.m * plan.n;
    const gemm_plan join = {.method = BY_JOINING,
                            .m = plan.m,
                            .n = plan.n,
                            .k = plan.segments,
                            .batches = plan.batches,
                            .segments = 1,
                            .segment_depth = plan.segments,
                            .depth = plan.segments,
                            .b = {workspace.offset, plan.segments * elements, 0, elements, 1},
                            .c = plan.c,
                            .bias = plan.bias};
    plan.c = (layout){workspace.offset, plan.segments * elements, elements, plan.n, 1};
    plan.bias = (layout){.column = 1};
    TRY(enqueue(piece, tiles, plan, (operands){1, 0, with.a, with.b, workspace.buffer, NULL}));
    with.b = workspace.buffer;
    return enqueue(piece, tiles, join, with);
}

static d0_status check_workspace(const d0_piece *piece, const tiling *tiles, const gemm_plan *plan,
                                 piece_array workspace)
{
    const int64_t needed =
        smaller(d0b_cpu_batches_at_once(plan), plan->batches) * plan->segments * plan->m * plan->n;
    size_t bytes = 0;
    if (workspace.buffer)
        TRY(d0b_driver_status(
            clGetMemObjectInfo(workspace.buffer, CL_MEM_SIZE, sizeof bytes, &bytes, NULL),
            piece->device, "clGetMemObjectInfo"));
    if ((int64_t)bytes / tiles->element_bytes < workspace.offset + needed)
        return FAIL(D0_ERR_ARGUMENT,
                    "the product needs a workspace of %" PRId64
                    " elements: give d0_gemm_workspace its type and the largest extents",
                    needed);
    return D0_OK;
}

d0_status d0b_cpu_gemm(const d0_piece *piece, const d0_product *product, piece_array workspace)
{
    tiling tiles;
    TRY(find_tiling(&tiles, piece, product->type));
    bool exchanged = false;
    gemm_plan plan = d0b_cpu_plan(&exchanged, product);
    const operands with = {product->alpha,
                           product->beta,
                           exchanged ? product->b.buffer : product->a.buffer,
                           exchanged ? product->a.buffer : product->b.buffer,
                           product->c.buffer,
                           product->bias.buffer};
    if (plan.segments == 1)
        return enqueue(piece, &tiles, plan, with);

    TRY(check_workspace(piece, &tiles, &plan, workspace));
    for (int64_t done = 0; done < product->batches; done += plan.batches) {
        plan.batches = smaller(d0b_cpu_batches_at_once(&plan), product->batches - done);
        TRY(enqueue_segments(piece, &tiles, plan, with, workspace));
        plan.a.offset += plan.batches * plan.a.batch;
        plan.b.offset += plan.batches * plan.b.batch;
        plan.c.offset += plan.batches * plan.c.batch;
        plan.bias.offset += plan.batches * plan.bias.batch;
    }
    return D0_OK;
}
