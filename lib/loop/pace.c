#include "loop/pace.h"

#include "base/numbers.h"

/* Long enough to hide its planning, and short enough for a prompt stop and for any watchdog. */
static const double BATCH_SECONDS = 0.02;

enum { CHOICES_A_TRIAL = 16, MOST_REPLAYS = 1 << 20 };

/* A slow batch may have been disturbed, but a fast one is no accident. */
void d0i_pace_learn(pace *self, int gear, double seconds_a_step)
{
    double *known = &self->seconds[gear];
    *known =
        *known > 0 && seconds_a_step > *known ? (3 * *known + seconds_a_step) / 4 : seconds_a_step;
}

int d0i_pace_choose(pace *self, int lowest, int highest)
{
    int best = highest;
    for (int gear = highest; gear >= lowest && self->seconds[highest] > 0; gear--)
        if (self->seconds[gear] > 0 && self->seconds[gear] < self->seconds[best])
            best = gear;
    const int below = (int)larger(lowest, best - 1);
    const int above = (int)smaller(highest, best + 1);
    if (self->seconds[best] > 0 && self->seconds[below] == 0)
        return below;
    const unsigned turn = ++self->choices;
    if (turn % CHOICES_A_TRIAL != 0)
        return best;
    return turn / CHOICES_A_TRIAL % 2 ? below : above;
}

int64_t d0i_pace_replays(pace *self, int gear)
{
    double *known = &self->seconds[gear];
    const double seconds = *known > 0 ? *known : self->seconds[UNFUSED];
    if (seconds == 0)
        return 1;
    if (seconds <= BATCH_SECONDS)
        return seconds * MOST_REPLAYS < BATCH_SECONDS ? MOST_REPLAYS
                                                      : (int64_t)(BATCH_SECONDS / seconds);
    /* So that it is measured again some time. */
    *known = seconds * 0.95;
    return 0;
}
