/* Estimates pi as the area under a quarter circle, with the points split over all devices. */
#include <dim0/dim0.h>
#include <stdio.h>

int main(void)
{
    const int points = 10000000;
    d0_runtime *runtime = NULL;
    d0_array *x = NULL, *sum = NULL;
    d0_kernel *height = NULL;
    double total = 0;

    bool failed = d0_runtime_open(&runtime, NULL) ||
                  d0_array_create(&x, runtime, D0_F64, D0_SHAPE(points), D0_SPLIT) ||
                  d0_array_random(x, D0_UNIFORM, /* seed */ 1, /* stream */ 0) ||
                  d0_kernel_expr(&height, runtime, "sqrt(1 - x * x)") ||
                  d0_reduce(&sum, height, D0_SUM, D0_AXIS_ALL, D0_ARGS(d0_in("x", x))) ||
                  d0_array_read(sum, &total, sizeof total); /* waits for the devices */
    if (failed)
        fprintf(stderr, "first: %s\n", d0_error_message());
    else
        printf("pi is about %.6f\n", 4 * total / points);
    return d0_runtime_close(&runtime) || failed; /* frees the arrays and the kernel too */
}
