/* Stopping a replay on its device: cl/latch.cl halts the kernels that are queued behind it. */
#ifndef D0I_LOOP_LATCH_H
#define D0I_LOOP_LATCH_H

#include "device/replay.h"

/* Outside plan_lock. */
d0_status d0i_latch_programs(program *const **by_device, d0_runtime *runtime);

/* Under plan_lock. The script's step is plain, and on the flag's device. */
d0_status d0i_latch_add(script *target, d0_event *call, program *code, device_flag until);

#endif
