#include "program.h"

#include "../tools/common/console.h"
#include "../tools/common/interrupt.h"
#include "../tools/common/world.h"

#include <dim0/dim0.h>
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
    char *line = NULL;
    va_list arguments;
    va_start(arguments, format);
    const bool has_line = vasprintf(&line, format, arguments) >= 0;
    va_end(arguments);
    console_note("%s: %s\n", program, has_line ? line : format);
    if (has_line)
        free(line);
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

static d0_status open_and_remark(d0_runtime **runtime, bool uses_mpi)
{
    char line[1024] = "";
    const d0_status status = world_open(runtime, program, uses_mpi);
    if (!status && d0_runtime_fallback(*runtime))
        (void)snprintf(line, sizeof line, "%s: %s\n", program, d0_runtime_fallback(*runtime));
    return status ? status : world_print(*runtime, line, true);
}

d0_status program_join(d0_runtime **runtime, bool uses_mpi)
{
    return uses_mpi ? open_and_remark(runtime, true) : D0_OK;
}

d0_status program_open(d0_runtime **runtime, d0_status status)
{
    return status || *runtime ? d0_runtime_agree(*runtime, status)
                              : open_and_remark(runtime, false);
}

d0_status program_show_devices(d0_runtime *runtime, d0_array *split)
{
    char *lines = NULL;
    size_t bytes = 0;
    FILE *text = open_memstream(&lines, &bytes);
    d0_status status = text ? D0_OK : d0_error_set(D0_ERR_MEMORY, "out of memory");
    for (int device = 0; text && device < d0_runtime_device_count(runtime) && !status; device++) {
        d0_device_info info = D0_INIT(d0_device_info);
        int64_t rows = 0;
        status = d0_runtime_describe(&info, runtime, device);
        if (!status && split)
            status = d0_array_rows_held(&rows, split, device);
        if (!status && !info.lost && split)
            fprintf(text, "%lld rows on ", (long long)rows);
        if (!status && !info.lost)
            fprintf(text, "device %d: %s\n", info.index, info.name);
    }
    if (text && fclose(text) == 0 && !status)
        status = world_print(runtime, lines, false);
    free(lines);
    return status;
}

int program_close(d0_runtime **runtime, bool failed)
{
    const d0_status closed = *runtime ? d0_runtime_close(runtime) : D0_OK;
    return failed || has_failed(closed) ? EXIT_FAILURE : EXIT_SUCCESS;
}
