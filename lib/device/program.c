#include "device/program.h"

#include "base/text.h"
#include "device/compiler.h"
#include "device/disk_cache.h"
#include "device/driver_error.h"
#include "device/health.h"
#include "device/raw_signature.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool includes_a_file(const char *source)
{
    for (const char *at = strchr(source, '#'); at; at = strchr(at + 1, '#'))
        if (strncmp(at + 1 + strspn(at + 1, " \t"), "include", strlen("include")) == 0)
            return true;
    return false;
}

/* Drivers add these to every build, so one run with fast math would spoil all later ones. */
static const char *const OPTION_VARIABLES[] = {"POCL_EXTRA_BUILD_FLAGS", "AMD_OCL_BUILD_OPTIONS",
                                               "AMD_OCL_BUILD_OPTIONS_APPEND"};

/* NULL if the program is not to be kept: a file that it includes could change unnoticed. */
static char *cache_key(const device *target, const program_source *source)
{
    const hardware *subject = &target->hardware;
    text key = {0};
    d0i_text_format(&key, "%s\n%s\n%s\n%s\n%s\nfloat64 %d\n%s\n", subject->info.platform,
                    subject->version, subject->info.vendor, subject->info.name,
                    subject->info.driver, subject->info.float64, d0i_build_options(target, source));
    for (size_t i = 0; i < sizeof OPTION_VARIABLES / sizeof *OPTION_VARIABLES; i++) {
        const char *options = getenv(OPTION_VARIABLES[i]);
        if (options && *options)
            d0i_text_format(&key, "%s=%s\n", OPTION_VARIABLES[i], options);
    }
    d0i_text_add(&key, source->text);
    for (size_t i = 0; i < source->part_count; i++)
        d0i_text_add(&key, source->parts[i]);
    char *chars = d0i_text_finish(&key);
    if (!chars || !includes_a_file(chars))
        return chars;
    free(chars);
    return NULL;
}

static d0_status add_entry(program *self, int entry, const device *target,
                           const program_source *source)
{
    cl_int code = CL_SUCCESS;
    size_t most = 0;
    self->entries[entry] = clCreateKernel(self->built, source->entries[entry], &code);
    self->entry_names[entry] = source->entries[entry];
    if (code == CL_INVALID_KERNEL_NAME)
        return FAIL(D0_ERR_COMPILE, "the source has no kernel named '%s'", source->entries[entry]);
    TRY(driver_status(code, "clCreateKernel", target->label));
    TRY(driver_status(clGetKernelWorkGroupInfo(self->entries[entry], target->hardware.id,
                                               CL_KERNEL_WORK_GROUP_SIZE, sizeof most, &most, NULL),
                      "clGetKernelWorkGroupInfo", target->label));
    /* The size is compiled into the kernel, so a launch cannot just take a smaller one. */
    if (most < source->group_size)
        return FAIL(D0_ERR_UNSUPPORTED,
                    "the kernel needs work-groups of %zu, but %s allows it %zu; "
                    "DIM0_KERNEL_SHAPE=cpu needs none",
                    source->group_size, target->label, most);
    return D0_OK;
}

static const char *label_of(const program_source *source)
{
    return source->label ? source->label : source->part_count > 0 ? "fused steps" : "dim0";
}

/* Takes over `created`. */
static d0_status finish(program **built, cl_program created, const device *target,
                        const program_source *source)
{
    program *self = calloc(1, sizeof *self);
    if (!self) {
        clReleaseProgram(created);
        return FAIL_HOST_MEMORY();
    }
    atomic_init(&self->references, 1);
    self->built = created;
    self->runs_once = source->runs_once;
    snprintf(self->label, sizeof self->label, "%s", label_of(source));
    d0_status status = D0_OK;
    if (target->hardware.info.kind == D0_DEVICE_CPU && source->part_count == 0)
        self->text = strdup(source->text);
    for (int i = 0; i < MOST_ENTRIES && source->entries[i] && status == D0_OK; i++)
        status = add_entry(self, i, target, source);
    if (status == D0_OK && source->is_raw)
        status = d0i_raw_signature(&self->signature, self, target->root, source);
    if (status == D0_OK)
        *built = self;
    else
        d0i_program_release(self);
    return status;
}

static d0_status compile(program **built, const device *target, const program_source *source)
{
    cl_program created = NULL;
    TRY(d0i_compile(&created, target, source));
    return finish(built, created, target, source);
}

static bool load(program **built, const device *target, const program_source *source,
                 const char *key)
{
    size_t bytes = 0;
    unsigned char *binary = d0i_disk_cache_load(target->runtime, key, &bytes);
    cl_program created = binary ? d0i_load_binary(target, source, binary, bytes) : NULL;
    free(binary);
    return created && finish(built, created, target, source) == D0_OK;
}

static d0_status load_or_compile(program **built, const device *target,
                                 const program_source *source, const char *key)
{
    const bool uses_disk = key && target->runtime->cache_directory && !source->is_raw;
    if ((uses_disk && load(built, target, source, key)) || source->only_if_cached)
        return D0_OK;
    TRY(compile(built, target, source));
    size_t bytes = 0;
    unsigned char *binary = uses_disk ? d0i_binary_of((*built)->built, &bytes) : NULL;
    if (binary)
        d0i_disk_cache_store(target->runtime, key, binary, bytes);
    free(binary);
    return D0_OK;
}

d0_status d0i_program_build(program **built, device *target, const program_source *source)
{
    char *key = cache_key(target, source);
    const double start = d0i_clock_seconds();
    program_pool *pool = &target->root->programs;
    pooled *claim = NULL;
    cl_program known = key ? d0i_pool_find(&claim, pool, key) : NULL;
    *built = NULL;
    const d0_status status =
        known ? finish(built, known, target, source) : load_or_compile(built, target, source, key);
    d0i_pool_settle(pool, claim, *built ? (*built)->built : NULL);
    if (claim || !key)
        d0i_report_compiling(target, label_of(source), start);
    free(key);
    return status;
}

void d0i_program_retain(program *self)
{
    self->references++;
}

void d0i_program_release(program *self)
{
    if (!self || --self->references > 0)
        return;
    for (int i = 0; i < MOST_ENTRIES; i++)
        if (self->entries[i])
            clReleaseKernel(self->entries[i]);
    clReleaseProgram(self->built);
    free(self->text);
    free(self->signature);
    free(self);
}

static d0_status fetch_answer(device *target, cl_command_queue queue, cl_mem buffer)
{
    cl_event done = NULL;
    TRY(d0i_device_status(target,
                          clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof target->probed,
                                              &target->probed, 0, NULL, &done),
                          "clEnqueueReadBuffer"));
    return d0i_device_await(target, done);
}

static d0_status ask_probe(int32_t *answer, device *target, cl_kernel kernel,
                           cl_command_queue queue, cl_mem buffer)
{
    const size_t one = 1;
    cl_event done = NULL;
    TRY(d0i_device_status(target, clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer),
                          "clSetKernelArg"));
    TRY(d0i_device_status(
        target, clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, &done),
        "clEnqueueNDRangeKernel"));
    TRY(d0i_device_await(target, done));
    pthread_mutex_lock(&target->probe_lock);
    d0_status status = d0i_failure_raise(target->loss);
    if (status == D0_OK)
        status = fetch_answer(target, queue, buffer);
    if (status == D0_OK)
        *answer = target->probed;
    pthread_mutex_unlock(&target->probe_lock);
    return status;
}

static d0_status run_probe(int32_t *answer, device *target, cl_kernel kernel)
{
    cl_int code = CL_SUCCESS;
    cl_command_queue queue = clCreateCommandQueue(target->context, target->hardware.id, 0, &code);
    TRY(d0i_device_status(target, code, "clCreateCommandQueue"));
    cl_mem buffer = clCreateBuffer(target->context, CL_MEM_WRITE_ONLY, sizeof *answer, NULL, &code);
    d0_status status = d0i_device_status(target, code, "clCreateBuffer");
    if (status == D0_OK) {
        status = ask_probe(answer, target, kernel, queue, buffer);
        clReleaseMemObject(buffer);
    }
    clReleaseCommandQueue(queue);
    return status;
}

d0_status d0i_program_probe(int32_t *answer, device *target, const char *source_text,
                            const char *options)
{
    const program_source source = {.text = source_text,
                                   .entries = {"d0_probe"},
                                   .group_size = 1,
                                   .runs_once = true,
                                   .options = options};
    char *key = target->runtime->cache_directory ? cache_key(target, &source) : NULL;
    size_t bytes = 0;
    void *known = key ? d0i_disk_cache_load(target->runtime, key, &bytes) : NULL;
    d0_status status = D0_OK;
    if (known && bytes == sizeof *answer) {
        memcpy(answer, known, bytes);
    } else {
        const double start = d0i_clock_seconds();
        program *probe = NULL;
        status = compile(&probe, target, &source);
        if (status == D0_OK)
            status = run_probe(answer, target, probe->entries[0]);
        if (status == D0_OK && key)
            d0i_disk_cache_store(target->runtime, key, answer, sizeof *answer);
        d0i_program_release(probe);
        d0i_report_compiling(target, "an expression's type", start);
    }
    free(known);
    free(key);
    return status;
}
