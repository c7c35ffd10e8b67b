/* Sums over the lines of a split array, for each column. */
#ifndef D0N_LINE_SUMS_H
#define D0N_LINE_SUMS_H

#include "../layer.h"

typedef enum line_term {
    VALUES,              /* x */
    SQUARED_DEVIATIONS,  /* (x - center)^2 */
    WEIGHTED_DEVIATIONS, /* (x - center) * weights * scale */
} line_term;

typedef struct line_terms {
    line_term term;
    d0_array *x, *weights;    /* split, and of one shape */
    d0_array *center, *scale; /* shared, a line each */
} line_terms;

/* Into `total`, a flat shared array of one line. */
d0_status d0n_sum_terms(const layer_run *run, d0_array *total, line_terms terms);

/* As the gradient of the node's tensor number `tensor`. */
d0_status d0n_sum_terms_as_gradient(const layer_run *run, int tensor, line_terms terms);

#endif
