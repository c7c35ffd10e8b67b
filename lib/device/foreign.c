#include "device/foreign.h"

#include "device/driver_error.h"

#include <stdlib.h>

static d0_status check_buffer(size_t *bytes, const device *owner, cl_mem buffer, d0_access access)
{
    cl_mem_object_type type = 0;
    cl_context context = NULL;
    cl_mem_flags flags = 0;
    if (!buffer)
        return FAIL(D0_ERR_ARGUMENT, "the buffer is NULL");
    cl_int code = clGetMemObjectInfo(buffer, CL_MEM_TYPE, sizeof type, &type, NULL);
    if (code == CL_SUCCESS)
        code = clGetMemObjectInfo(buffer, CL_MEM_CONTEXT, sizeof(cl_context), &context, NULL);
    if (code == CL_SUCCESS)
        code = clGetMemObjectInfo(buffer, CL_MEM_FLAGS, sizeof flags, &flags, NULL);
    if (code == CL_SUCCESS)
        code = clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof *bytes, bytes, NULL);
    TRY(driver_status(code, "clGetMemObjectInfo", owner->label));
    if (type != CL_MEM_OBJECT_BUFFER)
        return FAIL(D0_ERR_ARGUMENT, "it is an image, not a buffer");
    if (context != owner->context)
        return FAIL(D0_ERR_ARGUMENT, "the buffer is not of the context of %s", owner->label);
    const cl_mem_flags for_reading =
        CL_MEM_WRITE_ONLY | CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS;
    const cl_mem_flags for_writing = CL_MEM_READ_ONLY | CL_MEM_HOST_READ_ONLY;
    if ((flags & for_reading) || ((access & D0_WRITE) && (flags & for_writing)))
        return FAIL(D0_ERR_ARGUMENT, "the buffer's flags keep kernels or the host from %s it",
                    flags & for_reading ? "reading" : "writing");
    return D0_OK;
}

/* OpenCL leaves a buffer undefined while two queues use it, or it and a sub-buffer are in use, if
 * either writes. Only the uses of one block are ordered. */
static d0_status check_alone(const device *owner, cl_mem buffer, cl_mem whole, d0_access access)
{
    const d0_runtime *family = owner->root->runtime;
    const device *rival = NULL;
    for (int i = 0; i < family->device_count; i++) {
        device *root = &family->devices[i];
        pthread_mutex_lock(&root->memory_lock);
        for (size_t k = 0; k < root->foreign.count; k++) {
            const memory *one = root->foreign.items[k];
            const bool clashes = one->buffer == buffer
                                     ? one->device != owner
                                     : one->buffer == whole || one->whole == buffer;
            if (clashes && (one->is_written || (access & D0_WRITE)))
                rival = root;
        }
        pthread_mutex_unlock(&root->memory_lock);
    }
    if (rival)
        return FAIL(
            D0_ERR_ARGUMENT,
            "the buffer, or one that overlaps it, is borrowed already on %s, and one of the "
            "two is written; give each queue a buffer or sub-buffer of its own",
            rival->label);
    return D0_OK;
}

/* One that is being released has no reference left to add to. */
static memory *look_up(const device *owner, cl_mem buffer)
{
    const memory_list *known = &owner->root->foreign;
    for (size_t i = 0; i < known->count; i++) {
        memory *one = known->items[i];
        if (one->buffer == buffer && one->device == owner && try_retain(&one->references))
            return one;
    }
    return NULL;
}

static d0_status add(memory **added, device *owner, cl_mem buffer, size_t bytes)
{
    memory *self = VECTOR_ROOM(owner->root->foreign, 1) ? calloc(1, sizeof *self) : NULL;
    if (!self)
        return FAIL_HOST_MEMORY();
    const cl_int code = clRetainMemObject(buffer);
    if (code != CL_SUCCESS) {
        free(self);
        return driver_status(code, "clRetainMemObject", owner->label);
    }
    atomic_init(&self->references, 1);
    self->device = owner;
    self->buffer = buffer;
    self->bytes = bytes;
    self->is_foreign = true;
    *added = owner->root->foreign.items[owner->root->foreign.count++] = self;
    return D0_OK;
}

d0_status d0i_foreign_adopt(memory **found, device *owner, cl_mem buffer, d0_access access)
{
    size_t bytes = 0;
    *found = NULL;
    TRY(check_buffer(&bytes, owner, buffer, access));
    cl_mem whole = NULL;
    (void)clGetMemObjectInfo(buffer, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof(cl_mem), &whole, NULL);
    TRY(check_alone(owner, buffer, whole, access));
    pthread_mutex_lock(&owner->root->memory_lock);
    *found = look_up(owner, buffer);
    const d0_status status = *found ? D0_OK : add(found, owner, buffer, bytes);
    if (*found) {
        (*found)->whole = whole;
        (*found)->is_written |= (access & D0_WRITE) != 0;
    }
    pthread_mutex_unlock(&owner->root->memory_lock);
    return status;
}

void d0i_foreign_forget(memory *self)
{
    device *root = self->device->root;
    pthread_mutex_lock(&root->memory_lock);
    for (size_t i = 0; i < root->foreign.count; i++)
        if (root->foreign.items[i] == self)
            root->foreign.items[i] = root->foreign.items[--root->foreign.count];
    pthread_mutex_unlock(&root->memory_lock);
}
