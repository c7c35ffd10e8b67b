/* A piece: consecutive rows of a launch on one device. If every argument lies in one buffer there,
 * it becomes one task. Otherwise it is streamed, and each of its windows is a piece again. */
#ifndef D0I_EXEC_PIECE_H
#define D0I_EXEC_PIECE_H

#include "kernel/binding.h"

/* Windows end where a global row plus `phase` is a multiple of `rows`, unless they are listed. */
typedef struct windowing {
    int64_t rows, phase;  /* 0 rows unless the piece is streamed */
    VECTOR(int64_t) ends; /* for ragged rows; the list of pieces owns them */
    int turns;            /* buffers an argument: 2, or 1 if there is no room for more */
    bool keeps_rows;      /* whether arguments that may stay on the device have room to */
} windowing;

typedef struct piece {
    range rows; /* global */
    device *where;
    device *relieved; /* the rows' home, if `where` does them in its stead; else NULL */
    windowing windows;

    /* The launch numbers its windows and unstreamed pieces in row order. Those of one streamed
     * piece add to the same trees, so each knows them all. */
    int64_t ordinal;
    range all_rows, all_ordinals;

    task *work;
    location *places; /* by argument */
    size_t next_slot; /* of the device's scratch */
} piece;

static inline bool is_cut(const bound *arg)
{
    return arg->by_row && !arg->view.values->shared;
}

/* Whether a piece reads or writes it in place, unlike the result of a reduction over rows. */
static inline bool is_staged(const bound *arg)
{
    return is_array(arg) && (arg->by_row || arg->role != ROLE_REDUCED);
}

/* What the launch's `rows` need of the argument, in its storage's numbering. */
static inline range staged_rows(const bound *arg, range rows)
{
    return arg->by_row ? stored_rows(&arg->view, rows) : view_rows(&arg->view);
}

/* A launch follows the argument that would cost most to move; but a ragged one before any dense
 * one, since the work goes by its entries. `leader`, the best so far, may be NULL. */
bool d0i_should_lead(const bound *arg, const view *leader, range rows);

/* Of a streamed piece, whose windows are counted from 0. */
range d0i_window_rows(const piece *whole, int64_t window);

/* Whether the piece's rows of the argument have yet to be given one buffer. */
bool d0i_lacks_place(const piece *part, const bound *arg);

/* The first argument that is cut from the very same rows, and has some of that access. */
const bound *d0i_first_alias(const binding *bound_to, const bound *arg, d0_access access);

/* Arguments that are the same rows take their memory once. */
static inline bool needs_memory(const piece *part, const binding *bound_to, const bound *arg)
{
    return d0i_lacks_place(part, arg) && d0i_first_alias(bound_to, arg, D0_READ_WRITE) == arg;
}

/* Puts the argument's name before the message of a failure. */
d0_status d0i_name_argument(d0_status status, const bound *arg);

/* Makes the piece's task use the argument, which is brought to the device first if need be. */
d0_status d0i_stage_argument(piece *part, const binding *bound_to, const bound *arg);

/* The piece's task writes the argument in place. */
void d0i_record_write(const piece *part, const binding *bound_to, const bound *arg);

/* Scratch that any step of a task may use, as long as it leaves nothing there for later. */
enum { SLOT_CLIMB, SLOT_CLIMB_BACK, FIRST_FREE_SLOT };

/* NULL for no bytes. It is the task's until that ends, or until the slot is taken again. */
d0_status d0i_take_scratch(memory **block, task *work, size_t slot, int64_t bytes);

#endif
