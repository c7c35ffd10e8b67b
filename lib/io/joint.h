/* One output that the ranks of a runtime write together. Rank 0 makes it and puts it in place; the
 * others attach to it, and write their own rows. */
#ifndef D0IO_JOINT_H
#define D0IO_JOINT_H

#include "writer.h"

/* Starts as zeros, which stand for a lone writer. */
typedef struct joint {
    d0_runtime *runtime;
    d0_status apart; /* why some rank cannot reach the output, which rank 0 then writes alone */
    char *apart_message;
    bool is_idle; /* this rank's format has been released, and is not to be called */
} joint;

/* For each member, before it is added. The first is collective, and ends a lone writer's state. */
d0_status d0io_joint_admit(joint *self, const format_writer *format, destination *output,
                           d0_runtime *runtime, bool is_split);

/* Collective, once this rank has written its rows with that `status`. */
d0_status d0io_joint_check_written(const joint *self, const destination *output, d0_status status);

void d0io_joint_destroy(joint *self);

#endif
