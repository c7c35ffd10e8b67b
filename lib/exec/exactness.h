/* Whether a launch's bits can depend on which device does which rows. */
#ifndef D0I_EXEC_EXACTNESS_H
#define D0I_EXEC_EXACTNESS_H

#include "exec/launch.h"

bool d0i_is_same_for_any_split(const launch *self);

#endif
