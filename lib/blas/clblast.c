/* CLBlast has one kernel for small matrices and another for large ones, which it first pads into a
 * temporary buffer. Two routines serve here, and m, n and k alone choose between them, so that bits
 * do not depend on the number of batches.
 *
 * Small matrices go to GemmStridedBatched, even one alone. Large ones go to Gemm, one at a time:
 * that can be lent its temporary buffer, whereas the batched routine allocates at every call, and
 * ignores the offset of a matrix that needs no padding. */
#include "clblast.h"

#include "tiles.h"

/* CLBlast narrows offsets and sizes to int. NVIDIA's grids are at most 65535 groups high and deep.
 * A slow GPU takes about a second over so much work. */
static const tile_limits LIMITS = {.unit = 64,
                                   .extent = 1 << 18,
                                   .batches = 1 << 15,
                                   .work = INT64_C(1) << 35,
                                   .elements = 1 << 26,
                                   .span = 1 << 29};
static const int64_t MOST_OFFSET = 1 << 30;

static CLBlastTranspose transposition(const d0_product *p, uint32_t flag)
{
    return p->flags & flag ? CLBlastTransposeYes : CLBlastTransposeNo;
}

/* ---- Tuning ---- */

typedef struct question {
    int64_t m, n, k;
    size_t bytes;
} question;

/* With an offset, each of the three matrices is copied whatever its extents and transposition. */
static int ask_temporary(question *asked, const clblast_call *call, size_t offset)
{
    cl_command_queue queue = call->queue;
    const size_t m = (size_t)asked->m, n = (size_t)asked->n, k = (size_t)asked->k;
    return (call->type == D0_F32 ? CLBlastSGemmTempBufferSize : CLBlastDGemmTempBufferSize)(
        CLBlastLayoutRowMajor, CLBlastTransposeNo, CLBlastTransposeNo, m, n, k, offset, k, offset,
        n, offset, n, &queue, &asked->bytes);
}

static int use_plain_tuning(const clblast_call *call)
{
    const char *names[] = {"GEMMK", "KREG", "KWG", "KWI", "MDIMA", "MDIMC", "MWG", "NDIMB",
                           "NDIMC", "NWG",  "SA",  "SB",  "STRM",  "STRN",  "VWM", "VWN"};
    const size_t values[COUNT_OF(names)] = {0, 1, 16, 2, 16, 16, 64, 8, 8, 64, 1, 1, 0, 0, 2, 2};
    cl_device_id device = NULL;
    const cl_int code = clGetCommandQueueInfo(call->queue, CL_QUEUE_DEVICE, sizeof(cl_device_id),
                                              (void *)&device, NULL);
    return code ? code
                : CLBlastOverrideParameters(device, "Xgemm",
                                            call->type == D0_F32 ? CLBlastPrecisionSingle
                                                                 : CLBlastPrecisionDouble,
                                            COUNT_OF(names), names, values);
}

/* Before 1.6.3, large products are wrong where the tuning has GEMMK = 1 and MWG != NWG. The C API
 * does not tell the tuning, but temporary sizes betray it: only GEMMK = 1 takes row-major matrices
 * without copies, and MWG and NWG are what a single row or column is padded to. */
static int mend_tuning(const clblast_call *call)
{
    enum {
        RELEASE =
            CLBLAST_VERSION_MAJOR * 10000 + CLBLAST_VERSION_MINOR * 100 + CLBLAST_VERSION_PATCH,
        VAST = 3 << 16,
    };
    if (RELEASE >= 10603)
        return 0;
    question square = {VAST, VAST, VAST, 0}, row = {1, VAST, VAST, 0}, column = {VAST, 1, VAST, 0};
    int code = ask_temporary(&square, call, 0);
    code = code ? code : ask_temporary(&row, call, 1);
    code = code ? code : ask_temporary(&column, call, 1);
    return code == 0 && square.bytes == 0 && row.bytes != column.bytes ? use_plain_tuning(call)
                                                                       : code;
}

static int answer(const clblast_call *call, bool is_first)
{
    const int code = is_first ? mend_tuning(call) : 0;
    return code ? code : ask_temporary(call->context, call, 1);
}

/* The most that such a product needs, which is 0 for small matrices and for those alone. */
static d0_status temporary_bytes(size_t *bytes, clblast_call call, const d0_product *p)
{
    question asked = {smaller(p->m, LIMITS.extent), smaller(p->n, LIMITS.extent),
                      smaller(p->k, LIMITS.extent), 0};
    call.use = USE_TUNING;
    call.name = "CLBlast's GemmTempBufferSize";
    call.run = answer;
    call.context = &asked;
    TRY(d0b_call_clblast(&call));
    *bytes = asked.bytes;
    return D0_OK;
}

d0_status d0b_gpu_workspace_elements(int64_t *elements, d0_runtime *runtime, int device,
                                     const d0_product *largest)
{
    clblast_call call = {.runtime = runtime, .device = device, .type = largest->type};
    size_t bytes = 0;
    TRY(d0_runtime_queue(&call.queue, runtime, device));
    TRY(temporary_bytes(&bytes, call, largest));
    *elements = smaller((int64_t)(bytes / d0_type_size(largest->type)), LIMITS.elements);
    return D0_OK;
}

/* ---- Multiplying ---- */

typedef struct job {
    const d0_piece *piece;
    cl_mem workspace;
    size_t workspace_bytes;
    d0_product tile;
    cl_mem temporary; /* if NULL, CLBlast makes its own */
} job;

#define SHAPE(p)                                                                                   \
    CLBlastLayoutRowMajor, transposition(p, D0_TRANSPOSE_A), transposition(p, D0_TRANSPOSE_B),     \
        (size_t)(p)->m, (size_t)(p)->n, (size_t)(p)->k
#define MATRIX(x) (x).buffer, (size_t)(x).offset, (size_t)(x).row_stride
#define BATCH(x) MATRIX(x), (size_t)(x).batch_stride

static int multiply_small(const clblast_call *call, bool is_first)
{
    (void)is_first;
    const d0_product *p = &((const job *)call->context)->tile;
    cl_command_queue queue = call->queue;
    if (p->type == D0_F32)
        return CLBlastSgemmStridedBatched(SHAPE(p), (float)p->alpha, BATCH(p->a), BATCH(p->b),
                                          (float)p->beta, BATCH(p->c), (size_t)p->batches, &queue,
                                          NULL);
    return CLBlastDgemmStridedBatched(SHAPE(p), p->alpha, BATCH(p->a), BATCH(p->b), p->beta,
                                      BATCH(p->c), (size_t)p->batches, &queue, NULL);
}

static int multiply_large(const clblast_call *call, bool is_first)
{
    (void)is_first;
    const job *self = call->context;
    cl_command_queue queue = call->queue;
    int code = 0;
    for (d0_product p = self->tile; p.batches > 0 && code == 0; skip_batches(&p, 1))
        if (p.type == D0_F32)
            code = CLBlastSgemmWithTempBuffer(SHAPE(&p), (float)p.alpha, MATRIX(p.a), MATRIX(p.b),
                                              (float)p.beta, MATRIX(p.c), &queue, NULL,
                                              self->temporary);
        else
            code = CLBlastDgemmWithTempBuffer(SHAPE(&p), p.alpha, MATRIX(p.a), MATRIX(p.b), p.beta,
                                              MATRIX(p.c), &queue, NULL, self->temporary);
    return code;
}

static d0_status multiply(job *self)
{
    const d0_piece *piece = self->piece;
    clblast_call call = {.runtime = piece->runtime,
                         .device = piece->device,
                         .queue = piece->queue,
                         .type = self->tile.type,
                         .context = self};
    size_t bytes = 0;
    TRY(temporary_bytes(&bytes, call, &self->tile));
    self->temporary = bytes <= self->workspace_bytes ? self->workspace : NULL;
    call.use = bytes > 0 ? USE_LARGE_GEMM : USE_SMALL_GEMM;
    call.name = bytes > 0 ? "CLBlast's Gemm" : "CLBlast's GemmStridedBatched";
    call.run = bytes > 0 ? multiply_large : multiply_small;
    return d0b_call_clblast(&call);
}

static d0_status multiply_tile(void *context, const d0_product *tile)
{
    job *self = context;
    self->tile = *tile;
    d0_piece_matrix *const matrices[] = {&self->tile.a, &self->tile.b, &self->tile.c};
    const stored extents[] = {stored_a(tile), stored_b(tile), stored_c(tile)};
    cl_mem made[COUNT_OF(extents)] = {NULL};
    cl_int code = CL_SUCCESS;
    for (size_t i = 0; i < COUNT_OF(extents) && code == CL_SUCCESS; i++) {
        d0_piece_matrix *matrix = matrices[i];
        /* A stride that is never taken may be anything, but CLBlast checks and narrows it. */
        if (extents[i].rows == 1)
            matrix->row_stride = extents[i].columns;
        if (tile->batches == 1)
            matrix->batch_stride = 1; /* 0 is refused for c */
        if (matrix->offset <= MOST_OFFSET)
            continue;
        /* OpenCL leaves this undefined if c shares a buffer with a factor. Their elements are
         * apart, though, and a copy of the factor could take gigabytes. */
        code = d0b_rebase(matrix, tile->type, span(matrix, extents[i], tile->batches),
                          self->piece->device_id);
        made[i] = code == CL_SUCCESS ? matrix->buffer : NULL;
    }
    const d0_status status =
        code ? d0b_driver_status(code, self->piece->device, "clCreateSubBuffer") : multiply(self);
    for (size_t i = 0; i < COUNT_OF(extents); i++)
        if (made[i])
            (void)clReleaseMemObject(made[i]);
    return status;
}

d0_status d0b_gpu_gemm(const d0_piece *piece, const d0_product *product, piece_array workspace)
{
    job self = {.piece = piece, .workspace = workspace.buffer};
    /* CLBlast takes no offset for its temporary buffer. */
    if (workspace.buffer && workspace.offset == 0)
        TRY(d0b_driver_status(clGetMemObjectInfo(workspace.buffer, CL_MEM_SIZE,
                                                 sizeof self.workspace_bytes, &self.workspace_bytes,
                                                 NULL),
                              piece->device, "clGetMemObjectInfo"));
    d0_product rest = *product;
    if (product->bias.buffer) {
        TRY(d0b_scale(piece, product));
        rest.beta = 1;
        rest.bias = (d0_piece_matrix){0};
    }
    return d0b_for_tiles(&rest, &LIMITS, multiply_tile, &self);
}
