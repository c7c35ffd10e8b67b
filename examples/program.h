/* What the larger examples do alike: their start, their messages and their end. */
#ifndef EXAMPLES_PROGRAM_H
#define EXAMPLES_PROGRAM_H

#include <dim0/dim0.h>

/* Call it first. `name` begins each message, and signals are watched: see interrupt.h. */
void program_start(char *name);

/* Prints `help`, or else `mistake`, and returns the exit status. */
int explain_usage(bool wants_help, const char *help, const char *mistake);

/* A line on standard error, after the program's name. */
__attribute__((format(printf, 1, 2))) void remark(const char *format, ...);

/* Prints the error, if `status` is one. */
bool has_failed(d0_status status);

d0_status flush_output(void);

/* With --mpi the runtime opens first, so that a rank can tell the others of a missing file.
 * Without, this leaves it for program_open, so that such a mistake shows at once. */
d0_status program_join(d0_runtime **runtime, bool uses_mpi);

/* Unless `status`, of all before, is a failure on some rank: opens all devices, if they are not
 * open yet. Their warnings go to standard error. Says why, if they are the second best. */
d0_status program_open(d0_runtime **runtime, d0_status status);

/* Lists them, with their rows of `split` unless that is NULL. */
d0_status program_show_devices(d0_runtime *runtime, d0_array *split);

/* Closes the runtime, if there is one, and returns the exit status. */
int program_close(d0_runtime **runtime, bool failed);

#endif
