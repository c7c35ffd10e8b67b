#include "chunks.h"

#include <stdio.h>

d0_status d0io_zarr_chunk_path(char path[PATH_MAX], const chunk_set *set, const int64_t *origin,
                               workspace *space)
{
    char key[MAX_CHUNK_KEY_BYTES];
    d0io_zarr_chunk_key(key, &set->layout, origin);
    snprintf(space->name, sizeof space->name, "%s: chunk %s", set->name, key);
    /* With room for "./" before it. */
    if (snprintf(path, PATH_MAX, "%s%s", set->prefix, key) >= PATH_MAX - 2)
        return FAIL(D0_ERR_IO, "%s: its path is too long", space->name);
    return D0_OK;
}

int64_t d0io_zarr_place_in_rows(strides *steps, const layout *array, const chunk_part *part,
                                int64_t first_row)
{
    const d0_shape *shape = &array->shape;
    *steps = d0io_strides(shape->rank, shape->dims, NULL, d0_type_size(array->element.type));
    int64_t offset = (part->first_row - first_row) * steps->of[0];
    for (int axis = 1; axis < shape->rank; axis++)
        offset += part->origin[axis] * steps->of[axis];
    return offset;
}
