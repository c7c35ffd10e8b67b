/* The rows of one array that a rank writes. A band of chunks belongs to the rank that has its first
 * row. Another rank's rows of that band are its *edge*: they wait in a scratch file, from which the
 * band's rank takes them once all have written. A lone writer has no edge. */
#ifndef D0IO_ZARR_EDGES_H
#define D0IO_ZARR_EDGES_H

#include "array_write.h"

/* `own` are all this rank's rows, and hold `range`. */
d0_status d0io_zarr_put_own_rows(array_writer *array, row_range own, row_range range,
                                 const void *data);
d0_status d0io_zarr_get_own_rows(array_writer *array, row_range own, row_range range, void *data);

/* Once every rank's rows have come: leaves this rank's chunks in their place. */
d0_status d0io_zarr_finish_own_bands(array_writer *array, row_range own, bool sync);

#endif
