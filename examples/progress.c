#include "progress.h"

#include "../tools/common/console.h"
#include "../tools/common/world.h"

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
        console_note("step %lld of %lld: %s %.6g, %.1f steps/s\n", (long long)done,
                     (long long)self->total, name, value, rate);
        self->printed = time;
    }
}

void progress_end(void)
{
    bar_end();
}

pulse pulse_start(double seconds)
{
    return (pulse){seconds, seconds_now(), 0, 1};
}

d0_status pulse_step(bool *beats, pulse *self, d0_runtime *runtime)
{
    enum { GROWTH = 4 };
    const double elapsed = seconds_now() - self->beat_at;
    self->steps++;
    *beats = d0_runtime_rank_count(runtime) == 1 ? elapsed >= self->seconds
                                                 : self->steps >= self->stride;
    if (!*beats)
        return D0_OK;
    const double factor = elapsed * GROWTH > self->seconds ? self->seconds / elapsed : GROWTH;
    *self = (pulse){self->seconds, seconds_now(), 0, (int64_t)(factor * (double)self->steps) + 1};
    const d0_status status = world_least(&self->stride, runtime);
    return status ? status : world_share_interrupt(runtime);
}
