#include "exec/relieving.h"

#include "array/lodging.h"
#include "array/relief.h"

/* Of the helper's work. A smaller relief is not worth a piece. */
static const double LEAST_RELIEF = 0.01;

double d0i_share_of_work(const home_cut *cut, range rows)
{
    return (double)stored_bytes(cut->leader, rows) /
           (double)stored_bytes(cut->leader, rows_of_pieces(&cut->pieces));
}

int64_t d0i_bytes_of_rows(const home_cut *cut, range rows)
{
    int64_t bytes = 0;
    FOR_ARGS (arg, cut->bound_to)
        if (is_cut(arg) && d0i_first_alias(cut->bound_to, arg, D0_READ_WRITE) == arg)
            bytes += stored_bytes(&arg->view, rows);
    return bytes;
}

/* ---- Proposing ---- */

/* The row among `rows` from which on they are nearest to that share. */
static int64_t start_of_tail(const home_cut *cut, range rows, double share)
{
    const view *leader = cut->leader;
    const int64_t all = range_length(stored_rows(leader, rows_of_pieces(&cut->pieces)));
    const int64_t wanted = stored_rows(leader, rows).end - (int64_t)(share * (double)all + 0.5);
    const int64_t after = d0i_view_row_from(leader, rows, wanted);
    const range straddling = stored_rows(leader, (range){larger(rows.first, after - 1), after});
    return wanted - straddling.first < straddling.end - wanted && after > rows.first ? after - 1
                                                                                     : after;
}

/* The device's last run of rows, if it ends with that piece; but not its first row, or grain. */
static range rows_to_spare(const home_cut *cut, size_t last)
{
    const piece *all = cut->pieces.items;
    for (size_t i = last + 1; i < cut->pieces.count; i++)
        if (all[i].where == all[last].where)
            return (range){0, 0};
    size_t first = last;
    while (first > 0 && all[first - 1].where == all[last].where)
        first--;
    return (range){all[first].rows.first + 1, all[last].rows.end};
}

typedef struct taker {
    int device;
    double taken;
} taker;

/* How much more the present helper wants; after that, the next. 0 once there is none. */
static double appetite(taker *self, const scales *weighed)
{
    for (; self->device < weighed->device_count; *self = (taker){self->device + 1, 0}) {
        const pan *one = &weighed->pans[self->device];
        const double left = one->wanted - one->own - self->taken;
        if (one->own > 0 && left > LEAST_RELIEF * one->wanted)
            return left;
    }
    return 0;
}

d0_status d0i_reliefs_propose(relief_list *reliefs, const home_cut *cut, const scales *weighed)
{
    taker helper = {0};
    for (size_t i = 0; i < cut->pieces.count; i++) {
        const pan *slow = &weighed->pans[cut->pieces.items[i].where->index];
        const range spare = rows_to_spare(cut, i);
        if (range_length(spare) <= 0 || slow->own - slow->wanted <= LEAST_RELIEF * slow->own)
            continue;
        range rest = {start_of_tail(cut, spare, slow->own - slow->wanted), spare.end};
        while (range_length(rest) > 0 && appetite(&helper, weighed) > 0) {
            const double beyond = d0i_share_of_work(cut, rest) - appetite(&helper, weighed);
            const bool is_last = beyond <= LEAST_RELIEF * slow->own;
            const range given = {
                rest.first,
                is_last ? rest.end : larger(rest.first + 1, start_of_tail(cut, rest, beyond))};
            if (!VECTOR_PUSH(*reliefs, (relief){given, helper.device}))
                return FAIL_HOST_MEMORY();
            helper.taken += d0i_share_of_work(cut, given);
            rest.first = given.end;
        }
    }
    return D0_OK;
}

/* ---- Cutting ---- */

static bool has_ordinary_place(const piece *part, const bound *arg)
{
    return is_cut(arg) && d0i_has_place_of_kind(arg->view.values, staged_rows(arg, part->rows),
                                                part->where, false);
}

/* Ordinary places must not depend on timing. So those that rows have on the helper are only read,
 * as they are, and rows that would get one at home by this launch stay. */
static bool can_relieve(const binding *bound_to, const piece *whole, const piece *given)
{
    if (whole->windows.keeps_rows || given->where == whole->where ||
        !d0i_device_serves(given->where, float64_reason(bound_to) != NULL))
        return false;
    FOR_ARGS (arg, bound_to)
        if ((is_cut(arg) && is_lodged(arg->view.values)) ||
            (has_ordinary_place(given, arg) &&
             (access_of(arg) != D0_READ || d0i_lacks_place(given, arg))))
            return false;
    return d0i_rows_fit(given, bound_to);
}

/* To the rows that have one ordinary buffer on the helper, or none, in each argument. */
static void shorten_to_ordinary_places(piece *given, const binding *bound_to)
{
    FOR_ARGS (arg, bound_to)
        while (bound_to->grain == 0 && range_length(given->rows) > 1 &&
               has_ordinary_place(given, arg) && d0i_lacks_place(given, arg))
            given->rows.end = d0i_view_rows_before(
                &arg->view, given->rows,
                d0i_storage_place_run(arg->view.values, staged_rows(arg, given->rows),
                                      given->where->index));
}

/* Rows that are streamed at home are streamed on the helper too. */
static d0_status add_pieces(piece_list *pieces, const home_cut *cut, const piece *whole, piece rest,
                            bool afresh)
{
    while (range_length(rest.rows) > 0) {
        if (!VECTOR_PUSH(*pieces, rest))
            return FAIL_HOST_MEMORY();
        piece *next = &pieces->items[pieces->count - 1];
        if (whole->windows.rows > 0)
            TRY(d0i_stream_piece(next, cut->bound_to, cut->crowding, whole->windows.keeps_rows));
        else if (next->relieved)
            d0i_shorten_to_buffers(next, cut->bound_to, !afresh);
        rest.rows.first = next->rows.end;
    }
    return D0_OK;
}

static range on_grains(range rows, range whole, int64_t grain)
{
    if (grain == 0)
        return rows;
    return range_within(
        (range){divide_up(rows.first, grain) * grain,
                rows.end < whole.end ? divide_up(rows.end, grain) * grain : rows.end},
        whole);
}

static d0_status relieve_piece(piece_list *pieces, const home_cut *cut, const piece *whole,
                               const relief_list *reliefs, bool afresh)
{
    const binding *bound_to = cut->bound_to;
    piece staying = {.rows = whole->rows, .where = whole->where};
    for (size_t i = 0; i < reliefs->count; i++) {
        const relief *one = &reliefs->items[i];
        range rest = on_grains(range_within(one->rows, whole->rows), whole->rows, bound_to->grain);
        while (range_length(rest) > 0) {
            piece given = {.rows = rest,
                           .where = &bound_to->runtime->devices[one->helper],
                           .relieved = whole->where};
            shorten_to_ordinary_places(&given, bound_to);
            rest.first = given.rows.end;
            if (!can_relieve(bound_to, whole, &given))
                continue;
            staying.rows.end = given.rows.first;
            TRY(add_pieces(pieces, cut, whole, staying, afresh));
            TRY(add_pieces(pieces, cut, whole, given, afresh));
            staying.rows = (range){given.rows.end, whole->rows.end};
        }
    }
    return add_pieces(pieces, cut, whole, staying, afresh);
}

d0_status d0i_relieve(piece_list *pieces, const home_cut *cut, const relief_list *reliefs,
                      bool afresh)
{
    FOR_PIECES (whole, &cut->pieces)
        TRY(relieve_piece(pieces, cut, whole, reliefs, afresh));
    d0i_number_pieces(pieces);
    return D0_OK;
}

/* ---- Housing ---- */

static bool stays_on_helper(const piece *part)
{
    return part->relieved && part->windows.rows == 0;
}

static int64_t bytes_lacking(const binding *bound_to, const piece *part)
{
    int64_t bytes = 0;
    FOR_ARGS (arg, bound_to)
        if (needs_memory(part, bound_to, arg))
            bytes += stored_bytes(&arg->view, part->rows);
    return bytes;
}

device *d0i_relief_find_crowded(const home_cut *cut, const piece_list *pieces)
{
    FOR_PIECES (given, pieces) {
        if (!stays_on_helper(given))
            continue;
        int64_t room = d0i_relief_room(given->where, cut->crowding);
        FOR_PIECES (part, pieces)
            if (part->where == given->where && part->windows.rows == 0)
                room -= bytes_lacking(cut->bound_to, part);
        if (room < 0)
            return given->where;
    }
    return NULL;
}

static d0_status house_at_home(d0_event *call, const binding *bound_to, const piece *whole)
{
    location at;
    FOR_ARGS (arg, bound_to)
        if (is_cut(arg) && whole->windows.rows == 0)
            TRY(d0i_stage(&at, call, arg->view.values, staged_rows(arg, whole->rows), whole->where,
                          NO_ACCESS, NULL));
    return D0_OK;
}

/* Views that overlap, such as an array and the same a row further on, share one buffer. */
static range rows_to_place(const binding *bound_to, const piece *part, const bound *arg)
{
    const storage *values = arg->view.values;
    range rows = staged_rows(arg, part->rows);
    FOR_ARGS (other, bound_to) {
        if (other->view.values != values || !is_cut(other) || has_ordinary_place(part, other))
            continue;
        const range theirs = staged_rows(other, part->rows);
        const range both = {smaller(rows.first, theirs.first), larger(rows.end, theirs.end)};
        if (range_length(range_within(theirs, rows)) > 0 &&
            storage_bytes(values, both) <= part->where->hardware.info.max_buffer)
            rows = both;
    }
    return rows;
}

d0_status d0i_relief_house(memory_list *buffers, d0_event *call, const home_cut *cut,
                           const piece_list *pieces, bool tries_them)
{
    FOR_PIECES (whole, &cut->pieces)
        TRY(house_at_home(call, cut->bound_to, whole));
    FOR_PIECES (part, pieces)
        FOR_ARGS (arg, cut->bound_to) {
            if (!stays_on_helper(part) || !is_cut(arg) || stored_bytes(&arg->view, part->rows) == 0)
                continue;
            storage *values = arg->view.values;
            const range rows = staged_rows(arg, part->rows);
            if (d0i_lacks_place(part, arg))
                TRY(d0i_relief_place(call, values, rows_to_place(cut->bound_to, part, arg),
                                     part->where, tries_them));
            if (!VECTOR_PUSH(*buffers,
                             segment_at(values, rows.first)->copies[part->where->index].at.block))
                return FAIL_HOST_MEMORY();
        }
    return D0_OK;
}
