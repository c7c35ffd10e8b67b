/* Programs from a kernel's code and its binding. */
#ifndef D0I_KERNEL_GENERATE_H
#define D0I_KERNEL_GENERATE_H

#include "kernel/driver.h"

/* Compiles what is missing. */
d0_status d0i_binding_programs(program *const **by_device, const binding *self);

/* All that the code depends on; no extent and no scalar's value is among it. */
void d0i_write_key(text *key, const binding *self, char purpose);

/* The names that an element's code sees, from D0_PARAMETERS, d0_flat, d0_at and perhaps d0_in. */
void d0i_write_element_scope(text *code, const binding *self, bool loaded_ahead);

/* The geometry's sizes, and base.cl. */
void d0i_write_prelude(text *code, const device *target);

/* The user's own lines, numbered from 1 under `file_name` in the driver's log. */
void d0i_quote_code(text *code, const char *file_name, const char *lines);

/* Goes before the user's code, outside any function, so that no compiler reorders its sums. */
void d0i_keep_order(text *code, const mentions *used);

#endif
