#include "blas.h"

int main(void)
{
    Suite *suite = suite_create("blas");
    add_kernel_tests(suite);
    return run_tests(srunner_create(suite));
}
