/* Standard error, which messages share with a progress bar. Any thread may call these. */
#ifndef TOOLS_COMMON_CONSOLE_H
#define TOOLS_COMMON_CONSOLE_H

#include <dim0/dim0.h>

/* Seconds on a clock that never jumps. */
double seconds_now(void);

/* Ranks other than 0 print only their warnings, which rank 0 cannot know of, after their number.
 * Once the ranks have agreed for the last time, the same goes for errors. */
void console_set_rank(int rank);
void console_tell_own_errors(void);

/* As fprintf. */
__attribute__((format(printf, 1, 2))) void console_note(const char *format, ...);

/* Prints d0_error_message, which `status` came with, after the program's name. */
void console_error(const char *program, d0_status status);

/* A d0_log_fn, whose context is the program's name. */
void console_warning(void *program, const char *message);

/* Says that work begins now. Returns whether standard error can show a bar. */
bool bar_start(void);

/* Draws the bar, from a second after the start on, and a few times a second at most. `share` runs
 * from 0 to 1, and `note` is ASCII. */
void bar_show(double share, const char *note);

/* Erases the bar for good. */
void bar_end(void);

#endif
