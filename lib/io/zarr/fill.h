/* An array's fill value. */
#ifndef D0IO_ZARR_FILL_H
#define D0IO_ZARR_FILL_H

#include "element.h"
#include "json.h"

/* Gives one loaded element, from any spelling of either version. An absent value is zero. */
d0_status d0io_zarr_parse_fill(void *loaded, const json_t *value, element stored, const char *name);

#endif
