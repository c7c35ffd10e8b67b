/* Handing some of a launch's rows to the devices that relieve their homes. Under plan_lock. */
#ifndef D0I_EXEC_RELIEVING_H
#define D0I_EXEC_RELIEVING_H

#include "balance/balance.h"
#include "exec/cutting.h"

/* A launch as it is cut without relief. */
typedef struct home_cut {
    const binding *bound_to;
    const view *leader;
    piece_list pieces;
    int crowding;
} home_cut;

/* The part of the launch's work that some rows are, by the leader's bytes. */
double d0i_share_of_work(const home_cut *cut, range rows);

/* What all its arrays take for those rows. */
int64_t d0i_bytes_of_rows(const home_cut *cut, range rows);

/* The reliefs that bring each device near what the scales want. A slow device gives up its last
 * rows, but never all. */
d0_status d0i_reliefs_propose(relief_list *reliefs, const home_cut *cut, const scales *weighed);

/* The pieces under those reliefs; it takes no memory on the devices. With `afresh`, a relief is
 * one piece, however its rows lie on the helper now. */
d0_status d0i_relieve(piece_list *pieces, const home_cut *cut, const relief_list *reliefs,
                      bool afresh);

/* A helper that lacks the room for its pieces, or NULL. */
device *d0i_relief_find_crowded(const home_cut *cut, const piece_list *pieces);

/* Gives the rows of relieved pieces their places, at home and on the helper, and lists the latter's
 * buffers without references. `tries_them` is as for d0i_relief_place. */
d0_status d0i_relief_house(memory_list *buffers, d0_event *call, const home_cut *cut,
                           const piece_list *pieces, bool tries_them);

#endif
