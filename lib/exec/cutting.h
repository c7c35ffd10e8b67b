/* Cutting a launch into pieces, and deciding which of them are streamed. */
#ifndef D0I_EXEC_CUTTING_H
#define D0I_EXEC_CUTTING_H

#include "exec/piece.h"

typedef VECTOR(piece) piece_list;

/* Under plan_lock. `rows` are this rank's; `crowding` is as a storage's. Leaves the pieces without
 * tasks and places. */
d0_status d0i_cut_pieces(piece_list *pieces, const binding *bound_to, range rows, int crowding);
void d0i_pieces_destroy(piece_list *pieces);

#endif
