#include "device/raw_signature.h"

#include "base/text.h"
#include "device/driver_error.h"

#include <stdlib.h>
#include <string.h>

static bool ask_parameter(cl_kernel kernel, cl_uint index, cl_kernel_arg_info what, void *value,
                          size_t bytes)
{
    return clGetKernelArgInfo(kernel, index, what, bytes, value, NULL) == CL_SUCCESS;
}

static void describe_parameter(raw_parameter *self, cl_kernel kernel, cl_uint index)
{
    cl_kernel_arg_address_qualifier space = 0;
    cl_kernel_arg_type_qualifier qualifiers = 0;
    if (!ask_parameter(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, &space, sizeof space))
        return;
    if (!ask_parameter(kernel, index, CL_KERNEL_ARG_TYPE_NAME, self->type, sizeof self->type))
        self->type[0] = '\0';
    if (!ask_parameter(kernel, index, CL_KERNEL_ARG_NAME, self->name, sizeof self->name))
        self->name[0] = '\0';
    (void)ask_parameter(kernel, index, CL_KERNEL_ARG_TYPE_QUALIFIER, &qualifiers,
                        sizeof qualifiers);
    self->type[strcspn(self->type, "*")] = '\0';
    self->kind = space == CL_KERNEL_ARG_ADDRESS_LOCAL     ? PARAMETER_LOCAL
                 : space == CL_KERNEL_ARG_ADDRESS_PRIVATE ? PARAMETER_VALUE
                                                          : PARAMETER_BUFFER;
    self->is_read_only =
        space == CL_KERNEL_ARG_ADDRESS_CONSTANT || (qualifiers & CL_KERNEL_ARG_TYPE_CONST);
}

static bool measure_built_in(raw_parameter *self)
{
    static const struct {
        const char *name;
        size_t bytes;
        bool is_float;
    } numbers[] = {{"char", 1, false}, {"short", 2, false}, {"int", 4, false},  {"long", 8, false},
                   {"half", 2, false}, {"float", 4, true},  {"double", 8, true}};
    const char *name = self->type + (self->type[0] == 'u');
    const size_t stem = strcspn(name, "0123456789");
    char *end = NULL;
    const size_t width = name[stem] ? strtoul(name + stem, &end, 10) : 1;
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers && !(end && *end); i++) {
        if (strlen(numbers[i].name) != stem || strncmp(numbers[i].name, name, stem) != 0)
            continue;
        self->number_bytes = numbers[i].bytes;
        self->is_float = numbers[i].is_float;
        self->bytes = numbers[i].bytes * (width == 3 ? 4 : width);
        return true;
    }
    return false;
}

/* Drivers give a typedef by its name, and not all check its size. So the compiler is asked. */
static void measure_own_type(raw_parameter *self, device *where, const program_source *source)
{
    enum { INTEGER_CLASS = 1, FLOAT_CLASS = 8 }; /* of __builtin_classify_type */
    text probe = {0};
    int32_t answer = 0;
    d0i_text_format(
        &probe,
        "%s\n__kernel void d0_probe(__global int *d0_answer) {\n*d0_answer = sizeof(%s) "
        "<< 8 | (__builtin_classify_type(*(__global %s *)d0_answer) & 255);\n}\n",
        source->text, self->type, self->type);
    char *chars = d0i_text_finish(&probe);
    if (chars && d0i_program_probe(&answer, where, chars, source->options) == D0_OK) {
        self->bytes = (uint32_t)answer >> 8;
        self->is_float = (answer & 255) == FLOAT_CLASS;
        self->number_bytes = self->is_float || (answer & 255) == INTEGER_CLASS ? self->bytes : 0;
    }
    free(chars);
}

static void measure(raw_parameter *all, size_t index, device *where, const program_source *source)
{
    raw_parameter *self = &all[index];
    const raw_parameter *same = all;
    while (same != self && (same->bytes == 0 || strcmp(same->type, self->type) != 0))
        same++;
    if (same != self) {
        self->bytes = same->bytes;
        self->number_bytes = same->number_bytes;
        self->is_float = same->is_float;
    } else if (self->type[0] && self->kind != PARAMETER_LOCAL && !measure_built_in(self) &&
               strcmp(self->type, "void") != 0 && !is_opaque(self)) {
        measure_own_type(self, where, source);
    }
}

static cl_int ask_limits(raw_signature *self, cl_kernel kernel, cl_device_id id)
{
    cl_int code = clGetKernelWorkGroupInfo(kernel, id, CL_KERNEL_WORK_GROUP_SIZE, sizeof(size_t),
                                           &self->largest_group, NULL);
    if (code == CL_SUCCESS)
        code = clGetKernelWorkGroupInfo(kernel, id, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                                        sizeof self->required_group, self->required_group, NULL);
    if (code == CL_SUCCESS)
        code = clGetKernelWorkGroupInfo(kernel, id, CL_KERNEL_LOCAL_MEM_SIZE, sizeof(cl_ulong),
                                        &self->local_bytes, NULL);
    return code;
}

d0_status d0i_raw_signature(raw_signature **found, const program *code, device *where,
                            const program_source *source)
{
    cl_kernel kernel = code->entries[0];
    cl_uint count = 0;
    TRY(driver_status(clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL),
                      "clGetKernelInfo", where->label));
    raw_signature *self = *found = calloc(1, sizeof *self + count * sizeof(raw_parameter));
    if (!self)
        return FAIL_HOST_MEMORY();
    self->count = count;
    for (cl_uint i = 0; i < count; i++) {
        describe_parameter(&self->parameters[i], kernel, i);
        measure(self->parameters, i, where, source);
    }
    return driver_status(ask_limits(self, kernel, where->hardware.id), "clGetKernelWorkGroupInfo",
                         where->label);
}
