/* An entry is a file named by its key's hash: a header, the key, then the data. Drivers crash on
 * damaged binaries, so the data carries a checksum. */
#include "device/disk_cache.h"

#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SUFFIX ".d0cache"

enum { LARGEST_CACHE_BYTES = 256 << 20 };

typedef struct header {
    uint64_t key_bytes, data_bytes, checksum;
} header;

static char *entry_path(const d0_runtime *runtime, const char *key, const char *ending)
{
    text path = {0};
    d0i_text_format(&path, "%s/%016" PRIx64 SUFFIX "%s", runtime->cache_directory,
                    d0i_hash(key, strlen(key)), ending);
    return d0i_text_finish(&path);
}

static void *read_entry(int file, const char *key, size_t *bytes)
{
    const size_t key_bytes = strlen(key);
    struct stat facts;
    header head;
    if (fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode) ||
        read(file, &head, sizeof head) != sizeof head || head.key_bytes != key_bytes ||
        head.data_bytes > LARGEST_CACHE_BYTES ||
        sizeof head + key_bytes + head.data_bytes != (uint64_t)facts.st_size)
        return NULL;
    const size_t rest = key_bytes + head.data_bytes;
    char *contents = malloc(rest);
    if (!contents || read(file, contents, rest) != (ssize_t)rest ||
        memcmp(contents, key, key_bytes) != 0 ||
        d0i_hash(contents + key_bytes, head.data_bytes) != head.checksum) {
        free(contents);
        return NULL;
    }
    *bytes = head.data_bytes;
    return memmove(contents, contents + key_bytes, *bytes);
}

void *d0i_disk_cache_load(d0_runtime *runtime, const char *key, size_t *bytes)
{
    char *path = entry_path(runtime, key, "");
    int file = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    free(path);
    if (file < 0)
        return NULL;
    void *data = read_entry(file, key, bytes);
    /* The time of change is that of the last use, which trimming goes by. */
    if (data)
        (void)futimens(file, NULL);
    close(file);
    return data;
}

static void make_parents(char *path)
{
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        (void)mkdir(path, 0700);
        *slash = '/';
    }
}

static bool write_entry(char *draft, const char *path, const char *key, const void *data,
                        size_t bytes)
{
    const header head = {strlen(key), bytes, d0i_hash(data, bytes)};
    make_parents(draft);
    int file = mkostemp(draft, O_CLOEXEC);
    if (file < 0)
        return false;
    errno = ENOSPC; /* what a short write means */
    bool whole = write(file, &head, sizeof head) == sizeof head &&
                 write(file, key, head.key_bytes) == (ssize_t)head.key_bytes &&
                 write(file, data, bytes) == (ssize_t)bytes;
    whole &= close(file) == 0;
    if (whole && rename(draft, path) == 0)
        return true;
    int cause = errno;
    unlink(draft);
    errno = cause;
    return false;
}

/* Adds up the entries, and removes those last used before `cutoff`. Returns the bytes that were
 * there, and the mean time of their last use. */
static int64_t sweep(DIR *folder, time_t cutoff, double *mean_time)
{
    int64_t total = 0;
    double weighted = 0;
    rewinddir(folder);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        struct stat facts;
        if (!strstr(entry->d_name, SUFFIX) ||
            fstatat(dirfd(folder), entry->d_name, &facts, AT_SYMLINK_NOFOLLOW) != 0)
            continue;
        total += facts.st_size;
        weighted += (double)facts.st_size * (double)facts.st_mtime;
        if (facts.st_mtime < cutoff)
            (void)unlinkat(dirfd(folder), entry->d_name, 0);
    }
    *mean_time = total > 0 ? weighted / (double)total : 0;
    return total;
}

/* A full cache loses its older part. */
static void trim(const char *directory)
{
    double mean_time = 0;
    DIR *folder = opendir(directory);
    if (!folder)
        return;
    if (sweep(folder, 0, &mean_time) > LARGEST_CACHE_BYTES)
        sweep(folder, (time_t)mean_time + 1, &mean_time);
    closedir(folder);
}

void d0i_disk_cache_store(d0_runtime *runtime, const char *key, const void *data, size_t bytes)
{
    char *path = entry_path(runtime, key, "");
    char *draft = entry_path(runtime, key, ".XXXXXX");
    if (path && draft && write_entry(draft, path, key, data, bytes))
        trim(runtime->cache_directory);
    else if (!atomic_exchange(&runtime->warned_about_cache, true))
        d0i_warn(runtime->notifier,
                 "cannot write to the kernel cache %s (%s), so each run compiles",
                 runtime->cache_directory, strerror(errno));
    free(path);
    free(draft);
}
