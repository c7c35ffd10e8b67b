#include "command.h"

#include "common/console.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

int usage_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("dim0: ", stderr);
    vfprintf(stderr, format, arguments);
    fputs("\nTry 'dim0 --help'.\n", stderr);
    va_end(arguments);
    return EXIT_USAGE;
}

int report(d0_status status)
{
    if (status == D0_OK)
        return EXIT_SUCCESS;
    console_error("dim0", status);
    return EXIT_FAILURE;
}

int close_runtime(d0_runtime **runtime, d0_status status)
{
    int exit_status = report(status);
    if (!*runtime)
        return exit_status;
    if (status == D0_OK)
        return report(d0_runtime_close(runtime));
    /* Whatever else fails follows from the failure just reported. */
    (void)d0_runtime_cancel(*runtime);
    (void)d0_runtime_close(runtime);
    return exit_status;
}
