/* sgemm: a product of two random float32 matrices. */
#include "workloads.h"

#include <dim0/blas.h>
#include <stdlib.h>

enum { ORDER = 1536 };

typedef struct product {
    d0_array *a, *b, *c;
} product;

static void multiply(void *context)
{
    product *self = context;
    require(d0_gemm(self->c, 1, self->a, self->b, 0, NULL));
    require(d0_array_wait(self->c, D0_FOREVER));
}

/* One element of each row, and at full size of each column. */
static void check(d0_array *result, const float *a, const float *b, int64_t rows)
{
    float *c = bench_allocate(rows * ORDER, sizeof *c);
    require(d0_array_read(result, c, d0_array_bytes(result)));
    for (int64_t i = 0; i < rows; i++) {
        const int64_t j = 7 * i % ORDER;
        double sum = 0;
        for (int64_t p = 0; p < ORDER; p++)
            sum += (double)a[i * ORDER + p] * b[p * ORDER + j];
        require_close(c[i * ORDER + j], sum, 1e-5);
    }
    free(c);
}

double measure_sgemm(d0_runtime *runtime, const bench_options *options)
{
    const int64_t rows = options->rows ? options->rows : ORDER;
    float *a = bench_uniform_values((rows + ORDER) * ORDER);
    const float *b = a + rows * ORDER;
    product work;
    require(d0_array_from_host(&work.a, runtime, D0_F32, D0_SHAPE(rows, ORDER), D0_SPLIT, a));
    require(d0_array_from_host(&work.b, runtime, D0_F32, D0_SHAPE(ORDER, ORDER), D0_SHARED, b));
    require(d0_array_create(&work.c, runtime, D0_F32, D0_SHAPE(rows, ORDER), D0_SPLIT));

    multiply(&work);
    check(work.c, a, b, rows);
    free(a);

    return bench_rate(multiply, &work, 2e-9 * (double)rows * ORDER * ORDER, options->seconds);
}
