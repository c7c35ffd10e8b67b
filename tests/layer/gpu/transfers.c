/* Reads, writes, copies, fills and maps. Host memory is touched only when the command runs. */
#include "layer.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_PATTERN = 128 };

struct transfer {
    size_t offsets[2]; /* in the command's buffers */
    size_t size;
    void *host;
    size_t pattern_size;
    unsigned char pattern[MAX_PATTERN];
};

static cl_mem handle_of(const struct command *command, int use)
{
    return command->uses[use].buffer->object.handle;
}

static cl_int start_read(const struct command *command, cl_command_queue queue, cl_event *event)
{
    const struct transfer *transfer = command->details;
    return driver.clEnqueueReadBuffer(queue, handle_of(command, 0), CL_FALSE, transfer->offsets[0],
                                      transfer->size, transfer->host, 0, NULL, event);
}

static cl_int start_write(const struct command *command, cl_command_queue queue, cl_event *event)
{
    const struct transfer *transfer = command->details;
    return driver.clEnqueueWriteBuffer(queue, handle_of(command, 0), CL_FALSE, transfer->offsets[0],
                                       transfer->size, transfer->host, 0, NULL, event);
}

static cl_int start_copy(const struct command *command, cl_command_queue queue, cl_event *event)
{
    const struct transfer *transfer = command->details;
    return driver.clEnqueueCopyBuffer(queue, handle_of(command, 0), handle_of(command, 1),
                                      transfer->offsets[0], transfer->offsets[1], transfer->size, 0,
                                      NULL, event);
}

static cl_int start_fill(const struct command *command, cl_command_queue queue, cl_event *event)
{
    const struct transfer *transfer = command->details;
    return driver.clEnqueueFillBuffer(queue, handle_of(command, 0), transfer->pattern,
                                      transfer->pattern_size, transfer->offsets[0], transfer->size,
                                      0, NULL, event);
}

static cl_int start_write_back(const struct command *command, cl_command_queue queue,
                               cl_event *event)
{
    const struct mapping *mapping = command->details;
    return driver.clEnqueueWriteBuffer(queue, handle_of(command, 0), CL_FALSE, mapping->offset,
                                       mapping->size, mapping->pointer, 0, NULL, event);
}

static cl_int find_range(struct buffer **buffer, const char *function, cl_mem handle, size_t offset,
                         size_t size)
{
    *buffer = find(function, BUFFER, handle);
    if (!*buffer)
        return CL_INVALID_MEM_OBJECT;
    int device = (*buffer)->object.device;
    if (size == 0)
        return violation(device, CL_INVALID_VALUE, function, "the size is zero");
    if (offset > (*buffer)->size || size > (*buffer)->size - offset)
        return violation(device, CL_INVALID_VALUE, function,
                         "%zu bytes at %zu lie outside a buffer of %zu", size, offset,
                         (*buffer)->size);
    return CL_SUCCESS;
}

static struct command *new_transfer(const char *function, cl_command_type type, struct use use,
                                    struct transfer transfer)
{
    struct command *command = new_command(function, type, 2);
    command->details = duplicate(&transfer, sizeof transfer);
    command->uses[command->use_count++] = use;
    return command;
}

/* Whether the host memory is the buffer itself, as it can be on a CPU. */
static bool in_place(const struct buffer *buffer, size_t offset, const void *host)
{
    return buffer->host && buffer->host + offset == host && traits_of(buffer->object.device).cpu;
}

static bool pins(const struct object *object, const void *request)
{
    const struct transfer *transfer = request;
    const uintptr_t first = (uintptr_t)transfer->host;
    for (const struct mapping *mapping = ((const struct buffer *)object)->mappings; mapping;
         mapping = mapping->next)
        if (first >= (uintptr_t)mapping->pointer &&
            first + transfer->size <= (uintptr_t)mapping->pointer + mapping->size)
            return true;
    return false;
}

static bool is_pinned(const struct transfer *transfer)
{
    lock_state();
    bool pinned = any_pinned(pins, transfer);
    unlock_state();
    return pinned;
}

static cl_int enqueue_host_transfer(bool to_device, cl_command_queue queue, cl_mem handle,
                                    bool blocking, struct transfer transfer, WAIT_PARAMETERS)
{
    const char *function = to_device ? "clEnqueueWriteBuffer" : "clEnqueueReadBuffer";
    struct buffer *buffer;
    cl_int code = find_range(&buffer, function, handle, transfer.offsets[0], transfer.size);
    if (code)
        return code;
    if (!transfer.host)
        return violation(buffer->object.device, CL_INVALID_VALUE, function, "the pointer is NULL");
    struct command *command =
        new_transfer(function, to_device ? CL_COMMAND_WRITE_BUFFER : CL_COMMAND_READ_BUFFER,
                     (struct use){buffer, to_device}, transfer);
    command->start = to_device ? start_write : start_read;
    if (!in_place(buffer, transfer.offsets[0], transfer.host))
        *(to_device ? &command->bytes_to_device : &command->bytes_from_device) =
            (int64_t)transfer.size;
    command->pinned_bytes_moved = is_pinned(&transfer) ? (int64_t)transfer.size : 0;
    command->blocks_anyway =
        !command->pinned_bytes_moved && traits_of(buffer->object.device).blocks_unpinned;
    return submit(command, queue, blocking, WAIT);
}

static cl_int CL_API_CALL enqueue_read(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                       size_t offset, size_t size, void *host, WAIT_PARAMETERS)
{
    struct transfer transfer = {.offsets = {offset}, .size = size, .host = host};
    return enqueue_host_transfer(false, queue, buffer, blocking, transfer, WAIT);
}

static cl_int CL_API_CALL enqueue_write(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                        size_t offset, size_t size, const void *host,
                                        WAIT_PARAMETERS)
{
    struct transfer transfer = {.offsets = {offset}, .size = size, .host = (void *)host};
    return enqueue_host_transfer(true, queue, buffer, blocking, transfer, WAIT);
}

static cl_int CL_API_CALL enqueue_copy(cl_command_queue queue, cl_mem source_handle,
                                       cl_mem target_handle, size_t from, size_t to, size_t size,
                                       WAIT_PARAMETERS)
{
    static const char function[] = "clEnqueueCopyBuffer";
    struct buffer *source;
    struct buffer *target;
    cl_int code = find_range(&source, function, source_handle, from, size);
    if (code)
        return code;
    code = find_range(&target, function, target_handle, to, size);
    if (code)
        return code;
    if (source == target && from < to + size && to < from + size)
        return violation(source->object.device, CL_MEM_COPY_OVERLAP, function,
                         "the ranges overlap");
    struct command *command =
        new_transfer(function, CL_COMMAND_COPY_BUFFER, (struct use){source, false},
                     (struct transfer){.offsets = {from, to}, .size = size});
    command->uses[command->use_count++] = (struct use){target, true};
    command->start = start_copy;
    return submit(command, queue, false, WAIT);
}

static cl_int CL_API_CALL enqueue_fill(cl_command_queue queue, cl_mem handle, const void *pattern,
                                       size_t pattern_size, size_t offset, size_t size,
                                       WAIT_PARAMETERS)
{
    static const char function[] = "clEnqueueFillBuffer";
    struct buffer *buffer;
    cl_int code = find_range(&buffer, function, handle, offset, size);
    if (code)
        return code;
    if (!pattern || pattern_size == 0 || pattern_size > MAX_PATTERN ||
        pattern_size & (pattern_size - 1) || offset % pattern_size || size % pattern_size)
        return violation(buffer->object.device, CL_INVALID_VALUE, function,
                         "a pattern of %zu bytes cannot fill %zu at %zu", pattern_size, size,
                         offset);
    struct transfer transfer = {.offsets = {offset}, .size = size, .pattern_size = pattern_size};
    memcpy(transfer.pattern, pattern, pattern_size);
    struct command *command =
        new_transfer(function, CL_COMMAND_FILL_BUFFER, (struct use){buffer, true}, transfer);
    command->start = start_fill;
    return submit(command, queue, false, WAIT);
}

static struct mapping *new_mapping(const struct buffer *buffer, size_t offset, size_t size)
{
    struct mapping *mapping = allocate(sizeof *mapping + (buffer->host ? 0 : size));
    mapping->pointer = buffer->host ? buffer->host + offset : (char *)mapping->staging;
    mapping->offset = offset;
    mapping->size = size;
    if (!buffer->host)
        fill_with_garbage(mapping->pointer, size);
    return mapping;
}

/* A map is a read into host memory, and an unmap a write back from it. */
static void *CL_API_CALL enqueue_map(cl_command_queue queue, cl_mem handle, cl_bool blocking,
                                     cl_map_flags flags, size_t offset, size_t size,
                                     WAIT_PARAMETERS, cl_int *error)
{
    static const char function[] = "clEnqueueMapBuffer";
    struct buffer *buffer;
    cl_int code = find_range(&buffer, function, handle, offset, size);
    if (code)
        return finish_with(NULL, code, error);
    struct mapping *mapping = new_mapping(buffer, offset, size);
    mapping->written = flags & (CL_MAP_WRITE | CL_MAP_WRITE_INVALIDATE_REGION);
    char *pointer = mapping->pointer;
    struct command *command =
        new_transfer(function, CL_COMMAND_MAP_BUFFER, (struct use){buffer, mapping->written},
                     (struct transfer){.offsets = {offset}, .size = size, .host = pointer});
    if (!(flags & CL_MAP_WRITE_INVALIDATE_REGION) && !in_place(buffer, offset, pointer)) {
        command->start = start_read;
        command->bytes_from_device = buffer->object.pinned_bytes ? 0 : (int64_t)size;
    }
    code = submit(command, queue, blocking, WAIT);
    if (code) {
        free(mapping);
        return finish_with(NULL, code, error);
    }
    lock_state();
    mapping->next = buffer->mappings;
    buffer->mappings = mapping;
    unlock_state();
    return finish_with(pointer, CL_SUCCESS, error);
}

static struct mapping *take_mapping(struct buffer *buffer, const void *pointer)
{
    lock_state();
    struct mapping **link = &buffer->mappings;
    while (*link && (*link)->pointer != pointer)
        link = &(*link)->next;
    struct mapping *mapping = *link;
    if (mapping)
        *link = mapping->next;
    unlock_state();
    return mapping;
}

static cl_int CL_API_CALL enqueue_unmap(cl_command_queue queue, cl_mem handle, void *pointer,
                                        WAIT_PARAMETERS)
{
    static const char function[] = "clEnqueueUnmapMemObject";
    struct buffer *buffer = find(function, BUFFER, handle);
    if (!buffer)
        return CL_INVALID_MEM_OBJECT;
    struct mapping *mapping = take_mapping(buffer, pointer);
    if (!mapping)
        return violation(buffer->object.device, CL_INVALID_VALUE, function, "%p is not mapped",
                         pointer);
    struct command *command = new_command(function, CL_COMMAND_UNMAP_MEM_OBJECT, 1);
    command->details = mapping;
    command->uses[command->use_count++] = (struct use){buffer, mapping->written};
    if (mapping->written && !in_place(buffer, mapping->offset, pointer)) {
        command->start = start_write_back;
        command->bytes_to_device = buffer->object.pinned_bytes ? 0 : (int64_t)mapping->size;
    }
    return submit(command, queue, false, WAIT);
}

void install_transfers(void)
{
    simulation.clEnqueueReadBuffer = enqueue_read;
    simulation.clEnqueueWriteBuffer = enqueue_write;
    simulation.clEnqueueCopyBuffer = enqueue_copy;
    simulation.clEnqueueFillBuffer = enqueue_fill;
    simulation.clEnqueueMapBuffer = enqueue_map;
    simulation.clEnqueueUnmapMemObject = enqueue_unmap;
}
