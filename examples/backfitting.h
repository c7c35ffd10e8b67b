/* An outer loop around an ensemble: the two models of each pair add up to fit one response. */
#ifndef EXAMPLES_BACKFITTING_H
#define EXAMPLES_BACKFITTING_H

#include "pairs.h"

/* Its arrays last until the runtime closes. */
typedef struct backfitting {
    int64_t pairs;
    member *members;
    float **responses; /* by pair */
    float *fitted[2];  /* room for the two models of any pair */
    d0_ensemble *ensemble;
} backfitting;

/* Makes up the data: a pair's response is u[0] u[1] + sin(2 v[0]) and some noise, where the wide
 * model sees u and the slim one v. Destroy it even if this fails. */
d0_status backfitting_create(backfitting *self, d0_runtime *runtime, int64_t pairs, uint64_t seed);
void backfitting_destroy(backfitting *self);

/* Gives all models new targets from their fitted values. `residual` becomes the sum over the pairs
 * of the mean square of what the two leave of their response. */
d0_status backfitting_retarget(double *residual, backfitting *self);

#endif
