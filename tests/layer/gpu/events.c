/* Events. They are the layer's own: the driver never sees one. */
#include "layer.h"

#include <stdlib.h>

typedef void(CL_CALLBACK *event_notice)(cl_event, cl_int, void *);

static void destroy(struct object *object)
{
    struct event *event = (struct event *)object;
    while (event->callbacks) {
        struct callback *callback = event->callbacks;
        event->callbacks = callback->next;
        free(callback);
    }
    pthread_cond_destroy(&event->ended);
}

struct event *add_event(struct object *parent, cl_command_type type, cl_int status)
{
    struct event *event = allocate(sizeof *event);
    event->object =
        (struct object){.handle = event, .kind = EVENT, .destroy = destroy, .parent = parent};
    event->type = type;
    event->status = status;
    event->times[ENQUEUED] = now();
    pthread_cond_init(&event->ended, NULL);
    add_object(&event->object);
    return event;
}

struct queue *queue_of(const struct event *event)
{
    return event->object.parent->kind == QUEUE ? (struct queue *)event->object.parent : NULL;
}

void set_event_status(struct event *event, cl_int status)
{
    event->status = status;
    if (status == CL_SUBMITTED)
        event->times[FLUSHED] = now();
    if (status > CL_COMPLETE)
        return;
    if (!event->times[ENDED])
        event->times[ENDED] = now();
    pthread_cond_broadcast(&event->ended);
    if (event->awaited)
        wake_queues(event->object.context);
}

cl_int await_event(struct event *event)
{
    pin(&event->object);
    while (event->status > CL_COMPLETE)
        await_state(&event->ended);
    cl_int code = event->status ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : CL_SUCCESS;
    unpin(&event->object);
    return code;
}

void run_callbacks(struct event *event)
{
    for (;;) {
        lock_state();
        cl_int status = event->status;
        struct callback **link = &event->callbacks;
        while (*link && (*link)->status < status)
            link = &(*link)->next;
        struct callback *callback = *link;
        if (callback)
            *link = callback->next;
        unlock_state();
        if (!callback)
            return;
        if (status < 0)
            callback->status = status;
        deliver(callback);
    }
}

/* A callback may release the last reference, so the event is pinned around it. */
static void unlock_and_run_callbacks(struct event *event)
{
    pin(&event->object);
    unlock_state();
    run_callbacks(event);
    lock_state();
    unpin(&event->object);
    unlock_state();
}

static cl_int CL_API_CALL set_callback(cl_event handle, cl_int status, event_notice notify,
                                       void *data)
{
    struct event *event = find("clSetEventCallback", EVENT, handle);
    if (!event)
        return CL_INVALID_EVENT;
    if (!notify || status < CL_COMPLETE || status > CL_SUBMITTED)
        return CL_INVALID_VALUE;
    lock_state();
    struct callback callback = {.device = event->object.device,
                                .event = event,
                                .status = status,
                                .event_ended = notify,
                                .data = data,
                                .next = event->callbacks};
    COUNT(callback.device, event_callbacks, 1);
    event->callbacks = duplicate(&callback, sizeof callback);
    unlock_and_run_callbacks(event);
    return CL_SUCCESS;
}

static cl_event CL_API_CALL create_user_event(cl_context handle, cl_int *error)
{
    lock_state();
    struct object *context = find_locked("clCreateUserEvent", CONTEXT, handle);
    struct event *event = context ? add_event(context, CL_COMMAND_USER, CL_SUBMITTED) : NULL;
    unlock_state();
    return finish_with(event, event ? CL_SUCCESS : CL_INVALID_CONTEXT, error);
}

static cl_int CL_API_CALL set_user_status(cl_event handle, cl_int status)
{
    struct event *event = find("clSetUserEventStatus", EVENT, handle);
    if (!event || event->type != CL_COMMAND_USER)
        return CL_INVALID_EVENT;
    if (status > CL_COMPLETE)
        return CL_INVALID_VALUE;
    lock_state();
    bool unset = event->status > CL_COMPLETE;
    if (unset)
        set_event_status(event, status);
    unlock_and_run_callbacks(event);
    return unset ? CL_SUCCESS : CL_INVALID_OPERATION;
}

static cl_int wait_locked(cl_uint count, const cl_event *handles)
{
    static const char function[] = "clWaitForEvents";
    struct event *const *events = (struct event *const *)handles;
    for (cl_uint i = 0; i < count; i++) {
        if (!find_locked(function, EVENT, handles[i]))
            return CL_INVALID_EVENT;
        if (events[i]->object.context != events[0]->object.context)
            return violation(events[i]->object.device, CL_INVALID_CONTEXT, function,
                             "an event belongs to another context");
    }
    for (cl_uint i = 0; i < count; i++)
        if (queue_of(events[i]) && events[i]->status == CL_QUEUED)
            flush_queue(queue_of(events[i]));
    cl_int code = CL_SUCCESS;
    for (cl_uint i = 0; i < count; i++) {
        COUNT(events[i]->object.device, blocked_waits, events[i]->status > CL_COMPLETE);
        if (await_event(events[i]))
            code = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
    }
    return code;
}

static cl_int CL_API_CALL wait_for_events(cl_uint count, const cl_event *handles)
{
    if (count == 0 || !handles)
        return CL_INVALID_VALUE;
    lock_state();
    cl_int code = wait_locked(count, handles);
    unlock_state();
    return code;
}

static cl_int describe(const struct event *event, cl_event_info key, QUERY_PARAMETERS)
{
    const struct queue *queue = queue_of(event);
    switch (key) {
    case CL_EVENT_COMMAND_EXECUTION_STATUS:
        return REPLY(cl_int, event->status);
    case CL_EVENT_COMMAND_TYPE:
        return REPLY(cl_command_type, event->type);
    case CL_EVENT_COMMAND_QUEUE:
        return REPLY(void *, queue ? queue->object.handle : NULL);
    case CL_EVENT_CONTEXT:
        return REPLY(void *, event->object.context->handle);
    case CL_EVENT_REFERENCE_COUNT:
        return REPLY(cl_uint, (cl_uint)event->object.references);
    default:
        return CL_INVALID_VALUE;
    }
}

static cl_int CL_API_CALL get_info(cl_event handle, cl_event_info key, QUERY_PARAMETERS)
{
    lock_state();
    /* A callback may ask about an event that its caller has released. */
    const struct object *object = find_any(handle);
    if (!object || object->kind != EVENT)
        object = find_locked("clGetEventInfo", EVENT, handle);
    cl_int code = object ? describe((const struct event *)object, key, QUERY) : CL_INVALID_EVENT;
    unlock_state();
    return code;
}

static cl_int CL_API_CALL get_time(cl_event handle, cl_profiling_info key, QUERY_PARAMETERS)
{
    const struct event *event = find("clGetEventProfilingInfo", EVENT, handle);
    if (!event)
        return CL_INVALID_EVENT;
    if (key < CL_PROFILING_COMMAND_QUEUED || key > CL_PROFILING_COMMAND_END)
        return CL_INVALID_VALUE;
    lock_state();
    bool available = event->status == CL_COMPLETE && queue_of(event) && queue_of(event)->profiles;
    unlock_state();
    return available ? REPLY(cl_ulong, event->times[key - CL_PROFILING_COMMAND_QUEUED])
                     : CL_PROFILING_INFO_NOT_AVAILABLE;
}

static cl_int CL_API_CALL retain_event(cl_event event)
{
    return retain("clRetainEvent", EVENT, event);
}

static cl_int CL_API_CALL release_event(cl_event event)
{
    return release("clReleaseEvent", EVENT, event);
}

void install_events(void)
{
    simulation.clCreateUserEvent = create_user_event;
    simulation.clSetUserEventStatus = set_user_status;
    simulation.clSetEventCallback = set_callback;
    simulation.clWaitForEvents = wait_for_events;
    simulation.clGetEventInfo = get_info;
    simulation.clGetEventProfilingInfo = get_time;
    simulation.clRetainEvent = retain_event;
    simulation.clReleaseEvent = release_event;
}
