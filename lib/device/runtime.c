#include "device/runtime.h"

#include "base/sized.h"
#include "device/device.h"
#include "device/forks.h"
#include "device/reserves.h"
#include "device/roster.h"
#include "device/settings.h"
#include "device/task.h"

#include <stdlib.h>
#include <string.h>

static d0_status create(d0_runtime **created, uint64_t queue_depth, d0_log_fn log,
                        void *log_context)
{
    d0_runtime *runtime = *created = calloc(1, sizeof *runtime);
    if (!runtime)
        return FAIL_HOST_MEMORY();
    pthread_mutex_init(&runtime->family_lock, NULL);
    pthread_mutex_init(&runtime->plan_lock, NULL);
    pthread_mutex_init(&runtime->handle_lock, NULL);
    list_init(&runtime->handles);
    list_init(&runtime->storages);
    list_init(&runtime->turns.recorders);
    d0i_scheduler_init(&runtime->scheduler, queue_depth);
    runtime->transport.rank_count = 1;
    return d0i_notifier_start(&runtime->notifier, log, log_context);
}

static d0_status start(d0_runtime *runtime)
{
    TRY(d0i_devices_start(runtime));
    return d0i_lane_start(&runtime->host_lane, runtime, NULL, "dim0-host");
}

d0_status d0i_runtime_create(d0_runtime **created, const d0_options *settings, peers *others,
                             const cl_command_queue *queues, int queue_count)
{
    TRY(create(created, settings->queue_depth, settings->log, settings->log_context));
    d0_runtime *runtime = *created;
    runtime->peers = others;
    runtime->transport = *d0i_peers_transport(others);
    runtime->has_memory_limit = settings->memory_limit > 0;
    runtime->prints_stats = (settings->flags & D0_PRINT_STATS) != 0;
    runtime->never_pins = (settings->flags & D0_NO_PINNED_MEMORY) != 0;
    runtime->cache_directory = d0i_settings_cache_directory(settings);
    TRY(queues ? d0i_roster_adopt(runtime, settings, queues, queue_count)
               : d0i_roster_choose(runtime, settings));
    TRY(d0i_monitor_open(&runtime->monitor, settings, runtime->device_count,
                         runtime->transport.rank));
    for (int i = 0; runtime->monitor && i < runtime->device_count; i++)
        d0i_monitor_name_device(runtime->monitor, i, runtime->devices[i].label);
    return start(runtime);
}

static void pass_warning_on(void *parent_notifier, const char *message)
{
    d0i_warn(parent_notifier, "%s", message);
}

d0_status d0i_runtime_create_child(d0_runtime **created, device *root, int siblings)
{
    d0_runtime *parent = root->runtime;
    TRY(create(created, parent->scheduler.queue_depth, pass_warning_on, parent->notifier));
    d0_runtime *child = *created;
    child->parent = parent;
    child->monitor = parent->monitor;
    child->never_pins = parent->never_pins;
    child->has_memory_limit = parent->has_memory_limit;
    child->cache_directory = parent->cache_directory ? strdup(parent->cache_directory) : NULL;
    pthread_mutex_lock(&parent->handle_lock);
    child->child_number = ++parent->children_made;
    pthread_mutex_unlock(&parent->handle_lock);
    TRY(d0i_roster_share(child, root, siblings));
    return start(child);
}

d0_status d0i_runtime_destroy(d0_runtime *runtime)
{
    d0i_lane_stop(&runtime->host_lane);
    d0i_lane_stop(&runtime->rank_lane);
    d0i_memory_release(runtime->exchange_turn);
    d0i_memory_empty_slots(&runtime->relays);
    free(runtime->relays.items);
    for (int i = 0; i < runtime->device_count; i++)
        d0i_device_stop(&runtime->devices[i]);
    d0i_notifier_stop(runtime->notifier);
    d0i_scheduler_destroy(&runtime->scheduler);
    pthread_mutex_destroy(&runtime->family_lock);
    pthread_mutex_destroy(&runtime->plan_lock);
    pthread_mutex_destroy(&runtime->handle_lock);
    free(runtime->rank_weights);
    d0i_failure_release(runtime->mishaps[0].latest);
    d0i_failure_release(runtime->mishaps[1].latest);
    free(runtime->balancing.shares);
    free(runtime->devices);
    free(runtime->fallback);
    free(runtime->cache_directory);
    monitor *watcher = runtime->parent ? NULL : runtime->monitor;
    free(runtime);
    return d0i_monitor_close(watcher);
}

void d0i_handle_track(d0_runtime *runtime, handle *item, void (*destroy)(handle *))
{
    item->destroy = destroy;
    pthread_mutex_lock(&runtime->handle_lock);
    list_append(&runtime->handles, &item->node);
    pthread_mutex_unlock(&runtime->handle_lock);
}

void d0i_handle_free(d0_runtime *runtime, handle *item)
{
    /* To destroy it might wait for threads that only the parent has. */
    if (d0i_is_forked())
        return;
    pthread_mutex_lock(&runtime->handle_lock);
    list_remove(&item->node);
    pthread_mutex_unlock(&runtime->handle_lock);
    item->destroy(item);
}

void d0i_handle_free_all(d0_runtime *runtime)
{
    for (;;) {
        pthread_mutex_lock(&runtime->handle_lock);
        handle *item = list_take(&runtime->handles);
        pthread_mutex_unlock(&runtime->handle_lock);
        if (!item)
            return;
        item->destroy(item);
    }
}

d0_status d0i_check_device_index(const d0_runtime *runtime, int index)
{
    if (index < 0 || index >= runtime->device_count)
        return FAIL(D0_ERR_ARGUMENT, "there is no device %d: the runtime has %d", index,
                    runtime->device_count);
    return D0_OK;
}

int d0_runtime_device_count(const d0_runtime *runtime)
{
    return runtime ? runtime->device_count : 0;
}

const char *d0_runtime_fallback(const d0_runtime *runtime)
{
    return runtime ? runtime->fallback : NULL;
}

d0_status d0_runtime_queue(cl_command_queue *queue, d0_runtime *runtime, int index)
{
    REQUIRE_AND_CLEAR(queue);
    REQUIRE(runtime);
    TRY(d0i_check_device_index(runtime, index));
    *queue = runtime->devices[index].compute.own_queue;
    return *queue ? D0_OK : d0i_failure_raise(runtime->devices[index].loss);
}

d0_status d0_runtime_describe(d0_device_info *info, d0_runtime *runtime, int index)
{
    REQUIRE(info);
    REQUIRE(runtime);
    TRY(d0i_check_device_index(runtime, index));
    device *self = &runtime->devices[index];
    device *root = self->root;
    pthread_mutex_lock(&root->memory_lock);
    d0_device_info now = self->hardware.info;
    now.memory_used = root->memory_used - root->spares.bytes;
    pthread_mutex_unlock(&root->memory_lock);
    now.lost = self->loss != NULL;
    return write_sized(info, &now, sizeof now, "d0_device_info");
}
