/* A balance: which rows faster devices do for slower ones, in the launches over some arrays.
 *
 * Such *relief* never changes a row's home, nor its place there. So a launch whose bits depend on
 * the split can ignore it, and is cut as if timing had played no part. All under plan_lock, but for
 * the reference count. */
#ifndef D0I_BALANCE_BALANCE_H
#define D0I_BALANCE_BALANCE_H

#include "balance/scales.h"
#include "base/numbers.h"

typedef struct relief {
    range rows; /* of the launch */
    int helper;
} relief;

typedef VECTOR(relief) relief_list;

typedef struct stake {
    int64_t own_rows;
    double most_relief; /* as a share; lowered for a while if its memory proves too small */
} stake;

typedef struct balance {
    atomic_int references;
    range rows;
    relief_list reliefs; /* in row order */
    uint64_t version;    /* of those; from 1 */
    int misses;          /* launches in a row that were cut otherwise */
    scales *scales;
    list stopwatches;
    VECTOR(uintptr_t) programs; /* that have run once */
    stake stakes[];             /* by device */
} balance;

/* NULL without memory. The next two accept that. */
balance *d0i_balance_create(int device_count, range rows);
balance *d0i_balance_retain(balance *self);
void d0i_balance_release(balance *self);

/* A reference for a launch to be timed by. NULL for a program's first, in which drivers compile. */
stopwatch *d0i_balance_time(balance *self, uintptr_t program);

/* Passes the times of the launches that have ended to the scales. */
void d0i_balance_collect(balance *self);

/* Takes over the list. */
void d0i_balance_move(balance *self, relief_list *reliefs, double move_seconds);

/* Ends all relief, and forgets the times. */
void d0i_balance_undo(balance *self);

#endif
