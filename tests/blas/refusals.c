/* Bad input is refused with its cause, and leaves the result as it was. */
#include "blas.h"

#define ZEROS(...) split_array(runtime, D0_F32, D0_SHAPE(__VA_ARGS__), NULL)

START_TEST(shapes_that_do_not_fit_are_both_named)
{
    d0_runtime *runtime = open_repeated(2);
    d0_array *a = ZEROS(2, 3), *b = ZEROS(3, 1), *result = a;
    d0_array *c = split_array(runtime, D0_F32, D0_SHAPE(2, 1), (float[]){7, 8});
    const d0_blas_options turned = blas_options(D0_TRANSPOSE_A, 0);
    ASSERT_FAILS(d0_gemm(c, 1, a, ZEROS(4, 1), 0, NULL), D0_ERR_SHAPE, "(2, 3)", "(4, 1)");
    ASSERT_FAILS(d0_gemm(c, 1, a, b, 0, &turned), D0_ERR_SHAPE, "(2, 3) transposed", "(3, 1)");
    ASSERT_FAILS(d0_gemm(c, 1, a, ZEROS(3, 5), 0, NULL), D0_ERR_SHAPE, "(2, 5)", "c is (2, 1)");
    ASSERT_FAILS(d0_gemm(c, 1, a, ZEROS(3), 0, NULL), D0_ERR_SHAPE, "b needs rank 2", "(3)");
    ASSERT_FAILS(d0_gemm(c, 1, ZEROS(1, 2, 3), b, 0, NULL), D0_ERR_SHAPE, "a needs rank 2,");
    ASSERT_FAILS(d0_gemv(ZEROS(2), 1, a, ZEROS(2), 0, NULL), D0_ERR_SHAPE, "(2, 3)", "(2)");
    ASSERT_FAILS(d0_gemv(c, 1, a, ZEROS(3), 0, NULL), D0_ERR_SHAPE, "(2)", "y is (2, 1)");
    ASSERT_FAILS(d0_gemv(ZEROS(2), 1, a, b, 0, NULL), D0_ERR_SHAPE, "x needs rank 1");
    ASSERT_FAILS(d0_gemm_batched(ZEROS(4, 2, 1), 1, ZEROS(4, 2, 3), ZEROS(5, 3, 1), 0, NULL),
                 D0_ERR_SHAPE, "(4, 2, 3)", "(5, 3, 1)");
    ASSERT_FAILS(d0_gemm_batched(c, 1, ZEROS(4, 2, 3), b, 0, NULL), D0_ERR_SHAPE, "(4, 2, 1)",
                 "c is (2, 1)");
    ASSERT_FAILS(d0_axpy(c, 1, ZEROS(2)), D0_ERR_SHAPE, "x is (2)", "y is (2, 1)");
    ASSERT_FAILS(d0_dot(&result, a, c), D0_ERR_SHAPE, "x is (2, 3)", "y is (2, 1)");
    ck_assert_ptr_null(result);
    ASSERT_VALUES(c, float, 7, 8);
    close_runtime(runtime);
}
END_TEST

START_TEST(types_runtimes_and_options_are_checked)
{
    d0_runtime *runtime = open_repeated(1), *other = open_repeated(1);
    d0_array *x = ZEROS(2, 2), *vector = ZEROS(2), *result = NULL;
    d0_array *wide = split_array(runtime, D0_F64, D0_SHAPE(2, 2), NULL);
    d0_array *whole = split_array(runtime, D0_I32, D0_SHAPE(2, 2), NULL);
    d0_array *foreign = split_array(other, D0_F32, D0_SHAPE(2, 2), NULL);
    ASSERT_FAILS(d0_gemm(x, 1, x, wide, 0, NULL), D0_ERR_ARGUMENT, "a is float32", "b is float64");
    ASSERT_FAILS(d0_gemm(wide, 1, x, x, 0, NULL), D0_ERR_ARGUMENT, "a is float32", "c is float64");
    ASSERT_FAILS(d0_gemm(whole, 1, whole, whole, 0, NULL), D0_ERR_ARGUMENT, "int32");
    ASSERT_FAILS(d0_gemm(x, 0, x, foreign, 0, NULL), D0_ERR_ARGUMENT, "different runtimes");
    ASSERT_FAILS(d0_gemm(x, 1, NULL, x, 0, NULL), D0_ERR_ARGUMENT, "'a' is NULL");
    ASSERT_FAILS(d0_axpy(x, 1, wide), D0_ERR_ARGUMENT, "x is float64", "y is float32");
    ASSERT_FAILS(d0_norm(&result, whole), D0_ERR_ARGUMENT, "int32");
    ASSERT_FAILS(d0_dot(NULL, x, x), D0_ERR_ARGUMENT, "'result' is NULL");

    d0_blas_options options = blas_options(D0_TRANSPOSE_B, 0);
    ASSERT_FAILS(d0_gemv(vector, 1, x, vector, 0, &options), D0_ERR_ARGUMENT, "transpose_b");
    options.reserved[5] = 1;
    ASSERT_FAILS(d0_gemm(x, 1, x, x, 0, &options), D0_ERR_ARGUMENT, "reserved");
    options = blas_options(0, -3);
    ASSERT_FAILS(d0_gemm(x, 1, x, x, 0, &options), D0_ERR_ARGUMENT, "grain", "-3");
    options.size = 0;
    ASSERT_FAILS(d0_gemm(x, 1, x, x, 0, &options), D0_ERR_ARGUMENT, "D0_INIT(d0_blas_options)");
    close_runtime(runtime);
    close_runtime(other);
}
END_TEST

static d0_product two_by_two(const d0_piece *piece)
{
    d0_piece_matrix x = {.row_stride = 2};
    size_t offset = 0;
    if (piece)
        ASSERT_OK(d0_piece_buffer(&x.buffer, &offset, piece, "x"));
    x.offset = (int64_t)offset;
    return (d0_product){sizeof(d0_product), D0_F32, 0, 2, 2, 2, .alpha = 1, .a = x, .b = x, .c = x};
}

/* REFUSES(statements that spoil p, status, texts...) */
#define REFUSES(change, ...)                                                                       \
    do {                                                                                           \
        d0_product p = two_by_two(piece);                                                          \
        change;                                                                                    \
        ASSERT_FAILS(d0_piece_gemm(piece, &p), __VA_ARGS__);                                       \
    } while (0)

static d0_status try_bad_products(void *context, const d0_piece *piece)
{
    REFUSES(p.type = D0_I32, D0_ERR_ARGUMENT, "int32");
    REFUSES(p.flags = 4, D0_ERR_ARGUMENT, "unknown flags");
    REFUSES(p.k = -1, D0_ERR_SHAPE, "k = -1");
    REFUSES(p.k_grain = -1, D0_ERR_ARGUMENT, "negative grain");
    REFUSES(p.m_grain = p.k_grain = 1, D0_ERR_ARGUMENT, "one axis");
    REFUSES(p.batches = p.m_grain = 2, D0_ERR_ARGUMENT, "one batch");
    REFUSES(p.b.buffer = NULL, D0_ERR_ARGUMENT, "b has no buffer");
    REFUSES(p.a.offset = -1, D0_ERR_ARGUMENT, "a has a negative offset");
    REFUSES(p.c.row_stride = 1, D0_ERR_ARGUMENT, "c has rows of 2", "row_stride of 1");
    REFUSES(p.b.row_stride = INT64_MAX, D0_ERR_ARGUMENT, "b needs", "its buffer has");
    REFUSES(p.batches = 2, D0_ERR_ARGUMENT, "2 results overlap");
    REFUSES(p.k_grain = 1, D0_ERR_ARGUMENT, "2 results overlap");
    *(bool *)context = true;
    return D0_OK;
}

static d0_status multiply(void *context, const d0_piece *piece)
{
    (void)context;
    const d0_product p = two_by_two(piece);
    return d0_piece_gemm(piece, &p);
}

START_TEST(a_bad_product_enqueues_nothing)
{
    d0_runtime *runtime = open_repeated(1);
    d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(2, 2), (float[]){1, 2, 3, 4});
    d0_product p = two_by_two(NULL);
    d0_arg workspace;
    bool has_run = false;
    ASSERT_OK(d0_gemm_workspace(&workspace, runtime, &p));
    ASSERT_OK(d0_launch_function(
        runtime, try_bad_products, NULL, &has_run,
        D0_ARGS(d0_inout("x", x), workspace, d0_scratch("workspace", D0_F32, 1))));
    ASSERT_VALUES(x, float, 1, 2, 3, 4);
    ck_assert(has_run);

    ASSERT_OK(d0_launch_function(runtime, multiply, NULL, NULL, D0_ARGS(d0_inout("x", x))));
    ASSERT_FAILS(d0_runtime_wait(runtime, D0_FOREVER), D0_ERR_ARGUMENT, "d0_gemm_workspace");
    p.m = -1;
    ASSERT_FAILS(d0_gemm_workspace(&workspace, runtime, &p), D0_ERR_SHAPE, "m = -1");
    close_runtime(runtime);
}
END_TEST

START_TEST(ragged_matrices_are_named)
{
    d0_runtime *runtime = open_repeated(1);
    d0_array *ragged = NULL, *c = ZEROS(2, 2);
    const d0_blas_options turned = blas_options(D0_TRANSPOSE_B, 0);
    ASSERT_OK(
        d0_ragged_create(&ragged, runtime, D0_F32, D0_SHAPE(2, D0_RAGGED), (int64_t[]){1, 3}));
    ASSERT_FAILS(d0_gemm(c, 1, ragged, ragged, 0, &turned), D0_ERR_SHAPE, "a is ragged");
    ASSERT_FAILS(d0_gemm(ragged, 1, c, ragged, 0, NULL), D0_ERR_SHAPE, "b is ragged");
    ASSERT_FAILS(d0_gemm(ragged, 1, c, c, 0, NULL), D0_ERR_SHAPE, "c is ragged");
    ASSERT_FAILS(d0_gemv(ZEROS(2), 1, ragged, ZEROS(3), 0, NULL), D0_ERR_SHAPE, "a is ragged");
    close_runtime(runtime);
}
END_TEST

enum { LONG_ROWS = 40000, LONG_COLUMNS = 10 };

static d0_product long_product(void)
{
    return (d0_product){sizeof(d0_product), D0_F32,    D0_TRANSPOSE_A, LONG_COLUMNS,
                        LONG_COLUMNS,       LONG_ROWS, .alpha = 1};
}

static d0_status multiply_long(void *context, const d0_piece *piece)
{
    (void)context;
    d0_product p = long_product();
    size_t offset = 0;
    p.a.row_stride = p.c.row_stride = LONG_COLUMNS;
    ASSERT_OK(d0_piece_buffer(&p.a.buffer, &offset, piece, "a"));
    ASSERT_OK(d0_piece_buffer(&p.c.buffer, &offset, piece, "c"));
    p.b = p.a;
    return d0_piece_gemm(piece, &p);
}

/* The CPU shape cuts a long k into segments, whose products go to the workspace. */
START_TEST(too_small_a_workspace_is_refused)
{
    d0_runtime *runtime = open_devices("0", D0_KERNEL_SHAPE_CPU);
    d0_array *a = ZEROS(LONG_ROWS, LONG_COLUMNS), *c = ZEROS(LONG_COLUMNS, LONG_COLUMNS);
    d0_product understated = long_product();
    understated.k = 1;
    d0_arg workspace;
    ASSERT_OK(d0_gemm_workspace(&workspace, runtime, &understated));
    ASSERT_OK(d0_launch_function(runtime, multiply_long, NULL, NULL,
                                 D0_ARGS(d0_shared("a", a), d0_out("c", c), workspace)));
    ASSERT_FAILS(d0_runtime_wait(runtime, D0_FOREVER), D0_ERR_ARGUMENT, "200 elements",
                 "d0_gemm_workspace");
    close_runtime(runtime);
}
END_TEST

void add_refusal_tests(Suite *suite)
{
    TCase *refusals = add_case(suite, "refusals", NULL);
    tcase_add_test(refusals, shapes_that_do_not_fit_are_both_named);
    tcase_add_test(refusals, types_runtimes_and_options_are_checked);
    tcase_add_test(refusals, a_bad_product_enqueues_nothing);
    tcase_add_test(refusals, ragged_matrices_are_named);
    tcase_add_test(add_case(suite, "workspace", "cpu-only"), too_small_a_workspace_is_refused);
}
