/* The OpenCL functions that pass through the layer. The includer defines:
 *   STATUS(name, subject, parameters, arguments)        for those that return a status
 *   CREATE(type, name, subject, parameters, arguments)  for those that report in `error`
 *   REFERENCE(name, type)                               for retain and release, which never fail
 * `subject` is the handle that tells which device a call concerns. */

#define FIRST(count, list) ((count) && (list) ? (list)[0] : NULL)
#define BUILD_NOTICE void(CL_CALLBACK * notify)(cl_program, void *), void *data
#define CONTEXT_NOTICE                                                                             \
    void(CL_CALLBACK * notify)(const char *, const void *, size_t, void *), void *data
#define INFO(name, type)                                                                           \
    STATUS(name, object, (type object, cl_uint key, QUERY_PARAMETERS), (object, key, QUERY))
#define DEVICE_INFO(name, type)                                                                    \
    STATUS(name, object, (type object, cl_device_id device, cl_uint key, QUERY_PARAMETERS),        \
           (object, device, key, QUERY))

INFO(clGetPlatformInfo, cl_platform_id)
INFO(clGetDeviceInfo, cl_device_id)
INFO(clGetContextInfo, cl_context)
INFO(clGetCommandQueueInfo, cl_command_queue)
INFO(clGetMemObjectInfo, cl_mem)
INFO(clGetProgramInfo, cl_program)
INFO(clGetKernelInfo, cl_kernel)
INFO(clGetEventInfo, cl_event)
INFO(clGetEventProfilingInfo, cl_event)
DEVICE_INFO(clGetProgramBuildInfo, cl_program)
DEVICE_INFO(clGetKernelWorkGroupInfo, cl_kernel)

REFERENCE(clRetainContext, cl_context)
REFERENCE(clReleaseContext, cl_context)
REFERENCE(clRetainCommandQueue, cl_command_queue)
REFERENCE(clReleaseCommandQueue, cl_command_queue)
REFERENCE(clRetainMemObject, cl_mem)
REFERENCE(clReleaseMemObject, cl_mem)
REFERENCE(clRetainProgram, cl_program)
REFERENCE(clReleaseProgram, cl_program)
REFERENCE(clRetainKernel, cl_kernel)
REFERENCE(clReleaseKernel, cl_kernel)
REFERENCE(clRetainEvent, cl_event)
REFERENCE(clReleaseEvent, cl_event)

/* clang-format off */
STATUS(clGetPlatformIDs, NULL, (cl_uint room, cl_platform_id *platforms, cl_uint *count),
       (room, platforms, count))
STATUS(clGetDeviceIDs, NULL,
       (cl_platform_id platform, cl_device_type type, cl_uint room, cl_device_id *devices,
        cl_uint *count),
       (platform, type, room, devices, count))
STATUS(clCreateSubDevices, device,
       (cl_device_id device, const cl_device_partition_property *how, cl_uint room,
        cl_device_id *parts, cl_uint *count),
       (device, how, room, parts, count))
CREATE(cl_context, clCreateContext, FIRST(count, devices),
       (const cl_context_properties *properties, cl_uint count, const cl_device_id *devices,
        CONTEXT_NOTICE, cl_int *error),
       (properties, count, devices, notify, data, error))
CREATE(cl_context, clCreateContextFromType, NULL,
       (const cl_context_properties *properties, cl_device_type type, CONTEXT_NOTICE,
        cl_int *error),
       (properties, type, notify, data, error))

CREATE(cl_command_queue, clCreateCommandQueue, context,
       (cl_context context, cl_device_id device, cl_command_queue_properties flags, cl_int *error),
       (context, device, flags, error))
CREATE(cl_command_queue, clCreateCommandQueueWithProperties, context,
       (cl_context context, cl_device_id device, const cl_queue_properties *properties,
        cl_int *error),
       (context, device, properties, error))
STATUS(clFlush, queue, (cl_command_queue queue), (queue))
STATUS(clFinish, queue, (cl_command_queue queue), (queue))

CREATE(cl_mem, clCreateBuffer, context,
       (cl_context context, cl_mem_flags flags, size_t size, void *host, cl_int *error),
       (context, flags, size, host, error))
CREATE(cl_mem, clCreateSubBuffer, buffer,
       (cl_mem buffer, cl_mem_flags flags, cl_buffer_create_type type, const void *region,
        cl_int *error),
       (buffer, flags, type, region, error))
STATUS(clSetMemObjectDestructorCallback, buffer,
       (cl_mem buffer, void(CL_CALLBACK *notify)(cl_mem, void *), void *data),
       (buffer, notify, data))

CREATE(cl_program, clCreateProgramWithSource, context,
       (cl_context context, cl_uint count, const char **texts, const size_t *lengths,
        cl_int *error),
       (context, count, texts, lengths, error))
CREATE(cl_program, clCreateProgramWithBinary, context,
       (cl_context context, cl_uint count, const cl_device_id *devices, const size_t *lengths,
        const unsigned char **binaries, cl_int *statuses, cl_int *error),
       (context, count, devices, lengths, binaries, statuses, error))
STATUS(clBuildProgram, program,
       (cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
        BUILD_NOTICE),
       (program, count, devices, options, notify, data))

CREATE(cl_kernel, clCreateKernel, program, (cl_program program, const char *name, cl_int *error),
       (program, name, error))
STATUS(clCreateKernelsInProgram, program,
       (cl_program program, cl_uint room, cl_kernel *kernels, cl_uint *count),
       (program, room, kernels, count))
STATUS(clGetKernelArgInfo, kernel, (cl_kernel kernel, cl_uint index, cl_uint key, QUERY_PARAMETERS),
       (kernel, index, key, QUERY))
STATUS(clSetKernelArg, kernel, (cl_kernel kernel, cl_uint index, size_t size, const void *value),
       (kernel, index, size, value))

CREATE(cl_event, clCreateUserEvent, context, (cl_context context, cl_int *error), (context, error))
STATUS(clSetUserEventStatus, event, (cl_event event, cl_int status), (event, status))
STATUS(clWaitForEvents, FIRST(count, events), (cl_uint count, const cl_event *events),
       (count, events))
STATUS(clSetEventCallback, event,
       (cl_event event, cl_int status, void(CL_CALLBACK *notify)(cl_event, cl_int, void *),
        void *data),
       (event, status, notify, data))

STATUS(clEnqueueReadBuffer, queue,
       (cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
        void *host, WAIT_PARAMETERS),
       (queue, buffer, blocking, offset, size, host, WAIT))
STATUS(clEnqueueWriteBuffer, queue,
       (cl_command_queue queue, cl_mem buffer, cl_bool blocking, size_t offset, size_t size,
        const void *host, WAIT_PARAMETERS),
       (queue, buffer, blocking, offset, size, host, WAIT))
STATUS(clEnqueueCopyBuffer, queue,
       (cl_command_queue queue, cl_mem source, cl_mem target, size_t from, size_t to, size_t size,
        WAIT_PARAMETERS),
       (queue, source, target, from, to, size, WAIT))
STATUS(clEnqueueFillBuffer, queue,
       (cl_command_queue queue, cl_mem buffer, const void *pattern, size_t pattern_size,
        size_t offset, size_t size, WAIT_PARAMETERS),
       (queue, buffer, pattern, pattern_size, offset, size, WAIT))
CREATE(void *, clEnqueueMapBuffer, queue,
       (cl_command_queue queue, cl_mem buffer, cl_bool blocking, cl_map_flags flags, size_t offset,
        size_t size, WAIT_PARAMETERS, cl_int *error),
       (queue, buffer, blocking, flags, offset, size, WAIT, error))
STATUS(clEnqueueUnmapMemObject, queue,
       (cl_command_queue queue, cl_mem buffer, void *pointer, WAIT_PARAMETERS),
       (queue, buffer, pointer, WAIT))
STATUS(clEnqueueNDRangeKernel, queue,
       (cl_command_queue queue, cl_kernel kernel, cl_uint rank, const size_t *offset,
        const size_t *global, const size_t *local, WAIT_PARAMETERS),
       (queue, kernel, rank, offset, global, local, WAIT))
STATUS(clEnqueueTask, queue, (cl_command_queue queue, cl_kernel kernel, WAIT_PARAMETERS),
       (queue, kernel, WAIT))
STATUS(clEnqueueMarkerWithWaitList, queue, (cl_command_queue queue, WAIT_PARAMETERS), (queue, WAIT))
STATUS(clEnqueueBarrierWithWaitList, queue, (cl_command_queue queue, WAIT_PARAMETERS),
       (queue, WAIT))
/* clang-format on */

#undef FIRST
#undef BUILD_NOTICE
#undef CONTEXT_NOTICE
#undef INFO
#undef DEVICE_INFO
#undef STATUS
#undef CREATE
#undef REFERENCE
