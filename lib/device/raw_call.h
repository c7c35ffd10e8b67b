/* Enqueueing an application's own kernel. */
#ifndef D0I_DEVICE_RAW_CALL_H
#define D0I_DEVICE_RAW_CALL_H

#include "device/raw_signature.h"

typedef struct raw_value {
    parameter_kind kind;
    size_t bytes;
    uint64_t bits;    /* of a value */
    const void *data; /* of a longer one */
    cl_mem buffer;
    size_t offset;    /* in bytes, as the kernel cannot be told */
    size_t alignment; /* that the kernel counts on */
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
