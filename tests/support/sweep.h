/* The property test: random reductions, each run on several runtimes and checked on the host. */
#ifndef TESTS_SWEEP_H
#define TESTS_SWEEP_H

#include <dim0/dim0.h>

/* Each path through a reduction is a program to compile, so a quick run picks some. */
enum {
    SHORT_ROWS = 1, /* over everything or within rows, up to 128 elements a row */
    LONG_ROWS = 2,  /* the same, for longer rows */
    COLUMNS = 4,    /* over dimension 0 */
    ALL_PATHS = 7,
};

typedef struct sweep {
    d0_type type;
    d0_op op;
    unsigned paths;
    int trials;
} sweep;

/* Runs every trial on 1 to 4 devices. The trials depend on the seed but not on the kernel shape,
 * and each must give the host's bits. They have about `max_elements` at most. */
void run_sweep(sweep plan, d0_kernel_shape shape, uint64_t seed, int64_t max_elements);

/* Values whose result shows a wrong order, a lost element or a wrong tie. The caller frees them. */
void *telling_values(uint64_t *state, d0_type type, d0_op op, int64_t count);

/* Reduces the array's own values. Every caller shares the programs that this compiles. */
d0_status try_reduce(d0_array **result, d0_array *array, d0_op op, d0_axis axis);
d0_array *reduce_array(d0_array *array, d0_op op, d0_axis axis);

#endif
