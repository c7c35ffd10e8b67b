/* Timing within a fixed budget, whatever the device's speed. */
#ifndef TOOLS_SELFTEST_STOPWATCH_H
#define TOOLS_SELFTEST_STOPWATCH_H

#include <stdbool.h>

/* Does the work so many times and waits for it. False if it fails. */
typedef bool (*timed_fn)(void *context, int times);

/* The seconds of one time in the fastest batch, after warming up; 0 if the work fails. */
double best_seconds(timed_fn work, void *context);

/* The seconds of the second of two times; 0 if the work fails. */
double seconds_when_warm(timed_fn work, void *context);

#endif
