/* Directories, through descriptors. */
#ifndef D0IO_ZARR_FOLDER_H
#define D0IO_ZARR_FOLDER_H

#include "common.h"

/* Of groups within groups; stated in docs/zarr.md. */
enum { MAX_GROUP_DEPTH = 32 };

/* `is_folder` is false for a link to one. */
typedef d0_status (*entry_fn)(void *context, int folder, const char *entry, bool is_folder);

/* Visits what the directory `path` in `parent` holds, up to the first failure. */
d0_status d0io_zarr_each_entry(int parent, const char *path, entry_fn visit, void *context,
                               const char *name);

bool d0io_zarr_exists(int folder, const char *path);

/* Makes the directories that lead to the file `path`. */
d0_status d0io_zarr_make_parents(int folder, const char *path, const char *name);

/* Syncs the directory and those below it, but not their files. */
d0_status d0io_zarr_sync_folders(int parent, const char *path, const char *name);

/* Follows no link, and takes each array's metadata before its chunks, so that what a kill leaves is
 * no array. True if `entry` is gone. It leaves this thread's error message alone. */
bool d0io_zarr_remove(int folder, const char *entry);

#endif
