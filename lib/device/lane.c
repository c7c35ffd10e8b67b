#include "device/lane.h"

#include "device/driver_error.h"
#include "device/event.h"
#include "device/forks.h"
#include "device/pinned.h"
#include "device/polling.h"
#include "device/task.h"

/* Enough to keep a device busy; the rest stay here, where they can be cancelled. */
enum { MOST_IN_FLIGHT = 32 };

/* How long the commands behind a failed one get to end. Some drivers never end them. */
static const double LOST_PATIENCE_SECONDS = 2;

static _Thread_local bool is_lane_thread;

static void outlast(lane *self, const marker *awaited)
{
    flight *under_way = &self->under_way;
    const struct timespec pause = {.tv_nsec = 1000000};
    if (under_way->patience.never)
        under_way->patience = d0i_deadline_in(LOST_PATIENCE_SECONDS);
    while (d0i_marker_state(awaited->event) > CL_COMPLETE) {
        if (d0i_deadline_passed(under_way->patience)) {
            d0i_stragglers_add(self, awaited);
            return;
        }
        /* A refused flush may have kept the command from starting. */
        (void)clFlush(self->queue);
        nanosleep(&pause, NULL);
    }
}

/* With `yields` it may return false instead, for the lane to start a ready task. */
static bool await(lane *self, marker *awaited, bool yields)
{
    device *owner = self->device;
    cl_event event = awaited->event;
    /* A CPU's driver sleeps, or does the work on this thread. */
    if (owner->hardware.info.kind != D0_DEVICE_CPU &&
        !d0i_poll_marker(self, event, self->under_way.waiting_since, yields))
        return false;
    if (!owner->loss) {
        cl_int code = clWaitForEvents(1, &event);
        cl_int state = d0i_marker_state(event);
        if (code == CL_SUCCESS && state == CL_COMPLETE) {
            d0i_marker_report(self, awaited);
            return true;
        }
        d0_error_set(D0_ERR_DEVICE_LOST, "a command ended with %s",
                     d0i_driver_code(state < 0 ? state : code).chars);
        d0i_device_lose(owner);
    }
    outlast(self, awaited);
    return true;
}

static double device_seconds(const task *work)
{
    const marker_list *all = &work->markers;
    return all->count > 0 ? d0i_marker_seconds(all->items, all->items + all->count - 1) : 0;
}

/* It had the device from its start, or from the end of the task before it. */
static void time_task(const lane *self, const task *work, bool succeeded)
{
    const double free_since = self->under_way.free_since;
    const lap taken = {work->started_at > free_since ? work->started_at : free_since,
                       d0i_clock_seconds()};
    d0i_stopwatch_note(work->stopwatch, self->device->index, taken, succeeded);
}

/* Each marker in turn, since those behind a failed one may never end. */
static void finish_oldest(lane *self, bool yields)
{
    flight *under_way = &self->under_way;
    task *work = list_first(&under_way->tasks);
    for (; under_way->ended_markers < work->markers.count; under_way->ended_markers++) {
        if (!await(self, &work->markers.items[under_way->ended_markers], yields))
            return;
        under_way->waiting_since = d0i_clock_seconds();
    }
    list_remove(&work->node);
    under_way->count--;
    under_way->ended_markers = 0;
    failure *cause = self->device ? self->device->loss : NULL;
    bool timed = work->computes && work->event->timed && !cause;
    if (self->device && work->stopwatch)
        time_task(self, work, !cause && !work->failure);
    if (work->markers.count > 0)
        d0i_stragglers_hold(self, work);
    under_way->free_since = d0i_clock_seconds();
    d0i_scheduler_finish(work, cause, timed ? device_seconds(work) : 0);
}

d0_status d0i_lane_catch_up(lane *self)
{
    while (self->under_way.count > 0)
        finish_oldest(self, false);
    return d0i_failure_raise(self->device->loss);
}

d0_status d0i_lane_await(lane *self, marker *awaited)
{
    self->under_way.waiting_since = d0i_clock_seconds();
    await(self, awaited, false);
    return d0i_failure_raise(self->device->loss);
}

d0_status d0i_lane_settle(lane *self, task *work)
{
    (void)clFlush(self->queue);
    (void)d0i_lane_catch_up(self);
    for (size_t i = 0; i < work->markers.count; i++)
        (void)d0i_lane_await(self, &work->markers.items[i]);
    return d0i_failure_raise(self->device->loss);
}

bool d0i_lane_use_quick_queue(lane *self)
{
    const device *owner = self->device;
    if (owner->hardware.info.kind == D0_DEVICE_CPU || self->has_foreign_queue ||
        self->runtime->monitor)
        return false;
    if (!self->quick_queue)
        self->quick_queue = clCreateCommandQueue(owner->context, owner->hardware.id, 0, NULL);
    if (self->quick_queue)
        self->queue = self->quick_queue;
    return self->quick_queue != NULL;
}

void d0i_lane_use_own_queue(lane *self)
{
    self->queue = self->own_queue;
}

static bool has_ended(const task *work)
{
    return work->markers.count == 0 ||
           d0i_marker_state(work->markers.items[work->markers.count - 1].event) <= CL_COMPLETE;
}

static d0_status run_on_host(const lane *self, task *work)
{
    const double start = d0i_clock_seconds();
    const d0_status status = d0i_task_run_commands(work);
    if (work->commands.count > 0)
        d0i_report_host_work(self, start);
    return status;
}

static d0_status submit(lane *self, task *work)
{
    if (work->computes && work->event->cancelled)
        return FAIL(D0_ERR_CANCELLED, "the launch was cancelled");
    if (work->incomplete && !work->runs_after_failure)
        return FAIL_HOST_MEMORY();
    if (!self->device)
        return run_on_host(self, work);
    TRY(d0i_failure_raise(self->device->loss));
    d0i_report_rows(self->device, work->rows);
    d0_status status = d0i_task_run_commands(work);
    /* Waiting flushes too, so a failure here only delays the start. */
    if (work->markers.count > 0)
        (void)clFlush(self->queue);
    return status;
}

/* A task that does not run still passes through the flight, since those that wait for it count on
 * everything before it having ended. */
static void start(lane *self, task *work)
{
    flight *under_way = &self->under_way;
    if (work->stopwatch)
        work->started_at = d0i_clock_seconds();
    d0_status status = !work->failure || work->runs_after_failure ? submit(self, work) : D0_OK;
    failure *cause = status == D0_OK ? NULL : d0i_failure_capture(status);
    d0i_scheduler_submitted(work, cause);
    d0i_failure_release(cause);
    list_append(&under_way->tasks, &work->node);
    if (under_way->count++ == 0)
        under_way->waiting_since = d0i_clock_seconds();
    while (under_way->count > 0 && has_ended(list_first(&under_way->tasks)))
        finish_oldest(self, false);
}

static void *serve(void *argument)
{
    lane *self = argument;
    pthread_mutex_t *lock = &self->runtime->scheduler.lock;
    const flight *under_way = &self->under_way;
    is_lane_thread = true;
    for (;;) {
        pthread_mutex_lock(lock);
        while (under_way->count == 0 && list_is_empty(&self->ready) && !self->stopping)
            d0i_condition_wait(&self->wake, lock, d0i_deadline_in(D0_FOREVER));
        const bool has_room = under_way->count < MOST_IN_FLIGHT;
        task *next = has_room ? list_take(&self->ready) : NULL;
        self->has_ready = !list_is_empty(&self->ready);
        pthread_mutex_unlock(lock);
        if (next)
            start(self, next);
        else if (under_way->count > 0)
            finish_oldest(self, has_room);
        else
            return NULL;
    }
}

d0_status d0i_lane_start(lane *self, d0_runtime *runtime, device *owner, const char *name)
{
    self->runtime = runtime;
    self->device = owner;
    d0i_condition_init(&self->wake);
    list_init(&self->ready);
    list_init(&self->under_way.tasks);
    self->under_way.patience.never = true;
    if (owner && !self->own_queue) {
        cl_int code = CL_SUCCESS;
        self->own_queue = clCreateCommandQueue(owner->context, owner->hardware.id,
                                               CL_QUEUE_PROFILING_ENABLE, &code);
        TRY(driver_status(code, "clCreateCommandQueue", owner->label));
    }
    self->queue = self->own_queue;
    TRY(d0i_thread_start(&self->thread, serve, self, name));
    self->started = true;
    return D0_OK;
}

void d0i_lane_stop(lane *self)
{
    if (!self->runtime) {
        if (self->own_queue)
            clReleaseCommandQueue(self->own_queue);
        return;
    }
    pthread_mutex_lock(&self->runtime->scheduler.lock);
    self->stopping = true;
    pthread_cond_signal(&self->wake);
    pthread_mutex_unlock(&self->runtime->scheduler.lock);
    if (self->started)
        pthread_join(self->thread, NULL);
    d0i_stragglers_release(&self->stragglers);
    d0i_pinned_release(self);
    if (self->own_queue)
        clReleaseCommandQueue(self->own_queue);
    if (self->quick_queue)
        clReleaseCommandQueue(self->quick_queue);
    pthread_cond_destroy(&self->wake);
}

bool d0i_on_lane(void)
{
    return is_lane_thread;
}

d0_status d0i_check_may_queue(void)
{
    if (is_lane_thread)
        return FAIL(D0_ERR_STATE, "a host function, source, sink or transport cannot queue or wait "
                                  "for work; do that from an event's callback");
    return d0i_check_not_forked();
}
