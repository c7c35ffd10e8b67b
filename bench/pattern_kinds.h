/* The kinds of work that bench/patterns times, each with its check on the host. */
#ifndef BENCH_PATTERN_KINDS_H
#define BENCH_PATTERN_KINDS_H

#include "require.h"

typedef struct pattern_kind pattern_kind;

typedef struct pattern {
    const pattern_kind *kind;
    d0_runtime *runtime;
    const float *values; /* of x, on the host */
    int64_t rows, width;

    d0_kernel *kernel;
    d0_array *x, *other;
    int64_t *order;
    float *received;
    d0_array *result; /* a new one from each run, as a user would get it */
} pattern;

struct pattern_kind {
    const char *name;
    int passes; /* arrays of x's size that it reads or writes */
    void (*run)(pattern *self);
    void (*check)(pattern *self);

    /* The rest may be zero. */
    void (*rule)(double *row, const pattern *self); /* makes a row of x that of the result */
    void (*prepare)(pattern *self);
    const char *code;
    d0_form form; /* an expression by default */
    d0_op op;
    d0_axis axis;
};

/* NULL if there is none of that name. */
const pattern_kind *find_pattern_kind(const char *name, size_t length);

/* Makes the arrays and the kernel, given the fields above them. */
void pattern_open(pattern *self);
void pattern_close(pattern *self);

#endif
