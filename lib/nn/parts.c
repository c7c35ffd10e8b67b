#include "parts.h"

#include <math.h>

/* What a part may take of each device. It may take more by a factor, to keep a file's chunks whole,
 * but never more than a fraction of the device's memory. */
enum { CPU_BYTES = 64 * MIB, GPU_BYTES = 1024 * MIB, CHUNK_FACTOR = 4, MEMORY_FRACTION = 4 };

static int64_t budget_of(const d0_device_info *info, int64_t factor)
{
    return smaller(factor * (info->kind == D0_DEVICE_CPU ? CPU_BYTES : GPU_BYTES),
                   (int64_t)(info->memory / MEMORY_FRACTION));
}

static bool takes_rows(const d0_device_info *info)
{
    return !info->lost && !info->float64_only && info->weight > 0;
}

static int64_t common_multiple(int64_t a, int64_t b)
{
    int64_t divisor = a;
    for (int64_t other = b; other != 0;) {
        const int64_t rest = divisor % other;
        divisor = other;
        other = rest;
    }
    return a / divisor <= INT64_MAX / b ? a / divisor * b : INT64_MAX;
}

static d0_status choose_unit(part_plan *plan, int64_t grain, int64_t row_bytes)
{
    const int64_t both = common_multiple(grain, plan->file_grain);
    plan->unit = plan->is_over_ranks ? grain : both;
    for (int device = 0; device < d0_runtime_device_count(plan->runtime); device++) {
        d0_device_info info = D0_INIT(d0_device_info);
        TRY(d0_runtime_describe(&info, plan->runtime, device));
        if (takes_rows(&info) && both > budget_of(&info, CHUNK_FACTOR) / row_bytes)
            plan->unit = grain;
    }
    return D0_OK;
}

/* For units that are shared out by weight. */
typedef struct room {
    double weights, units_a_weight;
} room;

/* As many as keep each device's share of them within its budget, or at one unit. */
static d0_status find_room(room *found, d0_runtime *runtime, int64_t row_bytes, int64_t unit)
{
    *found = (room){0, INFINITY};
    for (int device = 0; device < d0_runtime_device_count(runtime); device++) {
        d0_device_info info = D0_INIT(d0_device_info);
        TRY(d0_runtime_describe(&info, runtime, device));
        if (!takes_rows(&info))
            continue;
        const int64_t fitting = larger(1, budget_of(&info, 1) / row_bytes / unit);
        found->weights += info.weight;
        found->units_a_weight = fmin(found->units_a_weight, (double)fitting / info.weight);
    }
    return D0_OK;
}

static int64_t units_in(room given)
{
    const double total = given.weights * given.units_a_weight;
    return isfinite(total) ? larger(1, llround(total)) : 1;
}

static d0_status agree_on_bytes(part_plan *plan)
{
    const int ranks = d0_runtime_rank_count(plan->runtime);
    room own, total = {0, INFINITY};
    TRY(find_room(&own, plan->runtime, 1, 1));
    room *all = calloc((size_t)ranks, sizeof *all);
    if (!all)
        return FAIL_HOST_MEMORY();
    const d0_status status = d0_runtime_gather(all, plan->runtime, &own, sizeof own);
    for (int rank = 0; rank < ranks; rank++) {
        total.weights += all[rank].weights;
        total.units_a_weight = fmin(total.units_a_weight, all[rank].units_a_weight);
    }
    plan->fixed_bytes = units_in(total);
    free(all);
    return status;
}

static d0_status count_rows_held(int64_t *held, const part_plan *plan, d0_array *target)
{
    int64_t first = 0, own = 0;
    if (plan->is_over_ranks && plan->share_count > 1) {
        TRY(d0_array_local_rows(&first, &own, target));
        return d0_runtime_gather(held, plan->runtime, &own, sizeof own);
    }
    for (int share = 0; share < plan->share_count; share++)
        TRY(d0_array_rows_held(&held[share], target, share));
    return D0_OK;
}

/* Where the rows do not lie in the devices' order, the shares are right all the same. */
static d0_status find_shares(part_plan *plan, d0_array *target, int64_t rows)
{
    int64_t held_so_far = 0, first = 0;
    int64_t *held = calloc((size_t)plan->share_count, sizeof *held);
    const d0_status status = held ? count_rows_held(held, plan, target) : FAIL_HOST_MEMORY();
    for (int share = 0; share < plan->share_count && !status; share++) {
        held_so_far += held[share];
        const int64_t nearest = (held_so_far + plan->unit / 2) / plan->unit * plan->unit;
        const int64_t end = share == plan->share_count - 1 ? rows : smaller(nearest, rows);
        plan->left[share] = (strip){first, end - first};
        first = end;
    }
    free(held);
    return status;
}

d0_status d0n_plan_parts(part_plan *plan, d0_array *target, int64_t grain, int64_t row_bytes,
                         bool in_order)
{
    const int64_t rows = row_count(d0_array_shape(target));
    *plan = (part_plan){.runtime = d0_array_runtime(target)};
    const int ranks = d0_runtime_rank_count(plan->runtime);
    plan->ignores_files = plan->is_over_ranks = ranks > 1;
    plan->share_count = in_order ? 1 : ranks > 1 ? ranks : d0_runtime_device_count(plan->runtime);
    plan->left = calloc(3 * (size_t)plan->share_count, sizeof(strip));
    if (!plan->left)
        return FAIL_HOST_MEMORY();
    plan->now = plan->left + plan->share_count;
    plan->before = plan->now + plan->share_count;
    plan->file_grain = larger(1, d0_array_backing_grain(target));
    TRY(choose_unit(plan, larger(1, grain), row_bytes));
    if (plan->is_over_ranks)
        TRY(agree_on_bytes(plan));
    return find_shares(plan, target, rows);
}

d0_status d0n_plan_ragged_parts(part_plan *plan, d0_array *target, int64_t grain, int64_t row_bytes,
                                const int64_t *entry_bytes)
{
    TRY(d0n_plan_parts(plan, target, grain, row_bytes, true));
    plan->entry_bytes = entry_bytes;
    plan->fixed_bytes = grain > 0 ? CPU_BYTES : plan->fixed_bytes;
    plan->ignores_files |= grain > 0;
    plan->unit = larger(1, grain);
    return D0_OK;
}

void d0n_plan_destroy(part_plan *plan)
{
    free(plan->left);
    plan->left = NULL;
}

static d0_status count_units(int64_t *units, const part_plan *plan, int64_t row_bytes)
{
    room own;
    if (plan->fixed_bytes > 0) {
        *units = larger(plan->share_count, plan->fixed_bytes / row_bytes / plan->unit);
        return D0_OK;
    }
    TRY(find_room(&own, plan->runtime, row_bytes, plan->unit));
    *units = units_in(own);
    return D0_OK;
}

static d0_status next_ragged_part(int64_t *rows, part_plan *plan, int64_t row_bytes)
{
    int64_t units_of_bytes = 0;
    TRY(count_units(&units_of_bytes, plan, 1));
    const int64_t budget = units_of_bytes * plan->unit;
    const int64_t first = plan->left->first, last = first + plan->left->rows;
    const int64_t *bytes = plan->entry_bytes;
    int64_t end = smaller(first + 1, last);
    while (end < last && (end + 1 - first) * row_bytes + bytes[end + 1] - bytes[first] <= budget)
        end++;
    const int64_t chunk = plan->ignores_files ? plan->unit : plan->file_grain;
    if (end < last && end / chunk * chunk > first)
        end = end / chunk * chunk;
    *rows = end - first;
    *plan->before = *plan->now;
    *plan->now = (strip){first, *rows};
    *plan->left = (strip){end, last - end};
    return D0_OK;
}

/* Each share gives in proportion to what it has left, so all run out together. The batch's last
 * unit, which may be short, comes last in its part. */
d0_status d0n_next_part(int64_t *rows, part_plan *plan, int64_t row_bytes)
{
    if (plan->entry_bytes)
        return next_ragged_part(rows, plan, row_bytes);
    int64_t units = 0, units_left = 0;
    TRY(count_units(&units, plan, row_bytes));
    for (int share = 0; share < plan->share_count; share++)
        units_left += divide_up(plan->left[share].rows, plan->unit);
    const double fraction = units < units_left ? (double)units / (double)units_left : 1;

    int64_t passed = 0, taken = 0;
    *rows = 0;
    for (int share = 0; share < plan->share_count; share++) {
        strip *left = &plan->left[share];
        passed += divide_up(left->rows, plan->unit);
        const int64_t wanted = llround(fraction * (double)passed) - taken;
        const strip next = {left->first, smaller(left->rows, wanted * plan->unit)};
        taken += divide_up(next.rows, plan->unit);
        *left = (strip){next.first + next.rows, left->rows - next.rows};
        plan->before[share] = plan->now[share];
        plan->now[share] = next;
        *rows += next.rows;
    }
    return D0_OK;
}
