#include "runtime/family.h"

#include "device/event.h"

static _Thread_local const d0_runtime *works_for;

void d0i_become_worker(const d0_runtime *runtime)
{
    works_for = runtime;
}

bool d0i_is_called_back_by(const d0_runtime *runtime)
{
    return d0i_notifier_is_caller(runtime->notifier) || d0i_is_loop_runner(runtime);
}

/* NULL past the last. */
static d0_runtime *child_at(d0_runtime *runtime, size_t index)
{
    d0_runtime *found = NULL;
    for (int i = 0; i < runtime->device_count && !found; i++) {
        device *root = &runtime->devices[i];
        pthread_mutex_lock(&root->memory_lock);
        found = index < root->children.count ? root->children.items[index]->runtime : NULL;
        index -= root->children.count;
        pthread_mutex_unlock(&root->memory_lock);
    }
    return found;
}

bool d0i_is_called_back_by_family(d0_runtime *runtime)
{
    bool found = works_for == runtime || d0i_is_called_back_by(runtime);
    for (int i = 0; i < runtime->device_count; i++) {
        device *root = &runtime->devices[i];
        pthread_mutex_lock(&root->memory_lock);
        for (size_t k = 0; k < root->children.count; k++)
            found |= d0i_is_called_back_by(root->children.items[k]->runtime);
        pthread_mutex_unlock(&root->memory_lock);
    }
    return found;
}

void d0i_child_settle(d0_runtime *child)
{
    scheduler *own = &child->scheduler;
    scheduler *parents = &child->parent->scheduler;
    d0i_runtime_settle(child, d0i_deadline_in(D0_FOREVER));
    pthread_mutex_lock(&own->lock);
    failure *cause = own->untold_failure;
    d0i_failure_release(own->first_failure);
    own->first_failure = own->untold_failure = NULL;
    pthread_mutex_unlock(&own->lock);
    if (!cause)
        return;
    pthread_mutex_lock(&parents->lock);
    if (!parents->first_failure)
        parents->first_failure = d0i_failure_retain(cause);
    if (!parents->untold_failure)
        parents->untold_failure = d0i_failure_retain(cause);
    pthread_mutex_unlock(&parents->lock);
    d0i_failure_release(cause);
}

static uint64_t calls_made(d0_runtime *runtime)
{
    pthread_mutex_lock(&runtime->scheduler.lock);
    const uint64_t count = runtime->scheduler.calls_made;
    pthread_mutex_unlock(&runtime->scheduler.lock);
    return count;
}

/* One's callbacks may start work on another, so go round until a round has seen no call. */
void d0i_family_settle(d0_runtime *runtime)
{
    uint64_t before = 0;
    uint64_t calls = UINT64_MAX;
    do {
        before = calls;
        d0i_runtime_settle(runtime, d0i_deadline_in(D0_FOREVER));
        calls = calls_made(runtime);
        pthread_mutex_lock(&runtime->family_lock);
        d0_runtime *child = NULL;
        for (size_t i = 0; (child = child_at(runtime, i)); i++) {
            d0i_child_settle(child);
            calls += calls_made(child);
        }
        pthread_mutex_unlock(&runtime->family_lock);
    } while (calls != before);
}
