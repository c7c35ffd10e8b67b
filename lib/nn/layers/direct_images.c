/* Launches cl/nn/direct_images.cl, which has the same structs. */
#include "convolution.h"
#include "register_tiles.h"

extern const char d0n_cl_nn_direct_images[];

/* Along one axis. Forward, the steps are the stride and 1; backward, 1 and the stride. */
typedef struct mapping {
    int32_t targets, sources, size, padding, source_step, target_step;
} mapping;

enum { UNGATED, BY_ITSELF, BY_ANOTHER }; /* which value turns a target's to 0 by being at most 0 */

/* A task is some panels of some whole images, or of some lines of one. No bit depends on that. */
typedef struct image_plan {
    mapping down, across;
    int32_t depth, channels; /* of the source and of the target */
    int32_t panels, is_backward, gate;
    int32_t task_images, task_lines, task_panels;
    int32_t source_lines_ahead, gate_lines_ahead; /* of the cache, that each tile asks for */
    int64_t tasks, images, source_at, target_at, gate_at, packed_at;
} image_plan;

enum {
    LINE_FLOATS = 16, /* of a cache line */
    BUNCH = 24,       /* pixels, which fill tiles of any height */
    PACKED_A_GROUP = 32 * KIB,
};

static mapping mapping_of(slide axis, bool is_backward)
{
    return is_backward
               ? (mapping){axis.extent, axis.places, axis.size, axis.padding, 1, axis.stride}
               : (mapping){axis.places, axis.extent, axis.size, axis.padding, axis.stride, 1};
}

static image_plan outline(const convolution_job *job, const processor *cpu)
{
    const sliding *by = &job->of->by;
    const bool is_backward = job->stage == TO_INPUT;
    const int64_t channels = is_backward ? by->channels : job->of->features;
    return (image_plan){.down = mapping_of(by->down, is_backward),
                        .across = mapping_of(by->across, is_backward),
                        .depth = is_backward ? job->of->features : by->channels,
                        .channels = channels,
                        .panels = d0n_panel_count(cpu, channels),
                        .is_backward = is_backward,
                        .images = job->rows};
}

static int64_t packed_lines(const image_plan *plan)
{
    return (int64_t)plan->down.size * plan->across.size * plan->depth + 1;
}

static int64_t packed_floats(const image_plan *plan, const processor *cpu)
{
    const int64_t padded = divide_up(plan->channels, cpu->width) * cpu->width;
    return packed_lines(plan) * (plan->channels < cpu->width ? plan->channels : padded) +
           cpu->width;
}

static int64_t size_scratch(const convolution_job *job)
{
    const processor cpu = d0n_processor_of(&job->device);
    const image_plan plan = outline(job, &cpu);
    return packed_floats(&plan, &cpu) + LINE_FLOATS;
}

static int64_t task_count(const image_plan *plan)
{
    return divide_up(plan->images, plan->task_images) *
           divide_up(plan->down.targets, plan->task_lines) *
           divide_up(plan->panels, plan->task_panels);
}

/* A corner has one pixel in each image, so a task's images should fill its tiles. */
static int64_t in_whole_tiles(int64_t images)
{
    const int64_t unit = images >= BUNCH ? BUNCH : images >= BUNCH / 2 ? BUNCH / 2 : BUNCH / 4;
    return images >= unit ? images / unit * unit : larger(images, 1);
}

static int64_t source_floats(const image_plan *plan)
{
    return (int64_t)plan->down.sources * plan->across.sources * plan->depth;
}

static int64_t gate_floats(const image_plan *plan)
{
    return plan->gate == BY_ANOTHER
               ? (int64_t)plan->down.targets * plan->across.targets * plan->channels
               : 0;
}

/* A task's panels take up to half of the cache, and the images that it reads a quarter. */
static void cut_tasks(image_plan *plan, const processor *cpu, int64_t wanted)
{
    const int64_t panel_floats = packed_lines(plan) * cpu->panel * cpu->width;
    const int64_t image_floats = source_floats(plan) + gate_floats(plan);
    const int64_t room = cpu->cache_floats / 4;
    const int64_t shares = divide_up(plan->panels, larger(2 * room / panel_floats, 1));
    plan->task_panels = divide_up(plan->panels, shares);
    plan->task_images = in_whole_tiles(smaller(room / image_floats, plan->images + BUNCH - 1));
    plan->task_lines = divide_up(plan->down.targets, divide_up(image_floats, 2 * room));
    while (task_count(plan) < wanted) {
        if (plan->task_images > BUNCH || (plan->task_images > 1 && plan->task_panels == 1))
            plan->task_images = in_whole_tiles(plan->task_images / 2);
        else if (plan->task_panels > 1)
            plan->task_panels = divide_up(plan->task_panels, 2);
        else if (plan->task_lines > 1)
            plan->task_lines = divide_up(plan->task_lines, 2);
        else
            break;
    }
}

/* Enough for a task to fetch the next one's images. */
static int64_t lines_ahead(const image_plan *plan, int64_t image_floats)
{
    enum { TILE_HEIGHT = 6, MOST_LINES = 24 };
    const int64_t lines = divide_up(image_floats, LINE_FLOATS);
    const int64_t sums = (int64_t)plan->down.targets * plan->across.targets * plan->task_panels;
    return plan->task_lines < plan->down.targets
               ? 0
               : smaller(divide_up(lines * TILE_HEIGHT, sums), MOST_LINES);
}

static d0_status enqueue(const convolution_job *job)
{
    const processor cpu = d0n_processor_of(&job->device);
    image_plan plan = outline(job, &cpu);
    const piece_array source = plan.is_backward ? job->dy : job->x;
    const piece_array target = plan.is_backward ? job->dx : job->y;
    const piece_array gate = plan.is_backward && job->rectifies ? job->x : target;
    plan.gate = !job->rectifies ? UNGATED : plan.is_backward ? BY_ANOTHER : BY_ITSELF;
    plan.source_at = source.offset;
    plan.target_at = target.offset;
    plan.gate_at = gate.offset;
    plan.packed_at = divide_up(job->scratch.offset, LINE_FLOATS) * LINE_FLOATS;
    const int64_t wanted = d0n_worthwhile_tasks(&cpu, multiplications_of(job));
    cut_tasks(&plan, &cpu, wanted);
    plan.tasks = task_count(&plan);
    plan.source_lines_ahead = lines_ahead(&plan, source_floats(&plan));
    plan.gate_lines_ahead =
        plan.task_panels == plan.panels ? lines_ahead(&plan, gate_floats(&plan)) : 0;

    const int64_t packers =
        smaller(divide_up(packed_floats(&plan, &cpu), PACKED_A_GROUP), cpu.cores * TASKS_A_CORE);
    TRY(d0n_enqueue_tiles(
        job->piece, &cpu, 0, "#define PACKS 1\n", d0n_cl_nn_direct_images, "pack_filter", packers,
        PIECE_VALUES(VALUE(plan), VALUE(job->scratch.buffer), VALUE(job->filter.buffer),
                     VALUE(job->filter.offset), VALUE(job->bias.buffer), VALUE(job->bias.offset))));
    return d0n_enqueue_tiles(job->piece, &cpu, plan.channels, "#define PACKS 0\n",
                             d0n_cl_nn_direct_images, "convolve", smaller(plan.tasks, 2 * wanted),
                             PIECE_VALUES(VALUE(plan), VALUE(source.buffer),
                                          VALUE(job->scratch.buffer), VALUE(gate.buffer),
                                          VALUE(target.buffer)));
}

const convolution_method d0n_direct_images = {size_scratch, enqueue};
