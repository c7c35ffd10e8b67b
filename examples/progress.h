/* Progress on standard error: a bar on a terminal, and a line now and then anywhere else. */
#ifndef EXAMPLES_PROGRESS_H
#define EXAMPLES_PROGRESS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct progress {
    int64_t total, done;
    int64_t batch;
    double started, updated, printed; /* seconds */
    bool on_terminal;
} progress;

progress progress_start(int64_t total_steps);

/* How many steps to take before the next update, so that waiting for them costs next to nothing.
 * 0 once all are done. */
int64_t progress_next_batch(const progress *self);

/* Records that `steps` more have ended, and shows the named figure beside them. */
void progress_update(progress *self, int64_t steps, const char *name, double value);

/* Erases the bar, so that other messages can follow. */
void progress_end(void);

#endif
