/* The order of an epoch. Checkpoints depend on it, so it never changes: see docs/datasets.md. */
#ifndef D0N_SHUFFLE_H
#define D0N_SHUFFLE_H

#include <stdint.h>

/* Fills `order` with a permutation of 0 to rows - 1. */
void d0n_shuffle(int64_t *order, int64_t rows, uint64_t seed, int64_t epoch);

#endif
