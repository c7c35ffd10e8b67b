/* A file that appears whole or not at all: until the commit, its path keeps what it had, and may be
 * an input. A symbolic link is followed. What cannot be replaced (a device, a FIFO, /dev/stdout) is
 * written in place. */
#ifndef D0IO_OUTPUT_H
#define D0IO_OUTPUT_H

#include "common.h"

typedef struct output_file output_file;

/* It borrows `path`. */
d0_status d0io_output_open(output_file **output, const char *path);

/* Gives the new file a name, by which other ranks attach to it; "" if it is written in place. To
 * commit an attached file only closes it. */
d0_status d0io_output_publish(char *name, size_t room, output_file *output);
d0_status d0io_output_attach(output_file **output, const char *path, const char *name);

/* Call it before writing, unless each write will start where the last one ended. It gives a
 * descriptor from which what is written can be read back. */
d0_status d0io_output_allow_seeking(int *fd, output_file *output, int64_t size);

d0_status d0io_output_write(output_file *output, const void *data, size_t bytes, int64_t offset);
d0_status d0io_output_commit(output_file *output, bool sync);

/* Removes the new file, unless it has been committed. */
void d0io_output_free(output_file **output);

#endif
