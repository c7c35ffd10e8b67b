#include "device/leases.h"

#include "device/notifier.h"

#include <stdlib.h>

static const double PATIENCE_SECONDS = 0.5;

/* The driver's callback may come after the runtime has closed, and then touches only this. */
struct lease {
    list node;
    atomic_int references; /* the driver's and dim0's */
    loan *_Atomic lent;    /* NULL once it has ended */
    lease_watch *watch;
    deadline due;
};

static void let_go(lease *self)
{
    if (--self->references == 0)
        free(self);
}

static void end(lease *self)
{
    d0i_loan_release(atomic_exchange(&self->lent, NULL));
    let_go(self);
}

static void CL_CALLBACK end_at_destruction(cl_mem buffer, void *self)
{
    (void)buffer;
    end(self);
}

cl_int d0i_lease_begin(lease **begun, cl_mem buffer, loan *lent)
{
    if (!lent)
        return CL_SUCCESS;
    lease *self = calloc(1, sizeof *self);
    if (!self)
        return CL_OUT_OF_HOST_MEMORY;
    atomic_init(&self->references, 2);
    self->watch = &lent->owner->leases;
    const cl_int code = clSetMemObjectDestructorCallback(buffer, end_at_destruction, self);
    if (code != CL_SUCCESS) {
        free(self);
        return code;
    }
    self->lent = d0i_loan_retain(lent);
    *begun = self;
    return CL_SUCCESS;
}

static void *end_overdue(void *argument)
{
    lease_watch *self = argument;
    pthread_mutex_lock(&self->lock);
    while (!self->stopping) {
        const lease *oldest = list_first(&self->leases);
        if (!oldest || !d0i_deadline_passed(oldest->due)) {
            d0i_condition_wait(&self->wake, &self->lock,
                               oldest ? oldest->due : d0i_deadline_in(D0_FOREVER));
            continue;
        }
        lease *overdue = list_take(&self->leases);
        pthread_mutex_unlock(&self->lock);
        end(overdue);
        pthread_mutex_lock(&self->lock);
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

void d0i_lease_give_notice(lease *self, bool commands_have_ended)
{
    if (!commands_have_ended || !self->lent) {
        let_go(self);
        return;
    }
    lease_watch *watch = self->watch;
    pthread_mutex_lock(&watch->lock);
    /* Without the thread, the driver's callback is still likely to come. */
    if (!watch->started)
        watch->started =
            d0i_thread_start(&watch->thread, end_overdue, watch, "dim0-leases") == D0_OK;
    if (list_is_empty(&watch->leases))
        pthread_cond_signal(&watch->wake);
    self->due = d0i_deadline_in(PATIENCE_SECONDS);
    list_append(&watch->leases, &self->node);
    pthread_mutex_unlock(&watch->lock);
}

void d0i_lease_watch_init(lease_watch *self)
{
    pthread_mutex_init(&self->lock, NULL);
    d0i_condition_init(&self->wake);
    list_init(&self->leases);
}

void d0i_lease_watch_stop(lease_watch *self)
{
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_cond_signal(&self->wake);
    pthread_mutex_unlock(&self->lock);
    if (self->started)
        pthread_join(self->thread, NULL);
    for (lease *left = list_take(&self->leases); left; left = list_take(&self->leases))
        let_go(left);
    pthread_cond_destroy(&self->wake);
    pthread_mutex_destroy(&self->lock);
}
