/* Which loops go around the user's code on a device, and their sizes. */
#ifndef D0I_KERNEL_DRIVER_H
#define D0I_KERNEL_DRIVER_H

#include "kernel/binding.h"

typedef enum driver {
    DRIVER_MAP,
    DRIVER_SHORT_ROWS,
    DRIVER_LONG_ROWS,
    DRIVER_SEARCH,
    DRIVER_COLUMNS,
    DRIVER_ROWS,
    DRIVER_SMALL_TEAMS,
} driver;

driver d0i_choose_driver(const binding *self, const device *target);

/* Its file of cl/. */
const char *d0i_driver_source(driver chosen, const device *target);

int d0i_group_size(const binding *self, const device *target);

/* In the GPU shape, a work-item has the inputs of 2^level elements on their way at once. */
int d0i_ahead_level(const binding *self);

#endif
