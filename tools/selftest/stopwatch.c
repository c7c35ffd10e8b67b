#include "stopwatch.h"

#include "../common/console.h"

#include <math.h>

/* A batch is long enough to hide the wait at its end. */
static const double batch_seconds = 0.02, budget_seconds = 0.25;
enum { MOST_TIMES = 1 << 14 };

double best_seconds(timed_fn work, void *context)
{
    if (!work(context, 1))
        return 0;
    double best = INFINITY, now = seconds_now();
    const double end = now + budget_seconds;
    for (int times = 1; now < end;) {
        const double start = now;
        if (!work(context, times))
            return 0;
        now = seconds_now();
        best = fmin(best, (now - start) / times);
        if (now - start < batch_seconds && times < MOST_TIMES)
            times *= 2;
    }
    return best;
}

double seconds_when_warm(timed_fn work, void *context)
{
    if (!work(context, 1))
        return 0;
    const double start = seconds_now();
    return work(context, 1) ? seconds_now() - start : 0;
}
