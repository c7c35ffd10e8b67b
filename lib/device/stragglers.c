#include "device/stragglers.h"

#include "device/polling.h"
#include "device/task.h"

#include <stdlib.h>

void d0i_stragglers_add(lane *owner, const marker *abandoned)
{
    stragglers *self = &owner->stragglers;
    if (abandoned->what != ACTIVITY_UPLOAD && abandoned->what != ACTIVITY_DOWNLOAD)
        return;
    clRetainEvent(abandoned->event);
    if (self->latest)
        clReleaseEvent(self->latest);
    else
        d0i_warn(owner->runtime->notifier,
                 "%s has not ended a transfer, so its driver may still use that host memory",
                 owner->device->label);
    self->latest = abandoned->event;
}

void d0i_stragglers_hold(lane *owner, const task *work)
{
    stragglers *self = &owner->stragglers;
    if (!self->latest || d0i_marker_state(self->latest) <= CL_COMPLETE)
        return;
    for (size_t i = 0; i < work->uses.count; i++) {
        memory *block = work->uses.items[i].block;
        /* One that cannot be listed is kept for good. */
        if (!block->device && d0i_memory_retain(block))
            (void)VECTOR_PUSH(self->blocks, block);
    }
}

void d0i_stragglers_release(stragglers *self)
{
    if (!self->latest)
        return;
    if (d0i_marker_state(self->latest) <= CL_COMPLETE)
        for (size_t i = 0; i < self->blocks.count; i++)
            d0i_memory_release(self->blocks.items[i]);
    clReleaseEvent(self->latest);
    free(self->blocks.items);
}
