/* Launches that are one call to the user: all are checked and compiled before any is queued or
 * recorded, and they have one event. */
#ifndef D0I_EXEC_GROUP_H
#define D0I_EXEC_GROUP_H

#include "exec/launch.h"

typedef struct launch_group {
    d0_runtime *runtime;
    VECTOR(struct member *) members;
} launch_group;

/* `prototype` has a host function, if there is no kernel. The arguments are copied, but not their
 * names and arrays. */
d0_status d0i_group_add(launch_group *self, launch prototype, d0_kernel *kernel, d0_args args);

/* `signal` may be NULL. */
d0_status d0i_group_run(launch_group *self, d0_event **signal);

void d0i_group_destroy(launch_group *self);

#endif
