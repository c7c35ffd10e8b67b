/* Simulated annealing on E(w) = sum |a * w - b|, where w has an entry for each index of the last
 * axis. The state stays on the devices, and the steps are a recorded loop.
 * On failure, d0_error_message names the cause. */
#ifndef EXAMPLES_ANNEALER_H
#define EXAMPLES_ANNEALER_H

#include <dim0/dim0.h>

typedef struct annealer annealer;

/* Makes a problem with a known answer, on the devices: `a` and `planted` are uniform in [0, 1) and
 * b = a * planted, all float64. The caller frees the three arrays. */
d0_status annealer_plant(d0_array **a, d0_array **b, d0_array **planted, d0_runtime *runtime,
                         d0_shape shape, uint64_t seed);

/* Starts at w = 0, and waits for its energy, which must be finite. `a` and `b` have one shape, of
 * rank 1 or more. `misfit` is NULL, or code that sets another term of E from a, trial and b. */
d0_status annealer_create(annealer **result, d0_array *a, d0_array *b, uint64_t seed,
                          const char *misfit);

/* Its Metropolis steps: each moves one entry of w and evaluates E in full. The outcome depends on
 * the seed and the total number of steps, not on how they are shared out over runs. */
d0_loop *annealer_loop(const annealer *self);

/* With the loop's step number, these arrays are all that the steps to come depend on. */
enum { ANNEALER_STATE_COUNT = 5 };
d0_array *annealer_state(const annealer *self, int index, const char **name);

/* The number of entries of w. */
int64_t annealer_width(const annealer *self);

/* These wait for the queued steps. `w` has room for annealer_width entries. */
d0_status annealer_energy(annealer *self, double *energy);
d0_status annealer_weights(annealer *self, double *w);

/* Evaluates E(w) anew. That gives the bits of annealer_energy, unless the state is another
 * problem's. */
d0_status annealer_appraise(annealer *self, double *energy);

/* Accepts an empty handle and clears the caller's variable. Call it before closing the runtime. */
void annealer_free(annealer **self);

#endif
