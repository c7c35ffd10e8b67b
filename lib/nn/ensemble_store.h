/* What a checkpoint reads and writes of an ensemble. */
#ifndef D0N_ENSEMBLE_STORE_H
#define D0N_ENSEMBLE_STORE_H

#include "graph.h"

/* Each sub-model's own tensors in turn, and then the shared ones, each once. */
typedef struct ensemble_tensor {
    const tensor *of;
    const char *owner; /* its sub-model's name; NULL if it is shared */
} ensemble_tensor;

d0_runtime *d0n_ensemble_runtime(const d0_ensemble *self);
int64_t d0n_ensemble_tensor_count(const d0_ensemble *self);
ensemble_tensor d0n_ensemble_tensor(const d0_ensemble *self, int64_t number);

/* Refuses tensors that would have one key in a checkpoint. */
d0_status d0n_ensemble_check_keys(const d0_ensemble *self);

/* For `moment`; otherwise that counts a parameter's moments as optimizer.h does. */
enum { TENSOR_ITSELF = -1 };

/* The whole tensor, in PyTorch's layout. */
d0_status d0n_ensemble_fetch(d0_ensemble *self, int64_t number, int moment, void *data);
d0_status d0n_ensemble_put(d0_ensemble *self, int64_t number, int moment, const void *data);

/* Zeroes all parameters, and perhaps their moments, before all are put: failed work may have spoilt
 * their arrays, which a write to one tensor would not mend. */
d0_status d0n_ensemble_clear(d0_ensemble *self, bool with_moments);

typedef struct ensemble_progress {
    d0_optimizer_options settings; /* as it was created; never written */
    double learning_rate;
    bool rate_was_set;
    int64_t steps, training_passes;
    uint64_t seed;
} ensemble_progress;

ensemble_progress d0n_ensemble_progress(const d0_ensemble *self);

/* Also forgets the latest pass. */
d0_status d0n_ensemble_set_progress(d0_ensemble *self, const ensemble_progress *progress);

#endif
