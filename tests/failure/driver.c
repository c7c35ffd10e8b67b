#include "driver.h"

#include <dlfcn.h>
#include <stdatomic.h>

/* The loader's function of that name. */
#define REAL(name) (__extension__(__typeof__(&(name))) dlsym(RTLD_NEXT, #name))

typedef struct refusal {
    atomic_int codes[DEVICES];
    atomic_bool is_in_use;
} refusal;

static refusal contexts, enqueues, buffers, builds;
static cl_device_id ids[DEVICES];
static atomic_bool keeps_next, refuses_flush;
static _Atomic(cl_mem) kept;

static void refuse(refusal *kind, int device, cl_int code)
{
    cl_platform_id platform;
    if (!ids[0]) {
        ck_assert_int_eq(clGetPlatformIDs(1, &platform, NULL), CL_SUCCESS);
        ck_assert_int_eq(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, DEVICES, ids, NULL),
                         CL_SUCCESS);
    }
    kind->codes[device] = code;
    kind->is_in_use = true;
}

void refuse_contexts(int device, cl_int code)
{
    refuse(&contexts, device, code);
}

void refuse_enqueues(int device, cl_int code)
{
    refuse(&enqueues, device, code);
}

void refuse_buffers(int device, cl_int code)
{
    refuse(&buffers, device, code);
}

void refuse_builds(int device, cl_int code)
{
    refuse(&builds, device, code);
}

void mend_driver(void)
{
    refusal *kinds[] = {&contexts, &enqueues, &buffers, &builds};
    for (int i = 0; i < COUNT_OF(kinds); i++) {
        kinds[i]->is_in_use = false;
        for (int device = 0; device < DEVICES; device++)
            kinds[i]->codes[device] = CL_SUCCESS;
    }
}

void refuse_next_flush(void)
{
    refuses_flush = true;
}

void keep_next_host_buffer(void)
{
    keeps_next = true;
}

void drop_kept_buffer(void)
{
    ck_assert_int_eq(clReleaseMemObject(kept), CL_SUCCESS);
}

static cl_int code_for(refusal *kind, cl_device_id id)
{
    for (int device = 0; device < DEVICES && kind->is_in_use; device++)
        if (ids[device] == id)
            return kind->codes[device];
    return CL_SUCCESS;
}

static cl_int code_for_queue(cl_command_queue queue)
{
    cl_device_id id = NULL;
    if (enqueues.is_in_use)
        clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(cl_device_id), &id, NULL);
    return code_for(&enqueues, id);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
cl_context clCreateContext(const cl_context_properties *properties, cl_uint count,
                           const cl_device_id *devices,
                           void(CL_CALLBACK *notify)(const char *, const void *, size_t, void *),
                           void *context, cl_int *error)
{
    *error = code_for(&contexts, devices[0]);
    return *error ? NULL
                  : REAL(clCreateContext)(properties, count, devices, notify, context, error);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t bytes, void *host,
                      cl_int *error)
{
    cl_device_id id = NULL;
    if (buffers.is_in_use)
        clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof(cl_device_id), &id, NULL);
    *error = code_for(&buffers, id);
    cl_mem made = *error ? NULL : REAL(clCreateBuffer)(context, flags, bytes, host, error);
    if (made && host && atomic_exchange(&keeps_next, false)) {
        clRetainMemObject(made);
        kept = made;
    }
    return made;
}

cl_int clBuildProgram(cl_program program, cl_uint count, const cl_device_id *devices,
                      const char *options, void(CL_CALLBACK *notify)(cl_program, void *),
                      void *context)
{
    const cl_int code = code_for(&builds, devices[0]);
    return code ? code : REAL(clBuildProgram)(program, count, devices, options, notify, context);
}

cl_int clFlush(cl_command_queue queue)
{
    return atomic_exchange(&refuses_flush, false) ? CL_OUT_OF_RESOURCES : REAL(clFlush)(queue);
}

#define WAIT_PARAMETERS cl_uint wait_count, const cl_event *waits, cl_event *event
#define ENQUEUE(name, ...)                                                                         \
    const cl_int code = code_for_queue(queue);                                                     \
    return code ? code : REAL(name)(__VA_ARGS__, wait_count, waits, event)

cl_int clEnqueueMarkerWithWaitList(cl_command_queue queue, WAIT_PARAMETERS)
{
    ENQUEUE(clEnqueueMarkerWithWaitList, queue);
}

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint rank,
                              const size_t *offset, const size_t *items, const size_t *group,
                              WAIT_PARAMETERS)
{
    ENQUEUE(clEnqueueNDRangeKernel, queue, kernel, rank, offset, items, group);
}

cl_int clEnqueueReadBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                           size_t bytes, void *to, WAIT_PARAMETERS)
{
    ENQUEUE(clEnqueueReadBuffer, queue, buffer, blocks, offset, bytes, to);
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                            size_t bytes, const void *from, WAIT_PARAMETERS)
{
    ENQUEUE(clEnqueueWriteBuffer, queue, buffer, blocks, offset, bytes, from);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
