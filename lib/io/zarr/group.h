/* Finding the arrays in a group and the groups below it. */
#ifndef D0IO_ZARR_GROUP_H
#define D0IO_ZARR_GROUP_H

#include "reader.h"

/* Adds them as members, sorted by key. Directories without metadata are passed over. */
d0_status d0io_zarr_add_arrays(int64_t *count, container *file, int folder);

#endif
