/* A file that appears whole or not at all: until the commit, its path keeps what it had, and may be
 * an input. A symbolic link is followed. What cannot be replaced (a device, a FIFO, /dev/stdout) is
 * written in place. On failure, d0_error_message names the file and the cause. */
#ifndef TOOLS_NPY_OUTPUT_H
#define TOOLS_NPY_OUTPUT_H

#include <dim0/dim0.h>

typedef struct output_file output_file;

/* Call it before long work, to learn early of a path that cannot be written. */
d0_status output_open(output_file **output, const char *path);

d0_status output_write(output_file *output, const void *data, size_t bytes);

/* Both free the handle and clear the caller's variable. Discarding accepts an empty handle. */
d0_status output_commit(output_file **output);
void output_discard(output_file **output);

#endif
