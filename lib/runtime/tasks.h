/* A set of jobs. Each child runtime has a worker: a thread that runs its jobs in their order. */
#ifndef D0I_RUNTIME_TASKS_H
#define D0I_RUNTIME_TASKS_H

#include "device/runtime.h"
#include "runtime/job_sum.h"

typedef struct worker {
    d0_tasks *owner;
    d0_runtime *child;
    VECTOR(int64_t) jobs;
    pthread_t thread;
    bool started;
} worker;

typedef struct job_round {
    d0_job_fn function;
    void *context;
    job_sum *sum;    /* may be NULL */
    bool is_in_turn; /* a loop's callback asked for it, so the jobs' calls go ahead too */
    atomic_bool cancelled;

    /* Under the lock. */
    int busy_workers;
    int64_t failed_jobs, first_failed;
    failure *failure;
} job_round;

struct d0_tasks {
    handle handle;
    d0_runtime *runtime;
    int64_t count;
    int *worker_of; /* by job */
    worker *workers;
    int worker_count;

    pthread_mutex_t lock;
    pthread_cond_t begun, ended;
    uint64_t rounds;
    job_round *present;
    bool is_freed, stopping;
};

/* In rounds.c. */
void *d0i_worker_serve(void *argument);

/* No round may be under way. */
void d0i_tasks_destroy(d0_tasks *self);

#endif
