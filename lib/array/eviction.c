#include "array/eviction.h"

#include "array/relief.h"
#include "device/capture.h"
#include "device/event.h"

/* Fewer, and arrays that are used in turn would keep replacing each other. */
enum { IDLE_LAUNCHES = 8 };

/* An overlapping borrow's memory may have changed, so the device's copy is the only one. */
static memory *last_buffer(const storage *values, const device *where)
{
    if (values->acquired || values->overlaps)
        return NULL;
    for (size_t i = values->segments.count; i-- > 0;) {
        memory *block = values->segments.items[i]->copies[where->index].at.block;
        if (takes_device_memory(block))
            return block;
    }
    return NULL;
}

static bool is_safe_off_device(const storage *values, const segment *part)
{
    return part->copies[host_slot(values)].valid || part->copies[backing_slot(values)].valid;
}

static bool is_at_risk(const storage *values, const segment *part, const memory *block)
{
    const copy *leaving = &part->copies[block->device->index];
    return leaving->at.block == block && leaving->valid && !is_safe_off_device(values, part);
}

/* Whole segments are saved, so none is cut meanwhile. */
static d0_status save(d0_event *errand, storage *values, const memory *block)
{
    const int refuge = values->backing.sink ? backing_slot(values) : host_slot(values);
    d0i_storage_tidy(values);
    FOR_SEGMENTS (part, values, values->local) {
        if (!is_at_risk(values, part, block))
            continue;
        TRY(d0i_house_off_device(values, part->rows));
        TRY(d0i_stage_off_device(errand, values, part->rows, refuge, NULL));
    }
    return D0_OK;
}

/* A sink may fail, so the device keeps the rows until it has them. */
static d0_status await_sink(storage *values, const memory *block)
{
    failure *cause = NULL;
    d0i_scheduler_drain(&values->runtime->scheduler);
    FOR_SEGMENTS (part, values, values->local) {
        const task *saver = part->copies[backing_slot(values)].producer;
        if (!cause && task_has_failed(saver))
            cause = d0i_failure_retain(saver->failure);
    }
    d0i_storage_tidy(values);
    d0_status status = D0_OK;
    FOR_SEGMENTS (part, values, values->local)
        if (is_at_risk(values, part, block))
            status = d0i_failure_raise(cause);
    d0i_failure_release(cause);
    return status;
}

static d0_status vacate(storage *values, const memory *block)
{
    const int slot = block->device->index;
    d0_event *errand = NULL;
    d0i_capture_spoil(values->runtime->capture);
    TRY(d0i_errand_begin(&errand, values->runtime));
    const d0_status status = save(errand, values, block);
    d0i_errand_end(errand);
    TRY(status);
    if (values->backing.sink)
        TRY(await_sink(values, block));
    FOR_SEGMENTS (part, values, values->local) {
        if (part->copies[slot].at.block != block)
            continue;
        d0i_copy_place(&part->copies[slot], (location){0});
        d0i_copy_set(&part->copies[slot], false, NULL);
    }
    return D0_OK;
}

bool d0i_evict_from(storage *values, device *where)
{
    /* Or what is evicted would depend on timing. */
    (void)d0i_relief_recall(values, NULL);
    memory *block = d0i_memory_retain(last_buffer(values, where));
    const bool is_evicted = block && vacate(values, block) == D0_OK;
    if (block && !is_evicted)
        d0i_warn(values->runtime->notifier, "rows stay on %s, which needs the room: %s",
                 where->label, d0_error_message());
    d0i_memory_release(block);
    return is_evicted;
}

typedef bool (*suitability)(const storage *values, const device *where);

static bool has_buffer(const storage *values, const device *where)
{
    return last_buffer(values, where) != NULL;
}

static bool has_idle_buffer(const storage *values, const device *where)
{
    return !values->shared &&
           where->runtime->streamed_launches - values->last_streamed_launch > IDLE_LAUNCHES &&
           has_buffer(values, where);
}

/* False if there is none. One that another thread is freeing gives its memory back anyway, and
 * leaves `held` NULL. */
static bool hold_oldest(storage **held, device *where, suitability suits)
{
    d0_runtime *runtime = where->runtime;
    storage *oldest = NULL;
    pthread_mutex_lock(&runtime->handle_lock);
    for (list *node = runtime->storages.next; node != &runtime->storages; node = node->next) {
        storage *values = (storage *)node;
        if ((!oldest || values->last_call < oldest->last_call) &&
            values->last_call != runtime->launches_planned && values->handles != 0 &&
            suits(values, where))
            oldest = values;
    }
    *held = oldest && try_retain(&oldest->references) ? oldest : NULL;
    pthread_mutex_unlock(&runtime->handle_lock);
    return oldest != NULL;
}

/* One that could not be saved is passed over for the rest of the call. */
static void let_go(storage *held, bool has_given_way)
{
    if (!has_given_way)
        held->last_call = held->runtime->launches_planned;
    d0i_storage_release(held);
}

static bool recall_relief(device *where)
{
    storage *oldest;
    const bool is_found = hold_oldest(&oldest, where, d0i_relief_can_leave);
    if (oldest)
        let_go(oldest, d0i_relief_recall(oldest, NULL) == D0_OK);
    return is_found;
}

static bool evict(device *where, suitability suits)
{
    storage *oldest;
    const bool is_found = hold_oldest(&oldest, where, suits);
    if (oldest)
        let_go(oldest, d0i_evict_from(oldest, where));
    return is_found;
}

bool d0i_evict_oldest(device *where)
{
    return recall_relief(where) || evict(where, has_buffer);
}

bool d0i_evict_idle(device *where)
{
    return evict(where, has_idle_buffer);
}

void d0i_evict_relief(device *where, int64_t bytes)
{
    bool has_freed = false;
    while (where->relief_bytes > 0 && d0i_relief_room(where, 0) < bytes && recall_relief(where))
        has_freed = true;
    /* The buffers come free only when their rows have left. */
    if (has_freed)
        d0i_scheduler_drain(&where->runtime->scheduler);
}
