/* dim0's own kernels for the CPU shape. */
#include "blas.h"

void add_kernel_tests(Suite *suite)
{
    (void)suite;
}
