/* The model of time: when a command would start and end on a device of the chosen speed.
 *
 * The driver does a command's work early, and the queue's thread sleeps off the rest.
 * Modelled times follow from earlier modelled times, so a thread that wakes late catches up. */
#include "layer.h"

#include <errno.h>
#include <sched.h>
#include <sys/prctl.h>
#include <time.h>

enum { NANOSECONDS = 1000000000 };

static cl_ulong read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (cl_ulong)time.tv_sec * NANOSECONDS + (cl_ulong)time.tv_nsec;
}

cl_ulong now(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

cl_ulong thread_time(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

cl_ulong nanoseconds_in(double seconds)
{
    return (cl_ulong)(seconds * NANOSECONDS + 0.5);
}

static cl_ulong later(cl_ulong a, cl_ulong b)
{
    return a > b ? a : b;
}

static cl_ulong earliest_start(const struct queue *queue, const struct command *command)
{
    const struct device_state *device = &device_states[queue->object.device];
    const cl_ulong latency = command->start ? nanoseconds_in(device->traits.latency) : 0;
    cl_ulong time = command->event->times[FLUSHED] + latency;
    for (cl_uint i = 0; i < command->wait_count; i++)
        time = later(time, command->waits[i]->times[ENDED]);
    return later(time, later(queue->busy_until, device->resumed));
}

/* A card takes no core from the threads that are feeding the other cards at the same moment. So the
 * work of a kernel that was long last time waits a little, which the modelled times do not see. */
cl_ulong time_to_work(const struct queue *queue, const struct command *command)
{
    const cl_ulong longest_wait = 500000;
    const cl_ulong wait = command->kernel ? command->kernel->last_duration / 16 : 0;
    const double speed = device_states[queue->object.device].traits.speed;
    if (wait < longest_wait / 8 || speed <= 0 || speed > 0.5)
        return 0;
    return earliest_start(queue, command) + (wait < longest_wait ? wait : longest_wait);
}

static void count_kernel(int device, int64_t nanoseconds)
{
    COUNT(device, kernel_nanoseconds, nanoseconds);
    RAISE(device, longest_kernel_nanoseconds, nanoseconds);
}

cl_ulong schedule(struct queue *queue, const struct command *command, cl_ulong work)
{
    struct device_state *device = &device_states[queue->object.device];
    const strict_gpu_traits *traits = &device->traits;
    const int64_t bytes = command->bytes_to_device + command->bytes_from_device;
    const bool computes = command->kernel || command->type == CL_COMMAND_COPY_BUFFER ||
                          command->type == CL_COMMAND_FILL_BUFFER;
    cl_ulong *engine = &queue->busy_until;
    cl_ulong duration = work;
    if (computes && traits->speed > 0) {
        engine = &device->computing_until;
        duration = (cl_ulong)((double)work / traits->speed);
    } else if (bytes && traits->link) {
        engine = command->bytes_to_device ? &device->uploading_until : &device->downloading_until;
        duration = nanoseconds_in((double)bytes / (double)traits->link);
    }
    cl_ulong start = later(earliest_start(queue, command), *engine);
    if (traits->speed <= 0)
        start = later(start, now() - work);
    command->event->times[STARTED] = start;
    command->event->times[ENDED] = queue->busy_until = *engine = start + duration;
    if (command->kernel) {
        command->kernel->last_duration = duration;
        count_kernel(queue->object.device, (int64_t)duration);
    }
    return start + duration;
}

static void set_policy(int policy)
{
    sched_setscheduler(0, policy, &(struct sched_param){0});
}

void sleep_until(cl_ulong time)
{
    if (time <= now())
        return;
    const struct timespec end = {(time_t)(time / NANOSECONDS), (long)(time % NANOSECONDS)};
    prctl(PR_SET_TIMERSLACK, 1UL);
    set_policy(SCHED_OTHER);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &end, NULL) == EINTR)
        continue;
    /* A card takes no core from the thread that feeds it, and a batch thread does not when woken.
     */
    set_policy(SCHED_BATCH);
}
