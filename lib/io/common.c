#include "common.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void d0io_set_system_error(const char *name, const char *action)
{
    d0_error_set(D0_ERR_IO, "%s: cannot %s: %s", name, action, strerror(errno));
}

d0_status d0io_error_prefix(d0_status status, const char *name)
{
    return d0_error_set(status, "%s: %s", name, d0_error_message());
}

char *d0io_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : text;
}

char *d0io_member_name(const char *path, const char *key)
{
    return *key ? d0io_format("%s, member \"%s\"", path, key) : strdup(path);
}

d0_status d0io_struct_size(size_t *size, const void *theirs, const char *type_name)
{
    memcpy(size, theirs, sizeof *size);
    if (*size < sizeof *size || *size > 4 * KIB || *size % sizeof(int) != 0)
        return FAIL(D0_ERR_ARGUMENT, "the size field of this %s is %zu: start it with D0_INIT(%s)",
                    type_name, *size, type_name);
    return D0_OK;
}

d0_status d0io_read_options(void *ours, size_t our_size, const void *theirs, const char *type_name)
{
    memset(ours, 0, our_size);
    if (!theirs)
        return D0_OK;
    size_t size = 0;
    TRY(d0io_struct_size(&size, theirs, type_name));
    for (size_t i = our_size; i < size; i++)
        if (((const char *)theirs)[i])
            return FAIL(D0_ERR_ARGUMENT, "this %s sets fields that dim0 %s does not know",
                        type_name, d0_version());
    memcpy(ours, theirs, size < our_size ? size : our_size);
    return D0_OK;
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
