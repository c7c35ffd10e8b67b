#include "watch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static bool is_later(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? a.tv_sec > b.tv_sec : a.tv_nsec > b.tv_nsec;
}

struct timespec d0io_zarr_dividing_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
#ifdef CLOCK_REALTIME_COARSE
    enum { NAP_NANOSECONDS = 500 * 1000, MOST_NAPS = 50 };
    struct timespec stamp;
    for (int nap = 0; nap < MOST_NAPS; nap++) {
        if (clock_gettime(CLOCK_REALTIME_COARSE, &stamp) != 0 || is_later(stamp, now))
            break;
        nanosleep(&(struct timespec){.tv_nsec = NAP_NANOSECONDS}, NULL);
    }
#endif
    return now;
}

static d0_status changed(const char *name)
{
    return FAIL(D0_ERR_IO, "%s: the store was changed, replaced or deleted while it was open",
                name);
}

d0_status d0io_zarr_check_unchanged(const watch *array, const char *name)
{
    struct stat now;
    if (fstatat(array->folder, array->metadata_path, &now, 0) != 0)
        return errno == ENOENT ? changed(name) : FAIL_SYSTEM(name, "read its metadata");
    /* The time too, because a new file may get the number of a deleted one. */
    const struct stat *then = &array->metadata;
    const bool same = now.st_ino == then->st_ino && now.st_mtim.tv_sec == then->st_mtim.tv_sec &&
                      now.st_mtim.tv_nsec == then->st_mtim.tv_nsec;
    return same ? D0_OK : changed(name);
}

/* A deletion may take the chunks before the metadata, but it stamps the directory that it takes
 * them from. Both stamps must be new: a rename moves one, and an archive may set the other. */
d0_status d0io_zarr_check_never_written(const watch *array, const char *path, const char *name)
{
    char nearest[PATH_MAX];
    snprintf(nearest, sizeof nearest, "./%s", path);
    struct stat found;
    while (fstatat(array->folder, nearest, &found, AT_SYMLINK_NOFOLLOW) != 0) {
        char *slash = strrchr(nearest, '/');
        if (errno != ENOENT)
            return FAIL_SYSTEM(name, "open it");
        if (!slash)
            return changed(name);
        *slash = '\0';
    }
    if (S_ISLNK(found.st_mode) && fstatat(array->folder, nearest, &found, 0) != 0)
        return FAIL(D0_ERR_IO, "%s: the link %s leads nowhere", name, nearest + strlen("./"));
    if (is_later(found.st_mtim, array->opened) && is_later(found.st_ctim, array->opened))
        return changed(name);
    return D0_OK;
}
