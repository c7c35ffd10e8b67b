#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Fixed, so that reporting needs no memory and a thread's exit no destructor. */
enum { MESSAGE_BYTES = 8192 };
static _Thread_local char message[MESSAGE_BYTES];

static failure no_memory = {.status = D0_ERR_MEMORY, .message = "out of host memory"};

d0_status d0_error_set(d0_status status, const char *format, ...)
{
    /* The old message may be among the arguments. */
    char fresh[MESSAGE_BYTES] = "";
    va_list values;
    va_start(values, format);
    if (format)
        vsnprintf(fresh, sizeof fresh, format, values);
    va_end(values);
    memcpy(message, fresh, strlen(fresh) + 1);
    return status;
}

const char *d0_error_message(void)
{
    return message;
}

void d0i_error_clear(void)
{
    message[0] = '\0';
}

d0_status d0i_error_from_user(d0_status status, const char *role)
{
    if (status == D0_OK || message[0])
        return status;
    return FAIL(status, "%s failed with %s", role, d0_status_name(status));
}

const char *d0_status_name(d0_status status)
{
    static const char *const names[] = {
        [D0_OK] = "D0_OK",
        [D0_ERR_ARGUMENT] = "D0_ERR_ARGUMENT",
        [D0_ERR_SHAPE] = "D0_ERR_SHAPE",
        [D0_ERR_MEMORY] = "D0_ERR_MEMORY",
        [D0_ERR_NO_DEVICE] = "D0_ERR_NO_DEVICE",
        [D0_ERR_UNSUPPORTED] = "D0_ERR_UNSUPPORTED",
        [D0_ERR_COMPILE] = "D0_ERR_COMPILE",
        [D0_ERR_DRIVER] = "D0_ERR_DRIVER",
        [D0_ERR_DEVICE_LOST] = "D0_ERR_DEVICE_LOST",
        [D0_ERR_STATE] = "D0_ERR_STATE",
        [D0_ERR_TIMEOUT] = "D0_ERR_TIMEOUT",
        [D0_ERR_CANCELLED] = "D0_ERR_CANCELLED",
        [D0_ERR_IO] = "D0_ERR_IO",
        [D0_ERR_CALLBACK] = "D0_ERR_CALLBACK",
        [D0_ERR_FORMAT] = "D0_ERR_FORMAT",
        [D0_ERR_VALUE] = "D0_ERR_VALUE",
    };
    return (size_t)status < sizeof names / sizeof *names ? names[status] : "unknown status";
}

const char *d0_version(void)
{
    return PACKAGE_VERSION;
}

failure *d0i_failure_capture(d0_status status)
{
    size_t bytes = strlen(message) + 1;
    failure *cause = malloc(sizeof *cause + bytes);
    if (!cause)
        return &no_memory;
    atomic_init(&cause->references, 1);
    cause->status = status;
    cause->message = memcpy(cause + 1, message, bytes);
    return cause;
}

failure *d0i_failure_retain(failure *cause)
{
    if (cause && cause != &no_memory)
        cause->references++;
    return cause;
}

void d0i_failure_release(failure *cause)
{
    if (cause && cause != &no_memory && --cause->references == 0)
        free(cause);
}

d0_status d0i_failure_raise(const failure *cause)
{
    return cause ? FAIL(cause->status, "%s", cause->message) : D0_OK;
}
