#include "balance/scales.h"

#include <stdlib.h>

enum { FEWEST_ROUNDS = 3 };

/* Long enough to even out the host's scheduling. */
static const double ROUND_SECONDS = 0.01;

/* Less than the first is noise, and the second is what a launch pays for one more piece. */
static const double LEAST_GAIN = 0.03;
static const double LEAST_SECONDS_A_LAUNCH = 100e-6;

/* Each move makes the next wait longer, so that noisy devices do not pass rows to and fro. A
 * balanced round wears that off. */
static const double PATIENCE_A_MOVE = 2;
static const double PATIENCE_AN_UNDOING = 8;
static const double PATIENCE_A_CALM_ROUND = 0.98;
static const double MOST_PATIENCE = 1e6;

/* Beside the cost of the move: what a new split may lose before it is undone, and an old one. */
static const double FIRST_CREDIT_SECONDS = 0.02;
static const double MOST_CREDIT_SECONDS = 1;

static double least(double a, double b)
{
    return a < b ? a : b;
}

static double greatest(double a, double b)
{
    return a > b ? a : b;
}

#define FOR_PANS(one, self)                                                                        \
    for (pan *one = (self)->pans; one < (self)->pans + (self)->device_count; one++)

scales *d0i_scales_create(int device_count)
{
    scales *self = calloc(1, sizeof *self + (size_t)device_count * sizeof(pan));
    if (self) {
        self->device_count = device_count;
        self->patience = 1;
    }
    return self;
}

static void close_round(scales *self, double slowest)
{
    const int64_t slot = self->rounds++ % ROUNDS_KEPT;
    self->seconds[slot] = slowest;
    self->launch_seconds[slot] = slowest / self->open_launches;
    self->open_launches = 0;
    FOR_PANS (one, self) {
        one->loads[slot] = one->open_seconds / slowest;
        one->open_seconds = 0;
    }
}

void d0i_scales_add(scales *self, const stopwatch *ended)
{
    double slowest = 0;
    if (ended->is_spoilt)
        return;
    self->open_launches += ended->repeats;
    FOR_PANS (one, self) {
        const lap taken = ended->laps[one - self->pans];
        one->open_seconds += ended->repeats * (taken.ended - taken.began);
        slowest = greatest(slowest, one->open_seconds);
    }
    if (slowest >= ROUND_SECONDS)
        close_round(self, slowest);
}

bool d0i_scales_are_due(const scales *self)
{
    return self->rounds >= FEWEST_ROUNDS && self->rounds > self->rounds_weighed;
}

/* The latest odd number of them. */
static int rounds_in_use(const scales *self)
{
    return self->rounds < ROUNDS_KEPT ? FEWEST_ROUNDS : ROUNDS_KEPT;
}

/* The value that so many of those rounds lie below. */
static double ranked(const scales *self, const double *by_round, int rank)
{
    double sorted[ROUNDS_KEPT] = {0};
    for (int i = 0; i < rounds_in_use(self); i++) {
        const double value = by_round[(self->rounds - 1 - i) % ROUNDS_KEPT];
        int at = i;
        for (; at > 0 && sorted[at - 1] > value; at--)
            sorted[at] = sorted[at - 1];
        sorted[at] = value;
    }
    return sorted[rank];
}

static double median(const scales *self, const double *by_round)
{
    return ranked(self, by_round, rounds_in_use(self) / 2);
}

/* All end together, but for those that are full. Each pass finds more of those. */
static void share_out(scales *self)
{
    double duration = 0;
    for (int pass = 0; pass < self->device_count; pass++) {
        double left = 1;
        double rates = 0;
        FOR_PANS (one, self) {
            const bool is_full = one->rate * duration > one->most;
            left -= is_full ? one->most : 0;
            rates += is_full ? 0 : one->rate;
        }
        if (rates <= 0 || left / rates <= duration)
            break;
        duration = left / rates;
    }
    FOR_PANS (one, self)
        one->wanted = least(one->rate * duration, one->most);
}

/* How much longer the launches would take without relief, as a fraction. */
static double saving(scales *self)
{
    double own = 0;
    double held = 0;
    FOR_PANS (one, self)
        if (one->rate > 0) {
            own = greatest(own, one->own / one->rate);
            held = greatest(held, one->held / one->rate);
        }
    return own / held - 1;
}

/* What the wanted shares would have saved in each round, or in all but one of five. Among many
 * noisy devices the medians always differ, but shares that follow them only make the slowest
 * slower. */
static double sure_gain(scales *self)
{
    double gains[ROUNDS_KEPT] = {0};
    for (int round = 0; round < ROUNDS_KEPT; round++) {
        double slowest = 0;
        FOR_PANS (one, self)
            if (one->rate > 0)
                slowest = greatest(slowest, one->loads[round] * one->wanted / one->held);
        gains[round] = 1 - slowest;
    }
    return ranked(self, gains, rounds_in_use(self) == ROUNDS_KEPT);
}

void d0i_scales_weigh(scales *self)
{
    const double least_load = 1e-3;
    FOR_PANS (one, self)
        one->rate = one->own > 0 ? one->held / greatest(least_load, median(self, one->loads)) : 0;
    share_out(self);
    self->seconds_weighed =
        (double)(self->rounds - self->rounds_weighed) * median(self, self->seconds);
    self->rounds_weighed = self->rounds;
    const double saved = self->seconds_weighed * saving(self);
    self->credit = least(self->credit + saved, greatest(self->credit, MOST_CREDIT_SECONDS));
}

bool d0i_scales_favour(scales *self, double move_seconds)
{
    const double gain = sure_gain(self);
    if (gain < LEAST_GAIN || gain * median(self, self->launch_seconds) < LEAST_SECONDS_A_LAUNCH) {
        self->missed /= 2;
        self->patience = greatest(1, self->patience * PATIENCE_A_CALM_ROUND);
        return false;
    }
    self->missed += gain * self->seconds_weighed;
    return self->missed > self->patience * move_seconds;
}

void d0i_scales_forget(scales *self)
{
    FOR_PANS (one, self)
        one->open_seconds = 0;
    self->open_launches = 0;
    self->rounds = self->rounds_weighed = 0;
    self->missed = 0;
}

void d0i_scales_moved(scales *self, double move_seconds)
{
    d0i_scales_forget(self);
    self->patience = least(MOST_PATIENCE, self->patience * PATIENCE_A_MOVE);
    self->credit = greatest(self->credit, move_seconds + FIRST_CREDIT_SECONDS);
}

void d0i_scales_undone(scales *self)
{
    d0i_scales_forget(self);
    self->patience = least(MOST_PATIENCE, self->patience * PATIENCE_AN_UNDOING);
    self->credit = 0;
}

bool d0i_scales_charge(scales *self, double seconds)
{
    self->credit -= seconds;
    return seconds <= 0 || self->credit > 0;
}
