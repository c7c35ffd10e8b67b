/* An input is a zarr.json, a .zarray or a .zattrs. */
#include "zarr/document.h"
#include "zarr/metadata.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* What the rest of the library relies on. */
static void check_layout(const layout *array)
{
    int64_t last[D0_MAX_RANK] = {0};
    for (int axis = 0; axis < array->shape.rank; axis++) {
        last[axis] = larger(0, array->shape.dims[axis] - 1);
        for (int depth = 0; depth < array->shard_levels; depth++)
            if (array->levels[depth].extent[axis] % array->levels[depth + 1].extent[axis])
                abort();
    }
    const int64_t elements = d0io_zarr_level_elements(array, array->shard_levels);
    if (elements < 1 || elements > MAX_CHUNK_BYTES || d0io_zarr_grain(array, 3) < 0)
        abort();
    char text[MAX_CHUNK_KEY_BYTES];
    d0io_zarr_chunk_key(text, array, last);
    if (strlen(text) == sizeof text - 1)
        abort();
    d0io_zarr_describe(text, sizeof text, array);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    json_t *metadata = NULL;
    if (d0io_zarr_parse_document(&metadata, (const char *)data, size, "input"))
        return 0;
    for (int format = D0_FORMAT_ZARR2; format <= D0_FORMAT_ZARR3; format++) {
        layout array;
        if (!d0io_zarr_parse_array(&array, metadata, (d0_format)format, "input"))
            check_layout(&array);
    }
    const json_t *attributes = json_object_get(metadata, "attributes");
    if (attributes)
        free(d0io_zarr_attribute_text(attributes));
    json_decref(metadata);
    return 0;
}
