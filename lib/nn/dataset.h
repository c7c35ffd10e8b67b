/* What a checkpoint keeps of a data set. */
#ifndef D0N_DATASET_H
#define D0N_DATASET_H

#include "addon.h"

#include <dim0/nn.h>

d0_dataset_options d0n_dataset_options(const d0_dataset *dataset);

/* Later epochs, and the rest of this one, are in the order that these give. */
void d0n_dataset_set_order(d0_dataset *dataset, bool shuffle, uint64_t seed);

#endif
