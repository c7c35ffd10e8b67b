/* Running a captured step again and again, as one task on each of its devices' compute lanes. The
 * scheduler sees none of the steps: each lane enqueues its own commands in the captured order, and
 * waits for another only where they share a block of the host. */
#ifndef D0I_DEVICE_REPLAY_H
#define D0I_DEVICE_REPLAY_H

#include "device/capture.h"

/* It lies in a block of the host, and holds once the replay is done. */
typedef struct replay_report {
    int64_t steps_run;
    double seconds;
} replay_report;

/* The tasks are never committed. */
typedef struct script {
    task *before, *after; /* may be NULL; on one device only */
    task_list step;
    int64_t steps;
    device_flag until; /* read by the host before each step */
    memory *report;    /* whose steps_run is changed only if `until` ends the replay */
} script;

/* Under plan_lock. The replay takes over the script, even on failure, and follows `planned`, the
 * step's own tasks. `last`, for the caller to release, stands for all of it. */
d0_status d0i_replay_commit(task **last, d0_event *call, script *given, const task_list *planned);

void d0i_script_destroy(script *self);

#endif
