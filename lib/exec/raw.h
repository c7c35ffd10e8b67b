/* Raw kernels. A launch of one is a launch of a host function that enqueues it. */
#ifndef D0I_EXEC_RAW_H
#define D0I_EXEC_RAW_H

#include "device/raw_call.h"
#include "kernel/binding.h"

d0_status d0i_raw_launch(d0_kernel *kernel, d0_args args);

/* The rest is for its own files. */

/* What a parameter of the kernel gets. */
typedef struct raw_slot {
    role role;
    d0_type type;
    char name[LONGEST_NAME + 1];
    int64_t length; /* an array's elements, a row's if it is cut; a factor; or bytes */
    bool by_row;
    void *bytes; /* a copy of d0_bytes */
} raw_slot;

/* The host function's context. */
typedef struct raw_plan {
    d0_kernel *kernel;
    program *const *programs;
    d0_shape items, group; /* the latter has rank 0 if any will do */
    int row_axis;
    int64_t rows_a_unit; /* of `items` on that axis */
    size_t count;
    raw_slot slots[];
} raw_plan;

/* In raw_checks.c: the slots and the grid against each device's kernel. Settles the group. */
d0_status d0i_raw_check(raw_plan *self, int64_t rows);

/* In raw_piece.c. */
d0_status d0i_raw_run_piece(void *context, const d0_piece *shown);

/* Whether an integer of the type holds count * factor. */
bool d0i_raw_fits(d0_type type, int64_t count, int64_t factor);

#endif
