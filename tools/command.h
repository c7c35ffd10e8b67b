/* What the parts of the dim0 command share. */
#ifndef TOOLS_COMMAND_H
#define TOOLS_COMMAND_H

#include <dim0/dim0.h>

enum { EXIT_USAGE = 2 };

/* Each takes the words after its name, and returns the exit status. */
int devices_command(int count, char **words);
int info_command(int count, char **words);
int map_command(int count, char **words);
int reduce_command(int count, char **words);
int selftest_command(int count, char **words);

/* Says what is wrong with the command line, and returns EXIT_USAGE. */
#if defined(__GNUC__)
__attribute__((format(printf, 1, 2)))
#endif
int usage_error(const char *format, ...);

/* Prints d0_error_message if `status` is a failure, and returns the exit status. */
int report(d0_status status);

/* Reports `status`, the outcome of the work, and closes the runtime, which may be NULL. */
int close_runtime(d0_runtime **runtime, d0_status status);

#endif
