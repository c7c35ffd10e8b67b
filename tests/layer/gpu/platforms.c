/* Simulated platforms, each of which lists the devices that their traits move to it. */
#include "layer.h"

#include <stdio.h>
#include <string.h>

/* Their addresses are the handles. The first is not used. */
static char vendors[STRICT_GPU_LAST_PLATFORM + 1];

int platform_number(cl_platform_id platform)
{
    for (int number = 1; number <= STRICT_GPU_LAST_PLATFORM; number++)
        if (platform == (void *)&vendors[number])
            return number;
    return 0;
}

cl_platform_id simulated_platform(int number)
{
    return (void *)&vendors[number];
}

/* NO_DEVICE if it has none. */
static int first_device_of(int number)
{
    for (int device = 0; device < device_count(); device++)
        if (traits_of(device).platform == number)
            return device;
    return NO_DEVICE;
}

cl_platform_id real_platform(cl_platform_id platform)
{
    const int number = platform_number(platform);
    const int device = number ? first_device_of(number) : NO_DEVICE;
    return device != NO_DEVICE ? drivers_platform(device) : number ? NULL : platform;
}

static cl_int CL_API_CALL get_ids(cl_uint room, cl_platform_id *found, cl_uint *found_count)
{
    cl_uint count = 0;
    const cl_int code = driver.clGetPlatformIDs(room, found, found || found_count ? &count : NULL);
    for (int number = 1; number <= STRICT_GPU_LAST_PLATFORM && !code; number++) {
        if (first_device_of(number) == NO_DEVICE)
            continue;
        if (found && count < room)
            found[count] = simulated_platform(number);
        count++;
    }
    if (found_count)
        *found_count = count;
    return code;
}

static cl_int CL_API_CALL get_info(cl_platform_id platform, cl_platform_info key, QUERY_PARAMETERS)
{
    const int number = platform_number(platform);
    if (!number || (key != CL_PLATFORM_NAME && key != CL_PLATFORM_VENDOR))
        return driver.clGetPlatformInfo(real_platform(platform), key, QUERY);
    char name[32];
    snprintf(name, sizeof name, "Simulated vendor %d", number);
    return reply(name, strlen(name) + 1, QUERY);
}

static cl_int CL_API_CALL unload_compiler(cl_platform_id platform)
{
    return driver.clUnloadPlatformCompiler(real_platform(platform));
}

void install_platforms(void)
{
    simulation.clGetPlatformIDs = get_ids;
    simulation.clGetPlatformInfo = get_info;
    simulation.clUnloadPlatformCompiler = unload_compiler;
}
