/* Cutting a new ragged array between its rows: into ranks, devices and buffers. A cut inside a row
 * would still work, but the first row kernel would have to move that row. */
#include "array/ragged.h"

#include <stdlib.h>

/* Both are counted from the view's first. */
static int64_t nearest_row_start(const view *self, int64_t entry)
{
    const int64_t row =
        d0i_view_row_from(self, (range){0, own_rows(self)}, self->first_row + entry);
    const int64_t after = own_row_start(self, row);
    const int64_t before = own_row_start(self, larger(0, row - 1));
    return entry - before < after - entry ? before : after;
}

static void cut_ranks(int64_t *cuts, const d0_runtime *runtime, const view *pattern)
{
    d0i_split_ranks(cuts, runtime, shape_rows(pattern->shape));
    for (int rank = 1; rank < runtime->transport.rank_count; rank++)
        cuts[rank] = pattern->values
                         ? own_row_start(pattern, d0i_view_own_rank_rows(pattern, rank).first)
                         : nearest_row_start(pattern, cuts[rank]);
}

static d0_status set_home(storage *values, range entries, int home)
{
    TRY(d0i_storage_isolate(values, entries));
    FOR_SEGMENTS (part, values, entries)
        part->home = home;
    return D0_OK;
}

static d0_status share_out(const view *made)
{
    storage *values = made->values;
    const d0_runtime *runtime = values->runtime;
    const bool float64 = values->type == D0_F64;
    range share = {values->local.first, values->local.first};
    for (int i = 0; i < runtime->device_count; i++) {
        if (!d0i_device_serves(&runtime->devices[i], float64))
            continue;
        const int64_t end = d0i_split_share(runtime, values->local, i, float64).end;
        share = (range){share.end, larger(share.end, nearest_row_start(made, end))};
        TRY(set_home(values, share, i));
    }
    return D0_OK;
}

static d0_status follow(const view *made, const view *pattern)
{
    storage *values = made->values;
    const d0_runtime *runtime = values->runtime;
    range rest = d0i_view_own_rank_rows(pattern, runtime->transport.rank);
    while (range_length(stored_rows(pattern, rest)) > 0) {
        int home = 0;
        const range run = {rest.first, d0i_view_home_run(pattern, rest, &home)};
        if (d0i_device_serves(&runtime->devices[home], values->type == D0_F64))
            TRY(set_home(values, stored_rows(made, run), home));
        rest.first = run.end;
    }
    return D0_OK;
}

static d0_status claim_buffers(d0_event *call, const view *made)
{
    storage *values = made->values;
    range rest = d0i_view_own_rank_rows(made, values->runtime->transport.rank);
    while (stored_bytes(made, rest) > 0) {
        device *home = NULL;
        const range fitting = d0i_storage_next_buffer(values, stored_rows(made, rest), &home);
        const range rows = {rest.first, d0i_view_rows_before(made, rest, fitting.end)};
        TRY(d0i_claim_room(call, values, stored_rows(made, rows)));
        rest.first = rows.end;
    }
    return D0_OK;
}

/* As far as there is room. */
static d0_status send_bounds(d0_event *call, storage *bounds, range rows, int home)
{
    TRY(set_home(bounds, rows, home));
    d0i_storage_tidy(bounds);
    TRY(d0i_claim_room(call, bounds, rows));
    while (range_length(rows) > 0) {
        device *where = NULL;
        const range piece = d0i_storage_next_piece(bounds, rows, &where);
        if (lies_together(bounds, piece, where->index))
            TRY(d0i_stage_at_home(call, bounds, piece, D0_READ));
        rows.first = piece.end;
    }
    return D0_OK;
}

d0_status d0i_ragged_house_bounds(d0_event *call, const view *shown)
{
    storage *bounds = shown->index->bounds->view.values;
    range rest = d0i_view_own_rank_rows(shown, call->runtime->transport.rank);
    TRY(d0i_storage_prepare(bounds, D0_READ));
    while (range_length(stored_rows(shown, rest)) > 0) {
        int home = 0;
        const range run = {rest.first, d0i_view_home_run(shown, rest, &home)};
        TRY(send_bounds(call, bounds, range_shift(run, shown->indexed.first), home));
        rest.first = run.end;
    }
    return D0_OK;
}

d0_status d0i_ragged_lay_out(view *made, d0_event *call, d0_type type, const view *pattern)
{
    d0_runtime *runtime = call->runtime;
    int64_t *cuts = calloc((size_t)runtime->transport.rank_count + 1, sizeof *cuts);
    if (!cuts)
        return FAIL_HOST_MEMORY();
    cut_ranks(cuts, runtime, pattern);
    const d0_status status = d0i_view_create(made, runtime, type, pattern->shape, D0_SPLIT, cuts);
    free(cuts);
    TRY(status);
    made->index = pattern->index;
    made->indexed = pattern->indexed;
    TRY(share_out(made));
    if (pattern->values)
        TRY(follow(made, pattern));
    d0i_storage_tidy(made->values);
    TRY(d0i_ragged_house_bounds(call, made));
    TRY(claim_buffers(call, made));
    return d0i_house_strays(made->values, made->values->local);
}
