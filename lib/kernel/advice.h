/* What a compiler's log leaves unsaid about common mistakes. */
#ifndef D0I_KERNEL_ADVICE_H
#define D0I_KERNEL_ADVICE_H

#include "kernel/binding.h"

/* Returns `status`, and adds to the message of a compile error. */
d0_status d0i_add_advice(const binding *self, d0_status status);

#endif
