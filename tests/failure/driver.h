/* Lasting faults of a driver, where the layer's are single. The test program defines some of
 * OpenCL's functions, and so stands between dim0 and the loader. */
#ifndef TESTS_FAILURE_DRIVER_H
#define TESTS_FAILURE_DRIVER_H

#include "failure.h"

/* From now on, that device of the machine gives `code`; CL_SUCCESS ends that. */
void refuse_contexts(int device, cl_int code);
void refuse_enqueues(int device, cl_int code);
void refuse_buffers(int device, cl_int code);
void refuse_builds(int device, cl_int code);

/* Ends them all. A checked fixture. */
void mend_driver(void);

/* A single fault, for beside one of the layer's. */
void refuse_next_flush(void);

/* The driver holds on to the next buffer that is made over host memory, until the second call. */
void keep_next_host_buffer(void);
void drop_kept_buffer(void);

#endif
