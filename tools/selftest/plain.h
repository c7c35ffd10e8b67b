/* A device through plain OpenCL: what dim0 does not tell of it, and its own speed. */
#ifndef TOOLS_SELFTEST_PLAIN_H
#define TOOLS_SELFTEST_PLAIN_H

#include "check.h"

cl_device_id plain_device(d0_runtime *runtime, int device);
cl_device_fp_config plain_float_traits(cl_device_id device);

typedef enum plain_work {
    PLAIN_COPY,
    PLAIN_UPLOAD, /* from pinned memory, and likewise down */
    PLAIN_DOWNLOAD,
    PLAIN_LAUNCH, /* of an empty kernel */
    PLAIN_LAUNCH_AND_READ,
} plain_work;

/* The seconds that the work takes once on a new queue of the first device. If memory is short it is
 * 0, with a remark; any other error fails the check. */
double plain_seconds(d0_runtime *runtime, plain_work work, size_t bytes);

#endif
