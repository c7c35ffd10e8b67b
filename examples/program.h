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

/* Opens all devices, whose warnings go to standard error. Says why, if they are the second best. */
d0_status program_open(d0_runtime **runtime);

/* Closes the runtime, if there is one, and returns the exit status. */
int program_close(d0_runtime **runtime, bool failed);

#endif
