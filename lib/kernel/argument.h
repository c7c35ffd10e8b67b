/* What a d0_arg holds. */
#ifndef D0I_KERNEL_ARGUMENT_H
#define D0I_KERNEL_ARGUMENT_H

#include "base/error.h"

typedef enum role {
    ROLE_NONE,
    /* Named. Arrays first. */
    ROLE_IN,
    ROLE_OUT,
    ROLE_INOUT,
    ROLE_SHARED,
    ROLE_TABLE,
    ROLE_REDUCED,
    ROLE_SCALAR,
    ROLE_SCRATCH,
    /* Settings of the launch. */
    ROLE_DOMAIN,
    ROLE_SEED,
    ROLE_RESULT_TYPE,
    ROLE_INTO,
    ROLE_SIGNAL,
    ROLE_GRAIN,
    ROLE_WHEN,
    ROLE_ONLY_ROW,
    ROLE_COUNT,
    /* For raw kernels, which never reach a binding. Parameters first. */
    ROLE_PIECE_ROWS,
    ROLE_PIECE_FIRST_ROW,
    ROLE_STEP_NUMBER,
    ROLE_BYTES,
    ROLE_LOCAL,
    ROLE_WORK_ITEMS,
    ROLE_WORK_GROUP,
} role;

static inline bool is_for_raw_kernels(role given)
{
    return given >= ROLE_PIECE_ROWS && given <= ROLE_WORK_GROUP;
}

static inline bool is_output(role given)
{
    return given == ROLE_OUT || given == ROLE_INOUT || given == ROLE_REDUCED;
}

typedef struct seeding {
    uint64_t seed;
    uint32_t stream;
    int64_t step;
} seeding;

typedef struct argument {
    role role;
    d0_type type;
    const char *name;
    d0_array *array;
    union {
        struct {
            uint64_t bits;
            bool given;
        } scalar;
        struct {
            d0_op op;
            d0_axis axis;
        } reduced;
        int64_t length;
        d0_shape domain;
        struct {
            const void *data;
            size_t count;
        } bytes;
        struct {
            d0_shape items;
            int row_axis;
        } work;
        seeding seed;
        d0_event **signal;
    };
} argument;

d0_arg d0i_argument_seal(argument given);
argument d0i_argument_open(const d0_arg *sealed);

/* So that the caller finds no event after a call that fails. */
void d0i_arguments_clear_signal(d0_args args);

#endif
