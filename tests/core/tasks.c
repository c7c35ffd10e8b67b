/* Independent jobs on child runtimes. */
#include "core.h"

#include <stdlib.h>

enum { JOBS = 23 };

typedef struct farm {
    d0_runtime *runtime;
    d0_tasks *tasks;
    d0_kernel *add, *same;
    d0_array *state[JOBS], *results[JOBS];
    d0_loop *loops[JOBS];
    tally arrived;
} farm;

static int64_t rows_of(int64_t job)
{
    return 1 + job * 7 % 11;
}

static farm open_farm(d0_runtime *runtime, const d0_tasks_options *options)
{
    farm self = {.runtime = runtime,
                 .add = make_kernel(runtime, D0_ELEMENT, "y = x + amount;"),
                 .same = make_kernel(runtime, D0_EXPRESSION, "x"),
                 .arrived = TALLY_INIT};
    ASSERT_OK(d0_tasks_create(&self.tasks, runtime, JOBS, options));
    return self;
}

static d0_status add_and_sum(farm *self, int64_t job)
{
    d0_array *x = self->state[job];
    d0_array_free(&self->results[job]);
    const d0_status status = d0_launch(
        self->add, D0_ARGS(d0_out("y", x), d0_in("x", x), d0_i32("amount", (int32_t)job)));
    return status ? status
                  : d0_reduce(&self->results[job], self->same, D0_SUM, D0_AXIS_ALL,
                              D0_ARGS(d0_in("x", x)));
}

static d0_status advance(void *context, int64_t job, d0_runtime *child, d0_array **result)
{
    farm *self = context;
    ck_assert_ptr_eq(child, d0_tasks_child(self->tasks, job));
    if (!self->state[job])
        self->state[job] = counting_array(child, D0_SHAPE(rows_of(job)), 0);
    const d0_status status = add_and_sum(self, job);
    *result = self->results[job];
    return status;
}

static int64_t total_after(int64_t steps)
{
    int64_t total = 0;
    for (int64_t job = 0; job < JOBS; job++)
        for (int64_t row = 0; row < rows_of(job); row++)
            total += row + steps * job;
    return total;
}

START_TEST(state_stays_between_rounds_and_results_are_summed)
{
    farm self = open_farm(open_repeated(_i), NULL);
    for (int round = 1; round <= 3; round++) {
        d0_array *sum = NULL;
        ASSERT_OK(d0_tasks_run(&sum, self.tasks, advance, &self));
        ck_assert_ptr_eq(d0_array_runtime(sum), self.runtime);
        ASSERT_VALUES(sum, int64_t, total_after(round));
    }
    int jobs_on[MAX_DEVICES] = {0};
    for (int job = 0; job < JOBS; job++) {
        assert_counts_from(self.state[job], 3 * job);
        jobs_on[d0_tasks_device(self.tasks, job)]++;
    }
    for (int device = 0; device < _i; device++)
        ck_assert_int_le(abs(jobs_on[device] * _i - JOBS), _i);
    close_runtime(self.runtime);
}
END_TEST

static d0_status record(void *context, int64_t job, d0_runtime *child, d0_array **result)
{
    farm *self = context;
    (void)result;
    self->state[job] = counting_array(child, D0_SHAPE(rows_of(job)), 0);
    ASSERT_OK(d0_loop_begin(&self->loops[job], child));
    ASSERT_OK(add_and_sum(self, job));
    return d0_loop_end(self->loops[job]);
}

static d0_status cancel_round(void *tasks, int64_t next_step, bool *stop)
{
    (void)next_step;
    *stop = false;
    return d0_tasks_cancel(tasks);
}

START_TEST(recorded_jobs_replay)
{
    farm self = open_farm(open_repeated(_i), NULL);
    d0_array *sum = NULL;
    ASSERT_OK(d0_tasks_run(NULL, self.tasks, record, &self));
    d0_job_loop jobs[JOBS];
    for (int job = 0; job < JOBS; job++)
        jobs[job] = (d0_job_loop){self.loops[job], 5, NULL, self.results[job]};
    ASSERT_OK(d0_tasks_replay(NULL, self.tasks, jobs));
    ASSERT_OK(d0_tasks_replay(&sum, self.tasks, jobs));
    ASSERT_VALUES(sum, int64_t, total_after(10));

    d0_loop_options options = D0_INIT(d0_loop_options);
    options.callback = cancel_round;
    options.context = self.tasks;
    options.every = 20;
    for (int job = 0; job < JOBS; job++)
        jobs[job] = (d0_job_loop){self.loops[job], INT64_MAX, job == 0 ? &options : NULL, NULL};
    ASSERT_FAILS(d0_tasks_replay(NULL, self.tasks, jobs), D0_ERR_CANCELLED, "cancelled");
    assert_counts_from(self.state[0], 0);

    jobs[0] = jobs[1];
    ASSERT_FAILS(d0_tasks_replay(NULL, self.tasks, jobs), D0_ERR_ARGUMENT, "job 0");
    close_runtime(self.runtime);
}
END_TEST

static float term_of(int64_t job)
{
    return (float[]){1e8F, 1, -1e8F, 3, 0.1F}[job % 5];
}

/* Job 0 ends last, so the results come out of order. Each job has a child to itself. */
static d0_status give_term(void *context, int64_t job, d0_runtime *child, d0_array **result)
{
    farm *self = context;
    if (job == 0)
        tally_await(&self->arrived, JOBS - 1);
    if (job != 7)
        *result = shared_array(child, D0_F32, D0_SHAPE(2), (float[]){term_of(job), 1});
    tally_raise(&self->arrived);
    return D0_OK;
}

START_TEST(the_sum_is_in_job_order_and_jobs_run_at_once)
{
    d0_tasks_options options = D0_INIT(d0_tasks_options);
    options.jobs_at_once = JOBS;
    farm self = open_farm(open_repeated(_i), &options);
    d0_array *sum = NULL;
    float expected = 0;
    for (int job = 0; job < JOBS; job++)
        expected += job == 7 ? 0 : term_of(job);
    ASSERT_OK(d0_tasks_run(&sum, self.tasks, give_term, &self));
    ASSERT_VALUES(sum, float, expected, JOBS - 1);
    close_runtime(self.runtime);
}
END_TEST

START_TEST(costs_and_weights_decide_the_devices)
{
    d0_runtime *runtime = open_devices("0=3,0=0,0=1", D0_KERNEL_SHAPE_DEFAULT);
    d0_tasks_options options = D0_INIT(d0_tasks_options);
    d0_tasks *tasks = NULL;
    double loads[3] = {0};
    options.costs = (double[]){1, 1, 9, 1};
    ASSERT_OK(d0_tasks_create(&tasks, runtime, 4, &options));
    for (int job = 0; job < 4; job++)
        loads[d0_tasks_device(tasks, job)] += options.costs[job];
    ck_assert(loads[0] == 9 && loads[1] == 0 && loads[2] == 3);
    ck_assert_int_eq(d0_tasks_device(tasks, 4), -1);
    ck_assert_ptr_null(d0_tasks_child(tasks, -1));
    d0_tasks_free(&tasks);
    ASSERT_OK(d0_tasks_create(&tasks, runtime, 0, NULL));
    ASSERT_OK(d0_tasks_run(NULL, tasks, advance, NULL));
    close_runtime(runtime);
}
END_TEST

static d0_status broken_source(void *context, int64_t first_row, int64_t rows, void *data)
{
    (void)context, (void)first_row, (void)rows, (void)data;
    return d0_error_set(D0_ERR_IO, "the tape tore");
}

/* Job 4 fails in queued work, 9 by its status, and 15 in the middle of a recording. */
static d0_status fail_some(void *context, int64_t job, d0_runtime *child, d0_array **result)
{
    farm *self = context;
    d0_array *torn = NULL;
    if (job == 9)
        return d0_error_set(D0_ERR_CALLBACK, "no");
    if (job == 15)
        return d0_loop_begin(&self->loops[job], child);
    if (job != 4)
        return advance(context, job, child, result);
    ASSERT_OK(d0_array_from_source(&torn, child, D0_I32, D0_SHAPE(3), D0_SPLIT, broken_source, NULL,
                                   NULL));
    return try_add(counting_array(child, D0_SHAPE(3), 0), torn, 1, NULL);
}

START_TEST(a_failed_job_is_named_and_stops_no_other)
{
    d0_tasks_options options = D0_INIT(d0_tasks_options);
    options.jobs_at_once = _i;
    farm self = open_farm(open_repeated(1), &options);
    d0_array *sum = NULL;
    ASSERT_FAILS(d0_tasks_run(&sum, self.tasks, fail_some, &self), D0_ERR_IO, "job 4 failed",
                 "2 more", "the tape tore");
    ck_assert_ptr_null(sum);
    ASSERT_OK(d0_tasks_run(NULL, self.tasks, advance, &self));
    for (int job = 0; job < JOBS; job++)
        assert_counts_from(self.state[job], job == 4 || job == 9 || job == 15 ? job : 2 * job);
    close_runtime(self.runtime);
}
END_TEST

static d0_status give_own_shape(void *context, int64_t job, d0_runtime *child, d0_array **result)
{
    *result = context ? counting_array(child, D0_SHAPE(job < 5 ? 2 : 3), 0) : NULL;
    return D0_OK;
}

static d0_status give_ragged(void *context, int64_t job, d0_runtime *child, d0_array **result)
{
    (void)context;
    return d0_ragged_create(result, child, D0_I32, D0_SHAPE(1, D0_RAGGED), &job);
}

static d0_status misbehave(void *context, int64_t job, d0_runtime *child, d0_array **result)
{
    farm *self = context;
    d0_tasks *more = NULL;
    (void)result;
    tally_raise(&self->arrived);
    if (job != 2)
        return D0_OK;
    ASSERT_FAILS(d0_runtime_close(&child), D0_ERR_ARGUMENT, "d0_tasks_free");
    ASSERT_FAILS(d0_runtime_close(&self->runtime), D0_ERR_STATE, "jobs");
    ASSERT_FAILS(d0_tasks_create(&more, child, 1, NULL), D0_ERR_ARGUMENT, "child");
    ASSERT_FAILS(d0_tasks_run(NULL, self->tasks, advance, self), D0_ERR_STATE, "under way");
    ASSERT_OK(d0_tasks_cancel(self->tasks));
    d0_tasks_free(&self->tasks);
    assert_usable(child);
    return D0_OK;
}

START_TEST(misuse_is_refused)
{
    d0_tasks_options options = D0_INIT(d0_tasks_options);
    options.jobs_at_once = 1;
    farm self = open_farm(open_repeated(1), &options);
    d0_array *sum = NULL;
    d0_tasks *other = NULL;
    ASSERT_FAILS(d0_tasks_run(&sum, self.tasks, give_own_shape, &self), D0_ERR_SHAPE, "job 0", "(2",
                 "job 5", "(3");
    ASSERT_FAILS(d0_tasks_run(&sum, self.tasks, give_own_shape, NULL), D0_ERR_ARGUMENT, "no job");
    ASSERT_FAILS(d0_tasks_run(&sum, self.tasks, give_ragged, NULL), D0_ERR_ARGUMENT, "ragged");
    ASSERT_FAILS(d0_tasks_run(&sum, self.tasks, NULL, NULL), D0_ERR_ARGUMENT, "function");
    ASSERT_FAILS(try_add(counting_array(self.runtime, D0_SHAPE(2), 0),
                         counting_array(d0_tasks_child(self.tasks, 0), D0_SHAPE(2), 0), 1, NULL),
                 D0_ERR_ARGUMENT, "another runtime");
    ASSERT_FAILS(d0_tasks_create(&other, self.runtime, -1, NULL), D0_ERR_ARGUMENT, "-1 jobs");
    options.costs = (double[]){1, -2};
    ASSERT_FAILS(d0_tasks_create(&other, self.runtime, 2, &options), D0_ERR_ARGUMENT, "job 1",
                 "-2");
    ASSERT_FAILS(d0_tasks_run(NULL, self.tasks, misbehave, &self), D0_ERR_CANCELLED, "job 3");
    ck_assert_int_eq(tally_count(&self.arrived), 3);
    close_runtime(self.runtime);
}
END_TEST

START_TEST(children_draw_on_their_devices_memory)
{
    enum { BYTES = 40000 };
    farm self = open_farm(open_limited(1, 1 << 20), NULL);
    d0_device_info info = D0_INIT(d0_device_info);
    for (int job = 0; job < 3; job++)
        split_array(d0_tasks_child(self.tasks, job), D0_U8, D0_SHAPE(BYTES), NULL);
    ASSERT_OK(d0_runtime_describe(&info, self.runtime, 0));
    ck_assert_uint_eq(info.memory_used, (uint64_t)3 * BYTES);
    d0_tasks_free(&self.tasks);
    ASSERT_OK(d0_runtime_describe(&info, self.runtime, 0));
    ck_assert_uint_eq(info.memory_used, 0);
    close_runtime(self.runtime);
}
END_TEST

static d0_status advance_large(void *context, int64_t job, d0_runtime *child, d0_array **result)
{
    farm *self = context;
    if (!self->state[job])
        self->state[job] = counting_array(child, D0_SHAPE(50000), 0);
    return advance(context, job, child, result);
}

START_TEST(jobs_that_exceed_the_device_are_streamed)
{
    farm self = open_farm(open_limited(1, 2 << 20), NULL);
    d0_array *sum = NULL;
    for (int64_t round = 1; round <= 2; round++) {
        ASSERT_OK(d0_tasks_run(&sum, self.tasks, advance_large, &self));
        ASSERT_VALUES(sum, int64_t,
                      JOBS * (50000LL * 49999 / 2) + round * 50000 * JOBS * (JOBS - 1) / 2);
        assert_usable(self.runtime);
    }
    close_runtime(self.runtime);
}
END_TEST

/* Job 0's loop, which adds 0, runs between rounds and calls back at its end. */
static void run_apart(farm *self, d0_loop_fn callback)
{
    d0_loop_options options = D0_INIT(d0_loop_options);
    options.callback = callback;
    options.context = self;
    options.every = 50;
    if (!self->loops[0])
        ASSERT_OK(record(self, 0, d0_tasks_child(self->tasks, 0), NULL));
    ASSERT_OK(d0_loop_run(self->loops[0], 50, &options, NULL));
}

static d0_status use_family_and_fail(void *context, int64_t next_step, bool *stop)
{
    farm *self = context;
    d0_runtime *parent = self->runtime;
    (void)next_step;
    *stop = false;
    ASSERT_FAILS(d0_runtime_close(&parent), D0_ERR_STATE, "callbacks");
    ASSERT_FAILS(d0_tasks_run(NULL, self->tasks, advance, self), D0_ERR_STATE, "callback");
    ASSERT_OK(d0_array_copy(self->results[1], self->state[0]));
    return d0_error_set(D0_ERR_CALLBACK, "between rounds");
}

static d0_status free_tasks(void *context, int64_t next_step, bool *stop)
{
    d0_tasks *tasks = ((farm *)context)->tasks;
    (void)next_step;
    *stop = false;
    d0_tasks_free(&tasks);
    return D0_OK;
}

START_TEST(closing_waits_for_the_children_and_tells_of_their_failures)
{
    farm self = {.runtime = open_repeated(1)};
    d0_array *older = counting_array(self.runtime, D0_SHAPE(1), 9);
    self = open_farm(self.runtime, NULL);
    self.results[1] = older;
    run_apart(&self, use_family_and_fail);
    if (_i == 1)
        ASSERT_OK(d0_tasks_run(NULL, self.tasks, give_own_shape, NULL));
    if (_i == 2)
        run_apart(&self, free_tasks);
    d0_runtime *closing = self.runtime;
    ASSERT_FAILS(d0_runtime_close(&closing), D0_ERR_CALLBACK, "between rounds");
}
END_TEST

START_TEST(values_are_copied_within_the_family)
{
    farm self = open_farm(open_repeated(2), NULL);
    d0_array *own = counting_array(self.runtime, D0_SHAPE(7, 2), 3);
    d0_array *first = split_array(d0_tasks_child(self.tasks, 0), D0_I32, D0_SHAPE(7, 2), NULL);
    d0_array *second = shared_array(d0_tasks_child(self.tasks, 1), D0_I32, D0_SHAPE(7, 2), NULL);
    ASSERT_OK(d0_array_copy(first, own));
    ASSERT_OK(d0_array_copy(second, plus(first, 10, NULL)));
    ASSERT_OK(d0_array_copy(own, second));
    assert_counts_from(own, 13);
    close_runtime(self.runtime);
}
END_TEST

static d0_status wait_for_parent(void *context, int64_t next_step, bool *stop)
{
    (void)next_step;
    *stop = false;
    return d0_array_wait(((farm *)context)->results[1], D0_FOREVER);
}

static d0_status read_parent(void *context, int64_t job, d0_runtime *child, d0_array **result)
{
    farm *self = context;
    (void)child;
    if (job == 0)
        run_apart(self, wait_for_parent);
    *result = self->results[1];
    return D0_OK;
}

static d0_status run_round(void *context, int64_t next_step, bool *stop)
{
    farm *self = context;
    d0_array *sum = NULL;
    *stop = false;
    ASSERT_OK(d0_tasks_run(&sum, self->tasks, read_parent, self));
    ASSERT_VALUES(sum, int64_t, JOBS * -next_step);
    tally_raise(&self->arrived);
    return D0_OK;
}

START_TEST(jobs_in_a_loops_callback_may_use_the_parent)
{
    farm self = open_farm(open_repeated(2), NULL);
    d0_loop *loop = NULL;
    d0_loop_options options = D0_INIT(d0_loop_options);
    options.callback = run_round;
    options.context = &self;
    options.every = 2;
    self.results[1] = counting_array(self.runtime, D0_SHAPE(1), 0);
    ASSERT_OK(d0_loop_begin(&loop, self.runtime));
    ASSERT_OK(try_add(self.results[1], self.results[1], -1, NULL));
    ASSERT_OK(d0_loop_end(loop));
    ASSERT_OK(d0_loop_run(loop, 6, &options, NULL));
    ASSERT_OK(d0_runtime_wait(self.runtime, D0_FOREVER));
    ck_assert_int_eq(tally_count(&self.arrived), 3);
    close_runtime(self.runtime);
}
END_TEST

void add_tasks_tests(Suite *suite)
{
    TCase *test_case = add_core_case(suite, "tasks", NULL);
    tcase_add_loop_test(test_case, state_stays_between_rounds_and_results_are_summed, 1, 4);
    tcase_add_loop_test(test_case, recorded_jobs_replay, 1, 3);
    tcase_add_loop_test(test_case, the_sum_is_in_job_order_and_jobs_run_at_once, 1, 3);
    tcase_add_test(test_case, costs_and_weights_decide_the_devices);
    tcase_add_loop_test(test_case, a_failed_job_is_named_and_stops_no_other, 1, 3);
    tcase_add_test(test_case, misuse_is_refused);
    tcase_add_test(test_case, jobs_that_exceed_the_device_are_streamed);
    tcase_add_loop_test(test_case, closing_waits_for_the_children_and_tells_of_their_failures, 0,
                        3);
    tcase_add_test(test_case, values_are_copied_within_the_family);
    tcase_add_test(test_case, children_draw_on_their_devices_memory);
    tcase_add_test(test_case, jobs_in_a_loops_callback_may_use_the_parent);
}
