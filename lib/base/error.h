/* The thread's error message, and failures that outlive the call that met them. */
#ifndef D0I_BASE_ERROR_H
#define D0I_BASE_ERROR_H

#include "base/checks.h"

#include <dim0/extend.h>
#include <stdatomic.h>

void d0i_error_clear(void);

/* Passes on the status of a user's function, with a message if it set none. */
d0_status d0i_error_from_user(d0_status status, const char *role);

typedef struct failure {
    atomic_int references;
    d0_status status;
    const char *message;
} failure;

/* Freezes the thread's message. Never NULL. */
failure *d0i_failure_capture(d0_status status);
failure *d0i_failure_retain(failure *cause);
void d0i_failure_release(failure *cause);

/* Makes it the thread's error. NULL gives D0_OK. */
d0_status d0i_failure_raise(const failure *cause);

#endif
