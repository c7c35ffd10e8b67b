/* The host's answers, written from docs/reproducibility.md and sharing no code with the library. */
#ifndef TOOLS_SELFTEST_REFERENCE_H
#define TOOLS_SELFTEST_REFERENCE_H

#include "check.h"

/* ---- Reductions, of float32, float64 and int32 ---- */

/* Stands for a user's operation on floats, `a + b + a * b`, whose bits depend on the order. */
enum { OWN_OP = -1 };

typedef struct table {
    d0_type type;
    int64_t rows, columns;
    const void *values;
} table;

d0_type reduced_type(d0_op op, d0_type type);
void *reduce_on_host(d0_op op, d0_axis axis, table input);

/* ---- Random streams ---- */

typedef struct block {
    uint32_t x, y, z, w;
} block;

/* Philox4x32-10, whose key is x and y. */
block philox(block counter, block key);
block launch_key(uint64_t seed, uint32_t stream, int64_t step);

/* For rows and positions below 2^32. */
block draw(block key, int64_t row, int64_t position, uint32_t number);

uint64_t bits64_of(block drawn);
float uniform_of(uint32_t bits);

/* The high 64 bits of the product. */
uint64_t high_product(uint64_t a, uint64_t b);

#endif
