/* An application's own kernel: what its parameters are, and enqueueing it. */
#ifndef D0I_DEVICE_RAW_CALL_H
#define D0I_DEVICE_RAW_CALL_H

#include "device/program.h"

typedef enum parameter_kind {
    PARAMETER_UNKNOWN, /* the driver does not say */
    PARAMETER_VALUE,
    PARAMETER_BUFFER,
    PARAMETER_LOCAL,
} parameter_kind;

typedef struct raw_parameter {
    parameter_kind kind;
    bool is_read_only;
    char type[64], name[64]; /* the type is without a pointer's star */
} raw_parameter;

typedef struct raw_signature {
    size_t required_group[3]; /* zeros if it has none */
    size_t largest_group;
    size_t count;
    raw_parameter parameters[];
} raw_signature;

/* For the caller to free. Call it before any lane has the program. */
d0_status d0i_raw_signature(raw_signature **found, const program *code, const device *where);

typedef struct raw_value {
    parameter_kind kind;
    size_t bytes;
    uint64_t bits; /* of a value */
    cl_mem buffer;
    size_t offset; /* in bytes, as the kernel cannot be told */
    bool is_read, is_written;
    cl_mem stand_in; /* NULL */
} raw_value;

typedef struct raw_grid {
    int rank;
    size_t items[3], group[3];
} raw_grid;

/* From a host function. */
d0_status d0i_raw_enqueue(const program *code, const device *where, cl_command_queue queue,
                          raw_value *values, size_t count, const raw_grid *grid);

#endif
