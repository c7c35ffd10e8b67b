/* Jobs on child runtimes, each of which copies a row from the parent and advances it every round.
 */
#include "operations.h"

#include <stdlib.h>

enum { MOST_JOBS = 5 };

typedef struct jobs {
    d0_tasks *tasks;
    int64_t count, cancelling_job;
    twin rows[MOST_JOBS];
    d0_array *states[MOST_JOBS];
} jobs;

static d0_status do_job(void *context, int64_t job, d0_runtime *child, d0_array **result)
{
    jobs *self = context;
    d0_status status = D0_OK;
    if (!self->states[job]) {
        status = d0_array_create(&self->states[job], child, D0_U32, shape_with(1), D0_SPLIT);
        if (status == D0_OK)
            status = d0_array_copy(self->states[job], self->rows[job].array);
    }
    if (job == self->cancelling_job)
        record(CANCELLATIONS, TRY(d0_tasks_cancel(self->tasks)));
    *result = self->states[job];
    return status == D0_OK ? launch_advance(*result, 3, (uint32_t)job, NULL) : status;
}

static bool run_and_check(jobs *self, int round)
{
    d0_array *sum = NULL;
    const d0_status status = d0_tasks_run(&sum, self->tasks, do_job, self);
    /* Other threads may have filled the device since, and a child cannot evict the parent's rows.
     */
    const bool is_crowded_out =
        status == D0_ERR_MEMORY && stage.conditions.options.memory_limit > 0;
    if (is_crowded_out || !succeeds("d0_tasks_run", status, NULL))
        return false;
    uint64_t *expected = allocate(elements_in(1), sizeof *expected);
    for (int64_t job = 0; job < self->count; job++) {
        uint32_t *state = copy_of(model_of(&self->rows[job]), 1);
        for (int i = 0; i <= round; i++)
            model_advance(state, 1, 3, (uint32_t)job);
        for (int64_t i = 0; i < elements_in(1); i++)
            expected[i] += state[i];
        free(state);
    }
    check_now("the sum of jobs", sum, expected);
    free(expected);
    d0_array_free(&sum);
    return true;
}

void run_tasks(const turn *now)
{
    jobs self = {.count = 1 + below(now->chance, MOST_JOBS)};
    self.cancelling_job = is_allowed(CANCELLING) ? below(now->chance, 2 * MOST_JOBS) : -1;
    d0_tasks_options options = D0_INIT(d0_tasks_options);
    options.jobs_at_once = 1 + (int)below(now->chance, 2);
    bool goes_on = TRY(d0_tasks_create(&self.tasks, stage.runtime, self.count, &options));
    for (int64_t job = 0; job < self.count && goes_on; job++) {
        self.rows[job] = any_rows_of(now->target, now->chance, 1);
        goes_on = self.rows[job].array != NULL;
    }
    for (int round = 0; round < 2 && goes_on; round++)
        goes_on = run_and_check(&self, round);
    d0_tasks_free(&self.tasks);
    for (int64_t job = 0; job < self.count; job++)
        drop_twin(&self.rows[job]);
}
