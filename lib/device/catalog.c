#include "device/catalog.h"

#include "base/sized.h"
#include "device/driver_error.h"
#include "device/forks.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Extension queries, which the 1.2 headers need not have. */
enum {
    PLATFORM_NOT_FOUND = -1001,
    QUERY_UUID = 0x106A,
    QUERY_PCI_KHR = 0x410F,
    QUERY_TOPOLOGY_AMD = 0x4037,
    QUERY_BUS_NV = 0x4008,
    QUERY_SLOT_NV = 0x4009,
    QUERY_DOMAIN_NV = 0x400A,
};

/* Remembers the first failure, so that a run of queries is checked once. */
typedef struct inquiry {
    hardware *subject;
    cl_int code;
} inquiry;

static void ask(inquiry *asking, cl_device_info what, void *value, size_t bytes)
{
    if (asking->code == CL_SUCCESS)
        asking->code = clGetDeviceInfo(asking->subject->id, what, bytes, value, NULL);
}

static cl_int get_string(const hardware *subject, bool of_platform, cl_uint what, size_t bytes,
                         char *value, size_t *needed)
{
    return of_platform ? clGetPlatformInfo(subject->platform, what, bytes, value, needed)
                       : clGetDeviceInfo(subject->id, what, bytes, value, needed);
}

static char *ask_string(inquiry *asking, bool of_platform, cl_uint what)
{
    size_t bytes = 0;
    if (asking->code == CL_SUCCESS)
        asking->code = get_string(asking->subject, of_platform, what, 0, NULL, &bytes);
    if (asking->code != CL_SUCCESS)
        return NULL;
    char *value = calloc(bytes + 1, 1);
    asking->code = value ? get_string(asking->subject, of_platform, what, bytes, value, NULL)
                         : CL_OUT_OF_HOST_MEMORY;
    return value;
}

static void ask_name(inquiry *asking, bool of_platform, cl_uint what, char *name, size_t bytes)
{
    char *value = ask_string(asking, of_platform, what);
    snprintf(name, bytes, "%s", value ? value + strspn(value, " ") : "");
    for (size_t end = strlen(name); end > 0 && name[end - 1] == ' '; end--)
        name[end - 1] = '\0';
    free(value);
}

static bool try_query(const hardware *subject, cl_device_info what, void *value, size_t bytes)
{
    return clGetDeviceInfo(subject->id, what, bytes, value, NULL) == CL_SUCCESS;
}

static void identify(hardware *subject, const char *extensions)
{
    uint32_t *address = subject->address;
    unsigned char topology[24];
    cl_uint slot = 0;
    if (strstr(extensions, "cl_khr_pci_bus_info") &&
        try_query(subject, QUERY_PCI_KHR, address, sizeof subject->address)) {
        subject->has_address = subject->has_domain = true;
    } else if (strstr(extensions, "cl_amd_device_attribute_query") &&
               try_query(subject, QUERY_TOPOLOGY_AMD, topology, sizeof topology)) {
        for (int i = 1; i < 4; i++)
            address[i] = topology[20 + i];
        subject->has_address = topology[0] == 1;
    } else if (strstr(extensions, "cl_nv_device_attribute_query") &&
               try_query(subject, QUERY_BUS_NV, &address[1], sizeof *address) &&
               try_query(subject, QUERY_SLOT_NV, &slot, sizeof slot)) {
        subject->has_domain = try_query(subject, QUERY_DOMAIN_NV, &address[0], sizeof *address);
        address[2] = slot >> 3;
        address[3] = slot & 7;
        subject->has_address = true;
    }
    static const unsigned char blank[sizeof subject->uuid];
    subject->has_uuid = strstr(extensions, "cl_khr_device_uuid") &&
                        try_query(subject, QUERY_UUID, subject->uuid, sizeof subject->uuid) &&
                        memcmp(subject->uuid, blank, sizeof blank) != 0;
}

static void ask_names(inquiry *asking)
{
    hardware *subject = asking->subject;
    d0_device_info *info = &subject->info;
    const size_t half = sizeof subject->version / 2;
    ask_name(asking, false, CL_DEVICE_NAME, info->name, sizeof info->name);
    ask_name(asking, false, CL_DEVICE_VENDOR, info->vendor, sizeof info->vendor);
    ask_name(asking, false, CL_DRIVER_VERSION, info->driver, sizeof info->driver);
    ask_name(asking, true, CL_PLATFORM_NAME, info->platform, sizeof info->platform);
    ask_name(asking, true, CL_PLATFORM_VERSION, subject->version, half);
    ask_name(asking, false, CL_DEVICE_VERSION, subject->version + strlen(subject->version), half);
    subject->is_rusticl = strstr(info->platform, "rusticl") != NULL;
    subject->vendor_driver = !strstr(info->platform, "Portable Computing") &&
                             !subject->is_rusticl && !strstr(info->platform, "Clover");
    const char *pocl = strcasestr(subject->version, "pocl ");
    subject->needs_even_grids = pocl && strtol(pocl + strlen("pocl "), NULL, 10) < 7;
}

/* PoCL gives the processor's width even if it compiles for a lesser one, which its name tells. */
static int usable_width(const d0_device_info *info)
{
    if (strstr(info->name, "-haswell-") && info->vector_width > 8)
        return 8;
    return info->vector_width;
}

static cl_int describe(hardware *subject, bool *usable)
{
    inquiry asking = {subject, CL_SUCCESS};
    d0_device_info *info = &subject->info;
    cl_device_type type = 0;
    cl_bool available = 0;
    cl_bool compiles = 0;
    cl_bool unified = 0;
    cl_uint units = 0;
    cl_uint alignment_bits = 0;
    size_t group = 0;
    cl_device_fp_config single = 0;
    ask_names(&asking);
    ask(&asking, CL_DEVICE_TYPE, &type, sizeof type);
    ask(&asking, CL_DEVICE_AVAILABLE, &available, sizeof available);
    ask(&asking, CL_DEVICE_COMPILER_AVAILABLE, &compiles, sizeof compiles);
    ask(&asking, CL_DEVICE_HOST_UNIFIED_MEMORY, &unified, sizeof unified);
    ask(&asking, CL_DEVICE_MAX_COMPUTE_UNITS, &units, sizeof units);
    ask(&asking, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT, &info->vector_width, sizeof(cl_uint));
    ask(&asking, CL_DEVICE_MAX_WORK_GROUP_SIZE, &group, sizeof group);
    ask(&asking, CL_DEVICE_GLOBAL_MEM_SIZE, &info->memory, sizeof info->memory);
    ask(&asking, CL_DEVICE_MAX_MEM_ALLOC_SIZE, &info->max_buffer, sizeof info->max_buffer);
    ask(&asking, CL_DEVICE_LOCAL_MEM_SIZE, &info->local_memory, sizeof info->local_memory);
    ask(&asking, CL_DEVICE_SINGLE_FP_CONFIG, &single, sizeof single);
    ask(&asking, CL_DEVICE_MAX_PARAMETER_SIZE, &subject->max_parameter_bytes, sizeof(size_t));
    ask(&asking, CL_DEVICE_MEM_BASE_ADDR_ALIGN, &alignment_bits, sizeof alignment_bits);
    char *extensions = ask_string(&asking, false, CL_DEVICE_EXTENSIONS);
    if (extensions && asking.code == CL_SUCCESS) {
        info->float64 = strstr(extensions, "cl_khr_fp64") != NULL;
        identify(subject, extensions);
    }
    free(extensions);
    info->size = sizeof *info;
    info->kind = type & CL_DEVICE_TYPE_GPU   ? D0_DEVICE_GPU
                 : type & CL_DEVICE_TYPE_CPU ? D0_DEVICE_CPU
                                             : D0_DEVICE_ACCELERATOR;
    info->compute_units = units > 0 ? (int)units : 1;
    info->vector_width = usable_width(info);
    info->max_work_group = group;
    subject->buffer_alignment = alignment_bits >= 8 ? alignment_bits / 8 : 1;
    info->shares_host_memory = unified;
    subject->keeps_denormals = (single & CL_FP_DENORM) != 0;
    subject->rounds_division = (single & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0;
    *usable = available && compiles;
    return asking.code;
}

/* A device that gives no answer keeps its index, or a list of indices would pick others. */
static hardware describe_silent(const hardware *subject, cl_int code)
{
    hardware silent = {.platform = subject->platform,
                       .id = subject->id,
                       .info = {.size = sizeof silent.info, .compute_units = 1, .lost = true}};
    snprintf(silent.info.name, sizeof silent.info.name, "no answer: %s",
             d0i_driver_code(code).chars);
    return silent;
}

/* A broken driver or device must not hide the others, so its failure is only handed back. */
static cl_int add_platform(catalog *machine, cl_platform_id platform)
{
    cl_uint count = 0;
    cl_int code = clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, NULL, &count);
    if (code != CL_SUCCESS || count == 0)
        return code == CL_DEVICE_NOT_FOUND ? CL_SUCCESS : code;
    cl_device_id *ids = calloc(count, sizeof(cl_device_id));
    code = ids ? clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, count, ids, NULL)
               : CL_OUT_OF_HOST_MEMORY;
    const cl_uint listed = code == CL_SUCCESS ? count : 0;
    for (cl_uint i = 0; i < listed; i++) {
        hardware found = {.platform = platform, .id = ids[i]};
        bool usable = false;
        const cl_int device_code = describe(&found, &usable);
        if (device_code != CL_SUCCESS) {
            found = describe_silent(&found, device_code);
            code = device_code;
        }
        found.info.index = (int)machine->count;
        if ((usable || found.info.lost) && !VECTOR_PUSH(*machine, found))
            code = CL_OUT_OF_HOST_MEMORY;
    }
    free(ids);
    return code;
}

static bool same_uuid(const hardware *a, const hardware *b)
{
    return a->has_uuid && b->has_uuid && memcmp(a->uuid, b->uuid, sizeof a->uuid) == 0;
}

static bool same_slot(const hardware *a, const hardware *b)
{
    return a->has_address && b->has_address &&
           memcmp(&a->address[1], &b->address[1], 3 * sizeof *a->address) == 0;
}

static bool same_address(const hardware *a, const hardware *b)
{
    return same_slot(a, b) && a->has_domain && b->has_domain && a->address[0] == b->address[0];
}

static bool same_slot_in_unknown_domain(const hardware *a, const hardware *b)
{
    return same_slot(a, b) && !(a->has_domain && b->has_domain);
}

static bool share_a_platform(const catalog *machine, size_t card, size_t other_card)
{
    const hardware *all = machine->items;
    for (size_t i = 0; i < machine->count; i++)
        for (size_t j = 0; j < machine->count && all[i].card == card; j++)
            if (all[j].card == other_card && all[i].platform == all[j].platform)
                return true;
    return false;
}

/* Two devices of one platform are never one card: some drivers give all cards one address. */
static void join_cards(catalog *machine, bool (*same)(const hardware *, const hardware *))
{
    hardware *all = machine->items;
    for (size_t i = 0; i < machine->count; i++)
        for (size_t j = i + 1; j < machine->count; j++) {
            const size_t joining = all[j].card;
            if (all[i].info.kind != all[j].info.kind || !same(&all[i], &all[j]) ||
                share_a_platform(machine, all[i].card, joining))
                continue;
            for (size_t k = 0; k < machine->count; k++)
                if (all[k].card == joining)
                    all[k].card = all[i].card;
        }
}

/* The surest evidence goes first, since a card takes one device of each platform. */
static void find_cards(catalog *machine)
{
    for (size_t i = 0; i < machine->count; i++)
        machine->items[i].card = i;
    join_cards(machine, same_uuid);
    join_cards(machine, same_address);
    join_cards(machine, same_slot_in_unknown_domain);
}

static bool same_hardware(const hardware *a, const hardware *b)
{
    return a->platform != b->platform && a->info.kind == b->info.kind &&
           (a->info.kind == D0_DEVICE_CPU || a->card == b->card);
}

/* A GPU goes to its vendor's driver. The CPU goes to whichever comes first, unless that one lacks
 * float64, as Mesa's does. */
static bool preferred(const hardware *a, const hardware *b)
{
    if (a->info.kind == D0_DEVICE_CPU && a->info.float64 != b->info.float64)
        return a->info.float64;
    if (a->info.kind != D0_DEVICE_CPU && a->vendor_driver != b->vendor_driver)
        return a->vendor_driver;
    return a->info.index < b->info.index;
}

static void mark_duplicates(catalog *machine)
{
    find_cards(machine);
    for (size_t i = 0; i < machine->count; i++) {
        hardware *subject = &machine->items[i];
        const hardware *best = subject;
        for (size_t j = 0; j < machine->count; j++)
            if (same_hardware(subject, &machine->items[j]) && preferred(&machine->items[j], best))
                best = &machine->items[j];
        subject->info.duplicate_of = best == subject ? -1 : best->info.index;
    }
}

static cl_int add_platforms(catalog *machine, cl_uint *count)
{
    cl_int code = clGetPlatformIDs(0, NULL, count);
    if (code != CL_SUCCESS || *count == 0) {
        *count = 0;
        return code == PLATFORM_NOT_FOUND ? CL_SUCCESS : code;
    }
    cl_platform_id *platforms = calloc(*count, sizeof(cl_platform_id));
    code = platforms ? clGetPlatformIDs(*count, platforms, NULL) : CL_OUT_OF_HOST_MEMORY;
    cl_uint listed = code == CL_SUCCESS ? *count : 0;
    for (cl_uint i = 0; i < listed; i++) {
        bool seen = false;
        for (cl_uint j = 0; j < i; j++)
            seen |= platforms[j] == platforms[i];
        cl_int platform_code = seen ? CL_SUCCESS : add_platform(machine, platforms[i]);
        if (code == CL_SUCCESS)
            code = platform_code;
    }
    free(platforms);
    return code;
}

d0_status d0i_catalog_load(catalog *machine)
{
    /* While one thread starts PoCL, it tells the others that it has no devices. */
    static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
    cl_uint platforms = 0;
    *machine = (catalog){0};
    TRY(d0i_claim_drivers());
    pthread_mutex_lock(&starting);
    cl_int code = add_platforms(machine, &platforms);
    pthread_mutex_unlock(&starting);
    mark_duplicates(machine);
    if (code != CL_SUCCESS)
        snprintf(machine->trouble, sizeof machine->trouble,
                 "a driver failed to list or describe a device: %s", d0i_driver_code(code).chars);
    if (machine->count > 0)
        return D0_OK;
    if (code != CL_SUCCESS)
        return FAIL(D0_ERR_DRIVER, "%s", machine->trouble);
    char advice[512];
    d0i_catalog_gpu_advice(advice, sizeof advice);
    return FAIL(
        D0_ERR_NO_DEVICE, "%s. For the CPU, install PoCL (Debian: apt install pocl-opencl-icd). %s",
        platforms ? "the installed OpenCL drivers show no device" : "no OpenCL driver is installed",
        advice);
}

d0_status d0i_catalog_describe(hardware *subject, cl_device_id id)
{
    catalog machine;
    bool usable = false;
    *subject = (hardware){.id = id, .info = {.index = -1, .duplicate_of = -1}};
    cl_int code =
        clGetDeviceInfo(id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &subject->platform, NULL);
    if (code == CL_SUCCESS)
        code = describe(subject, &usable);
    TRY(driver_status(code, "clGetDeviceInfo", "the device of a queue"));
    if (!usable)
        return FAIL(D0_ERR_UNSUPPORTED, "%s is not available, or has no compiler",
                    subject->info.name);
    (void)d0i_catalog_load(&machine);
    for (size_t i = 0; i < machine.count; i++)
        if (machine.items[i].id == id)
            subject->info.index = (int)i;
    free(machine.items);
    return D0_OK;
}

void d0i_catalog_gpu_advice(char *advice, size_t bytes)
{
    static const char *const masks[] = {
        "OCL_ICD_VENDORS",  "CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
        "ZE_AFFINITY_MASK", "RUSTICL_ENABLE",       "RUSTICL_FEATURES",
    };
    snprintf(
        advice, bytes,
        "For a GPU, install its vendor's OpenCL driver (nvidia-opencl-icd, ROCm, "
        "intel-opencl-icd); Mesa's needs RUSTICL_ENABLE, and RUSTICL_FEATURES=fp64 for float64");
    for (size_t i = 0; i < sizeof masks / sizeof *masks; i++) {
        const char *value = getenv(masks[i]);
        size_t used = strlen(advice);
        if (value)
            snprintf(advice + used, bytes - used, "; %s is '%s'", masks[i], value);
    }
}

const char *d0i_float64_advice(const hardware *subject)
{
    return !subject->info.float64 && subject->is_rusticl
               ? "; Mesa's driver may offer float64 with RUSTICL_FEATURES=fp64"
               : "";
}

d0_status d0_device_count(int *count)
{
    REQUIRE(count);
    catalog machine;
    d0_status status = d0i_catalog_load(&machine);
    *count = (int)machine.count;
    free(machine.items);
    return status;
}

d0_status d0_device_describe(d0_device_info *info, int index)
{
    REQUIRE(info);
    catalog machine;
    d0_status status = d0i_catalog_load(&machine);
    if (status == D0_OK && (index < 0 || (size_t)index >= machine.count))
        status = FAIL(D0_ERR_ARGUMENT, "there is no device %d: this machine has %zu", index,
                      machine.count);
    if (status == D0_OK)
        status = write_sized(info, &machine.items[index].info, sizeof *info, "d0_device_info");
    free(machine.items);
    return status;
}
