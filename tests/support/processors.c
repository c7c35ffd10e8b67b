#include "processors.h"

#include <dim0/extend.h>
#include <dlfcn.h>

static const struct {
    cl_uint floats_a_register, cores;
    cl_ulong local_bytes;
} PROCESSORS[PROCESSOR_COUNT] = {{16, 64, 32768}, {4, 1, 16384}, {8, 5, 524288}};

static _Atomic int pretended = OWN_PROCESSOR, answers;

void pretend_processor(int number)
{
    pretended = number;
}

int pretended_answers(void)
{
    return answers;
}

__attribute__((visibility("default"))) cl_int
clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t bytes, void *value, size_t *needed)
{
    __typeof__(clGetDeviceInfo) *real = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "clGetDeviceInfo");
    const cl_int code = real(device, what, bytes, value, needed);
    const int number = pretended;
    if (code != CL_SUCCESS || !value || number == OWN_PROCESSOR)
        return code;
    answers += what == CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT;
    if (what == CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT)
        *(cl_uint *)value = PROCESSORS[number].floats_a_register;
    else if (what == CL_DEVICE_MAX_COMPUTE_UNITS)
        *(cl_uint *)value = PROCESSORS[number].cores;
    else if (what == CL_DEVICE_LOCAL_MEM_SIZE)
        *(cl_ulong *)value = PROCESSORS[number].local_bytes;
    return code;
}
