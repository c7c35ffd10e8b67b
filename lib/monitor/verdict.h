/* The likeliest limit on a runtime's speed, from its figures. */
#ifndef D0I_MONITOR_VERDICT_H
#define D0I_MONITOR_VERDICT_H

#include "monitor/monitor.h"

/* Sets the limit and its sentence. `sharers` are two devices with work that run on the same cores,
 * or NULL. A device that `is_spare` is not expected to have work. */
void d0i_judge(figures *self, const int *sharers, const bool *is_spare);

#endif
