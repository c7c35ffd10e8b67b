#include "device/task.h"

#include "device/event.h"

#include <stdlib.h>
#include <string.h>

d0_status d0i_task_create(task **created, d0_event *call, lane *where)
{
    task *work = *created = calloc(1, sizeof *work);
    if (!work)
        return FAIL_HOST_MEMORY();
    atomic_init(&work->references, 1);
    work->lane = where;
    work->event = call;
    d0i_task_needs(work, call->prerequisite);
    return D0_OK;
}

task *d0i_task_retain(task *work)
{
    if (work)
        work->references++;
    return work;
}

void d0i_task_drop_resources(task *work)
{
    for (size_t i = 0; i < work->markers.count; i++)
        clReleaseEvent(work->markers.items[i].event);
    for (size_t i = 0; i < work->commands.count; i++) {
        const command *order = &work->commands.items[i];
        if (order->kind == COMMAND_KERNEL)
            d0i_program_release(order->kernel.code);
        else if (order->kind == COMMAND_STEP)
            order->step->destroy(order->step);
    }
    for (size_t i = 0; i < work->uses.count; i++)
        d0i_memory_release(work->uses.items[i].block);
    for (size_t i = 0; i < work->leaders.count; i++)
        d0i_task_release(work->leaders.items[i].other);
    d0i_stopwatch_release(work->stopwatch);
    free(work->markers.items);
    free(work->commands.items);
    free(work->values.items);
    free(work->uses.items);
    free(work->leaders.items);
}

void d0i_task_release(task *work)
{
    if (!work || --work->references > 0)
        return;
    if (work->state == TASK_PLANNED)
        d0i_task_drop_resources(work);
    free(work->followers.items);
    d0i_failure_release(work->failure);
    free(work);
}

void d0i_task_launch(task *work)
{
    d0i_scheduler_commit(work);
    d0i_task_release(work);
}

void d0i_task_doom(task *work, d0_status status)
{
    if (!work->failure)
        work->failure = d0i_failure_capture(status);
}

void d0i_task_uses(task *work, memory *block, int mode)
{
    if (!block)
        return;
    for (size_t i = 0; i < work->uses.count; i++)
        if (work->uses.items[i].block == block) {
            work->uses.items[i].mode |= mode;
            return;
        }
    if (VECTOR_PUSH(work->uses, (use){block, mode}))
        d0i_memory_retain(block);
    else
        work->incomplete = true;
}

void d0i_task_uses_all(task *work, const task *other)
{
    for (size_t i = 0; other && i < other->uses.count; i++)
        d0i_task_uses(work, other->uses.items[i].block, other->uses.items[i].mode & ~USE_CHAINED);
    work->incomplete |= other && other->incomplete;
}

void d0i_task_needs(task *work, task *earlier)
{
    if (!earlier)
        return;
    if (VECTOR_PUSH(work->leaders, (follower){earlier, .carries_failure = true}))
        d0i_task_retain(earlier);
    else
        work->incomplete = true;
}

static bool add_command(task *work, command order)
{
    if (!work->incomplete && !VECTOR_PUSH(work->commands, order))
        work->incomplete = true;
    return !work->incomplete;
}

void d0i_task_copy(task *work, location to, location from, size_t bytes)
{
    if (bytes == 0)
        return;
    d0i_task_uses(work, to.block, USE_WRITE);
    d0i_task_uses(work, from.block, USE_READ);
    add_command(work, (command){.kind = COMMAND_COPY, .copy = {to, from, bytes}});
}

void d0i_task_fill(task *work, location to, size_t bytes, const void *pattern, size_t pattern_bytes)
{
    command order = {.kind = COMMAND_FILL, .fill = {to, bytes, pattern_bytes, 0}};
    if (bytes == 0)
        return;
    memcpy(&order.fill.pattern, pattern, pattern_bytes);
    d0i_task_uses(work, to.block, USE_WRITE);
    add_command(work, order);
}

void d0i_task_step(task *work, step *action)
{
    if (!action)
        work->incomplete = true;
    else if (!add_command(work, (command){.kind = COMMAND_STEP, .step = action}))
        action->destroy(action);
}

void d0i_task_kernel(task *work, program *code, int entry, int64_t groups, int64_t group_size)
{
    command order = {.kind = COMMAND_KERNEL,
                     .kernel = {code, entry, (size_t)groups, (size_t)group_size,
                                .first_value = work->values.count, .each = {.load = group_size},
                                .when = work->when}};
    if (add_command(work, order))
        d0i_program_retain(code);
    d0i_task_pass_long(work, groups);
    d0i_task_pass_long(work, 0);
    d0i_task_pass_long(work, 0);
    d0i_task_pass(work, VALUE_HALT, &(cl_mem){NULL}, sizeof(cl_mem));
    d0i_task_pass_memory(work, work->when.at.block, USE_READ);
    d0i_task_pass_long(work, flag_address(work->when));
}

void d0i_task_set_effort(task *work, effort each)
{
    if (!work->incomplete)
        work->commands.items[work->commands.count - 1].kernel.each = each;
}

void d0i_task_set_widest_grid(task *work, int64_t groups)
{
    if (!work->incomplete)
        work->commands.items[work->commands.count - 1].kernel.widest_grid = (size_t)groups;
}

void d0i_task_pass(task *work, value_kind kind, const void *value, size_t bytes)
{
    kernel_value passed = {.bytes = (uint32_t)bytes, .kind = kind};
    memcpy(&passed.bits, value, bytes);
    if (!work->incomplete && VECTOR_PUSH(work->values, passed))
        work->commands.items[work->commands.count - 1].kernel.value_count++;
    else
        work->incomplete = true;
}

void d0i_task_pass_int(task *work, int64_t value)
{
    d0i_task_pass(work, VALUE_INTEGER, &(int32_t){(int32_t)value}, sizeof(int32_t));
}

void d0i_task_pass_long(task *work, int64_t value)
{
    d0i_task_pass(work, VALUE_INTEGER, &value, sizeof value);
}

void d0i_task_pass_memory(task *work, memory *block, int mode)
{
    cl_mem buffer = block ? block->buffer : NULL;
    d0i_task_uses(work, block, mode);
    d0i_task_pass(work, VALUE_BUFFER, &buffer, sizeof(cl_mem));
}
