/* Ranks end a run together, or one would wait for the exchanges of a step that another never
 * queued. So they go in legs of some steps, and after each they agree on how to go on. */
#ifndef D0I_LOOP_ACCORD_H
#define D0I_LOOP_ACCORD_H

#include "device/runtime.h"

typedef struct stance {
    int64_t leg; /* the steps until the next agreement */
    bool stops, calls_back;
} stance;

int64_t d0i_next_leg(int64_t last_leg, double seconds_a_step);

/* Collective. The shortest leg holds, and whatever any rank wishes. `status` is as for
 * d0_runtime_agree. */
d0_status d0i_agree(stance *own, d0_runtime *runtime, d0_status status);

#endif
