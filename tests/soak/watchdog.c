#include "soak.h"

#include <pthread.h>
#include <stdio.h>
#include <time.h>

/* With no thread starting anything new. It only guards against hangs. */
enum { PATIENCE_SECONDS = 120 };

static _Atomic(const char *) activities[WORKERS + 1];
static atomic_bool has_progressed, is_over;
static pthread_t watchdog;

double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

void pause_briefly(void)
{
    nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL);
}

void now_doing(int thread, const char *what)
{
    atomic_store_explicit(&activities[thread], what, memory_order_relaxed);
    atomic_store_explicit(&has_progressed, true, memory_order_relaxed);
}

void print_activities(void)
{
    for (int i = 0; i <= WORKERS; i++) {
        const char *what = activities[i];
        if (what)
            fprintf(stderr, "  thread %d is in: %s\n", i, what);
    }
}

static void *watch(void *unused)
{
    for (double latest = seconds_now(); !is_over; pause_briefly()) {
        if (atomic_exchange(&has_progressed, false))
            latest = seconds_now();
        if (seconds_now() - latest > PATIENCE_SECONDS)
            fail_soak("a hang: nothing has ended for %d s", PATIENCE_SECONDS);
    }
    return unused;
}

void start_watchdog(void)
{
    if (pthread_create(&watchdog, NULL, watch, NULL) != 0)
        fail_soak("cannot start the watchdog");
}

void stop_watchdog(void)
{
    is_over = true;
    pthread_join(watchdog, NULL);
}
