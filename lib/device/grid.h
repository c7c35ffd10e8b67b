/* The sizes with which a number of work-groups is launched. */
#ifndef D0I_DEVICE_GRID_H
#define D0I_DEVICE_GRID_H

#include "base/numbers.h"
#include "device/runtime.h"

typedef struct grid {
    size_t items[3], group[3];
} grid;

static inline grid plain_grid(int64_t groups, size_t group_size)
{
    return (grid){{(size_t)groups * group_size, 1, 1}, {group_size, 1, 1}};
}

/* Older PoCL keeps an entry for each grid width that a kernel has grown to, and aborts the process
 * if two of them are running at once. So there, every grid is equally wide, and d0_group in base.cl
 * leaves the surplus groups idle. */
static inline grid grid_on(const device *where, int64_t groups, size_t group_size)
{
    const int64_t side = 64;
    if (!where->hardware.needs_even_grids)
        return plain_grid(groups, group_size);
    const int64_t layers = divide_up(groups, side * side);
    return (grid){
        {(size_t)side * group_size, (size_t)divide_up(groups, side * layers), (size_t)layers},
        {group_size, 1, 1}};
}

#endif
