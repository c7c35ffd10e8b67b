#include "monitor/verdict.h"

#include <stdarg.h>
#include <stdio.h>

/* A cause is named once it takes this share of the time. */
static const double TELLING_SHARE = 0.25;

/* Starting a kernel, or passing a result between devices, takes some tens of microseconds. */
static const double SMALL_KERNEL_SECONDS = 250e-6;

__attribute__((format(printf, 3, 4))) static bool conclude(figures *self, d0_limit limit,
                                                           const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vsnprintf(self->whole.sentence, sizeof self->whole.sentence, format, values);
    va_end(values);
    self->whole.limit = limit;
    return true;
}

static int percent(double part, double whole)
{
    return (int)(100 * part / whole + 0.5);
}

static bool blames_compiling(figures *self)
{
    const d0_stats *whole = &self->whole;
    const double compiling = whole->seconds - whole->working_seconds;
    return compiling > whole->working_seconds &&
           conclude(self, D0_LIMIT_COMPILING,
                    "Compiling or loading kernels took %d%% of the time; longer work, or a second "
                    "run from the cache, will show more.",
                    percent(compiling, whole->seconds));
}

/* Many tiny transfers are the steps' own results. */
static bool blames_transfers(figures *self, bool are_steps_small)
{
    const uint64_t tiny_bytes = 64 << 10;
    uint64_t bytes = 0;
    int64_t kernels = 0;
    double on_devices = 0;
    for (int i = 0; i < self->device_count; i++) {
        bytes += self->devices[i].bytes_to_device + self->devices[i].bytes_from_device;
        kernels += self->devices[i].kernels;
        on_devices += self->devices[i].transfer_seconds;
    }
    if (are_steps_small && bytes < tiny_bytes * (uint64_t)kernels &&
        on_devices > self->only_moving / 2)
        return false;
    return self->only_moving > TELLING_SHARE * self->whole.working_seconds &&
           conclude(self, D0_LIMIT_TRANSFERS,
                    "Transfers are the limit: for %d%% of the time rows were being moved or read "
                    "while no kernel ran, so keep arrays on the devices or do more with each.",
                    percent(self->only_moving, self->whole.working_seconds));
}

static bool blames_one_device(figures *self, int busiest, const bool *is_spare)
{
    const d0_device_stats *slow = &self->devices[busiest];
    int idlest = busiest;
    for (int i = 0; i < self->device_count; i++)
        if (!is_spare[i] && self->devices[i].busy_share < self->devices[idlest].busy_share)
            idlest = i;
    const d0_device_stats *idle = &self->devices[idlest];
    return slow->busy_share - idle->busy_share > TELLING_SHARE &&
           conclude(self, D0_LIMIT_SLOW_DEVICE,
                    "Device %d holds the others back: it was busy for %d%% of the time and device "
                    "%d for %d%%, so %s.",
                    busiest, percent(slow->busy_share, 1), idlest, percent(idle->busy_share, 1),
                    idle->rows > 0 ? "give it a lower weight"
                                   : "split the work, of which that one had no rows");
}

void d0i_judge(figures *self, const int *sharers, const bool *is_spare)
{
    int busiest = 0;
    for (int i = 0; i < self->device_count; i++)
        if (self->devices[i].kernel_seconds > self->devices[busiest].kernel_seconds)
            busiest = i;
    const d0_device_stats *most = &self->devices[busiest];
    const double a_kernel = most->kernels ? most->kernel_seconds / (double)most->kernels : 0;
    const bool is_underused = most->busy_share < 1 - TELLING_SHARE;
    /* A few short kernels in a long time are an idle program, not a hurried one. */
    const bool are_steps_small =
        is_underused && most->kernels > 0 && a_kernel < SMALL_KERNEL_SECONDS &&
        self->whole.working_seconds < 4 * SMALL_KERNEL_SECONDS * (double)most->kernels;
    if (self->whole.seconds <= 0) {
        conclude(self, D0_LIMIT_NONE, "No work has run.");
        return;
    }
    if (blames_compiling(self) || blames_transfers(self, are_steps_small))
        return;
    if (sharers)
        conclude(
            self, D0_LIMIT_SHARED_CORES,
            "Devices %d and %d run on the same cores, so together they are no faster than one.",
            sharers[0], sharers[1]);
    else if (are_steps_small)
        conclude(self, D0_LIMIT_SMALL_STEPS,
                 "The steps are too small: a kernel ran for %d microseconds on average, and "
                 "starting them took the rest, so give each more work or replay them in a loop%s.",
                 (int)(1e6 * a_kernel + 0.5), self->device_count > 1 ? ", or use one device" : "");
    else if (blames_one_device(self, busiest, is_spare))
        return;
    else if (is_underused)
        conclude(self, D0_LIMIT_IDLE,
                 "The devices waited for the program: the busiest ran kernels for %d%% of the "
                 "time, so queue more work before each wait or read.",
                 percent(most->busy_share, 1));
    else
        conclude(self, D0_LIMIT_NONE,
                 "The kernels themselves are the limit: they kept the %s busy.",
                 self->device_count > 1 ? "devices" : "device");
}
