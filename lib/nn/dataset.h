/* A data set's state, and what a checkpoint keeps of it. */
#ifndef D0N_DATASET_H
#define D0N_DATASET_H

#include "field.h"

enum { NO_EPOCH = -1 };

struct d0_dataset {
    d0_runtime *runtime;
    d0_dataset_options options;
    field *fields;
    d0_feed *feeds; /* one for each */
    size_t field_count;
    int64_t rows;
    int64_t epoch, row; /* of the next batch */

    bool is_planned; /* each field is resident or streamed, and no more can be added */
    bool has_resident, has_streamed;
    int64_t *order;
    int64_t ordered_epoch;  /* whose order that is, or NO_EPOCH */
    d0_array *shared_order; /* the same, if resident fields are shuffled; else one element */
    errand reader;
    selection fetching; /* by the reader, if that is under way */
};

d0_dataset_options d0n_dataset_options(const d0_dataset *dataset);

/* Later epochs, and the rest of this one, are in the order that these give. */
void d0n_dataset_set_order(d0_dataset *dataset, bool shuffle, uint64_t seed);

d0_status d0n_check_has_fields(const d0_dataset *dataset);

/* The batch from row `first` on, of the current epoch's shuffle or of the stored order. */
d0_status d0n_take_batch(d0_batch *batch, d0_dataset *dataset, int64_t first, bool is_shuffled);

#endif
