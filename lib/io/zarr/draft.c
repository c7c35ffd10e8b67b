#include "draft.h"

#include "descriptor.h"
#include "folder.h"
#include "replaceable.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>
#include <zlib.h>

#define HIDDEN_PREFIX ".dim0-"
#define LOCK "lock"
#define NEW "new"
#define SCRATCH "scratch"
#define OLD "old"
#define ABANDONED "abandoned"

enum { TAG_LENGTH = 8, HOST_TAG_AT = sizeof HIDDEN_PREFIX - 1 };
enum {
    NAME_TAG_AT = HOST_TAG_AT + TAG_LENGTH + 1,
    HIDDEN_LENGTH = NAME_TAG_AT + 2 * TAG_LENGTH + 1
};

static int open_folder(int parent, const char *entry)
{
    return d0io_open_at(parent, entry, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
}

static int make_folder(int parent, const char *entry, mode_t mode)
{
    return mkdirat(parent, entry, mode) == 0 ? open_folder(parent, entry) : -1;
}

static void close_if_open(int *fd)
{
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

/* ---- The destination ---- */

/* Moves `parent` to the directory of `path`, which starts there and is cut up. */
static d0_status step_to(draft *opened, char *path)
{
    for (size_t length = strlen(path); length > 1 && path[length - 1] == '/'; length--)
        path[length - 1] = '\0';
    char *slash = strrchr(path, '/');
    free(opened->entry);
    opened->entry = strdup(slash ? slash + 1 : path);
    if (!opened->entry)
        return FAIL_MEMORY(opened->name);
    if (!opened->entry[0] || !strcmp(opened->entry, ".") || !strcmp(opened->entry, ".."))
        return FAIL(D0_ERR_ARGUMENT, "%s: the path of a store must end in its name", opened->name);
    if (slash)
        slash[1] = '\0';
    const int parent = d0io_open_at(opened->parent >= 0 ? opened->parent : AT_FDCWD,
                                    slash ? path : ".", O_RDONLY | O_DIRECTORY, 0);
    if (parent < 0)
        return FAIL_SYSTEM(opened->name, "write it");
    close_if_open(&opened->parent);
    opened->parent = parent;
    return D0_OK;
}

/* A link stays, and what it leads to is replaced, or made. */
static d0_status find_destination(draft *opened)
{
    enum { MOST_LINKS = 40 };
    char path[PATH_MAX];
    ssize_t length = snprintf(path, sizeof path, "%s", opened->name);
    for (int links = 0; links < MOST_LINKS && length < PATH_MAX; links++) {
        path[length] = '\0';
        TRY(step_to(opened, path));
        length = readlinkat(opened->parent, opened->entry, path, sizeof path);
        if (length < 0)
            return D0_OK;
    }
    errno = length < PATH_MAX ? ELOOP : ENAMETOOLONG;
    return FAIL_SYSTEM(opened->name, "write it");
}

/* ---- Clearing away ---- */

static d0_status put_back(void *parent, int folder, const char *entry, bool is_folder)
{
    (void)is_folder;
    const bool superseded = d0io_zarr_exists(*(int *)parent, entry);
    return superseded || renameat(folder, entry, *(int *)parent, entry) == 0 ? D0_OK : D0_ERR_IO;
}

/* The caller holds the lock. What cannot be removed stays, with the lock's file, for another try.
 */
static void clear_hidden(int parent, int hidden, const char *name)
{
    const bool between_renames = d0io_zarr_exists(hidden, NEW) && d0io_zarr_exists(hidden, OLD);
    if (between_renames && d0io_zarr_each_entry(hidden, OLD, put_back, &parent, name))
        return;
    /* Were the writer alive after all, it could now no longer commit what is left. */
    if (renameat(hidden, NEW, hidden, ABANDONED) != 0 && d0io_zarr_exists(hidden, NEW) &&
        !d0io_zarr_remove(hidden, NEW))
        return;
    if (d0io_zarr_remove(hidden, ABANDONED) && d0io_zarr_remove(hidden, OLD) &&
        d0io_zarr_remove(hidden, SCRATCH))
        unlinkat(hidden, LOCK, 0);
}

/* Locks may not reach across hosts, so of another host's only those for this destination count. */
static bool may_be_leftover(const draft *opened, const char *entry)
{
    const char *own = opened->hidden_entry;
    return strlen(entry) == HIDDEN_LENGTH && !memcmp(entry, own, HOST_TAG_AT) &&
           (!memcmp(entry + HOST_TAG_AT, own + HOST_TAG_AT, TAG_LENGTH) ||
            !memcmp(entry + NAME_TAG_AT, own + NAME_TAG_AT, TAG_LENGTH));
}

static d0_status clear_if_leftover(void *context, int parent, const char *entry, bool is_folder)
{
    const draft *opened = context;
    int hidden = is_folder && may_be_leftover(opened, entry) ? open_folder(parent, entry) : -1;
    struct stat status;
    if (hidden >= 0 && fstat(hidden, &status) == 0 && status.st_uid == geteuid()) {
        int lock = d0io_open_at(hidden, LOCK, O_RDWR | O_NOFOLLOW, 0);
        if (lock >= 0 && flock(lock, LOCK_EX | LOCK_NB) == 0)
            clear_hidden(parent, hidden, opened->name);
        close_if_open(&lock);
        unlinkat(parent, entry, AT_REMOVEDIR);
    }
    close_if_open(&hidden);
    return D0_OK;
}

/* ---- Opening ---- */

static unsigned tag_of(const void *data, size_t bytes)
{
    return (unsigned)crc32(0, data, (uInt)bytes);
}

static void name_hidden(draft *opened)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    const int64_t unique[] = {now.tv_sec, now.tv_nsec, getpid()};
    snprintf(opened->hidden_entry, sizeof opened->hidden_entry, HIDDEN_PREFIX "%08x-%08x-%08x",
             tag_of(host, strlen(host)), tag_of(opened->entry, strlen(opened->entry)),
             tag_of(unique, sizeof unique));
}

/* Until the lock is held, another writer may take the directory for a leftover. */
static bool claim_hidden(draft *opened)
{
    name_hidden(opened);
    opened->hidden = make_folder(opened->parent, opened->hidden_entry, 0700);
    if (opened->hidden < 0)
        return false;
    opened->lock = d0io_open_at(opened->hidden, LOCK, O_RDWR | O_CREAT | O_EXCL, 0600);
    if (opened->lock < 0)
        return false;
    /* Where there are no locks, nobody clears anything away. */
    const bool contested = flock(opened->lock, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    const bool claimed = !contested && d0io_zarr_exists(opened->hidden, LOCK);
    errno = ENOENT;
    return claimed;
}

static d0_status start_draft(draft *opened, const char *path)
{
    *opened =
        (draft){.name = path, .store = -1, .scratch = -1, .parent = -1, .hidden = -1, .lock = -1};
    return find_destination(opened);
}

d0_status d0io_zarr_draft_open(draft *opened, const char *path)
{
    enum { MOST_ATTEMPTS = 100 };
    TRY(start_draft(opened, path));
    name_hidden(opened);
    TRY(d0io_zarr_each_entry(opened->parent, ".", clear_if_leftover, opened, path));
    struct stat old;
    TRY(d0io_zarr_check_replaceable(&old, opened->parent, opened->entry, path));
    if (S_ISREG(old.st_mode) && path[strlen(path) - 1] == '/')
        return FAIL(D0_ERR_IO, "%s: cannot write it: it is a file, not a directory", path);

    for (int attempt = 1; !claim_hidden(opened); attempt++) {
        if (attempt == MOST_ATTEMPTS || (errno != ENOENT && errno != EEXIST))
            return FAIL_SYSTEM(path, "write it");
        close_if_open(&opened->lock);
        close_if_open(&opened->hidden);
    }
    opened->store = make_folder(opened->hidden, NEW, 0777);
    if (opened->store >= 0)
        opened->scratch = make_folder(opened->hidden, SCRATCH, 0700);
    return opened->scratch >= 0 ? D0_OK : FAIL_SYSTEM(path, "write it");
}

d0_status d0io_zarr_draft_attach(draft *opened, const char *path, const char *hidden_entry)
{
    TRY(start_draft(opened, path));
    int hidden = open_folder(opened->parent, hidden_entry);
    if (hidden >= 0)
        opened->store = open_folder(hidden, NEW);
    if (opened->store >= 0)
        opened->scratch = open_folder(hidden, SCRATCH);
    const d0_status status =
        opened->scratch >= 0 ? D0_OK : FAIL_SYSTEM(path, "find what rank 0 has begun");
    close_if_open(&hidden);
    return status;
}

/* ---- Committing ---- */

/* If the second fails, or a kill comes before it, clear_hidden puts the old store back. */
static bool swap_by_renames(const draft *finished)
{
    if (mkdirat(finished->hidden, OLD, 0700) != 0 && errno != EEXIST)
        return false;
    int old = open_folder(finished->hidden, OLD);
    const char *entry = finished->entry;
    const bool swapped = old >= 0 && renameat(finished->parent, entry, old, entry) == 0 &&
                         renameat(finished->hidden, NEW, finished->parent, entry) == 0;
    const int cause = errno;
    if (swapped)
        renameat(old, entry, finished->hidden, NEW);
    close_if_open(&old);
    errno = cause;
    return swapped;
}

static bool swap(const draft *finished)
{
#ifdef RENAME_EXCHANGE
    if (renameat2(finished->hidden, NEW, finished->parent, finished->entry, RENAME_EXCHANGE) == 0)
        return true;
    if (errno != EINVAL && errno != ENOSYS && errno != EOPNOTSUPP && errno != EPERM)
        return false;
#endif
    return swap_by_renames(finished);
}

static d0_status put_in_place(bool *replaced, const draft *finished)
{
    struct stat old;
    TRY(d0io_zarr_check_replaceable(&old, finished->parent, finished->entry, finished->name));
    if (old.st_mode == 0) {
        if (renameat(finished->hidden, NEW, finished->parent, finished->entry) == 0)
            return D0_OK;
        if (errno != ENOTEMPTY && errno != EEXIST)
            return FAIL_SYSTEM(finished->name, "put it in place");
        /* Another writer has just finished. */
        TRY(d0io_zarr_check_replaceable(&old, finished->parent, finished->entry, finished->name));
    }
    if (S_ISDIR(old.st_mode))
        fchmod(finished->store, old.st_mode & 07777);
    *replaced = true;
    return swap(finished) ? D0_OK : FAIL_SYSTEM(finished->name, "put it in place");
}

d0_status d0io_zarr_draft_commit(draft *finished, bool sync)
{
    bool replaced = false;
    TRY(put_in_place(&replaced, finished));
    d0_status status = sync ? d0io_sync(finished->parent, finished->name) : D0_OK;
    if (status && replaced)
        swap(finished);
    else if (status)
        renameat(finished->parent, finished->entry, finished->hidden, NEW);
    return status;
}

void d0io_zarr_draft_close(draft *closed)
{
    close_if_open(&closed->store);
    close_if_open(&closed->scratch);
    if (closed->hidden >= 0) {
        clear_hidden(closed->parent, closed->hidden, closed->name);
        close_if_open(&closed->lock);
        unlinkat(closed->parent, closed->hidden_entry, AT_REMOVEDIR);
    }
    close_if_open(&closed->hidden);
    close_if_open(&closed->parent);
    free(closed->entry);
    closed->entry = NULL;
}
