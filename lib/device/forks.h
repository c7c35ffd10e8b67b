/* Refuses the child of a fork, which has neither the drivers' threads nor dim0's, and would wait
 * for them for ever. */
#ifndef D0I_DEVICE_FORKS_H
#define D0I_DEVICE_FORKS_H

#include "base/error.h"

/* Before a first OpenCL call. It fails in such a child; elsewhere, later children will fail. */
d0_status d0i_claim_drivers(void);

/* Both are about a fork that followed a claim. */
bool d0i_is_forked(void);
d0_status d0i_check_not_forked(void);

#endif
