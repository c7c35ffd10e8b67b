#include "common.h"

#include <errno.h>
#include <string.h>

void d0io_set_system_error(const char *name, const char *action)
{
    d0_error_set(D0_ERR_IO, "%s: cannot %s: %s", name, action, strerror(errno));
}

char *d0io_member_name(const char *path, const char *key)
{
    return *key ? d0a_format("%s, member \"%s\"", path, key) : strdup(path);
}

d0_status d0io_shape_bytes(int64_t *bytes, d0_shape shape, size_t element_bytes, const char *name)
{
    int64_t product = (int64_t)element_bytes;
    bool empty = false;
    for (int axis = 0; axis < shape.rank; axis++) {
        int64_t extent = shape.dims[axis];
        if (extent < 0)
            return FAIL(D0_ERR_FORMAT, "%s: its shape has a negative extent", name);
        if (extent == 0)
            empty = true;
        else if (product > PTRDIFF_MAX / 2 / extent) /* half, so that offsets can be added */
            return FAIL(D0_ERR_FORMAT, "%s: the size of its shape overflows", name);
        else
            product *= extent;
    }
    *bytes = empty ? 0 : product;
    return D0_OK;
}

d0_status d0io_shape_append(d0_shape *shape, int64_t extent, const char *name)
{
    if (shape->rank == D0_MAX_RANK)
        return FAIL(D0_ERR_FORMAT, "%s: it has more than %d dimensions; reshape it", name,
                    D0_MAX_RANK);
    shape->dims[shape->rank++] = extent;
    return D0_OK;
}
