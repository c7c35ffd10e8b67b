/* What a new store may take the place of. */
#ifndef D0IO_ZARR_REPLACEABLE_H
#define D0IO_ZARR_REPLACEABLE_H

#include "common.h"

#include <sys/stat.h>

/* Accepts nothing at all, for which old->st_mode is 0; a regular file; or the directory of a Zarr
 * array that holds nothing but its metadata and chunks. */
d0_status d0io_zarr_check_replaceable(struct stat *old, int folder, const char *entry,
                                      const char *name);

#endif
