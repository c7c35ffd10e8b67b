/* A user's program: multiplies 1 to 1000 by itself, and prints what consumer.c prints. */
#include <dim0/blas.h>
#include <stdio.h>

enum { COUNT = 1000 };

int main(void)
{
    double values[COUNT], sum = 0;
    for (int i = 0; i < COUNT; i++)
        values[i] = i + 1;

    d0_runtime *runtime = NULL;
    d0_array *x = NULL, *total = NULL;
    d0_blas_options options = D0_INIT(d0_blas_options);
    options.transpose_a = true;
    if (d0_runtime_open(&runtime, NULL) ||
        d0_array_from_host(&x, runtime, D0_F64, D0_SHAPE(COUNT, 1), D0_SPLIT, values) ||
        d0_array_create(&total, runtime, D0_F64, D0_SHAPE(1, 1), D0_SHARED) ||
        d0_gemm(total, 1, x, x, 0, &options) || d0_array_read(total, &sum, sizeof sum) ||
        d0_runtime_close(&runtime)) {
        fprintf(stderr, "%s\n", d0_error_message());
        return 1;
    }
    printf("%s %.0f\n", d0_version(), sum);
    return 0;
}
