/* Where rows are cut, by weights. All under plan_lock. */
#ifndef D0I_ARRAY_SPLIT_H
#define D0I_ARRAY_SPLIT_H

#include "base/numbers.h"
#include "device/runtime.h"

/* The part of `rows` that is the device's, among those that serve this kind of work. */
range d0i_split_share(const d0_runtime *runtime, range rows, int index, bool float64);

/* The device for work and values that are not split. It is a lost one only if all are. */
device *d0i_split_primary(d0_runtime *runtime, bool float64);

/* The first row of each rank, and then `rows`. */
void d0i_split_ranks(int64_t *cuts, const d0_runtime *runtime, int64_t rows);

#endif
