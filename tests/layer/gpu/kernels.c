/* Kernels and launches. A launch keeps a copy of the arguments, and sets them again when it runs.
 */
#include "layer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char launch_function[] = "clEnqueueNDRangeKernel";

struct argument {
    cl_kernel_arg_address_qualifier space;
    bool writable;
    size_t size; /* 0 until it is set */
    void *value; /* NULL for local memory and for no buffer */
};

struct kernel {
    struct object object;
    pthread_mutex_t lock; /* for the arguments, here and in the driver */
    /* Launches use a twin, since a driver may run one inside the enqueue, and setting the next
     * one's arguments must not wait for that. */
    cl_kernel twin;
    pthread_mutex_t twin_lock;
    cl_ulong own_local_memory;
    cl_uint count;
    struct argument arguments[];
};

struct launch {
    cl_uint rank;
    size_t offset[3];
    size_t global[3];
    size_t local[3];             /* zeros if left to the driver */
    struct argument arguments[]; /* their values follow */
};

static void destroy(struct object *object)
{
    struct kernel *kernel = (struct kernel *)object;
    for (cl_uint i = 0; i < kernel->count; i++)
        free(kernel->arguments[i].value);
    pthread_mutex_destroy(&kernel->lock);
    pthread_mutex_destroy(&kernel->twin_lock);
    driver.clReleaseKernel(kernel->twin);
    driver.clReleaseKernel(object->handle);
}

static struct argument describe_argument(cl_kernel handle, cl_uint index)
{
    struct argument argument = {.space = CL_KERNEL_ARG_ADDRESS_PRIVATE};
    cl_kernel_arg_type_qualifier qualifiers = 0;
    if (driver.clGetKernelArgInfo(handle, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER,
                                  sizeof argument.space, &argument.space, NULL) ||
        driver.clGetKernelArgInfo(handle, index, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof qualifiers,
                                  &qualifiers, NULL))
        violation(NO_DEVICE, 0, "clCreateKernel", "the driver does not describe argument %u",
                  index);
    argument.writable =
        argument.space == CL_KERNEL_ARG_ADDRESS_GLOBAL && !(qualifiers & CL_KERNEL_ARG_TYPE_CONST);
    return argument;
}

static cl_kernel make_twin(cl_kernel handle, cl_program program)
{
    size_t bytes = 0;
    driver.clGetKernelInfo(handle, CL_KERNEL_FUNCTION_NAME, 0, NULL, &bytes);
    char *name = allocate(bytes + 1);
    driver.clGetKernelInfo(handle, CL_KERNEL_FUNCTION_NAME, bytes, name, NULL);
    cl_kernel twin = driver.clCreateKernel(program, name, NULL);
    free(name);
    return twin;
}

static void adopt(cl_kernel handle, struct object *program)
{
    cl_uint count = 0;
    driver.clGetKernelInfo(handle, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL);
    struct kernel *kernel = allocate(sizeof *kernel + count * sizeof *kernel->arguments);
    kernel->object =
        (struct object){.handle = handle, .kind = KERNEL, .destroy = destroy, .parent = program};
    pthread_mutex_init(&kernel->lock, NULL);
    pthread_mutex_init(&kernel->twin_lock, NULL);
    kernel->twin = make_twin(handle, program->handle);
    driver.clGetKernelWorkGroupInfo(handle, device_handle(program->device),
                                    CL_KERNEL_LOCAL_MEM_SIZE, sizeof kernel->own_local_memory,
                                    &kernel->own_local_memory, NULL);
    kernel->count = count;
    for (cl_uint i = 0; i < count; i++)
        kernel->arguments[i] = describe_argument(handle, i);
    publish(&kernel->object);
}

static cl_kernel CL_API_CALL create(cl_program program_handle, const char *name, cl_int *error)
{
    struct object *program = find("clCreateKernel", PROGRAM, program_handle);
    if (!program)
        return finish_with(NULL, CL_INVALID_PROGRAM, error);
    cl_kernel handle = driver.clCreateKernel(program_handle, name, error);
    if (handle)
        adopt(handle, program);
    return handle;
}

static cl_int CL_API_CALL create_all(cl_program program_handle, cl_uint room, cl_kernel *kernels,
                                     cl_uint *count)
{
    struct object *program = find("clCreateKernelsInProgram", PROGRAM, program_handle);
    if (!program)
        return CL_INVALID_PROGRAM;
    cl_uint made = 0;
    cl_int code = driver.clCreateKernelsInProgram(program_handle, room, kernels, &made);
    for (cl_uint i = 0; !code && kernels && i < made; i++)
        adopt(kernels[i], program);
    if (count)
        *count = made;
    return code;
}

/* NULL if the argument is no buffer, or a null one. */
static cl_mem buffer_in(cl_kernel_arg_address_qualifier space, size_t size, const void *value)
{
    cl_mem handle = NULL;
    bool pointer = space == CL_KERNEL_ARG_ADDRESS_GLOBAL || space == CL_KERNEL_ARG_ADDRESS_CONSTANT;
    if (pointer && value && size == sizeof(cl_mem))
        memcpy(&handle, value, size);
    return handle;
}

static cl_int CL_API_CALL set_argument(cl_kernel handle, cl_uint index, size_t size,
                                       const void *value)
{
    static const char function[] = "clSetKernelArg";
    struct kernel *kernel = find(function, KERNEL, handle);
    if (!kernel)
        return CL_INVALID_KERNEL;
    if (index >= kernel->count)
        return CL_INVALID_ARG_INDEX;
    struct argument *argument = &kernel->arguments[index];
    cl_mem buffer = buffer_in(argument->space, size, value);
    if (buffer && !find(function, BUFFER, buffer))
        return CL_INVALID_MEM_OBJECT;
    pthread_mutex_lock(&kernel->lock);
    cl_int code = driver.clSetKernelArg(handle, index, size, value);
    if (!code) {
        free(argument->value);
        argument->value = value ? duplicate(value, size) : NULL;
        argument->size = size;
    }
    pthread_mutex_unlock(&kernel->lock);
    return code;
}

static cl_ulong local_memory_of(struct kernel *kernel)
{
    cl_ulong bytes = kernel->own_local_memory;
    pthread_mutex_lock(&kernel->lock);
    for (cl_uint i = 0; i < kernel->count; i++)
        if (kernel->arguments[i].space == CL_KERNEL_ARG_ADDRESS_LOCAL)
            bytes += kernel->arguments[i].size;
    pthread_mutex_unlock(&kernel->lock);
    return bytes;
}

static cl_int CL_API_CALL get_group_info(cl_kernel handle, cl_device_id device,
                                         cl_kernel_work_group_info key, QUERY_PARAMETERS)
{
    struct kernel *kernel = find("clGetKernelWorkGroupInfo", KERNEL, handle);
    if (!kernel)
        return CL_INVALID_KERNEL;
    bool simulated = !traits_of(kernel->object.device).cpu;
    if (simulated && key == CL_KERNEL_WORK_GROUP_SIZE)
        return REPLY(size_t, STRICT_GPU_MAX_WORK_GROUP);
    if (simulated && key == CL_KERNEL_PREFERRED_WORK_GROUP_SIZE_MULTIPLE)
        return REPLY(size_t, 32);
    if (key == CL_KERNEL_LOCAL_MEM_SIZE)
        return REPLY(cl_ulong, local_memory_of(kernel));
    return driver.clGetKernelWorkGroupInfo(handle, device, key, QUERY);
}

static cl_int check_geometry(struct kernel *kernel, cl_uint rank, const size_t *global,
                             const size_t *local)
{
    int device = kernel->object.device;
    if (rank < 1 || rank > 3)
        return violation(device, CL_INVALID_WORK_DIMENSION, launch_function, "%u dimensions", rank);
    size_t group = 1;
    for (cl_uint axis = 0; axis < rank; axis++) {
        if (!global || global[axis] == 0)
            return violation(device, CL_INVALID_GLOBAL_WORK_SIZE, launch_function,
                             "a global size is zero");
        if (local && (local[axis] == 0 || global[axis] % local[axis]))
            return violation(device, CL_INVALID_WORK_GROUP_SIZE, launch_function,
                             "local size %zu does not divide global size %zu", local[axis],
                             global[axis]);
        group *= local ? local[axis] : 1;
    }
    /* Legal, but the driver's choice costs a compilation for each global size. */
    if (!local)
        violation(device, 0, launch_function, "the local size is NULL");
    if (traits_of(device).cpu)
        return CL_SUCCESS;
    if (group > STRICT_GPU_MAX_WORK_GROUP || (local && rank == 3 && local[2] > MAX_GROUP_DEPTH))
        return violation(device, CL_INVALID_WORK_GROUP_SIZE, launch_function,
                         "a work-group of %zu is over the device's limits", group);
    cl_ulong local_memory = local_memory_of(kernel);
    if (local_memory > STRICT_GPU_LOCAL_MEMORY)
        return violation(device, CL_OUT_OF_RESOURCES, launch_function,
                         "%" PRIu64 " bytes of local memory; the device has %d",
                         (uint64_t)local_memory, STRICT_GPU_LOCAL_MEMORY);
    return CL_SUCCESS;
}

static cl_int start_launch(const struct command *command, cl_command_queue queue, cl_event *event)
{
    struct kernel *kernel = (struct kernel *)command->kernel;
    const struct launch *launch = command->details;
    cl_kernel handle = kernel->twin;
    cl_int code = CL_SUCCESS;
    pthread_mutex_lock(&kernel->twin_lock);
    for (cl_uint i = 0; i < kernel->count && !code; i++)
        code =
            driver.clSetKernelArg(handle, i, launch->arguments[i].size, launch->arguments[i].value);
    if (!code)
        code = driver.clEnqueueNDRangeKernel(
            queue, handle, launch->rank, launch->offset, launch->global,
            launch->local[0] ? launch->local : NULL, 0, NULL, event);
    pthread_mutex_unlock(&kernel->twin_lock);
    return code;
}

static size_t aligned(size_t bytes)
{
    return (bytes + sizeof(void *) - 1) / sizeof(void *) * sizeof(void *);
}

static struct launch *capture_arguments(struct kernel *kernel)
{
    pthread_mutex_lock(&kernel->lock);
    size_t bytes = sizeof(struct launch) + kernel->count * sizeof(struct argument);
    for (cl_uint i = 0; i < kernel->count; i++)
        bytes += kernel->arguments[i].value ? aligned(kernel->arguments[i].size) : 0;
    struct launch *launch = allocate(bytes);
    char *values = (char *)&launch->arguments[kernel->count];
    for (cl_uint i = 0; i < kernel->count; i++) {
        struct argument argument = kernel->arguments[i];
        if (argument.value) {
            argument.value = memcpy(values, argument.value, argument.size);
            values += aligned(argument.size);
        }
        launch->arguments[i] = argument;
    }
    pthread_mutex_unlock(&kernel->lock);
    return launch;
}

static cl_int list_uses(struct command *command, const struct argument *arguments, cl_uint count)
{
    for (cl_uint i = 0; i < count; i++) {
        const struct argument *argument = &arguments[i];
        if (argument->size == 0)
            return violation(command->kernel->device, CL_INVALID_KERNEL_ARGS, launch_function,
                             "argument %u is not set", i);
        cl_mem handle = buffer_in(argument->space, argument->size, argument->value);
        if (!handle)
            continue;
        struct buffer *buffer = find(launch_function, BUFFER, handle);
        if (!buffer)
            return CL_INVALID_MEM_OBJECT;
        bool writes = argument->writable && !(buffer->flags & CL_MEM_READ_ONLY);
        command->uses[command->use_count++] = (struct use){buffer, writes};
    }
    return CL_SUCCESS;
}

static cl_int CL_API_CALL enqueue_launch(cl_command_queue queue, cl_kernel handle, cl_uint rank,
                                         const size_t *offset, const size_t *global,
                                         const size_t *local, WAIT_PARAMETERS)
{
    struct kernel *kernel = find(launch_function, KERNEL, handle);
    if (!kernel)
        return CL_INVALID_KERNEL;
    cl_int code = check_geometry(kernel, rank, global, local);
    if (code)
        return code;
    struct launch *launch = capture_arguments(kernel);
    launch->rank = rank;
    for (cl_uint axis = 0; axis < rank; axis++) {
        launch->offset[axis] = offset ? offset[axis] : 0;
        launch->global[axis] = global[axis];
        launch->local[axis] = local ? local[axis] : 0;
    }
    struct command *command =
        new_command(launch_function, CL_COMMAND_NDRANGE_KERNEL, kernel->count);
    command->start = start_launch;
    command->details = launch;
    command->kernel = &kernel->object;
    code = list_uses(command, launch->arguments, kernel->count);
    if (code) {
        free_command(command);
        return code;
    }
    return submit(command, queue, false, WAIT);
}

static cl_int CL_API_CALL enqueue_task(cl_command_queue queue, cl_kernel kernel, WAIT_PARAMETERS)
{
    const size_t one = 1;
    return enqueue_launch(queue, kernel, 1, NULL, &one, &one, WAIT);
}

static cl_int CL_API_CALL retain_kernel(cl_kernel kernel)
{
    return retain("clRetainKernel", KERNEL, kernel);
}

static cl_int CL_API_CALL release_kernel(cl_kernel kernel)
{
    return release("clReleaseKernel", KERNEL, kernel);
}

void install_kernels(void)
{
    simulation.clCreateKernel = create;
    simulation.clCreateKernelsInProgram = create_all;
    simulation.clSetKernelArg = set_argument;
    simulation.clGetKernelWorkGroupInfo = get_group_info;
    simulation.clEnqueueNDRangeKernel = enqueue_launch;
    simulation.clEnqueueTask = enqueue_task;
    simulation.clRetainKernel = retain_kernel;
    simulation.clReleaseKernel = release_kernel;
}
