/* Finding an expression's type, by asking a device's compiler. */
#ifndef D0I_KERNEL_PROBE_H
#define D0I_KERNEL_PROBE_H

#include "kernel/binding.h"

/* For an expression kernel's binding, before its result is added. */
d0_status d0i_probe_type(d0_type *type, binding *self);

#endif
