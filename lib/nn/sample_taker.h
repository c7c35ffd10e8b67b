/* Collects the per-sample gradients of one part of a batch, or their squared norms. */
#ifndef D0N_SAMPLE_TAKER_H
#define D0N_SAMPLE_TAKER_H

#include "model.h"

typedef struct sample_taker sample_taker;

typedef enum sample_goal {
    SAMPLE_GRADIENTS,
    SAMPLE_FAULTS_ALONE,
    SAMPLE_SQUARES,
    SAMPLE_FORMED_SQUARES, /* without the layers' shortcuts, whose factors may overflow */
    SAMPLE_SCALED_SQUARES, /* likewise, and of the gradients times SAMPLE_SCALE */
} sample_goal;

/* It brings any float's square within range. */
#define SAMPLE_SCALE 0x1p-65F

d0_status d0n_taker_create(sample_taker **taker, d0_model *model, sample_goal goal);
void d0n_taker_free(sample_taker **taker);

/* The elements that it keeps for each row: the most that it may need, until a part has shown it. */
int64_t d0n_taker_row_elements(const sample_taker *self);

/* These stand around a d0n_sample_pass. Its arrays are cut between devices at multiples of `unit`
 * rows. *result, of the shape (rows, parameters) or (rows, 1), is lent until the next part. A
 * pass skips the layers on a ragged input without any entries. */
d0_status d0n_taker_begin(sample_taker *self, int64_t rows, int64_t unit, bool skips_layers);
d0_status d0n_taker_end(d0_array **result, sample_taker *self);

#endif
