#include "device/reserves.h"

#include "base/numbers.h"

enum { LARGEST_SCRATCH_BYTES = 32 << 20 };

/* Without an owner, the block is the host's. */
static d0_status fill_slot(memory **found, memory_list *slots, size_t slot, device *owner,
                           size_t bytes)
{
    while (slots->count <= slot)
        if (!VECTOR_PUSH(*slots, NULL))
            return FAIL_HOST_MEMORY();
    *found = slots->items[slot];
    if (*found && (*found)->bytes >= bytes)
        return D0_OK;
    d0i_memory_release(*found);
    slots->items[slot] = NULL;
    TRY(owner ? d0i_memory_on_device(found, owner, bytes) : d0i_memory_on_host(found, bytes));
    slots->items[slot] = *found;
    return D0_OK;
}

d0_status d0i_reserve_scratch(memory **found, device *owner, size_t slot, size_t bytes)
{
    return fill_slot(found, &owner->scratch, slot, owner, bytes);
}

int64_t d0i_scratch_budget(const device *owner)
{
    const d0_device_info *info = &owner->hardware.info;
    return smaller(LARGEST_SCRATCH_BYTES,
                   smaller((int64_t)info->max_buffer, (int64_t)info->memory / 32));
}

d0_status d0i_reserve_window(memory **found, device *owner, size_t slot, size_t bytes)
{
    return fill_slot(found, &owner->windows, slot, owner, bytes);
}

d0_status d0i_reserve_relay(memory **found, d0_runtime *runtime, relay_kind kind, size_t bytes)
{
    const size_t slot = 2 * (size_t)kind + runtime->relay_turns[kind]++ % 2;
    return fill_slot(found, &runtime->relays, slot, NULL, bytes);
}
