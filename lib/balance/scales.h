/* From the times of launches to a better split, and whether moving to it pays. Shares are fractions
 * of a launch's work.
 *
 * Nothing says how long the work will go on. So rows move once the time that the better split would
 * have saved exceeds the cost of the move, which at worst wastes as much again. */
#ifndef D0I_BALANCE_SCALES_H
#define D0I_BALANCE_SCALES_H

#include "device/stopwatch.h"

#include <stdint.h>

/* Launches add up to rounds, and the median of the latest rounds is what counts. */
enum { ROUNDS_KEPT = 5 };

typedef struct pan {
    /* Set by the caller before weighing: what the device has by its weight, has now, and has room
     * for. One with nothing of its own takes no part. */
    double own, held, most;
    double wanted;

    double open_seconds;       /* of the round that is being filled */
    double loads[ROUNDS_KEPT]; /* its time, over the slowest device's */
    double rate;               /* the share that it could do in the slowest device's time */
} pan;

typedef struct scales {
    int device_count;
    double open_launches;
    double seconds[ROUNDS_KEPT], launch_seconds[ROUNDS_KEPT]; /* of the slowest device */
    int64_t rounds, rounds_weighed;
    double seconds_weighed; /* by the latest weighing */
    double missed;          /* what a move would have saved so far */
    double patience;        /* the multiple of its cost that a move must have missed */
    double credit;          /* what the moves have saved, less what they go on costing */
    pan pans[];
} scales;

/* NULL without memory. Free it with free(). */
scales *d0i_scales_create(int device_count);

void d0i_scales_add(scales *self, const stopwatch *ended);

/* Whether there are enough rounds, and new ones among them. */
bool d0i_scales_are_due(const scales *self);

/* Sets `wanted`. The caller may then round that to rows. */
void d0i_scales_weigh(scales *self);

/* Once after each weighing: whether to move to `wanted`, which takes so long. */
bool d0i_scales_favour(scales *self, double move_seconds);

/* The split has changed, so the times so far are forgotten. */
void d0i_scales_moved(scales *self, double move_seconds);
void d0i_scales_undone(scales *self);
void d0i_scales_forget(scales *self);

/* For rows that had to move again. False once that has eaten up the gain. */
bool d0i_scales_charge(scales *self, double seconds);

#endif
