#include "stage.h"

#include "report.h"
#include "trial.h"
#include "worker.h"

#include <stdio.h>
#include <stdlib.h>

/* A device that hangs so often will hang on the rest too, each time for a whole timeout. */
enum { MOST_HANGS_IN_A_ROW = 3 };

typedef struct progress {
    const stage *stage;
    worker *workers;
    int jobs[MOST_WORKERS]; /* the check that each has */
    outcome *outcomes;
    bool *has_ended;
    int next_check;
    int hangs_in_a_row;
} progress;

static const char *reason_to_skip(const progress *self, const check *next)
{
    if ((next->flags & NEEDS_FLOAT64) && !self->stage->has_float64)
        return self->stage->device_count > 1 ? "a device has no float64"
                                             : "the device has no float64";
    if ((next->flags & ONLY_ONE_CPU) && !self->stage->is_one_cpu)
        return "it is for CPUs";
    return self->hangs_in_a_row >= MOST_HANGS_IN_A_ROW ? "the checks before it kept hanging" : NULL;
}

static void hand_out(progress *self)
{
    const stage *plan = self->stage;
    for (int i = 0; i < plan->workers; i++)
        while (!self->workers[i].is_busy && self->next_check < plan->check_count) {
            const int job = self->jobs[i] = self->next_check++;
            const char *reason = reason_to_skip(self, plan->checks[job]->check);
            if (!reason) {
                worker_order(&self->workers[i], job, plan->timeout, trial_serve, plan);
                continue;
            }
            self->outcomes[job].verdict = SKIPPED;
            snprintf(self->outcomes[job].text, sizeof self->outcomes[job].text, "%s", reason);
            self->has_ended[job] = true;
        }
}

static void collect(progress *self)
{
    const worker *sender = worker_await(self->workers, self->stage->workers);
    const int job = self->jobs[sender - self->workers];
    self->outcomes[job] = sender->inbox.outcome;
    self->has_ended[job] = true;
    self->hangs_in_a_row = sender->has_hung ? self->hangs_in_a_row + 1 : 0;
}

void stage_dismiss(worker *leaver)
{
    if (worker_dismiss(leaver))
        return;
    report_check("closing");
    report_outcome(&leaver->inbox.outcome);
}

void stage_run(const stage *self)
{
    if (self->check_count == 0)
        return;
    progress now = {.stage = self,
                    .workers = allocate((size_t)self->workers, sizeof(worker)),
                    .outcomes = allocate((size_t)self->check_count, sizeof(outcome)),
                    .has_ended = allocate((size_t)self->check_count, sizeof(bool))};
    report_stage(self->title);
    for (int i = 0; i < self->check_count; i++) {
        report_check(self->checks[i]->name);
        while (!now.has_ended[i]) {
            hand_out(&now);
            if (!now.has_ended[i])
                collect(&now);
        }
        report_outcome(&now.outcomes[i]);
    }
    for (int i = 0; i < self->workers; i++)
        stage_dismiss(&now.workers[i]);
    free(now.workers);
    free(now.outcomes);
    free(now.has_ended);
}
