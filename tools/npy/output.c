#include "output.h"

#include <dim0/extend.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* The functions here that return bool leave the cause of a failure in errno. */

struct output_file {
    int fd;
    bool in_place;
    char target[PATH_MAX];    /* `path` after following links */
    char temporary[PATH_MAX]; /* "" while the new file has no name */
    char path[];
};

static d0_status unwritable(const char *path)
{
    return d0_error_set(D0_ERR_IO, "%s: cannot write it: %s", path, strerror(errno));
}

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
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++) {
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

/* Creates the new file under a temporary name, or gives one to the nameless file. */
static bool take_temporary_name(output_file *output)
{
    char name[64], path[PATH_MAX], nameless[64];
    (void)snprintf(nameless, sizeof nameless, "/proc/self/fd/%d", output->fd);
    for (unsigned attempt = 0;; attempt++) {
        (void)snprintf(name, sizeof name, ".dim0-%ld-%u.tmp", (long)getpid(), attempt);
        if (!path_beside(path, output->target, name))
            return false;
        if (output->fd >= 0) {
            if (linkat(AT_FDCWD, nameless, AT_FDCWD, path, AT_SYMLINK_FOLLOW) == 0)
                break;
        } else {
            output->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
            if (output->fd >= 0)
                break;
        }
        if (errno != EEXIST)
            return false;
    }
    memcpy(output->temporary, path, strlen(path) + 1);
    return true;
}

/* A nameless file, where the system has them, leaves nothing behind if the process is killed. */
static bool create_temporary(output_file *output)
{
#ifdef O_TMPFILE
    char folder[PATH_MAX];
    if (path_beside(folder, output->target, ".") && access("/proc/self/fd", F_OK) == 0)
        output->fd = open(folder, O_WRONLY | O_TMPFILE | O_CLOEXEC, 0666);
#endif
    return output->fd >= 0 || take_temporary_name(output);
}

static bool open_target(output_file *output)
{
    int inherited = descriptor_named(output->target);
    struct stat old;
    if (inherited >= 0)
        output->fd = fcntl(inherited, F_DUPFD_CLOEXEC, 0);
    else if (stat(output->path, &old) != 0)
        return errno == ENOENT && output->path[0] && create_temporary(output);
    else if (!S_ISREG(old.st_mode))
        output->fd = open(output->path, O_WRONLY | O_CLOEXEC);
    else if (access(output->target, W_OK) != 0 || !create_temporary(output))
        return false;
    else {
        (void)fchmod(output->fd, old.st_mode & 0777); /* some file systems have no modes */
        return true;
    }
    output->in_place = true;
    return output->fd >= 0;
}

/* With standard error closed, the file could get its number, and messages among its values. */
static bool avoid_standard_streams(output_file *output)
{
    if (output->fd > STDERR_FILENO)
        return true;
    int standard = output->fd;
    output->fd = fcntl(standard, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(standard);
    return output->fd >= 0;
}

d0_status output_open(output_file **output, const char *path)
{
    *output = calloc(1, sizeof **output + strlen(path) + 1);
    if (!*output)
        return unwritable(path);
    (*output)->fd = -1;
    memcpy((*output)->path, path, strlen(path) + 1);
    if (follow_links((*output)->target, path) && open_target(*output) &&
        avoid_standard_streams(*output))
        return D0_OK;
    d0_status status = unwritable(path);
    output_discard(output);
    return status;
}

d0_status output_write(output_file *output, const void *data, size_t bytes)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t written = write(output->fd, (const char *)data + done, bytes - done);
        if (written < 0 && errno != EINTR)
            return unwritable(output->path);
        if (written > 0)
            done += (size_t)written;
    }
    return D0_OK;
}

static bool finish(output_file *output)
{
    if (!output->in_place && !output->temporary[0] && !take_temporary_name(output))
        return false;
    int fd = output->fd;
    output->fd = -1;
    if (close(fd) != 0 || (!output->in_place && rename(output->temporary, output->target) != 0))
        return false;
    output->temporary[0] = '\0';
    return true;
}

d0_status output_commit(output_file **output)
{
    d0_status status = finish(*output) ? D0_OK : unwritable((*output)->path);
    output_discard(output);
    return status;
}

void output_discard(output_file **output)
{
    if (!*output)
        return;
    if ((*output)->fd >= 0)
        close((*output)->fd);
    if ((*output)->temporary[0])
        unlink((*output)->temporary);
    free(*output);
    *output = NULL;
}
