#include "device/scheduler.h"

#include "device/capture.h"
#include "device/event.h"

#include <stdlib.h>

enum { TASKS_A_CALL = 16, FEWEST_CALLS = 256 };

void d0i_scheduler_init(scheduler *self, uint64_t queue_depth)
{
    pthread_mutex_init(&self->lock, NULL);
    d0i_condition_init(&self->task_ended);
    d0i_condition_init(&self->event_ended);
    list_init(&self->events);
    self->queue_depth = queue_depth;
}

void d0i_scheduler_destroy(scheduler *self)
{
    d0i_failure_release(self->first_failure);
    d0i_failure_release(self->untold_failure);
    pthread_cond_destroy(&self->task_ended);
    pthread_cond_destroy(&self->event_ended);
    pthread_mutex_destroy(&self->lock);
}

static scheduler *scheduler_of(const task *work)
{
    return &work->lane->runtime->scheduler;
}

static void inherit(task *work, failure *cause)
{
    if (!work->failure)
        work->failure = d0i_failure_retain(cause);
}

static void unblock(task *work)
{
    if (--work->blockers > 0)
        return;
    list_append(&work->lane->ready, &work->node);
    work->lane->has_ready = true;
    pthread_cond_signal(&work->lane->wake);
}

static bool wait_locked(task *work, deadline limit)
{
    scheduler *self = scheduler_of(work);
    while (work->state != TASK_DONE && d0i_condition_wait(&self->task_ended, &self->lock, limit)) {
    }
    return work->state == TASK_DONE;
}

/* Within a lane the queue keeps the order, so it is enough that `earlier` is in it. */
static bool lets_through(const task *earlier, const task *later)
{
    return earlier->state == TASK_DONE ||
           (earlier->state == TASK_SUBMITTED && earlier->lane == later->lane);
}

static void order(task *earlier, task *later, bool carries_failure)
{
    if (!earlier || earlier == later)
        return;
    if (!lets_through(earlier, later)) {
        if (VECTOR_PUSH(earlier->followers, (follower){later, carries_failure})) {
            later->blockers++;
            return;
        }
        /* With no memory to note the order, waiting keeps it. */
        wait_locked(earlier, d0i_deadline_in(D0_FOREVER));
    }
    if (carries_failure)
        inherit(later, earlier->failure);
}

static void forget_ended_readers(memory *block)
{
    size_t kept = 0;
    for (size_t i = 0; i < block->readers.count; i++) {
        task *reader = block->readers.items[i];
        if (reader->state == TASK_DONE)
            d0i_task_release(reader);
        else
            block->readers.items[kept++] = reader;
    }
    block->readers.count = kept;
}

static void order_write(memory *block, task *work)
{
    for (size_t i = 0; i < block->readers.count; i++) {
        order(block->readers.items[i], work, false);
        d0i_task_release(block->readers.items[i]);
    }
    block->readers.count = 0;
    d0i_task_release(block->writer);
    block->writer = d0i_task_retain(work);
}

static void order_use(const use *used, task *work)
{
    memory *block = ordered_block(used->block);
    if (used->mode == USE_SCRATCH)
        return;
    order(block->writer, work, (used->mode & USE_CHAINED) != 0);
    /* Such a task may be the block's writer without having listed it. */
    if ((used->mode & USE_CHAINED) && work->event->has_incomplete_task)
        work->incomplete = true;
    if (block->readers.count == block->readers.capacity)
        forget_ended_readers(block);
    /* A reader that cannot be listed counts as a writer, which only orders more. */
    if (!(used->mode & USE_WRITE) && VECTOR_PUSH(block->readers, work))
        d0i_task_retain(work);
    else
        order_write(block, work);
}

/* One call may make any number of tasks, as a pass over a large file does. Holding it back keeps
 * their memory bounded. */
static void wait_for_room(scheduler *self)
{
    const uint64_t calls = self->queue_depth < UINT32_MAX ? self->queue_depth : UINT32_MAX;
    const uint64_t most = TASKS_A_CALL * (calls > FEWEST_CALLS ? calls : FEWEST_CALLS);
    if (self->task_count < most)
        return;
    while (self->task_count > most / 4 * 3)
        d0i_condition_wait(&self->task_ended, &self->lock, d0i_deadline_in(D0_FOREVER));
}

static void enter(scheduler *self, task *work)
{
    d0i_task_retain(work);
    work->state = TASK_COMMITTED;
    work->blockers = 1;
    work->event->unfinished++;
    work->event->has_incomplete_task |= work->incomplete;
    self->task_count++;
    for (size_t i = 0; i < work->leaders.count; i++)
        order(work->leaders.items[i].other, work, work->leaders.items[i].carries_failure);
    for (size_t i = 0; i < work->uses.count; i++)
        order_use(&work->uses.items[i], work);
    unblock(work);
}

void d0i_scheduler_commit_together(task *const *tasks, size_t count)
{
    scheduler *self = scheduler_of(tasks[0]);
    pthread_mutex_lock(&self->lock);
    for (size_t i = 0; i < count; i++)
        enter(self, tasks[i]);
    wait_for_room(self);
    pthread_mutex_unlock(&self->lock);
}

void d0i_scheduler_commit(task *work)
{
    d0i_capture_add(work->lane->runtime->capture, work);
    d0i_scheduler_commit_together(&work, 1);
}

static void advance(task *work, task_state state, failure *cause)
{
    size_t kept = 0;
    inherit(work, cause);
    work->state = state;
    for (size_t i = 0; i < work->followers.count; i++) {
        follower next = work->followers.items[i];
        if (!lets_through(work, next.other)) {
            work->followers.items[kept++] = next;
            continue;
        }
        if (next.carries_failure)
            inherit(next.other, work->failure);
        unblock(next.other);
    }
    work->followers.count = kept;
}

void d0i_scheduler_submitted(task *work, failure *cause)
{
    scheduler *self = scheduler_of(work);
    pthread_mutex_lock(&self->lock);
    advance(work, TASK_SUBMITTED, cause);
    pthread_mutex_unlock(&self->lock);
}

void d0i_scheduler_finish(task *work, failure *cause, double device_seconds)
{
    scheduler *self = scheduler_of(work);
    d0_event *event = work->event;
    /* First, so that whoever sees the task done finds its memory free. */
    d0i_task_drop_resources(work);
    pthread_mutex_lock(&self->lock);
    advance(work, TASK_DONE, cause);
    if (work->lane->device)
        event->device_seconds[work->lane->device->index] += device_seconds;
    d0i_event_part_done(event, work->failure);
    self->task_count--;
    pthread_cond_broadcast(&self->task_ended);
    pthread_mutex_unlock(&self->lock);
    d0i_task_release(work);
}

void d0i_scheduler_drain(scheduler *self)
{
    pthread_mutex_lock(&self->lock);
    while (self->task_count > 0)
        d0i_condition_wait(&self->task_ended, &self->lock, d0i_deadline_in(D0_FOREVER));
    pthread_mutex_unlock(&self->lock);
}

void d0i_scheduler_report(scheduler *self, d0_status status)
{
    failure *cause = d0i_failure_capture(status);
    pthread_mutex_lock(&self->lock);
    if (!self->first_failure)
        self->first_failure = d0i_failure_retain(cause);
    if (!self->untold_failure)
        self->untold_failure = d0i_failure_retain(cause);
    pthread_mutex_unlock(&self->lock);
    d0i_failure_release(cause);
}

void d0i_scheduler_tell(scheduler *self, const failure *cause)
{
    if (!cause)
        return;
    self->calls_covered = self->calls_made;
    d0i_failure_release(self->untold_failure);
    self->untold_failure = NULL;
}

d0_status d0i_scheduler_wait_for(task *work, deadline limit)
{
    scheduler *self = scheduler_of(work);
    pthread_mutex_lock(&self->lock);
    bool done = wait_locked(work, limit);
    d0i_scheduler_tell(self, done ? work->failure : NULL);
    pthread_mutex_unlock(&self->lock);
    return done ? d0i_failure_raise(work->failure) : FAIL_TIMEOUT();
}

d0_status d0i_scheduler_wait_quietly(task *work)
{
    scheduler *self = scheduler_of(work);
    pthread_mutex_lock(&self->lock);
    wait_locked(work, d0i_deadline_in(D0_FOREVER));
    pthread_mutex_unlock(&self->lock);
    return d0i_failure_raise(work->failure);
}
