#include "pool.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct loop {
    task_fn task;
    void *context;
    int64_t next, count;
    int running;
    d0_status status;
    int64_t failed_index;
    char *message;
} loop;

struct pool {
    pthread_mutex_t lock;
    pthread_cond_t work_arrived, loop_drained;
    loop *current;
    bool closing;
    int width;
    int thread_count, numbered_threads;
    pthread_t threads[MAX_POOL_WIDTH];
};

static int usable_cpus(void)
{
#ifdef CPU_COUNT
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        return CPU_COUNT(&allowed);
#endif
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

pool *d0io_pool_create(void)
{
    pool *workers = calloc(1, sizeof *workers);
    if (!workers)
        return NULL;
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->work_arrived, NULL);
    pthread_cond_init(&workers->loop_drained, NULL);
    workers->width = (int)larger(1, smaller(usable_cpus(), MAX_POOL_WIDTH));
    return workers;
}

void d0io_pool_free(pool **workers)
{
    pool *closed = *workers;
    if (!closed)
        return;
    pthread_mutex_lock(&closed->lock);
    closed->closing = true;
    pthread_cond_broadcast(&closed->work_arrived);
    pthread_mutex_unlock(&closed->lock);
    for (int i = 0; i < closed->thread_count; i++)
        pthread_join(closed->threads[i], NULL);
    pthread_cond_destroy(&closed->loop_drained);
    pthread_cond_destroy(&closed->work_arrived);
    pthread_mutex_destroy(&closed->lock);
    free(closed);
    *workers = NULL;
}

int d0io_pool_width(const pool *workers)
{
    return workers->width;
}

static bool has_tasks(const loop *work)
{
    return work && !work->status && work->next < work->count;
}

/* Called with the lock, which it lets go during each task. */
static void run_tasks(pool *workers, loop *work, int worker)
{
    work->running++;
    while (has_tasks(work)) {
        int64_t index = work->next++;
        pthread_mutex_unlock(&workers->lock);
        d0_status status = work->task(work->context, index, worker);
        pthread_mutex_lock(&workers->lock);
        if (status && (!work->status || index < work->failed_index)) {
            work->status = status;
            work->failed_index = index;
            free(work->message);
            work->message = strdup(d0_error_message());
        }
    }
    if (--work->running == 0)
        pthread_cond_signal(&workers->loop_drained);
}

static void *serve(void *argument)
{
    pool *workers = argument;
    pthread_mutex_lock(&workers->lock);
    int worker = ++workers->numbered_threads;
    while (!workers->closing) {
        if (has_tasks(workers->current))
            run_tasks(workers, workers->current, worker);
        else /* NOLINTNEXTLINE(bugprone-spuriously-wake-up-functions): the loop checks again. */
            pthread_cond_wait(&workers->work_arrived, &workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

/* They take none of the application's signals. If some cannot start, the rest do the work. */
static void start_threads(pool *workers, int64_t wanted)
{
    if (workers->thread_count >= wanted)
        return;
    sigset_t blocked, before;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    while (workers->thread_count < wanted &&
           pthread_create(&workers->threads[workers->thread_count], NULL, serve, workers) == 0)
        workers->thread_count++;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static d0_status run_alone(int64_t count, task_fn task, void *context)
{
    for (int64_t index = 0; index < count; index++)
        TRY(task(context, index, 0));
    return D0_OK;
}

d0_status d0io_parallel_for(pool *workers, int64_t count, task_fn task, void *context)
{
    pthread_mutex_lock(&workers->lock);
    if (count < 2 || workers->width < 2 || workers->current) {
        pthread_mutex_unlock(&workers->lock);
        return run_alone(count, task, context);
    }
    loop work = {.task = task, .context = context, .count = count};
    workers->current = &work;
    start_threads(workers, smaller(count, workers->width) - 1);
    pthread_cond_broadcast(&workers->work_arrived);
    run_tasks(workers, &work, 0);
    while (work.running)
        pthread_cond_wait(&workers->loop_drained, &workers->lock);
    workers->current = NULL;
    pthread_mutex_unlock(&workers->lock);

    if (work.status)
        d0_error_set(work.status, "%s", work.message ? work.message : "out of memory");
    free(work.message);
    return work.status;
}
