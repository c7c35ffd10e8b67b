/* How a stage of a convolution is cut into tiles and segments in the GPU shape. */
#ifndef D0N_LAYERS_CONVOLUTION_TILED_PLAN_H
#define D0N_LAYERS_CONVOLUTION_TILED_PLAN_H

#include "convolution.h"

/* The terms that a group has in local memory at a time, as in cl/nn/tiled_convolution.cl. */
enum { STEP_TERMS = 8 };

/* What a work-group has of a product, and what each of its members has. */
typedef struct tile_shape {
    int lines, columns, own_lines, own_columns;
    bool needs_quads; /* it has no registers to spare for loading single values */
    double cost;      /* of a multiplication, as estimated from the loads that go with it */
} tile_shape;

enum { TILE_SHAPES = 4 };
extern const tile_shape d0n_tile_shapes[TILE_SHAPES];

static inline int tile_members(const tile_shape *tile)
{
    return tile->lines / tile->own_lines * (tile->columns / tile->own_columns);
}

typedef struct tiling {
    const tile_shape *tile; /* NULL if the device has room for none */
    /* There is a product for each phase of the strides, or each grain. These are the largest's. */
    int64_t phases, lines, columns, terms;
    int64_t size; /* the results of a grain, or of all rows */
    /* Each sum is cut into so many segments, of so many steps, or evenly if that is 0. */
    int64_t segments, segment_steps;
    int64_t grain, grains_at_once; /* the rows of one result, and the results that fit scratch */
    /* Images vary faster than places, so that a tile can skip what is padding to all its lines. */
    bool by_place;
} tiling;

/* It does not shrink as job->rows grows. */
int64_t d0n_tiling_scratch(const convolution_job *job);

/* `in_quads` says that both operands can be loaded four values at a time. */
tiling d0n_plan_tiling(const convolution_job *job, bool in_quads);

#endif
