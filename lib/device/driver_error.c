#include "device/driver_error.h"

#include <stdio.h>

#define NAMED(code) [-(code)] = #code

driver_code d0i_driver_code(cl_int code)
{
    static const char *const names[] = {
        NAMED(CL_DEVICE_NOT_FOUND),
        NAMED(CL_DEVICE_NOT_AVAILABLE),
        NAMED(CL_COMPILER_NOT_AVAILABLE),
        NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
        NAMED(CL_OUT_OF_RESOURCES),
        NAMED(CL_OUT_OF_HOST_MEMORY),
        NAMED(CL_BUILD_PROGRAM_FAILURE),
        NAMED(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST),
        NAMED(CL_DEVICE_PARTITION_FAILED),
        NAMED(CL_INVALID_VALUE),
        NAMED(CL_INVALID_DEVICE),
        NAMED(CL_INVALID_CONTEXT),
        NAMED(CL_INVALID_COMMAND_QUEUE),
        NAMED(CL_INVALID_MEM_OBJECT),
        NAMED(CL_INVALID_BINARY),
        NAMED(CL_INVALID_BUILD_OPTIONS),
        NAMED(CL_INVALID_PROGRAM_EXECUTABLE),
        NAMED(CL_INVALID_KERNEL_NAME),
        NAMED(CL_INVALID_ARG_INDEX),
        NAMED(CL_INVALID_ARG_SIZE),
        NAMED(CL_INVALID_KERNEL_ARGS),
        NAMED(CL_INVALID_WORK_GROUP_SIZE),
        NAMED(CL_INVALID_EVENT),
        NAMED(CL_INVALID_OPERATION),
        NAMED(CL_INVALID_BUFFER_SIZE),
        NAMED(CL_INVALID_GLOBAL_WORK_SIZE),
        NAMED(CL_INVALID_DEVICE_PARTITION_COUNT),
    };
    const cl_int known = (cl_int)(sizeof names / sizeof *names);
    const char *name = code < 0 && code > -known ? names[-code] : NULL;
    driver_code result;
    snprintf(result.chars, sizeof result.chars, "%s (%d)", name ? name : "OpenCL error", code);
    return result;
}

void d0i_driver_report(cl_int code, const char *call, const char *device_label)
{
    const char *advice = code == CL_MEM_OBJECT_ALLOCATION_FAILURE
                             ? "; if other programs use it, set DIM0_MEMORY_LIMIT to what is free"
                             : "";
    d0_error_set(D0_ERR_DRIVER, "%s failed on %s: %s%s", call, device_label,
                 d0i_driver_code(code).chars, advice);
}
