/* Cutting a launch by its arrays' balance, and keeping that up to date. Under plan_lock. */
#ifndef D0I_EXEC_BALANCING_H
#define D0I_EXEC_BALANCING_H

#include "exec/cutting.h"
#include "exec/launch.h"

/* As d0i_cut_pieces, but faster devices may relieve slower ones. It sets the launch's stopwatch. */
d0_status d0i_cut_balanced(piece_list *pieces, launch *self, d0_event *call, range rows,
                           int crowding);

/* Whether any of the launch's arrays has rows on a helper. */
bool d0i_has_relief(const binding *bound_to);

/* Brings those home, and starts the arrays' balances afresh. */
d0_status d0i_end_relief(const binding *bound_to);

#endif
