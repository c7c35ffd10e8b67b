/* Ensembles of two kinds of perceptron under MSE, with Adam. Their inputs are "x" and "target". */
#ifndef EXAMPLES_PAIRS_H
#define EXAMPLES_PAIRS_H

#include <dim0/nn.h>

enum { MOST_LAYERS = 3, USUAL_PAIRS = 40, FIRST_PAIR_ROWS = 64 };

/* Its linear layers are named "0", "2" and so on, as in a Sequential with the activations. */
typedef struct perceptron {
    int layers;
    int64_t widths[MOST_LAYERS + 1];
    d0_status (*activate)(d0_node **y, d0_node *x);
} perceptron;

/* 32-64-64-1 with ReLU, and 16-24-1 with tanh. */
extern const perceptron wide_perceptron, slim_perceptron;

typedef struct member {
    const perceptron *kind;
    int64_t rows;
    d0_array *x, *target;
} member;

/* Pair j is the members 2j, which is wide, and 2j + 1, of 8j rows more than the first. They have no
 * data yet. */
member pair_member(int64_t number, int64_t first_pair_rows);

/* Gives member i normal values: `x` from the stream 2i, and `target` from 2i + 1. */
d0_status members_draw(member *members, int64_t count, d0_runtime *runtime, uint64_t seed);

/* Sub-model i is member i, with initial values from the seed. */
d0_status members_gather(d0_ensemble **ensemble, const member *members, int64_t count,
                         d0_runtime *runtime, uint64_t seed);

#endif
