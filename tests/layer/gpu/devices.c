/* The list of devices, and what each says about itself. */
#include "layer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PLATFORMS = 16 };

static struct device {
    cl_device_id handle;
    cl_platform_id platform;
    cl_device_type type;
    cl_ulong memory;
    cl_ulong max_buffer;
} devices[MAX_DEVICES];
static int listed;
static pthread_once_t listing = PTHREAD_ONCE_INIT;

static void list_platform(cl_platform_id platform)
{
    cl_device_id handles[MAX_DEVICES];
    cl_uint count = 0;
    if (driver.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, handles, &count))
        return;
    for (cl_uint i = 0; i < count && listed < MAX_DEVICES; i++) {
        struct device *device = &devices[listed++];
        device->handle = handles[i];
        device->platform = platform;
        driver.clGetDeviceInfo(handles[i], CL_DEVICE_TYPE, sizeof device->type, &device->type,
                               NULL);
        driver.clGetDeviceInfo(handles[i], CL_DEVICE_GLOBAL_MEM_SIZE, sizeof device->memory,
                               &device->memory, NULL);
        driver.clGetDeviceInfo(handles[i], CL_DEVICE_MAX_MEM_ALLOC_SIZE, sizeof device->max_buffer,
                               &device->max_buffer, NULL);
    }
}

static void list_devices(void)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    if (driver.clGetPlatformIDs(MAX_PLATFORMS, platforms, &count))
        return;
    for (cl_uint i = 0; i < count && i < MAX_PLATFORMS; i++)
        list_platform(platforms[i]);
}

int listed_device(const void *handle)
{
    pthread_once(&listing, list_devices);
    for (int i = 0; i < listed; i++)
        if (devices[i].handle == handle)
            return i;
    return NO_DEVICE;
}

int device_number(cl_device_id device)
{
    while (device && listed_device(device) == NO_DEVICE)
        if (driver.clGetDeviceInfo(device, CL_DEVICE_PARENT_DEVICE, sizeof(cl_device_id), &device,
                                   NULL))
            return NO_DEVICE;
    return listed_device(device);
}

int device_count(void)
{
    pthread_once(&listing, list_devices);
    return listed;
}

cl_platform_id drivers_platform(int device)
{
    return devices[device].platform;
}

uint64_t memory_of(int device)
{
    const uint64_t chosen = device_states[device].traits.memory;
    return chosen ? chosen : devices[device].memory;
}

cl_device_id device_handle(int device)
{
    return devices[device].handle;
}

strict_gpu_traits traits_of(int device)
{
    if (device == NO_DEVICE)
        return (strict_gpu_traits){.cpu = true};
    const struct device *real = &devices[device];
    lock_state();
    strict_gpu_traits traits = device_states[device].traits;
    traits.memory = memory_of(device);
    unlock_state();
    if (traits.cpu)
        return (strict_gpu_traits){
            .cpu = true, .memory = INT64_MAX, .max_buffer = real->max_buffer};
    if (!traits.max_buffer)
        traits.max_buffer = traits.memory / 4;
    if (traits.max_buffer > real->max_buffer)
        traits.max_buffer = real->max_buffer;
    return traits;
}

static cl_int CL_API_CALL get_ids(cl_platform_id platform, cl_device_type type, cl_uint room,
                                  cl_device_id *found, cl_uint *found_count)
{
    if ((found && room == 0) || (!found && !found_count))
        return CL_INVALID_VALUE;
    cl_device_id handles[MAX_DEVICES];
    cl_uint count = 0;
    cl_int code = driver.clGetDeviceIDs(real_platform(platform), CL_DEVICE_TYPE_ALL, MAX_DEVICES,
                                        handles, &count);
    if (code)
        return code;
    cl_uint matches = 0;
    cl_device_type default_type = CL_DEVICE_TYPE_DEFAULT;
    for (cl_uint i = 0; i < count && i < MAX_DEVICES; i++) {
        int device = listed_device(handles[i]);
        if (device == NO_DEVICE || traits_of(device).platform != platform_number(platform))
            continue;
        cl_device_type own = traits_of(device).cpu ? devices[device].type : CL_DEVICE_TYPE_GPU;
        own |= default_type;
        default_type = 0;
        if (!(type & own))
            continue;
        if (found && matches < room)
            found[matches] = handles[i];
        matches++;
    }
    if (found_count)
        *found_count = matches;
    return matches ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

/* The driver's whole answer, which the caller frees, or NULL. */
static void *ask_driver(cl_device_id device, cl_device_info key, size_t *bytes)
{
    if (driver.clGetDeviceInfo(device, key, 0, NULL, bytes))
        return NULL;
    void *answer = allocate(*bytes + 1);
    driver.clGetDeviceInfo(device, key, *bytes, answer, NULL);
    return answer;
}

/* Program caches are keyed on the name, so it differs wherever programs do. */
static cl_int reply_name(cl_device_id device, bool no_fp64, QUERY_PARAMETERS)
{
    size_t bytes;
    char *real = ask_driver(device, CL_DEVICE_NAME, &bytes);
    char name[256];
    snprintf(name, sizeof name, "Simulated GPU%s (%.200s)", no_fp64 ? " without fp64" : "",
             real ? real : "");
    free(real);
    return reply(name, strlen(name) + 1, QUERY);
}

static cl_int reply_extensions(cl_device_id device, strict_gpu_traits traits, QUERY_PARAMETERS)
{
    size_t bytes;
    char *words = ask_driver(device, CL_DEVICE_EXTENSIONS, &bytes);
    if (!words)
        return CL_INVALID_VALUE;
    const char *added[MOST_IDENTITY_EXTENSIONS];
    const size_t added_count = identity_extensions(traits, added);
    char *kept = allocate(bytes + 2 + added_count * CL_NAME_VERSION_MAX_NAME_SIZE);
    char *end = kept;
    char *rest;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        if (!traits.no_fp64 || !strstr(word, "fp64"))
            end += sprintf(end, end == kept ? "%s" : " %s", word);
    for (size_t i = 0; i < added_count; i++)
        end += sprintf(end, " %s", added[i]);
    cl_int code = reply(kept, strlen(kept) + 1, QUERY);
    free(words);
    free(kept);
    return code;
}

static cl_int reply_names_without_fp64(cl_device_id device, cl_device_info key, QUERY_PARAMETERS)
{
    size_t bytes;
    cl_name_version *names = ask_driver(device, key, &bytes);
    if (!names)
        return CL_INVALID_VALUE;
    size_t kept = 0;
    for (size_t i = 0; i < bytes / sizeof *names; i++)
        if (!strstr(names[i].name, "fp64"))
            names[kept++] = names[i];
    cl_int code = reply(names, kept * sizeof *names, QUERY);
    free(names);
    return code;
}

static cl_int get_info_without_fp64(cl_device_id device, cl_device_info key, QUERY_PARAMETERS)
{
    switch (key) {
    case CL_DEVICE_DOUBLE_FP_CONFIG:
        return REPLY(cl_device_fp_config, 0);
    case CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE:
    case CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE:
        return REPLY(cl_uint, 0);
    case CL_DEVICE_EXTENSIONS_WITH_VERSION:
    case CL_DEVICE_OPENCL_C_FEATURES:
        return reply_names_without_fp64(device, key, QUERY);
    default:
        return driver.clGetDeviceInfo(device, key, QUERY);
    }
}

static cl_int CL_API_CALL get_info(cl_device_id device, cl_device_info key, QUERY_PARAMETERS)
{
    static const size_t item_limits[] = {STRICT_GPU_MAX_WORK_GROUP, STRICT_GPU_MAX_WORK_GROUP,
                                         MAX_GROUP_DEPTH};
    strict_gpu_traits traits = traits_of(listed_device(device));
    if (traits.cpu)
        return driver.clGetDeviceInfo(device, key, QUERY);
    const cl_int code = reply_identity(traits, key, QUERY);
    if (code != NOT_AN_IDENTITY)
        return code;
    switch (key) {
    case CL_DEVICE_PLATFORM:
        return traits.platform ? REPLY(cl_platform_id, simulated_platform(traits.platform))
                               : driver.clGetDeviceInfo(device, key, QUERY);
    case CL_DEVICE_EXTENSIONS:
        return reply_extensions(device, traits, QUERY);
    case CL_DEVICE_TYPE:
        return REPLY(cl_device_type, CL_DEVICE_TYPE_GPU);
    case CL_DEVICE_NAME:
        return reply_name(device, traits.no_fp64, QUERY);
    case CL_DEVICE_GLOBAL_MEM_SIZE:
        return REPLY(cl_ulong, traits.memory);
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
        return REPLY(cl_ulong, traits.max_buffer);
    case CL_DEVICE_MAX_WORK_GROUP_SIZE:
        return REPLY(size_t, STRICT_GPU_MAX_WORK_GROUP);
    case CL_DEVICE_MAX_WORK_ITEM_SIZES:
        return reply(item_limits, sizeof item_limits, QUERY);
    case CL_DEVICE_LOCAL_MEM_SIZE:
        return REPLY(cl_ulong, STRICT_GPU_LOCAL_MEMORY);
    case CL_DEVICE_LOCAL_MEM_TYPE:
        return REPLY(cl_device_local_mem_type, CL_LOCAL);
    case CL_DEVICE_HOST_UNIFIED_MEMORY:
    case CL_DEVICE_IMAGE_SUPPORT:
    case CL_DEVICE_PARTITION_MAX_SUB_DEVICES:
        return REPLY(cl_uint, 0);
    case CL_DEVICE_PARTITION_PROPERTIES:
        return REPLY(cl_device_partition_property, 0);
    case CL_DEVICE_SVM_CAPABILITIES:
        return REPLY(cl_device_svm_capabilities, 0);
    default:
        return traits.no_fp64 ? get_info_without_fp64(device, key, QUERY)
                              : driver.clGetDeviceInfo(device, key, QUERY);
    }
}

static cl_int CL_API_CALL partition(cl_device_id device, const cl_device_partition_property *how,
                                    cl_uint room, cl_device_id *parts, cl_uint *count)
{
    if (!traits_of(listed_device(device)).cpu)
        return CL_INVALID_VALUE;
    return driver.clCreateSubDevices(device, how, room, parts, count);
}

void install_devices(void)
{
    simulation.clGetDeviceIDs = get_ids;
    simulation.clGetDeviceInfo = get_info;
    simulation.clCreateSubDevices = partition;
}
