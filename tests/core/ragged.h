/* What the tests of ragged arrays share: lengths, and one job whose answer the host knows. */
#ifndef TESTS_RAGGED_H
#define TESTS_RAGGED_H

#include "core.h"

#include <dim0/ragged.h>

void add_ragged_array_tests(Suite *suite);
void add_ragged_misuse_tests(Suite *suite);

typedef enum spread {
    NO_ROWS,
    ALL_EMPTY,
    ONE_ROW,
    TWO_ROWS,
    ONE_HUGE_ROW,
    EMPTY_ENDS,
    LONG_FIRST, /* a cut by rows would leave the first device most of the entries */
    MIXED,
    SPREAD_COUNT,
    LARGE = SPREAD_COUNT, /* about two megabytes of float32 pairs, with a few long rows */
} spread;

typedef struct layout {
    int64_t rows, entries;
    int64_t *lengths, *offsets;
} layout;

layout layout_from(int64_t rows, const int64_t *lengths);
layout layout_of(spread kind, uint64_t seed);
void free_layout(layout *self);

/* int32 values that count from `first`. `shape` is that of an entry. */
d0_array *counting_ragged(d0_runtime *runtime, const layout *rows, d0_shape entry, int32_t first);

void assert_lengths(d0_array *array, const layout *rows);

/* For each row: sums the float32 pairs of x, writes y with x's lengths, and adds to z, which has
 * other lengths. `total` is the sum of the sums. */
typedef struct job {
    d0_form form;
    layout x_rows, z_rows;
    float *x_values;
    d0_kernel *kernel;
    d0_array *x, *y, *z, *keys, *sums, *total;
} job;

job make_job(d0_runtime *runtime, d0_form form, spread kind);
void free_job(job *self);

#define NO_ARGS d0_args_of(NULL, 0)

/* On some of its rows. */
d0_status try_job(const job *self, int64_t first_row, int64_t rows, d0_args extra);

/* It has run so many times on those rows, and never on the others. */
void assert_job(const job *self, int64_t first_row, int64_t rows, int runs);

/* It has run once on all rows, with d0_only_row. */
void assert_job_chose(const job *self, int64_t row);

/* Runs it once on all rows, and checks. */
void check_job(const job *self);

#endif
