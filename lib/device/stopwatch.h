/* How long each device worked on one launch, by the host's clock: some drivers' own run at another
 * rate. The launch's tasks hold references, so it can be read once only its owner's is left. */
#ifndef D0I_DEVICE_STOPWATCH_H
#define D0I_DEVICE_STOPWATCH_H

#include "base/containers.h"

#include <stdatomic.h>

typedef struct lap {
    double began, ended; /* 0 until a task has run */
} lap;

typedef struct stopwatch {
    list node;
    atomic_int references;
    atomic_bool is_spoilt; /* a task did not run to its end */
    double repeats;        /* the launches that it stands for, as in a replay; under plan_lock */
    lap laps[];            /* by device */
} stopwatch;

/* NULL without memory. The others accept that. */
stopwatch *d0i_stopwatch_create(int devices);
stopwatch *d0i_stopwatch_retain(stopwatch *self);
void d0i_stopwatch_release(stopwatch *self);

/* On the device's compute lane, for each task in turn. */
void d0i_stopwatch_note(stopwatch *self, int device, lap task_time, bool succeeded);

#endif
