/* Whole ranges through file descriptors, with failures that name the file. */
#ifndef D0IO_DESCRIPTOR_H
#define D0IO_DESCRIPTOR_H

#include "common.h"

#include <sys/types.h>

/* openat, with a result that is closed on exec and is never 0, 1 or 2: were standard error closed,
 * messages would end up in the file. Leaves the cause of a failure in errno. */
int d0io_open_at(int folder, const char *path, int flags, mode_t mode);

/* A file that ends early is D0_ERR_FORMAT, "truncated". */
d0_status d0io_read_at(int fd, void *data, size_t bytes, int64_t offset, const char *name);

enum { AT_CURRENT_OFFSET = -1 }; /* for what cannot seek */
d0_status d0io_write_at(int fd, const void *data, size_t bytes, int64_t offset, const char *name);

/* fsync of a file or a directory; a file system that has no such thing is no failure. */
d0_status d0io_sync(int fd, const char *name);

/* A nameless file under $TMPDIR, else /var/tmp, for about `bytes` of the file `name`. */
d0_status d0io_scratch_open(int *fd, int64_t bytes, const char *name);
d0_status d0io_scratch_write(int fd, const void *data, size_t bytes, int64_t offset,
                             const char *name);

#endif
