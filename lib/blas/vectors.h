/* What the calls on matrices take from those on vectors. */
#ifndef D0B_VECTORS_H
#define D0B_VECTORS_H

#include "product.h"

/* Both are of one float type and one runtime. */
d0_status d0b_check_alike(const char *x_name, const d0_array *x, const char *y_name,
                          const d0_array *y);

/* y = alpha * x + beta * y, for arrays of one shape that are alike, however they are placed. */
d0_status d0b_axpby(d0_array *y, double alpha, d0_array *x, double beta);

#endif
