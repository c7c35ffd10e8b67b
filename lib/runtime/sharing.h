/* Sharing out jobs of unequal cost. */
#ifndef D0I_RUNTIME_SHARING_H
#define D0I_RUNTIME_SHARING_H

#include "base/error.h"

/* Gives each job, the costliest first, to the taker that would then end soonest. `costs` may be
 * NULL, for equal ones. Some speed is above 0. */
d0_status d0i_share_out(int *taker_of, const double *costs, int64_t jobs, const double *speeds,
                        int takers);

#endif
