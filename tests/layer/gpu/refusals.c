/* What is not simulated. Passed on, these would overtake queued commands or make objects that the
 * layer does not know. */
#include "layer.h"

static cl_int refuse(const char *function, ...)
{
    return violation(NO_DEVICE, CL_INVALID_OPERATION, function, "it is not simulated");
}

#define RECTANGLE                                                                                  \
    const size_t *from, const size_t *to, const size_t *extent, size_t from_row,                   \
        size_t from_slice, size_t to_row, size_t to_slice
#define RECTANGLE_VALUES from, to, extent, from_row, from_slice, to_row, to_slice

static cl_int CL_API_CALL read_rectangle(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                         RECTANGLE, void *host, WAIT_PARAMETERS)
{
    return refuse("clEnqueueReadBufferRect", queue, buffer, blocking, RECTANGLE_VALUES, host, WAIT);
}

static cl_int CL_API_CALL write_rectangle(cl_command_queue queue, cl_mem buffer, cl_bool blocking,
                                          RECTANGLE, const void *host, WAIT_PARAMETERS)
{
    return refuse("clEnqueueWriteBufferRect", queue, buffer, blocking, RECTANGLE_VALUES, host,
                  WAIT);
}

static cl_int CL_API_CALL copy_rectangle(cl_command_queue queue, cl_mem source, cl_mem target,
                                         RECTANGLE, WAIT_PARAMETERS)
{
    return refuse("clEnqueueCopyBufferRect", queue, source, target, RECTANGLE_VALUES, WAIT);
}

static cl_int CL_API_CALL migrate(cl_command_queue queue, cl_uint count, const cl_mem *buffers,
                                  cl_mem_migration_flags flags, WAIT_PARAMETERS)
{
    return refuse("clEnqueueMigrateMemObjects", queue, count, buffers, flags, WAIT);
}

static cl_int CL_API_CALL native_kernel(cl_command_queue queue, void(CL_CALLBACK *function)(void *),
                                        void *data, size_t size, cl_uint count,
                                        const cl_mem *buffers, const void **places, WAIT_PARAMETERS)
{
    return refuse("clEnqueueNativeKernel", queue, function, data, size, count, buffers, places,
                  WAIT);
}

static cl_int CL_API_CALL old_marker(cl_command_queue queue, cl_event *event)
{
    return refuse("clEnqueueMarker", queue, event);
}

static cl_int CL_API_CALL old_wait(cl_command_queue queue, cl_uint count, const cl_event *events)
{
    return refuse("clEnqueueWaitForEvents", queue, count, events);
}

static cl_mem CL_API_CALL create_image(cl_context context, cl_mem_flags flags,
                                       const cl_image_format *format, const cl_image_desc *shape,
                                       void *host, cl_int *error)
{
    return finish_with(NULL, refuse("clCreateImage", context, flags, format, shape, host), error);
}

static void *CL_API_CALL allocate_svm(cl_context context, cl_svm_mem_flags flags, size_t size,
                                      cl_uint alignment)
{
    refuse("clSVMAlloc", context, flags, size, alignment);
    return NULL;
}

static cl_program CL_API_CALL link_program(cl_context context, cl_uint device_count,
                                           const cl_device_id *devices, const char *options,
                                           cl_uint count, const cl_program *programs,
                                           void(CL_CALLBACK *notify)(cl_program, void *),
                                           void *data, cl_int *error)
{
    cl_int code = refuse("clLinkProgram", context, device_count, devices, options, count, programs,
                         notify, data);
    return finish_with(NULL, code, error);
}

void install_refusals(void)
{
    simulation.clEnqueueReadBufferRect = read_rectangle;
    simulation.clEnqueueWriteBufferRect = write_rectangle;
    simulation.clEnqueueCopyBufferRect = copy_rectangle;
    simulation.clEnqueueMigrateMemObjects = migrate;
    simulation.clEnqueueNativeKernel = native_kernel;
    simulation.clEnqueueMarker = old_marker;
    simulation.clEnqueueWaitForEvents = old_wait;
    simulation.clCreateImage = create_image;
    simulation.clSVMAlloc = allocate_svm;
    simulation.clLinkProgram = link_program;
}
