/* What a step may hold, and where its arrays may lie. */
#include "loops.h"

#include <stdlib.h>
#include <string.h>

enum { ROWS = 13 };

START_TEST(recording_runs_nothing_and_results_are_made_once)
{
    d0_runtime *runtime = open_repeated(_i);
    d0_kernel *same = make_kernel(runtime, D0_EXPRESSION, "a");
    d0_loop *loop = begin_loop(runtime);
    d0_array *x = counting_array(runtime, D0_SHAPE(ROWS), 0);
    d0_array *given = split_array(runtime, D0_I32, D0_SHAPE(ROWS), NULL);
    d0_array *before, *after;
    ASSERT_OK(d0_map(&before, same, D0_ARGS(d0_in("a", x), d0_result_type(D0_I32))));
    ASSERT_OK(try_add(x, before, 2, NULL));
    ASSERT_OK(d0_map(&after, same, D0_ARGS(d0_in("a", x), d0_result_type(D0_I32), d0_into(given))));
    d0_array *sum = reduce_array(after, D0_SUM, D0_AXIS_ALL);
    ASSERT_OK(d0_loop_end(loop));
    d0_kernel_free(&same);
    d0_array_free(&after);
    assert_counts_from(x, 0);
    ASSERT_HOLDS(before, (int32_t[ROWS]){0});
    ASSERT_VALUES(sum, int64_t, 0);

    ASSERT_OK(run_loop(loop, MANY_STEPS, unfused()));
    assert_counts_from(before, 2 * MANY_STEPS - 2);
    assert_counts_from(given, 2 * MANY_STEPS);
    ASSERT_VALUES(sum, int64_t, ROWS * (ROWS - 1) / 2 + ROWS * 2 * MANY_STEPS);
    close_runtime(runtime);
}
END_TEST

/* The values go from split to shared and back in every step. */
START_TEST(fills_copies_and_placings_are_recorded)
{
    d0_runtime *runtime = open_repeated(_i);
    d0_array *x = counting_array(runtime, D0_SHAPE(ROWS), 0);
    d0_array *whole = shared_array(runtime, D0_I32, D0_SHAPE(ROWS), NULL);
    d0_array *placed;
    int32_t value = 5;
    d0_loop *loop = begin_loop(runtime);
    ASSERT_OK(d0_array_copy(whole, x));
    ASSERT_OK(d0_array_fill(x, &value));
    ASSERT_OK(d0_array_place(&placed, whole, D0_SPLIT));
    ASSERT_OK(d0_array_fill(whole, &value));
    ASSERT_OK(try_add(placed, placed, 3, NULL));
    ASSERT_OK(d0_array_copy(x, placed));
    ASSERT_OK(d0_loop_end(loop));
    value = 6;
    assert_counts_from(x, 0);

    ASSERT_OK(run_loop(loop, MANY_STEPS, unfused()));
    assert_counts_from(x, 3 * MANY_STEPS);
    ASSERT_VALUES(whole, int32_t, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5);
    ck_assert_int_eq(devices_with_rows(placed), _i);
    close_runtime(runtime);
}
END_TEST

static d0_array *rows_of(d0_array *array, int64_t first, int64_t count)
{
    d0_array *view;
    ASSERT_OK(d0_array_view_rows(&view, array, first, count));
    return view;
}

/* A rotation, so every value crosses every cut. */
START_TEST(an_input_that_overlaps_its_output_is_read_as_it_was)
{
    d0_runtime *runtime = open_repeated(_i);
    d0_array *x = counting_array(runtime, D0_SHAPE(ROWS), 0);
    d0_array *carry = split_array(runtime, D0_I32, D0_SHAPE(1), NULL);
    d0_loop *loop = begin_loop(runtime);
    ASSERT_OK(d0_array_copy(carry, rows_of(x, ROWS - 1, 1)));
    ASSERT_OK(try_add(rows_of(x, 1, ROWS - 1), rows_of(x, 0, ROWS - 1), 1, NULL));
    ASSERT_OK(try_add(rows_of(x, 0, 1), carry, 1, NULL));
    ASSERT_OK(d0_loop_end(loop));
    for (int done = MANY_STEPS; done <= 2 * MANY_STEPS; done += MANY_STEPS) {
        ASSERT_OK(run_loop(loop, MANY_STEPS, unfused()));
        int32_t expected[ROWS];
        for (int row = 0; row < ROWS; row++)
            expected[(row + done) % ROWS] = row + done;
        ASSERT_HOLDS(x, expected);
    }
    close_runtime(runtime);
}
END_TEST

static d0_array *borrowed(d0_runtime *runtime, int32_t *data, d0_access access, tally *released)
{
    d0_array *array;
    ASSERT_OK(d0_array_borrow(&array, runtime, D0_I32, D0_SHAPE(ROWS), D0_SPLIT, data, access,
                              released ? tally_raise : NULL, released));
    return array;
}

START_TEST(borrowed_memory_is_read_and_written)
{
    d0_runtime *runtime = open_repeated(_i);
    int32_t *data = count_from(0, ROWS);
    d0_array *x = borrowed(runtime, data, D0_READ_WRITE, NULL);
    d0_loop *loop = counting_loop(x);
    const d0_loop_options options = unfused();
    ASSERT_OK(d0_loop_run(loop, MANY_STEPS, &options, NULL));
    ASSERT_OK(d0_array_acquire(x, D0_READ_WRITE));
    for (int row = 0; row < ROWS; row++) {
        ck_assert_int_eq(data[row], row + MANY_STEPS);
        data[row] = -row;
    }
    ASSERT_FAILS(d0_loop_run(loop, 1, &options, NULL), D0_ERR_STATE, "acquired");
    ASSERT_OK(d0_array_release(x));

    /* Freeing waits for the run, and ends the borrow. */
    ASSERT_OK(d0_loop_run(loop, MANY_STEPS, &options, NULL));
    d0_array_free(&x);
    for (int row = 0; row < ROWS; row++)
        ck_assert_int_eq(data[row], MANY_STEPS - row);
    free(data);
    ASSERT_FAILS(d0_loop_run(loop, 1, &options, NULL), D0_ERR_STATE, "borrowed", "freed");
    close_runtime(runtime);
}
END_TEST

START_TEST(a_loop_prolongs_a_borrow_that_has_a_release_callback)
{
    d0_runtime *runtime = open_repeated(_i);
    tally released = TALLY_INIT;
    int32_t *data = count_from(0, ROWS);
    d0_array *x = borrowed(runtime, data, D0_READ_WRITE, &released);
    d0_loop *loop = counting_loop(x);
    const d0_loop_options options = unfused();
    d0_array_free(&x);
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    ck_assert_int_eq(tally_count(&released), 0);
    ASSERT_OK(d0_loop_run(loop, MANY_STEPS, &options, NULL));
    d0_loop_free(&loop);
    tally_await(&released, 1);
    for (int row = 0; row < ROWS; row++)
        ck_assert_int_eq(data[row], row + MANY_STEPS);
    free(data);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_backing_is_read_and_written_at_every_step)
{
    enum { STEPS = 9 };
    d0_runtime *runtime = open_repeated(_i);
    int32_t *data = count_from(0, ROWS);
    shelf store = shelf_of(data, D0_I32, D0_SHAPE(ROWS));
    d0_array *x = backed_array(runtime, D0_I32, D0_SHAPE(ROWS), backing_of(&store, D0_STREAM_ONLY));
    ASSERT_OK(run_loop(counting_loop(x), STEPS, unfused()));
    ASSERT_OK(d0_array_flush(x));
    ck_assert_int_eq(store.rows_written, STEPS * ROWS);
    for (int row = 0; row < ROWS; row++)
        ck_assert_int_eq(data[row], row + STEPS);
    close_runtime(runtime);
    free(data);
}
END_TEST

typedef struct mover {
    d0_array *x;
    int moves;
} mover;

/* Rewrites x from a copy that lies on one device, which takes its rows there. */
static d0_status move_rows(void *context, int64_t next_step, bool *stop)
{
    mover *self = context;
    d0_runtime *runtime = d0_array_runtime(self->x);
    const int target = self->moves++ % 3;
    double weights[3] = {0};
    weights[target] = 1;
    d0_array *moved;
    ASSERT_OK(d0_runtime_set_weights(runtime, weights, 3));
    ASSERT_OK(d0_array_place(&moved, self->x, D0_SPLIT));
    d0_kernel *same = make_kernel(runtime, D0_EXPRESSION, "a");
    ASSERT_OK(d0_launch(same, D0_ARGS(d0_in("a", moved), d0_out("d0_result", self->x))));
    ck_assert_int_eq(rows_held(self->x, target), ROWS);
    assert_counts_from(self->x, (int32_t)next_step);
    *stop = false;
    return D0_OK;
}

START_TEST(a_loop_follows_its_rows_between_runs_and_within_one)
{
    d0_runtime *runtime = open_repeated(3);
    mover self = {counting_array(runtime, D0_SHAPE(ROWS), 0), 0};
    d0_loop *loop = counting_loop(self.x);
    for (int64_t done = 20; done <= 60; done += 20) {
        ASSERT_OK(run_loop(loop, 20, unfused()));
        ASSERT_OK(move_rows(&self, done, &(bool){false}));
    }
    ASSERT_OK(run_loop(loop, 70, calling(move_rows, &self, 20)));
    ck_assert_int_eq(self.moves, 6);
    assert_counts_from(self.x, 130);
    ck_assert_int_eq(rows_held(self.x, 2), ROWS);
    close_runtime(runtime);
}
END_TEST

/* Planning the empty launches takes so long that the task that writes x ends meanwhile. */
START_TEST(a_failure_in_a_replay_spoils_all_that_the_step_writes)
{
    d0_runtime *runtime = open_repeated(_i);
    census counts = {.failing_step = 4};
    d0_array *x = counting_array(runtime, D0_SHAPE(ROWS), 0);
    d0_array *input = counting_array(runtime, D0_SHAPE(ROWS), 7);
    d0_array *y = split_array(runtime, D0_I32, D0_SHAPE(ROWS), NULL);
    d0_array *nothing = split_array(runtime, D0_I32, D0_SHAPE(0), NULL);
    d0_loop *loop = begin_loop(runtime);
    launch_census(&counts, x);
    for (int i = 0; i < 300; i++)
        ASSERT_OK(try_add(nothing, nothing, 0, NULL));
    ASSERT_OK(try_add(y, x, 1, NULL));
    ASSERT_OK(d0_loop_end(loop));
    for (int round = 0; round < 5; round++) {
        ASSERT_OK(d0_array_copy(x, input));
        ASSERT_OK(d0_loop_seek(loop, 0));
        ASSERT_OK(run_loop(loop, 3, unfused()));
        ASSERT_FAILS(run_loop(loop, 2, unfused()), D0_ERR_IO, "the census failed");
        ASSERT_FAILS(d0_array_wait(x, D0_FOREVER), D0_ERR_IO, "the census failed");
        ASSERT_FAILS(d0_array_wait(y, D0_FOREVER), D0_ERR_IO, "the census failed");
    }
    assert_counts_from(input, 7);

    /* It lasts until the array is overwritten. */
    ASSERT_FAILS(run_loop(loop, INT64_MAX, unfused()), D0_ERR_IO, "the census failed");
    ASSERT_OK(d0_array_copy(x, input));
    ASSERT_OK(d0_loop_seek(loop, 5));
    ASSERT_OK(run_loop(loop, 20, unfused()));
    assert_counts_from(y, 8);
    close_runtime(runtime);
}
END_TEST

static d0_status do_nothing(void *context, const d0_piece *piece)
{
    (void)context;
    (void)piece;
    return D0_OK;
}

START_TEST(a_host_functions_context_is_released_with_the_loop)
{
    d0_runtime *runtime = open_repeated(2);
    tally released = TALLY_INIT;
    d0_loop *loop = begin_loop(runtime);
    ASSERT_OK(d0_launch_function(runtime, do_nothing, tally_raise, &released,
                                 D0_ARGS(d0_inout("x", counting_array(runtime, D0_SHAPE(4), 0)))));
    ASSERT_OK(d0_loop_end(loop));
    ASSERT_OK(d0_loop_run(loop, MANY_STEPS, NULL, NULL));
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    ck_assert_int_eq(tally_count(&released), 0);
    d0_loop_free(&loop);
    tally_await(&released, 1);
    close_runtime(runtime);
    ck_assert_int_eq(tally_count(&released), 1);
}
END_TEST

START_TEST(a_step_without_rows_still_counts)
{
    d0_runtime *runtime = open_repeated(2);
    d0_loop *loop = counting_loop(split_array(runtime, D0_I32, D0_SHAPE(0), NULL));
    d0_loop_options options = unfused();
    options.until = shared_array(runtime, D0_BOOL, D0_SCALAR, NULL);
    ASSERT_OK(run_loop(loop, 9, options));
    ck_assert_int_eq(next_step_of(loop), 9);
    close_runtime(runtime);
}
END_TEST

void add_loop_step_tests(Suite *suite)
{
    TCase *steps = add_core_case(suite, "loop steps", NULL);
    tcase_add_loop_test(steps, recording_runs_nothing_and_results_are_made_once, 1, 4);
    tcase_add_loop_test(steps, fills_copies_and_placings_are_recorded, 1, 4);
    tcase_add_loop_test(steps, an_input_that_overlaps_its_output_is_read_as_it_was, 1, 5);
    tcase_add_loop_test(steps, borrowed_memory_is_read_and_written, 1, 3);
    tcase_add_loop_test(steps, a_loop_prolongs_a_borrow_that_has_a_release_callback, 1, 3);
    tcase_add_loop_test(steps, a_backing_is_read_and_written_at_every_step, 1, 3);
    tcase_add_test(steps, a_loop_follows_its_rows_between_runs_and_within_one);
    tcase_add_loop_test(steps, a_failure_in_a_replay_spoils_all_that_the_step_writes, 1, 4);
    tcase_add_test(steps, a_host_functions_context_is_released_with_the_loop);
    tcase_add_test(steps, a_step_without_rows_still_counts);
}
