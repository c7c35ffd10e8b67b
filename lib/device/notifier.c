#include "device/notifier.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* How long a driver may take to give back host memory once no command uses it. A lost device's
 * driver may never do so. */
static const double DRIVER_PATIENCE_SECONDS = 10;

/* How long the end of a borrow waits for such a driver, and how often it looks for a loss. */
static const double LOST_PATIENCE_SECONDS = 2;
static const double HOPE_SECONDS = 0.1;

static void *deliver_notices(void *argument)
{
    notifier *self = argument;
    pthread_mutex_lock(&self->lock);
    for (;;) {
        notice *item = list_take(&self->notices);
        if (item) {
            pthread_mutex_unlock(&self->lock);
            item->deliver(item);
            free(item);
            pthread_mutex_lock(&self->lock);
            self->delivered_count++;
            pthread_cond_broadcast(&self->settled);
        } else if (self->stopping) {
            break;
        } else {
            d0i_condition_wait(&self->posted, &self->lock, d0i_deadline_in(D0_FOREVER));
        }
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

d0_status d0i_notifier_start(notifier **started, d0_log_fn log, void *log_context)
{
    notifier *self = *started = calloc(1, sizeof *self);
    if (!self)
        return FAIL_HOST_MEMORY();
    pthread_mutex_init(&self->lock, NULL);
    d0i_condition_init(&self->posted);
    d0i_condition_init(&self->settled);
    list_init(&self->notices);
    list_init(&self->loans);
    d0i_lease_watch_init(&self->leases);
    self->log = log;
    self->log_context = log_context;
    TRY(d0i_thread_start(&self->thread, deliver_notices, self, "dim0-callbacks"));
    self->started = true;
    return D0_OK;
}

static void destroy(notifier *self)
{
    pthread_cond_destroy(&self->posted);
    pthread_cond_destroy(&self->settled);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static bool awaits_a_loan(const notifier *self)
{
    for (const list *node = self->loans.next; node != &self->loans; node = node->next)
        if (!((const loan *)node)->is_abandoned)
            return true;
    return false;
}

void d0i_notifier_stop(notifier *self)
{
    if (!self)
        return;
    deadline limit = d0i_deadline_in(DRIVER_PATIENCE_SECONDS);
    pthread_mutex_lock(&self->lock);
    while (awaits_a_loan(self) && d0i_condition_wait(&self->settled, &self->lock, limit)) {
    }
    self->stopping = true;
    pthread_cond_signal(&self->posted);
    pthread_mutex_unlock(&self->lock);
    if (self->started)
        pthread_join(self->thread, NULL);
    d0i_lease_watch_stop(&self->leases);
    /* The driver may yet end a loan, and needs the lock then. */
    pthread_mutex_lock(&self->lock);
    self->is_stopped = true;
    const bool still_lent = !list_is_empty(&self->loans);
    pthread_mutex_unlock(&self->lock);
    if (!still_lent)
        destroy(self);
}

static void post_locked(notifier *self, notice *item)
{
    list_append(&self->notices, &item->node);
    self->posted_count++;
    pthread_cond_signal(&self->posted);
}

void d0i_notifier_post(notifier *self, notice *item)
{
    pthread_mutex_lock(&self->lock);
    post_locked(self, item);
    pthread_mutex_unlock(&self->lock);
}

bool d0i_notifier_is_caller(const notifier *self)
{
    return pthread_equal(pthread_self(), self->thread) != 0;
}

bool d0i_notifier_settle(notifier *self, deadline limit, uint64_t *delivered)
{
    pthread_mutex_lock(&self->lock);
    while (self->delivered_count != self->posted_count &&
           d0i_condition_wait(&self->settled, &self->lock, limit)) {
    }
    bool settled = self->delivered_count == self->posted_count;
    *delivered = self->delivered_count;
    pthread_mutex_unlock(&self->lock);
    return settled;
}

typedef struct warning {
    notice notice;
    const notifier *owner;
    char message[1024];
} warning;

static void deliver_warning(notice *item)
{
    const warning *self = (warning *)item;
    self->owner->log(self->owner->log_context, self->message);
}

void d0i_warn(notifier *self, const char *format, ...)
{
    warning *item = self->log ? malloc(sizeof *item) : NULL;
    if (!item)
        return;
    item->notice.deliver = deliver_warning;
    item->owner = self;
    va_list values;
    va_start(values, format);
    vsnprintf(item->message, sizeof item->message, format, values);
    va_end(values);
    d0i_notifier_post(self, &item->notice);
}

static void deliver_release(notice *item)
{
    const loan *self = (loan *)item;
    self->release(self->context);
}

loan *d0i_loan_create(notifier *owner, d0_release_fn release, void *context)
{
    loan *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    atomic_init(&self->references, 1);
    self->notice.deliver = deliver_release;
    self->owner = owner;
    self->release = release;
    self->context = context;
    pthread_mutex_lock(&owner->lock);
    list_append(&owner->loans, &self->notice.node);
    pthread_mutex_unlock(&owner->lock);
    return self;
}

loan *d0i_loan_retain(loan *self)
{
    if (self)
        self->references++;
    return self;
}

void d0i_loan_release(loan *self)
{
    if (!self || --self->references > 0)
        return;
    notifier *owner = self->owner;
    free(self->owned);
    pthread_mutex_lock(&owner->lock);
    list_remove(&self->notice.node);
    if (self->ended)
        *self->ended = true;
    if (self->release && !owner->stopping)
        post_locked(owner, &self->notice);
    else
        free(self);
    pthread_cond_broadcast(&owner->settled);
    const bool is_last = owner->is_stopped && list_is_empty(&owner->loans);
    pthread_mutex_unlock(&owner->lock);
    if (is_last)
        destroy(owner);
}

/* False if the deadline comes first. */
static bool await_end(notifier *owner, const bool *ended, double seconds)
{
    const deadline limit = d0i_deadline_in(seconds);
    pthread_mutex_lock(&owner->lock);
    while (!*ended && d0i_condition_wait(&owner->settled, &owner->lock, limit)) {
    }
    const bool has_ended = *ended;
    pthread_mutex_unlock(&owner->lock);
    return has_ended;
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): it lives until `ended` is set, and `owner` beyond. */
void d0i_loan_recall(loan *self, bool (*is_hopeless)(void *context), void *context)
{
    notifier *owner = self->owner;
    bool ended = false;
    self->ended = &ended;
    d0i_loan_release(self);
    while (!await_end(owner, &ended, HOPE_SECONDS) && !(is_hopeless && is_hopeless(context))) {
    }
    if (await_end(owner, &ended, LOST_PATIENCE_SECONDS))
        return;
    pthread_mutex_lock(&owner->lock);
    const bool is_kept = !ended;
    if (is_kept) {
        self->ended = NULL;
        self->is_abandoned = true;
    }
    pthread_mutex_unlock(&owner->lock);
    if (is_kept)
        d0i_warn(owner, "the driver of a lost device has not given back borrowed memory, and may "
                        "still write to it");
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

void d0i_loan_release_and_wait(loan *self)
{
    d0i_loan_recall(self, NULL, NULL);
}

bool d0i_loan_cover(loan *self, const void *data, size_t bytes, bool is_writable)
{
    notifier *owner = self->owner;
    uintptr_t first = (uintptr_t)data;
    bool alone = true;
    pthread_mutex_lock(&owner->lock);
    for (list *node = owner->loans.next; node != &owner->loans; node = node->next) {
        loan *other = (loan *)node;
        if (other->end_byte <= first || first + bytes <= other->first_byte)
            continue;
        alone = false;
        if (other->is_writable)
            self->may_change = true;
        if (is_writable)
            other->may_change = true;
    }
    self->first_byte = first;
    self->end_byte = first + bytes;
    self->is_writable = is_writable;
    pthread_mutex_unlock(&owner->lock);
    return alone;
}
