/* Runs beside the caller's threads: order, timeouts, cancelling and freeing. */
#include "loops.h"

#include <stdlib.h>

enum { ROWS = 9 };

/* A run that stands in its callback until it is let go. */
typedef struct held_run {
    d0_runtime *runtime;
    d0_array *x;
    d0_loop *loop;
    d0_event *event;
    tally arrived, let_go;
    void (*then)(struct held_run *self); /* in the callback, once it is let go */
} held_run;

#define HELD_RUN_INIT                                                                              \
    {                                                                                              \
        .arrived = TALLY_INIT, .let_go = TALLY_INIT                                                \
    }

enum { HELD_AT = 12, HELD_STEPS = 21 };

static d0_status stand(void *context, int64_t next_step, bool *stop)
{
    held_run *self = context;
    (void)next_step;
    (void)stop;
    tally_raise(&self->arrived);
    tally_await(&self->let_go, 1);
    if (self->then)
        self->then(self);
    return D0_OK;
}

static void hold_run(held_run *self, int devices)
{
    self->runtime = open_repeated(devices);
    self->x = counting_array(self->runtime, D0_SHAPE(ROWS), 0);
    self->loop = counting_loop(self->x);
    self->event = start_loop(self->loop, HELD_STEPS, calling(stand, self, HELD_AT));
    tally_await(&self->arrived, 1);
}

static pthread_t spawn(void *(*body)(void *), void *argument)
{
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, body, argument), 0);
    return thread;
}

START_TEST(waits_time_out_and_arrays_can_be_made_meanwhile)
{
    held_run self = HELD_RUN_INIT;
    bool done = true;
    hold_run(&self, _i);
    ASSERT_FAILS(d0_event_wait(self.event, 0.01), D0_ERR_TIMEOUT, "timeout");
    ASSERT_FAILS(d0_array_wait(self.x, 0.01), D0_ERR_TIMEOUT, "timeout");
    ASSERT_FAILS(d0_runtime_wait(self.runtime, 0), D0_ERR_TIMEOUT, "timeout");
    ASSERT_OK(d0_event_poll(&done, self.event));
    ck_assert(!done);
    d0_array *made = counting_array(self.runtime, D0_SHAPE(ROWS), 3);
    d0_loop *later = counting_loop(made);
    d0_event *later_event = start_loop(later, 5, unfused());

    tally_raise(&self.let_go);
    ASSERT_OK(d0_array_wait(self.x, D0_FOREVER));
    assert_counts_from(self.x, HELD_STEPS);
    assert_counts_from(made, 8);
    double seconds = -1;
    ASSERT_OK(d0_event_device_seconds(&seconds, later_event, D0_BUSIEST_DEVICE));
    ck_assert(seconds > 0);
    close_runtime(self.runtime);
}
END_TEST

START_TEST(later_calls_keep_the_programs_order)
{
    d0_options settings = D0_INIT(d0_options);
    settings.devices = _i % 2 ? "0,0,0" : "0";
    settings.queue_depth = _i / 2 ? 1 : 0;
    d0_runtime *runtime;
    ASSERT_OK(d0_runtime_open(&runtime, &settings));
    d0_array *x = counting_array(runtime, D0_SHAPE(ROWS), 0);
    d0_loop *loop = counting_loop(x);
    const d0_loop_options options = unfused();
    int32_t *values = count_from(-500, ROWS);
    ASSERT_OK(try_add(x, x, 1000, NULL));
    ASSERT_OK(d0_loop_run(loop, MANY_STEPS, &options, NULL));
    d0_array *first = plus(x, 0, NULL);
    ASSERT_OK(d0_loop_run(loop, MANY_STEPS, &options, NULL));
    ASSERT_OK(d0_array_write(x, values, d0_array_bytes(x)));
    for (int i = 0; i < 5; i++)
        ASSERT_OK(d0_loop_run(loop, 7, &options, NULL));
    assert_counts_from(x, -500 + 5 * 7);
    assert_counts_from(first, 1000 + MANY_STEPS);
    free(values);
    close_runtime(runtime);
}
END_TEST

static void try_what_would_hang(held_run *self)
{
    d0_runtime *runtime = self->runtime;
    ASSERT_FAILS(d0_event_wait(self->event, D0_FOREVER), D0_ERR_STATE, "cannot wait");
    ASSERT_FAILS(d0_loop_run(self->loop, 1, NULL, NULL), D0_ERR_STATE, "own callback");
    ASSERT_FAILS(d0_runtime_close(&runtime), D0_ERR_STATE, "callbacks");
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    assert_counts_from(self->x, HELD_AT);
}

START_TEST(a_callback_cannot_wait_for_its_own_run_or_close)
{
    held_run self = HELD_RUN_INIT;
    hold_run(&self, 2);
    self.then = try_what_would_hang;
    tally_raise(&self.let_go);
    ASSERT_OK(d0_event_wait(self.event, D0_FOREVER));
    assert_counts_from(self.x, HELD_STEPS);
    close_runtime(self.runtime);
}
END_TEST

static void free_handles(held_run *self)
{
    d0_loop_free(&self->loop);
    d0_event_free(&self->event);
    d0_array_free(&self->x);
}

START_TEST(a_run_outlives_its_handles)
{
    held_run self = HELD_RUN_INIT;
    d0_array *view;
    hold_run(&self, 2);
    ASSERT_OK(d0_array_view_rows(&view, self.x, 0, ROWS));
    if (_i)
        self.then = free_handles;
    else
        free_handles(&self);
    tally_raise(&self.let_go);
    assert_counts_from(view, HELD_STEPS);
    close_runtime(self.runtime);
}
END_TEST

START_TEST(closing_waits_for_the_runs)
{
    d0_runtime *runtime = open_repeated(_i);
    int32_t data[ROWS] = {0};
    d0_array *x;
    ASSERT_OK(d0_array_borrow(&x, runtime, D0_I32, D0_SHAPE(ROWS), D0_SPLIT, data, D0_READ_WRITE,
                              NULL, NULL));
    d0_loop *loop = counting_loop(x);
    start_loop(loop, MANY_STEPS, unfused());
    start_loop(loop, MANY_STEPS, unfused());
    close_runtime(runtime);
    ck_assert_int_eq(data[ROWS - 1], 2 * MANY_STEPS);
}
END_TEST

static d0_status note_progress(void *context, const d0_piece *piece)
{
    if (piece->first_row == 0)
        tally_raise(context);
    return D0_OK;
}

START_TEST(cancelling_leaves_a_whole_step)
{
    walk self = create_walk(open_repeated(1 + _i % 2), ROWS);
    tally steps = TALLY_INIT;
    d0_loop *loop = begin_loop(self.runtime);
    ASSERT_OK(
        d0_launch_function(self.runtime, note_progress, NULL, &steps, D0_ARGS(d0_in("x", self.x))));
    launch_walk_step(&self, 0);
    ASSERT_OK(d0_loop_end(loop));
    for (int round = 0; round < 3; round++) {
        const int64_t first = next_step_of(loop);
        d0_event *running = start_loop(loop, INT64_MAX, unfused());
        d0_event *queued = start_loop(loop, INT64_MAX, unfused());
        tally_await(&steps, (int)first + 12);
        if (_i / 2) {
            ASSERT_OK(d0_runtime_cancel(self.runtime));
        } else {
            ASSERT_OK(d0_event_cancel(queued));
            ASSERT_OK(d0_event_cancel(running));
        }
        ASSERT_FAILS(d0_event_wait(running, D0_FOREVER), D0_ERR_CANCELLED, "before step");
        ASSERT_FAILS(d0_event_wait(queued, D0_FOREVER), D0_ERR_CANCELLED, "before step");
        ck_assert_int_eq(next_step_of(loop), tally_count(&steps));
        assert_walked(&self, first, next_step_of(loop));
    }
    end_walk(&self);
    close_runtime(self.runtime);
}
END_TEST

static void *walk_about(void *runtime)
{
    walk self = record_walk(runtime, 29);
    for (int64_t done = 0; done < 80; done += 10) {
        d0_loop_options options = unfused();
        options.until = done % 20 ? self.done : NULL;
        set_last_step(&self, done + 9);
        ASSERT_OK(d0_loop_run(self.loop, options.until ? INT64_MAX : 10, &options, NULL));
        assert_walked(&self, done, done + 10);
    }
    end_walk(&self);
    return NULL;
}

START_TEST(threads_run_loops_on_the_same_devices)
{
    d0_runtime *runtime = open_repeated(3);
    const pthread_t threads[] = {spawn(walk_about, runtime), spawn(walk_about, runtime)};
    for (int i = 0; i < 20; i++)
        assert_usable(runtime);
    for (int i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    close_runtime(runtime);
}
END_TEST

typedef struct relay {
    d0_loop *loop;
    tally queued, started;
    atomic_bool ends;
} relay;

/* No run ends before the next is queued, so there is never a moment without one. */
static d0_status await_next_run(void *context, int64_t next_step, bool *stop)
{
    relay *self = context;
    (void)stop;
    tally_raise(&self->started);
    tally_await(&self->queued, (int)next_step + 1);
    return D0_OK;
}

static void *keep_runs_queued(void *context)
{
    relay *self = context;
    const d0_loop_options options = calling(await_next_run, self, 1);
    for (int runs = 1; !self->ends; runs++) {
        ASSERT_OK(d0_loop_run(self->loop, 1, &options, NULL));
        tally_raise(&self->queued);
        tally_await(&self->started, runs);
    }
    tally_raise(&self->queued);
    return NULL;
}

START_TEST(later_runs_do_not_hold_a_call_back)
{
    d0_runtime *runtime = open_repeated(1);
    relay self = {counting_loop(counting_array(runtime, D0_SHAPE(ROWS), 0)), TALLY_INIT, TALLY_INIT,
                  false};
    const pthread_t thread = spawn(keep_runs_queued, &self);
    tally_await(&self.started, 1);
    assert_usable(runtime);
    ck_assert_int_gt(next_step_of(self.loop), 0);
    self.ends = true;
    pthread_join(thread, NULL);
    close_runtime(runtime);
}
END_TEST

static d0_status acquire_for_a_while(void *context, int64_t next_step, bool *stop)
{
    held_run *self = context;
    ASSERT_OK(d0_array_acquire(self->x, D0_READ));
    ASSERT_OK(stand(self, next_step, stop));
    return d0_array_release(self->x);
}

static void *let_go_soon(void *context)
{
    held_run *self = context;
    ck_assert_int_eq(d0_event_wait(self->event, 0.05), D0_ERR_TIMEOUT);
    tally_raise(&self->let_go);
    return NULL;
}

START_TEST(a_callbacks_acquiring_does_not_refuse_the_next_run)
{
    held_run self = HELD_RUN_INIT;
    int32_t data[ROWS] = {0};
    self.runtime = open_repeated(1);
    ASSERT_OK(d0_array_borrow(&self.x, self.runtime, D0_I32, D0_SHAPE(ROWS), D0_SPLIT, data,
                              D0_READ_WRITE, NULL, NULL));
    self.loop = counting_loop(self.x);
    self.event = start_loop(self.loop, 5, calling(acquire_for_a_while, &self, 5));
    tally_await(&self.arrived, 1);
    const pthread_t thread = spawn(let_go_soon, &self);
    ASSERT_OK(run_loop(self.loop, 6, unfused()));
    pthread_join(thread, NULL);
    close_runtime(self.runtime);
    ck_assert_int_eq(data[0], 11);
}
END_TEST

static void *begin_and_leave(void *runtime)
{
    begin_loop(runtime);
    return NULL;
}

static void *use_runtime(void *runtime)
{
    assert_usable(runtime);
    return NULL;
}

START_TEST(a_recording_belongs_to_its_thread)
{
    d0_runtime *runtime = open_repeated(2);
    d0_array *x = counting_array(runtime, D0_SHAPE(ROWS), 0);
    d0_loop *loop = begin_loop(runtime);
    ASSERT_OK(try_add(x, x, 1, NULL));
    pthread_join(spawn(begin_and_leave, runtime), NULL);
    pthread_join(spawn(use_runtime, runtime), NULL);
    ASSERT_OK(d0_loop_end(loop));
    ASSERT_OK(run_loop(loop, 3, unfused()));
    assert_counts_from(x, 3);
    close_runtime(runtime);
}
END_TEST

void add_loop_thread_tests(Suite *suite)
{
    TCase *threads = add_core_case(suite, "loop threads", NULL);
    add_loop_callback_tests(threads);
    tcase_add_loop_test(threads, waits_time_out_and_arrays_can_be_made_meanwhile, 1, 3);
    tcase_add_loop_test(threads, later_calls_keep_the_programs_order, 0, 4);
    tcase_add_test(threads, a_callback_cannot_wait_for_its_own_run_or_close);
    tcase_add_loop_test(threads, a_run_outlives_its_handles, 0, 2);
    tcase_add_loop_test(threads, closing_waits_for_the_runs, 1, 3);
    tcase_add_loop_test(threads, cancelling_leaves_a_whole_step, 0, 4);
    tcase_add_test(threads, threads_run_loops_on_the_same_devices);
    tcase_add_test(threads, later_runs_do_not_hold_a_call_back);
    tcase_add_test(threads, a_callbacks_acquiring_does_not_refuse_the_next_run);
    tcase_add_test(threads, a_recording_belongs_to_its_thread);
}
