/* Loops across ranks, which must end together. */
#include "loops.h"
#include "world.h"

static const char *const worlds[][MAX_RANKS + 1] = {{"0", "0,0"}, {"0=2,0=1", "0", "0=3"}};

static bool is_last(const member *self)
{
    return self->rank == self->rank_count - 1;
}

typedef struct watcher {
    walk *walked;
    int64_t seen;
} watcher;

/* Its reads are collective. */
static d0_status watch(void *context, int64_t next_step, bool *stop)
{
    watcher *self = context;
    (void)stop;
    assert_walked(self->walked, self->seen, next_step);
    self->seen = next_step;
    return D0_OK;
}

static void walk_together(member *self)
{
    walk walked = record_walk(self->runtime, *(const int64_t *)self->context);
    watcher seer = {&walked, 0};
    d0_loop_options options = calling(watch, &seer, 25);
    options.every_seconds = is_last(self) ? 1e-3 : 1e6;
    ASSERT_OK(run_loop(walked.loop, 75, options));
    ck_assert_int_eq(seer.seen, 75);

    options = unfused();
    options.until = walked.done;
    set_last_step(&walked, 90);
    ASSERT_OK(d0_loop_run(walked.loop, INT64_MAX, &options, NULL));
    assert_walked(&walked, 75, 91);
    end_walk(&walked);

    /* This step needs no exchange, so each rank replays it. */
    d0_array *x = counting_array(self->runtime, D0_SHAPE(walked.model.rows), 0);
    ASSERT_OK(run_loop(counting_loop(x), MANY_STEPS, unfused()));
    assert_counts_from(x, MANY_STEPS);
}

START_TEST(ranks_follow_the_model)
{
    run_ranks(worlds[_i % 2], walk_together, &(int64_t){_i / 2 ? 2 : 29});
}
END_TEST

static d0_status end_on_last_rank(void *context, int64_t next_step, bool *stop)
{
    *stop = is_last(context) && next_step == 20;
    return is_last(context) && next_step == 40 ? d0_error_set(D0_ERR_IO, "no disk") : D0_OK;
}

static void end_together(member *self)
{
    walk walked = record_walk(self->runtime, 29);
    ASSERT_OK(run_loop(walked.loop, INT64_MAX, calling(end_on_last_rank, self, 10)));
    assert_walked(&walked, 0, 20);
    ASSERT_FAILS(run_loop(walked.loop, INT64_MAX, calling(end_on_last_rank, self, 10)), D0_ERR_IO,
                 "no disk");
    assert_walked(&walked, 20, 40);

    d0_event *event = start_loop(walked.loop, INT64_MAX, unfused());
    if (is_last(self))
        ASSERT_OK(d0_event_cancel(event));
    ASSERT_FAILS(d0_event_wait(event, D0_FOREVER), D0_ERR_CANCELLED, "cancelled");
    assert_walked(&walked, 40, next_step_of(walked.loop));
    end_walk(&walked);
}

START_TEST(one_rank_stops_fails_or_cancels_the_run_for_all)
{
    run_ranks(worlds[_i], end_together, NULL);
}
END_TEST

/* What fails does not feed the step's exchange. */
static void fail_aside(member *self)
{
    census counts = {.failing_step = is_last(self) ? 13 : 0};
    walk walked = create_walk(self->runtime, 29);
    d0_loop *loop = begin_loop(self->runtime);
    launch_census(&counts, counting_array(self->runtime, D0_SHAPE(29), 0));
    launch_walk_step(&walked, 0);
    ASSERT_OK(d0_loop_end(loop));
    ASSERT_FAILS(run_loop(loop, MANY_STEPS, unfused()), D0_ERR_IO, "the census failed");
    assert_usable(self->runtime);
    end_walk(&walked);
}

START_TEST(work_that_fails_on_one_rank_ends_the_run_on_all)
{
    run_ranks(worlds[_i], fail_aside, NULL);
}
END_TEST

void add_loop_rank_tests(Suite *suite)
{
    TCase *ranks = add_core_case(suite, "loop ranks", NULL);
    tcase_add_loop_test(ranks, ranks_follow_the_model, 0, 4);
    tcase_add_loop_test(ranks, one_rank_stops_fails_or_cancels_the_run_for_all, 0, 2);
    tcase_add_loop_test(ranks, work_that_fails_on_one_rank_ends_the_run_on_all, 0, 2);
}
