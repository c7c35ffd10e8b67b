#include "folder.h"

#include "descriptor.h"
#include "document.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static DIR *open_listing(int parent, const char *path, int flags)
{
    const int fd = d0io_open_at(parent, path, O_RDONLY | O_DIRECTORY | flags, 0);
    DIR *listing = fd >= 0 ? fdopendir(fd) : NULL;
    if (fd >= 0 && !listing)
        close(fd);
    return listing;
}

/* At the end, errno tells of a failure. */
static const struct dirent *next_entry(DIR *listing)
{
    const struct dirent *entry = NULL;
    do {
        errno = 0;
        entry = readdir(listing);
    } while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0));
    return entry;
}

static bool is_folder(DIR *listing, const struct dirent *entry)
{
    struct stat status;
    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(dirfd(listing), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode);
}

d0_status d0io_zarr_each_entry(int parent, const char *path, entry_fn visit, void *context,
                               const char *name)
{
    DIR *listing = open_listing(parent, path, 0);
    if (!listing)
        return FAIL_SYSTEM(name, "list a directory");
    d0_status status = D0_OK;
    for (const struct dirent *entry = NULL; !status && (entry = next_entry(listing));)
        status = visit(context, dirfd(listing), entry->d_name, is_folder(listing, entry));
    if (!status && errno)
        status = FAIL_SYSTEM(name, "list a directory");
    closedir(listing);
    return status;
}

bool d0io_zarr_exists(int folder, const char *path)
{
    struct stat status;
    return fstatat(folder, path, &status, AT_SYMLINK_NOFOLLOW) == 0 ||
           (errno != ENOENT && errno != ENOTDIR);
}

d0_status d0io_zarr_make_parents(int folder, const char *path, const char *name)
{
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%s", path);
    char *slash = strrchr(parent, '/');
    if (!slash)
        return D0_OK;
    *slash = '\0';
    if (mkdirat(folder, parent, 0777) == 0 || errno == EEXIST)
        return D0_OK;
    if (errno == ENOENT) {
        TRY(d0io_zarr_make_parents(folder, parent, name));
        if (mkdirat(folder, parent, 0777) == 0 || errno == EEXIST)
            return D0_OK;
    }
    return FAIL_SYSTEM(name, "make a directory for it");
}

static d0_status sync_if_folder(void *name, int folder, const char *entry, bool is_folder)
{
    return is_folder ? d0io_zarr_sync_folders(folder, entry, name) : D0_OK;
}

d0_status d0io_zarr_sync_folders(int parent, const char *path, const char *name)
{
    TRY(d0io_zarr_each_entry(parent, path, sync_if_folder, (void *)name, name));
    const int fd = d0io_open_at(parent, path, O_RDONLY | O_DIRECTORY, 0);
    if (fd < 0)
        return FAIL_SYSTEM(name, "sync it to disk");
    d0_status status = d0io_sync(fd, name);
    close(fd);
    return status;
}

static bool unlink_file(int folder, const char *entry)
{
    return unlinkat(folder, entry, 0) == 0 || errno == ENOENT;
}

static bool remove_within(int folder, const char *entry, int levels)
{
    DIR *listing = levels ? open_listing(folder, entry, O_NOFOLLOW) : NULL;
    if (!listing)
        return unlink_file(folder, entry);
    const int fd = dirfd(listing);
    bool emptied = unlink_file(fd, V3_NODE) && unlink_file(fd, V2_ARRAY);
    for (const struct dirent *inner = NULL; emptied && (inner = next_entry(listing));)
        emptied = is_folder(listing, inner) ? remove_within(fd, inner->d_name, levels - 1)
                                            : unlink_file(fd, inner->d_name);
    closedir(listing);
    return emptied && unlinkat(folder, entry, AT_REMOVEDIR) == 0;
}

bool d0io_zarr_remove(int folder, const char *entry)
{
    return remove_within(folder, entry, 2 * MAX_GROUP_DEPTH);
}
