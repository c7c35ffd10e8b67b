/* A classifier of items that are lists of entries, and items for it to learn from. */
#ifndef EXAMPLES_RAGGED_MODEL_H
#define EXAMPLES_RAGGED_MODEL_H

#include <dim0/nn.h>

enum { ENTRY_FEATURES = 32, HIDDEN_FEATURES = 64, ATTENTION_HEADS = 4 };

/* Its inputs are "entries", which is ragged, and "labels". Its output is a logit for each item. */
d0_status ragged_model_create(d0_model **model, d0_runtime *runtime, uint64_t seed);

typedef struct item_set {
    int64_t count;
    int64_t *offsets; /* one more than items */
    float *entries;
    size_t entry_bytes; /* of them all */
    float *labels;      /* 0 or 1 */
} item_set;

/* Entries are noise, but in an item with the label 1, some also have a fixed pattern. Lengths are
 * uniform between the bounds. It moves the random state on. Free the set even after a failure. */
d0_status items_draw(item_set *set, int64_t count, int64_t shortest, int64_t longest,
                     uint64_t *state);
void items_free(item_set *set);

/* The set must outlast it. */
d0_status items_as_dataset(d0_dataset **dataset, d0_runtime *runtime, const item_set *set,
                           const d0_dataset_options *options);

#endif
