#include "device/lockstep.h"

#include <sched.h>

/* Waking a thread takes about as long as a small step does. */
static const double SPIN_SECONDS = 100e-6;

void d0i_lockstep_init(lockstep *self)
{
    pthread_mutex_init(&self->lock, NULL);
    d0i_condition_init(&self->changed);
}

void d0i_lockstep_destroy(lockstep *self)
{
    d0i_failure_release(self->breakdown);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
}

void d0i_lockstep_post(lockstep *self, _Atomic int64_t *counter, int64_t value)
{
    pthread_mutex_lock(&self->lock);
    *counter = value;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

d0_status d0i_lockstep_await(lockstep *self, const _Atomic int64_t *counter, int64_t value)
{
    const double since = d0i_clock_seconds();
    while (*counter < value && d0i_clock_seconds() - since < SPIN_SECONDS)
        sched_yield();
    if (*counter < value) {
        pthread_mutex_lock(&self->lock);
        while (*counter < value && !self->breakdown)
            d0i_condition_wait(&self->changed, &self->lock, d0i_deadline_in(D0_FOREVER));
        pthread_mutex_unlock(&self->lock);
    }
    return d0i_failure_raise(self->breakdown);
}

void d0i_lockstep_break(lockstep *self, d0_status status)
{
    pthread_mutex_lock(&self->lock);
    if (!self->breakdown)
        self->breakdown = d0i_failure_capture(status);
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}
