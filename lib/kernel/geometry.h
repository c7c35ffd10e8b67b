/* Sizes on which the generated code and its launches agree. */
#ifndef D0I_KERNEL_GEOMETRY_H
#define D0I_KERNEL_GEOMETRY_H

#include "device/runtime.h"

/* These three are part of the order of every reduction: changing one changes results. */
enum { LANE_LEVEL = 7, LANES = 1 << LANE_LEVEL, TILE = 32 * LANES };

static inline bool has_cpu_shape(const device *target)
{
    return target->hardware.info.kernel_shape == D0_KERNEL_SHAPE_CPU;
}

static inline int group_size(const device *target)
{
    return has_cpu_shape(target) ? 1 : LANES;
}

/* How many work-groups keep every compute unit busy to the end. */
static inline int64_t ample_groups(const device *target)
{
    return (int64_t)target->hardware.info.compute_units * (has_cpu_shape(target) ? 32 : 16);
}

/* Partials in a batch of cpu/columns.cl, which should stay in the first cache. */
static inline int cpu_column_batch_level(size_t partial_bytes)
{
    return partial_bytes > 8 ? 9 : 10;
}

/* Over dimension 0: the most columns of a work-group, and the levels that it climbs above a batch.
 */
static inline int column_block(const device *target)
{
    return has_cpu_shape(target) ? 512 : LANES;
}

enum { COLUMN_DEPTH = 7 };

#endif
