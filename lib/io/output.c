#include "output.h"

#include "descriptor.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#ifndef O_PATH
#define O_PATH O_RDONLY
#endif

/* The functions here that return bool leave the cause of a failure in errno. */

struct output_file {
    const char *path;
    int fd;
    int folder; /* -1 if the file is written in place, or is another rank's to rename */
    int spool;  /* stands in, until the commit, for what is written in place and out of order */
    int64_t spool_size;
    bool is_shared;        /* with other ranks */
    char target[PATH_MAX]; /* `path` after following links */
    char temporary[64];    /* in the folder; "" while the new file has no name */
};

/* ---- Finding the target ---- */

/* The path of `name` as seen from the folder that holds `neighbour`. */
static bool path_beside(char result[PATH_MAX], const char *neighbour, const char *name)
{
    const char *slash = strrchr(neighbour, '/');
    int folder_length = slash && name[0] != '/' ? (int)(slash - neighbour) + 1 : 0;
    if (snprintf(result, PATH_MAX, "%.*s%s", folder_length, neighbour, name) < PATH_MAX)
        return true;
    errno = ENAMETOOLONG;
    return false;
}

/* The open descriptor that a path such as /dev/fd/1 stands for, or -1. */
static int descriptor_named(const char *path)
{
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < COUNT_OF(folders); i++) {
        size_t length = strlen(folders[i]);
        if (strncmp(path, folders[i], length) != 0)
            continue;
        char *end = NULL;
        long fd = strtol(path + length, &end, 10);
        if (end != path + length && !*end && fd >= 0 && fd <= INT_MAX)
            return (int)fd;
    }
    return -1;
}

/* Unlike realpath, this reaches a file that is yet to be made, and stops at a descriptor. */
static bool follow_links(char target[PATH_MAX], const char *path)
{
    enum { MAX_LINKS = 40 };
    if (!path_beside(target, "", path))
        return false;
    for (int links = 0; links < MAX_LINKS; links++) {
        char link[PATH_MAX], next[PATH_MAX];
        ssize_t length = readlink(target, link, sizeof link - 1);
        if (length < 0 || descriptor_named(target) >= 0)
            return true;
        link[length] = '\0';
        if (!path_beside(next, target, link))
            return false;
        memcpy(target, next, strlen(next) + 1);
    }
    errno = ELOOP;
    return false;
}

/* ---- Opening ---- */

/* Creates the new file under a temporary name, or gives one to the nameless file. */
static bool take_temporary_name(output_file *output)
{
    char name[sizeof output->temporary], nameless[64];
    snprintf(nameless, sizeof nameless, "/proc/self/fd/%d", output->fd);
    /* A leftover on another machine's disk must not pass for this file. */
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    for (unsigned attempt = output->is_shared ? (unsigned)now.tv_nsec : 0;; attempt++) {
        snprintf(name, sizeof name, ".dim0-%ld-%u.tmp", (long)getpid(), attempt);
        if (output->fd >= 0) {
            if (linkat(AT_FDCWD, nameless, output->folder, name, AT_SYMLINK_FOLLOW) == 0)
                break;
        } else {
            output->fd = d0io_open_at(output->folder, name, O_RDWR | O_CREAT | O_EXCL, 0666);
            if (output->fd >= 0)
                break;
        }
        if (errno != EEXIST)
            return false;
    }
    memcpy(output->temporary, name, strlen(name) + 1);
    return true;
}

/* A nameless file, where the system has them, leaves nothing behind if the process is killed. */
static bool create_temporary(output_file *output)
{
    char folder[PATH_MAX];
    if (!path_beside(folder, output->target, "."))
        return false;
    output->folder = d0io_open_at(AT_FDCWD, folder, O_PATH | O_DIRECTORY, 0);
    if (output->folder < 0)
        return false;
#ifdef O_TMPFILE
    if (access("/proc/self/fd", F_OK) == 0)
        output->fd = d0io_open_at(output->folder, ".", O_RDWR | O_TMPFILE, 0666);
#endif
    return output->fd >= 0 || take_temporary_name(output);
}

/* As far as the file system and the user's rights allow. */
static void inherit_permissions(int fd, const struct stat *old)
{
    if (fchown(fd, old->st_uid, old->st_gid) != 0)
        (void)!fchown(fd, (uid_t)-1, old->st_gid);
    (void)fchmod(fd, old->st_mode & 0777);
}

static bool open_target(output_file *output)
{
    int inherited = descriptor_named(output->target);
    struct stat old;
    if (inherited >= 0)
        output->fd = fcntl(inherited, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    else if (stat(output->path, &old) != 0)
        return errno == ENOENT && output->path[0] && create_temporary(output);
    else if (!S_ISREG(old.st_mode))
        output->fd = d0io_open_at(AT_FDCWD, output->path, O_WRONLY, 0);
    else if (access(output->target, W_OK) == 0 && create_temporary(output))
        inherit_permissions(output->fd, &old);
    return output->fd >= 0;
}

static d0_status create_output(output_file **output, const char *path)
{
    *output = malloc(sizeof **output);
    if (!*output)
        return FAIL_MEMORY(path);
    **output = (output_file){.path = path, .fd = -1, .folder = -1, .spool = -1};
    return D0_OK;
}

d0_status d0io_output_open(output_file **output, const char *path)
{
    TRY(create_output(output, path));
    if (follow_links((*output)->target, path) && open_target(*output))
        return D0_OK;
    d0_status status = FAIL_SYSTEM(path, "write it");
    d0io_output_free(output);
    return status;
}

d0_status d0io_output_publish(char *name, size_t room, output_file *output)
{
    output->is_shared = output->folder >= 0;
    if (output->is_shared && !output->temporary[0] && !take_temporary_name(output))
        return FAIL_SYSTEM(output->path, "write it");
    snprintf(name, room, "%s", output->temporary);
    return D0_OK;
}

d0_status d0io_output_attach(output_file **output, const char *path, const char *name)
{
    char draft[PATH_MAX];
    TRY(create_output(output, path));
    (*output)->is_shared = true;
    if (follow_links((*output)->target, path) && path_beside(draft, (*output)->target, name))
        (*output)->fd = d0io_open_at(AT_FDCWD, draft, O_RDWR, 0);
    return (*output)->fd >= 0 ? D0_OK : FAIL_SYSTEM(path, "find what rank 0 has begun");
}

/* ---- Writing ---- */

static bool is_in_place(const output_file *output)
{
    return output->folder < 0;
}

d0_status d0io_output_allow_seeking(int *fd, output_file *output, int64_t size)
{
    if (is_in_place(output) && !output->is_shared)
        TRY(d0io_scratch_open(&output->spool, size, output->path));
    output->spool_size = size;
    *fd = output->spool >= 0 ? output->spool : output->fd;
    return D0_OK;
}

/* Without a lock, NFS may send whole pages, and so undo a neighbour's bytes. A file system that has
 * no locks does without. */
static d0_status write_shared(const output_file *output, const void *data, size_t bytes,
                              int64_t offset)
{
    struct flock lock = {
        .l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = offset, .l_len = (off_t)bytes};
    const bool is_locked = bytes > 0 && fcntl(output->fd, F_SETLKW, &lock) == 0;
    const d0_status status = d0io_write_at(output->fd, data, bytes, offset, output->path);
    lock.l_type = F_UNLCK;
    if (is_locked)
        (void)fcntl(output->fd, F_SETLK, &lock);
    return status;
}

d0_status d0io_output_write(output_file *output, const void *data, size_t bytes, int64_t offset)
{
    if (output->is_shared)
        return write_shared(output, data, bytes, offset);
    if (output->spool >= 0)
        return d0io_scratch_write(output->spool, data, bytes, offset, output->path);
    return d0io_write_at(output->fd, data, bytes, is_in_place(output) ? AT_CURRENT_OFFSET : offset,
                         output->path);
}

/* ---- Finishing ---- */

static d0_status drain_spool(output_file *output)
{
    char *buffer = malloc(MIB);
    d0_status status = buffer ? D0_OK : FAIL_MEMORY(output->path);
    for (int64_t done = 0; !status && done < output->spool_size; done += MIB) {
        size_t bytes = (size_t)smaller(MIB, output->spool_size - done);
        status = d0io_read_at(output->spool, buffer, bytes, done, output->path);
        if (!status)
            status = d0io_write_at(output->fd, buffer, bytes, AT_CURRENT_OFFSET, output->path);
    }
    free(buffer);
    return status;
}

/* A network file system may report a full disk only when the file is closed. */
static bool close_and_rename(output_file *output)
{
    if (!is_in_place(output) && !output->temporary[0] && !take_temporary_name(output))
        return false;
    int fd = output->fd;
    output->fd = -1;
    if (close(fd) != 0)
        return false;
    const char *slash = strrchr(output->target, '/');
    if (!is_in_place(output) && renameat(output->folder, output->temporary, output->folder,
                                         slash ? slash + 1 : output->target) != 0)
        return false;
    output->temporary[0] = '\0';
    return true;
}

d0_status d0io_output_commit(output_file *output, bool sync)
{
    if (output->spool >= 0)
        TRY(drain_spool(output));
    if (sync)
        TRY(d0io_sync(output->fd, output->path));
    int folder = -1;
    if (sync && !is_in_place(output)) {
        folder = d0io_open_at(output->folder, ".", O_RDONLY, 0);
        if (folder < 0)
            return FAIL_SYSTEM(output->path, "open its directory to sync it");
    }
    d0_status status = close_and_rename(output) ? D0_OK : FAIL_SYSTEM(output->path, "write it");
    if (folder >= 0) {
        if (!status)
            status = d0io_sync(folder, output->path);
        close(folder);
    }
    return status;
}

void d0io_output_free(output_file **output)
{
    output_file *freed = *output;
    if (!freed)
        return;
    if (freed->temporary[0])
        unlinkat(freed->folder, freed->temporary, 0);
    const int descriptors[] = {freed->fd, freed->spool, freed->folder};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    free(freed);
    *output = NULL;
}
