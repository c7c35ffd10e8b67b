/* The chunks that some rows touch, shared out among threads that each keep their own memory. */
#ifndef D0IO_ZARR_CREW_H
#define D0IO_ZARR_CREW_H

#include "codecs.h"
#include "pool.h"

#include <limits.h>

/* Bytes of an open file, or of memory if `memory` is set. */
typedef struct span {
    int fd;
    const char *memory;
    int64_t offset, bytes;
} span;

/* The file, or the shard within it, that a thread last read at one level. */
typedef struct visited {
    int64_t origin[D0_MAX_RANK];
    bool missing;
    span contents;
    buffer index, decoded;
} visited;

typedef struct workspace {
    coder tools;
    buffer encoded, values, recoded;
    char name[PATH_MAX]; /* of the file at hand */

    const void *visited_array;
    int visited_levels; /* so many of `trail` are valid */
    visited trail[MAX_LEVELS];
    bool has_file;
    int file;
} workspace;

/* For one caller at a time. It starts as zeros, with a pool. */
typedef struct crew {
    pool *pool;
    workspace *spaces[MAX_POOL_WIDTH];
} crew;

/* What lies in one chunk of the rows at hand. */
typedef struct chunk_part {
    int64_t origin[D0_MAX_RANK]; /* the chunk's first element */
    int64_t first_row;           /* in the array; along other axes the part starts at the origin */
    d0_shape box;
} chunk_part;

typedef d0_status (*part_fn)(void *context, const chunk_part *part, workspace *space);

typedef struct row_range {
    int64_t first, rows;
} row_range;

static inline int64_t end_of(row_range range)
{
    return range.first + range.rows;
}

static inline row_range rest_of(row_range range, int64_t rows_done)
{
    return (row_range){range.first + rows_done, range.rows - rows_done};
}

/* Calls `work` for each chunk that each range touches; none may be empty. Chunks of one shard
 * follow each other. */
d0_status d0io_zarr_each_part(crew *workers, const layout *array, const row_range *ranges,
                              int range_count, part_fn work, void *context);

/* Closes its file, and forgets where it was. */
void d0io_zarr_leave_file(workspace *space);

void d0io_zarr_crew_free(crew *workers);

#endif
