/* What the tests of libdim0-blas share. */
#ifndef TESTS_BLAS_H
#define TESTS_BLAS_H

#include "harness.h"

#include <dim0/blas_pieces.h>

void add_kernel_tests(Suite *suite);

#endif
