#include "device/raw_call.h"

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

d0_status d0i_raw_signature(raw_signature **found, const program *code, const device *where)
{
    cl_kernel kernel = code->entries[0];
    cl_uint count = 0;
    raw_signature limits = {0};
    TRY(driver_status(clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL),
                      "clGetKernelInfo", where->label));
    cl_int status = clGetKernelWorkGroupInfo(kernel, where->hardware.id, CL_KERNEL_WORK_GROUP_SIZE,
                                             sizeof(size_t), &limits.largest_group, NULL);
    if (status == CL_SUCCESS)
        status =
            clGetKernelWorkGroupInfo(kernel, where->hardware.id, CL_KERNEL_COMPILE_WORK_GROUP_SIZE,
                                     sizeof limits.required_group, limits.required_group, NULL);
    TRY(driver_status(status, "clGetKernelWorkGroupInfo", where->label));
    raw_signature *self = *found = calloc(1, sizeof *self + count * sizeof(raw_parameter));
    if (!self)
        return FAIL_HOST_MEMORY();
    *self = limits;
    self->count = count;
    for (cl_uint i = 0; i < count; i++)
        describe_parameter(&self->parameters[i], kernel, i);
    return D0_OK;
}

typedef struct raw_call {
    const device *where;
    cl_command_queue queue;
    raw_value *values;
    size_t count;
} raw_call;

static bool is_same_place(const raw_value *a, const raw_value *b)
{
    return a->buffer == b->buffer && a->offset == b->offset && a->bytes == b->bytes;
}

static raw_value *first_alias(const raw_call *self, size_t index)
{
    raw_value *first = self->values;
    while (!is_same_place(first, &self->values[index]))
        first++;
    return first;
}

/* A sub-buffer is undefined beside another use of its buffer, unless all only read. */
static bool may_be_sub_buffer(const raw_call *self, const raw_value *value)
{
    if (value->offset % self->where->hardware.buffer_alignment != 0)
        return false;
    for (size_t i = 0; i < self->count; i++) {
        const raw_value *other = &self->values[i];
        if (other->buffer == value->buffer && !is_same_place(other, value) &&
            (other->is_written || value->is_written))
            return false;
    }
    return true;
}

static d0_status copy(const raw_call *self, cl_mem to, size_t to_offset, cl_mem from,
                      size_t from_offset, size_t bytes)
{
    return driver_status(
        clEnqueueCopyBuffer(self->queue, from, to, from_offset, to_offset, bytes, 0, NULL, NULL),
        "clEnqueueCopyBuffer", self->where->label);
}

/* Clears `is_written` if there is nothing to copy back. */
static d0_status make_stand_in(const raw_call *self, raw_value *value, bool as_sub_buffer)
{
    const cl_buffer_region region = {value->offset, value->bytes};
    cl_int code = CL_SUCCESS;
    if (as_sub_buffer)
        value->stand_in =
            clCreateSubBuffer(value->buffer, 0, CL_BUFFER_CREATE_TYPE_REGION, &region, NULL);
    if (value->stand_in) {
        value->is_written = false;
        return D0_OK;
    }
    value->stand_in =
        clCreateBuffer(self->where->context, CL_MEM_READ_WRITE, value->bytes, NULL, &code);
    TRY(driver_status(code, "clCreateBuffer", self->where->label));
    return value->is_read
               ? copy(self, value->stand_in, 0, value->buffer, value->offset, value->bytes)
               : D0_OK;
}

static d0_status set_argument(const raw_call *self, cl_kernel kernel, size_t index)
{
    const raw_value *value = &self->values[index];
    cl_int code = CL_SUCCESS;
    if (value->kind == PARAMETER_BUFFER) {
        value = first_alias(self, index);
        code = clSetKernelArg(kernel, (cl_uint)index, sizeof(cl_mem),
                              value->stand_in ? &value->stand_in : &value->buffer);
    } else {
        code = clSetKernelArg(kernel, (cl_uint)index, value->bytes,
                              value->kind == PARAMETER_LOCAL ? NULL : &value->bits);
    }
    const d0_status status = driver_status(code, "clSetKernelArg", self->where->label);
    return status == D0_OK ? D0_OK : FAIL(status, "parameter %zu: %s", index, d0_error_message());
}

static d0_status enqueue(const raw_call *self, cl_kernel kernel, const raw_grid *grid)
{
    for (size_t i = 0; i < self->count; i++) {
        first_alias(self, i)->is_read |= self->values[i].is_read;
        first_alias(self, i)->is_written |= self->values[i].is_written;
    }
    for (size_t i = 0; i < self->count; i++) {
        raw_value *value = &self->values[i];
        if (value->buffer && value->offset > 0 && first_alias(self, i) == value)
            TRY(make_stand_in(self, value, may_be_sub_buffer(self, value)));
    }
    for (size_t i = 0; i < self->count; i++)
        TRY(set_argument(self, kernel, i));
    TRY(driver_status(clEnqueueNDRangeKernel(self->queue, kernel, (cl_uint)grid->rank, NULL,
                                             grid->items, grid->group, 0, NULL, NULL),
                      "clEnqueueNDRangeKernel", self->where->label));
    for (size_t i = 0; i < self->count; i++) {
        const raw_value *value = &self->values[i];
        if (value->stand_in && value->is_written)
            TRY(copy(self, value->buffer, value->offset, value->stand_in, 0, value->bytes));
    }
    return D0_OK;
}

d0_status d0i_raw_enqueue(const program *code, const device *where, cl_command_queue queue,
                          raw_value *values, size_t count, const raw_grid *grid)
{
    const d0_status status =
        enqueue(&(raw_call){where, queue, values, count}, code->entries[0], grid);
    /* The driver keeps them until their commands have ended. */
    for (size_t i = 0; i < count; i++)
        if (values[i].stand_in)
            clReleaseMemObject(values[i].stand_in);
    return status;
}
