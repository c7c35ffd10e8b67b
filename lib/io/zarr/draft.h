/* A store that is built out of sight, beside its destination, and then takes its place.
 *
 * The hidden directory .dim0-HOST-NAME-RANDOM holds:
 *   lock      locked for as long as the writer lives
 *   new/      the store; after the exchange, the one that it replaced
 *   scratch/  the writer's own files
 *   old/NAME  the replaced store, for a moment, on a file system that cannot exchange */
#ifndef D0IO_ZARR_DRAFT_H
#define D0IO_ZARR_DRAFT_H

#include "common.h"

typedef struct draft {
    const char *name;
    int store, scratch; /* empty directories to fill */

    int parent, hidden, lock;
    char *entry; /* the destination in `parent`, with links followed */
    char hidden_entry[48];
} draft;

/* Also clears away what killed writers left beside it. Close it even if this fails. */
d0_status d0io_zarr_draft_open(draft *opened, const char *path);

/* Another rank's draft, by its hidden entry, to fill but not to commit. Close it likewise. */
d0_status d0io_zarr_draft_attach(draft *opened, const char *path, const char *hidden_entry);

/* With `sync`, the store's contents must be on disk already. */
d0_status d0io_zarr_draft_commit(draft *finished, bool sync);

void d0io_zarr_draft_close(draft *closed);

#endif
