#include "device/polling.h"

#include "device/runtime.h"

#include <sched.h>

/* The shortest sleep takes about 0.1 ms, which a short kernel would notice. */
static const double SPIN_SECONDS = 2e-3;

/* Of the time waited so far, which bounds the delay that sleeping adds. */
static const double SLEEP_FRACTION = 0.01;
static const double LONGEST_SLEEP_SECONDS = 5e-3;

/* A driver may admit a failure only to a blocking wait, so polling cannot go on for ever. */
static const double LONGEST_POLL_SECONDS = 30;

cl_int d0i_marker_state(cl_event marker)
{
    cl_int state = CL_COMPLETE;
    cl_int code =
        clGetEventInfo(marker, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof state, &state, NULL);
    return code == CL_SUCCESS ? state : code;
}

static void doze(lane *self, double waited, bool yields)
{
    const double share = waited * SLEEP_FRACTION;
    const deadline limit =
        d0i_deadline_in(share < LONGEST_SLEEP_SECONDS ? share : LONGEST_SLEEP_SECONDS);
    pthread_mutex_t *lock = &self->runtime->scheduler.lock;
    pthread_mutex_lock(lock);
    while (!(yields && self->has_ready) && d0i_condition_wait(&self->wake, lock, limit)) {
    }
    pthread_mutex_unlock(lock);
}

bool d0i_poll_marker(lane *self, cl_event marker, double since, bool yields)
{
    while (d0i_marker_state(marker) > CL_COMPLETE && !self->device->loss) {
        if (yields && self->has_ready)
            return false;
        const double waited = d0i_clock_seconds() - since;
        if (waited < SPIN_SECONDS) {
            sched_yield();
            continue;
        }
        /* Asking for the state neither flushes nor shows that the queue is dead. */
        if (waited > LONGEST_POLL_SECONDS || clFlush(self->queue) != CL_SUCCESS)
            break;
        doze(self, waited, yields);
    }
    return true;
}
