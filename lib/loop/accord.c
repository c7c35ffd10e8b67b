#include "loop/accord.h"

#include "base/numbers.h"
#include "device/ranks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Long enough to hide an agreement, and short enough for a prompt stop. */
static const double LEG_SECONDS = 0.05;

enum { LEG_GROWTH = 8, LONGEST_LEG = 1 << 22 };

typedef struct vote {
    stance wish;
    int32_t status;
    char message[244];
} vote;

int64_t d0i_next_leg(int64_t last_leg, double seconds_a_step)
{
    const int64_t most = smaller(last_leg * LEG_GROWTH, LONGEST_LEG);
    return seconds_a_step * (double)most <= LEG_SECONDS
               ? most
               : larger(1, (int64_t)(LEG_SECONDS / seconds_a_step));
}

static d0_status count_votes(stance *own, const vote *all, int ranks)
{
    for (int rank = 0; rank < ranks; rank++) {
        const vote *theirs = &all[rank];
        if (theirs->status != D0_OK)
            return FAIL((d0_status)theirs->status, "on rank %d: %.*s", rank,
                        (int)sizeof theirs->message, theirs->message);
        own->leg = smaller(own->leg, theirs->wish.leg);
        own->stops |= theirs->wish.stops;
        own->calls_back |= theirs->wish.calls_back;
    }
    return D0_OK;
}

static d0_status poll_ranks(stance *own, d0_runtime *runtime, const failure *cause)
{
    const int ranks = runtime->transport.rank_count;
    vote cast;
    memset(&cast, 0, sizeof cast); /* the padding is sent too */
    cast.wish.leg = own->leg;
    cast.wish.stops = own->stops;
    cast.wish.calls_back = own->calls_back;
    if (cause) {
        cast.status = cause->status;
        snprintf(cast.message, sizeof cast.message, "%s", cause->message);
    }
    vote *all = calloc((size_t)ranks, sizeof *all);
    d0_status status =
        all ? d0i_ranks_gather(runtime, &cast, all, sizeof cast) : FAIL_HOST_MEMORY();
    if (status == D0_OK)
        status = count_votes(own, all, ranks);
    free(all);
    return status;
}

d0_status d0i_agree(stance *own, d0_runtime *runtime, d0_status status)
{
    if (runtime->transport.rank_count == 1)
        return status;
    failure *cause = status == D0_OK ? NULL : d0i_failure_capture(status);
    const d0_status polled = poll_ranks(own, runtime, cause);
    status = cause ? d0i_failure_raise(cause) : polled;
    d0i_failure_release(cause);
    return status;
}
