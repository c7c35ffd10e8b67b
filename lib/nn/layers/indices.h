/* Integer inputs that must lie in a range: indices, lengths and ragged labels. */
#ifndef D0N_INDICES_H
#define D0N_INDICES_H

#include "../layer.h"

/* Copies the integers of an input into the node's row state 0, as int32. One outside 0 to `last`
 * becomes -1 there, and is a fault of its row or, in a layer on entries, of its item. */
d0_status d0n_take_indices(d0_array **indices, const layer_run *run, int input, int64_t last);

/* That row state again, in the backward pass. */
d0_status d0n_taken_indices(d0_array **indices, const layer_run *run, int input);

#endif
