#include "descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static int above_standard_streams(int fd)
{
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int cause = errno;
    close(fd);
    errno = cause;
    return moved;
}

int d0io_open_at(int folder, const char *path, int flags, mode_t mode)
{
    return above_standard_streams(openat(folder, path, flags | O_CLOEXEC, mode));
}

d0_status d0io_read_at(int fd, void *data, size_t bytes, int64_t offset, const char *name)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t got = pread(fd, (char *)data + done, bytes - done, offset + (int64_t)done);
        if (got == 0)
            return FAIL(D0_ERR_FORMAT, "%s: truncated: it ends before byte %" PRId64, name,
                        offset + (int64_t)bytes);
        if (got < 0 && errno != EINTR)
            return FAIL_SYSTEM(name, "read it");
        if (got > 0)
            done += (size_t)got;
    }
    return D0_OK;
}

static bool write_each(int fd, const char *data, size_t bytes, int64_t offset)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t written = offset == AT_CURRENT_OFFSET
                              ? write(fd, data + done, bytes - done)
                              : pwrite(fd, data + done, bytes - done, offset + (int64_t)done);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0)
            done += (size_t)written;
    }
    return true;
}

/* A closed pipe or a limit on file sizes is a failure to report, not a reason to end the process.
 */
static bool write_all(int fd, const char *data, size_t bytes, int64_t offset)
{
    sigset_t fatal, before;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &before);
    bool written = write_each(fd, data, bytes, offset);
    int cause = errno;
    if (!written && (cause == EPIPE || cause == EFBIG))
        sigtimedwait(&fatal, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = cause;
    return written;
}

d0_status d0io_write_at(int fd, const void *data, size_t bytes, int64_t offset, const char *name)
{
    return write_all(fd, data, bytes, offset) ? D0_OK : FAIL_SYSTEM(name, "write it");
}

d0_status d0io_sync(int fd, const char *name)
{
    return fsync(fd) == 0 || errno == EINVAL ? D0_OK : FAIL_SYSTEM(name, "sync it to disk");
}

/* ---- Scratch files ---- */

/* Not /tmp, which is often memory. */
static const char *scratch_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/var/tmp";
}

static d0_status no_scratch(const char *name)
{
    return FAIL(
        D0_ERR_IO,
        "%s: cannot keep a temporary copy of it in %s: %s; set TMPDIR to a folder with room", name,
        scratch_folder(), strerror(errno));
}

static int open_nameless(const char *folder)
{
#ifdef O_TMPFILE
    int nameless = d0io_open_at(AT_FDCWD, folder, O_RDWR | O_TMPFILE, 0600);
    if (nameless >= 0)
        return nameless;
#endif
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/dim0-XXXXXX", folder);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd >= 0)
        unlink(path);
    return above_standard_streams(fd);
}

d0_status d0io_scratch_open(int *fd, int64_t bytes, const char *name)
{
    *fd = open_nameless(scratch_folder());
#ifdef MFD_CLOEXEC
    enum { MAX_BYTES_IN_MEMORY = 16 * MIB };
    if (*fd < 0 && bytes <= MAX_BYTES_IN_MEMORY)
        *fd = above_standard_streams(memfd_create("dim0", MFD_CLOEXEC));
#else
    (void)bytes;
#endif
    return *fd >= 0 ? D0_OK : no_scratch(name);
}

d0_status d0io_scratch_write(int fd, const void *data, size_t bytes, int64_t offset,
                             const char *name)
{
    return write_all(fd, data, bytes, offset) ? D0_OK : no_scratch(name);
}
