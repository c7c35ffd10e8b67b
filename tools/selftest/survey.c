/* The loader answers for itself only through a call of OpenCL 1.1. */
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS

#include "survey.h"

#include "plain.h"
#include "report.h"
#include "stage.h"
#include "trial.h"
#include "worker.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

extern char **environ;

enum { MOST_PLATFORMS = 64, MOST_SELECTED = 1024 };

/* ---- The host, in the command: a driver that crashes must not keep these from the report ---- */

/* The rest of the file's first line with `word`, from the first of `marks` on; or "unknown". */
static const char *line_with(const char *path, const char *word, const char *marks)
{
    static char line[1024];
    char *found = NULL;
    FILE *file = fopen(path, "r");
    while (file && !found && fgets(line, sizeof line, file))
        found = strstr(line, word) ? strpbrk(line, marks) : NULL;
    if (file)
        fclose(file);
    if (!found)
        return "unknown";
    found += strspn(found, ":=\" \t");
    found[strcspn(found, "\"\n")] = '\0';
    return found;
}

static void report_host(void)
{
    char text[512];
    struct utsname system;
    report_fact("Host", "dim0", d0_version());
    if (uname(&system) == 0) {
        snprintf(text, sizeof text, "%s %s %s", system.sysname, system.release, system.machine);
        report_fact("Host", "system", text);
    }
    report_fact("Host", "distribution", line_with("/etc/os-release", "PRETTY_NAME", "="));
    report_fact("Host", "processor", line_with("/proc/cpuinfo", "model name", ":"));
    snprintf(text, sizeof text, "%ld", sysconf(_SC_NPROCESSORS_ONLN));
    report_fact("Host", "hardware threads", text);
    snprintf(text, sizeof text, "%.0f MiB",
             (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE) / 0x1p20);
    report_fact("Host", "memory", text);
    report_fact("Host", "OpenCL library", line_with("/proc/self/maps", "/libOpenCL", "/"));
}

/* A name with "=" is a whole name, and the others are prefixes. */
static bool steers_devices(const char *setting)
{
    static const char *const names[] = {
        "DIM0_",
        "OCL_",
        "OPENCL_",
        "POCL_",
        "RUSTICL_",
        "AMD_OCL_",
        "CL_CONFIG_",
        "STRICT_GPU_",
        "CUDA_VISIBLE_DEVICES=",
        "CUDA_DEVICE_ORDER=",
        "NVIDIA_VISIBLE_DEVICES=",
        "ROCR_VISIBLE_DEVICES=",
        "HIP_VISIBLE_DEVICES=",
        "GPU_DEVICE_ORDINAL=",
        "GPU_MAX_",
        "HSA_OVERRIDE_GFX_VERSION=",
        "ZE_AFFINITY_MASK=",
        "LD_PRELOAD=",
    };
    for (int i = 0; i < COUNT_OF(names); i++)
        if (strncmp(setting, names[i], strlen(names[i])) == 0)
            return true;
    return false;
}

static void report_environment(void)
{
    for (char **each = environ; *each; each++) {
        const char *value = strchr(*each, '=');
        if (!value || !steers_devices(*each))
            continue;
        char name[128];
        snprintf(name, sizeof name, "%.*s", (int)(value - *each), *each);
        report_fact("Environment", name, value + 1);
    }
}

/* ---- The drivers, in a worker ---- */

static message news;

static void begin_section(const char *title, int number)
{
    snprintf(news.section, sizeof news.section, number < 0 ? "%s" : "%s %d", title, number);
}

LIKE_PRINTF(2, 3) static void fact(const char *key, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(news.outcome.text, sizeof news.outcome.text, format, arguments);
    va_end(arguments);
    snprintf(news.key, sizeof news.key, "%s", key);
    news.kind = FACT;
    worker_send(&news);
}

/* By the extension cl_loader_info, which both common loaders have. */
static void survey_loader(void)
{
    enum { LOADER_VERSION = 2, LOADER_NAME = 3, LOADER_VENDOR = 4 };
    cl_int (*query)(cl_uint, size_t, void *, size_t *) = NULL;
    void *address = clGetExtensionFunctionAddress("clGetICDLoaderInfoOCLICD");
    memcpy(&query, &address, sizeof query);
    begin_section("Loader", -1);
    static const char *const keys[] = {
        [LOADER_VERSION] = "version", [LOADER_NAME] = "name", [LOADER_VENDOR] = "vendor"};
    for (cl_uint what = LOADER_VENDOR; query && what >= LOADER_VERSION; what--) {
        char text[256];
        if (query(what, sizeof text, text, NULL) == CL_SUCCESS)
            fact(keys[what], "%s", text);
    }
}

static void platform_fact(const char *key, cl_platform_id platform, cl_platform_info what)
{
    char text[1024];
    if (clGetPlatformInfo(platform, what, sizeof text, text, NULL) == CL_SUCCESS)
        fact(key, "%s", text);
}

static void survey_platforms(void)
{
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint count = 0;
    if (clGetPlatformIDs(MOST_PLATFORMS, platforms, &count) != CL_SUCCESS)
        return;
    for (cl_uint i = 0; i < count && i < MOST_PLATFORMS; i++) {
        begin_section("Platform", (int)i);
        platform_fact("name", platforms[i], CL_PLATFORM_NAME);
        platform_fact("vendor", platforms[i], CL_PLATFORM_VENDOR);
        platform_fact("version", platforms[i], CL_PLATFORM_VERSION);
        cl_uint devices = 0;
        const cl_int code = clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, 0, NULL, &devices);
        if (code == CL_SUCCESS || code == CL_DEVICE_NOT_FOUND)
            fact("devices", "%u", devices);
        else
            fact("devices", "clGetDeviceIDs gives %d", code);
    }
}

static void device_fact(const char *key, cl_device_id device, cl_device_info what)
{
    char text[1024];
    if (clGetDeviceInfo(device, what, sizeof text, text, NULL) == CL_SUCCESS)
        fact(key, "%s", text);
}

static void survey_device(int index)
{
    d0_device_info info = D0_INIT(d0_device_info);
    MUST(d0_device_describe(&info, index));
    begin_section("Device", index);
    fact("name", "%s", info.name);
    fact("kind", "%s",
         info.kind == D0_DEVICE_CPU   ? "cpu"
         : info.kind == D0_DEVICE_GPU ? "gpu"
                                      : "accelerator");
    fact("vendor", "%s", info.vendor);
    fact("platform", "%s", info.platform);
    fact("driver", "%s", info.driver);
    fact("compute", "%d units, work-groups up to %" PRIu64 ", %s", info.compute_units,
         info.max_work_group, info.float64 ? "float64" : "no float64");
    fact("memory", "%.6g MiB%s, buffers up to %.6g MiB, %.6g KiB local", info.memory / 0x1p20,
         info.shares_host_memory ? " shared with the host" : "", info.max_buffer / 0x1p20,
         info.local_memory / 0x1p10);
    if (info.duplicate_of >= 0)
        fact("same hardware as", "device %d", info.duplicate_of);
}

static void survey_use(const d0_device_info *info, cl_device_id id)
{
    const cl_device_fp_config floats = plain_float_traits(id);
    fact("use", "weight %g, %d units, %.6g MiB, %s kernel shape", info->weight, info->compute_units,
         info->memory / 0x1p20, info->kernel_shape == D0_KERNEL_SHAPE_GPU ? "gpu" : "cpu");
    device_fact("version", id, CL_DEVICE_VERSION);
    device_fact("language", id, CL_DEVICE_OPENCL_C_VERSION);
    fact("float32", "%s denormals, %s division", floats & CL_FP_DENORM ? "has" : "flushes",
         floats & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT ? "exact" : "approximate");
}

static void survey_selected(d0_runtime *runtime, int position)
{
    d0_device_info info = D0_INIT(d0_device_info);
    MUST(d0_runtime_describe(&info, runtime, position));
    begin_section("Selected", position);
    fact("device", "%d%s", info.index,
         info.lost           ? ", which cannot start"
         : info.float64_only ? ", for float64 work only"
                             : "");
    if (!info.lost)
        survey_use(&info, plain_device(runtime, position));
    news.kind = DEVICE;
    news.device = info;
    worker_send(&news);
}

typedef struct warnings {
    int count;
    char last[1024];
} warnings;

static void note_warning(void *context, const char *warning)
{
    warnings *seen = context;
    seen->count++;
    snprintf(seen->last, sizeof seen->last, "%s", warning);
    trial_warn(NULL, warning);
}

static void survey_selection(void)
{
    warnings seen = {0};
    d0_runtime *runtime = NULL;
    d0_options options = D0_INIT(d0_options);
    options.log = note_warning;
    options.log_context = &seen;
    MUST(d0_runtime_open(&runtime, &options));
    for (int i = 0; i < d0_runtime_device_count(runtime); i++)
        survey_selected(runtime, i);
    MUST(d0_runtime_wait(runtime, D0_FOREVER));
    const char *fallback = d0_runtime_fallback(runtime);
    if (fallback)
        fact("fallback", "%s", fallback);
    /* Any other warning is of something that would otherwise go unchecked, and so pass. */
    const int harmless = fallback && strcmp(seen.last, fallback) == 0;
    if (seen.count > harmless)
        fail("a driver or device was left out");
    MUST(d0_runtime_close(&runtime));
}

static void serve(const void *context)
{
    (void)context;
    for (int job = 0; worker_next_job(&job); trial_pass()) {
        int count = 0;
        survey_loader();
        survey_platforms();
        MUST(d0_device_count(&count));
        for (int i = 0; i < count; i++)
            survey_device(i);
        survey_selection();
    }
}

/* ---- In the command ---- */

survey survey_machine(double timeout)
{
    static worker surveyor;
    const message *inbox = &surveyor.inbox;
    survey found = {.selected = allocate(MOST_SELECTED, sizeof(d0_device_info))};
    report_host();
    report_environment();
    worker_order(&surveyor, 0, timeout, serve, NULL);
    while (worker_await(&surveyor, 1)->inbox.kind != OUTCOME)
        if (inbox->kind == FACT)
            report_fact(inbox->section, inbox->key, inbox->outcome.text);
        else if (inbox->device.lost)
            found.has_lost_some = true;
        else if (found.count < MOST_SELECTED)
            found.selected[found.count++] = inbox->device;
    report_stage("The selected devices");
    report_check("opening");
    report_outcome(&inbox->outcome);
    stage_dismiss(&surveyor);
    return found;
}
