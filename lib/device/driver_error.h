/* OpenCL's error codes as statuses and messages. */
#ifndef D0I_DEVICE_DRIVER_ERROR_H
#define D0I_DEVICE_DRIVER_ERROR_H

#include "base/error.h"

typedef struct driver_code {
    char chars[64];
} driver_code;

/* "CL_OUT_OF_RESOURCES (-5)". */
driver_code d0i_driver_code(cl_int code);

void d0i_driver_report(cl_int code, const char *call, const char *device_label);

static inline d0_status driver_status(cl_int code, const char *call, const char *device_label)
{
    if (code == CL_SUCCESS)
        return D0_OK;
    d0i_driver_report(code, call, device_label);
    return code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY
               ? D0_ERR_MEMORY
               : D0_ERR_DRIVER;
}

#endif
