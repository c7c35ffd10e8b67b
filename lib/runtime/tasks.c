/* Making and freeing tasks: which job goes to which device and child. */
#include "runtime/tasks.h"

#include "base/numbers.h"
#include "base/sized.h"
#include "device/health.h"
#include "runtime/family.h"
#include "runtime/lifetime.h"
#include "runtime/sharing.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* More children than cores, since each waits part of the time, and their jobs end unevenly. */
enum { CHILDREN_ON_A_GPU = 4, CHILDREN_A_CORE = 4, MOST_SPARE_CHILDREN = 32, MOST_CHILDREN = 1024 };

void d0i_tasks_destroy(d0_tasks *self)
{
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_cond_broadcast(&self->begun);
    pthread_mutex_unlock(&self->lock);
    for (int i = 0; i < self->worker_count; i++) {
        if (self->workers[i].started)
            pthread_join(self->workers[i].thread, NULL);
        /* All before any is closed, since their callbacks may use each other's arrays. */
        if (self->workers[i].child)
            d0i_child_settle(self->workers[i].child);
    }
    pthread_mutex_lock(&self->runtime->family_lock);
    for (int i = 0; i < self->worker_count; i++) {
        if (self->workers[i].child)
            (void)d0i_runtime_close(self->workers[i].child);
        free(self->workers[i].jobs.items);
    }
    pthread_mutex_unlock(&self->runtime->family_lock);
    pthread_cond_destroy(&self->begun);
    pthread_cond_destroy(&self->ended);
    pthread_mutex_destroy(&self->lock);
    free(self->workers);
    free(self->worker_of);
    free(self);
}

static void destroy_later(void *tasks)
{
    d0i_tasks_destroy(tasks);
}

/* A child cannot be closed from its own threads, so the parent's callback thread does it then. */
static void destroy_from_any_thread(d0_tasks *self)
{
    bool is_from_a_child = false;
    for (int i = 0; i < self->worker_count; i++)
        is_from_a_child |= d0i_is_called_back_by(self->workers[i].child);
    if (is_from_a_child || d0i_on_lane())
        d0i_loan_release(d0i_loan_create(self->runtime->notifier, destroy_later, self));
    else
        d0i_tasks_destroy(self);
}

static void destroy_handle(handle *item)
{
    d0_tasks *self = (d0_tasks *)item;
    pthread_mutex_lock(&self->lock);
    const bool is_idle = !self->present;
    self->is_freed = true;
    pthread_mutex_unlock(&self->lock);
    if (is_idle)
        destroy_from_any_thread(self);
}

static d0_status check_options(const d0_tasks_options *options, d0_runtime *runtime, int64_t count)
{
    TRY(d0i_check_may_queue());
    if (runtime->parent)
        return FAIL(D0_ERR_ARGUMENT, "a child runtime cannot have tasks of its own");
    if (runtime->transport.rank_count > 1)
        return FAIL(D0_ERR_UNSUPPORTED, "tasks do not span ranks; open a runtime of this rank "
                                        "alone for them");
    if (count < 0 || count > INT32_MAX)
        return FAIL(D0_ERR_ARGUMENT, "there cannot be %" PRId64 " jobs", count);
    if (options->jobs_at_once < 0 || options->jobs_at_once > MOST_CHILDREN)
        return FAIL(D0_ERR_ARGUMENT, "jobs_at_once is %d: a device takes 1 to %d",
                    options->jobs_at_once, MOST_CHILDREN);
    for (int64_t job = 0; options->costs && job < count; job++)
        if (!(options->costs[job] >= 0) || !isfinite(options->costs[job]))
            return FAIL(D0_ERR_ARGUMENT,
                        "the cost of job %" PRId64 " is %g: costs are finite and not negative", job,
                        options->costs[job]);
    return d0i_check_devices_serve(runtime, options->float64 ? "the jobs need it" : NULL);
}

static int most_children(const device *where, const d0_tasks_options *options)
{
    const int cores = where->hardware.info.compute_units;
    if (options->jobs_at_once > 0)
        return options->jobs_at_once;
    if (where->hardware.info.kind != D0_DEVICE_CPU)
        return CHILDREN_ON_A_GPU;
    return (int)smaller((int64_t)CHILDREN_A_CORE * cores, cores + MOST_SPARE_CHILDREN);
}

static d0_status find_speeds(double *speeds, d0_runtime *runtime, bool float64)
{
    bool some_serve = false;
    pthread_mutex_lock(&runtime->plan_lock);
    for (int i = 0; i < runtime->device_count; i++) {
        speeds[i] = d0i_device_weight(&runtime->devices[i], float64);
        some_serve |= speeds[i] > 0;
    }
    pthread_mutex_unlock(&runtime->plan_lock);
    return some_serve ? D0_OK : d0i_blame_loss(runtime, "no device is left for the jobs");
}

/* Room to work out the shares in. */
typedef struct worksheet {
    double *speeds;    /* of devices, then of one's children */
    int *device_of;    /* by job */
    double *own_costs; /* of one device's jobs */
    int *child_of;     /* likewise */
} worksheet;

static d0_status add_workers(d0_tasks *self, worksheet *sheet, device *where,
                             const d0_tasks_options *options)
{
    int64_t own = 0;
    for (int64_t job = 0; job < self->count; job++)
        if (sheet->device_of[job] == where->index)
            sheet->own_costs[own++] = options->costs ? options->costs[job] : 1;
    const int children = (int)smaller(own, most_children(where, options));
    const int first = self->worker_count;
    for (int i = 0; i < children; i++)
        sheet->speeds[i] = 1;
    TRY(d0i_share_out(sheet->child_of, sheet->own_costs, own, sheet->speeds, children));
    for (int i = 0; i < children; i++) {
        worker *added = &self->workers[self->worker_count++];
        added->owner = self;
        TRY(d0i_child_open(&added->child, where, children));
    }
    own = 0;
    for (int64_t job = 0; job < self->count; job++) {
        if (sheet->device_of[job] != where->index)
            continue;
        self->worker_of[job] = first + sheet->child_of[own++];
        if (!VECTOR_PUSH(self->workers[self->worker_of[job]].jobs, job))
            return FAIL_HOST_MEMORY();
    }
    return D0_OK;
}

static d0_status share_jobs(d0_tasks *self, worksheet *sheet, const d0_tasks_options *options)
{
    d0_runtime *runtime = self->runtime;
    TRY(find_speeds(sheet->speeds, runtime, options->float64));
    TRY(d0i_share_out(sheet->device_of, options->costs, self->count, sheet->speeds,
                      runtime->device_count));
    for (int i = 0; i < runtime->device_count; i++)
        TRY(add_workers(self, sheet, &runtime->devices[i], options));
    for (int i = 0; i < self->worker_count; i++) {
        TRY(d0i_thread_start(&self->workers[i].thread, d0i_worker_serve, &self->workers[i],
                             "dim0-jobs"));
        self->workers[i].started = true;
    }
    return D0_OK;
}

static d0_status set_up(d0_tasks *self, const d0_tasks_options *options)
{
    const size_t jobs = (size_t)self->count + 1;
    size_t workers = 0;
    for (int i = 0; i < self->runtime->device_count; i++)
        workers += (size_t)most_children(&self->runtime->devices[i], options);
    self->worker_of = calloc(jobs, sizeof(int));
    self->workers = calloc(workers + 1, sizeof(worker));
    worksheet sheet = {calloc(workers + 1, sizeof(double)), calloc(jobs, sizeof(int)),
                       calloc(jobs, sizeof(double)), calloc(jobs, sizeof(int))};
    const d0_status status = self->worker_of && self->workers && sheet.speeds && sheet.device_of &&
                                     sheet.own_costs && sheet.child_of
                                 ? share_jobs(self, &sheet, options)
                                 : FAIL_HOST_MEMORY();
    free(sheet.speeds);
    free(sheet.device_of);
    free(sheet.own_costs);
    free(sheet.child_of);
    return status;
}

d0_status d0_tasks_create(d0_tasks **tasks, d0_runtime *runtime, int64_t count,
                          const d0_tasks_options *options)
{
    d0_tasks_options asked = D0_INIT(d0_tasks_options);
    REQUIRE_AND_CLEAR(tasks);
    REQUIRE(runtime);
    if (options)
        TRY(read_sized(&asked, sizeof asked, options, "d0_tasks_options"));
    TRY(check_options(&asked, runtime, count));
    d0_tasks *self = calloc(1, sizeof *self);
    if (!self)
        return FAIL_HOST_MEMORY();
    self->runtime = runtime;
    self->count = count;
    pthread_mutex_init(&self->lock, NULL);
    d0i_condition_init(&self->begun);
    d0i_condition_init(&self->ended);
    const d0_status status = set_up(self, &asked);
    if (status != D0_OK) {
        d0i_tasks_destroy(self);
        return status;
    }
    d0i_handle_track(runtime, &self->handle, destroy_handle);
    *tasks = self;
    return D0_OK;
}

void d0_tasks_free(d0_tasks **tasks)
{
    if (!tasks || !*tasks)
        return;
    d0i_handle_free((*tasks)->runtime, &(*tasks)->handle);
    *tasks = NULL;
}

d0_runtime *d0_tasks_child(const d0_tasks *tasks, int64_t job)
{
    return tasks && job >= 0 && job < tasks->count ? tasks->workers[tasks->worker_of[job]].child
                                                   : NULL;
}

int d0_tasks_device(const d0_tasks *tasks, int64_t job)
{
    const d0_runtime *child = d0_tasks_child(tasks, job);
    return child ? child->devices->root->index : -1;
}
