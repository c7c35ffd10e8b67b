/* A driver's hold on the host memory under a buffer. It ends with the driver's callback. Should
 * that not come, it ends a while after the buffer's release, when no command has used it for that
 * long. */
#ifndef D0I_DEVICE_LEASES_H
#define D0I_DEVICE_LEASES_H

#include "base/containers.h"
#include "base/error.h"
#include "base/threads.h"

struct loan;

typedef struct lease lease;

/* The thread that ends overdue leases. The first release with its callback still to come
 * starts it. */
typedef struct lease_watch {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    list leases; /* oldest first */
    pthread_t thread;
    bool started, stopping;
} lease_watch;

void d0i_lease_watch_init(lease_watch *self);
void d0i_lease_watch_stop(lease_watch *self);

/* Keeps the loan alive for the driver's sake. */
cl_int d0i_lease_begin(lease **begun, cl_mem buffer, struct loan *lent);

/* After the buffer's release. Unless all its commands are known to have ended, only the driver can
 * end the lease. */
void d0i_lease_give_notice(lease *self, bool commands_have_ended);

#endif
