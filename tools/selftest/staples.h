/* Two launches on float32 tables that many checks use, so that each is compiled once. */
#ifndef TOOLS_SELFTEST_STAPLES_H
#define TOOLS_SELFTEST_STAPLES_H

#include "reference.h"

/* y = 0.3 * x + 1.7, rounded twice. `extra` is one more argument, such as d0_when, or NULL. */
d0_kernel *scaling_kernel(void);
d0_status launch_scaling(d0_kernel *scaling, d0_array *y, d0_array *x, const d0_arg *extra);
float *scale_on_host(const float *x, int64_t count);

/* Reduces the array's own values. */
d0_kernel *value_kernel(void);
d0_array *reduce_values(d0_kernel *value, d0_op op, d0_axis axis, d0_array *x);

#endif
