#include "device/program.h"

#include "base/text.h"
#include "device/build_log.h"
#include "device/disk_cache.h"
#include "device/driver_error.h"

#include <stdlib.h>
#include <string.h>

/* Without -w, some drivers print a count of warnings on the application's stderr. */
static const char *build_options(const device *target)
{
    return target->hardware.rounds_division
               ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
               : "-cl-std=CL1.2 -w";
}

static bool includes_a_file(const char *source)
{
    for (const char *at = strchr(source, '#'); at; at = strchr(at + 1, '#'))
        if (strncmp(at + 1 + strspn(at + 1, " \t"), "include", strlen("include")) == 0)
            return true;
    return false;
}

/* NULL if the program is not to be cached: a file that it includes could change unnoticed. */
static char *cache_key(const device *target, const char *source)
{
    if (!target->runtime->cache_directory || includes_a_file(source))
        return NULL;
    const hardware *subject = &target->hardware;
    text key = {0};
    d0i_text_format(&key, "%s\n%s\n%s\n%s\n%s\nfloat64 %d\n%s\n%s", subject->info.platform,
                    subject->version, subject->info.vendor, subject->info.name,
                    subject->info.driver, subject->info.float64, build_options(target), source);
    return d0i_text_finish(&key);
}

static d0_status report_log(cl_program built, const device *target, const char *source)
{
    size_t bytes = 0;
    char *log = NULL;
    cl_device_id id = target->hardware.id;
    if (clGetProgramBuildInfo(built, id, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes) == CL_SUCCESS)
        log = calloc(bytes + 1, 1);
    if (log)
        (void)clGetProgramBuildInfo(built, id, CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
    for (size_t end = log ? strlen(log) : 0; end > 0 && log[end - 1] == '\n'; end--)
        log[end - 1] = '\0';
    char *relocated = log ? d0i_build_log_relocate(log, source) : NULL;
    if (relocated) {
        free(log);
        log = relocated;
    }
    d0_error_set(D0_ERR_COMPILE, "the kernel does not compile on %s:\n%s", target->label,
                 log && *log ? log : "(the driver gives no log)");
    free(log);
    return D0_ERR_COMPILE;
}

static d0_status add_entry(program *self, int entry, const device *target,
                           const program_source *source)
{
    cl_int code = CL_SUCCESS;
    size_t most = 0;
    self->entries[entry] = clCreateKernel(self->built, source->entries[entry], &code);
    TRY(driver_status(code, "clCreateKernel", target->label));
    TRY(driver_status(clGetKernelWorkGroupInfo(self->entries[entry], target->hardware.id,
                                               CL_KERNEL_WORK_GROUP_SIZE, sizeof most, &most, NULL),
                      "clGetKernelWorkGroupInfo", target->label));
    if (most < source->group_size)
        return FAIL(D0_ERR_UNSUPPORTED,
                    "the kernel needs work-groups of %zu, but %s allows it %zu; "
                    "DIM0_KERNEL_SHAPE=cpu needs none",
                    source->group_size, target->label, most);
    return D0_OK;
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
    cl_int code =
        clBuildProgram(created, 1, &target->hardware.id, build_options(target), NULL, NULL);
    d0_status status = code == CL_BUILD_PROGRAM_FAILURE
                           ? report_log(created, target, source->text)
                           : driver_status(code, "clBuildProgram", target->label);
    for (int i = 0; i < MOST_ENTRIES && source->entries[i] && status == D0_OK; i++)
        status = add_entry(self, i, target, source);
    if (status == D0_OK)
        *built = self;
    else
        d0i_program_release(self);
    return status;
}

static d0_status compile(program **built, const device *target, const program_source *source)
{
    cl_int code = CL_SUCCESS;
    const char *chars = source->text;
    cl_program created = clCreateProgramWithSource(target->context, 1, &chars, NULL, &code);
    TRY(driver_status(code, "clCreateProgramWithSource", target->label));
    return finish(built, created, target, source);
}

static bool load(program **built, const device *target, const program_source *source,
                 const char *key)
{
    size_t bytes = 0;
    unsigned char *binary = d0i_disk_cache_load(target->runtime, key, &bytes);
    if (!binary)
        return false;
    const unsigned char *binaries = binary;
    cl_int code = CL_SUCCESS;
    cl_program created = clCreateProgramWithBinary(target->context, 1, &target->hardware.id, &bytes,
                                                   &binaries, NULL, &code);
    free(binary);
    return code == CL_SUCCESS && finish(built, created, target, source) == D0_OK;
}

static void store(const program *self, const device *target, const char *key)
{
    size_t bytes = 0;
    if (clGetProgramInfo(self->built, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL) !=
            CL_SUCCESS ||
        bytes == 0)
        return;
    unsigned char *binary = malloc(bytes);
    if (binary && clGetProgramInfo(self->built, CL_PROGRAM_BINARIES, sizeof binary, &binary,
                                   NULL) == CL_SUCCESS)
        d0i_disk_cache_store(target->runtime, key, binary, bytes);
    free(binary);
}

d0_status d0i_program_build(program **built, device *target, const program_source *source)
{
    char *key = cache_key(target, source->text);
    d0_status status = D0_OK;
    if (!key || !load(built, target, source, key)) {
        status = compile(built, target, source);
        if (status == D0_OK && key)
            store(*built, target, key);
    }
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
    free(self);
}

static cl_int run_probe(int32_t *answer, const device *target, cl_kernel kernel)
{
    const size_t one = 1;
    cl_int code = CL_SUCCESS;
    cl_mem buffer = NULL;
    cl_command_queue queue = clCreateCommandQueue(target->context, target->hardware.id, 0, &code);
    cl_event ran = NULL;
    if (code == CL_SUCCESS)
        buffer = clCreateBuffer(target->context, CL_MEM_WRITE_ONLY, sizeof *answer, NULL, &code);
    if (code == CL_SUCCESS)
        code = clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer);
    if (code == CL_SUCCESS)
        code = clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, &ran);
    if (code == CL_SUCCESS)
        code = clWaitForEvents(1, &ran);
    if (code == CL_SUCCESS)
        code =
            clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof *answer, answer, 0, NULL, NULL);
    if (ran)
        clReleaseEvent(ran);
    if (buffer)
        clReleaseMemObject(buffer);
    if (queue)
        clReleaseCommandQueue(queue);
    return code;
}

d0_status d0i_program_probe(int32_t *answer, device *target, const char *source_text)
{
    const program_source source = {source_text, {"d0_probe"}, 1, true};
    char *key = cache_key(target, source_text);
    size_t bytes = 0;
    void *known = key ? d0i_disk_cache_load(target->runtime, key, &bytes) : NULL;
    d0_status status = D0_OK;
    if (known && bytes == sizeof *answer) {
        memcpy(answer, known, bytes);
    } else {
        program *probe = NULL;
        status = compile(&probe, target, &source);
        if (status == D0_OK)
            status = driver_status(run_probe(answer, target, probe->entries[0]),
                                   "finding the expression's type", target->label);
        if (status == D0_OK && key)
            d0i_disk_cache_store(target->runtime, key, answer, sizeof *answer);
        d0i_program_release(probe);
    }
    free(known);
    free(key);
    return status;
}
