#include "base/sized.h"

#include "base/error.h"

#include <string.h>

enum { LARGEST_PLAUSIBLE_SIZE = 4096 };

static d0_status read_size(size_t *size, const void *theirs, const char *type_name)
{
    memcpy(size, theirs, sizeof *size);
    if (*size < sizeof *size || *size > LARGEST_PLAUSIBLE_SIZE || *size % sizeof(int) != 0)
        return FAIL(D0_ERR_ARGUMENT, "the size field of this %s is %zu: start it with D0_INIT(%s)",
                    type_name, *size, type_name);
    return D0_OK;
}

d0_status d0i_sized_read(void *ours, size_t our_size, const void *theirs, const char *type_name)
{
    size_t size = 0;
    TRY(read_size(&size, theirs, type_name));
    for (size_t i = our_size; i < size; i++)
        if (((const char *)theirs)[i])
            return FAIL(D0_ERR_ARGUMENT,
                        "this %s has size %zu and sets fields that dim0 %s does not know",
                        type_name, size, d0_version());
    memset(ours, 0, our_size);
    memcpy(ours, theirs, size < our_size ? size : our_size);
    return D0_OK;
}

d0_status d0i_sized_write(void *theirs, const void *ours, size_t our_size, const char *type_name)
{
    size_t size = 0;
    TRY(read_size(&size, theirs, type_name));
    memset(theirs, 0, size);
    memcpy(theirs, ours, size < our_size ? size : our_size);
    memcpy(theirs, &size, sizeof size);
    return D0_OK;
}
