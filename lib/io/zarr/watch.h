/* Telling a chunk that was never written from one that went while the store was open. */
#ifndef D0IO_ZARR_WATCH_H
#define D0IO_ZARR_WATCH_H

#include "common.h"

#include <sys/stat.h>
#include <time.h>

typedef struct watch {
    int folder; /* the store's; paths start there */
    struct timespec opened;
    const char *metadata_path; /* the array's */
    struct stat metadata;
} watch;

/* A time that the stamps of all earlier changes to files reach at most, and those of all later ones
 * exceed. It waits for a tick of the clock that they are taken from: a few milliseconds. */
struct timespec d0io_zarr_dividing_time(void);

/* Fails if the array's metadata has been replaced or deleted. */
d0_status d0io_zarr_check_unchanged(const watch *array, const char *name);

/* For a path that could not be opened for ENOENT: fails unless it was missing from the start. */
d0_status d0io_zarr_check_never_written(const watch *array, const char *path, const char *name);

#endif
