/* Ctrl-C, SIGTERM, SIGHUP, and SIGUSR1, by which a scheduler warns that time is nearly up. They end
 * the program as usual, but only once it has tidied up. */
#ifndef TOOLS_COMMON_INTERRUPT_H
#define TOOLS_COMMON_INTERRUPT_H

#include <dim0/dim0.h>

/* Call it before any thread starts. It also turns a closed pipe and a limit on file size into
 * failures to report, like a full disk. */
void interrupt_watch(void);

/* From now on, a signal makes interrupt_check fail instead. Call it before opening a writer on
 * `path`. It does nothing for a pipe or device, which leaves nothing behind and may block. */
void interrupt_defer(const char *path);

/* D0_ERR_CANCELLED once a signal has come. Any thread may call it. */
d0_status interrupt_check(void);

/* The signal that has come, or 0; and one that has come to another rank. */
int interrupt_signal(void);
void interrupt_adopt(int number);

/* Once `status` is a failure, and not the interruption itself, SIGUSR1 no longer counts, even if it
 * has come: a batch script takes an end by that signal to mean that the job can go on. */
void interrupt_note_outcome(d0_status status);

/* Ends the program if a signal has come, as the next one will. */
void interrupt_allow(void);

#endif
