/* Decoded rows, kept for readers that advance by less than the chunks' bands. */
#ifndef D0IO_ZARR_ROW_CACHE_H
#define D0IO_ZARR_ROW_CACHE_H

#include "chunks.h"

enum { MAX_CACHE_BYTES = 256 * MIB, MAX_POSITIONS = 32 };

/* Where one reader, such as a device, has got to. */
typedef struct position {
    const chunk_set *set;
    int64_t next_row;
    uint64_t last_request;
    row_range held;
    buffer rows;
} position;

/* For all arrays of a store, and one caller at a time. It starts as zeros. */
typedef struct row_cache {
    position positions[MAX_POSITIONS];
    uint64_t requests;
} row_cache;

d0_status d0io_zarr_read_cached(row_cache *cache, crew *workers, const chunk_set *set,
                                row_range range, void *data);

void d0io_zarr_cache_free(row_cache *cache);

#endif
