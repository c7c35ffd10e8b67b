#include "device/event.h"

#include "device/forks.h"
#include "device/ranks.h"
#include "device/task.h"

#include <stdlib.h>

typedef struct callback {
    notice notice;
    d0_event_fn function;
    void *context;
    failure *failure;
} callback;

void d0i_event_release(d0_event *event)
{
    if (!event || --event->references > 0)
        return;
    d0i_failure_release(event->failure);
    pthread_cond_destroy(&event->ended);
    free(event);
}

static void destroy_handle(handle *item)
{
    d0i_event_release((d0_event *)item);
}

static void deliver_callback(notice *item)
{
    const callback *self = (callback *)item;
    const failure *cause = self->failure;
    self->function(self->context, cause ? cause->status : D0_OK, cause ? cause->message : "");
    d0i_failure_release(self->failure);
}

static void post_callbacks(d0_event *event)
{
    for (callback *item; (item = list_take(&event->callbacks));) {
        item->failure = d0i_failure_retain(event->failure);
        d0i_scheduler_tell(&event->runtime->scheduler, event->failure);
        d0i_notifier_post(event->runtime->notifier, &item->notice);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion): a run is no batch of another */
void d0i_event_part_done(d0_event *event, failure *cause)
{
    scheduler *graph = &event->runtime->scheduler;
    if (event->is_errand)
        cause = NULL;
    if (!event->failure)
        event->failure = d0i_failure_retain(cause);
    if (!graph->first_failure)
        graph->first_failure = d0i_failure_retain(cause);
    if (!graph->untold_failure && event->number > graph->calls_covered)
        graph->untold_failure = d0i_failure_retain(cause);
    if (--event->unfinished > 0)
        return;
    post_callbacks(event);
    list_remove(&event->in_scheduler);
    graph->event_count--;
    pthread_cond_broadcast(&event->ended);
    pthread_cond_broadcast(&graph->event_ended);
    for (int i = 0; event->whole && i < event->runtime->device_count; i++)
        event->whole->device_seconds[i] += event->device_seconds[i];
    if (event->whole)
        d0i_event_part_done(event->whole, event->failure);
    d0i_event_release(event);
}

typedef enum call_kind { CALL_IN_TURN, CALL_ASIDE, CALL_ERRAND, CALL_RUN, CALL_BATCH } call_kind;

/* Runs are counted apart, since their own batches need room. */
static bool must_wait(const d0_runtime *runtime, call_kind kind, uint64_t earlier_calls)
{
    const scheduler *graph = &runtime->scheduler;
    const uint64_t runs = runtime->turns.loop_runs;
    if (kind == CALL_ERRAND)
        return false;
    if (kind == CALL_RUN)
        return !d0i_is_loop_runner(runtime) && runs >= graph->queue_depth;
    return (kind == CALL_IN_TURN && d0i_is_behind_a_run(runtime, earlier_calls)) ||
           graph->event_count - runs >= graph->queue_depth;
}

d0_status d0_runtime_wait_for_room(d0_runtime *runtime, double timeout_seconds)
{
    REQUIRE(runtime);
    TRY(d0i_check_may_queue());
    if (d0i_recorder_of(runtime))
        return D0_OK;
    scheduler *graph = &runtime->scheduler;
    const deadline limit = d0i_deadline_in(timeout_seconds);
    pthread_mutex_lock(&graph->lock);
    while (must_wait(runtime, CALL_IN_TURN, graph->calls_made) &&
           d0i_condition_wait(&graph->event_ended, &graph->lock, limit)) {
    }
    const bool is_full = must_wait(runtime, CALL_IN_TURN, graph->calls_made);
    pthread_mutex_unlock(&graph->lock);
    return is_full ? FAIL_TIMEOUT() : D0_OK;
}

static d0_status begin(d0_event **begun, d0_runtime *runtime, call_kind kind)
{
    scheduler *graph = &runtime->scheduler;
    d0_event *event = *begun =
        calloc(1, sizeof *event + (size_t)runtime->device_count * sizeof(double));
    if (!event)
        return FAIL_HOST_MEMORY();
    const bool plans = kind != CALL_ERRAND && kind != CALL_RUN;
    if (plans && d0i_task_create(&event->breakdown, event, &runtime->host_lane) != D0_OK) {
        free(event);
        *begun = NULL;
        return D0_ERR_MEMORY;
    }
    event->runtime = runtime;
    event->unfinished = 1;
    event->is_errand = kind == CALL_ERRAND;
    event->is_batch = kind == CALL_BATCH;
    event->holds_turn = kind == CALL_RUN;
    atomic_init(&event->references, 2); /* the call's and the scheduler's */
    d0i_condition_init(&event->ended);
    list_init(&event->callbacks);
    pthread_mutex_lock(&graph->lock);
    const uint64_t earlier_calls = graph->calls_made;
    while (must_wait(runtime, kind, earlier_calls))
        d0i_condition_wait(&graph->event_ended, &graph->lock, d0i_deadline_in(D0_FOREVER));
    list_append(&graph->events, &event->in_scheduler);
    graph->event_count++;
    runtime->turns.loop_runs += event->holds_turn;
    event->number = ++graph->calls_made;
    pthread_mutex_unlock(&graph->lock);
    return D0_OK;
}

static d0_status begin_planning(d0_event **call, d0_runtime *runtime, call_kind kind)
{
    TRY(begin(call, runtime, kind));
    pthread_mutex_lock(&runtime->plan_lock);
    runtime->launches_planned++;
    return D0_OK;
}

d0_status d0i_call_begin(d0_event **call, d0_runtime *runtime)
{
    TRY(d0i_check_may_wait(runtime));
    return begin_planning(call, runtime, CALL_IN_TURN);
}

d0_status d0i_call_begin_aside(d0_event **call, d0_runtime *runtime)
{
    TRY(d0i_check_may_queue());
    return begin_planning(call, runtime, CALL_ASIDE);
}

d0_status d0i_batch_begin(d0_event **batch, d0_event *run)
{
    pthread_mutex_t *lock = &run->runtime->scheduler.lock;
    TRY(begin_planning(batch, run->runtime, CALL_BATCH));
    (*batch)->whole = run;
    (*batch)->timed = run->timed;
    pthread_mutex_lock(lock);
    run->unfinished++;
    pthread_mutex_unlock(lock);
    return D0_OK;
}

d0_status d0i_run_begin(d0_event **run, d0_runtime *runtime, d0_event **signal)
{
    TRY(begin(run, runtime, CALL_RUN));
    (*run)->timed = signal != NULL;
    if (signal) {
        (*run)->references++;
        d0i_handle_track(runtime, &(*run)->handle, destroy_handle);
        *signal = *run;
    }
    return D0_OK;
}

d0_status d0i_errand_begin(d0_event **errand, d0_runtime *runtime)
{
    return begin(errand, runtime, CALL_ERRAND);
}

static void add_no_more_tasks(d0_event *event)
{
    pthread_mutex_t *lock = &event->runtime->scheduler.lock;
    pthread_mutex_lock(lock);
    d0i_event_part_done(event, NULL);
    pthread_mutex_unlock(lock);
}

task *d0i_call_break_down(d0_event *call, d0_status status)
{
    if (call->breakdown->state == TASK_PLANNED) {
        d0i_task_doom(call->breakdown, status);
        d0i_scheduler_commit(call->breakdown);
    }
    return call->breakdown;
}

static void stop_planning(d0_event *call)
{
    d0i_task_release(call->breakdown);
    pthread_mutex_unlock(&call->runtime->plan_lock);
    add_no_more_tasks(call);
}

/* NOLINTBEGIN(clang-analyzer-unix.Malloc): the call's own reference outlasts the scheduler's. */
void d0i_errand_end(d0_event *errand)
{
    add_no_more_tasks(errand);
    d0i_event_release(errand);
}

void d0i_run_end(d0_event *run, failure *cause)
{
    scheduler *graph = &run->runtime->scheduler;
    pthread_mutex_lock(&graph->lock);
    run->holds_turn = false;
    /* A failure that a call within the run has met does not cover the run's own. */
    run->number = ++graph->calls_made;
    run->runtime->turns.loop_runs--;
    pthread_cond_broadcast(&graph->event_ended);
    d0i_event_part_done(run, cause);
    pthread_mutex_unlock(&graph->lock);
    d0i_event_release(run);
}

void d0i_batch_end(d0_event *batch)
{
    stop_planning(batch);
}

d0_status d0i_batch_wait(d0_event *batch)
{
    pthread_mutex_t *lock = &batch->runtime->scheduler.lock;
    pthread_mutex_lock(lock);
    while (batch->unfinished > 0)
        d0i_condition_wait(&batch->ended, lock, d0i_deadline_in(D0_FOREVER));
    pthread_mutex_unlock(lock);
    return d0i_failure_raise(batch->failure);
}

d0_status d0i_call_end(d0_event *call, d0_status status, d0_event **signal)
{
    stop_planning(call);
    (void)d0i_note_outcome(call->runtime, status);
    if (status == D0_OK && signal) {
        d0i_handle_track(call->runtime, &call->handle, destroy_handle);
        *signal = call;
    } else {
        d0i_event_release(call);
    }
    return status;
}

static bool wait_until(d0_event *event, deadline limit)
{
    pthread_mutex_t *lock = &event->runtime->scheduler.lock;
    pthread_mutex_lock(lock);
    while (event->unfinished > 0 && !d0i_deadline_passed(limit))
        d0i_condition_wait(&event->ended, lock, limit);
    bool done = event->unfinished == 0;
    d0i_scheduler_tell(&event->runtime->scheduler, done ? event->failure : NULL);
    pthread_mutex_unlock(lock);
    return done;
}

d0_status d0i_call_end_and_wait(d0_event *call, d0_status status)
{
    stop_planning(call);
    wait_until(call, d0i_deadline_in(D0_FOREVER));
    if (status == D0_OK)
        status = d0i_failure_raise(call->failure);
    (void)d0i_note_outcome(call->runtime, status);
    d0i_event_release(call);
    return status;
}
/* NOLINTEND(clang-analyzer-unix.Malloc) */

d0_status d0_event_wait(d0_event *event, double timeout_seconds)
{
    REQUIRE(event);
    TRY(d0i_check_may_wait(event->runtime));
    /* Only the runner clears holds_turn, so it needs no lock to read it. */
    if (d0i_is_loop_runner(event->runtime) && event->holds_turn)
        return FAIL(D0_ERR_STATE, "a loop's callback cannot wait for that loop, or a later one");
    if (!wait_until(event, d0i_deadline_in(timeout_seconds)))
        return FAIL_TIMEOUT();
    return d0i_note_outcome(event->runtime, d0i_failure_raise(event->failure));
}

d0_status d0_event_poll(bool *done, d0_event *event)
{
    REQUIRE(done);
    REQUIRE(event);
    TRY(d0i_check_not_forked());
    *done = wait_until(event, d0i_deadline_in(0));
    return *done ? d0i_note_outcome(event->runtime, d0i_failure_raise(event->failure)) : D0_OK;
}

d0_status d0_event_on_done(d0_event *event, d0_event_fn function, void *context)
{
    REQUIRE(event);
    REQUIRE(function);
    TRY(d0i_check_not_forked());
    callback *item = malloc(sizeof *item);
    if (!item)
        return FAIL_HOST_MEMORY();
    *item =
        (callback){.notice.deliver = deliver_callback, .function = function, .context = context};
    pthread_mutex_lock(&event->runtime->scheduler.lock);
    list_append(&event->callbacks, &item->notice.node);
    if (event->unfinished == 0)
        post_callbacks(event);
    pthread_mutex_unlock(&event->runtime->scheduler.lock);
    return D0_OK;
}

d0_status d0_event_device_seconds(double *seconds, d0_event *event, int index)
{
    REQUIRE(seconds);
    REQUIRE(event);
    *seconds = 0;
    if (index != D0_BUSIEST_DEVICE)
        TRY(d0i_check_device_index(event->runtime, index));
    TRY(d0_event_wait(event, D0_FOREVER));
    for (int i = 0; i < event->runtime->device_count; i++)
        if ((index == i || index == D0_BUSIEST_DEVICE) && event->device_seconds[i] > *seconds)
            *seconds = event->device_seconds[i];
    return D0_OK;
}

d0_status d0_event_cancel(d0_event *event)
{
    REQUIRE(event);
    event->cancelled = true;
    return D0_OK;
}

void d0_event_free(d0_event **event)
{
    if (!event || !*event)
        return;
    d0i_handle_free((*event)->runtime, &(*event)->handle);
    *event = NULL;
}
