/* Forty unequal small jobs: as recorded loops, and as plain launches. */
#include "workloads.h"

#include "../examples/annealer.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { JOBS = 40, LINES = 10, WIDTH = 100, STEPS = 100, LAUNCHES = 10 };

typedef struct farm {
    d0_tasks *tasks;
    int64_t least_rows;
    annealer *annealers[JOBS];
    d0_job_loop loops[JOBS];
    d0_array *a[JOBS], *b[JOBS], *results[JOBS];
    d0_kernel *relax, *same;
    double sum;
} farm;

static int64_t rows_of(const farm *self, int64_t job)
{
    return self->least_rows + job;
}

static void open_farm(farm *self, d0_runtime *runtime, const bench_options *options)
{
    double costs[JOBS];
    d0_tasks_options asked = D0_INIT(d0_tasks_options);
    *self = (farm){.least_rows = options->rows ? options->rows : 8};
    for (int job = 0; job < JOBS; job++)
        costs[job] = (double)rows_of(self, job);
    asked.costs = costs;
    asked.float64 = true;
    require(d0_tasks_create(&self->tasks, runtime, JOBS, &asked));
    for (int job = 0; job < JOBS; job++) {
        d0_array *planted;
        require(annealer_plant(&self->a[job], &self->b[job], &planted,
                               d0_tasks_child(self->tasks, job),
                               D0_SHAPE(rows_of(self, job), LINES, WIDTH), (uint64_t)job));
    }
}

static void read_sum(farm *self, d0_array *sum)
{
    require(d0_array_read(sum, &self->sum, sizeof self->sum));
    d0_array_free(&sum);
}

static double *values_of(d0_array *array)
{
    double *values = bench_allocate((int64_t)d0_array_bytes(array), 1);
    require(d0_array_read(array, values, d0_array_bytes(array)));
    return values;
}

static d0_array *energy_of(const annealer *self)
{
    const char *name = "";
    d0_array *found = NULL;
    for (int i = 0; i < ANNEALER_STATE_COUNT && strcmp(name, "energy") != 0; i++)
        found = annealer_state(self, i, &name);
    return found;
}

static void replay_round(void *context)
{
    farm *self = context;
    d0_array *sum;
    require(d0_tasks_replay(&sum, self->tasks, self->loops));
    read_sum(self, sum);
}

double measure_tasks(d0_runtime *runtime, const bench_options *options)
{
    farm self;
    open_farm(&self, runtime, options);
    for (int job = 0; job < JOBS; job++) {
        require(
            annealer_create(&self.annealers[job], self.a[job], self.b[job], (uint64_t)job, NULL));
        self.loops[job] = (d0_job_loop){annealer_loop(self.annealers[job]), STEPS, NULL,
                                        energy_of(self.annealers[job])};
    }
    replay_round(&self);
    double expected = 0;
    for (int job = 0; job < JOBS; job++) {
        double w[WIDTH], *a = values_of(self.a[job]), *b = values_of(self.b[job]);
        require(annealer_weights(self.annealers[job], w));
        for (int64_t i = 0; i < rows_of(&self, job) * LINES * WIDTH; i++)
            expected += fabs(a[i] * w[i % WIDTH] - b[i]);
        free(a);
        free(b);
    }
    require_close(self.sum, expected, 1e-10);

    double rate = bench_rate(replay_round, &self, JOBS, options->seconds);
    for (int job = 0; job < JOBS; job++)
        annealer_free(&self.annealers[job]);
    return rate;
}

static d0_status launch_job(void *context, int64_t job, d0_runtime *child, d0_array **result)
{
    farm *self = context;
    (void)child;
    for (int i = 0; i < LAUNCHES; i++)
        require(
            d0_launch(self->relax, D0_ARGS(d0_in("a", self->a[job]), d0_inout("b", self->b[job]))));
    d0_array_free(&self->results[job]);
    require(d0_reduce(&self->results[job], self->same, D0_SUM, D0_AXIS_ALL,
                      D0_ARGS(d0_in("b", self->b[job]))));
    *result = self->results[job];
    return D0_OK;
}

static void launch_round(void *context)
{
    farm *self = context;
    d0_array *sum;
    require(d0_tasks_run(&sum, self->tasks, launch_job, self));
    read_sum(self, sum);
}

double measure_tasks_launched(d0_runtime *runtime, const bench_options *options)
{
    farm self;
    double expected = 0;
    open_farm(&self, runtime, options);
    require(d0_kernel_create(&self.relax, runtime, D0_ELEMENT, "b = sqrt(a + b) / (1 + b);", NULL));
    require(d0_kernel_expr(&self.same, runtime, "b"));
    for (int job = 0; job < JOBS; job++) {
        double *a = values_of(self.a[job]), *b = values_of(self.b[job]);
        for (int64_t i = 0; i < rows_of(&self, job) * LINES * WIDTH; i++) {
            for (int launch = 0; launch < LAUNCHES; launch++)
                b[i] = sqrt(a[i] + b[i]) / (1 + b[i]);
            expected += b[i];
        }
        free(a);
        free(b);
    }
    launch_round(&self);
    require_close(self.sum, expected, 1e-10);
    return bench_rate(launch_round, &self, JOBS, options->seconds);
}
