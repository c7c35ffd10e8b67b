/* Cutting a launch into pieces, and deciding which of them are streamed. */
#ifndef D0I_EXEC_CUTTING_H
#define D0I_EXEC_CUTTING_H

#include "exec/piece.h"

typedef VECTOR(piece) piece_list;

#define FOR_PIECES(part, pieces)                                                                   \
    for (piece *part = (pieces)->items; part < (pieces)->items + (pieces)->count; part++)

/* There must be one at least. */
static inline range rows_of_pieces(const piece_list *pieces)
{
    return (range){pieces->items[0].rows.first, pieces->items[pieces->count - 1].rows.end};
}

/* Under plan_lock. `rows` are this rank's; `crowding` is as a storage's. Leaves the pieces without
 * tasks and places. */
d0_status d0i_cut_pieces(piece_list *pieces, const binding *bound_to, range rows, int crowding);
void d0i_pieces_destroy(piece_list *pieces);

/* ---- Its steps, for pieces that are cut again ---- */

/* The argument whose homes the launch follows; NULL if it follows the weights. */
const view *d0i_choose_leader(const binding *bound_to, range rows);

/* Whether each of the piece's rows would be a small part of its device's memory. */
bool d0i_rows_fit(const piece *part, const binding *bound_to);

/* To what one buffer an argument can hold, and with `by_places` to what lies together now. */
void d0i_shorten_to_buffers(piece *part, const binding *bound_to, bool by_places);

/* Gives it windows for the arguments that lack a place, if any do. */
d0_status d0i_stream_piece(piece *part, const binding *bound_to, int crowding, bool keeps_rows);

void d0i_number_pieces(piece_list *pieces);

#endif
