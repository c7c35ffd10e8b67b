/* What the loader calls, and the gates that count each OpenCL call and may make it fail. */
#include "layer.h"

#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

cl_icd_dispatch driver;
cl_icd_dispatch simulation;
static cl_icd_dispatch gates;

#define STATUS(name, subject, parameters, arguments)                                               \
    static cl_int CL_API_CALL gate_##name parameters                                               \
    {                                                                                              \
        cl_int fault = call_fault(#name, subject);                                                 \
        return fault ? fault : simulation.name arguments;                                          \
    }
#define CREATE(type, name, subject, parameters, arguments)                                         \
    static type CL_API_CALL gate_##name parameters                                                 \
    {                                                                                              \
        cl_int fault = call_fault(#name, subject);                                                 \
        return fault ? finish_with(NULL, fault, error) : simulation.name arguments;                \
    }
#define REFERENCE(name, type)
#include "functions.h"

bool is_fallible(const char *function)
{
    static const char *const names[] = {
#define STATUS(name, ...) #name,
#define CREATE(type, name, ...) #name,
#define REFERENCE(name, type)
#include "functions.h"
    };
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcmp(function, names[i]) == 0)
            return true;
    return false;
}

static void *CL_API_CALL find_extension(cl_platform_id platform, const char *name)
{
    if (name && strcmp(name, STRICT_GPU_ENTRY) == 0)
        return (void *)&control;
    return driver.clGetExtensionFunctionAddressForPlatform(real_platform(platform), name);
}

static void install_simulation(void)
{
    simulation = driver;
    install_platforms();
    install_devices();
    install_contexts();
    install_buffers();
    install_programs();
    install_kernels();
    install_queues();
    install_events();
    install_transfers();
    install_refusals();

    gates = simulation;
    gates.clGetExtensionFunctionAddressForPlatform = find_extension;
#define STATUS(name, ...) gates.name = gate_##name;
#define CREATE(type, name, ...) gates.name = gate_##name;
#define REFERENCE(name, type)
#include "functions.h"
}

EXPORTED cl_int CL_API_CALL clGetLayerInfo(cl_layer_info param_name, size_t param_value_size,
                                           void *param_value, size_t *param_value_size_ret)
{
    const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    if (param_name != CL_LAYER_API_VERSION)
        return CL_INVALID_VALUE;
    return reply(&version, sizeof version, param_value_size, param_value, param_value_size_ret);
}

EXPORTED cl_int CL_API_CALL clInitLayer(cl_uint num_entries, const cl_icd_dispatch *target_dispatch,
                                        cl_uint *num_entries_ret,
                                        const cl_icd_dispatch **layer_dispatch_ret)
{
    const cl_uint known = sizeof driver / sizeof(void *);
    if (!target_dispatch || !num_entries_ret || !layer_dispatch_ret)
        return CL_INVALID_VALUE;
    memcpy(&driver, target_dispatch, (num_entries < known ? num_entries : known) * sizeof(void *));
    if (serial_requested()) {
        install_serial(&gates);
    } else {
        install_simulation();
        read_environment();
    }
    *num_entries_ret = known;
    *layer_dispatch_ret = &gates;
    return CL_SUCCESS;
}
