/* The groups that an output's path lies in. */
#ifndef D0IO_ZARR_SURROUNDINGS_H
#define D0IO_ZARR_SURROUNDINGS_H

#include "common.h"

/* The version of the group that would hold `path`; else version 3 if an array is there now; else
 * D0_NO_FORMAT. */
d0_format d0io_zarr_format_at(const char *path);

/* Fails if a new store in `folder` would be at odds with the groups around it. */
d0_status d0io_zarr_check_surroundings(int folder, d0_format format, const char *name);

#endif
