/* Transfers that a lost device has not ended in time. Its driver may yet read or write their host
 * memory, so that is not freed, nor given back to its lender. On the lane's thread. */
#ifndef D0I_DEVICE_STRAGGLERS_H
#define D0I_DEVICE_STRAGGLERS_H

#include "device/marker.h"

struct task;

typedef struct stragglers {
    cl_event latest; /* NULL while there is none */
    VECTOR(struct memory *) blocks;
} stragglers;

/* The lane has stopped waiting for the command. */
void d0i_stragglers_add(struct lane *owner, const marker *abandoned);

/* Before the task lets go of its memory. */
void d0i_stragglers_hold(struct lane *owner, const struct task *work);

/* Once the thread has ended. If the transfers still have not, their memory is kept for good. */
void d0i_stragglers_release(stragglers *self);

#endif
