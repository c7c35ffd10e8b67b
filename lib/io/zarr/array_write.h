/* One array being written: its chunks' shape, and the way from any ranges of rows to whole chunks.
 *
 * Raw chunks take any rows as they come. The rows of a compressed band that comes in parts wait in
 * raw files until it is whole, so that memory does not depend on the order of the rows. */
#ifndef D0IO_ZARR_ARRAY_WRITE_H
#define D0IO_ZARR_ARRAY_WRITE_H

#include "chunks.h"

typedef struct array_writer {
    chunk_set chunks, waiting; /* the caller gives each its folder, prefix and name */
    crew *workers;
    int64_t grain;

    int64_t *band_states; /* UNWRITTEN, COMPRESSED, or how many rows have come to `waiting` */
    row_range ready[2 * MAX_POOL_WIDTH]; /* whole bands that wait for more, to keep threads busy */
    int ready_count;

    bool in_order; /* then a grain's rows gather in memory instead */
    row_range gathered;
    buffer gathered_rows;
} array_writer;

/* Fills in a writer that is zeros but for `workers`, `in_order` and its sets' places. */
d0_status d0io_zarr_plan_array(array_writer *array, d0_type type, d0_shape shape,
                               const d0_save_options *options);

d0_status d0io_zarr_put_rows(array_writer *array, row_range range, const void *data);
d0_status d0io_zarr_get_rows(array_writer *array, row_range range, void *data);

/* Once every row of these bands has come: leaves their chunks in their place. They have bytes. */
d0_status d0io_zarr_finish_bands(array_writer *array, row_range bands, bool sync);

void d0io_zarr_array_writer_free(array_writer *array);

#endif
