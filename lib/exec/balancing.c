#include "exec/balancing.h"

#include "array/relief.h"
#include "balance/policy.h"
#include "device/capture.h"
#include "exec/exactness.h"
#include "exec/relieving.h"

#include <stdlib.h>

/* Rows pass through the host and into new memory; and a move costs a loop a batch of replays. */
static const double MOVED_BYTES_A_SECOND = 2e9;
static const double SECONDS_A_MOVE = 0.02;

/* Memory that could not be had may have come free since. */
static const double RELIEF_REGAINED_A_WEIGHING = 0.005;

/* After so many launches in a row on other rows of the arrays, their relief ends. */
enum { MOST_MISSES = 64 };

bool d0i_has_relief(const binding *bound_to)
{
    FOR_ARGS (arg, bound_to) {
        const storage *values = is_cut(arg) ? arg->view.values : NULL;
        /* Streamed relief has no buffers of the array's, but takes windows and scratch. */
        if (values &&
            (values->has_relief || (values->balance && values->balance->reliefs.count > 0)))
            return true;
    }
    return false;
}

static void undo(d0_runtime *runtime, balance *ended)
{
    if (ended->reliefs.count > 0)
        d0i_policy_report(runtime, NULL);
    d0i_balance_undo(ended);
}

d0_status d0i_end_relief(const binding *bound_to)
{
    FOR_ARGS (arg, bound_to) {
        if (!is_cut(arg))
            continue;
        if (arg->view.values->balance)
            undo(bound_to->runtime, arg->view.values->balance);
        TRY(d0i_relief_recall(arg->view.values, NULL));
    }
    return D0_OK;
}

/* ---- Finding the balance ---- */

static int64_t rows_on(const piece_list *pieces, int index)
{
    int64_t rows = 0;
    FOR_PIECES (part, pieces)
        rows += part->where->index == index ? range_length(part->rows) : 0;
    return rows;
}

static bool suits(const balance *candidate, const home_cut *cut)
{
    const range rows = rows_of_pieces(&cut->pieces);
    if (!candidate || candidate->rows.first != rows.first || candidate->rows.end != rows.end)
        return false;
    for (int i = 0; i < cut->bound_to->runtime->device_count; i++)
        if (candidate->stakes[i].own_rows != rows_on(&cut->pieces, i))
            return false;
    return true;
}

/* Arrays that meet in a launch share one, or their rows would move between launches. */
static balance *find_balance(const home_cut *cut)
{
    balance *found = suits(cut->leader->values->balance, cut) ? cut->leader->values->balance : NULL;
    FOR_ARGS (arg, cut->bound_to) {
        balance *other = is_cut(arg) ? arg->view.values->balance : NULL;
        if (other && (!found || (found->reliefs.count == 0 && other->reliefs.count > 0)) &&
            suits(other, cut))
            found = other;
    }
    return d0i_balance_retain(found);
}

/* A launch on a few of the rows, now and then, leaves the relief of the others as it is. */
static bool yields_to_others(const binding *bound_to)
{
    bool yields = false;
    FOR_ARGS (arg, bound_to) {
        balance *other = is_cut(arg) ? arg->view.values->balance : NULL;
        yields |= other && ++other->misses < MOST_MISSES &&
                  (other->reliefs.count > 0 || other->scales->open_launches > 0 ||
                   other->scales->rounds > 0);
    }
    return yields;
}

static balance *create_balance(const home_cut *cut)
{
    const d0_runtime *runtime = cut->bound_to->runtime;
    const range rows = rows_of_pieces(&cut->pieces);
    if (!runtime->balancing.measures || yields_to_others(cut->bound_to) ||
        rows_on(&cut->pieces, cut->pieces.items->where->index) == range_length(rows))
        return NULL;
    balance *created = d0i_balance_create(runtime->device_count, rows);
    for (int i = 0; created && i < runtime->device_count; i++)
        created->stakes[i].own_rows = rows_on(&cut->pieces, i);
    return created;
}

/* ---- Weighing ---- */

static double share_on(const home_cut *cut, const piece_list *pieces, int index)
{
    double share = 0;
    FOR_PIECES (part, pieces)
        share += part->where->index == index ? d0i_share_of_work(cut, part->rows) : 0;
    return share;
}

/* Streamed rows need no room. */
static double room_for_more(const home_cut *cut, const device *helper)
{
    const double bytes = (double)d0i_bytes_of_rows(cut, rows_of_pieces(&cut->pieces));
    double share = (double)larger(0, d0i_relief_room(helper, cut->crowding)) / bytes;
    FOR_PIECES (part, &cut->pieces)
        if (part->where != helper && part->windows.rows > 0)
            share += d0i_share_of_work(cut, part->rows);
    return share;
}

static d0_status fill_pans(balance *self, const home_cut *cut)
{
    piece_list pieces = {0};
    const d0_status status = d0i_relieve(&pieces, cut, &self->reliefs, true);
    for (int i = 0; i < self->scales->device_count && status == D0_OK; i++) {
        pan *one = &self->scales->pans[i];
        one->own = share_on(cut, &cut->pieces, i);
        one->held = share_on(cut, &pieces, i);
        const double present = one->held > one->own ? one->held - one->own : 0;
        const double room = present + room_for_more(cut, &cut->bound_to->runtime->devices[i]);
        const double proven = self->stakes[i].most_relief += RELIEF_REGAINED_A_WEIGHING;
        one->most = one->own + (room < proven ? room : proven);
    }
    d0i_pieces_destroy(&pieces);
    return status;
}

/* Rounds what the scales want to what the reliefs give, and finds how long that takes to move. */
static d0_status appraise(double *seconds, scales *weighed, const home_cut *cut,
                          const relief_list *reliefs)
{
    const double bytes = (double)d0i_bytes_of_rows(cut, rows_of_pieces(&cut->pieces));
    piece_list pieces = {0};
    const d0_status status = d0i_relieve(&pieces, cut, reliefs, true);
    *seconds = SECONDS_A_MOVE;
    for (int i = 0; i < weighed->device_count && status == D0_OK; i++) {
        pan *one = &weighed->pans[i];
        one->wanted = share_on(cut, &pieces, i);
        if (one->wanted > one->held)
            *seconds += (one->wanted - one->held) * bytes / MOVED_BYTES_A_SECOND;
    }
    d0i_pieces_destroy(&pieces);
    return status;
}

static d0_status reconsider(balance *self, const home_cut *cut)
{
    d0i_balance_collect(self);
    if (!d0i_scales_are_due(self->scales))
        return D0_OK;
    relief_list reliefs = {0};
    double seconds = 0;
    TRY(fill_pans(self, cut));
    d0i_scales_weigh(self->scales);
    d0_status status = d0i_reliefs_propose(&reliefs, cut, self->scales);
    if (status == D0_OK)
        status = appraise(&seconds, self->scales, cut, &reliefs);
    if (status == D0_OK && d0i_scales_favour(self->scales, seconds)) {
        d0i_policy_report(cut->bound_to->runtime, reliefs.count > 0 ? self->scales : NULL);
        d0i_balance_move(self, &reliefs, seconds);
    }
    free(reliefs.items);
    return status;
}

/* ---- Following the balance ---- */

/* An array of the balance that has yet to follow its latest move. */
static bool is_behind(const storage *values, const balance *self)
{
    return values->balance == self && values->balance_version != self->version;
}

static bool some_are_behind(const binding *bound_to, const balance *self)
{
    FOR_ARGS (arg, bound_to)
        if (is_cut(arg) && is_behind(arg->view.values, self))
            return true;
    return false;
}

/* What passes between devices besides the move itself: rows that were changed at home or are new,
 * and those that other work has fetched back. */
static double recurring_seconds(const binding *bound_to, const balance *self,
                                const piece_list *pieces)
{
    double bytes = bound_to->runtime->balancing.bytes_returned;
    bound_to->runtime->balancing.bytes_returned = 0;
    FOR_PIECES (given, pieces)
        FOR_ARGS (arg, bound_to) {
            const storage *values = arg->view.values;
            if (!given->relieved || given->windows.rows > 0 || !is_cut(arg) ||
                !(access_of(arg) & D0_READ) || is_behind(values, self))
                continue;
            const range rows = staged_rows(arg, given->rows);
            FOR_SEGMENTS (part, values, rows)
                if (!part->copies[given->where->index].valid)
                    bytes += (double)storage_bytes(values, range_within(part->rows, rows));
        }
    return bytes / MOVED_BYTES_A_SECOND;
}

/* Buffers that an array has from an earlier split go, unless they are still of use. */
static d0_status join(const binding *bound_to, balance *self, const memory_list *buffers)
{
    FOR_ARGS (arg, bound_to) {
        storage *values = arg->view.values;
        if (!is_cut(arg) || (values->balance == self && !is_behind(values, self)))
            continue;
        TRY(d0i_relief_recall(values, buffers));
        d0i_balance_retain(self);
        d0i_balance_release(values->balance);
        values->balance = self;
        values->balance_version = self->version;
    }
    return D0_OK;
}

/* After a move a relief gets one new buffer, if that fits beside those that it replaces. */
static d0_status cut_for_relief(piece_list *pieces, const balance *self, const home_cut *cut,
                                bool has_moved)
{
    TRY(d0i_relieve(pieces, cut, &self->reliefs, has_moved));
    if (!has_moved || !d0i_relief_find_crowded(cut, pieces))
        return D0_OK;
    d0i_pieces_destroy(pieces);
    return d0i_relieve(pieces, cut, &self->reliefs, false);
}

/* False if the relief has to end: it costs more than it saves, or the memory cannot be had. */
static bool relieve(piece_list *pieces, memory_list *buffers, d0_event *call, balance *self,
                    const home_cut *cut)
{
    const bool has_moved = some_are_behind(cut->bound_to, self);
    if (cut_for_relief(pieces, self, cut, has_moved) != D0_OK ||
        (cut->bound_to->runtime->balancing.measures &&
         !d0i_scales_charge(self->scales, recurring_seconds(cut->bound_to, self, pieces))))
        return false;
    const device *crowded = d0i_relief_find_crowded(cut, pieces);
    if (!crowded && d0i_relief_house(buffers, call, cut, pieces, has_moved) == D0_OK)
        return true;
    for (int i = 0; i < self->scales->device_count; i++) {
        const double taken = share_on(cut, pieces, i) - share_on(cut, &cut->pieces, i);
        if (taken > 0 && (!crowded || crowded->index == i))
            self->stakes[i].most_relief = taken / 2;
    }
    return false;
}

static d0_status follow(home_cut *cut, launch *owner, d0_event *call, balance *self)
{
    const binding *bound_to = cut->bound_to;
    const bool measures = bound_to->runtime->balancing.measures;
    piece_list pieces = {0};
    memory_list buffers = {0};
    self->misses = 0;
    if (measures)
        TRY(reconsider(self, cut));
    if (self->reliefs.count > 0 && relieve(&pieces, &buffers, call, self, cut)) {
        const piece_list at_home = cut->pieces;
        cut->pieces = pieces;
        pieces = at_home;
    } else if (self->reliefs.count > 0) {
        buffers.count = 0;
        undo(bound_to->runtime, self);
        (void)d0i_end_relief(bound_to);
    }
    if (some_are_behind(bound_to, self))
        d0i_capture_spoil(bound_to->runtime->capture);
    else if (measures)
        owner->stopwatch = d0i_balance_time(self, owner->programs ? (uintptr_t)owner->programs
                                                                  : (uintptr_t)owner->function);
    const d0_status status = join(bound_to, self, &buffers);
    d0i_pieces_destroy(&pieces);
    free(buffers.items);
    return status;
}

/* An array that is laid out unlike the leader may have relief where the launch is at home. */
static bool runs_into_relief(const home_cut *cut)
{
    FOR_ARGS (arg, cut->bound_to)
        if (is_cut(arg) && arg->view.values->has_relief)
            FOR_PIECES (part, &cut->pieces)
                if (d0i_has_place_of_kind(arg->view.values, staged_rows(arg, part->rows),
                                          part->where, true))
                    return true;
    return false;
}

static d0_status cut_and_balance(home_cut *cut, launch *owner, d0_event *call, range rows)
{
    const binding *bound_to = cut->bound_to;
    if (bound_to->runtime->balancing.is_exact && !d0i_is_same_for_any_split(owner)) {
        TRY(d0i_end_relief(bound_to));
        return d0i_cut_pieces(&cut->pieces, bound_to, rows, cut->crowding);
    }
    TRY(d0i_cut_pieces(&cut->pieces, bound_to, rows, cut->crowding));
    if (runs_into_relief(cut)) {
        d0i_pieces_destroy(&cut->pieces);
        TRY(d0i_end_relief(bound_to));
        return d0i_cut_pieces(&cut->pieces, bound_to, rows, cut->crowding);
    }
    cut->leader = d0i_choose_leader(bound_to, rows);
    if (!cut->leader || stored_bytes(cut->leader, rows) == 0)
        return D0_OK;
    balance *found = find_balance(cut);
    if (!found)
        found = create_balance(cut);
    const d0_status status = found ? follow(cut, owner, call, found) : D0_OK;
    d0i_balance_release(found);
    return status;
}

d0_status d0i_cut_balanced(piece_list *pieces, launch *self, d0_event *call, range rows,
                           int crowding)
{
    const binding *bound_to = self->bound_to;
    d0i_stopwatch_release(self->stopwatch);
    self->stopwatch = NULL;
    if (!bound_to->runtime->balancing.is_on || !bound_to->is_split || range_length(rows) == 0)
        return d0i_cut_pieces(pieces, bound_to, rows, crowding);
    home_cut cut = {.bound_to = bound_to, .crowding = crowding};
    const d0_status status = cut_and_balance(&cut, self, call, rows);
    *pieces = cut.pieces;
    return status;
}
