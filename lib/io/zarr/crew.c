#include "crew.h"

#include <stdlib.h>
#include <unistd.h>

/* Fewer threads take part where their chunks together would be larger. */
enum { MAX_BYTES_AT_ONCE = 512 * MIB };

/* Tasks are numbered by range, then file, then chunk within the file. So that each range and file
 * has the same number, some tasks at the edges are empty. */
typedef struct survey {
    crew *workers;
    const layout *array;
    const row_range *ranges;
    part_fn work;
    void *context;
    int64_t files[D0_MAX_RANK], chunks[D0_MAX_RANK];
    int64_t first_task;
    bool in_batches;
} survey;

static int64_t cells_touched(row_range range, int64_t extent)
{
    return (end_of(range) - 1) / extent - range.first / extent + 1;
}

static row_range span_along(const layout *array, row_range rows, int axis)
{
    return axis ? (row_range){0, array->shape.dims[axis]} : rows;
}

static int64_t count_tasks(survey *plan, int range_count)
{
    const layout *array = plan->array;
    int64_t tasks = range_count;
    for (int axis = 0; axis < array->shape.rank; axis++) {
        const int64_t file = array->levels[0].extent[axis];
        const int64_t chunk = chunk_level(array)->extent[axis];
        for (int i = 0; i < range_count; i++) {
            const row_range wanted = span_along(array, plan->ranges[i], axis);
            plan->files[axis] = larger(plan->files[axis], cells_touched(wanted, file));
            plan->chunks[axis] =
                larger(plan->chunks[axis], smaller(file / chunk, cells_touched(wanted, chunk)));
        }
        tasks *= plan->files[axis] * plan->chunks[axis];
    }
    return tasks;
}

/* Takes the digits of *number in the mixed base `counts`. */
static void take_digits(int64_t *digits, int64_t *number, const int64_t *counts, int rank)
{
    for (int axis = rank - 1; axis >= 0; axis--) {
        digits[axis] = *number % counts[axis];
        *number /= counts[axis];
    }
}

static bool find_part(chunk_part *part, const survey *plan, int64_t task)
{
    const layout *array = plan->array;
    int64_t nth_chunk[D0_MAX_RANK], nth_file[D0_MAX_RANK];
    take_digits(nth_chunk, &task, plan->chunks, array->shape.rank);
    take_digits(nth_file, &task, plan->files, array->shape.rank);
    *part = (chunk_part){.box.rank = array->shape.rank};
    for (int axis = 0; axis < array->shape.rank; axis++) {
        const int64_t file = array->levels[0].extent[axis];
        const int64_t chunk = chunk_level(array)->extent[axis];
        const row_range wanted = span_along(array, plan->ranges[task], axis);
        const int64_t file_origin = (wanted.first / file + nth_file[axis]) * file;
        const int64_t origin =
            (larger(file_origin, wanted.first) / chunk + nth_chunk[axis]) * chunk;
        const int64_t end = smaller(end_of(wanted), file_origin + file);
        if (origin >= end)
            return false;
        part->origin[axis] = origin;
        part->box.dims[axis] = smaller(origin + chunk, end) - larger(origin, wanted.first);
    }
    part->first_row = larger(part->origin[0], plan->ranges[task].first);
    return true;
}

static d0_status run_task(void *context, int64_t index, int worker)
{
    const survey *plan = context;
    chunk_part part;
    if (!find_part(&part, plan, plan->first_task + index))
        return D0_OK;
    workspace **space = &plan->workers->spaces[plan->in_batches ? index : worker];
    if (!*space)
        *space = calloc(1, sizeof **space);
    return *space ? plan->work(plan->context, &part, *space) : FAIL_MEMORY("Zarr");
}

/* The values that a thread holds at once: a chunk, or a shard that is compressed as a whole. */
static int64_t bytes_per_thread(const layout *array)
{
    int depth = 0;
    while (depth < array->shard_levels && !array->levels[depth].codecs.count)
        depth++;
    return d0io_zarr_level_elements(array, depth) * (int64_t)d0_type_size(array->element.type);
}

d0_status d0io_zarr_each_part(crew *workers, const layout *array, const row_range *ranges,
                              int range_count, part_fn work, void *context)
{
    survey plan = {
        .workers = workers, .array = array, .ranges = ranges, .work = work, .context = context};
    const int64_t tasks = count_tasks(&plan, range_count);
    const int64_t affordable = larger(1, MAX_BYTES_AT_ONCE / bytes_per_thread(array));
    plan.in_batches = affordable < d0io_pool_width(workers->pool);
    const int64_t batch = plan.in_batches ? affordable : tasks;
    for (; plan.first_task < tasks; plan.first_task += batch)
        TRY(d0io_parallel_for(workers->pool, smaller(batch, tasks - plan.first_task), run_task,
                              &plan));
    return D0_OK;
}

void d0io_zarr_leave_file(workspace *space)
{
    if (space->has_file)
        close(space->file);
    space->has_file = false;
    space->visited_levels = 0;
}

void d0io_zarr_crew_free(crew *workers)
{
    for (int i = 0; i < MAX_POOL_WIDTH; i++) {
        workspace *space = workers->spaces[i];
        if (!space)
            continue;
        d0io_zarr_leave_file(space);
        d0io_zarr_coder_free(&space->tools);
        d0io_zarr_buffer_free(&space->encoded);
        d0io_zarr_buffer_free(&space->values);
        d0io_zarr_buffer_free(&space->recoded);
        for (int depth = 0; depth < MAX_LEVELS; depth++) {
            d0io_zarr_buffer_free(&space->trail[depth].index);
            d0io_zarr_buffer_free(&space->trail[depth].decoded);
        }
        free(space);
        workers->spaces[i] = NULL;
    }
}
