/* What a runtime's devices have done, and what held them back. It needs D0_KEEP_STATS, or
 * DIM0_STATS=1. The figures cover ended work, that of tasks included; wait first to have all. */
#ifndef DIM0_STATS_H
#define DIM0_STATS_H

#include <dim0/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Start it with D0_INIT(d0_device_stats); the library fills in the rest. */
typedef struct d0_device_stats {
    size_t size;
    int64_t rows;    /* of all split launches, so a row counts once for each */
    int64_t kernels; /* as the driver sees them */
    double kernel_seconds, transfer_seconds, compile_seconds;
    double busy_share; /* kernel_seconds over the runtime's working_seconds */
    uint64_t bytes_to_device, bytes_from_device;
} d0_device_stats;

/* What held the devices back. docs/profiling.md has the sign of each, and its cure. */
typedef enum d0_limit {
    D0_LIMIT_NONE = 0, /* the kernels themselves, or there has been no work */
    D0_LIMIT_COMPILING = 1,
    D0_LIMIT_SHARED_CORES = 2,
    D0_LIMIT_TRANSFERS = 3, /* sources, sinks and exchanges between ranks count too */
    D0_LIMIT_SLOW_DEVICE = 4,
    D0_LIMIT_SMALL_STEPS = 5,
    D0_LIMIT_IDLE = 6, /* the program gives the devices nothing to do */
} d0_limit;

/* Start it with D0_INIT(d0_stats); the library fills in the rest. */
typedef struct d0_stats {
    size_t size;
    double seconds;          /* from the start of the first work to the end of the last */
    double working_seconds;  /* without those in which there was only compiling */
    double overlap;          /* how many devices ran kernels, on average, while any did */
    double hidden_transfers; /* the share of their time in which their device ran kernels */
    d0_limit limit;          /* the likeliest */
    char sentence[256];      /* which says so */
} d0_stats;

/* This rank's figures since the open, or the last reset. `device` counts from 0 in the runtime. */
D0_API d0_status d0_runtime_stats(d0_stats *stats, d0_runtime *runtime);
D0_API d0_status d0_runtime_device_stats(d0_device_stats *stats, d0_runtime *runtime, int device);

/* Starts the figures afresh, such as after warming up. A trace goes on. */
D0_API d0_status d0_runtime_reset_stats(d0_runtime *runtime);

#ifdef __cplusplus
}
#endif

#endif
