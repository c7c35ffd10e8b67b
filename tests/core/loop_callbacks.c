/* What a loop's callback sees, and what it may do. */
#include "loops.h"

#include <stdlib.h>

enum { ROWS = 9 };

typedef struct scene {
    d0_runtime *runtime;
    d0_array *x, *other;
    d0_loop *loop, *inner;
    int calls;
    int64_t last_seen;
    d0_status outcome; /* of the third call */
} scene;

static scene open_scene(int devices)
{
    scene self = {.runtime = open_repeated(devices)};
    self.x = counting_array(self.runtime, D0_SHAPE(ROWS), 0);
    self.other = counting_array(self.runtime, D0_SHAPE(ROWS), 0);
    self.loop = counting_loop(self.x);
    self.inner = counting_loop(self.other);
    return self;
}

static d0_status look(void *context, int64_t next_step, bool *stop)
{
    scene *self = context;
    ck_assert(!*stop);
    ck_assert_int_gt(next_step, self->last_seen);
    ck_assert_int_eq(next_step_of(self->loop), next_step);
    assert_counts_from(self->x, (int32_t)next_step);
    self->last_seen = next_step;
    self->calls++;
    return D0_OK;
}

START_TEST(it_is_called_at_multiples_of_the_step_number)
{
    scene self = open_scene(_i);
    ASSERT_OK(run_loop(self.loop, 25, calling(look, &self, 10)));
    ck_assert_int_eq(self.calls, 2);
    ASSERT_OK(run_loop(self.loop, 15, calling(look, &self, 10)));
    ck_assert_int_eq(self.calls, 4);
    ck_assert_int_eq(self.last_seen, 40);
    ASSERT_OK(run_loop(self.loop, 3, calling(look, &self, 1)));
    ASSERT_OK(run_loop(self.loop, 3, calling(look, &self, INT64_MAX)));
    ck_assert_int_eq(self.calls, 7);
    close_runtime(self.runtime);
}
END_TEST

static d0_status end_at_third_call(void *context, int64_t next_step, bool *stop)
{
    scene *self = context;
    ASSERT_OK(look(self, next_step, stop));
    if (self->calls < 3)
        return D0_OK;
    *stop = self->outcome == D0_OK;
    return self->outcome == D0_ERR_IO ? d0_error_set(D0_ERR_IO, "the disk is full") : self->outcome;
}

START_TEST(stopping_or_failing_leaves_a_whole_step)
{
    static const d0_status outcomes[] = {D0_OK, D0_ERR_IO, D0_ERR_CALLBACK};
    static const char *const messages[] = {"", "the disk is full", "the loop's callback"};
    scene self = open_scene(1 + _i % 2);
    self.outcome = outcomes[_i / 2];
    ASSERT_FAILS(run_loop(self.loop, INT64_MAX, calling(end_at_third_call, &self, 17)),
                 self.outcome, messages[_i / 2]);
    ck_assert_int_eq(next_step_of(self.loop), 51);
    ASSERT_OK(run_loop(self.loop, 4, unfused()));
    assert_counts_from(self.x, 55);
    close_runtime(self.runtime);
}
END_TEST

START_TEST(it_is_called_by_the_clock)
{
    scene self = open_scene(_i);
    d0_loop_options options = calling(end_at_third_call, &self, 0);
    options.every_seconds = 0.01;
    ASSERT_OK(run_loop(self.loop, INT64_MAX, options));
    ck_assert_int_eq(self.calls, 3);
    assert_counts_from(self.x, (int32_t)self.last_seen);
    close_runtime(self.runtime);
}
END_TEST

static d0_status write_and_launch(void *context, int64_t next_step, bool *stop)
{
    scene *self = context;
    (void)stop;
    int32_t *values = count_from(100 * (int32_t)next_step, ROWS);
    ASSERT_OK(d0_array_write(self->x, values, d0_array_bytes(self->x)));
    free(values);
    ASSERT_OK(try_add(self->x, self->x, 50, NULL));
    return d0_loop_seek(self->loop, next_step + 10);
}

START_TEST(it_can_write_launch_and_seek)
{
    scene self = open_scene(_i);
    ASSERT_OK(run_loop(self.loop, 27, calling(write_and_launch, &self, 10)));
    assert_counts_from(self.x, 100 * 30 + 50 + 7);
    ck_assert_int_eq(next_step_of(self.loop), 47);
    close_runtime(self.runtime);
}
END_TEST

static d0_status refuse_the_outer_loop(void *context, int64_t next_step, bool *stop)
{
    scene *self = context;
    (void)next_step;
    (void)stop;
    ASSERT_FAILS(d0_loop_run(self->loop, 1, NULL, NULL), D0_ERR_STATE, "its own callback");
    return D0_OK;
}

static d0_status run_inner_loops(void *context, int64_t next_step, bool *stop)
{
    scene *self = context;
    (void)stop;
    ASSERT_OK(run_loop(self->inner, 20, calling(refuse_the_outer_loop, self, 7)));
    d0_loop *fresh = counting_loop(self->other);
    const d0_loop_options options = unfused();
    ASSERT_OK(d0_loop_run(fresh, 10, &options, NULL));
    d0_loop_free(&fresh);
    assert_counts_from(self->other, 3 * (int32_t)next_step);
    return d0_runtime_wait(self->runtime, D0_FOREVER);
}

START_TEST(it_can_record_and_run_other_loops)
{
    scene self = open_scene(_i);
    const d0_loop_options options = calling(run_inner_loops, &self, 10);
    ASSERT_OK(d0_loop_run(self.loop, 35, &options, NULL));
    ASSERT_OK(run_loop(self.inner, 5, unfused()));
    assert_counts_from(self.other, 95);
    assert_counts_from(self.x, 35);
    close_runtime(self.runtime);
}
END_TEST

static d0_status meet_a_failure_then_fail(void *context, int64_t next_step, bool *stop)
{
    scene *self = context;
    (void)next_step;
    (void)stop;
    gate held = {TALLY_INIT, D0_ERR_IO};
    tally_raise(&held.open);
    ASSERT_FAILS(d0_array_wait(plus(gated_array(self->runtime, &held), 1, NULL), D0_FOREVER),
                 D0_ERR_IO, "the gate failed");
    (void)d0_runtime_wait(self->runtime, D0_FOREVER);
    return d0_error_set(D0_ERR_CALLBACK, "it gave up");
}

START_TEST(closing_reports_a_run_that_nobody_waited_for)
{
    scene self = open_scene(1);
    const d0_loop_options options = calling(meet_a_failure_then_fail, &self, 3);
    ASSERT_OK(d0_loop_run(self.loop, 9, &options, NULL));
    ASSERT_FAILS(d0_runtime_close(&self.runtime), D0_ERR_CALLBACK, "it gave up");
}
END_TEST

static d0_status free_borrow(void *context, int64_t next_step, bool *stop)
{
    (void)next_step;
    (void)stop;
    d0_array_free(context);
    return D0_OK;
}

START_TEST(ending_a_borrow_of_the_step_fails_the_run)
{
    d0_runtime *runtime = open_repeated(_i);
    int32_t data[ROWS] = {0};
    d0_array *x, *y = split_array(runtime, D0_I32, D0_SHAPE(ROWS), NULL);
    ASSERT_OK(d0_array_borrow(&x, runtime, D0_I32, D0_SHAPE(ROWS), D0_SPLIT, data, D0_READ_WRITE,
                              NULL, NULL));
    d0_loop *loop = begin_loop(runtime);
    ASSERT_OK(try_add(y, y, 1, NULL));
    ASSERT_OK(try_add(x, x, 1, NULL));
    ASSERT_OK(d0_loop_end(loop));
    ASSERT_FAILS(run_loop(loop, 100, calling(free_borrow, &x, 30)), D0_ERR_STATE,
                 "launch 2 of step 30", "freed");
    ck_assert_int_eq(data[ROWS - 1], 30);
    ASSERT_FAILS(d0_array_wait(y, D0_FOREVER), D0_ERR_STATE, "launch 2 of step 30");
    close_runtime(runtime);
}
END_TEST

void add_loop_callback_tests(TCase *callbacks)
{
    tcase_add_loop_test(callbacks, it_is_called_at_multiples_of_the_step_number, 1, 3);
    tcase_add_loop_test(callbacks, stopping_or_failing_leaves_a_whole_step, 0, 6);
    tcase_add_loop_test(callbacks, it_is_called_by_the_clock, 1, 3);
    tcase_add_loop_test(callbacks, it_can_write_launch_and_seek, 1, 3);
    tcase_add_loop_test(callbacks, it_can_record_and_run_other_loops, 1, 3);
    tcase_add_test(callbacks, closing_reports_a_run_that_nobody_waited_for);
    tcase_add_loop_test(callbacks, ending_a_borrow_of_the_step_fails_the_run, 1, 3);
}
