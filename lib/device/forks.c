#include "device/forks.h"

#include <pthread.h>

/* Set only while the child has one thread. */
static bool is_forked;

static void note_fork(void)
{
    is_forked = true;
}

/* A handler, since getpid would cost each launch a system call. dlclose removes it. */
static void watch_for_forks(void)
{
    (void)pthread_atfork(NULL, NULL, note_fork);
}

d0_status d0i_claim_drivers(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    TRY(d0i_check_not_forked());
    pthread_once(&once, watch_for_forks);
    return D0_OK;
}

bool d0i_is_forked(void)
{
    return is_forked;
}

d0_status d0i_check_not_forked(void)
{
    if (is_forked)
        return FAIL(D0_ERR_STATE, "this process was forked after dim0 had used OpenCL, which does "
                                  "not survive that; fork before the first use, or call exec");
    return D0_OK;
}
