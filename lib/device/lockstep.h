/* How the lanes of a replay wait for each other, without the scheduler. Each counts the tasks that
 * it has ended, over all steps. */
#ifndef D0I_DEVICE_LOCKSTEP_H
#define D0I_DEVICE_LOCKSTEP_H

#include "base/containers.h"
#include "base/error.h"
#include "base/threads.h"

typedef struct lockstep {
    pthread_mutex_t lock;
    list sleepers;
    failure *_Atomic breakdown;
} lockstep;

void d0i_lockstep_init(lockstep *self);
void d0i_lockstep_destroy(lockstep *self);

void d0i_lockstep_post(lockstep *self, _Atomic int64_t *counter, int64_t value);

/* Until the counter is at least `value`. Fails once any lane has. */
d0_status d0i_lockstep_await(lockstep *self, const _Atomic int64_t *counter, int64_t value);

/* With the thread's error, unless another came first. */
void d0i_lockstep_break(lockstep *self, d0_status status);

#endif
