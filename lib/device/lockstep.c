#include "device/lockstep.h"

#include <sched.h>

/* Waking a thread takes about as long as a small step does. */
static const double SPIN_SECONDS = 100e-6;

/* Each has a condition of its own, or every lane's progress would wake all the others. */
typedef struct sleeper {
    list node;
    const _Atomic int64_t *counter;
    int64_t value;
    pthread_cond_t wake;
} sleeper;

void d0i_lockstep_init(lockstep *self)
{
    pthread_mutex_init(&self->lock, NULL);
    list_init(&self->sleepers);
}

void d0i_lockstep_destroy(lockstep *self)
{
    d0i_failure_release(self->breakdown);
    pthread_mutex_destroy(&self->lock);
}

static bool may_go_on(const lockstep *self, const sleeper *one)
{
    return *one->counter >= one->value || self->breakdown;
}

static void wake_sleepers(lockstep *self)
{
    for (list *node = self->sleepers.next; node != &self->sleepers; node = node->next)
        if (may_go_on(self, (sleeper *)node))
            pthread_cond_signal(&((sleeper *)node)->wake);
}

static void sleep_until(lockstep *self, const _Atomic int64_t *counter, int64_t value)
{
    sleeper own = {.counter = counter, .value = value};
    d0i_condition_init(&own.wake);
    pthread_mutex_lock(&self->lock);
    list_append(&self->sleepers, &own.node);
    while (!may_go_on(self, &own))
        d0i_condition_wait(&own.wake, &self->lock, d0i_deadline_in(D0_FOREVER));
    list_remove(&own.node);
    pthread_mutex_unlock(&self->lock);
    pthread_cond_destroy(&own.wake);
}

void d0i_lockstep_post(lockstep *self, _Atomic int64_t *counter, int64_t value)
{
    pthread_mutex_lock(&self->lock);
    *counter = value;
    wake_sleepers(self);
    pthread_mutex_unlock(&self->lock);
}

d0_status d0i_lockstep_await(lockstep *self, const _Atomic int64_t *counter, int64_t value)
{
    const double since = d0i_clock_seconds();
    while (*counter < value && d0i_clock_seconds() - since < SPIN_SECONDS)
        sched_yield();
    if (*counter < value)
        sleep_until(self, counter, value);
    return d0i_failure_raise(self->breakdown);
}

void d0i_lockstep_break(lockstep *self, d0_status status)
{
    pthread_mutex_lock(&self->lock);
    if (!self->breakdown)
        self->breakdown = d0i_failure_capture(status);
    wake_sleepers(self);
    pthread_mutex_unlock(&self->lock);
}
