/* What a path opens to. A pipe is copied to a scratch file, no further than a format asks, so that
 * every format can read at any offset. */
#ifndef D0IO_INPUT_H
#define D0IO_INPUT_H

#include "common.h"

typedef struct input {
    const char *path;
    int fd;
    int pipe; /* -1 unless more may arrive */
    bool is_directory;
    int64_t size; /* so far */
} input;

/* Close it even if this fails. */
d0_status d0io_input_open(input *file, const char *path);
void d0io_input_close(input *file);

/* Afterwards the size is at least `enough`, or is final. */
d0_status d0io_input_reach(input *file, int64_t enough);

/* Gives fewer than `wanted` of the first bytes only if the file has no more. */
d0_status d0io_input_start(size_t *count, input *file, void *start, size_t wanted);

/* Refuses a file in which anything but `promised` bytes follow `offset`. */
d0_status d0io_input_check_rest(input *file, int64_t offset, int64_t promised);
d0_status d0io_check_promise(int64_t promised, int64_t present, const char *name);

#endif
