#include "device/compiler.h"

#include "device/build_log.h"
#include "device/driver_error.h"

#include <stdlib.h>
#include <string.h>

/* Without -w, some drivers print a count of warnings on the application's stderr. */
const char *d0i_build_options(const device *target, const program_source *source)
{
    if (source->options)
        return source->options;
    return target->hardware.rounds_division
               ? "-cl-std=CL1.2 -w -cl-fp32-correctly-rounded-divide-sqrt"
               : "-cl-std=CL1.2 -w";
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

/* With `is_object`, it is left to be linked. */
static d0_status compile_text(cl_program *built, const device *target, const char *chars,
                              const char *options, bool is_object)
{
    const cl_device_id *id = &target->hardware.id;
    cl_int code = CL_SUCCESS;
    cl_program created = clCreateProgramWithSource(target->context, 1, &chars, NULL, &code);
    TRY(driver_status(code, "clCreateProgramWithSource", target->label));
    code = is_object ? clCompileProgram(created, 1, id, options, 0, NULL, NULL, NULL, NULL)
                     : clBuildProgram(created, 1, id, options, NULL, NULL);
    d0_status status = D0_OK;
    if (code == CL_BUILD_PROGRAM_FAILURE || code == CL_COMPILE_PROGRAM_FAILURE)
        status = report_log(created, target, chars);
    else if (code == CL_INVALID_BUILD_OPTIONS)
        status = FAIL(D0_ERR_COMPILE, "%s refuses the build options '%s'", target->label, options);
    else
        status =
            driver_status(code, is_object ? "clCompileProgram" : "clBuildProgram", target->label);
    if (status == D0_OK)
        *built = created;
    else
        clReleaseProgram(created);
    return status;
}

static d0_status compile_and_link(cl_program *built, cl_program *objects, const device *target,
                                  const program_source *source)
{
    const size_t count = source->part_count + 1;
    for (size_t i = 0; i < count; i++)
        TRY(compile_text(&objects[i], target, i == 0 ? source->text : source->parts[i - 1],
                         d0i_build_options(target, source), true));
    cl_int code = CL_SUCCESS;
    cl_program linked = clLinkProgram(target->context, 1, &target->hardware.id, NULL,
                                      (cl_uint)count, objects, NULL, NULL, &code);
    if (code == CL_SUCCESS)
        *built = linked;
    else if (linked)
        clReleaseProgram(linked);
    return driver_status(code, "clLinkProgram", target->label);
}

d0_status d0i_compile(cl_program *built, const device *target, const program_source *source)
{
    if (source->part_count == 0)
        return compile_text(built, target, source->text, d0i_build_options(target, source), false);
    cl_program *objects = calloc(source->part_count + 1, sizeof(cl_program));
    if (!objects)
        return FAIL_HOST_MEMORY();
    const d0_status status = compile_and_link(built, objects, target, source);
    for (size_t i = 0; i <= source->part_count && objects[i]; i++)
        clReleaseProgram(objects[i]);
    free(objects);
    return status;
}

cl_program d0i_load_binary(const device *target, const program_source *source,
                           const unsigned char *binary, size_t bytes)
{
    const cl_device_id *id = &target->hardware.id;
    cl_int code = CL_SUCCESS;
    cl_program created =
        clCreateProgramWithBinary(target->context, 1, id, &bytes, &binary, NULL, &code);
    if (code != CL_SUCCESS)
        return NULL;
    if (clBuildProgram(created, 1, id, d0i_build_options(target, source), NULL, NULL) == CL_SUCCESS)
        return created;
    clReleaseProgram(created);
    return NULL;
}

unsigned char *d0i_binary_of(cl_program built, size_t *bytes)
{
    if (clGetProgramInfo(built, CL_PROGRAM_BINARY_SIZES, sizeof *bytes, bytes, NULL) !=
            CL_SUCCESS ||
        *bytes == 0)
        return NULL;
    unsigned char *binary = malloc(*bytes);
    if (binary &&
        clGetProgramInfo(built, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL) == CL_SUCCESS)
        return binary;
    free(binary);
    return NULL;
}
