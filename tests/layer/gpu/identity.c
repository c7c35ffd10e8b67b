/* Which card a device is: its PCI address, by each vendor's queries, and its UUID. */
#include "layer.h"

#include <CL/cl_ext.h>
#include <string.h>

/* Older headers lack these. */
enum { QUERY_BUS_NV = 0x4008, QUERY_SLOT_NV = 0x4009, QUERY_DOMAIN_NV = 0x400A, TOPOLOGY_PCIE = 1 };

struct amd_topology {
    cl_uint type;
    cl_uchar unused[17];
    cl_uchar bus, device, function;
};

size_t identity_extensions(strict_gpu_traits traits, const char *names[MOST_IDENTITY_EXTENSIONS])
{
    static const char *const routes[] = {
        [STRICT_GPU_PCI_KHRONOS] = "cl_khr_pci_bus_info",
        [STRICT_GPU_PCI_NVIDIA] = "cl_nv_device_attribute_query",
        [STRICT_GPU_PCI_AMD] = "cl_amd_device_attribute_query",
    };
    size_t count = 0;
    if (traits.pci.route)
        names[count++] = routes[traits.pci.route];
    if (traits.uuid)
        names[count++] = "cl_khr_device_uuid";
    return count;
}

static cl_int reply_uuid(uint32_t number, QUERY_PARAMETERS)
{
    cl_uchar uuid[CL_UUID_SIZE_KHR] = {0};
    memcpy(uuid + sizeof uuid - sizeof number, &number, sizeof number);
    return reply(uuid, sizeof uuid, QUERY);
}

cl_int reply_identity(strict_gpu_traits traits, cl_device_info key, QUERY_PARAMETERS)
{
    const strict_gpu_pci pci = traits.pci;
    if (traits.uuid && key == CL_DEVICE_UUID_KHR)
        return reply_uuid(traits.uuid, QUERY);
    if (pci.route == STRICT_GPU_PCI_KHRONOS && key == CL_DEVICE_PCI_BUS_INFO_KHR)
        return REPLY(cl_device_pci_bus_info_khr, pci.domain, pci.bus, pci.device, pci.function);
    if (pci.route == STRICT_GPU_PCI_AMD && key == CL_DEVICE_TOPOLOGY_AMD)
        return REPLY(struct amd_topology, TOPOLOGY_PCIE, {0}, pci.bus, pci.device, pci.function);
    if (pci.route == STRICT_GPU_PCI_NVIDIA && key == QUERY_DOMAIN_NV)
        return REPLY(cl_uint, pci.domain);
    if (pci.route == STRICT_GPU_PCI_NVIDIA && key == QUERY_BUS_NV)
        return REPLY(cl_uint, pci.bus);
    if (pci.route == STRICT_GPU_PCI_NVIDIA && key == QUERY_SLOT_NV)
        return REPLY(cl_uint, (cl_uint)pci.device << 3 | pci.function);
    return NOT_AN_IDENTITY;
}
