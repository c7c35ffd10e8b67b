/* A user's program: opens a runtime over MPI, and prints what consumer.c prints. */
#include <dim0/mpi.h>
#include <inttypes.h>
#include <stdio.h>

enum { COUNT = 1000 };

int main(void)
{
    int64_t values[COUNT], sum = 0;
    for (int i = 0; i < COUNT; i++)
        values[i] = i + 1;

    d0_runtime *runtime = NULL;
    d0_array *x = NULL, *total = NULL;
    d0_kernel *square = NULL;
    if (d0_mpi_open(&runtime, MPI_COMM_WORLD, NULL) ||
        d0_array_from_host(&x, runtime, D0_I64, D0_SHAPE(COUNT), D0_SPLIT, values) ||
        d0_kernel_expr(&square, runtime, "x * x") ||
        d0_reduce(&total, square, D0_SUM, D0_AXIS_ALL, D0_ARGS(d0_in("x", x))) ||
        d0_array_read(total, &sum, sizeof sum) || d0_runtime_close(&runtime)) {
        fprintf(stderr, "%s\n", d0_error_message());
        return 1;
    }
    printf("%s %" PRId64 "\n", d0_version(), sum);
    return 0;
}
