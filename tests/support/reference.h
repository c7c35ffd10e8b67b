/* Reductions on the host, written from the manual and sharing no code with the library. */
#ifndef TESTS_REFERENCE_H
#define TESTS_REFERENCE_H

#include <dim0/dim0.h>

/* A host array, flattened to two dimensions. */
typedef struct host_matrix {
    d0_type type;
    int64_t rows;
    int64_t columns;
    const void *data;
} host_matrix;

host_matrix host_matrix_of(d0_type type, d0_shape shape, const void *data);

bool is_float(d0_type type);
bool is_signed(d0_type type);

/* Exact for every type, where long double has 64 bits of precision. */
long double load_element(d0_type type, const void *data, int64_t index);
void store_float(d0_type type, void *data, int64_t index, long double value);

/* Keeps the low bits. */
void store_integer(d0_type type, void *data, int64_t index, uint64_t bits);

/* NumPy's choice. */
d0_type reduced_type(d0_type type, d0_op op);

int64_t result_count(host_matrix matrix, d0_axis axis);
int64_t values_per_result(host_matrix matrix, d0_axis axis);

/* The bits that dim0 promises: floats are combined in the documented order. The caller frees the
 * result. Min, max, argmin and argmax need at least one value a result. */
void *reference_reduce(host_matrix matrix, d0_op op, d0_axis axis);

/* Whether a float sum, product or mean is within rounding error of a plain long double loop. */
bool is_accurate(host_matrix matrix, d0_op op, d0_axis axis, const void *result);

#endif
