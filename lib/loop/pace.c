#include "loop/pace.h"

#include "base/numbers.h"

/* Long enough to hide its planning, and short enough for a prompt stop and for any watchdog. */
static const double BATCH_SECONDS = 0.02;

/* Trials are frequent, since a gear's first batch also loads its program, and so short. */
enum { CHOICES_A_TRIAL = 6, TRIALS_A_BATCH = 8, MOST_REPLAYS = 1 << 20 };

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
    const unsigned turn = ++self->choices;
    int chosen = best;
    if (self->seconds[best] > 0 && self->seconds[below] == 0)
        chosen = below;
    else if (turn % CHOICES_A_TRIAL == 0)
        chosen = turn / CHOICES_A_TRIAL % 2 ? above : below;
    self->is_trial = chosen != best;
    return chosen;
}

int64_t d0i_pace_replays(pace *self, int gear)
{
    double *known = &self->seconds[gear];
    double fastest = 0;
    for (int other = 0; other < GEARS; other++)
        if (self->seconds[other] > 0 && (fastest == 0 || self->seconds[other] < fastest))
            fastest = self->seconds[other];
    if (fastest == 0)
        return 1;
    if (fastest > BATCH_SECONDS) {
        *known *= 0.95; /* so that it is measured again some time */
        return 0;
    }
    const double replays = BATCH_SECONDS / (self->is_trial ? TRIALS_A_BATCH * fastest
                                            : *known > 0   ? *known
                                                           : fastest);
    return replays > MOST_REPLAYS ? MOST_REPLAYS : larger(1, (int64_t)replays);
}
