/* The STRICT_GPU_* variables, and the reports at exit that they ask for. */
#include "layer.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A mistyped setting would leave a test passing without testing anything. */
static _Noreturn void refuse(const char *name, const char *expected)
{
    fprintf(stderr, "strict GPU: %s is '%s', but must be %s\n", name, getenv(name), expected);
    _exit(STRICT_GPU_EXIT_STATUS);
}

static const char *text_of(const char *name)
{
    const char *text = getenv(name);
    return text && *text ? text : NULL;
}

static int64_t number_of(const char *name, int64_t unset, int64_t least, int64_t most,
                         const char *expected)
{
    const char *text = text_of(name);
    if (!text)
        return unset;
    char *end;
    errno = 0;
    int64_t number = strtoll(text, &end, 10);
    if (errno || *end || number < least || number > most)
        refuse(name, expected);
    return number;
}

static bool flag_of(const char *name)
{
    return number_of(name, 0, 0, 1, "0 or 1");
}

static uint64_t size_of(const char *name)
{
    static const char units[] = "KMG";
    const char *text = text_of(name);
    if (!text)
        return 0;
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    const char *unit = *end ? strchr(units, *end) : NULL;
    int shift = unit ? 10 * (int)(unit - units + 1) : 0;
    if (number == 0 || number > (uint64_t)INT64_MAX >> shift || end[unit != NULL])
        refuse(name, "a size such as 65536 or 64M");
    return number << shift;
}

/* A bit for each device. */
static uint64_t devices_of(const char *name)
{
    const char *text = text_of(name);
    if (!text)
        return 0;
    if (strcmp(text, "all") == 0)
        return UINT64_MAX;
    for (uint64_t devices = 0;;) {
        char *end;
        unsigned long device = strtoul(text, &end, 10);
        if (!isdigit((unsigned char)*text) || device >= MAX_DEVICES || (*end && *end != ','))
            refuse(name, "'all' or a list of devices such as 0,2");
        devices |= UINT64_C(1) << device;
        if (!*end)
            return devices;
        text = end + 1;
    }
}

/* One device's number from a list of them, or the only one. */
static double share_of(const char *name, int device)
{
    const char *text = text_of(name);
    double chosen = 0;
    for (int i = 0; text; i++) {
        char *end;
        double number = strtod(text, &end);
        if (end == text || !(number >= 0 && number <= 1e9) || (*end && *end != ','))
            refuse(name, "a number from 0 to 1e9, or a list such as 0.3,0.1");
        if (i == device || (i == 0 && !*end))
            chosen = number;
        text = *end ? end + 1 : NULL;
    }
    return chosen;
}

static uint32_t whole_share_of(const char *name, int device, uint32_t most, const char *expected)
{
    const double number = share_of(name, device);
    if (number > most || number != (uint32_t)number)
        refuse(name, expected);
    return (uint32_t)number;
}

/* Moves `text` past the character `end`, which must follow the number unless it is 0. */
static bool read_hexadecimal(const char **text, unsigned long most, char end, unsigned long *number)
{
    char *rest;
    *number = strtoul(*text, &rest, 16);
    const bool good = isxdigit((unsigned char)**text) && *number <= most && (!end || *rest == end);
    *text = good && end ? rest + 1 : rest;
    return good;
}

static bool read_pci(const char **text, strict_gpu_pci *pci)
{
    static const char *const routes[] = {
        [STRICT_GPU_PCI_NONE] = "none",
        [STRICT_GPU_PCI_KHRONOS] = "khronos=",
        [STRICT_GPU_PCI_NVIDIA] = "nvidia=",
        [STRICT_GPU_PCI_AMD] = "amd=",
    };
    *pci = (strict_gpu_pci){0};
    while (strncmp(*text, routes[pci->route], strlen(routes[pci->route])) != 0)
        if (pci->route++ == STRICT_GPU_PCI_AMD)
            return false;
    *text += strlen(routes[pci->route]);
    unsigned long domain = 0, bus = 0, device = 0, function = 0;
    const bool good =
        pci->route == STRICT_GPU_PCI_NONE ||
        (read_hexadecimal(text, 0xFFFF, ':', &domain) && read_hexadecimal(text, 0xFF, ':', &bus) &&
         read_hexadecimal(text, 0x1F, '.', &device) && read_hexadecimal(text, 7, 0, &function));
    *pci = (strict_gpu_pci){pci->route, (uint16_t)domain, (uint8_t)bus, (uint8_t)device,
                            (uint8_t)function};
    return good;
}

static strict_gpu_pci pci_of(const char *name, int device)
{
    const char *text = text_of(name);
    strict_gpu_pci chosen = {0};
    for (int i = 0; text; i++) {
        strict_gpu_pci pci;
        if (!read_pci(&text, &pci) || (*text && *text != ','))
            refuse(name, "a list such as khronos=0000:c1:00.0,none,amd=0000:03:00.0");
        if (i == device)
            chosen = pci;
        text = *text ? text + 1 : NULL;
    }
    return chosen;
}

static void read_traits(void)
{
    strict_gpu_traits traits = {.memory = size_of("STRICT_GPU_MEMORY"),
                                .max_buffer = size_of("STRICT_GPU_MAX_BUFFER"),
                                .taken = size_of("STRICT_GPU_TAKEN"),
                                .link = size_of("STRICT_GPU_LINK")};
    uint64_t without_fp64 = devices_of("STRICT_GPU_NO_FP64");
    uint64_t ignoring_line = devices_of("STRICT_GPU_IGNORE_LINE");
    uint64_t cpus = devices_of("STRICT_GPU_CPU");
    for (int device = 0; device < MAX_DEVICES; device++) {
        traits.no_fp64 = without_fp64 >> device & 1;
        traits.ignores_line = ignoring_line >> device & 1;
        traits.cpu = cpus >> device & 1;
        traits.speed = share_of("STRICT_GPU_SPEED", device);
        traits.latency = share_of("STRICT_GPU_LATENCY", device) * 1e-6;
        traits.callback_delay = share_of("STRICT_GPU_CALLBACK_DELAY", device) * 1e-6;
        traits.withholds_callbacks = devices_of("STRICT_GPU_NO_CALLBACKS") >> device & 1;
        traits.allocates_late = devices_of("STRICT_GPU_LATE_ALLOCATION") >> device & 1;
        traits.blocks_unpinned = devices_of("STRICT_GPU_BLOCK_UNPINNED") >> device & 1;
        traits.platform = (int)whole_share_of("STRICT_GPU_PLATFORM", device,
                                              STRICT_GPU_LAST_PLATFORM, "a list of 0, 1, 2 or 3");
        traits.uuid =
            whole_share_of("STRICT_GPU_UUID", device, UINT32_MAX, "a list of whole numbers");
        traits.pci = pci_of("STRICT_GPU_PCI", device);
        control.set_traits(device, traits);
    }
}

static void read_failures(void)
{
    const char *function = text_of("STRICT_GPU_FAIL_FUNCTION");
    if (function && !is_fallible(function))
        refuse("STRICT_GPU_FAIL_FUNCTION", "an OpenCL function other than retain and release");
    int device = (int)number_of("STRICT_GPU_FAIL_DEVICE", STRICT_GPU_ALL, 0, MAX_DEVICES - 1,
                                "a device's number");
    cl_int code = (cl_int)number_of("STRICT_GPU_FAIL_CODE", CL_OUT_OF_RESOURCES, INT32_MIN, -1,
                                    "a negative code");
    int64_t call = number_of("STRICT_GPU_FAIL_CALL", function != NULL, 1, INT64_MAX, "1 or more");
    int64_t command = number_of("STRICT_GPU_FAIL_COMMAND", 0, 1, INT64_MAX, "1 or more");
    control.fail_call(device, function, call, code);
    control.fail_command(device, command, code);
}

static void report(void)
{
    for (int device = 0; device < MAX_DEVICES; device++) {
        strict_gpu_counters seen = control.counters(device);
        if (seen.calls == 0)
            continue;
        fprintf(stderr,
                "strict GPU: device=%d calls=%" PRId64 " commands=%" PRId64 " kernels=%" PRId64
                " bytes_to_device=%" PRId64 " bytes_from_device=%" PRId64 " peak_bytes=%" PRId64
                " source_builds=%" PRId64 " binary_builds=%" PRId64 " faults=%" PRId64
                " violations=%" PRId64 " kernel_nanoseconds=%" PRId64
                " longest_kernel_nanoseconds=%" PRId64 "\n",
                device, seen.calls, seen.commands, seen.kernels, seen.bytes_to_device,
                seen.bytes_from_device, seen.peak_bytes, seen.source_builds, seen.binary_builds,
                seen.faults, seen.violations, seen.kernel_nanoseconds,
                seen.longest_kernel_nanoseconds);
    }
}

static void check(void)
{
    strict_gpu_counters seen = control.counters(STRICT_GPU_ALL);
    if (strict_gpu_live_objects(seen) == 0 && seen.violations == 0)
        return;
    fprintf(stderr,
            "strict GPU: at exit: violations=%" PRId64 "; leaked contexts=%" PRId64
            " queues=%" PRId64 " buffers=%" PRId64 " programs=%" PRId64 " kernels=%" PRId64
            " events=%" PRId64 "\n",
            seen.violations, seen.live_contexts, seen.live_queues, seen.live_buffers,
            seen.live_programs, seen.live_kernels, seen.live_events);
    fflush(NULL);
    _exit(STRICT_GPU_EXIT_STATUS);
}

bool serial_requested(void)
{
    return flag_of("STRICT_GPU_SERIAL");
}

void read_environment(void)
{
    read_traits();
    read_failures();
    if (flag_of("STRICT_GPU_CHECK_AT_EXIT"))
        atexit(check);
    if (flag_of("STRICT_GPU_REPORT"))
        atexit(report);
}
