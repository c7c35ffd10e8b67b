/* Writing or adding a tensor's per-sample gradients into the columns of wider rows, from `first`
 * on. */
#ifndef D0N_COLUMNS_H
#define D0N_COLUMNS_H

#include "addon.h"

/* `filter`, unless it is NULL, is the shape that `sums` are to be rearranged to. */
d0_status d0n_put_columns(d0_array *wide, int64_t first, d0_array *sums, const d0_shape *filter,
                          bool adds);

/* Each row's outer product of `factors` and `values`. */
d0_status d0n_put_products(d0_array *wide, int64_t first, d0_array *factors, d0_array *values,
                           bool adds);

#endif
