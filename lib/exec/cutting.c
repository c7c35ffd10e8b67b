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
    const range stored = stored_rows(candidate, rows);
    FOR_SEGMENTS (part, values, stored)
        if (!d0i_device_serves(&values->runtime->devices[part->home], float64))
            return false;
    return true;
}

const view *d0i_choose_leader(const binding *bound_to, range rows)
{
    const view *leader = NULL;
    FOR_ARGS (arg, bound_to)
        if (d0i_should_lead(arg, leader, rows) &&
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
        const int64_t end = d0i_view_home_run(leader, (range){row, rows.end}, &home);
        return (piece){.rows = {row, end}, .where = &runtime->devices[home]};
    }
    for (int i = 0; i < runtime->device_count && bound_to->is_split; i++) {
        const int64_t end = d0i_split_share(runtime, rows, i, float64).end;
        if (end > row && d0i_device_serves(&runtime->devices[i], float64))
            return (piece){.rows = {row, end}, .where = &runtime->devices[i]};
    }
    return (piece){.rows = {row, rows.end}, .where = d0i_split_primary(runtime, float64)};
}

/* To the rows for which each argument either lies together or has no place. A ragged row that
 * does neither becomes a piece of its own. */
static void shorten_to_places(piece *part, const binding *bound_to)
{
    FOR_ARGS (arg, bound_to) {
        if (!is_cut(arg))
            continue;
        const int64_t end = d0i_storage_place_run(arg->view.values, staged_rows(arg, part->rows),
                                                  part->where->index);
        part->rows.end = d0i_view_rows_before(&arg->view, part->rows, end);
    }
}

/* A grain that straddles a cut becomes a piece of its own, so only its rows move. */
static void end_on_grain(piece *part, int64_t grain, int64_t last_end)
{
    if (grain > 0 && part->rows.end < last_end)
        part->rows.end = larger(part->rows.end / grain * grain,
                                part->rows.first + smaller(grain, last_end - part->rows.first));
}

static int64_t mean_row_bytes(const piece *part, const bound *arg)
{
    return divide_up(stored_bytes(&arg->view, part->rows), range_length(part->rows));
}

static int64_t longest_row_bytes(const piece *part, const bound *arg)
{
    const int64_t row = d0i_view_longest_row(&arg->view, part->rows);
    return stored_bytes(&arg->view, (range){row, row + 1});
}

/* What the arguments without a place take for one row: on average, if they are ragged. */
typedef struct demand {
    int64_t bytes, keepable_bytes, widest_bytes;
    const bound *widest, *coarsest; /* the latter by its backing's grain */
    bool is_ragged;
} demand;

static demand measure_demand(const piece *part, const binding *bound_to)
{
    demand total = {0};
    FOR_ARGS (arg, bound_to) {
        if (!needs_memory(part, bound_to, arg))
            continue;
        const storage *values = arg->view.values;
        const int64_t bytes = mean_row_bytes(part, arg);
        total.bytes += bytes;
        if (d0i_may_keep(values, part->where))
            total.keepable_bytes += bytes;
        if (!total.widest || bytes > total.widest_bytes) {
            total.widest = arg;
            total.widest_bytes = bytes;
        }
        if (!total.coarsest || values->backing.grain > total.coarsest->view.values->backing.grain)
            total.coarsest = arg;
        total.is_ragged |= arg->view.index != NULL;
    }
    return total;
}

static int64_t rows_a_buffer(const device *where, demand needed)
{
    return larger(1, (int64_t)(where->hardware.info.max_buffer / (uint64_t)needed.widest_bytes));
}

/* The end of the piece's first rows of which each argument that needs memory fits one buffer. */
static int64_t end_of_buffers(const piece *part, const binding *bound_to)
{
    const uint64_t most = part->where->hardware.info.max_buffer;
    range rows = part->rows;
    FOR_ARGS (arg, bound_to)
        if (needs_memory(part, bound_to, arg) && (uint64_t)stored_bytes(&arg->view, rows) > most)
            rows.end = d0i_view_rows_before(&arg->view, rows,
                                            staged_rows(arg, rows).first +
                                                (int64_t)(most / arg->view.values->row_bytes));
    return rows.end;
}

void d0i_shorten_to_buffers(piece *part, const binding *bound_to, bool by_places)
{
    const int64_t end = part->rows.end;
    if (by_places)
        shorten_to_places(part, bound_to);
    part->rows.end = end_of_buffers(part, bound_to);
    end_on_grain(part, bound_to->grain, end);
}

bool d0i_rows_fit(const piece *part, const binding *bound_to)
{
    const d0_device_info *info = &part->where->hardware.info;
    uint64_t bytes = 0;
    FOR_ARGS (arg, bound_to)
        if (needs_memory(part, bound_to, arg))
            bytes += (uint64_t)(longest_row_bytes(part, arg) * larger(1, bound_to->grain));
    return bytes <= info->max_buffer && bytes <= info->memory / ROOMY_PARTS;
}

/* What the piece's first rows would take if they stayed. */
static int64_t bytes_to_keep(const piece *part, const binding *bound_to, int64_t rows)
{
    int64_t bytes = 0;
    FOR_ARGS (arg, bound_to)
        if (needs_memory(part, bound_to, arg) && d0i_may_keep(arg->view.values, part->where))
            bytes += stored_bytes(&arg->view, (range){part->rows.first, part->rows.first + rows});
    return bytes;
}

static int64_t rows_within(const piece *part, const binding *bound_to, int64_t room)
{
    range candidates = {0, range_length(part->rows)};
    if (bytes_to_keep(part, bound_to, candidates.end) <= room)
        return candidates.end;
    while (range_length(candidates) > 1) {
        const int64_t middle = candidates.first + range_length(candidates) / 2;
        if (bytes_to_keep(part, bound_to, middle) <= room)
            candidates.first = middle;
        else
            candidates.end = middle;
    }
    return candidates.first;
}

static int turns_for(const device *where, int64_t window_bytes, int crowding)
{
    const int64_t parts = crowding < MOST_CROWDING ? 3 : ROOMY_PARTS;
    return window_bytes <= (int64_t)where->hardware.info.memory / parts ? 2 : 1;
}

static windowing choose_windows(const device *where, demand needed, int64_t launch_grain,
                                int crowding)
{
    const d0_device_info *info = &where->hardware.info;
    const int64_t memory_rows = (int64_t)info->memory / needed.bytes;
    const int64_t parts = crowding < MOST_CROWDING ? ROOMY_PARTS : CROWDED_PARTS;
    const int64_t most = clamp(memory_rows / parts / 2, 1, rows_a_buffer(where, needed));
    const int64_t best_bytes = info->kind == D0_DEVICE_CPU ? CPU_WINDOW_BYTES : GPU_WINDOW_BYTES;
    const int64_t best = clamp(best_bytes / needed.widest_bytes, 1, most);
    const int64_t backing_grain = needed.coarsest->view.values->backing.grain;
    /* Without a grain, a power of two makes each window one node of a reduction's tree. */
    windowing chosen = {.rows = (int64_t)1 << log2_down(best)};
    if (launch_grain > 0) {
        chosen.rows = larger(1, best / launch_grain) * launch_grain;
    } else if (backing_grain > 1 && backing_grain <= most) {
        chosen.rows = larger(1, best / backing_grain) * backing_grain;
        chosen.phase = needed.coarsest->view.first_row % chosen.rows;
    }
    chosen.turns = turns_for(where, chosen.rows * needed.bytes, crowding);
    return chosen;
}

/* Ends each window early where its ragged rows are longer than the mean, so that the buffers are
 * no larger than for dense rows, or else than one row. */
static d0_status list_windows(piece *part, const binding *bound_to, int crowding)
{
    windowing *windows = &part->windows;
    int64_t bytes = 0;
    FOR_ARGS (arg, bound_to)
        if (needs_memory(part, bound_to, arg))
            bytes +=
                larger(windows->rows * mean_row_bytes(part, arg), longest_row_bytes(part, arg));
    windows->turns = turns_for(part->where, bytes, crowding);
    for (range rows = {0, part->rows.first}; rows.end < part->rows.end;) {
        rows = (range){rows.end, smaller(rows.end + windows->rows, part->rows.end)};
        FOR_ARGS (arg, bound_to) {
            if (!arg->view.index || !needs_memory(part, bound_to, arg))
                continue;
            const int64_t entries =
                windows->rows * mean_row_bytes(part, arg) / (int64_t)arg->view.values->row_bytes;
            rows.end =
                d0i_view_rows_before(&arg->view, rows, staged_rows(arg, rows).first + entries);
        }
        if (!VECTOR_PUSH(windows->ends, rows.end))
            return FAIL_HOST_MEMORY();
    }
    return D0_OK;
}

d0_status d0i_stream_piece(piece *part, const binding *bound_to, int crowding, bool keeps_rows)
{
    const demand needed = measure_demand(part, bound_to);
    if (needed.bytes == 0 || (keeps_rows && needed.keepable_bytes == needed.bytes))
        return D0_OK;
    part->windows = choose_windows(part->where, needed, bound_to->grain, crowding);
    part->windows.keeps_rows = keeps_rows;
    return needed.is_ragged ? list_windows(part, bound_to, crowding) : D0_OK;
}

typedef struct cutter {
    const binding *bound_to;
    int64_t end; /* of the rows */
    int crowding;
    int64_t *promised; /* to earlier pieces, in bytes by device */
    bool lacks_room;
} cutter;

/* How many of the piece's rows can stay on the device. */
static int64_t rows_with_room(cutter *self, const piece *part)
{
    const int64_t rows = range_length(part->rows);
    int64_t fitting = 0;
    do {
        const int64_t room =
            d0i_room(part->where, self->crowding) - self->promised[part->where->index];
        fitting = rows_within(part, self->bound_to, room);
    } while (fitting < rows && d0i_evict_idle(part->where));
    if (fitting == rows)
        return rows;
    self->lacks_room = true;
    return is_worth_keeping(part->where, bytes_to_keep(part, self->bound_to, fitting)) ? fitting
                                                                                       : 0;
}

static d0_status check_ragged_rows_fit(const piece *part, const binding *bound_to)
{
    const d0_device_info *info = &part->where->hardware.info;
    const bool by_buffer = info->max_buffer < info->memory;
    const uint64_t most = by_buffer ? info->max_buffer : info->memory;
    FOR_ARGS (arg, bound_to)
        if (arg->view.index && (uint64_t)stored_bytes(&arg->view, part->rows) > most &&
            (uint64_t)longest_row_bytes(part, arg) > most)
            return FAIL(D0_ERR_MEMORY,
                        "row %" PRId64 " of '%s' takes %" PRId64
                        " bytes, but %s has a memory limit of %" PRIu64
                        " bytes%s; a row is never cut, so make shorter rows, or work on "
                        "d0_ragged_values",
                        d0i_view_longest_row(&arg->view, part->rows), arg->name,
                        longest_row_bytes(part, arg), part->where->label, most,
                        by_buffer ? " a buffer" : "");
    return D0_OK;
}

/* Shortens the piece to what stays on the device, or else streams it. */
static d0_status fit_piece(cutter *self, piece *part)
{
    const binding *bound_to = self->bound_to;
    const demand needed = measure_demand(part, bound_to);
    const int64_t grain = bound_to->grain;
    const device *where = part->where;
    if (needed.bytes == 0)
        return D0_OK;
    TRY(check_ragged_rows_fit(part, bound_to));
    if ((uint64_t)needed.bytes > where->hardware.info.memory)
        return FAIL(D0_ERR_MEMORY,
                    "one row of the launch's arrays takes %" PRId64
                    " bytes, but %s has a memory limit of %" PRIu64
                    " bytes; a row is never cut, so give '%s' a shape with more and shorter rows",
                    needed.bytes, where->label, where->hardware.info.memory, needed.widest->name);
    const int64_t kept = needed.keepable_bytes > 0 ? rows_with_room(self, part) : 0;
    const bool keeps_rows = kept > 0 && kept >= smaller(grain, range_length(part->rows));
    if (keeps_rows) {
        part->rows.end = smaller(part->rows.first + kept, end_of_buffers(part, bound_to));
        end_on_grain(part, grain, self->end);
        self->promised[where->index] += bytes_to_keep(part, bound_to, range_length(part->rows));
    }
    return d0i_stream_piece(part, bound_to, self->crowding, keeps_rows);
}

static int64_t count_windows(const piece *part)
{
    const windowing *windows = &part->windows;
    if (windows->rows == 0)
        return 1;
    if (windows->ends.count > 0)
        return (int64_t)windows->ends.count;
    return divide_up(part->rows.end + windows->phase, windows->rows) -
           (part->rows.first + windows->phase) / windows->rows;
}

void d0i_number_pieces(piece_list *pieces)
{
    int64_t ordinal = 0;
    FOR_PIECES (part, pieces) {
        part->ordinal = ordinal;
        part->all_rows = part->rows;
        part->all_ordinals = (range){ordinal, ordinal + count_windows(part)};
        ordinal = part->all_ordinals.end;
    }
}

static d0_status cut(cutter *self, piece_list *pieces, range rows)
{
    const view *leader = d0i_choose_leader(self->bound_to, rows);
    for (int64_t row = rows.first; row < rows.end;) {
        if (!VECTOR_PUSH(*pieces, next_share(self->bound_to, leader, rows, row)))
            return FAIL_HOST_MEMORY();
        piece *next = &pieces->items[pieces->count - 1];
        shorten_to_places(next, self->bound_to);
        end_on_grain(next, self->bound_to->grain, rows.end);
        TRY(fit_piece(self, next));
        row = next->rows.end;
    }
    d0i_number_pieces(pieces);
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

void d0i_pieces_destroy(piece_list *pieces)
{
    for (size_t i = 0; i < pieces->count; i++)
        free(pieces->items[i].windows.ends.items);
    free(pieces->items);
    *pieces = (piece_list){0};
}
