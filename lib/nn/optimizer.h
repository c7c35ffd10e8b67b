/* An optimiser's state. */
#ifndef D0N_OPTIMIZER_H
#define D0N_OPTIMIZER_H

#include "model.h"

enum { MOST_MOMENTS = 2 };

/* Something that an optimiser keeps for each parameter. */
typedef struct moment {
    const char *name; /* PyTorch's */
    bool is_square;
    d0_array *values; /* laid out as the model's parameters are */
} moment;

struct d0_optimizer {
    d0_model *model;
    d0_optimizer_options settings; /* as it was created */
    double learning_rate;
    bool rate_was_set; /* by the user, since it was created */

    moment moments[MOST_MOMENTS];
    int moment_count;

    /* Of rank 0, on the devices, since only they know which steps took effect. The corrections
     * are Adam's for the next step: 1 - beta1^t, and the root of 1 - beta2^t. */
    d0_array *steps, *correction, *root_correction;
};

/* NULL for a number that is no method. */
const char *d0n_method_name(int64_t method);

/* Names the moments that these settings need, without values, and returns their number. */
int d0n_name_moments(moment *moments, const d0_optimizer_options *settings);

/* Whether a rate, a decay or the like is at least 0, and finite in float32. */
bool d0n_is_usable_setting(double value);
d0_status d0n_check_setting(const char *name, double value);

/* Reads and checks them. */
d0_status d0n_optimizer_settings(d0_optimizer_options *settings, const d0_optimizer_options *given);

#endif
