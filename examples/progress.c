#include "progress.h"

#include "../tools/common/console.h"

#include <stdio.h>

static const double batch_seconds = 0.1;
static const double longest_silence_seconds = 60;

/* A log gets a line for each tenth of the steps. */
static int64_t steps_a_line(const progress *self)
{
    return (self->total - 1) / 10 + 1;
}

progress progress_start(int64_t total_steps)
{
    double time = seconds_now();
    return (progress){.total = total_steps,
                      .batch = 1,
                      .started = time,
                      .updated = time,
                      .printed = time,
                      .on_terminal = bar_start()};
}

int64_t progress_next_batch(const progress *self)
{
    int64_t to_line = steps_a_line(self) - self->done % steps_a_line(self);
    int64_t steps = self->batch < to_line ? self->batch : to_line;
    return steps < self->total - self->done ? steps : self->total - self->done;
}

void progress_update(progress *self, int64_t steps, const char *name, double value)
{
    double time = seconds_now();
    if (steps == self->batch && time - self->updated < batch_seconds)
        self->batch *= 2;
    self->updated = time;
    self->done += steps;

    double share = (double)self->done / (double)self->total;
    double rate = (double)self->done / (time - self->started);
    if (self->on_terminal) {
        char note[64];
        (void)snprintf(note, sizeof note, "%s %-12.6g %9.1f steps/s", name, value, rate);
        bar_show(share, note);
    } else if (self->done % steps_a_line(self) == 0 || self->done == self->total ||
               time - self->printed >= longest_silence_seconds) {
        fprintf(stderr, "step %lld of %lld: %s %.6g, %.1f steps/s\n", (long long)self->done,
                (long long)self->total, name, value, rate);
        self->printed = time;
    }
}

void progress_end(void)
{
    bar_end();
}
