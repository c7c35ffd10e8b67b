#include "exec/cutting.h"

#include "array/eviction.h"

#include <inttypes.h>
#include <stdlib.h>

/* Of the widest argument. A CPU finds a window still in its cache; a GPU needs more to be busy. */
enum { CPU_WINDOW_BYTES = 8 << 20, GPU_WINDOW_BYTES = 32 << 20 };

/* A launch's windows share one of so many parts of a device's memory, unless rows are larger. */
enum { ROOMY_PARTS = 8, CROWDED_PARTS = 128 };

static bool lies_on_serving_devices(const view *candidate, range rows, bool float64)
{
    const storage *values = candidate->values;
    const range stored = range_shift(rows, candidate->first_row);
    FOR_SEGMENTS (part, values, stored)
        if (!d0i_device_serves(&values->runtime->devices[part->home], float64))
            return false;
    return true;
}

/* The launch follows the argument that would cost most to move. */
static const view *choose_leader(const binding *bound_to, range rows)
{
    const view *leader = NULL;
    FOR_ARGS (arg, bound_to)
        if (is_cut(arg) && !arg->is_new &&
            (!leader || arg->view.values->row_bytes > leader->values->row_bytes) &&
            lies_on_serving_devices(&arg->view, rows, float64_reason(bound_to) != NULL))
            leader = &arg->view;
    return leader;
}

/* The device for the rows from `row` on, and how far that holds. */
static piece next_share(const binding *bound_to, const view *leader, range rows, int64_t row)
{
    d0_runtime *runtime = bound_to->runtime;
    const bool float64 = float64_reason(bound_to) != NULL;
    if (leader) {
        int home = 0;
        const int64_t end = d0i_storage_home_run(
            leader->values, range_shift((range){row, rows.end}, leader->first_row), &home);
        return (piece){.rows = {row, end - leader->first_row}, .where = &runtime->devices[home]};
    }
    for (int i = 0; i < runtime->device_count && bound_to->is_split; i++) {
        const int64_t end = d0i_split_share(runtime, rows, i, float64).end;
        if (end > row && d0i_device_serves(&runtime->devices[i], float64))
            return (piece){.rows = {row, end}, .where = &runtime->devices[i]};
    }
    return (piece){.rows = {row, rows.end}, .where = d0i_split_primary(runtime, float64)};
}

/* The next rows for which each argument either lies together or has no place. */
static piece next_stretch(const binding *bound_to, const view *leader, range rows, int64_t row)
{
    piece next = next_share(bound_to, leader, rows, row);
    FOR_ARGS (arg, bound_to)
        if (is_cut(arg))
            next.rows.end = d0i_storage_place_run(arg->view.values, staged_rows(arg, next.rows),
                                                  next.where->index) -
                            arg->view.first_row;
    return next;
}

/* A grain that straddles a cut becomes a piece of its own, so only its rows move. */
static void end_on_grain(piece *part, int64_t grain, int64_t last_end)
{
    if (grain > 0 && part->rows.end < last_end)
        part->rows.end = larger(part->rows.end / grain * grain,
                                part->rows.first + smaller(grain, last_end - part->rows.first));
}

/* What the arguments without a place take for one row. */
typedef struct demand {
    int64_t bytes, keepable_bytes;
    const bound *widest, *coarsest; /* the latter by its backing's grain */
} demand;

static demand measure_demand(const piece *part, const binding *bound_to)
{
    demand total = {0};
    FOR_ARGS (arg, bound_to) {
        if (!d0i_lacks_place(part, arg) || d0i_first_alias(bound_to, arg, D0_READ_WRITE) != arg)
            continue;
        const storage *values = arg->view.values;
        total.bytes += (int64_t)values->row_bytes;
        if (d0i_may_keep(values, part->where))
            total.keepable_bytes += (int64_t)values->row_bytes;
        if (!total.widest || values->row_bytes > total.widest->view.values->row_bytes)
            total.widest = arg;
        if (!total.coarsest || values->backing.grain > total.coarsest->view.values->backing.grain)
            total.coarsest = arg;
    }
    return total;
}

static int64_t rows_a_buffer(const device *where, demand needed)
{
    return larger(
        1, (int64_t)(where->hardware.info.max_buffer / needed.widest->view.values->row_bytes));
}

static windowing choose_windows(const device *where, demand needed, int64_t launch_grain,
                                int crowding)
{
    const d0_device_info *info = &where->hardware.info;
    const int64_t memory_rows = (int64_t)info->memory / needed.bytes;
    const int64_t parts = crowding < MOST_CROWDING ? ROOMY_PARTS : CROWDED_PARTS;
    const int64_t most = clamp(memory_rows / parts / 2, 1, rows_a_buffer(where, needed));
    const int64_t best_bytes = info->kind == D0_DEVICE_CPU ? CPU_WINDOW_BYTES : GPU_WINDOW_BYTES;
    const int64_t best =
        clamp(best_bytes / (int64_t)needed.widest->view.values->row_bytes, 1, most);
    const int64_t backing_grain = needed.coarsest->view.values->backing.grain;
    /* Without a grain, a power of two makes each window one node of a reduction's tree. */
    windowing chosen = {.rows = (int64_t)1 << log2_down(best)};
    if (launch_grain > 0) {
        chosen.rows = larger(1, best / launch_grain) * launch_grain;
    } else if (backing_grain > 1 && backing_grain <= most) {
        chosen.rows = larger(1, best / backing_grain) * backing_grain;
        chosen.phase = needed.coarsest->view.first_row % chosen.rows;
    }
    chosen.turns =
        chosen.rows <= memory_rows / (crowding < MOST_CROWDING ? 3 : ROOMY_PARTS) ? 2 : 1;
    return chosen;
}

typedef struct cutter {
    const binding *bound_to;
    int64_t end; /* of the rows */
    int crowding;
    int64_t *promised; /* to earlier pieces, in bytes by device */
    bool lacks_room;
} cutter;

/* How many of the piece's rows can stay on the device. */
static int64_t rows_with_room(cutter *self, const piece *part, demand needed)
{
    const int64_t rows = range_length(part->rows);
    int64_t fitting = 0;
    do {
        const int64_t room =
            d0i_room(part->where, self->crowding) - self->promised[part->where->index];
        fitting = clamp(room / needed.keepable_bytes, 0, rows);
    } while (fitting < rows && d0i_evict_idle(part->where));
    if (fitting == rows)
        return rows;
    self->lacks_room = true;
    return is_worth_keeping(part->where, fitting * needed.keepable_bytes) ? fitting : 0;
}

/* Shortens the piece to what stays on the device, or else streams it. */
static d0_status fit_piece(cutter *self, piece *part)
{
    const demand needed = measure_demand(part, self->bound_to);
    const int64_t grain = self->bound_to->grain;
    const device *where = part->where;
    if (needed.bytes == 0)
        return D0_OK;
    if ((uint64_t)needed.bytes > where->hardware.info.memory)
        return FAIL(D0_ERR_MEMORY,
                    "one row of the launch's arrays takes %" PRId64
                    " bytes, but %s has a memory limit of %" PRIu64
                    " bytes; a row is never cut, so give '%s' a shape with more and shorter rows",
                    needed.bytes, where->label, where->hardware.info.memory, needed.widest->name);
    const int64_t kept = needed.keepable_bytes > 0 ? rows_with_room(self, part, needed) : 0;
    const bool keeps_rows = kept > 0 && kept >= smaller(grain, range_length(part->rows));
    if (keeps_rows) {
        part->rows.end = part->rows.first + smaller(kept, rows_a_buffer(where, needed));
        end_on_grain(part, grain, self->end);
        self->promised[where->index] += range_length(part->rows) * needed.keepable_bytes;
    }
    if (!keeps_rows || needed.keepable_bytes < needed.bytes)
        part->windows = choose_windows(where, needed, grain, self->crowding);
    part->windows.keeps_rows = keeps_rows;
    return D0_OK;
}

static int64_t count_windows(const piece *part)
{
    const windowing *windows = &part->windows;
    if (windows->rows == 0)
        return 1;
    return divide_up(part->rows.end + windows->phase, windows->rows) -
           (part->rows.first + windows->phase) / windows->rows;
}

static d0_status cut(cutter *self, piece_list *pieces, range rows)
{
    const view *leader = choose_leader(self->bound_to, rows);
    for (int64_t row = rows.first, ordinal = 0; row < rows.end;) {
        piece next = next_stretch(self->bound_to, leader, rows, row);
        end_on_grain(&next, self->bound_to->grain, rows.end);
        TRY(fit_piece(self, &next));
        next.ordinal = ordinal;
        next.all_rows = next.rows;
        next.all_ordinals = (range){ordinal, ordinal + count_windows(&next)};
        if (!VECTOR_PUSH(*pieces, next))
            return FAIL_HOST_MEMORY();
        row = next.rows.end;
        ordinal = next.all_ordinals.end;
    }
    return D0_OK;
}

d0_status d0i_cut_pieces(piece_list *pieces, const binding *bound_to, range rows, int crowding)
{
    d0_runtime *runtime = bound_to->runtime;
    cutter self = {bound_to, rows.end, crowding,
                   calloc((size_t)runtime->device_count, sizeof(int64_t)), false};
    const d0_status status = self.promised ? cut(&self, pieces, rows) : FAIL_HOST_MEMORY();
    runtime->streamed_launches += self.lacks_room;
    free(self.promised);
    return status;
}
