/* A layer from the user's kernels: own.c checks and adds it, and own_passes.c runs it. */
#ifndef D0N_OWN_H
#define D0N_OWN_H

#include "../layer.h"

/* An input or a parameter, as the kernels name it and its gradient. */
typedef struct own_names {
    char *value, *gradient;
} own_names;

typedef struct own_settings {
    d0_form form;
    char *forward, *backward, *helpers;
    own_names inputs[MOST_INPUTS], parameters[MOST_TENSORS];
} own_settings;

d0_status d0n_own_forward(const layer_run *run);
d0_status d0n_own_backward(const layer_run *run);

#endif
