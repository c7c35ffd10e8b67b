#include "device/spares.h"

#include "device/runtime.h"

#include <string.h>

enum {
    /* The spares' part of the device's memory. */
    SHARE_DIVISOR = 8,
    /* A new buffer pushes spares out of this last part of the memory, since the driver and other
     * programs take some that dim0 cannot see. */
    HEADROOM_DIVISOR = 4,
    /* Where the memory is the host's, only results and partials are worth keeping. */
    LARGEST_SHARED_BYTES = 4096,
};

static const double IDLE_SECONDS = 1;

static cl_mem remove_at(spare_pool *pool, int index)
{
    const spare removed = pool->items[index];
    pool->count--;
    pool->bytes -= removed.bytes;
    memmove(&pool->items[index], &pool->items[index + 1],
            (size_t)(pool->count - index) * sizeof removed);
    return removed.buffer;
}

static void release_oldest(device *owner)
{
    owner->memory_used -= owner->spares.items[0].bytes;
    clReleaseMemObject(remove_at(&owner->spares, 0));
    owner->spares.released++;
}

static void *sweep(void *argument)
{
    device *owner = argument;
    spare_pool *pool = &owner->spares;
    pthread_mutex_lock(&owner->memory_lock);
    while (!pool->stopping) {
        pool->is_sweeper_idle = pool->count == 0;
        const deadline next =
            pool->is_sweeper_idle ? d0i_deadline_in(D0_FOREVER) : pool->items[0].expiry;
        if (d0i_deadline_passed(next))
            release_oldest(owner);
        else
            d0i_condition_wait(&pool->wake, &owner->memory_lock, next);
    }
    pthread_mutex_unlock(&owner->memory_lock);
    return NULL;
}

d0_status d0i_spares_start(device *owner)
{
    spare_pool *pool = &owner->spares;
    if (owner->hardware.info.shares_host_memory)
        return D0_OK;
    d0i_condition_init(&pool->wake);
    const d0_status status = d0i_thread_start(&pool->sweeper, sweep, owner, "dim0-spares");
    pool->has_sweeper = status == D0_OK;
    if (!pool->has_sweeper)
        pthread_cond_destroy(&pool->wake);
    return status;
}

static void release_all(device *owner)
{
    pthread_mutex_lock(&owner->memory_lock);
    while (owner->spares.count > 0)
        release_oldest(owner);
    pthread_mutex_unlock(&owner->memory_lock);
}

void d0i_spares_stop(device *owner)
{
    spare_pool *pool = &owner->spares;
    if (pool->has_sweeper) {
        pthread_mutex_lock(&owner->memory_lock);
        pool->stopping = true;
        pthread_cond_signal(&pool->wake);
        pthread_mutex_unlock(&owner->memory_lock);
        pthread_join(pool->sweeper, NULL);
        pthread_cond_destroy(&pool->wake);
    }
    release_all(owner);
}

/* NULL on any other thread than one of the device's own lanes. */
static lane *calling_lane(device *owner)
{
    if (pthread_equal(owner->compute.thread, pthread_self()))
        return &owner->compute;
    return pthread_equal(owner->transfer.thread, pthread_self()) ? &owner->transfer : NULL;
}

bool d0i_spares_give_way(device *owner, uint64_t released_before)
{
    lane *refused = calling_lane(owner);
    if (d0i_on_lane())
        owner->spares.was_refused = true;
    /* Nothing may be enqueued behind a failed command. */
    if (refused && d0i_lane_catch_up(refused) != D0_OK)
        return false;
    release_all(owner);
    return owner->spares.released != released_before;
}

/* The newest, so that a surplus grows old and goes. */
cl_mem d0i_spares_take(device *owner, size_t bytes)
{
    for (int i = owner->spares.count; i-- > 0;)
        if (owner->spares.items[i].bytes == bytes)
            return remove_at(&owner->spares, i);
    return NULL;
}

bool d0i_spares_keep(device *owner, cl_mem buffer, size_t bytes)
{
    spare_pool *pool = &owner->spares;
    const uint64_t share = owner->hardware.info.memory / SHARE_DIVISOR;
    if (owner->loss || bytes > share || (!pool->has_sweeper && bytes > LARGEST_SHARED_BYTES))
        return false;
    while (pool->count == MOST_SPARES || pool->bytes + bytes > share)
        release_oldest(owner);
    pool->items[pool->count++] = (spare){buffer, bytes, d0i_deadline_in(IDLE_SECONDS)};
    pool->bytes += bytes;
    if (pool->is_sweeper_idle)
        pthread_cond_signal(&pool->wake);
    return true;
}

void d0i_spares_make_room(device *owner, size_t bytes)
{
    const uint64_t limit = owner->hardware.info.memory;
    while (owner->spares.count > 0 && owner->memory_used + bytes > limit - limit / HEADROOM_DIVISOR)
        release_oldest(owner);
}
