/* Launches cl/nn/direct_filter.cl, which has the same plan. */
#include "convolution.h"
#include "register_tiles.h"

#include <math.h>

extern const char d0n_cl_nn_direct_filter[], d0n_cl_nn_join_parts[], d0n_cl_nn_windows[];

/* A part is some whole images, or some lines of one, and gives one sum: a grain's, or else one of
 * several that are joined afterwards. A task is some panels of a part, which it takes in blocks. */
typedef struct filter_plan {
    sliding by;
    int32_t features, panels, task_panels;
    int32_t block_images, block_lines, block_columns;
    int32_t x_pace, dy_pace; /* the bytes from one prefetch to the next */
    int64_t images, part_images, part_lines, parts_an_image;
    int64_t x_at, dy_at;
    int64_t first_at, others_at, others_step; /* where the parts' sums go */
} filter_plan;

enum {
    BLOCK_BYTES = 16 * KIB, /* of a block's panel of dy, which stays in the first cache */
    SHARE_OF_MEMORY = 16,   /* for the parts' sums */
    JOINED_A_GROUP = 16 * KIB,
};

static int64_t block_pixels(const processor *cpu)
{
    return larger(BLOCK_BYTES / (cpu->panel * cpu->width * (int64_t)sizeof(float)), 128);
}

static int64_t even_part(int64_t extent, int64_t most)
{
    return divide_up(extent, divide_up(extent, larger(most, 1)));
}

/* A task's sums take up to a quarter of the cache. */
static int64_t most_task_panels(const convolution_job *job, const processor *cpu)
{
    const int64_t panel_floats = patch_depth(job->of) * cpu->panel * cpu->width;
    return even_part(d0n_panel_count(cpu, job->of->features), cpu->cache_floats / 4 / panel_floats);
}

/* Without grains. It never falls as the rows grow. */
static int64_t most_parts(const convolution_job *job, const processor *cpu)
{
    const int64_t shares =
        divide_up(d0n_panel_count(cpu, job->of->features), most_task_panels(job, cpu));
    const int64_t room =
        smaller((int64_t)job->device.memory / SHARE_OF_MEMORY, (int64_t)job->device.max_buffer) /
        (int64_t)sizeof(float);
    return smaller(divide_up(d0n_worthwhile_tasks(cpu, multiplications_of(job)), shares),
                   1 + room / weights_in_use(job->of));
}

static int64_t size_scratch(const convolution_job *job)
{
    const processor cpu = d0n_processor_of(&job->device);
    return job->grain > 0 ? 0 : (most_parts(job, &cpu) - 1) * weights_in_use(job->of);
}

static void cut_blocks(filter_plan *plan, const processor *cpu)
{
    const int64_t pixels = block_pixels(cpu);
    plan->block_columns = even_part(plan->by.across.places, pixels);
    plan->block_lines = even_part(plan->by.down.places, pixels / plan->block_columns);
    plan->block_images = larger(pixels / output_pixels(&plan->by), 1);
}

static int64_t part_count(const filter_plan *plan)
{
    return divide_up(plan->images, plan->part_images) * plan->parts_an_image;
}

static void cut_parts(filter_plan *plan, int64_t most)
{
    const int64_t blocks = divide_up(plan->images, plan->block_images);
    const int64_t bands = divide_up(plan->by.down.places, plan->block_lines);
    plan->part_images = divide_up(blocks, most) * plan->block_images;
    plan->part_lines = divide_up(bands, larger(most / blocks, 1)) * plan->block_lines;
    plan->parts_an_image = divide_up(plan->by.down.places, plan->part_lines);
}

/* A tile prefetches twice for each run of its inner loop. Large blocks would only crowd the cache.
 */
static void set_paces(filter_plan *plan, const processor *cpu)
{
    enum { TILE_HEIGHT = 6, CACHE_LINE = 64 };
    const sliding *by = &plan->by;
    const double lines = (double)plan->block_images * plan->block_lines;
    const double runs =
        lines * plan->block_columns / (double)larger(plan->block_images, plan->block_columns);
    const double tiles = (double)by->down.size * by->across.size * plan->task_panels *
                         (double)divide_up(by->channels, TILE_HEIGHT);
    const double x = lines * by->down.stride * by->across.extent * by->channels;
    const double dy = lines * by->across.places * plan->features;
    const double floats_a_prefetch =
        x + dy > (double)cpu->cache_floats / 2 ? 0 : 1 / (2 * runs * tiles);
    plan->x_pace = (int32_t)fmin(ceil(x * floats_a_prefetch * sizeof(float)), CACHE_LINE);
    plan->dy_pace = (int32_t)fmin(ceil(dy * floats_a_prefetch * sizeof(float)), CACHE_LINE);
}

static d0_status join_parts(const convolution_job *job, int64_t others)
{
    const d0_piece_kernel kernel = {sizeof kernel, d0n_cl_nn_join_parts, NULL, "join_parts", 1};
    const int64_t count = weights_in_use(job->of);
    return d0_piece_enqueue(job->piece, &kernel, divide_up(count, JOINED_A_GROUP),
                            PIECE_VALUES(VALUE(job->sums.buffer), VALUE(job->sums.offset),
                                         VALUE(job->scratch.buffer), VALUE(job->scratch.offset),
                                         VALUE(count), VALUE(others)));
}

static d0_status enqueue(const convolution_job *job)
{
    const processor cpu = d0n_processor_of(&job->device);
    const bool has_grains = job->grain > 0;
    const piece_array others =
        has_grains ? (piece_array){job->sums.buffer, job->sums.offset + job->weights}
                   : job->scratch;
    filter_plan plan = {.by = job->of->by,
                        .features = job->of->features,
                        .panels = d0n_panel_count(&cpu, job->of->features),
                        .images = job->rows,
                        .part_images = smaller(job->grain, job->rows),
                        .part_lines = job->of->by.down.places,
                        .parts_an_image = 1,
                        .x_at = job->x.offset,
                        .dy_at = job->dy.offset,
                        .first_at = job->sums.offset,
                        .others_at = others.offset,
                        .others_step = has_grains ? job->weights : weights_in_use(job->of)};
    cut_blocks(&plan, &cpu);
    if (!has_grains)
        cut_parts(&plan, most_parts(job, &cpu));
    const int64_t parts = part_count(&plan);
    const int64_t shares = divide_up(d0n_worthwhile_tasks(&cpu, multiplications_of(job)), parts);
    plan.task_panels = smaller(most_task_panels(job, &cpu), divide_up(plan.panels, shares));
    set_paces(&plan, &cpu);

    char *more = d0a_format("#define BLOCK %d\n%s", (int)block_pixels(&cpu), d0n_cl_nn_windows);
    const d0_status status =
        more ? d0n_enqueue_tiles(job->piece, &cpu, plan.features, more, d0n_cl_nn_direct_filter,
                                 "sum_filter", parts * divide_up(plan.panels, plan.task_panels),
                                 PIECE_VALUES(VALUE(plan), VALUE(job->x.buffer),
                                              VALUE(job->dy.buffer), VALUE(job->sums.buffer),
                                              VALUE(others.buffer)))
             : FAIL_HOST_MEMORY();
    free(more);
    return status == D0_OK && !has_grains && parts > 1 ? join_parts(job, parts - 1) : status;
}

const convolution_method d0n_direct_filter = {size_scratch, enqueue};
