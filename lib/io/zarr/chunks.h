/* Rows from and to the chunk files of one array. */
#ifndef D0IO_ZARR_CHUNKS_H
#define D0IO_ZARR_CHUNKS_H

#include "box.h"
#include "crew.h"
#include "watch.h"

typedef struct chunk_set {
    layout layout;
    int folder;
    const char *prefix; /* of each chunk's path in the folder */
    const char *name;
    const watch *watch; /* if NULL, no chunk may be missing */
} chunk_set;

/* Also sets the workspace's name. */
d0_status d0io_zarr_chunk_path(char path[PATH_MAX], const chunk_set *set, const int64_t *origin,
                               workspace *space);

/* Where a part starts among rows that start at `first_row`, and their strides. */
int64_t d0io_zarr_place_in_rows(strides *steps, const layout *array, const chunk_part *part,
                                int64_t first_row);

/* ---- Reading ---- */

/* `target` is the place of the part's first element. */
d0_status d0io_zarr_read_part(char *target, const strides *steps, const chunk_set *set,
                              const chunk_part *part, workspace *space);

/* Decodes every chunk that the rows touch, and keeps none. */
d0_status d0io_zarr_read_rows(crew *workers, const chunk_set *set, row_range range, void *data);

/* ---- Writing, to row-major chunks without shards ---- */

/* Any rows of a raw set, and whole bands of a compressed one. */
d0_status d0io_zarr_write_rows(crew *workers, const chunk_set *set, row_range range,
                               const void *data);

/* Takes whole bands out of one set, and puts them in another of the same chunks. */
d0_status d0io_zarr_move_bands(crew *workers, const chunk_set *target, const chunk_set *source,
                               const row_range *bands, int count);

/* Fails if a chunk of these rows has no file. With `sync`, waits until they are on disk. */
d0_status d0io_zarr_check_complete(crew *workers, const chunk_set *set, row_range range, bool sync);

#endif
