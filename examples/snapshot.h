/* An annealer's state in the host's memory, where the loss of a device cannot spoil it. */
#ifndef EXAMPLES_SNAPSHOT_H
#define EXAMPLES_SNAPSHOT_H

#include "annealer.h"

/* Start it zeroed. */
typedef struct snapshot {
    char *values; /* the arrays, one after the other; NULL until one is taken */
    int64_t steps;
} snapshot;

/* Between steps. If it fails, the last snapshot stays. */
d0_status snapshot_take(snapshot *self, const annealer *state);

/* Into any annealer of the same problem. */
d0_status snapshot_restore(const snapshot *self, annealer *state);

void snapshot_free(snapshot *self);

#endif
