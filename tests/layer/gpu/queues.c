/* Queues, and the thread of each that runs flushed commands in order. */
#include "layer.h"

#include <stdlib.h>

struct queue *open_queues;

void flush_queue(struct queue *queue)
{
    if (queue->unflushed || queue->closing)
        pthread_cond_signal(&queue->changed);
    for (; queue->unflushed; queue->unflushed = queue->unflushed->next) {
        set_event_status(queue->unflushed->event, CL_SUBMITTED);
        COUNT(queue->object.device, kernels_flushed, queue->unflushed->kernel != NULL);
    }
}

void wake_queues(const struct object *context)
{
    for (struct queue *queue = open_queues; queue; queue = queue->next)
        if (queue->first && (!context || queue->object.context == context))
            pthread_cond_signal(&queue->changed);
}

static bool is_held(const struct command *command, enum hold held)
{
    if (held == HOLD_KERNELS)
        return command->kernel != NULL;
    if (held == HOLD_TRANSFERS)
        return command->type == CL_COMMAND_READ_BUFFER || command->type == CL_COMMAND_WRITE_BUFFER;
    return held == HOLD_ALL;
}

static bool can_start(const struct queue *queue)
{
    const struct command *command = queue->first;
    if (command == queue->unflushed || is_held(command, device_states[queue->object.device].held))
        return false;
    for (cl_uint i = 0; i < command->wait_count; i++)
        if (command->waits[i]->status > CL_COMPLETE)
            return false;
    return true;
}

/* Why the first command must fail instead of running, if it must. */
static cl_int reason_to_fail(const struct queue *queue)
{
    if (queue->failure)
        return queue->failure;
    for (cl_uint i = 0; i < queue->first->wait_count; i++)
        if (queue->first->waits[i]->status < 0)
            return CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    return command_fault(queue->object.device);
}

static cl_ulong profiled_time(cl_event real)
{
    cl_ulong start = 0;
    cl_ulong end = 0;
    driver.clGetEventProfilingInfo(real, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
    driver.clGetEventProfilingInfo(real, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    return end > start ? end - start : 0;
}

static bool has_ended(cl_event real)
{
    cl_int status = CL_QUEUED;
    driver.clGetEventInfo(real, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
    return status <= CL_COMPLETE;
}

struct effort {
    cl_ulong profiled;    /* leaves out compiling */
    cl_ulong thread_time; /* leaves out preemption, and what other threads did */
    bool elsewhere;       /* the command outlasted its enqueue */
};

static cl_int run_in_driver(const struct queue *queue, const struct command *command,
                            struct effort *effort)
{
    cl_event real = NULL;
    const cl_ulong before = thread_time();
    cl_int code = command->start(command, queue->object.handle, &real);
    if (!code) {
        effort->thread_time = thread_time() - before;
        effort->elsewhere = !has_ended(real);
        code = driver.clWaitForEvents(1, &real);
        effort->profiled = profiled_time(real);
        driver.clReleaseEvent(real);
    }
    if (code)
        violation(queue->object.device, code, command->function, "the driver gave error %d", code);
    return code;
}

static cl_ulong work_in(struct effort effort, struct device_state *device)
{
    device->driver_has_threads |= effort.elsewhere;
    if (device->driver_has_threads || effort.profiled < effort.thread_time)
        return effort.profiled;
    return effort.thread_time;
}

/* Returns at the command's modelled end. Holds the lock on entry and on return. */
static cl_int run(struct queue *queue, const struct command *command)
{
    struct effort effort = {0};
    set_event_status(command->event, CL_RUNNING);
    const cl_ulong when = time_to_work(queue, command);
    unlock_state();
    run_callbacks(command->event);
    sleep_until(when);
    const cl_int code = command->start ? run_in_driver(queue, command, &effort) : CL_SUCCESS;
    lock_state();
    if (code)
        return code;
    const cl_ulong work = work_in(effort, &device_states[queue->object.device]);
    const cl_ulong end = schedule(queue, command, work);
    unlock_state();
    sleep_until(end);
    lock_state();
    return CL_SUCCESS;
}

static void end_first(struct queue *queue, struct command *command, cl_int status)
{
    int device = queue->object.device;
    queue->first = command->next;
    if (!queue->first)
        queue->last = NULL;
    queue->failure = status;
    COUNT(device, unfinished_commands, -1);
    if (status == CL_COMPLETE) {
        COUNT(device, kernels_run, command->kernel != NULL);
        COUNT(device, bytes_to_device, command->bytes_to_device);
        COUNT(device, bytes_from_device, command->bytes_from_device);
        COUNT(device, pinned_bytes_moved, command->pinned_bytes_moved);
    }
    set_event_status(command->event, status);
    retire_command(command);
}

/* Holds the lock on entry and on return. */
static void run_first(struct queue *queue, struct command *command)
{
    struct event *event = command->event;
    cl_int status = reason_to_fail(queue);
    pin(&event->object);
    if (!status)
        status = run(queue, command);
    end_first(queue, command, status);
    unlock_state();
    run_callbacks(event);
    lock_state();
    unpin(&event->object);
    unlock_state();
    lock_state();
}

static void *work(void *argument)
{
    struct queue *queue = argument;
    lock_state();
    while (queue->first || !queue->closing) {
        if (queue->first && can_start(queue))
            run_first(queue, queue->first);
        else
            await_state(&queue->changed);
    }
    struct queue **link = &open_queues;
    while (*link != queue)
        link = &(*link)->next;
    *link = queue->next;
    unpin(&queue->object);
    unlock_state();
    return NULL;
}

static void destroy(struct object *object)
{
    pthread_cond_destroy(&((struct queue *)object)->changed);
    driver.clReleaseCommandQueue(object->handle);
}

static cl_command_queue adopt(cl_command_queue handle, struct object *context, bool profiles,
                              cl_int *error)
{
    if (!handle)
        return NULL;
    struct queue *queue = allocate(sizeof *queue);
    queue->object =
        (struct object){.handle = handle, .kind = QUEUE, .destroy = destroy, .parent = context};
    queue->profiles = profiles;
    pthread_cond_init(&queue->changed, NULL);
    lock_state();
    if (pthread_create(&queue->worker, NULL, work, queue)) {
        unlock_state();
        destroy(&queue->object);
        free(queue);
        return finish_with(NULL, CL_OUT_OF_HOST_MEMORY, error);
    }
    add_object(&queue->object);
    pin(&queue->object);
    queue->next = open_queues;
    open_queues = queue;
    unlock_state();
    return handle;
}

static cl_command_queue CL_API_CALL create(cl_context handle, cl_device_id device,
                                           cl_command_queue_properties flags, cl_int *error)
{
    struct object *context = find("clCreateCommandQueue", CONTEXT, handle);
    if (!context)
        return finish_with(NULL, CL_INVALID_CONTEXT, error);
    return adopt(
        driver.clCreateCommandQueue(handle, device, flags | CL_QUEUE_PROFILING_ENABLE, error),
        context, flags & CL_QUEUE_PROFILING_ENABLE, error);
}

static cl_command_queue CL_API_CALL create_with_list(cl_context handle, cl_device_id device,
                                                     const cl_queue_properties *list, cl_int *error)
{
    cl_command_queue_properties flags = 0;
    for (; list && list[0]; list += 2) {
        if (list[0] != CL_QUEUE_PROPERTIES)
            return finish_with(NULL, CL_INVALID_VALUE, error);
        flags = list[1];
    }
    return create(handle, device, flags, error);
}

static cl_int CL_API_CALL get_info(cl_command_queue handle, cl_command_queue_info key,
                                   QUERY_PARAMETERS)
{
    const struct queue *queue = find("clGetCommandQueueInfo", QUEUE, handle);
    if (!queue)
        return CL_INVALID_COMMAND_QUEUE;
    const cl_int code = driver.clGetCommandQueueInfo(handle, key, QUERY);
    if (!code && key == CL_QUEUE_PROPERTIES && value && !queue->profiles)
        *(cl_command_queue_properties *)value &=
            ~(cl_command_queue_properties)CL_QUEUE_PROFILING_ENABLE;
    return code;
}

static cl_int flush_and_wait(const char *function, cl_command_queue handle, bool wait)
{
    lock_state();
    struct queue *queue = find_locked(function, QUEUE, handle);
    if (queue) {
        COUNT(queue->object.device, empty_flushes, !wait && !queue->unflushed);
        COUNT(queue->object.device, blocked_waits, wait && queue->last);
        flush_queue(queue);
    }
    /* As in PoCL and rusticl, finishing does not report a failed command. */
    if (queue && wait && queue->last)
        await_event(queue->last->event);
    unlock_state();
    return queue ? CL_SUCCESS : CL_INVALID_COMMAND_QUEUE;
}

static cl_int CL_API_CALL flush(cl_command_queue handle)
{
    return flush_and_wait("clFlush", handle, false);
}

static cl_int CL_API_CALL finish(cl_command_queue handle)
{
    return flush_and_wait("clFinish", handle, true);
}

static cl_int CL_API_CALL retain_queue(cl_command_queue handle)
{
    return retain("clRetainCommandQueue", QUEUE, handle);
}

static cl_int CL_API_CALL release_queue(cl_command_queue handle)
{
    lock_state();
    struct queue *queue = find_locked("clReleaseCommandQueue", QUEUE, handle);
    if (!queue) {
        unlock_state();
        return CL_INVALID_COMMAND_QUEUE;
    }
    pthread_t worker = queue->worker;
    bool last = queue->object.references == 1;
    bool idle = !queue->first;
    queue->closing = last;
    flush_queue(queue);
    disown(&queue->object);
    unlock_state();
    /* An idle thread is joined, so that it is not in the driver while the process exits. */
    if (last && idle && !pthread_equal(worker, pthread_self()))
        pthread_join(worker, NULL);
    else if (last)
        pthread_detach(worker);
    return CL_SUCCESS;
}

static cl_int CL_API_CALL enqueue_marker(cl_command_queue queue, WAIT_PARAMETERS)
{
    return submit(new_command("clEnqueueMarkerWithWaitList", CL_COMMAND_MARKER, 0), queue, false,
                  WAIT);
}

static cl_int CL_API_CALL enqueue_barrier(cl_command_queue queue, WAIT_PARAMETERS)
{
    return submit(new_command("clEnqueueBarrierWithWaitList", CL_COMMAND_BARRIER, 0), queue, false,
                  WAIT);
}

void install_queues(void)
{
    simulation.clCreateCommandQueue = create;
    simulation.clCreateCommandQueueWithProperties = create_with_list;
    simulation.clGetCommandQueueInfo = get_info;
    simulation.clFlush = flush;
    simulation.clFinish = finish;
    simulation.clEnqueueMarkerWithWaitList = enqueue_marker;
    simulation.clEnqueueBarrierWithWaitList = enqueue_barrier;
    simulation.clRetainCommandQueue = retain_queue;
    simulation.clReleaseCommandQueue = release_queue;
}
