/* An annealer's state in a safetensors file: its arrays, and metadata that gives the steps done and
 * ties them to their problem. */
#ifndef EXAMPLES_CHECKPOINT_H
#define EXAMPLES_CHECKPOINT_H

#include "annealer.h"

typedef struct checkpoint {
    const char *path;
    annealer *state;
    char seed[24];
    char start_energy[32]; /* it has the same bits on any devices, so it stands for b */
} checkpoint;

/* The annealer has made no step yet. With `resumes`, it goes on from the file, if there is one.
 * A file of another kind is refused in any case, since saving would destroy it. */
d0_status checkpoint_open(checkpoint *self, const char *path, annealer *state, uint64_t seed,
                          bool resumes);

/* Whenever the program ends, the file is the old checkpoint or the new. */
d0_status checkpoint_save(const checkpoint *self);

#endif
