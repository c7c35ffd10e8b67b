/* Progress on standard error: a bar on a terminal, and a line now and then anywhere else. */
#ifndef EXAMPLES_PROGRESS_H
#define EXAMPLES_PROGRESS_H

#include <dim0/dim0.h>

typedef struct progress {
    int64_t first, total;
    double started, printed; /* seconds */
    bool on_terminal;
} progress;

progress progress_start(int64_t first_step, int64_t total_steps);

/* A log gets a line at each multiple of this, which is a tenth of the steps. */
int64_t progress_steps_a_line(const progress *self);

/* Shows that `done` steps have ended, and the named figure beside them. */
void progress_update(progress *self, int64_t done, const char *name, double value);

/* Erases the bar, so that other messages can follow. */
void progress_end(void);

/* A beat about every `seconds`, after the same step on every rank. Their clocks differ, so at each
 * beat they agree on the steps until the next, and on whether a signal has come. */
typedef struct pulse {
    double seconds, beat_at;
    int64_t steps, stride;
} pulse;

pulse pulse_start(double seconds);
d0_status pulse_step(bool *beats, pulse *self, d0_runtime *runtime);

#endif
