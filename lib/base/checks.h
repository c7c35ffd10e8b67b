/* Failing a call. It needs the installed headers alone, so lib/addon shares it. */
#ifndef D0I_BASE_CHECKS_H
#define D0I_BASE_CHECKS_H

#include <dim0/base.h>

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

#endif
