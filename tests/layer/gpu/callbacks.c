/* The caller's callbacks, which a courier thread delivers if they are to come late. */
#include "layer.h"

#include <stdlib.h>

enum { LOOK_AGAIN_NANOSECONDS = 1000000 };

static struct callback *pending;
static bool has_courier;

static void call(struct callback *callback)
{
    if (callback->event)
        callback->event_ended(callback->event->object.handle, callback->status, callback->data);
    else
        callback->buffer_destroyed(callback->buffer, callback->data);
    lock_state();
    COUNT(callback->device, pending_callbacks, -1);
    if (callback->event)
        unpin(&callback->event->object);
    unlock_state();
    free(callback);
}

static struct callback *take_due(void)
{
    struct callback **link = &pending;
    while (*link &&
           ((*link)->due > now() || device_states[(*link)->device].traits.withholds_callbacks))
        link = &(*link)->next;
    struct callback *callback = *link;
    if (callback)
        *link = callback->next;
    return callback;
}

static void *carry(void *unused)
{
    lock_state();
    while (pending) {
        struct callback *callback = take_due();
        unlock_state();
        if (callback)
            call(callback);
        else
            sleep_until(now() + LOOK_AGAIN_NANOSECONDS);
        lock_state();
    }
    has_courier = false;
    unlock_state();
    return unused;
}

static void postpone(struct callback *callback, double delay)
{
    struct callback **link = &pending;
    while (*link)
        link = &(*link)->next;
    *link = callback;
    callback->next = NULL;
    callback->due = now() + nanoseconds_in(delay);
    pthread_t courier;
    if (!has_courier && pthread_create(&courier, NULL, carry, NULL) == 0) {
        pthread_detach(courier);
        has_courier = true;
    }
}

void deliver(struct callback *callback)
{
    lock_state();
    const strict_gpu_traits *traits = &device_states[callback->device].traits;
    const bool late = traits->withholds_callbacks || traits->callback_delay > 0;
    COUNT(callback->device, pending_callbacks, 1);
    if (callback->event)
        pin(&callback->event->object);
    if (late)
        postpone(callback, traits->callback_delay);
    unlock_state();
    if (!late)
        call(callback);
}
