/* Matrix products. Their values are small integers, so every order of a sum gives the same bits. */
#include "check.h"

#include <dim0/blas.h>

static float *small_integers(int64_t count)
{
    const uint8_t *bits = random_values(D0_U8, count);
    float *values = zeros(count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)(bits[i] % 7 - 3);
    return values;
}

static void check_transposes(const trial *self)
{
    (void)self;
    enum { M = 67, N = 45, K = 131 };
    const float *a = small_integers(M * K), *b = small_integers(K * N), *c = small_integers(M * N);
    for (int way = 0; way < 3; way++) {
        d0_blas_options options = D0_INIT(d0_blas_options);
        options.transpose_a = way == 1;
        options.transpose_b = way == 2;
        about("%s", (const char *[]){"a b", "a' b", "a b'"}[way]);
        float *expected = zeros(M * N, sizeof *expected);
        for (int i = 0; i < M * N; i++) {
            expected[i] = -c[i];
            for (int k = 0; k < K; k++)
                expected[i] += 2 * a[way == 1 ? k * M + i / N : i / N * K + k] *
                               b[way == 2 ? i % N * K + k : k * N + i % N];
        }
        d0_array *result = (way == 1 ? shared_array : split_array)(D0_F32, D0_SHAPE(M, N), c);
        MUST(d0_gemm(result, 2, split_array(D0_F32, way == 1 ? D0_SHAPE(K, M) : D0_SHAPE(M, K), a),
                     (way == 1 ? split_array : shared_array)(
                         D0_F32, way == 2 ? D0_SHAPE(N, K) : D0_SHAPE(K, N), b),
                     -1, &options));
        expect_array("c", result, D0_F32, expected);
    }
}

static double *times_vector(const float *matrix, const double *vector, int64_t side)
{
    double *product = zeros(side, sizeof *product);
    for (int64_t i = 0; i < side; i++)
        for (int64_t k = 0; k < side; k++)
            product[i] += matrix[i * side + k] * vector[k];
    return product;
}

/* CLBlast has other kernels for large matrices. The host only checks that c v = a (b v). */
static void check_large(const trial *self)
{
    int64_t side = 2000;
    while ((uint64_t)(side * side) * sizeof(float) > self->largest_array / 2)
        side /= 2;
    const d0_shape shape = D0_SHAPE(side, side);
    const float *a = small_integers(side * side), *b = small_integers(side * side);
    const uint16_t *bits = random_values(D0_U16, side);
    double *vector = zeros(side, sizeof *vector);
    for (int64_t i = 0; i < side; i++)
        vector[i] = bits[i] + 1;
    d0_array *c = split_array(D0_F32, shape, NULL);
    about("%d x %d", (int)side, (int)side);
    MUST(d0_gemm(c, 1, split_array(D0_F32, shape, a), shared_array(D0_F32, shape, b), 0, NULL));
    expect_values("c v", times_vector(values_of(c), vector, side), D0_F64, D0_SHAPE(side),
                  times_vector(a, times_vector(b, vector, side), side));
}

const check product_checks[] = {
    {"transposes", "Small products, and one that is added up over the devices",
     .run = check_transposes},
    {"large", "A product of 2000 x 2000, as memory allows", .run = check_large},
    {.name = NULL},
};
