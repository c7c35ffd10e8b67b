#include "program.h"

#include "../tools/common/console.h"
#include "../tools/common/interrupt.h"

#include <dim0/extend.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2 };

static char *program;

void program_start(char *name)
{
    program = name;
    interrupt_watch();
}

int explain_usage(bool wants_help, const char *help, const char *mistake)
{
    if (wants_help) {
        fputs(help, stdout);
        return has_failed(flush_output()) ? EXIT_FAILURE : EXIT_SUCCESS;
    }
    remark("%s\nTry '%s --help'.", mistake, program);
    return EXIT_USAGE;
}

void remark(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    flockfile(stderr);
    fprintf(stderr, "%s: ", program);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    funlockfile(stderr);
    va_end(arguments);
}

bool has_failed(d0_status status)
{
    if (status)
        console_error(program, status);
    return status != D0_OK;
}

d0_status flush_output(void)
{
    if (fflush(stdout) != 0 || ferror(stdout))
        return d0_error_set(D0_ERR_IO, "cannot write to standard output: %s", strerror(errno));
    return D0_OK;
}

d0_status program_open(d0_runtime **runtime)
{
    d0_options options = D0_INIT(d0_options);
    options.log = console_warning;
    options.log_context = program;
    const d0_status status = d0_runtime_open(runtime, &options);
    if (!status && d0_runtime_fallback(*runtime))
        remark("%s", d0_runtime_fallback(*runtime));
    return status;
}

int program_close(d0_runtime **runtime, bool failed)
{
    const d0_status closed = *runtime ? d0_runtime_close(runtime) : D0_OK;
    return failed || has_failed(closed) ? EXIT_FAILURE : EXIT_SUCCESS;
}
