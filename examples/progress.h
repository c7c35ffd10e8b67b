/* Progress on standard error: a bar on a terminal, and a line now and then anywhere else. */
#ifndef EXAMPLES_PROGRESS_H
#define EXAMPLES_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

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

#endif
