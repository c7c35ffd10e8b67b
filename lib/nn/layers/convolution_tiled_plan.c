#include "convolution_tiled_plan.h"

#include <math.h>

const tile_shape d0n_tile_shapes[TILE_SHAPES] = {
    {128, 64, 8, 8, true, 1.0},
    {128, 32, 8, 4, false, 1.3},
    {32, 32, 4, 4, false, 1.7},
    {64, 16, 4, 4, false, 1.9},
};

enum {
    /* The work-items that keep a compute unit busy, and those that it is sure to hold. */
    BUSY_ITEMS = 256,
    HELD_ITEMS = 384,
    MOST_SUMS_AN_ITEM = 64,

    /* In terms. Short segments are mostly overhead, and long ones would alarm a watchdog. */
    SHORTEST_SEGMENT = 128,
    SHORTEST_IN_GRAIN = 1024,
    LONGEST_SEGMENT = 1 << 15,
    MOST_SEGMENTS = 512,
    SUMS_A_GRAIN = 1 << 20, /* in all its segments; a few grains then fill a large device */

    /* In multiplications: a segment's value, written and read, and a launch for a compute unit. */
    JOIN_COST = 64,
    LAUNCH_COST = 1 << 19,

    SMALL_IMAGE = 64, /* pixels, of which a good part is at the edge */
    SHARE_OF_MEMORY = 16,
};

static bool has_grains(const convolution_job *job)
{
    return job->stage == TO_FILTER && job->grain > 0;
}

/* Without a tile, and in one segment. */
static tiling product_of(const convolution_job *job)
{
    const sliding *by = &job->of->by;
    const int64_t features = job->of->features, depth = patch_depth(job->of);
    const int64_t rows = has_grains(job) ? smaller(job->grain, job->rows) : job->rows;
    tiling plan = {.phases = 1, .columns = features, .segments = 1, .grain = rows};
    plan.grains_at_once = rows > 0 ? divide_up(job->rows, rows) : 0;
    if (job->stage == TO_INPUT) {
        const slide down = by->down, across = by->across;
        plan.phases = smaller(down.stride, down.extent) * smaller(across.stride, across.extent);
        plan.lines =
            rows * divide_up(down.extent, down.stride) * divide_up(across.extent, across.stride);
        plan.columns = by->channels;
        plan.terms =
            features * divide_up(down.size, down.stride) * divide_up(across.size, across.stride);
        plan.size = rows * input_pixels(by) * by->channels;
        return plan;
    }
    plan.lines = job->stage == TO_FILTER ? depth : rows * output_pixels(by);
    plan.terms = job->stage == TO_FILTER ? rows * output_pixels(by) : depth;
    plan.size = plan.lines * features;
    return plan;
}

/* The terms of a grain's segments, which follow from the shapes alone. */
static int64_t segment_in_grain(const convolution_job *job, const tiling *plan)
{
    const int64_t terms = smaller(job->grain, INT32_MAX) * output_pixels(&job->of->by);
    const int64_t wanted = smaller(SUMS_A_GRAIN / plan->size, terms / SHORTEST_IN_GRAIN);
    const int64_t length = smaller(divide_up(terms, larger(wanted, 1)), LONGEST_SEGMENT);
    return divide_up(length, STEP_TERMS) * STEP_TERMS;
}

static int64_t most_segments(const tiling *plan)
{
    return smaller(plan->terms / SHORTEST_SEGMENT, MOST_SEGMENTS);
}

static int64_t fewest_segments(const tiling *plan)
{
    return divide_up(plan->terms, LONGEST_SEGMENT);
}

int64_t d0n_tiling_scratch(const convolution_job *job)
{
    const d0_device_info *device = &job->device;
    const tiling plan = product_of(job);
    const int64_t bytes =
        smaller((int64_t)(device->memory / SHARE_OF_MEMORY), (int64_t)device->max_buffer);
    const int64_t room = smaller(bytes / (int64_t)sizeof(float), INT32_MAX);
    if (has_grains(job)) {
        const int64_t segments = divide_up(plan.terms, segment_in_grain(job, &plan));
        const int64_t each = segments * plan.size;
        return segments > 1 ? larger(each, smaller(room, each * plan.grains_at_once)) : 0;
    }
    if (job->grain > 0 || most_segments(&plan) < 2)
        return 0;
    const int64_t size = smaller(plan.size, room);
    const int64_t to_fill = (int64_t)device->compute_units * HELD_ITEMS * MOST_SUMS_AN_ITEM;
    const int64_t to_end = fewest_segments(&plan) > 1 ? fewest_segments(&plan) * size : 0;
    return smaller(room, larger(smaller(to_fill, most_segments(&plan) * size), to_end));
}

static bool fits(const tile_shape *tile, const d0_device_info *device)
{
    const uint64_t bytes = sizeof(float) * 2 * STEP_TERMS * (tile->lines + tile->columns + 8) +
                           sizeof(int64_t) * (tile->lines + 2);
    return (uint64_t)tile_members(tile) <= device->max_work_group && bytes <= device->local_memory;
}

static double tile_count(const tiling *plan)
{
    return (double)divide_up(plan->lines, plan->tile->lines) *
           (double)divide_up(plan->columns, plan->tile->columns) * (double)plan->phases *
           (double)plan->grains_at_once;
}

/* In the multiplications that a busy device would make meanwhile. */
static double time_of(const tiling *plan, int units)
{
    const tile_shape *tile = plan->tile;
    const double groups = tile_count(plan) * (double)plan->segments;
    const double rounds = fmax(ceil(groups / units), (double)BUSY_ITEMS / tile_members(tile));
    const double terms = (double)divide_up(plan->terms, plan->segments);
    const double product = rounds * units * tile->lines * tile->columns * terms * tile->cost;
    const double parts = (double)plan->segments * (double)plan->size * (double)plan->grains_at_once;
    return product + (plan->segments > 1 ? parts * JOIN_COST + (double)units * LAUNCH_COST : 0);
}

static void keep_faster(tiling *best, const tiling *other, int units)
{
    if (!best->tile || time_of(other, units) < time_of(best, units))
        *best = *other;
}

static tiling with_best_tile(const convolution_job *job, tiling plan, bool in_quads)
{
    const int units = (int)larger(job->device.compute_units, 1);
    const int64_t fitting = larger(d0n_tiling_scratch(job) / plan.size, 1);
    tiling best = plan;
    for (plan.tile = d0n_tile_shapes; plan.tile < d0n_tile_shapes + TILE_SHAPES; plan.tile++) {
        if (!fits(plan.tile, &job->device) || (plan.tile->needs_quads && !in_quads))
            continue;
        if (job->grain > 0) {
            keep_faster(&best, &plan, units);
            continue;
        }
        const double held = (double)units * HELD_ITEMS / tile_members(plan.tile);
        const int64_t fewest = larger(smaller(fewest_segments(&plan), fitting), 1);
        const int64_t filling = smaller((int64_t)(held / tile_count(&plan)), most_segments(&plan));
        for (int64_t count = smaller(filling, fitting);; count /= 2) {
            plan.segments = larger(count, fewest);
            keep_faster(&best, &plan, units);
            if (count <= fewest)
                break;
        }
    }
    return best;
}

static bool is_mostly_edge(const convolution_job *job)
{
    const sliding *by = &job->of->by;
    const bool has_edge = job->stage == TO_INPUT || by->down.padding > 0 || by->across.padding > 0;
    /* With fewer channels, neighbouring places share their sectors of memory. */
    const bool is_deep = by->channels >= 8 && job->of->features >= 8;
    return has_edge && is_deep && patch_depth(job->of) > by->channels &&
           output_pixels(by) <= SMALL_IMAGE;
}

tiling d0n_plan_tiling(const convolution_job *job, bool in_quads)
{
    tiling plan = product_of(job);
    plan.by_place = is_mostly_edge(job);
    if (has_grains(job)) {
        const int64_t length = segment_in_grain(job, &plan);
        plan.segment_steps = length / STEP_TERMS;
        plan.segments = divide_up(plan.terms, length);
        /* What a tile skips would move the ends of its segments. */
        plan.by_place &= job->grain <= length / output_pixels(&job->of->by);
        if (plan.segments > 1)
            plan.grains_at_once = d0n_tiling_scratch(job) / (plan.segments * plan.size);
    }
    return with_best_tile(job, plan, in_quads);
}
