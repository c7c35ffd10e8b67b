/* Recorded loops, and tasks. */
#include "staples.h"

enum { ROWS = 97, WIDTH = 29, COUNT = ROWS * WIDTH, STEPS = 150, SEED = 11 };

/* Each step needs the last one's sum over all devices, and draws new numbers. */
static const char stir_code[] = "x = x * 0.75f + level * (d0_uniform() - 0.5f); value = x;";
static const char judge_code[] = "level = 1 + total * 0x1p-8f; done = d0_step + 1 == steps;";

static float step_on_host(float *x, float level, int64_t step)
{
    const block key = launch_key(SEED, 0, step);
    for (int i = 0; i < COUNT; i++)
        x[i] = x[i] * 0.75f + level * (uniform_of(draw(key, i / WIDTH, i % WIDTH, 0).x) - 0.5f);
    const float *total = reduce_on_host(D0_SUM, D0_AXIS_ALL, (table){D0_F32, ROWS, WIDTH, x});
    return 1 + *total * 0x1p-8f;
}

static void check_loop(const trial *self)
{
    float *x = random_values(D0_F32, COUNT), level = 1;
    d0_array *xs = split_array(D0_F32, D0_SHAPE(ROWS, WIDTH), x);
    d0_array *levels = shared_array(D0_F32, D0_SCALAR, &level);
    d0_array *total = shared_array(D0_F32, D0_SCALAR, NULL);
    d0_loop_options options = D0_INIT(d0_loop_options);
    options.until = shared_array(D0_BOOL, D0_SCALAR, NULL);
    options.fusion = *(const d0_fusion *)self->detail;

    d0_loop *loop = NULL;
    MUST(d0_loop_begin(&loop, self->runtime));
    MUST(d0_launch(kernel_of(D0_ELEMENT, stir_code, NULL),
                   D0_ARGS(d0_inout("x", xs), d0_shared("level", levels), d0_seed(SEED, 0, 0),
                           d0_reduced("value", D0_F32, D0_SUM, D0_AXIS_ALL, total))));
    MUST(d0_launch(kernel_of(D0_SINGLE, judge_code, NULL),
                   D0_ARGS(d0_in("total", total), d0_out("level", levels),
                           d0_out("done", options.until), d0_i64("steps", STEPS))));
    MUST(d0_loop_end(loop));

    int64_t steps = 0;
    d0_event *run = NULL;
    MUST(d0_loop_run(loop, 10 * STEPS, &options, &run));
    MUST(d0_event_wait(run, D0_FOREVER));
    MUST(d0_loop_tell(&steps, loop));
    d0_event_free(&run);
    d0_loop_free(&loop);

    for (int step = 0; step < STEPS; step++)
        level = step_on_host(x, level, step);
    expect_values("steps", &steps, D0_I64, D0_SCALAR, &(int64_t){STEPS});
    expect_array("x", xs, D0_F32, x);
    expect_array("level", levels, D0_F32, &level);
}

enum { JOBS = 5 };

typedef struct jobs {
    d0_kernel *scaling;
    d0_array *x[JOBS], *y[JOBS];
} jobs;

static d0_status run_job(void *context, int64_t job, d0_runtime *child, d0_array **result)
{
    (void)child;
    (void)result;
    const jobs *all = context;
    return launch_scaling(all->scaling, all->y[job], all->x[job], NULL);
}

static void check_tasks(const trial *self)
{
    const d0_shape shape = D0_SHAPE(ROWS, WIDTH);
    const float *x = random_values(D0_F32, JOBS * COUNT);
    jobs all = {.scaling = scaling_kernel()};
    d0_tasks *tasks = NULL;
    d0_tasks_options options = D0_INIT(d0_tasks_options);
    options.jobs_at_once = 2;
    MUST(d0_tasks_create(&tasks, self->runtime, JOBS, &options));
    for (int job = 0; job < JOBS; job++) {
        d0_runtime *child = d0_tasks_child(tasks, job);
        MUST(d0_array_from_host(&all.x[job], child, D0_F32, shape, D0_SPLIT, x + job * COUNT));
        MUST(d0_array_create(&all.y[job], child, D0_F32, shape, D0_SPLIT));
    }
    MUST(d0_tasks_run(NULL, tasks, run_job, &all));
    for (int job = 0; job < JOBS; job++) {
        about("job %d", job);
        expect_array("y", all.y[job], D0_F32, scale_on_host(x + job * COUNT, COUNT));
    }
    d0_tasks_free(&tasks);
}

const check loop_checks[] = {
    {"stop-flag", "Dependent steps, replayed until a flag is set", .run = check_loop,
     .detail = &(const d0_fusion){D0_FUSE_NEVER}},
    {"fused", "The same steps, many to a launch on a CPU", .run = check_loop, .flags = ONLY_ONE_CPU,
     .detail = &(const d0_fusion){D0_FUSE_ALWAYS}},
    {"tasks", "Jobs on several queues of each device", .run = check_tasks},
    {.name = NULL},
};
