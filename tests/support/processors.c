#include "processors.h"

#include <dim0/extend.h>
#include <dlfcn.h>
#include <stdio.h>

static const struct {
    cl_uint floats_a_register, cores;
    cl_ulong local_bytes;
    const char *name; /* or NULL for the real one, which is longer */
} PROCESSORS[] = {{16, 64, 32768, "cpu-skylake-"},
                  {4, 1, 16384, NULL},
                  {8, 5, 524288, NULL},
                  [HELD_TO_AVX2] = {16, 2, 32768, "cpu-haswell-"}};

static _Atomic int pretended = OWN_PROCESSOR;

void pretend_processor(int number)
{
    pretended = number;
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
    if (what == CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT)
        *(cl_uint *)value = PROCESSORS[number].floats_a_register;
    else if (what == CL_DEVICE_MAX_COMPUTE_UNITS)
        *(cl_uint *)value = PROCESSORS[number].cores;
    else if (what == CL_DEVICE_LOCAL_MEM_SIZE)
        *(cl_ulong *)value = PROCESSORS[number].local_bytes;
    else if (what == CL_DEVICE_NAME && PROCESSORS[number].name)
        (void)snprintf(value, bytes, "%s", PROCESSORS[number].name);
    return code;
}

d0_runtime *open_processor(int number)
{
    pretend_processor(number);
    d0_runtime *runtime = open_devices("0", D0_KERNEL_SHAPE_CPU);
    pretend_processor(OWN_PROCESSOR);
    d0_device_info device = D0_INIT(d0_device_info);
    ASSERT_OK(d0_runtime_describe(&device, runtime, 0));
    ck_assert_int_eq(device.vector_width,
                     number == HELD_TO_AVX2 ? 8 : PROCESSORS[number].floats_a_register);
    return runtime;
}
