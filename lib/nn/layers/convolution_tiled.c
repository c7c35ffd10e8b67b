/* Convolution in the GPU shape: the launches of cl/nn/tiled_convolution.cl. */
#include "convolution_tiled_plan.h"

extern const char d0n_cl_nn_windows[], d0n_cl_nn_tiled_convolution[], d0n_cl_nn_segments[];

enum {
    JOIN_GROUP = 64,
    MOST_GROUPS = 1 << 22,
    /* The multiplications of one launch for each compute unit: milliseconds on a discrete GPU. */
    MOST_WORK = 1 << 30,
    FEWEST_GROUPS = 4, /* likewise */
};

/* The kernel takes it by value. Pitches and the four offsets are in floats. */
typedef struct tiled_launch {
    sliding by;
    int32_t features;
    int64_t rows, grain, first_group, tiles_down, segment_steps, segment_pitch, grain_pitch;
    int64_t a, b, c, extra;
    int32_t tiles_across, segments, by_place, rectifies, stores_quads, filler;
} tiled_launch;

/* c = a b, for so many rows. `extra` is the bias, or the x that masks dx. */
typedef struct operands {
    piece_array a, b, c, extra;
    int64_t rows, c_pitch;
    bool rectifies, a_in_quads, b_in_quads;
} operands;

/* A buffer over borrowed memory starts where that does. */
static bool lies_in_quads(piece_array array, int64_t width)
{
    void *host = NULL;
    return array.offset % 4 == 0 && width % 4 == 0 &&
           clGetMemObjectInfo(array.buffer, CL_MEM_HOST_PTR, sizeof host, (void *)&host, NULL) ==
               CL_SUCCESS &&
           (uintptr_t)host % sizeof(cl_float4) == 0;
}

static operands operands_of(const convolution_job *job)
{
    const int64_t features = job->of->features;
    operands of = {job->x, job->filter, job->y, job->bias, job->rows, 0, job->rectifies, 0, 0};
    if (job->stage == TO_INPUT) {
        of.a = job->dy;
        of.c = job->dx;
        of.extra = job->x;
    } else if (job->stage == TO_FILTER) {
        of.b = job->dy;
        of.c = job->sums;
        of.c_pitch = job->weights;
        of.rectifies = false;
    }
    of.a_in_quads = lies_in_quads(of.a, job->stage == TO_INPUT ? features : job->of->by.channels);
    of.b_in_quads = lies_in_quads(of.b, features);
    return of;
}

static tiled_launch launch_of(const convolution_job *job, const tiling *plan, const operands *of)
{
    const bool masks = job->stage == TO_INPUT && of->rectifies;
    return (tiled_launch){.by = job->of->by,
                          .features = (int32_t)job->of->features,
                          .rows = of->rows,
                          .grain = plan->grain,
                          .tiles_down = divide_up(plan->lines, plan->tile->lines),
                          .segment_steps = plan->segment_steps,
                          .segment_pitch = divide_up(of->rows, plan->grain) * plan->size,
                          .grain_pitch = of->c_pitch,
                          .a = of->a.offset,
                          .b = of->b.offset,
                          .c = of->c.offset,
                          .extra = of->extra.offset,
                          .tiles_across = (int32_t)divide_up(plan->columns, plan->tile->columns),
                          .segments = (int32_t)plan->segments,
                          .by_place = plan->by_place,
                          .rectifies = of->rectifies,
                          .stores_quads = lies_in_quads(of->c, plan->columns) &&
                                          of->c_pitch % 4 == 0 &&
                                          (!masks || lies_in_quads(of->extra, plan->columns))};
}

static int64_t groups_a_launch(const convolution_job *job, const tiling *plan)
{
    const int64_t terms = divide_up(plan->terms, plan->segments);
    const int64_t each = MOST_WORK / (terms * plan->tile->lines * plan->tile->columns);
    return smaller(larger(each, FEWEST_GROUPS) * larger(job->device.compute_units, 1), MOST_GROUPS);
}

static d0_status enqueue_groups(const convolution_job *job, const tiling *plan, const operands *of,
                                const char *definitions)
{
    const d0_piece_kernel kernel = {sizeof kernel, d0n_cl_nn_tiled_convolution, definitions,
                                    "multiply_tiles", tile_members(plan->tile)};
    tiled_launch launch = launch_of(job, plan, of);
    const int64_t groups = launch.tiles_down * launch.tiles_across * plan->phases * plan->segments *
                           divide_up(of->rows, plan->grain);
    const int64_t most = groups_a_launch(job, plan);
    for (; launch.first_group < groups; launch.first_group += most)
        TRY(d0_piece_enqueue(job->piece, &kernel, smaller(most, groups - launch.first_group),
                             PIECE_VALUES(VALUE(launch), VALUE(of->a.buffer), VALUE(of->b.buffer),
                                          VALUE(of->c.buffer), VALUE(of->extra.buffer))));
    return D0_OK;
}

static d0_status multiply(const convolution_job *job, const tiling *plan, const operands *of)
{
    const tile_shape *tile = plan->tile;
    char *definitions =
        d0a_format("#define STAGE %d\n#define LINES %d\n#define COLUMNS %d\n#define OWN_LINES %d\n"
                   "#define OWN_COLUMNS %d\n#define A_QUADS %d\n#define B_QUADS %d\n%s",
                   (int)job->stage, tile->lines, tile->columns, tile->own_lines, tile->own_columns,
                   of->a_in_quads, of->b_in_quads, d0n_cl_nn_windows);
    if (!definitions)
        return FAIL_HOST_MEMORY();
    const d0_status status = enqueue_groups(job, plan, of, definitions);
    free(definitions);
    return status;
}

static d0_status multiply_in_segments(const convolution_job *job, const tiling *plan,
                                      const operands *of)
{
    const piece_array none = {0};
    operands parts = *of;
    parts.c = job->scratch;
    parts.c_pitch = plan->size;
    parts.extra = none;
    parts.rectifies = false;
    TRY(multiply(job, plan, &parts));

    const d0_piece_kernel join = {sizeof join, d0n_cl_nn_segments, NULL, "join_segments",
                                  JOIN_GROUP};
    const piece_array bias = job->stage == TO_OUTPUT ? of->extra : none;
    const piece_array mask = job->stage == TO_INPUT ? of->extra : none;
    const int64_t cells = divide_up(of->rows, plan->grain) * plan->size;
    const int32_t segments = plan->segments, features = plan->columns, rectifies = of->rectifies;
    return d0_piece_enqueue(
        job->piece, &join, divide_up(cells, JOIN_GROUP),
        PIECE_VALUES(VALUE(of->c.buffer), VALUE(of->c.offset), VALUE(parts.c.buffer),
                     VALUE(parts.c.offset), VALUE(bias.buffer), VALUE(bias.offset),
                     VALUE(mask.buffer), VALUE(mask.offset), VALUE(cells), VALUE(plan->size),
                     VALUE(of->c_pitch), VALUE(segments), VALUE(features), VALUE(rectifies)));
}

static d0_status enqueue(const convolution_job *job)
{
    const sliding *by = &job->of->by;
    operands of = operands_of(job);
    const tiling plan = d0n_plan_tiling(job, of.a_in_quads && of.b_in_quads);
    if (!plan.tile)
        return FAIL(D0_ERR_DRIVER,
                    "a convolution in the GPU shape needs work-groups of 64 and 5 KiB of local "
                    "memory, but %s has %" PRIu64 " and %" PRIu64 " bytes",
                    job->device.name, job->device.max_work_group, job->device.local_memory);
    if (plan.segments == 1)
        return multiply(job, &plan, &of);

    /* Only grains of the filter's gradient can take more than one round. */
    for (int64_t left = job->rows; left > 0; left -= of.rows) {
        of.rows = smaller(left, plan.grains_at_once * plan.grain);
        TRY(multiply_in_segments(job, &plan, &of));
        of.a.offset += of.rows * input_pixels(by) * by->channels;
        of.b.offset += of.rows * output_pixels(by) * job->of->features;
        of.c.offset += plan.grains_at_once * of.c_pitch;
    }
    return D0_OK;
}

const convolution_method d0n_tiled_convolution = {d0n_tiling_scratch, enqueue};
