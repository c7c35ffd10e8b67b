#include "device/turns.h"

#include "device/event.h"

static _Thread_local const d0_runtime *loops_run_for;

/* Not pthread_self, whose value passes to a new thread once this one has ended. */
static uint64_t thread_number(void)
{
    static _Atomic uint64_t numbered;
    static _Thread_local uint64_t own;
    if (own == 0)
        own = ++numbered;
    return own;
}

recorder *d0i_recorder_of(d0_runtime *runtime)
{
    const list *all = &runtime->turns.recorders;
    recorder *found = NULL;
    if (runtime->turns.recorder_count == 0)
        return NULL;
    pthread_mutex_lock(&runtime->scheduler.lock);
    for (list *node = all->next; node != all && !found; node = node->next)
        if (((recorder *)node)->thread == thread_number())
            found = (recorder *)node;
    pthread_mutex_unlock(&runtime->scheduler.lock);
    return found;
}

void d0i_recorder_add(d0_runtime *runtime, recorder *self)
{
    self->thread = thread_number();
    pthread_mutex_lock(&runtime->scheduler.lock);
    list_append(&runtime->turns.recorders, &self->node);
    runtime->turns.recorder_count++;
    pthread_mutex_unlock(&runtime->scheduler.lock);
}

void d0i_recorder_remove(d0_runtime *runtime, recorder *self)
{
    pthread_mutex_lock(&runtime->scheduler.lock);
    list_remove(&self->node);
    runtime->turns.recorder_count--;
    pthread_mutex_unlock(&runtime->scheduler.lock);
}

bool d0i_recorder_abandon(d0_runtime *runtime)
{
    recorder *own = d0i_recorder_of(runtime);
    if (!own)
        return false;
    pthread_mutex_lock(&runtime->scheduler.lock);
    own->thread = 0;
    pthread_mutex_unlock(&runtime->scheduler.lock);
    return true;
}

d0_status d0i_check_may_wait(d0_runtime *runtime)
{
    TRY(d0i_check_may_queue());
    if (d0i_recorder_of(runtime))
        return FAIL(D0_ERR_STATE,
                    "this thread is recording a loop, whose step cannot read, write or wait from "
                    "the host; do that after d0_loop_end, or in the loop's callback");
    return D0_OK;
}

void d0i_become_loop_runner(const d0_runtime *runtime)
{
    loops_run_for = runtime;
}

bool d0i_is_loop_runner(const d0_runtime *runtime)
{
    const d0_runtime *own = loops_run_for;
    return own == runtime || (own && own->parent == runtime && own->has_parents_turn);
}

bool d0i_is_behind_a_run(const d0_runtime *runtime, uint64_t earlier_calls)
{
    const list *all = &runtime->scheduler.events;
    if (runtime->turns.loop_runs == 0 || d0i_is_loop_runner(runtime))
        return false;
    for (list *node = all->next; node != all; node = node->next)
        if (scheduled_event(node)->holds_turn)
            return scheduled_event(node)->number <= earlier_calls;
    return false;
}

bool d0i_await_loops(d0_runtime *runtime, deadline limit)
{
    scheduler *graph = &runtime->scheduler;
    pthread_mutex_lock(&graph->lock);
    const uint64_t earlier_calls = graph->calls_made;
    while (d0i_is_behind_a_run(runtime, earlier_calls) &&
           d0i_condition_wait(&graph->event_ended, &graph->lock, limit)) {
    }
    const bool is_free = !d0i_is_behind_a_run(runtime, earlier_calls);
    pthread_mutex_unlock(&graph->lock);
    return is_free;
}
