#include "base/threads.h"

#include "base/error.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

d0_status d0i_thread_start(pthread_t *thread, void *(*run)(void *), void *argument,
                           const char *name)
{
    /* Faults stay open: CPU drivers run kernels on the submitting thread and handle some. */
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof *faults; i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int code = pthread_create(thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code != 0)
        return FAIL(D0_ERR_MEMORY, "cannot start the thread %s: %s", name, strerror(code));
#ifdef __linux__
    pthread_setname_np(*thread, name);
#endif
    return D0_OK;
}

int d0i_core_count(void)
{
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return CPU_COUNT(&allowed);
#endif
    const long online = sysconf(_SC_NPROCESSORS_ONLN);
    return online > 0 ? (int)online : 1;
}

double d0i_clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

deadline d0i_deadline_in(double seconds)
{
    const long billion = 1000000000;
    deadline limit = {.never = !(seconds >= 0 && seconds < (double)billion)};
    if (limit.never)
        return limit;
    clock_gettime(CLOCK_MONOTONIC, &limit.at);
    time_t whole = (time_t)seconds;
    long nanoseconds = limit.at.tv_nsec + (long)((seconds - (double)whole) * (double)billion);
    limit.at.tv_sec += whole + nanoseconds / billion;
    limit.at.tv_nsec = nanoseconds % billion;
    return limit;
}

bool d0i_deadline_passed(deadline limit)
{
    struct timespec now = d0i_deadline_in(0).at;
    return !limit.never && (now.tv_sec != limit.at.tv_sec ? now.tv_sec > limit.at.tv_sec
                                                          : now.tv_nsec >= limit.at.tv_nsec);
}

void d0i_condition_init(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

bool d0i_condition_wait(pthread_cond_t *condition, pthread_mutex_t *lock, deadline limit)
{
    /* NOLINTBEGIN(bugprone-spuriously-wake-up-functions): the callers loop. */
    if (limit.never)
        return pthread_cond_wait(condition, lock) == 0;
    return pthread_cond_timedwait(condition, lock, &limit.at) != ETIMEDOUT;
    /* NOLINTEND(bugprone-spuriously-wake-up-functions) */
}
