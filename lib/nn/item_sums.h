/* Per-sample gradients of a layer on entries. */
#ifndef D0N_ITEM_SUMS_H
#define D0N_ITEM_SUMS_H

#include "model.h"

/* As d0n_launch_row_sums, but `sums` has a row for each of the run's items, which gets the total of
 * its entries. Several items take memory for such a row for each entry, and a single one none. */
d0_status d0n_launch_item_sums(const layer_run *run, d0_array *sums, d0_piece_fn function,
                               d0_args args);

#endif
