#include "device/copiers.h"

#include "base/numbers.h"
#include "base/threads.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    MOST_HELPERS = 5,
    /* Small, so that nobody waits long for the last one, or for a helper that wakes late. */
    SLICE_BYTES = 128 << 10,
};

/* Waking takes about as long as a copy, so helpers stay up between the chunks of a transfer. */
static const double LINGER_SECONDS = 200e-6;

struct copiers {
    /* Constant while a slice is unfinished. */
    char *to;
    const char *from;
    size_t bytes, slice_count;
    atomic_size_t unclaimed, unfinished; /* slices */

    pthread_mutex_t lock;
    pthread_cond_t wake;
    atomic_int sleepers;
    atomic_bool stopping;
    pthread_t helpers[MOST_HELPERS];
    int helper_count;
};

/* False if there was none to claim. */
static bool copy_a_slice(copiers *self)
{
    size_t left = self->unclaimed;
    while (left > 0 && !atomic_compare_exchange_weak(&self->unclaimed, &left, left - 1)) {
    }
    if (left == 0)
        return false;
    const size_t at = (self->slice_count - left) * SLICE_BYTES;
    memcpy(self->to + at, self->from + at,
           (size_t)smaller(SLICE_BYTES, (int64_t)(self->bytes - at)));
    self->unfinished--;
    return true;
}

static void copy_until_idle(copiers *self)
{
    for (deadline idle = d0i_deadline_in(LINGER_SECONDS); !d0i_deadline_passed(idle);) {
        if (copy_a_slice(self))
            idle = d0i_deadline_in(LINGER_SECONDS);
        else
            sched_yield();
    }
}

static void *help(void *argument)
{
    copiers *self = argument;
    while (!self->stopping) {
        copy_until_idle(self);
        pthread_mutex_lock(&self->lock);
        self->sleepers++;
        if (self->unclaimed == 0 && !self->stopping)
            d0i_condition_wait(&self->wake, &self->lock, d0i_deadline_in(D0_FOREVER));
        self->sleepers--;
        pthread_mutex_unlock(&self->lock);
    }
    return NULL;
}

static void wake_helpers(copiers *self)
{
    pthread_mutex_lock(&self->lock);
    pthread_cond_broadcast(&self->wake);
    pthread_mutex_unlock(&self->lock);
}

copiers *d0i_copiers_start(int sharers)
{
    copiers *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    pthread_mutex_init(&self->lock, NULL);
    d0i_condition_init(&self->wake);
    /* Half of the cores are left to the application. Fewer helpers are only slower. */
    const int64_t wanted = smaller(MOST_HELPERS, d0i_core_count() / 2 / sharers);
    while (self->helper_count < wanted &&
           d0i_thread_start(&self->helpers[self->helper_count], help, self, "dim0-copy") == D0_OK)
        self->helper_count++;
    return self;
}

void d0i_copiers_stop(copiers *self)
{
    if (!self)
        return;
    self->stopping = true;
    wake_helpers(self);
    for (int i = 0; i < self->helper_count; i++)
        pthread_join(self->helpers[i], NULL);
    pthread_cond_destroy(&self->wake);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

void d0i_copiers_copy(copiers *self, char *to, const char *from, size_t bytes)
{
    self->to = to;
    self->from = from;
    self->bytes = bytes;
    self->slice_count = (size_t)divide_up((int64_t)bytes, SLICE_BYTES);
    self->unfinished = self->slice_count;
    self->unclaimed = self->slice_count;
    if (self->sleepers > 0)
        wake_helpers(self);
    while (self->unfinished > 0)
        if (!copy_a_slice(self))
            sched_yield();
}
