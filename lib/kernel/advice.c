#include "kernel/advice.h"

#include <stdlib.h>
#include <string.h>

static bool log_has(const char *words)
{
    return strstr(d0_error_message(), words) != NULL;
}

/* `prefix` is what one of dim0's macros puts before its argument. */
static bool misses(const char *prefix)
{
    for (const char *at = d0_error_message(); (at = strstr(at, "undeclared identifier ")); at++)
        if (strncmp(at + strlen("undeclared identifier '"), prefix, strlen(prefix)) == 0)
            return true;
    return false;
}

static void write_advice(text *advice, const binding *self)
{
    if (misses("d0_index_") || misses("d0_extent_"))
        d0i_text_format(advice,
                        "\nd0_index and d0_extent are for the element forms, and take a literal "
                        "axis below the launch's rank, which is %d.",
                        self->domain.rank);
    if (misses("d0_size_") || misses("d0_dim_"))
        d0i_text_add(
            advice,
            "\nd0_size, d0_dim and d0_length take an argument that is a pointer: a d0_table or, in "
            "the row "
            "and single forms, an array of several values. An axis is a literal below its rank.");
    if (log_has("is ambiguous"))
        d0i_text_add(advice, "\nOpenCL's built-in functions convert no arguments: give them one "
                             "type, as in sqrt((float)n) or max(x, 0.0f).");
    if (log_has("undeclared")) {
        d0i_text_add(advice,
                     self->args.count > 0 ? "\nThe launch binds:" : "\nThe launch binds nothing");
        FOR_ARGS (arg, self)
            if (arg != self->when && arg != self->only_row && !arg->is_bounds)
                d0i_text_format(advice, " %s", arg->name);
    }
}

d0_status d0i_add_advice(const binding *self, d0_status status)
{
    if (status != D0_ERR_COMPILE)
        return status;
    text advice = {0};
    write_advice(&advice, self);
    char *chars = d0i_text_finish(&advice);
    d0_error_set(status, "%s%s", d0_error_message(), chars ? chars : "");
    free(chars);
    return status;
}
