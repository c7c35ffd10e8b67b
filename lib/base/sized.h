/* Structs that start with their own size, so that programs and library may differ in age. */
#ifndef D0I_BASE_SIZED_H
#define D0I_BASE_SIZED_H

#include <dim0/base.h>

/* Fields that the caller's struct lacks become 0. Set fields that ours lacks are refused. */
d0_status d0i_sized_read(void *ours, size_t our_size, const void *theirs, const char *type_name);

/* Fills as much as the caller's struct holds, and zeroes what ours lacks. */
d0_status d0i_sized_write(void *theirs, const void *ours, size_t our_size, const char *type_name);

#endif
