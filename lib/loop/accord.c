#include "loop/accord.h"

#include "base/numbers.h"
#include "device/ranks.h"

#include <stdlib.h>

/* Long enough to hide an agreement, and short enough for a prompt stop. */
static const double LEG_SECONDS = 0.05;

enum { LEG_GROWTH = 8, LONGEST_LEG = 1 << 22 };

int64_t d0i_next_leg(int64_t last_leg, double seconds_a_step)
{
    const int64_t most = smaller(last_leg * LEG_GROWTH, LONGEST_LEG);
    return seconds_a_step * (double)most <= LEG_SECONDS
               ? most
               : larger(1, (int64_t)(LEG_SECONDS / seconds_a_step));
}

d0_status d0i_agree(stance *own, d0_runtime *runtime, d0_status status)
{
    const int ranks = runtime->transport.rank_count;
    if (ranks == 1)
        return status;
    const int64_t cast[] = {own->leg, own->stops, own->calls_back};
    int64_t(*all)[3] = calloc((size_t)ranks, sizeof cast);
    status = d0i_ranks_vote(runtime, all ? status : FAIL_HOST_MEMORY(), cast, all, sizeof cast);
    for (int rank = 0; all && rank < ranks && status == D0_OK; rank++) {
        own->leg = smaller(own->leg, all[rank][0]);
        own->stops |= all[rank][1];
        own->calls_back |= all[rank][2];
    }
    free(all);
    return status;
}
