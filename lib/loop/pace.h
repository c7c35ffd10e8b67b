/* How long a loop's steps take, and from that how many make a batch, and in which gear. Gears
 * change the time alone. */
#ifndef D0I_LOOP_PACE_H
#define D0I_LOOP_PACE_H

#include <stdbool.h>
#include <stdint.h>

/* In a higher gear the steps are fused, on up to 2^(gear - 1) workers. */
enum { UNFUSED = 0, GEARS = 12 };

typedef struct pace {
    double seconds[GEARS]; /* of a step; 0 until it is measured */
    unsigned choices;
    bool is_trial; /* the latest choice */
} pace;

void d0i_pace_learn(pace *self, int gear, double seconds_a_step);

/* From `lowest` to `highest`: mostly the fastest, and now and then a neighbour of it. */
int d0i_pace_choose(pace *self, int lowest, int highest);

/* How many steps to replay; 0 if they are so long that planning each costs nothing. */
int64_t d0i_pace_replays(pace *self, int gear);

#endif
