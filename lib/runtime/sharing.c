#include "runtime/sharing.h"

#include <stdlib.h>

typedef struct priced {
    double cost;
    int64_t job;
} priced;

typedef struct load {
    long double cost; /* a sum of finite doubles */
    int64_t jobs;
} load;

static int costliest_first(const void *left, const void *right)
{
    const priced *a = left;
    const priced *b = right;
    return a->cost != b->cost ? (a->cost < b->cost) - (a->cost > b->cost)
                              : (a->job > b->job) - (a->job < b->job);
}

/* Among equals, as for jobs that cost nothing, the one with fewer. */
static int soonest(const load *loads, const double *speeds, int takers, double cost)
{
    int best = -1;
    long double best_end = 0;
    for (int i = 0; i < takers; i++) {
        const long double end = speeds[i] > 0 ? (loads[i].cost + cost) / speeds[i] : 0;
        if (speeds[i] > 0 &&
            (best < 0 || end < best_end || (end == best_end && loads[i].jobs < loads[best].jobs))) {
            best = i;
            best_end = end;
        }
    }
    return best;
}

d0_status d0i_share_out(int *taker_of, const double *costs, int64_t jobs, const double *speeds,
                        int takers)
{
    priced *order = calloc((size_t)jobs + 1, sizeof *order);
    load *loads = calloc((size_t)takers + 1, sizeof *loads);
    const bool has_memory = order && loads;
    for (int64_t job = 0; job < jobs && has_memory; job++)
        order[job] = (priced){costs ? costs[job] : 1, job};
    if (has_memory)
        qsort(order, (size_t)jobs, sizeof *order, costliest_first);
    for (int64_t i = 0; i < jobs && has_memory; i++) {
        const int taker = taker_of[order[i].job] = soonest(loads, speeds, takers, order[i].cost);
        loads[taker].cost += order[i].cost;
        loads[taker].jobs++;
    }
    free(order);
    free(loads);
    return has_memory ? D0_OK : FAIL_HOST_MEMORY();
}
