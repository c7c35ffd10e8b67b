/* Buffers: memory that is limited, starts as garbage and is apart from the host's. */
#include "layer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void fill_with_garbage(void *data, size_t bytes)
{
    /* NaN as float32 and as float64, so that it spoils whatever it enters. */
    const uint32_t word = 0xFFFDA5C3;
    size_t filled = bytes < sizeof word ? bytes : sizeof word;
    memcpy(data, &word, filled);
    while (filled < bytes) {
        size_t more = filled < bytes - filled ? filled : bytes - filled;
        memcpy((char *)data + filled, data, more);
        filled += more;
    }
}

static void destroy(struct object *object)
{
    struct buffer *buffer = (struct buffer *)object;
    while (buffer->mappings) {
        struct mapping *mapping = buffer->mappings;
        buffer->mappings = mapping->next;
        free(mapping);
    }
    driver.clReleaseMemObject(object->handle);
}

static bool fits(int device, int64_t more_bytes, uint64_t memory)
{
    const bool has_room =
        (uint64_t)(device_states[device].counters.live_bytes + more_bytes) <= memory;
    COUNT(device, refused_allocations, !has_room);
    return has_room;
}

static uint64_t memory_left_by_others(uint64_t memory, uint64_t taken)
{
    return memory > taken ? memory - taken : 0;
}

static void count_bytes(int device, strict_gpu_traits traits, int64_t bytes)
{
    COUNT(device, live_bytes, bytes);
    COUNT(device, unallocated_bytes, traits.allocates_late ? bytes : 0);
}

static bool reserve(int device, strict_gpu_traits traits, size_t size)
{
    const uint64_t memory =
        memory_left_by_others(traits.memory, traits.allocates_late ? 0 : traits.taken);
    lock_state();
    const bool has_room = size == 0 || fits(device, (int64_t)size, memory);
    if (has_room)
        count_bytes(device, traits, (int64_t)size);
    unlock_state();
    return has_room;
}

cl_int allocate_late(struct buffer *buffer)
{
    struct object *whole =
        buffer->object.parent->kind == BUFFER ? buffer->object.parent : &buffer->object;
    const struct device_state *device = &device_states[whole->device];
    if (whole->unallocated_bytes == 0)
        return CL_SUCCESS;
    if (!fits(whole->device, whole->unallocated_bytes - device->counters.unallocated_bytes,
              memory_left_by_others(memory_of(whole->device), device->traits.taken)))
        return CL_MEM_OBJECT_ALLOCATION_FAILURE;
    COUNT(whole->device, unallocated_bytes, -whole->unallocated_bytes);
    whole->unallocated_bytes = 0;
    return CL_SUCCESS;
}

static cl_mem create_in_driver(cl_context context, bool separate, cl_mem_flags flags, size_t size,
                               void *host, cl_int *error)
{
    if (!separate || flags & CL_MEM_COPY_HOST_PTR)
        return driver.clCreateBuffer(context, flags, size, host, error);
    flags = (flags & ~(cl_mem_flags)CL_MEM_USE_HOST_PTR) | CL_MEM_COPY_HOST_PTR;
    if (host)
        return driver.clCreateBuffer(context, flags, size, host, error);
    void *garbage = malloc(size);
    if (!garbage)
        return finish_with(NULL, CL_OUT_OF_HOST_MEMORY, error);
    fill_with_garbage(garbage, size);
    cl_mem handle = driver.clCreateBuffer(context, flags, size, garbage, error);
    free(garbage);
    return handle;
}

static cl_mem CL_API_CALL create(cl_context context_handle, cl_mem_flags flags, size_t size,
                                 void *host, cl_int *error)
{
    static const char function[] = "clCreateBuffer";
    struct object *context = find(function, CONTEXT, context_handle);
    if (!context)
        return finish_with(NULL, CL_INVALID_CONTEXT, error);
    int device = context->device;
    strict_gpu_traits traits = traits_of(device);
    if (size == 0 || size > traits.max_buffer) {
        violation(device, 0, function, "%zu bytes; a buffer has 1 to %" PRIu64, size,
                  traits.max_buffer);
        return finish_with(NULL, CL_INVALID_BUFFER_SIZE, error);
    }
    if (!host != !(flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR)))
        return finish_with(NULL, CL_INVALID_HOST_PTR, error);
    const size_t device_bytes = flags & CL_MEM_ALLOC_HOST_PTR ? 0 : size;
    if (!reserve(device, traits, device_bytes))
        return finish_with(NULL, CL_MEM_OBJECT_ALLOCATION_FAILURE, error);

    cl_mem handle = create_in_driver(context_handle, !traits.cpu, flags, size, host, error);
    struct buffer buffer = {
        .object = {.handle = handle,
                   .kind = BUFFER,
                   .destroy = destroy,
                   .parent = context,
                   .bytes = (int64_t)device_bytes,
                   .unallocated_bytes = traits.allocates_late ? (int64_t)device_bytes : 0,
                   .pinned_bytes = (int64_t)(size - device_bytes)},
        .size = size,
        .flags = flags,
        .host = flags & CL_MEM_USE_HOST_PTR ? host : NULL,
    };
    lock_state();
    if (handle)
        add_object(duplicate(&buffer, sizeof buffer));
    else
        count_bytes(device, traits, -(int64_t)device_bytes);
    COUNT(device, buffers_created, handle != NULL);
    if (handle && host && !(traits.cpu && buffer.host))
        COUNT(device, bytes_to_device, (int64_t)size);
    unlock_state();
    return handle;
}

static cl_mem CL_API_CALL create_part(cl_mem whole_handle, cl_mem_flags flags,
                                      cl_buffer_create_type type, const void *info, cl_int *error)
{
    struct buffer *whole = find("clCreateSubBuffer", BUFFER, whole_handle);
    if (!whole)
        return finish_with(NULL, CL_INVALID_MEM_OBJECT, error);
    cl_mem handle = driver.clCreateSubBuffer(whole_handle, flags, type, info, error);
    if (!handle)
        return NULL;
    const cl_buffer_region *region = info;
    const cl_mem_flags access = CL_MEM_READ_WRITE | CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY;
    struct buffer part = {
        .object = {.handle = handle, .kind = BUFFER, .destroy = destroy, .parent = &whole->object},
        .size = region->size,
        .origin = region->origin,
        .flags = flags | (flags & access ? whole->flags & ~access : whole->flags),
        .host = whole->host ? whole->host + region->origin : NULL,
    };
    publish(duplicate(&part, sizeof part));
    return handle;
}

static cl_int CL_API_CALL get_info(cl_mem handle, cl_mem_info key, QUERY_PARAMETERS)
{
    const struct buffer *buffer = find("clGetMemObjectInfo", BUFFER, handle);
    if (!buffer)
        return CL_INVALID_MEM_OBJECT;
    if (key == CL_MEM_FLAGS)
        return REPLY(cl_mem_flags, buffer->flags);
    if (key == CL_MEM_HOST_PTR)
        return REPLY(void *, buffer->host);
    return driver.clGetMemObjectInfo(handle, key, QUERY);
}

static void CL_CALLBACK pass_on_destruction(cl_mem buffer, void *callback)
{
    (void)buffer;
    deliver(callback);
}

static cl_int CL_API_CALL set_callback(cl_mem handle, void(CL_CALLBACK *notify)(cl_mem, void *),
                                       void *data)
{
    const struct object *buffer = find("clSetMemObjectDestructorCallback", BUFFER, handle);
    if (!buffer || !notify)
        return buffer ? CL_INVALID_VALUE : CL_INVALID_MEM_OBJECT;
    struct callback *callback = allocate(sizeof *callback);
    *callback = (struct callback){
        .device = buffer->device, .buffer = handle, .buffer_destroyed = notify, .data = data};
    const cl_int code =
        driver.clSetMemObjectDestructorCallback(handle, pass_on_destruction, callback);
    if (code)
        free(callback);
    return code;
}

static cl_int CL_API_CALL retain_buffer(cl_mem buffer)
{
    return retain("clRetainMemObject", BUFFER, buffer);
}

static cl_int CL_API_CALL release_buffer(cl_mem buffer)
{
    return release("clReleaseMemObject", BUFFER, buffer);
}

void install_buffers(void)
{
    simulation.clCreateBuffer = create;
    simulation.clCreateSubBuffer = create_part;
    simulation.clGetMemObjectInfo = get_info;
    simulation.clSetMemObjectDestructorCallback = set_callback;
    simulation.clRetainMemObject = retain_buffer;
    simulation.clReleaseMemObject = release_buffer;
}
