/* Products of arrays. Dimension 0, which the devices share out, is one of the product's axes. */
#include "vectors.h"

typedef enum cut_axis { CUT_M, CUT_K, CUT_BATCHES } cut_axis;

typedef struct plan {
    d0_product whole; /* without buffers and offsets */
    cut_axis cut;
    bool cuts_a, cuts_b; /* otherwise, a piece sees all of it */
    int64_t grain;
} plan;

/* ---- On a device ---- */

/* The core sets aside an input that overlaps an output, except where they are the same rows. That
 * shows only here, so c's rows are copied for the factors that they are. */
static d0_status multiply_in_place(const d0_piece *piece, d0_product *p, bool is_a, bool is_b)
{
    const size_t size = d0_type_size(p->type);
    const size_t bytes = (size_t)span(&p->c, stored_c(p), p->batches) * size;
    cl_int code = CL_SUCCESS;
    cl_mem copy = clCreateBuffer(piece->context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    if (code == CL_SUCCESS)
        code = clEnqueueCopyBuffer(piece->queue, p->c.buffer, copy, (size_t)p->c.offset * size, 0,
                                   bytes, 0, NULL, NULL);
    if (is_a)
        p->a = (d0_piece_matrix){copy, 0, p->a.row_stride, p->a.batch_stride};
    if (is_b)
        p->b = (d0_piece_matrix){copy, 0, p->b.row_stride, p->b.batch_stride};
    const d0_status status =
        code ? d0b_driver_status(code, piece->device, "copying a factor that is also the result")
             : d0_piece_gemm(piece, p);
    if (copy)
        (void)clReleaseMemObject(copy);
    return status;
}

static bool coincide(const d0_piece_matrix *x, const d0_piece_matrix *y)
{
    return x->buffer && x->buffer == y->buffer && x->offset == y->offset;
}

static d0_status multiply_piece(void *context, const d0_piece *piece)
{
    const plan *self = context;
    d0_product p = self->whole;
    TRY(d0a_piece_matrix(&p.c, piece, "c"));
    if (reads_factors(&p)) {
        TRY(d0a_piece_matrix(&p.a, piece, "a"));
        TRY(d0a_piece_matrix(&p.b, piece, "b"));
    }
    *(self->cut == CUT_M ? &p.m : self->cut == CUT_K ? &p.k : &p.batches) = piece->rows;
    if (self->cut == CUT_K && !self->cuts_b)
        p.b.offset += piece->first_row;
    const bool is_a = coincide(&p.a, &p.c), is_b = coincide(&p.b, &p.c);
    return is_a || is_b ? multiply_in_place(piece, &p, is_a, is_b) : d0_piece_gemm(piece, &p);
}

/* ---- Launching ---- */

static d0_status launch(const plan *wanted, d0_runtime *runtime, d0_arg c, d0_array *a, d0_array *b)
{
    plan *self = malloc(sizeof *self);
    if (!self)
        return FAIL_HOST_MEMORY();
    *self = *wanted;
    d0_product *p = &self->whole;
    *(self->cut == CUT_M   ? &p->m_grain
      : self->cut == CUT_K ? &p->k_grain
                           : &p->batch_grain) = self->grain;
    d0_arg args[5] = {c};
    size_t count = 1;
    if (reads_factors(p)) {
        args[count++] = self->cuts_a ? d0_in("a", a) : d0_shared("a", a);
        args[count++] = self->cuts_b ? d0_in("b", b) : d0_shared("b", b);
    }
    if (self->grain > 0)
        args[count++] = d0_grain(self->grain);
    d0_status status = d0_gemm_workspace(&args[count++], runtime, p);
    if (status == D0_OK)
        status = d0_launch_function(runtime, multiply_piece, free, self, d0_args_of(args, count));
    if (status != D0_OK)
        free(self);
    return status;
}

static d0_status write_rows(const plan *self, d0_array *c, d0_array *a, d0_array *b)
{
    const d0_arg result = self->whole.beta == 0 ? d0_out("c", c) : d0_inout("c", c);
    return launch(self, d0_array_runtime(c), result, a, b);
}

static bool is_split(const d0_array *array)
{
    return d0_array_placement(array) == D0_SPLIT;
}

static d0_status create_like(d0_array **made, const d0_array *c, d0_placement placement)
{
    return d0_array_create(made, d0_array_runtime(c), d0_array_type(c), d0_array_shape(c),
                           placement);
}

/* Each device makes some rows of c. Those of a shared c are gathered afterwards. */
static d0_status share_rows(const plan *self, d0_array *c, d0_array *a, d0_array *b)
{
    const bool is_spread = (self->cuts_a && is_split(a)) || (self->cuts_b && is_split(b));
    if (is_split(c) || !is_spread || !reads_factors(&self->whole))
        return write_rows(self, c, a, b);
    d0_array *rows = NULL;
    d0_status status = create_like(&rows, c, D0_SPLIT);
    if (status == D0_OK && self->whole.beta != 0)
        status = d0_array_copy(rows, c);
    if (status == D0_OK)
        status = write_rows(self, rows, a, b);
    if (status == D0_OK)
        status = d0_array_copy(c, rows);
    d0_array_free(&rows);
    return status;
}

/* Each device makes a term of the whole of c. */
static d0_status add_terms(plan self, d0_array *c, d0_array *a, d0_array *b)
{
    d0_runtime *runtime = d0_array_runtime(c);
    const d0_type type = self.whole.type;
    const double beta = self.whole.beta;
    self.whole.beta = 0;
    if (beta == 0 && !is_split(c))
        return launch(&self, runtime, d0_reduced("c", type, D0_SUM, D0_AXIS_0, c), a, b);
    d0_array *sum = NULL;
    d0_status status = create_like(&sum, c, D0_SHARED);
    if (status == D0_OK)
        status = launch(&self, runtime, d0_reduced("c", type, D0_SUM, D0_AXIS_0, sum), a, b);
    if (status == D0_OK)
        status = beta == 0 ? d0_array_copy(c, sum) : d0b_axpby(c, 1, sum, beta);
    d0_array_free(&sum);
    return status;
}

static d0_status run(plan self, d0_array *c, d0_array *a, d0_array *b)
{
    d0_product *p = &self.whole;
    if (d0_array_bytes(c) == 0)
        return D0_OK;
    if (!reads_factors(p) && self.cut == CUT_K) {
        self.cut = CUT_M;
        p->m = row_count(d0_array_shape(c));
        p->n = row_elements(d0_array_shape(c));
    }
    const stored in_a = stored_a(p), in_b = stored_b(p);
    const bool has_batches = self.cut == CUT_BATCHES;
    p->a.row_stride = in_a.columns;
    p->b.row_stride = in_b.columns;
    p->c.row_stride = p->n;
    p->a.batch_stride = has_batches && self.cuts_a ? in_a.rows * in_a.columns : 0;
    p->b.batch_stride = has_batches && self.cuts_b ? in_b.rows * in_b.columns : 0;
    p->c.batch_stride = p->m * p->n;
    return self.cut == CUT_K ? add_terms(self, c, a, b) : share_rows(&self, c, a, b);
}

/* ---- Checks ---- */

#define REQUIRE_OPERANDS(result, left, right)                                                      \
    do {                                                                                           \
        REQUIRE(result);                                                                           \
        REQUIRE(left);                                                                             \
        REQUIRE(right);                                                                            \
    } while (0)

static d0_status start_plan(plan *self, const d0_array *c, double alpha, double beta,
                            const d0_blas_options *given)
{
    d0_blas_options options;
    TRY(read_sized(&options, sizeof options, given, "d0_blas_options"));
    for (size_t i = 0; i < sizeof options.reserved; i++)
        if (options.reserved[i])
            return FAIL(D0_ERR_ARGUMENT, "the reserved bytes of d0_blas_options must be 0");
    if (options.grain < 0)
        return FAIL(D0_ERR_ARGUMENT, "a grain cannot have %" PRId64 " rows", options.grain);
    const d0_type type = d0_array_type(c);
    *self = (plan){.whole = {.size = sizeof(d0_product),
                             .type = type,
                             .flags = (options.transpose_a ? D0_TRANSPOSE_A : 0U) |
                                      (options.transpose_b ? D0_TRANSPOSE_B : 0U),
                             .batches = 1,
                             .alpha = rounded(type, alpha),
                             .beta = rounded(type, beta)},
                   .cut = options.transpose_a ? CUT_K : CUT_M,
                   .cuts_a = true,
                   .grain = options.grain};
    return D0_OK;
}

static d0_status check_dense(const char *name, const d0_array *array)
{
    if (d0_array_is_ragged(array))
        return FAIL(D0_ERR_SHAPE, "%s is ragged; d0_ragged_values gives its entries as rows", name);
    return D0_OK;
}

static d0_status check_rank(const char *name, const d0_array *array, int least, int most)
{
    TRY(check_dense(name, array));
    const d0_shape shape = d0_array_shape(array);
    if (shape.rank < least || shape.rank > most)
        return FAIL(D0_ERR_SHAPE, "%s needs rank %d%s, but its shape is %s", name, least,
                    most > least ? " or 3" : "", d0a_shape_text(shape).chars);
    return D0_OK;
}

/* The last two extents, after any transposition. */
static stored as_used(const d0_array *array, bool transposed)
{
    const d0_shape shape = d0_array_shape(array);
    const int64_t *last = &shape.dims[shape.rank - 2];
    return transposed ? (stored){last[1], last[0]} : (stored){last[0], last[1]};
}

static d0_status refuse_factors(const d0_product *p, const d0_array *a, const char *b_name,
                                const d0_array *b)
{
    return FAIL(D0_ERR_SHAPE, "cannot multiply a, which is %s%s, by %s, which is %s%s",
                d0a_shape_text(d0_array_shape(a)).chars,
                p->flags & D0_TRANSPOSE_A ? " transposed" : "", b_name,
                d0a_shape_text(d0_array_shape(b)).chars,
                p->flags & D0_TRANSPOSE_B ? " transposed" : "");
}

static d0_status check_result(const char *name, const d0_array *c, d0_shape product)
{
    TRY(check_dense(name, c));
    if (!d0a_shapes_equal(d0_array_shape(c), product))
        return FAIL(D0_ERR_SHAPE, "the product is %s, but %s is %s", d0a_shape_text(product).chars,
                    name, d0a_shape_text(d0_array_shape(c)).chars);
    return D0_OK;
}

static d0_status measure(d0_product *p, const d0_array *c, const d0_array *a, const d0_array *b,
                         int most_rank)
{
    TRY(d0b_check_alike("a", a, "b", b));
    TRY(d0b_check_alike("a", a, "c", c));
    TRY(check_rank("a", a, 2, most_rank));
    TRY(check_rank("b", b, 2, most_rank));
    const stored left = as_used(a, p->flags & D0_TRANSPOSE_A);
    const stored right = as_used(b, p->flags & D0_TRANSPOSE_B);
    p->m = left.rows;
    p->k = left.columns;
    p->n = right.columns;
    return left.columns == right.rows ? D0_OK : refuse_factors(p, a, "b", b);
}

d0_status d0_gemm(d0_array *c, double alpha, d0_array *a, d0_array *b, double beta,
                  const d0_blas_options *options)
{
    REQUIRE_OPERANDS(c, a, b);
    plan self;
    TRY(start_plan(&self, c, alpha, beta, options));
    TRY(measure(&self.whole, c, a, b, 2));
    TRY(check_result("c", c, D0_SHAPE(self.whole.m, self.whole.n)));
    self.cuts_b = self.whole.flags == D0_TRANSPOSE_A;
    return run(self, c, a, b);
}

d0_status d0_gemv(d0_array *y, double alpha, d0_array *a, d0_array *x, double beta,
                  const d0_blas_options *options)
{
    REQUIRE_OPERANDS(y, a, x);
    plan self;
    d0_product *p = &self.whole;
    TRY(start_plan(&self, y, alpha, beta, options));
    if (p->flags & D0_TRANSPOSE_B)
        return FAIL(D0_ERR_ARGUMENT, "d0_gemv takes no transpose_b, since x is a vector");
    TRY(d0b_check_alike("a", a, "x", x));
    TRY(d0b_check_alike("a", a, "y", y));
    TRY(check_rank("a", a, 2, 2));
    TRY(check_rank("x", x, 1, 1));
    const stored used = as_used(a, p->flags & D0_TRANSPOSE_A);
    if (used.columns != row_count(d0_array_shape(x)))
        return refuse_factors(p, a, "x", x);
    TRY(check_result("y", y, D0_SHAPE(used.rows)));
    p->k = used.columns;
    self.cuts_b = self.cut == CUT_K;
    /* A transposed a becomes the right-hand factor, whose rows the kernels read along. */
    p->m = self.cuts_b ? 1 : used.rows;
    p->n = self.cuts_b ? used.rows : 1;
    return run(self, y, self.cuts_b ? x : a, self.cuts_b ? a : x);
}

d0_status d0_gemm_batched(d0_array *c, double alpha, d0_array *a, d0_array *b, double beta,
                          const d0_blas_options *options)
{
    REQUIRE_OPERANDS(c, a, b);
    plan self;
    d0_product *p = &self.whole;
    TRY(start_plan(&self, c, alpha, beta, options));
    TRY(measure(p, c, a, b, 3));
    const d0_shape in_a = d0_array_shape(a), in_b = d0_array_shape(b);
    self.cut = CUT_BATCHES;
    self.cuts_a = in_a.rank == 3;
    self.cuts_b = in_b.rank == 3;
    if (self.cuts_a && self.cuts_b && in_a.dims[0] != in_b.dims[0])
        return refuse_factors(p, a, "b", b);
    p->batches = row_count(self.cuts_a ? in_a : self.cuts_b ? in_b : d0_array_shape(c));
    TRY(check_result("c", c, D0_SHAPE(p->batches, p->m, p->n)));
    return run(self, c, a, b);
}
