#include "device/slice_size.h"

#include "base/numbers.h"

/* Windows allows 2 s. The margin is for costs that depend on the data. */
static const double SLICE_SECONDS = 0.05;
static const double ALARM_SECONDS = 0.15;

/* The most that a slice of slow rows may add to the time of one. */
static const double LONGEST_EXTRA_SECONDS = 0.25;

enum {
    FEWEST_GROUPS_A_UNIT = 4,
    /* Of code without loops: milliseconds, even at thousands of operations each. */
    SAFE_LOAD_A_UNIT = 1 << 16,
    FIRST_GROWTH = 8,
    /* Slices that overlap are timed from the end of the one before, which may be seen late. */
    STEADY_GROWTH = 2,
    FIELD = 1 << 16, /* of a scattered order */
};

static double lesser(double a, double b)
{
    return a < b ? a : b;
}

static double greater(double a, double b)
{
    return a > b ? a : b;
}

static int64_t fewest_groups(const effort *each, int compute_units)
{
    const int64_t safe = each->may_loop ? 0 : SAFE_LOAD_A_UNIT / larger(1, each->load);
    return larger(1, compute_units) * larger(FEWEST_GROUPS_A_UNIT, safe);
}

static double growth(double from, double to)
{
    return greater(1, to / greater(1, from));
}

/* Nothing is taken to have become cheaper, and a dial may bound two nested loops. */
static double longest_seconds(const timed_run *run, const effort *each, int64_t groups)
{
    const double load = growth((double)run->each.load, (double)each->load);
    const double all =
        growth((double)run->groups * (double)run->each.load, (double)groups * (double)each->load);
    double seconds = run->seconds * greater(load, all);
    for (int i = 0; i < DIALS; i++) {
        const double factor = growth(run->each.dials[i], each->dials[i]);
        seconds *= factor * factor;
    }
    return seconds;
}

bool d0i_is_short_run(double seconds)
{
    return seconds <= SLICE_SECONDS;
}

bool d0i_fits_one_launch(const track_record *known, const effort *each, int64_t groups,
                         int compute_units)
{
    bool fits = groups <= fewest_groups(each, compute_units);
    for (int i = 0; i < RECORDED_RUNS && !fits; i++)
        fits = known->runs[i].groups > 0 &&
               d0i_is_short_run(longest_seconds(&known->runs[i], each, groups));
    return fits;
}

void d0i_record_run(track_record *known, timed_run run)
{
    /* A clock that has not moved would vouch for any amount of work. */
    run.seconds = greater(run.seconds, 1e-6);
    if (d0i_is_short_run(run.seconds))
        known->runs[known->count++ % RECORDED_RUNS] = run;
}

void d0i_check_record(track_record *known, double seconds)
{
    if (seconds > ALARM_SECONDS)
        *known = (track_record){0};
}

/* The golden ratio spreads the multiples of the stride most evenly. */
int64_t d0i_scattered_order(int64_t groups)
{
    const int64_t level = larger(0, log2_down(groups) + 1 - log2_down(FIELD));
    const int64_t blocks = groups >> level;
    int64_t stride = larger(1, (int64_t)(0.6180339887 * (double)blocks));
    while (common_divisor(blocks, stride) > 1)
        stride++;
    return (level * FIELD + stride) * FIELD + blocks;
}

slicer d0i_slicer_start(const effort *each, int compute_units)
{
    const int64_t fewest = fewest_groups(each, compute_units);
    return (slicer){.groups = fewest, .fewest = fewest};
}

/* Until a device is full, more groups take no longer. So where even the fewest are slow, a slice
 * may take a few times as long as they do: anything less would leave most of the device idle. */
void d0i_slicer_learn(slicer *self, int64_t groups, double seconds)
{
    self->shortest = groups <= self->fewest ? seconds : lesser(self->shortest, seconds);
    const double allowed =
        greater(SLICE_SECONDS, self->shortest + lesser(2 * self->shortest, LONGEST_EXTRA_SECONDS));
    const double most = self->is_steady ? STEADY_GROWTH : FIRST_GROWTH;
    const double factor = seconds * most > allowed ? allowed / seconds : most;
    self->groups = larger(self->fewest, (int64_t)((double)groups * factor));
    self->is_steady = factor < STEADY_GROWTH;
}
