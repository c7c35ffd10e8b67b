/* Every device of every platform, as the ICD loader lists them. */
#ifndef D0I_DEVICE_CATALOG_H
#define D0I_DEVICE_CATALOG_H

#include "base/containers.h"
#include "base/error.h"

#include <string.h>

typedef struct hardware {
    cl_platform_id platform;
    cl_device_id id;
    d0_device_info info;
    char version[256];    /* of platform and device; part of a binary's identity */
    bool rounds_division; /* float32 division and sqrt can be correctly rounded */
    bool keeps_denormals; /* of float32 */
    bool vendor_driver;
    bool is_rusticl;
    bool needs_even_grids; /* see grid_on in grid.h */
    size_t max_parameter_bytes;
    size_t buffer_alignment; /* of a sub-buffer, in bytes */
    bool has_address, has_domain, has_uuid;
    uint32_t address[4]; /* PCI domain, bus, device, function */
    unsigned char uuid[16];
    size_t card; /* equal for the devices that are the same hardware */
} hardware;

/* Of one model and driver, so that they give the same bits. */
static inline bool are_alike(const hardware *a, const hardware *b)
{
    return a->platform == b->platform && strcmp(a->info.name, b->info.name) == 0 &&
           strcmp(a->info.driver, b->info.driver) == 0;
}

typedef struct catalog {
    hardware *items;
    size_t count, capacity;
    char trouble[160]; /* why devices may be missing from the list, or "" */
} catalog;

/* Fails, with advice, if there is no device. The caller frees the items. */
d0_status d0i_catalog_load(catalog *machine);

/* A device that the application chose. Its index is -1 if the machine's list lacks it. */
d0_status d0i_catalog_describe(hardware *subject, cl_device_id id);

/* What may be hiding the GPUs, as a sentence or two. */
void d0i_catalog_gpu_advice(char *advice, size_t bytes);

/* The end of a message about a device that lacks float64; usually "". */
const char *d0i_float64_advice(const hardware *subject);

#endif
