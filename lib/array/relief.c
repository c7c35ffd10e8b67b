#include "array/relief.h"

#include "device/capture.h"
#include "device/event.h"

int64_t d0i_relief_room(const device *helper, int crowding)
{
    return d0i_room(helper, crowding) - helper->relief_bytes;
}

bool d0i_has_place_of_kind(const storage *values, range rows, const device *where, bool is_relief)
{
    FOR_SEGMENTS (part, values, rows) {
        const memory *block = part->copies[where->index].at.block;
        if (block && block->is_relief == is_relief)
            return true;
    }
    return false;
}

/* Some drivers allocate at the first use. Work that nobody asked to move must not fail by that. */
static d0_status try_out(memory *block)
{
    d0_runtime *runtime = block->device->runtime;
    d0_event *errand = NULL;
    task *work = NULL;
    d0i_capture_spoil(runtime->capture);
    TRY(d0i_errand_begin(&errand, runtime));
    d0_status status = d0i_task_create(&work, errand, &block->device->transfer);
    if (status == D0_OK) {
        d0i_task_fill(work, (location){block, 0}, 1, "", 1);
        d0i_scheduler_commit(work);
        status = d0i_scheduler_wait_quietly(work);
    }
    d0i_task_release(work);
    d0i_errand_end(errand);
    return status;
}

d0_status d0i_relief_place(d0_event *call, storage *values, range rows, device *helper,
                           bool tries_it)
{
    if (storage_bytes(values, rows) == 0 || lies_together(values, rows, helper->index))
        return D0_OK;
    memory *block = NULL;
    TRY(d0i_storage_isolate(values, rows));
    TRY(d0i_memory_on_device(&block, helper, storage_bytes(values, rows)));
    block->is_relief = values->has_relief = true;
    d0_status status = tries_it ? try_out(block) : D0_OK;
    if (status == D0_OK)
        status = d0i_move_into(call, values, rows, block);
    d0i_memory_release(block);
    return status;
}

/* Rows whose home is lost, or has had to give up their place, stay. */
static bool can_leave(const storage *values, const segment *part, int slot)
{
    const memory *block = part->copies[slot].at.block;
    const bool has_home = part->home != slot && part->copies[part->home].at.block &&
                          !values->runtime->devices[part->home].loss;
    return block && block->is_relief && !values->acquired &&
           (has_home || !part->copies[slot].valid);
}

bool d0i_relief_can_leave(const storage *values, const device *helper)
{
    if (values->has_relief)
        FOR_SEGMENTS (part, values, values->local)
            if (can_leave(values, part, helper->index))
                return true;
    return false;
}

static bool is_listed(const memory_list *blocks, const memory *block)
{
    for (size_t i = 0; blocks && i < blocks->count; i++)
        if (blocks->items[i] == block)
            return true;
    return false;
}

static d0_status leave(d0_event *errand, storage *values, segment *part, int slot)
{
    location at;
    d0i_capture_spoil(values->runtime->capture);
    if (part->copies[slot].valid)
        TRY(d0i_stage(&at, errand, values, part->rows, &values->runtime->devices[part->home],
                      D0_READ, NULL));
    d0i_copy_place(&part->copies[slot], (location){0});
    d0i_copy_set(&part->copies[slot], false, NULL);
    return D0_OK;
}

static d0_status recall(d0_event *errand, storage *values, const memory_list *kept)
{
    bool some_stay = false;
    d0i_storage_tidy(values);
    FOR_SEGMENTS (part, values, values->local)
        for (int slot = 0; slot < host_slot(values); slot++) {
            memory *block = part->copies[slot].at.block;
            /* The helper has become their home, as after a loss. */
            if (block && block->is_relief && part->home == slot)
                d0i_memory_end_relief(block);
            if (can_leave(values, part, slot) && !is_listed(kept, block))
                TRY(leave(errand, values, part, slot));
            else
                some_stay |= block && block->is_relief;
        }
    values->has_relief = some_stay;
    return D0_OK;
}

d0_status d0i_relief_recall(storage *values, const memory_list *kept)
{
    d0_event *errand = NULL;
    if (!values->has_relief)
        return D0_OK;
    TRY(d0i_errand_begin(&errand, values->runtime));
    const d0_status status = recall(errand, values, kept);
    d0i_errand_end(errand);
    return status;
}
