/* Running a round of tasks. */
#include "loop/loop.h"
#include "runtime/family.h"
#include "runtime/tasks.h"

#include <inttypes.h>

/* Its work is awaited in any case, so that a failure there is not taken for the next job's. */
static d0_status run_job(const job_round *present, d0_runtime *child, int64_t job)
{
    d0_array *result = NULL;
    if (present->cancelled)
        return FAIL(D0_ERR_CANCELLED, "the round was cancelled");
    d0i_error_clear();
    d0_status status =
        d0i_error_from_user(present->function(present->context, job, child, &result), "the job");
    /* A recording that is left open would swallow the next job's launches. */
    if (d0i_recorder_abandon(child) && status == D0_OK)
        status = FAIL(D0_ERR_STATE, "it returned while recording a loop; call d0_loop_end");
    if (present->cancelled)
        (void)d0_runtime_cancel(child);
    if (status == D0_OK && present->sum)
        status = d0i_job_sum_add(present->sum, job, result);
    failure *cause = status == D0_OK ? NULL : d0i_failure_capture(status);
    status = d0_runtime_wait(child, D0_FOREVER);
    status = cause ? d0i_failure_raise(cause) : status;
    d0i_failure_release(cause);
    return status;
}

static void note_failure(d0_tasks *owner, job_round *present, int64_t job, d0_status status)
{
    pthread_mutex_lock(&owner->lock);
    if (present->failed_jobs++ == 0 || job < present->first_failed) {
        d0i_failure_release(present->failure);
        present->failure = d0i_failure_capture(status);
        present->first_failed = job;
    }
    pthread_mutex_unlock(&owner->lock);
}

void *d0i_worker_serve(void *argument)
{
    const worker *self = argument;
    d0_tasks *owner = self->owner;
    d0i_become_worker(owner->runtime);
    for (uint64_t served = 0;; served++) {
        pthread_mutex_lock(&owner->lock);
        while (owner->rounds == served && !owner->stopping)
            d0i_condition_wait(&owner->begun, &owner->lock, d0i_deadline_in(D0_FOREVER));
        job_round *present = owner->present;
        pthread_mutex_unlock(&owner->lock);
        if (!present)
            return NULL;
        d0i_become_loop_runner(present->is_in_turn ? owner->runtime : NULL);
        self->child->has_parents_turn = present->is_in_turn;
        d0i_child_settle(self->child);
        for (size_t i = 0; i < self->jobs.count; i++) {
            const d0_status status = run_job(present, self->child, self->jobs.items[i]);
            if (status != D0_OK)
                note_failure(owner, present, self->jobs.items[i], status);
        }
        self->child->has_parents_turn = false;
        pthread_mutex_lock(&owner->lock);
        if (--present->busy_workers == 0)
            pthread_cond_signal(&owner->ended);
        pthread_mutex_unlock(&owner->lock);
    }
}

static d0_status run_round(d0_tasks *self, job_round *wanted)
{
    pthread_mutex_lock(&self->lock);
    if (self->present) {
        pthread_mutex_unlock(&self->lock);
        return FAIL(D0_ERR_STATE, "a round of these tasks is under way already");
    }
    self->present = wanted;
    self->rounds++;
    wanted->busy_workers = self->worker_count;
    pthread_cond_broadcast(&self->begun);
    while (wanted->busy_workers > 0)
        d0i_condition_wait(&self->ended, &self->lock, d0i_deadline_in(D0_FOREVER));
    self->present = NULL;
    const bool is_freed = self->is_freed;
    pthread_mutex_unlock(&self->lock);
    if (is_freed)
        d0i_tasks_destroy(self);
    if (!wanted->failure)
        return wanted->cancelled ? FAIL(D0_ERR_CANCELLED, "the round was cancelled") : D0_OK;
    if (wanted->failed_jobs == 1)
        return FAIL(wanted->failure->status, "job %" PRId64 " failed: %s", wanted->first_failed,
                    wanted->failure->message);
    return FAIL(wanted->failure->status, "job %" PRId64 " failed, as did %" PRId64 " more: %s",
                wanted->first_failed, wanted->failed_jobs - 1, wanted->failure->message);
}

d0_status d0_tasks_run(d0_array **sum, d0_tasks *tasks, d0_job_fn function, void *context)
{
    if (sum)
        *sum = NULL;
    REQUIRE(tasks);
    REQUIRE(function);
    d0_runtime *runtime = tasks->runtime;
    TRY(d0i_check_may_wait(runtime));
    for (int i = 0; i < tasks->worker_count; i++)
        if (d0i_is_called_back_by(tasks->workers[i].child))
            return FAIL(D0_ERR_STATE,
                        "a round cannot be run from a callback of one of its children");
    job_sum results;
    job_round wanted = {.function = function,
                        .context = context,
                        .sum = sum ? &results : NULL,
                        .is_in_turn = d0i_is_loop_runner(runtime)};
    d0_status status = d0i_job_sum_init(&results, sum ? tasks->count : 0);
    if (status == D0_OK)
        status = run_round(tasks, &wanted);
    if (status == D0_OK && sum)
        status = d0i_job_sum_finish(sum, &results, runtime);
    d0i_failure_release(wanted.failure);
    d0i_job_sum_destroy(&results);
    return status;
}

static d0_status replay_job(void *context, int64_t job, d0_runtime *child, d0_array **result)
{
    const d0_job_loop *own = (const d0_job_loop *)context + job;
    (void)child;
    *result = own->result;
    return own->loop ? d0_loop_run(own->loop, own->steps, own->options, NULL) : D0_OK;
}

d0_status d0_tasks_replay(d0_array **sum, d0_tasks *tasks, const d0_job_loop *jobs)
{
    if (sum)
        *sum = NULL;
    REQUIRE(tasks);
    REQUIRE(jobs);
    for (int64_t job = 0; job < tasks->count; job++)
        if (jobs[job].loop && jobs[job].loop->step.runtime != d0_tasks_child(tasks, job))
            return FAIL(D0_ERR_ARGUMENT, "the loop of job %" PRId64 " is not of that job's child",
                        job);
    return d0_tasks_run(sum, tasks, replay_job, (void *)jobs);
}

d0_status d0_tasks_cancel(d0_tasks *tasks)
{
    REQUIRE(tasks);
    pthread_mutex_lock(&tasks->lock);
    if (tasks->present)
        tasks->present->cancelled = true;
    for (int i = 0; i < tasks->worker_count; i++)
        (void)d0_runtime_cancel(tasks->workers[i].child);
    pthread_mutex_unlock(&tasks->lock);
    return D0_OK;
}
