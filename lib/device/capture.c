#include "device/capture.h"

#include <stdlib.h>
#include <string.h>

/* A replay has one queue a device, where larger transfers would no longer overlap with kernels.
 * Beside them, and beside so many tasks, planning each step costs little. */
enum { LARGEST_TRANSFER_BYTES = 64 << 10, MOST_TASKS = 1024 };

static bool can_replay_command(const command *order)
{
    if (order->kind == COMMAND_STEP)
        return order->step->duplicate != NULL;
    return order->kind != COMMAND_COPY || order->copy.bytes <= LARGEST_TRANSFER_BYTES ||
           (order->copy.to.block->device && order->copy.from.block->device);
}

static bool can_replay(const task *work)
{
    bool can = work->lane->device && !work->incomplete && !work->failure;
    for (size_t i = 0; i < work->commands.count && can; i++)
        can = can_replay_command(&work->commands.items[i]);
    return can;
}

static bool copy_commands(task *twin, const task *work)
{
    if (!VECTOR_ROOM(twin->commands, work->commands.count + 1) ||
        !VECTOR_ROOM(twin->values, work->values.count + 1))
        return false;
    for (size_t i = 0; i < work->values.count; i++)
        twin->values.items[twin->values.count++] = work->values.items[i];
    for (size_t i = 0; i < work->commands.count; i++) {
        command order = work->commands.items[i];
        if (order.kind == COMMAND_KERNEL)
            d0i_program_retain(order.kernel.code);
        if (order.kind == COMMAND_STEP) {
            order.step = order.step->duplicate(order.step);
            if (!order.step)
                return false;
        }
        twin->commands.items[twin->commands.count++] = order;
    }
    return true;
}

static bool add(capture *self, task *work)
{
    task *twin = NULL;
    if (self->copies.count == MOST_TASKS || !can_replay(work) || !VECTOR_ROOM(self->copies, 1) ||
        !VECTOR_ROOM(self->originals, 1) ||
        d0i_task_create(&twin, work->event, &work->lane->device->compute) != D0_OK)
        return false;
    self->copies.items[self->copies.count++] = twin;
    self->originals.items[self->originals.count++] = d0i_task_retain(work);
    d0i_task_uses_all(twin, work);
    twin->rows = work->rows;
    return copy_commands(twin, work) && !twin->incomplete;
}

void d0i_capture_add(capture *self, task *work)
{
    if (self && !self->is_spoilt && !add(self, work))
        d0i_capture_spoil(self);
}

static void empty(task_list *tasks)
{
    for (size_t i = 0; i < tasks->count; i++)
        d0i_task_release(tasks->items[i]);
    free(tasks->items);
}

void d0i_capture_spoil(capture *self)
{
    if (!self)
        return;
    empty(&self->originals);
    empty(&self->copies);
    *self = (capture){.is_spoilt = true};
}

bool d0i_capture_has(const capture *self, const task *original)
{
    for (size_t i = 0; i < self->originals.count; i++)
        if (self->originals.items[i] == original)
            return true;
    return false;
}

bool d0i_capture_uses(const capture *self, const memory *block)
{
    for (size_t i = 0; i < self->copies.count; i++)
        for (size_t k = 0; k < self->copies.items[i]->uses.count; k++)
            if (self->copies.items[i]->uses.items[k].block == block)
                return true;
    return false;
}

bool d0i_capture_is_plain(const capture *self)
{
    for (size_t i = 0; i < self->copies.count; i++) {
        const task *work = self->copies.items[i];
        if (work->lane != self->copies.items[0]->lane)
            return false;
        for (size_t k = 0; k < work->commands.count; k++)
            if (work->commands.items[k].kind != COMMAND_KERNEL)
                return false;
    }
    return true;
}
