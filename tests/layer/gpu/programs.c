/* Programs: counted as they are built, and denied float64 or #line where the device lacks it. */
#include "layer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct program {
    struct object object;
    bool from_source;
};

/* The driver's compiler has float64 whatever a pragma says, so its names are taken away. */
static void write_fp64_ban(FILE *source)
{
    static const char *const macros[] = {"cl_khr_fp64", "__opencl_c_fp64", "DBL_MAX",  "DBL_MIN",
                                         "DBL_EPSILON", "HUGE_VAL",        "M_E",      "M_LOG2E",
                                         "M_LOG10E",    "M_LN2",           "M_LN10",   "M_PI",
                                         "M_PI_2",      "M_PI_4",          "M_1_PI",   "M_2_PI",
                                         "M_2_SQRTPI",  "M_SQRT2",         "M_SQRT1_2"};
    static const char *const stems[] = {"double", "as_double", "convert_double"};
    static const char *const widths[] = {"", "2", "3", "4", "8", "16"};
    for (size_t i = 0; i < sizeof macros / sizeof *macros; i++)
        fprintf(source, "#undef %s\n", macros[i]);
    for (size_t i = 0; i < sizeof stems / sizeof *stems; i++)
        for (size_t j = 0; j < sizeof widths / sizeof *widths; j++)
            fprintf(source, "#undef %s%s\n#define %s%s this_device_has_no_fp64\n", stems[i],
                    widths[j], stems[i], widths[j]);
    fputs("#line 1\n", source);
}

static void blank_line_directives(char *text)
{
    for (char *at = strchr(text, '#'); at; at = strchr(at + 1, '#'))
        if (strncmp(at + 1 + strspn(at + 1, " \t"), "line ", strlen("line ")) == 0)
            memset(at, ' ', strcspn(at, "\r\n"));
}

static cl_program create_altered(cl_context context, strict_gpu_traits traits, cl_uint count,
                                 const char **texts, const size_t *lengths, cl_int *error)
{
    char *text = NULL;
    size_t length = 0;
    FILE *source = open_memstream(&text, &length);
    if (!source)
        return finish_with(NULL, CL_OUT_OF_HOST_MEMORY, error);
    if (traits.no_fp64)
        write_fp64_ban(source);
    if (traits.ignores_line)
        fputs("#line 1 \"<kernel>\"\n", source);
    const long preamble_length = ftell(source);
    for (cl_uint i = 0; i < count; i++)
        fwrite(texts[i], 1, lengths && lengths[i] ? lengths[i] : strlen(texts[i]), source);
    fclose(source);
    if (traits.ignores_line)
        blank_line_directives(text + preamble_length);
    cl_program handle =
        driver.clCreateProgramWithSource(context, 1, (const char **)&text, &length, error);
    free(text);
    return handle;
}

static void destroy(struct object *program)
{
    driver.clReleaseProgram(program->handle);
}

static cl_program adopt(cl_program handle, struct object *context, bool from_source)
{
    struct program program = {
        .object = {.handle = handle, .kind = PROGRAM, .destroy = destroy, .parent = context},
        .from_source = from_source,
    };
    if (handle)
        publish(duplicate(&program, sizeof program));
    return handle;
}

static cl_program CL_API_CALL create_from_source(cl_context context_handle, cl_uint count,
                                                 const char **texts, const size_t *lengths,
                                                 cl_int *error)
{
    struct object *context = find("clCreateProgramWithSource", CONTEXT, context_handle);
    if (!context)
        return finish_with(NULL, CL_INVALID_CONTEXT, error);
    if (count == 0 || !texts)
        return finish_with(NULL, CL_INVALID_VALUE, error);
    const strict_gpu_traits traits = traits_of(context->device);
    cl_program handle =
        traits.no_fp64 || traits.ignores_line
            ? create_altered(context_handle, traits, count, texts, lengths, error)
            : driver.clCreateProgramWithSource(context_handle, count, texts, lengths, error);
    return adopt(handle, context, true);
}

static cl_program CL_API_CALL create_from_binary(cl_context context_handle, cl_uint count,
                                                 const cl_device_id *devices, const size_t *lengths,
                                                 const unsigned char **binaries, cl_int *statuses,
                                                 cl_int *error)
{
    struct object *context = find("clCreateProgramWithBinary", CONTEXT, context_handle);
    if (!context)
        return finish_with(NULL, CL_INVALID_CONTEXT, error);
    cl_program handle = driver.clCreateProgramWithBinary(context_handle, count, devices, lengths,
                                                         binaries, statuses, error);
    return adopt(handle, context, false);
}

static cl_int CL_API_CALL build(cl_program handle, cl_uint count, const cl_device_id *devices,
                                const char *options, void(CL_CALLBACK *notify)(cl_program, void *),
                                void *data)
{
    const struct program *program = find("clBuildProgram", PROGRAM, handle);
    if (!program)
        return CL_INVALID_PROGRAM;
    int device = program->object.device;
    lock_state();
    COUNT(device, source_builds, program->from_source);
    COUNT(device, binary_builds, !program->from_source);
    unlock_state();

    /* Argument info tells which buffers a launch writes. Without float64, 0.1 is a float. */
    char *all_options;
    if (asprintf(&all_options, "%s -cl-kernel-arg-info%s", options ? options : "",
                 traits_of(device).no_fp64 ? " -cl-single-precision-constant" : "") < 0)
        return CL_OUT_OF_HOST_MEMORY;
    cl_int code = driver.clBuildProgram(handle, count, devices, all_options, notify, data);
    free(all_options);
    return code;
}

static cl_int CL_API_CALL retain_program(cl_program program)
{
    return retain("clRetainProgram", PROGRAM, program);
}

static cl_int CL_API_CALL release_program(cl_program program)
{
    return release("clReleaseProgram", PROGRAM, program);
}

void install_programs(void)
{
    simulation.clCreateProgramWithSource = create_from_source;
    simulation.clCreateProgramWithBinary = create_from_binary;
    simulation.clBuildProgram = build;
    simulation.clRetainProgram = retain_program;
    simulation.clReleaseProgram = release_program;
}
