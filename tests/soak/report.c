#include "soak.h"

#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static _Atomic int64_t deeds[DEEDS];
static char last_words[256];

void record(deed what, int64_t count)
{
    atomic_fetch_add_explicit(&deeds[what], count, memory_order_relaxed);
}

int64_t recorded(deed what)
{
    return atomic_load_explicit(&deeds[what], memory_order_relaxed);
}

void print_deeds(void)
{
    static const char *const names[DEEDS] = {
        [ROUNDS] = "rounds",
        [OPERATIONS] = "operations",
        [CHECKS] = "results that had the model's bits",
        [CHECKED_VALUES] = "values in those",
        [LOOP_STEPS] = "steps of loops",
        [ERRORS] = "errors that a fault explained",
        [DRIVER_FAULTS] = "failed calls and commands of the driver",
        [HEAP_FAULTS] = "failed allocations on the host",
        [BACKING_FAULTS] = "failed sources and sinks",
        [CANCELLATIONS] = "cancellations",
        [LOSSES] = "lost devices",
        [RECOVERIES] = "recoveries",
        [LIMITED_ROUNDS] = "rounds under a memory limit",
        [BALANCED_ROUNDS] = "rounds in which balancing moved rows",
    };
    for (int i = 0; i < DEEDS; i++)
        printf("%14" PRId64 "  %s\n", recorded(i), names[i]);
}

static void explain_crash(int number)
{
    const ssize_t written = write(STDERR_FILENO, last_words, strlen(last_words));
    (void)written;
    raise(number);
}

/* A sanitizer's own handlers say more, and stay. */
static void catch_crashes(void)
{
    static const int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGABRT};
    const struct sigaction once = {.sa_handler = explain_crash, .sa_flags = (int)SA_RESETHAND};
    for (int i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction old;
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(numbers[i], &once, NULL);
    }
}

void end_failures_with(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vsnprintf(last_words, sizeof last_words, format, values);
    va_end(values);
    catch_crashes();
}

void fail_soak(const char *format, ...)
{
    fflush(stdout);
    flockfile(stderr); /* for good: the first failure is the one to read */
    va_list values;
    va_start(values, format);
    fputs("FAIL: ", stderr);
    vfprintf(stderr, format, values);
    va_end(values);
    fputc('\n', stderr);
    print_activities();
    fputs(last_words, stderr);
    _exit(1);
}
