/* The parameters that a binding gives its kernel. One walk declares them and passes them, so the
 * two cannot disagree. */
#ifndef D0I_KERNEL_PARAMETERS_H
#define D0I_KERNEL_PARAMETERS_H

#include "kernel/binding.h"

/* Defines D0_PARAMETERS, D0_ARGUMENTS and as many D0_ZEROS. Fails if the device cannot take so
 * many. */
d0_status d0i_parameters_declare(text *code, const binding *self, const device *target);

/* `places` has one for each argument: of `first_row` for an array that is cut, and of
 * `first_reduced_row` for a row form's reduced values. The task must already use their blocks. */
void d0i_parameters_pass(task *work, const binding *self, const location *places, int64_t first_row,
                         int64_t first_reduced_row);

#endif
