#include "array/housing.h"

enum { LARGEST_HEADROOM_BYTES = 512 << 20 };

static int64_t own_room(const device *where, int crowding)
{
    const int64_t all = (int64_t)where->hardware.info.memory;
    const int64_t quarter = all / 4;
    const int64_t usable = crowding == 0 ? all - smaller(quarter, LARGEST_HEADROOM_BYTES)
                                         : quarter * (MOST_CROWDING - crowding);
    return usable - where->resident_bytes;
}

int64_t d0i_room(const device *where, int crowding)
{
    return smaller(own_room(where, crowding), own_room(where->root, 0));
}

bool d0i_may_keep(const storage *values, const device *where)
{
    const d0_device_info *info = &where->hardware.info;
    const d0_runtime *runtime = values->runtime;
    if (values->backing.flags & D0_STREAM_ONLY)
        return false;
    /* Filling the machine's own memory with part of a file would only push out its page cache. */
    return !values->backing.source || !info->shares_host_memory || runtime->has_memory_limit ||
           storage_bytes(values, values->local) / (size_t)runtime->device_count <= info->memory;
}

static bool has_place(const storage *values, range piece, int slot)
{
    return segment_at(values, piece.first)->copies[slot].at.block != NULL;
}

/* The piece has no place on its home. */
static d0_status claim_for_piece(d0_event *call, storage *values, range piece, device *home)
{
    const int64_t row_bytes = (int64_t)values->row_bytes;
    const int64_t fitting = d0i_room(home, values->crowding) / row_bytes;
    if (!d0i_may_keep(values, home))
        return D0_OK;
    if (fitting < range_length(piece)) {
        /* On a grain, or the windows that follow would read one twice. */
        const int64_t grain = larger(1, values->backing.grain);
        piece.end = (piece.first + larger(0, fitting)) / grain * grain;
        if (!is_worth_keeping(home, range_length(piece) * row_bytes))
            return D0_OK;
    }
    return d0i_stage_at_home(call, values, piece, D0_WRITE);
}

d0_status d0i_claim_room(d0_event *call, storage *values, range rows)
{
    if (values->shared)
        return d0i_stage_at_home(call, values, rows, D0_WRITE);
    while (storage_bytes(values, rows) > 0) {
        device *home = NULL;
        const range piece = d0i_storage_next_piece(values, rows, &home);
        if (!has_place(values, piece, home->index))
            TRY(claim_for_piece(call, values, piece, home));
        rows.first = piece.end;
    }
    return D0_OK;
}

static d0_status spill(storage *values, range piece)
{
    memory *block = NULL;
    TRY(d0i_storage_isolate(values, piece));
    TRY(d0i_memory_for_spill(&block, values->runtime, storage_bytes(values, piece)));
    FOR_SEGMENTS (part, values, piece)
        d0i_copy_place(
            &part->copies[host_slot(values)],
            (location){block, storage_bytes(values, (range){piece.first, part->rows.first})});
    d0i_memory_release(block);
    return D0_OK;
}

d0_status d0i_house_off_device(storage *values, range rows)
{
    const int host = host_slot(values);
    while (storage_bytes(values, rows) > 0 && !values->backing.sink) {
        const range piece = {rows.first, d0i_storage_place_run(values, rows, host)};
        if (!has_place(values, piece, host))
            TRY(spill(values, piece));
        rows.first = piece.end;
    }
    return D0_OK;
}

d0_status d0i_house_strays(storage *values, range rows)
{
    while (storage_bytes(values, rows) > 0) {
        device *home = NULL;
        const range piece = d0i_storage_next_piece(values, rows, &home);
        if (!has_place(values, piece, home->index))
            TRY(d0i_house_off_device(values, piece));
        rows.first = piece.end;
    }
    return D0_OK;
}

d0_status d0i_house(d0_event *call, storage *values, range rows)
{
    /* A write of a few rows would leave a buffer of a few rows, and cut every later launch there.
     */
    if (values->shared || range_length(rows) == range_length(values->local))
        TRY(d0i_claim_room(call, values, rows));
    return d0i_house_strays(values, rows);
}
