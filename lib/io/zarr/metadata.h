/* From an array's metadata to its layout, and back. */
#ifndef D0IO_ZARR_METADATA_H
#define D0IO_ZARR_METADATA_H

#include "json.h"
#include "layout.h"

/* `format` tells .zarray from zarr.json. A layout that is accepted is within every limit. */
d0_status d0io_zarr_parse_array(layout *array, const json_t *metadata, d0_format format,
                                const char *name);

/* For what dim0 writes: row-major chunks, raw or zstd, filled with zeros. NULL without memory. */
json_t *d0io_zarr_array_metadata(const layout *array, d0_format format, int zstd_level);

#endif
