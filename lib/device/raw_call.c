#include "device/raw_call.h"

#include "device/health.h"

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

/* A CPU computes on borrowed memory in place, however that is aligned. */
static bool is_aligned(const raw_value *value)
{
    void *host = NULL;
    (void)clGetMemObjectInfo(value->buffer, CL_MEM_HOST_PTR, sizeof host, &host, NULL);
    return ((uintptr_t)host + value->offset) % value->alignment == 0;
}

/* A sub-buffer is undefined beside another use of its buffer, unless all only read. */
static bool may_be_sub_buffer(const raw_call *self, const raw_value *value)
{
    if (value->offset % self->where->hardware.buffer_alignment != 0 || !is_aligned(value))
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
    return d0i_device_status(
        self->where,
        clEnqueueCopyBuffer(self->queue, from, to, from_offset, to_offset, bytes, 0, NULL, NULL),
        "clEnqueueCopyBuffer");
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
    TRY(d0i_device_status(self->where, code, "clCreateBuffer"));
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
                              value->kind == PARAMETER_LOCAL ? NULL
                              : value->data                  ? value->data
                                                             : &value->bits);
    }
    const d0_status status = d0i_device_status(self->where, code, "clSetKernelArg");
    return status == D0_OK ? D0_OK : FAIL(status, "parameter %zu: %s", index, d0_error_message());
}

static d0_status enqueue(const raw_call *self, cl_kernel kernel, const raw_grid *grid)
{
    for (size_t i = 0; i < self->count; i++) {
        raw_value *first = first_alias(self, i);
        first->is_read |= self->values[i].is_read;
        first->is_written |= self->values[i].is_written;
        if (first->alignment < self->values[i].alignment)
            first->alignment = self->values[i].alignment;
    }
    for (size_t i = 0; i < self->count; i++) {
        raw_value *value = &self->values[i];
        if (value->buffer && first_alias(self, i) == value &&
            (value->offset > 0 || !is_aligned(value)))
            TRY(make_stand_in(self, value, may_be_sub_buffer(self, value)));
    }
    for (size_t i = 0; i < self->count; i++)
        TRY(set_argument(self, kernel, i));
    TRY(d0i_device_status(self->where,
                          clEnqueueNDRangeKernel(self->queue, kernel, (cl_uint)grid->rank, NULL,
                                                 grid->items, grid->group, 0, NULL, NULL),
                          "clEnqueueNDRangeKernel"));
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
