/* OpenCL's ways of handing back results, and memory for the layer's records. */
#include "layer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

cl_int reply(const void *answer, size_t bytes, QUERY_PARAMETERS)
{
    if (value && capacity < bytes)
        return CL_INVALID_VALUE;
    if (value)
        memcpy(value, answer, bytes);
    if (size)
        *size = bytes;
    return CL_SUCCESS;
}

void *finish_with(void *result, cl_int code, cl_int *error)
{
    if (error)
        *error = code;
    return result;
}

void *allocate(size_t bytes)
{
    void *memory = calloc(1, bytes ? bytes : 1);
    if (!memory) {
        fputs("strict GPU: out of host memory\n", stderr);
        abort();
    }
    return memory;
}

void *duplicate(const void *data, size_t bytes)
{
    return memcpy(allocate(bytes), data, bytes);
}
