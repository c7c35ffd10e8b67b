/* What the tests of libdim0-blas share. */
#ifndef TESTS_BLAS_H
#define TESTS_BLAS_H

#include "harness.h"

#include <dim0/blas_pieces.h>

/* By a test's `_i`. */
static const d0_type FLOAT_TYPES[] = {D0_F32, D0_F64};

/* Numbers of one of those types on the host, each with how far a result may be from it. */
typedef struct numbers {
    d0_type type;
    d0_shape shape;
    int64_t count;
    long double *values, *slack;
} numbers;

/* In [-1, 1), exact in their type. */
numbers random_numbers(d0_type type, d0_shape shape, uint64_t *seed);
void fill_numbers(numbers *self, long double value);
void free_numbers(numbers *self);

d0_array *array_of(d0_runtime *runtime, const numbers *source, d0_placement placement);

/* NaN matches NaN alone. `label` names the case in a failure. */
void assert_near(d0_array *array, const numbers *expected, const char *label);

/* The reference for d0_piece_gemm, in long double. Buffers are not looked at. `bias` may be NULL.
 */
void multiply_on_host(numbers *c, const numbers *a, const numbers *b, const numbers *bias,
                      d0_product product);

d0_blas_options blas_options(uint32_t transposes, int64_t grain);

/* These run again on CLBlast's large-matrix path. */
void add_products_to(TCase *test_case);
void add_pieces_to(TCase *test_case);

void add_clblast_tests(Suite *suite);
void add_extending_tests(Suite *suite);
void add_kernel_tests(Suite *suite);
void add_large_matrix_tests(Suite *suite);
void add_refusal_tests(Suite *suite);
void add_vector_tests(Suite *suite);

#endif
