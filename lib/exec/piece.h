/* A piece: consecutive rows of a launch on one device, for which every argument lies in one buffer.
 * It becomes one task. */
#ifndef D0I_EXEC_PIECE_H
#define D0I_EXEC_PIECE_H

#include "kernel/binding.h"

typedef struct piece {
    range rows; /* global */
    device *where;
    task *work;
    location *places; /* by argument */
    size_t next_slot; /* of the device's scratch */
} piece;

typedef VECTOR(piece) piece_list;

/* Scratch that any step of a task may use, as long as it leaves nothing there for later. */
enum { SLOT_CLIMB, SLOT_CLIMB_BACK, FIRST_FREE_SLOT };

/* Under plan_lock. Cuts the rows of the launch that are this rank's. Sets rows and devices only. */
d0_status d0i_cut_pieces(piece_list *pieces, const binding *bound_to, range rows);

/* NULL for no bytes. It is the task's until that ends, or until the slot is taken again. */
d0_status d0i_take_scratch(memory **block, task *work, size_t slot, int64_t bytes);

#endif
