/* Structs that start with their own size, so that programs and library may differ in age. It needs
 * the installed headers alone, so lib/addon shares it. */
#ifndef D0I_BASE_SIZED_H
#define D0I_BASE_SIZED_H

#include "checks.h"

#include <string.h>

/* Refuses a size that D0_INIT cannot have set. */
static inline d0_status size_of_struct(size_t *size, const void *theirs, const char *type_name)
{
    const size_t largest_plausible = 4096;
    memcpy(size, theirs, sizeof *size);
    if (*size < sizeof *size || *size > largest_plausible || *size % sizeof(int) != 0)
        return FAIL(D0_ERR_ARGUMENT, "the size field of this %s is %zu: start it with D0_INIT(%s)",
                    type_name, *size, type_name);
    return D0_OK;
}

/* Fields that the caller's struct lacks become 0, as all do if it is NULL. Set fields that ours
 * lacks are refused. */
static inline d0_status read_sized(void *ours, size_t our_size, const void *theirs,
                                   const char *type_name)
{
    size_t size = 0;
    memset(ours, 0, our_size);
    if (!theirs)
        return D0_OK;
    TRY(size_of_struct(&size, theirs, type_name));
    for (size_t i = our_size; i < size; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Branch): their size covers it */
        if (((const char *)theirs)[i])
            return FAIL(D0_ERR_ARGUMENT,
                        "this %s has size %zu and sets fields that dim0 %s does not know",
                        type_name, size, d0_version());
    memcpy(ours, theirs, size < our_size ? size : our_size);
    return D0_OK;
}

/* Fills as much as the caller's struct holds, and zeroes what ours lacks. */
static inline d0_status write_sized(void *theirs, const void *ours, size_t our_size,
                                    const char *type_name)
{
    size_t size = 0;
    TRY(size_of_struct(&size, theirs, type_name));
    memset(theirs, 0, size);
    memcpy(theirs, ours, size < our_size ? size : our_size);
    memcpy(theirs, &size, sizeof size);
    return D0_OK;
}

#endif
