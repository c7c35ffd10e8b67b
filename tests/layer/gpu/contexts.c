/* Contexts. Each ties all that it holds to one device's counters and limits. */
#include "layer.h"

#include <stdlib.h>
#include <string.h>

typedef void(CL_CALLBACK *error_notice)(const char *, const void *, size_t, void *);

static void destroy(struct object *context)
{
    driver.clReleaseContext(context->handle);
}

static cl_platform_id platform_in(const cl_context_properties *properties)
{
    cl_platform_id platform = NULL;
    for (const cl_context_properties *pair = properties; pair && pair[0]; pair += 2)
        if (pair[0] == CL_CONTEXT_PLATFORM)
            memcpy(&platform, &pair[1], sizeof(cl_platform_id));
    return platform;
}

/* The caller frees them. */
static cl_context_properties *properties_for_driver(const cl_context_properties *given)
{
    size_t length = 0;
    while (given[length])
        length += 2;
    cl_context_properties *copy = duplicate(given, (length + 1) * sizeof *given);
    cl_platform_id platform = real_platform(platform_in(given));
    for (size_t i = 0; i < length; i += 2)
        if (copy[i] == CL_CONTEXT_PLATFORM)
            copy[i + 1] = (cl_context_properties)platform;
    return copy;
}

static cl_context CL_API_CALL create(const cl_context_properties *properties, cl_uint count,
                                     const cl_device_id *devices, error_notice notify, void *data,
                                     cl_int *error)
{
    int device = count && devices ? device_number(devices[0]) : NO_DEVICE;
    if (device == NO_DEVICE)
        return finish_with(NULL, count && devices ? CL_INVALID_DEVICE : CL_INVALID_VALUE, error);
    cl_platform_id platform = platform_in(properties);
    if (platform && platform_number(platform) != traits_of(device).platform)
        return finish_with(NULL, CL_INVALID_DEVICE, error);
    cl_context_properties *passed = properties ? properties_for_driver(properties) : NULL;
    cl_context handle = driver.clCreateContext(passed, count, devices, notify, data, error);
    free(passed);
    if (!handle)
        return NULL;
    struct object context = {
        .handle = handle, .kind = CONTEXT, .destroy = destroy, .device = device};
    publish(duplicate(&context, sizeof context));
    return handle;
}

static cl_context CL_API_CALL create_from_type(const cl_context_properties *properties,
                                               cl_device_type type, error_notice notify, void *data,
                                               cl_int *error)
{
    cl_device_id devices[MAX_DEVICES];
    cl_uint count = 0;
    cl_int code =
        simulation.clGetDeviceIDs(platform_in(properties), type, MAX_DEVICES, devices, &count);
    return code ? finish_with(NULL, code, error)
                : create(properties, count, devices, notify, data, error);
}

static cl_int CL_API_CALL retain_context(cl_context context)
{
    return retain("clRetainContext", CONTEXT, context);
}

static cl_int CL_API_CALL release_context(cl_context context)
{
    return release("clReleaseContext", CONTEXT, context);
}

void install_contexts(void)
{
    simulation.clCreateContext = create;
    simulation.clCreateContextFromType = create_from_type;
    simulation.clRetainContext = retain_context;
    simulation.clReleaseContext = release_context;
}
