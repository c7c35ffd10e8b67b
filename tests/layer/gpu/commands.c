/* Enqueueing: a command is checked against its context and against the work of other queues. */
#include "layer.h"

#include <stdlib.h>

struct command *new_command(const char *function, cl_command_type type, size_t most_uses)
{
    struct command *command = allocate(sizeof *command + most_uses * sizeof *command->uses);
    command->function = function;
    command->type = type;
    return command;
}

void free_command(struct command *command)
{
    free(command->details);
    free(command->waits);
    free(command);
}

static void visit_objects(const struct command *command, void (*visit)(struct object *))
{
    for (size_t i = 0; i < command->use_count; i++)
        visit(&command->uses[i].buffer->object);
    for (cl_uint i = 0; i < command->wait_count; i++)
        visit(&command->waits[i]->object);
    if (command->kernel)
        visit(command->kernel);
    visit(&command->event->object);
}

void retire_command(struct command *command)
{
    visit_objects(command, unpin);
    free_command(command);
}

static cl_int check_context(const struct command *command, const struct queue *queue,
                            const struct object *object, const char *what)
{
    if (object->context == queue->object.context)
        return CL_SUCCESS;
    return violation(queue->object.device, CL_INVALID_CONTEXT, command->function,
                     "%s belongs to another context", what);
}

static cl_int check_and_set_waits(struct command *command, const struct queue *queue, cl_uint count,
                                  const cl_event *handles)
{
    if (!count != !handles)
        return violation(queue->object.device, CL_INVALID_EVENT_WAIT_LIST, command->function,
                         "the wait list and its length disagree");
    cl_int code =
        command->kernel ? check_context(command, queue, command->kernel, "the kernel") : 0;
    for (size_t i = 0; i < command->use_count && !code; i++)
        code = check_context(command, queue, &command->uses[i].buffer->object, "a buffer");
    command->waits = count ? allocate(count * sizeof(struct event *)) : NULL;
    for (cl_uint i = 0; i < count && !code; i++) {
        struct event *event = find_locked(command->function, EVENT, handles[i]);
        if (!event)
            return CL_INVALID_EVENT_WAIT_LIST;
        code = check_context(command, queue, &event->object, "an event");
        event->awaited = true;
        command->waits[command->wait_count++] = event;
    }
    return code;
}

static const struct object *whole_of(const struct buffer *buffer)
{
    return buffer->object.parent->kind == BUFFER ? buffer->object.parent : &buffer->object;
}

/* The specification's unit is the buffer or sub-buffer, whichever bytes of it are touched. */
static bool clash(struct use a, struct use b)
{
    return (a.writes || b.writes) && whole_of(a.buffer) == whole_of(b.buffer) &&
           a.buffer->origin < b.buffer->origin + b.buffer->size &&
           b.buffer->origin < a.buffer->origin + a.buffer->size;
}

static bool commands_clash(const struct command *a, const struct command *b)
{
    for (size_t i = 0; i < a->use_count; i++)
        for (size_t j = 0; j < b->use_count; j++)
            if (clash(a->uses[i], b->uses[j]))
                return true;
    return false;
}

/* Whether `later` cannot start before the unfinished `earlier` has ended. What a user event stands
 * for is unknown, so it gets the benefit of the doubt. */
static bool follows(const struct event *later,
                    const struct event *earlier) // NOLINT(misc-no-recursion)
{
    const struct queue *queue = queue_of(later);
    if (later->status <= CL_COMPLETE)
        return false;
    if (!queue)
        return true;
    if (queue == queue_of(earlier))
        return later->position >= earlier->position;
    for (const struct command *command = queue->first;
         command && command->event->position <= later->position; command = command->next)
        for (cl_uint i = 0; i < command->wait_count; i++)
            if (queue_of(command->waits[i]) != queue && follows(command->waits[i], earlier))
                return true;
    return false;
}

static void check_other_queues(const struct command *command, const struct queue *queue)
{
    for (const struct queue *other = open_queues; other; other = other->next) {
        if (other == queue || other->object.context != queue->object.context)
            continue;
        /* What follows a queue's last clashing command follows the earlier ones too. */
        const struct command *latest = NULL;
        for (const struct command *rival = other->first; rival; rival = rival->next)
            if (commands_clash(command, rival))
                latest = rival;
        if (latest && !follows(command->event, latest->event))
            violation(queue->object.device, 0, command->function,
                      "a buffer is also used by an unfinished %s on another queue, and one of the "
                      "two writes it",
                      latest->function);
    }
}

static void append(struct command *command, struct queue *queue)
{
    command->event = add_event(&queue->object, command->type, CL_QUEUED);
    command->event->position = ++queue->enqueued;
    visit_objects(command, pin);
    *(queue->last ? &queue->last->next : &queue->first) = command;
    queue->last = command;
    if (!queue->unflushed)
        queue->unflushed = command;
    COUNT(queue->object.device, commands, 1);
    COUNT(queue->object.device, unfinished_commands, 1);
    COUNT(queue->object.device, kernels, command->kernel != NULL);
}

cl_int submit(struct command *command, cl_command_queue handle, bool blocking, WAIT_PARAMETERS)
{
    lock_state();
    struct queue *queue = find_locked(command->function, QUEUE, handle);
    cl_int code = queue ? check_and_set_waits(command, queue, wait_count, wait_list)
                        : CL_INVALID_COMMAND_QUEUE;
    for (size_t i = 0; i < command->use_count && !code; i++)
        code = allocate_late(command->uses[i].buffer);
    if (code) {
        unlock_state();
        free_command(command);
        return code;
    }
    append(command, queue);
    check_other_queues(command, queue);
    struct event *own = command->event;
    if (blocking) {
        flush_queue(queue);
        code = await_event(own);
    } else if (command->blocks_anyway) {
        COUNT(queue->object.device, blocked_transfers, 1);
        flush_queue(queue);
        await_event(own);
    }
    if (event && !code)
        *event = own->object.handle;
    else
        disown(&own->object);
    unlock_state();
    return code;
}
