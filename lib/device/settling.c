/* Waiting for, and cancelling, all of a runtime's calls. */
#include "device/event.h"
#include "device/ranks.h"

d0_status d0_runtime_cancel(d0_runtime *runtime)
{
    REQUIRE(runtime);
    scheduler *graph = &runtime->scheduler;
    pthread_mutex_lock(&graph->lock);
    /* A run stops between its batches, which leaves the values of a whole step. */
    for (list *node = graph->events.next; node != &graph->events; node = node->next)
        if (!scheduled_event(node)->is_batch)
            scheduled_event(node)->cancelled = true;
    pthread_mutex_unlock(&graph->lock);
    return D0_OK;
}

uint64_t d0i_calls_made(d0_runtime *runtime)
{
    pthread_mutex_lock(&runtime->scheduler.lock);
    const uint64_t count = runtime->scheduler.calls_made;
    pthread_mutex_unlock(&runtime->scheduler.lock);
    return count;
}

bool d0i_calls_have_ended(d0_runtime *runtime, uint64_t last_call)
{
    scheduler *graph = &runtime->scheduler;
    bool have_ended = true;
    pthread_mutex_lock(&graph->lock);
    for (list *node = graph->events.next; node != &graph->events; node = node->next)
        have_ended &=
            scheduled_event(node)->number > last_call || scheduled_event(node)->holds_turn;
    pthread_mutex_unlock(&graph->lock);
    return have_ended;
}

/* A loop's callback cannot wait for the runs, which wait for it. */
static bool is_idle(const d0_runtime *runtime)
{
    return runtime->scheduler.event_count ==
           (d0i_is_loop_runner(runtime) ? runtime->turns.loop_runs : 0);
}

static bool wait_for_events(d0_runtime *runtime, deadline limit)
{
    scheduler *graph = &runtime->scheduler;
    pthread_mutex_lock(&graph->lock);
    while (!is_idle(runtime) && d0i_condition_wait(&graph->event_ended, &graph->lock, limit)) {
    }
    bool idle = is_idle(runtime);
    pthread_mutex_unlock(&graph->lock);
    return idle;
}

bool d0i_runtime_settle(d0_runtime *runtime, deadline limit)
{
    if (d0i_notifier_is_caller(runtime->notifier) || d0i_is_loop_runner(runtime))
        return wait_for_events(runtime, limit);
    /* Callbacks may start more work, so go round until one round has delivered none. */
    uint64_t before = 0;
    uint64_t delivered = UINT64_MAX;
    do {
        before = delivered;
        if (!wait_for_events(runtime, limit) ||
            !d0i_notifier_settle(runtime->notifier, limit, &delivered))
            return false;
    } while (delivered != before);
    return true;
}

static failure *take_failure(d0_runtime *runtime)
{
    pthread_mutex_lock(&runtime->scheduler.lock);
    failure *cause = runtime->scheduler.first_failure;
    runtime->scheduler.first_failure = NULL;
    d0i_scheduler_tell(&runtime->scheduler, cause);
    pthread_mutex_unlock(&runtime->scheduler.lock);
    return cause;
}

d0_status d0_runtime_wait(d0_runtime *runtime, double timeout_seconds)
{
    REQUIRE(runtime);
    TRY(d0i_check_may_wait(runtime));
    const deadline limit = d0i_deadline_in(timeout_seconds);
    if (!d0i_runtime_settle(runtime, limit))
        return FAIL_TIMEOUT();
    failure *cause = take_failure(runtime);
    d0_status status = d0i_failure_raise(cause);
    d0i_failure_release(cause);
    /* Ranks that poll would not call equally often. */
    return limit.never ? d0_runtime_agree(runtime, status) : d0i_note_outcome(runtime, status);
}
