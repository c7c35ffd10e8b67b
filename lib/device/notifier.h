/* The callback thread, the only one that runs the user's callbacks; and loans, the user's
 * resources whose release callbacks it runs. */
#ifndef D0I_DEVICE_NOTIFIER_H
#define D0I_DEVICE_NOTIFIER_H

#include "base/containers.h"
#include "base/error.h"
#include "base/threads.h"
#include "device/leases.h"

/* The first field of a block from malloc, which is freed after delivery. */
typedef struct notice {
    list node;
    void (*deliver)(struct notice *self);
} notice;

typedef struct notifier {
    pthread_mutex_t lock;
    pthread_cond_t posted, settled;
    pthread_t thread;
    bool started, stopping;
    list notices;
    uint64_t posted_count, delivered_count;
    list loans;
    lease_watch leases;
    d0_log_fn log;
    void *log_context;
    bool is_stopped; /* the last loan to end frees it */
} notifier;

/* Stop it even if this fails. */
d0_status d0i_notifier_start(notifier **started, d0_log_fn log, void *log_context);

/* Waits for the loans to end and the notices to be delivered, then frees it. */
void d0i_notifier_stop(notifier *self);

void d0i_notifier_post(notifier *self, notice *item);
bool d0i_notifier_is_caller(const notifier *self);

/* Waits until nothing is left to deliver; false if the deadline comes first. `delivered` counts
 * all notices so far. */
bool d0i_notifier_settle(notifier *self, deadline limit, uint64_t *delivered);

__attribute__((format(printf, 2, 3))) void d0i_warn(notifier *self, const char *format, ...);

typedef struct loan {
    notice notice; /* in the notifier's list of loans until it ends */
    atomic_int references;
    notifier *owner;
    d0_release_fn release;
    void *context;
    void *owned; /* freed at the end */
    uintptr_t first_byte, end_byte;
    bool is_writable;
    atomic_bool may_change; /* another loan can write some of its memory */
    bool is_abandoned;      /* a lost device's driver keeps it, so nobody waits for its end */
    bool *ended;
} loan;

/* `release` may be NULL, and may be set until the last reference goes. NULL without memory. */
loan *d0i_loan_create(notifier *owner, d0_release_fn release, void *context);
loan *d0i_loan_retain(loan *self);

/* Safe inside a driver's callback. */
void d0i_loan_release(loan *self);

/* Drops a reference, and waits for the others to go. */
void d0i_loan_release_and_wait(loan *self);

/* The same, but it gives up, with a warning, some time after `is_hopeless` holds: a lost device's
 * driver may never let go. */
void d0i_loan_recall(loan *self, bool (*is_hopeless)(void *context), void *context);

/* Records the host memory that is lent. False if another loan covers some of it. */
bool d0i_loan_cover(loan *self, const void *data, size_t bytes, bool is_writable);

#endif
