#include "loop/runner.h"

#include <stdlib.h>

typedef struct loop_runner {
    d0_runtime *runtime;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    list runs;
    bool stopping;
} loop_runner;

static void *serve(void *argument)
{
    loop_runner *self = argument;
    d0i_become_loop_runner(self->runtime);
    for (;;) {
        pthread_mutex_lock(&self->lock);
        while (list_is_empty(&self->runs) && !self->stopping)
            d0i_condition_wait(&self->wake, &self->lock, d0i_deadline_in(D0_FOREVER));
        run *next = list_take(&self->runs);
        pthread_mutex_unlock(&self->lock);
        if (!next)
            return NULL;
        d0i_run_perform(next);
    }
}

static void destroy(loop_runner *self)
{
    pthread_cond_destroy(&self->wake);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static d0_status start(d0_runtime *runtime)
{
    loop_runner *self = calloc(1, sizeof *self);
    if (!self)
        return FAIL_HOST_MEMORY();
    self->runtime = runtime;
    pthread_mutex_init(&self->lock, NULL);
    d0i_condition_init(&self->wake);
    list_init(&self->runs);
    const d0_status status = d0i_thread_start(&self->thread, serve, self, "dim0-loops");
    if (status == D0_OK)
        runtime->loop_runner = self;
    else
        destroy(self);
    return status;
}

d0_status d0i_runner_submit(run *wanted, d0_event **signal)
{
    d0_runtime *runtime = wanted->loop->step.runtime;
    pthread_mutex_lock(&runtime->handle_lock);
    const d0_status status = runtime->loop_runner ? D0_OK : start(runtime);
    loop_runner *self = runtime->loop_runner;
    pthread_mutex_unlock(&runtime->handle_lock);
    TRY(status);
    TRY(d0i_run_begin(&wanted->event, runtime, signal));
    if (d0i_is_loop_runner(runtime)) {
        d0i_run_perform(wanted);
        return D0_OK;
    }
    pthread_mutex_lock(&self->lock);
    list_append(&self->runs, &wanted->node);
    pthread_cond_signal(&self->wake);
    pthread_mutex_unlock(&self->lock);
    return D0_OK;
}

void d0i_runner_stop(d0_runtime *runtime)
{
    loop_runner *self = runtime->loop_runner;
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_cond_signal(&self->wake);
    pthread_mutex_unlock(&self->lock);
    pthread_join(self->thread, NULL);
    destroy(self);
    runtime->loop_runner = NULL;
}
