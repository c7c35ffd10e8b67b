/* Tasks: a parallel for over independent jobs, each too small to be worth splitting.
 *
 * A job belongs for good to a child runtime: one with a queue of its own on one of the parent's
 * devices. Arrays and loops that are made there are its state, which stays on that device. The
 * parent's kernels and operations work on a child's arrays, and d0_array_copy passes values
 * between parent and children. Several jobs may have one child, and then take turns. */
#ifndef DIM0_TASKS_H
#define DIM0_TASKS_H

#include <dim0/loop.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct d0_tasks d0_tasks;

/* Start it with D0_INIT(d0_tasks_options). */
typedef struct d0_tasks_options {
    size_t size;
    const double *costs; /* each job's time, in any unit, to share out by; else they count alike */
    int jobs_at_once;    /* on a device; else 4 on a GPU, and on a CPU enough to fill its cores */
    bool float64;        /* the jobs need it, so they go to devices that have it */
} d0_tasks_options;

/* Shares out `count` jobs by the devices' weights. `options` may be NULL. */
D0_API d0_status d0_tasks_create(d0_tasks **tasks, d0_runtime *runtime, int64_t count,
                                 const d0_tasks_options *options);

/* Closes the children, which frees all their handles. During a round, that happens at its end. */
D0_API void d0_tasks_free(d0_tasks **tasks);

/* Between rounds too, the child takes any call but d0_runtime_close. NULL for no such job. */
D0_API d0_runtime *d0_tasks_child(const d0_tasks *tasks, int64_t job);

/* The parent's index of the job's device; -1 for no such job. */
D0_API int d0_tasks_device(const d0_tasks *tasks, int64_t job);

/* Queues one job's work on `child`; it need not wait. It may set *result, which starts as NULL, to
 * an array that it keeps until its next call at least. Several threads call it at once. */
typedef d0_status (*d0_job_fn)(void *context, int64_t job, d0_runtime *child, d0_array **result);

/* One round: calls `function` for every job, and waits for all their work. A job that fails stops
 * no other; the failure of the lowest is returned.
 *
 * Unless `sum` is NULL, it gets a new shared array of the parent: the results, which have one type
 * and shape, added up one by one in job order. Integers are summed in 64 bits. */
D0_API d0_status d0_tasks_run(d0_array **sum, d0_tasks *tasks, d0_job_fn function, void *context);

/* What d0_loop_run takes, and the job's result. Any pointer may be NULL. */
typedef struct d0_job_loop {
    d0_loop *loop;
    int64_t steps;
    const d0_loop_options *options;
    d0_array *result;
} d0_job_loop;

/* A round in which each job runs its loop. There is an entry for every job. */
D0_API d0_status d0_tasks_replay(d0_array **sum, d0_tasks *tasks, const d0_job_loop *jobs);

/* Cancels the children's work as d0_runtime_cancel does, which on the parent does not reach it. A
 * round that is under way starts no more jobs, and fails. Returns at once. */
D0_API d0_status d0_tasks_cancel(d0_tasks *tasks);

#ifdef __cplusplus
}
#endif

#endif
