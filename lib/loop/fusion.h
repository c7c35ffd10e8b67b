/* A step's kernels as one program, cl/cpu/fused.cl, which runs many steps in one launch. A CPU's
 * driver takes longer to start a kernel than a small one takes to run. A GPU has no safe way for
 * work-groups to wait for each other, and starts kernels while others run. */
#ifndef D0I_LOOP_FUSION_H
#define D0I_LOOP_FUSION_H

#include "device/replay.h"

typedef struct fused_part {
    program *code;
    int entry;
    char *text; /* the program, with a function that calls the entry */
} fused_part;

/* What the latest step that could be fused needs. */
typedef struct fusion {
    device *where; /* NULL if there has been none */
    VECTOR(fused_part) parts;
    size_t buffer_slots;
    int64_t commands, most_groups;
    program *code;
    bool has_looked, has_failed; /* in the caches; to build */
} fusion;

/* Under plan_lock. Whether there is a program for this step; if not, it is the one wanted next. */
bool d0i_fusion_fits(fusion *self, const capture *planned, device_flag until);

/* Outside plan_lock. Gets the program if that is worth its time, given that of an unfused step. */
void d0i_fusion_prepare(fusion *self, d0_fusion wish, double step_seconds, int64_t steps_left);

/* After a replay. */
void d0i_fusion_note(const fusion *self, int gear, double seconds);

/* UNFUSED without a program. */
int d0i_fusion_highest_gear(const fusion *self);

/* Under plan_lock, for a step that fits: gives the script its `before` and `after`. */
d0_status d0i_fusion_write(script *target, const fusion *self, d0_event *call,
                           const capture *planned, device_flag until, int64_t steps, int gear);

void d0i_fusion_destroy(fusion *self);

/* For both its files. So many stay within the parameters that any device allows. */
enum { MOST_FUSED_BUFFERS = 112 };

typedef struct buffer_table {
    memory *blocks[MOST_FUSED_BUFFERS];
    size_t count;
} buffer_table;

/* False if there are too many. */
bool d0i_list_buffers(buffer_table *table, const capture *planned, device_flag until);

/* The count if there is none. */
size_t d0i_find_part(const fusion *self, const command *order);

#endif
