#include "progress.h"

#include "../tools/common/console.h"

#include <stdio.h>

static const double longest_silence_seconds = 60;

progress progress_start(int64_t first_step, int64_t total_steps)
{
    double time = seconds_now();
    return (progress){first_step, total_steps, time, time, bar_start()};
}

int64_t progress_steps_a_line(const progress *self)
{
    return (self->total - 1) / 10 + 1;
}

void progress_update(progress *self, int64_t done, const char *name, double value)
{
    double time = seconds_now();
    double rate = (double)(done - self->first) / (time - self->started);
    if (self->on_terminal) {
        char note[64];
        (void)snprintf(note, sizeof note, "%s %-12.6g %9.1f steps/s", name, value, rate);
        bar_show((double)done / (double)self->total, note);
    } else if (done % progress_steps_a_line(self) == 0 || done == self->total ||
               time - self->printed >= longest_silence_seconds) {
        fprintf(stderr, "step %lld of %lld: %s %.6g, %.1f steps/s\n", (long long)done,
                (long long)self->total, name, value, rate);
        self->printed = time;
    }
}

void progress_end(void)
{
    bar_end();
}
