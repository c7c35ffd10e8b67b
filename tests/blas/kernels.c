/* The products of the CPU shape, against sums in long double. */
#include "blas.h"
#include "processors.h"
#include "reference.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { A, B, C, BIAS, MATRICES };

/* A product, and its matrices on the host. Whatever it must not read is NaN. */
typedef struct trial {
    d0_product product, largest;
    bool has_bias;
    void *data[MATRICES];
    int64_t elements[MATRICES];
} trial;

static d0_piece_matrix *matrix_of(d0_product *product, int which)
{
    return (d0_piece_matrix *[]){&product->a, &product->b, &product->c, &product->bias}[which];
}

static bool is_transposed(const d0_product *product, int which)
{
    return product->flags & (which == A ? D0_TRANSPOSE_A : which == B ? D0_TRANSPOSE_B : 0);
}

static int64_t place(trial *self, int which, int64_t batch, int64_t row, int64_t column)
{
    const d0_piece_matrix *matrix = matrix_of(&self->product, which);
    return matrix->offset + batch * matrix->batch_stride +
           (is_transposed(&self->product, which) ? column * matrix->row_stride + row
                                                 : row * matrix->row_stride + column);
}

static long double value_at(trial *self, int which, int64_t batch, int64_t row, int64_t column)
{
    return load_element(self->product.type, self->data[which],
                        place(self, which, batch, row, column));
}

/* The values follow from `which` and the extents, and the gaps between them from `gaps`. An input
 * ends with its buffer, where a checking driver sees any read beyond it. */
static void lay_out(trial *self, int which, int64_t rows, int64_t columns, uint64_t *gaps)
{
    d0_product *product = &self->product;
    d0_piece_matrix *matrix = matrix_of(product, which);
    const bool across = is_transposed(product, which);
    const int64_t stored_rows = across ? columns : rows;
    const int64_t row_gaps[] = {0, 0, 3, stored_rows < 600 ? 333 : 1};
    matrix->offset = random_below(gaps, 9);
    matrix->row_stride = (across ? rows : columns) + row_gaps[random_below(gaps, 4)];
    const bool is_shared = which != C && (product->m + product->n + product->k + which) % 4 == 0;
    matrix->batch_stride = is_shared ? 0 : stored_rows * matrix->row_stride + random_below(gaps, 3);

    self->elements[which] =
        place(self, which, product->batches - 1, rows - 1, columns - 1) + (which == C ? 70 : 1);
    const size_t bytes = (size_t)self->elements[which] * d0_type_size(product->type);
    self->data[which] = memset(allocate(1, bytes), 0xff, bytes);
    if (which == C && product->beta == 0)
        return;
    uint64_t values = (uint64_t)which;
    for (int64_t batch = 0; batch < (is_shared ? 1 : product->batches); batch++)
        for (int64_t i = 0; i < rows * columns; i++)
            store_float(product->type, self->data[which],
                        place(self, which, batch, i / columns, i % columns),
                        (double)(int64_t)next_random(&values) * 0x1p-63);
}

static trial make_trial(d0_product product, bool has_bias, uint64_t *gaps)
{
    trial self = {.product = product, .has_bias = has_bias};
    self.product.size = sizeof product;
    self.largest = self.product;
    lay_out(&self, A, product.m, product.k, gaps);
    lay_out(&self, B, product.k, product.n, gaps);
    lay_out(&self, C, product.m, product.n, gaps);
    lay_out(&self, BIAS, 1, product.n, gaps);
    return self;
}

static void free_trial(trial *self)
{
    for (int which = 0; which < MATRICES; which++)
        free(self->data[which]);
}

static d0_status multiply_piece(void *context, const d0_piece *piece)
{
    const trial *self = context;
    d0_product product = self->product;
    for (int which = 0; which < (self->has_bias ? MATRICES : BIAS); which++) {
        d0_piece_matrix *matrix = matrix_of(&product, which);
        size_t offset = 0;
        const d0_status status = d0_piece_buffer(&matrix->buffer, &offset, piece,
                                                 (const char *[]){"a", "b", "c", "bias"}[which]);
        if (status != D0_OK)
            return status;
        matrix->offset += (int64_t)offset;
    }
    return d0_piece_gemm(piece, &product);
}

/* All of c's buffer afterwards, which the caller frees. */
static char *multiply(d0_runtime *runtime, trial *self)
{
    d0_array *arrays[MATRICES];
    for (int which = 0; which < MATRICES; which++)
        arrays[which] = split_array(runtime, self->product.type, D0_SHAPE(1, self->elements[which]),
                                    self->data[which]);
    d0_arg workspace;
    ASSERT_OK(d0_gemm_workspace(&workspace, runtime, &self->largest));
    ASSERT_OK(d0_launch_function(runtime, multiply_piece, NULL, self,
                                 D0_ARGS(d0_in("a", arrays[A]), d0_in("b", arrays[B]),
                                         d0_inout("c", arrays[C]), d0_in("bias", arrays[BIAS]),
                                         workspace)));
    char *result = read_array(arrays[C]);
    for (int which = 0; which < MATRICES; which++)
        d0_array_free(&arrays[which]);
    return result;
}

/* Rounding errors add up like a random walk, far below the worst case, which would hide a lost
 * term of a long sum. */
static void check_element(trial *self, const char *result, int64_t batch, int64_t i, int64_t j)
{
    const d0_product *product = &self->product;
    const char *a = self->data[A], *b = self->data[B];
    const int64_t a_at = place(self, A, batch, i, 0), b_at = place(self, B, batch, 0, j);
    const int64_t a_step = place(self, A, batch, i, 1) - a_at;
    const int64_t b_step = place(self, B, batch, 1, j) - b_at;
    long double sum = 0;
    for (int64_t p = 0; p < product->k; p++)
        sum += load_element(product->type, a, a_at + p * a_step) *
               load_element(product->type, b, b_at + p * b_step);
    const long double expected =
        product->alpha * sum +
        (product->beta != 0 ? product->beta * value_at(self, C, batch, i, j) : 0) +
        (self->has_bias ? value_at(self, BIAS, batch, 0, j) : 0);
    const long double found = load_element(product->type, result, place(self, C, batch, i, j));
    const double epsilon = product->type == D0_F32 ? FLT_EPSILON : DBL_EPSILON;
    if (!(fabsl(found - expected) <= epsilon * (8 + 32 * sqrt((double)product->k))))
        ck_abort_msg("%" PRId64 " by %" PRId64 " by %" PRId64 ", flags %u: c[%" PRId64 "][%" PRId64
                     "][%" PRId64 "] is %Lg, not %Lg",
                     product->m, product->n, product->k, product->flags, batch, i, j, found,
                     expected);
}

/* Of a large product a sample is recomputed, and the others must have been written. */
static void check_trial(d0_runtime *runtime, trial *self, uint64_t *seed)
{
    const d0_product *product = &self->product;
    const size_t size = d0_type_size(product->type);
    const int64_t count = product->batches * product->m * product->n;
    const int64_t one_in = count * product->k / 200000 + 1;
    char *result = multiply(runtime, self);
    for (int64_t e = 0; e < count; e++) {
        const int64_t batch = e / product->n / product->m, i = e / product->n % product->m;
        const int64_t j = e % product->n, at = place(self, C, batch, i, j);
        char *before = (char *)self->data[C] + (size_t)at * size,
             *after = result + (size_t)at * size;
        if (e == count - 1 || random_below(seed, one_in) == 0 || !memcmp(before, after, size) ||
            isnan(load_element(product->type, result, at)))
            check_element(self, result, batch, i, j);
        memcpy(after, before, size);
    }
    ck_assert_msg(memcmp(result, self->data[C], (size_t)self->elements[C] * size) == 0,
                  "an element outside c has changed");
    free(result);
}

#define PICK(seed, ...)                                                                            \
    ((const double[]){__VA_ARGS__})[random_below(seed, COUNT_OF(((const double[]){__VA_ARGS__})))]

static void check_product(d0_runtime *runtime, d0_product product, uint64_t *seed)
{
    product.alpha = PICK(seed, 1, -0.75);
    product.beta = PICK(seed, 0, 0, 1, -1.5);
    trial self = make_trial(product, random_below(seed, 2), seed);
    check_trial(runtime, &self, seed);
    free_trial(&self);
}

static int64_t near(uint64_t *seed, double edge)
{
    return (int64_t)edge + random_below(seed, 3) - 1;
}

static void check_edges(d0_runtime *runtime, d0_type type, int trials)
{
    uint64_t seed = 1;
    for (int i = 0; i < trials; i++) {
        d0_product product = {.type = type, .flags = (uint32_t)i % 4};
        product.m = near(&seed, PICK(&seed, 2, 2, 6, 12, 16));
        product.n = near(&seed, PICK(&seed, 2, 2, 4, 8, 16, 24, 32, 48, 64, 80, 128));
        product.k = near(&seed, PICK(&seed, 2, 4, 16, 32, 64, 128, 256));
        product.batches = (int64_t)PICK(&seed, 1, 1, 3);
        check_product(runtime, product, &seed);
    }
}

/* m, n, k and batches that pass the limits of tasks, strips and blocks, or have segments. */
static const int64_t LARGE[][4] = {
    {521, 19, 250, 1}, {7, 1100, 35, 1},  {9, 70, 777, 2},   {4200, 5, 3, 1},    {2, 1030, 270, 1},
    {1030, 1, 270, 2}, {1, 9, 2100, 1},   {2, 200, 1, 300},  {27, 16, 18001, 2}, {1, 1, 180001, 1},
    {61, 1, 18001, 1}, {2, 35, 26001, 1}, {13, 530, 333, 1},
};

static d0_product large_product(d0_type type, int i, uint32_t flags)
{
    const int64_t *is = LARGE[i];
    return (d0_product){
        .type = type, .flags = flags, .m = is[0], .n = is[1], .k = is[2], .batches = is[3]};
}

static const d0_type TYPES[] = {D0_F32, D0_F64};

START_TEST(products_are_right_at_every_edge)
{
    d0_runtime *runtime = open_devices("0", D0_KERNEL_SHAPE_CPU);
    check_edges(runtime, TYPES[_i], 200);
    close_runtime(runtime);
}
END_TEST

START_TEST(large_products_are_right)
{
    d0_runtime *runtime = open_devices("0", D0_KERNEL_SHAPE_CPU);
    uint64_t seed = 2;
    for (int i = 0; i < COUNT_OF(LARGE); i++)
        for (uint32_t flags = 0; flags < 4; flags++)
            check_product(runtime,
                          large_product(TYPES[(i + (flags == 1 || flags == 2)) % 2], i, flags),
                          &seed);
    close_runtime(runtime);
}
END_TEST

/* The segments' sums take more than the workspace holds, so the batches go in turns. */
START_TEST(many_batches_share_the_workspace)
{
    d0_runtime *runtime = open_devices("0", D0_KERNEL_SHAPE_CPU);
    uint64_t seed = 3;
    check_product(runtime,
                  (d0_product){.type = D0_F32, .m = 96, .n = 128, .k = 2048, .batches = 22}, &seed);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_huge_products_workspace_is_small_and_serves_others)
{
    d0_runtime *runtime = open_limited(1, 6 << 20);
    uint64_t seed = 5;
    trial self = make_trial(
        (d0_product){.type = D0_F32, .m = 27, .n = 16, .k = 18001, .batches = 1, .alpha = 1}, false,
        &seed);
    self.largest.m = self.largest.n = self.largest.k = self.largest.batches = INT64_C(1) << 40;
    check_trial(runtime, &self, &seed);
    free_trial(&self);
    close_runtime(runtime);
}
END_TEST

START_TEST(other_processors_tiles_are_right)
{
    d0_runtime *runtime = open_processor(_i);
    check_edges(runtime, TYPES[_i], 200);
    close_runtime(runtime);
}
END_TEST

/* The first matrix of c, without gaps. */
static char *first_result(d0_runtime *runtime, d0_product product, uint64_t *gaps)
{
    const size_t row_bytes = (size_t)product.n * d0_type_size(product.type);
    trial self = make_trial(product, true, gaps);
    char *all = multiply(runtime, &self), *first = allocate(product.m, row_bytes);
    for (int64_t i = 0; i < product.m; i++)
        memcpy(first + (size_t)i * row_bytes,
               all + (size_t)place(&self, C, 0, i, 0) * d0_type_size(product.type), row_bytes);
    free(all);
    free_trial(&self);
    return first;
}

START_TEST(bits_follow_from_the_extents_alone)
{
    d0_runtime *runtime = open_devices("0", D0_KERNEL_SHAPE_CPU), *other = open_processor(_i);
    uint64_t gaps = 4;
    for (int i = 0; i < COUNT_OF(LARGE); i++) {
        d0_product product = large_product(TYPES[_i], i, (uint32_t)(i + 3 * _i) % 4);
        product.alpha = 0.3;
        product.beta = -0.7;
        product.batch_grain = product.batches = 1;
        char *alone = first_result(runtime, product, &gaps);
        product.batches = 2;
        char *among = first_result(other, product, &gaps);
        ck_assert_msg(
            memcmp(alone, among, (size_t)(product.m * product.n) * d0_type_size(product.type)) == 0,
            "the bits of product %d differ", i);
        free(alone);
        free(among);
    }
    close_runtime(other);
    close_runtime(runtime);
}
END_TEST

void add_kernel_tests(Suite *suite)
{
    TCase *edges = add_case(suite, "kernel-edges", "cpu-only");
    tcase_add_loop_test(edges, products_are_right_at_every_edge, 0, COUNT_OF(TYPES));
    tcase_add_loop_test(edges, other_processors_tiles_are_right, 0, COUNT_OF(TYPES));
    TCase *blocks = add_case(suite, "kernel-blocks", "cpu-only");
    tcase_add_test(blocks, large_products_are_right);
    tcase_add_loop_test(blocks, bits_follow_from_the_extents_alone, 0, COUNT_OF(TYPES));
    TCase *workspace = add_case(suite, "kernel-workspace", "cpu-only");
    tcase_add_test(workspace, many_batches_share_the_workspace);
    tcase_add_test(workspace, a_huge_products_workspace_is_small_and_serves_others);
}
