/* The thread's error message, and failures that outlive the call that met them. */
#ifndef D0I_BASE_ERROR_H
#define D0I_BASE_ERROR_H

#include <dim0/extend.h>

#include <stdatomic.h>

/* A macro, so that readers and analysers see which status comes back. */
#define FAIL(status, ...) (d0_error_set((status), __VA_ARGS__), (status))
#define FAIL_HOST_MEMORY() FAIL(D0_ERR_MEMORY, "out of host memory")

#define TRY(call)                                                                                  \
    do {                                                                                           \
        d0_status tried = (call);                                                                  \
        if (tried != D0_OK)                                                                        \
            return tried;                                                                          \
    } while (0)

#define REQUIRE(pointer)                                                                           \
    do {                                                                                           \
        if (!(pointer))                                                                            \
            return FAIL(D0_ERR_ARGUMENT, "%s: '%s' is NULL", __func__, #pointer);                  \
    } while (0)

/* For the handle that a call makes: it stays NULL unless the call succeeds. */
#define REQUIRE_AND_CLEAR(handle)                                                                  \
    do {                                                                                           \
        REQUIRE(handle);                                                                           \
        *(handle) = NULL;                                                                          \
    } while (0)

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
