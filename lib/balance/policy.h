/* Whether a runtime balances its launches, and the split that it has come to. */
#ifndef D0I_BALANCE_POLICY_H
#define D0I_BALANCE_POLICY_H

#include "balance/scales.h"
#include "base/error.h"

/* Two devices that only take time from each other: one opened twice, or CPU devices that together
 * claim more cores than there are. `is_idle`, by device, leaves some out; it may be NULL. */
bool d0i_find_sharers(int pair[2], const d0_runtime *runtime, const bool *is_idle);

/* Once the runtime has its devices. `settings` are resolved. */
d0_status d0i_policy_start(d0_runtime *runtime, const d0_options *settings, bool has_weights);

/* Under plan_lock, when the caller has set weights. */
void d0i_policy_take_weights(d0_runtime *runtime);

/* Rows have moved to where the scales want them, or with NULL back home. */
void d0i_policy_report(d0_runtime *runtime, const scales *weighed);

/* Fills in each device's share. False if no rows have moved, and those are by the weights. */
bool d0i_policy_shares(double *shares, d0_runtime *runtime);

#endif
