/* A runtime's figures, for the caller. */
#ifndef D0I_RUNTIME_STATS_H
#define D0I_RUNTIME_STATS_H

#include "device/runtime.h"

/* On standard error. */
void d0i_stats_print(d0_runtime *runtime);

#endif
