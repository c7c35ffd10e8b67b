#include "faults.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

fault_settings faults;

static bool strikes(void)
{
    if (--faults.countdown != 0)
        return false;
    if (faults.kills)
        kill(getpid(), SIGKILL);
    errno = ENOSPC;
    return true;
}

static void log_call(const char *call, int fd)
{
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    FILE *log = faults.log ? fopen(faults.log, "a") : NULL;
    if (!log)
        return;
    if (readlink(link, path, sizeof path - 1) > 0)
        fprintf(log, "%s %s\n", call, path);
    fclose(log);
}

#define WRAP(type, function, parameters)                                                           \
    type __real_##function parameters;                                                             \
    type __wrap_##function parameters;                                                             \
    type __wrap_##function parameters

WRAP(int, d0io_open_at, (int folder, const char *path, int flags, mode_t mode))
{
    faults.files_read += (flags & (O_ACCMODE | O_DIRECTORY)) == O_RDONLY;
    return flags & O_CREAT && strikes() ? -1 : __real_d0io_open_at(folder, path, flags, mode);
}

WRAP(ssize_t, pwrite, (int fd, const void *data, size_t bytes, off_t offset))
{
    return strikes() ? -1 : __real_pwrite(fd, data, bytes, offset);
}

WRAP(int, mkdirat, (int folder, const char *path, mode_t mode))
{
    return strikes() ? -1 : __real_mkdirat(folder, path, mode);
}

WRAP(int, unlinkat, (int folder, const char *path, int flags))
{
    return strikes() ? -1 : __real_unlinkat(folder, path, flags);
}

/* Nothing is synced, which would be slow and cannot be observed. */
WRAP(int, fsync, (int fd))
{
    log_call("sync", fd);
    return strikes() ? -1 : 0;
}

WRAP(int, renameat, (int from, const char *source, int to, const char *target))
{
    log_call("rename", to);
    return strikes() ? -1 : __real_renameat(from, source, to, target);
}

WRAP(int, renameat2, (int from, const char *source, int to, const char *target, unsigned flags))
{
    if (faults.lacks_exchange) {
        errno = EINVAL;
        return -1;
    }
    log_call("rename", to);
    return strikes() ? -1 : __real_renameat2(from, source, to, target, flags);
}

/* The same number of threads on every machine. */
WRAP(int, sched_getaffinity, (pid_t process, size_t bytes, cpu_set_t *allowed))
{
    (void)process;
    CPU_ZERO_S(bytes, allowed);
    for (int cpu = 0; cpu < 3; cpu++)
        CPU_SET_S(cpu, bytes, allowed);
    return 0;
}
