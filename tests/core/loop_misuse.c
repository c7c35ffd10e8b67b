/* Bad input to loops. */
#include "loops.h"

#include <math.h>

enum { ROWS = 5 };

#define ASSERT_REFUSED(call) ASSERT_FAILS(call, D0_ERR_STATE, "recording")

START_TEST(the_host_cannot_read_write_or_wait_while_recording)
{
    d0_runtime *runtime = open_repeated(2);
    int32_t data[ROWS] = {0};
    int32_t lent[ROWS] = {0};
    d0_event *event, *own_event;
    d0_array *x = plus(counting_array(runtime, D0_SHAPE(ROWS), 0), 0, &event);
    d0_loop *earlier = counting_loop(x);
    d0_loop *nested, *loop = begin_loop(runtime);
    d0_array *taken, *constant;
    ASSERT_OK(d0_array_borrow(&constant, runtime, D0_I32, D0_SHAPE(ROWS), D0_SPLIT, lent, D0_READ,
                              NULL, NULL));
    ASSERT_OK(try_add(x, x, 2, NULL));
    ASSERT_REFUSED(d0_array_read(x, data, sizeof data));
    ASSERT_REFUSED(d0_array_write(x, data, sizeof data));
    ASSERT_REFUSED(d0_array_wait(x, D0_FOREVER));
    ASSERT_REFUSED(d0_array_acquire(constant, D0_READ));
    ASSERT_REFUSED(d0_array_take(&taken, x, (int64_t[]){0}, 1));
    ASSERT_REFUSED(d0_event_wait(event, D0_FOREVER));
    ASSERT_REFUSED(d0_runtime_wait(runtime, D0_FOREVER));
    ASSERT_REFUSED(d0_runtime_set_weights(runtime, (double[]){1, 2}, 2));
    ASSERT_REFUSED(d0_loop_run(earlier, 1, NULL, NULL));
    ASSERT_REFUSED(d0_loop_begin(&nested, runtime));
    ASSERT_REFUSED(d0_loop_end(earlier));
    ASSERT_FAILS(d0_loop_run(loop, 1, NULL, NULL), D0_ERR_STATE, "d0_loop_end");

    /* Nor does a refused launch join the step. */
    ASSERT_FAILS(try_add(x, x, 100, &own_event), D0_ERR_STATE, "d0_signal");
    ASSERT_FAILS(try_add(constant, x, 100, NULL), D0_ERR_ARGUMENT, "read-only");
    ASSERT_FAILS(try_add(x, counting_array(runtime, D0_SHAPE(ROWS + 1), 0), 100, NULL),
                 D0_ERR_SHAPE, "rows");
    ASSERT_OK(d0_loop_end(loop));
    ASSERT_REFUSED(d0_loop_end(loop));
    ASSERT_OK(run_loop(loop, 3, unfused()));
    assert_counts_from(x, 6);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_recording_leaves_other_runtimes_alone)
{
    d0_runtime *runtime = open_repeated(1);
    d0_runtime *other = open_repeated(1);
    d0_loop *loop = begin_loop(runtime);
    ck_assert(d0_loop_is_recording(runtime) && !d0_loop_is_recording(other));
    assert_usable(other);
    ASSERT_FAILS(d0_loop_end(loop), D0_ERR_STATE, "no launches");
    ASSERT_FAILS(d0_loop_run(loop, 1, NULL, NULL), D0_ERR_STATE, "no launches");
    assert_usable(runtime);
    close_runtime(other);
    close_runtime(runtime);
}
END_TEST

enum { FREES_ARRAY, FREES_BORROW, FREES_LOOP, CLOSES, WAYS_TO_FREE };

START_TEST(anything_can_be_freed_while_recording)
{
    d0_runtime *runtime = open_repeated(2);
    int32_t data[ROWS] = {0, 1, 2, 3, 4};
    d0_array *lent, *y = counting_array(runtime, D0_SHAPE(ROWS), 50);
    ASSERT_OK(d0_array_borrow(&lent, runtime, D0_I32, D0_SHAPE(ROWS), D0_SPLIT, data, D0_READ_WRITE,
                              NULL, NULL));
    ASSERT_OK(try_add(lent, lent, 10, NULL));
    d0_loop *loop = begin_loop(runtime);
    d0_array *between = plus(lent, 1, NULL);
    ASSERT_OK(try_add(y, between, 1, NULL));
    if (_i == FREES_ARRAY) {
        d0_array_free(&between);
        ASSERT_OK(d0_loop_end(loop));
        ASSERT_OK(run_loop(loop, 9, unfused()));
        assert_counts_from(y, 12);
    } else if (_i == FREES_BORROW) {
        d0_array_free(&lent);
        ck_assert_int_eq(data[4], 14);
        ASSERT_OK(d0_loop_end(loop));
        ASSERT_FAILS(d0_loop_run(loop, 9, NULL, NULL), D0_ERR_STATE, "'x'", "freed");
        assert_counts_from(y, 50);
    } else if (_i == FREES_LOOP) {
        d0_loop_free(&loop);
        ck_assert_ptr_null(loop);
        assert_counts_from(y, 50);
    }
    close_runtime(runtime);
    ck_assert_int_eq(data[4], 14);
}
END_TEST

static d0_status go_on(void *context, int64_t next_step, bool *stop)
{
    (void)context;
    (void)next_step;
    (void)stop;
    return D0_OK;
}

START_TEST(bad_options_are_refused)
{
    d0_runtime *runtime = open_repeated(1);
    d0_runtime *other = open_repeated(1);
    d0_array *x = counting_array(runtime, D0_SHAPE(ROWS), 0);
    d0_loop *loop = counting_loop(x);
    d0_loop_options options = unfused();
    ASSERT_FAILS(run_loop(loop, -1, options), D0_ERR_ARGUMENT, "-1 steps");
    ASSERT_FAILS(d0_loop_seek(loop, -1), D0_ERR_ARGUMENT, "no step -1");
    ASSERT_FAILS(run_loop(loop, 1, calling(go_on, NULL, 0)), D0_ERR_ARGUMENT, "every");
    ASSERT_FAILS(run_loop(loop, 1, calling(go_on, NULL, -1)), D0_ERR_ARGUMENT, "negative");
    ASSERT_FAILS(run_loop(loop, 1, calling(NULL, NULL, 1)), D0_ERR_ARGUMENT, "callback");
    options.every_seconds = NAN;
    ASSERT_FAILS(run_loop(loop, 1, options), D0_ERR_ARGUMENT, "every_seconds");
    options = unfused();
    options.fusion = (d0_fusion)3;
    ASSERT_FAILS(run_loop(loop, 1, options), D0_ERR_ARGUMENT, "fusion");
    options.size = 0;
    ASSERT_FAILS(run_loop(loop, 1, options), D0_ERR_ARGUMENT, "size");

    d0_array *const flags[] = {shared_array(runtime, D0_F32, D0_SCALAR, NULL),
                               shared_array(runtime, D0_I32, D0_SHAPE(2), NULL),
                               shared_array(runtime, D0_I32, D0_SHAPE(0), NULL),
                               split_array(runtime, D0_I32, D0_SHAPE(1), NULL),
                               shared_array(other, D0_I32, D0_SCALAR, NULL)};
    options = unfused();
    for (int i = 0; i < COUNT_OF(flags); i++) {
        options.until = flags[i];
        ASSERT_FAILS(run_loop(loop, 1, options), D0_ERR_ARGUMENT, "until");
    }
    ck_assert_int_eq(next_step_of(loop), 0);
    assert_counts_from(x, 0);
    close_runtime(other);
    close_runtime(runtime);
}
END_TEST

START_TEST(null_is_refused)
{
    d0_loop *loop = NULL;
    int64_t step;
    ASSERT_FAILS(d0_loop_begin(NULL, NULL), D0_ERR_ARGUMENT, "NULL");
    ASSERT_FAILS(d0_loop_begin(&loop, NULL), D0_ERR_ARGUMENT, "NULL");
    ASSERT_FAILS(d0_loop_end(NULL), D0_ERR_ARGUMENT, "NULL");
    ASSERT_FAILS(d0_loop_run(NULL, 1, NULL, NULL), D0_ERR_ARGUMENT, "NULL");
    ASSERT_FAILS(d0_loop_tell(&step, NULL), D0_ERR_ARGUMENT, "NULL");
    ASSERT_FAILS(d0_loop_seek(NULL, 0), D0_ERR_ARGUMENT, "NULL");
    d0_loop_free(&loop);
    d0_loop_free(NULL);
}
END_TEST

static d0_status use_the_loop(void *context, const d0_piece *piece)
{
    d0_loop *loop = *(d0_loop **)context;
    int64_t step;
    ASSERT_FAILS(d0_loop_tell(&step, loop), D0_ERR_STATE, "host function");
    ASSERT_FAILS(d0_loop_seek(loop, piece->step), D0_ERR_STATE, "host function");
    return d0_loop_run(loop, 1, NULL, NULL);
}

START_TEST(a_host_function_cannot_use_its_loop)
{
    d0_runtime *runtime = open_repeated(1);
    d0_loop *loop = begin_loop(runtime);
    ASSERT_OK(d0_launch_function(runtime, use_the_loop, NULL, &loop,
                                 D0_ARGS(d0_inout("x", counting_array(runtime, D0_SHAPE(1), 0)))));
    ASSERT_OK(d0_loop_end(loop));
    ASSERT_FAILS(run_loop(loop, INT64_MAX, unfused()), D0_ERR_STATE, "host function");
    close_runtime(runtime);
}
END_TEST

void add_loop_misuse_tests(Suite *suite)
{
    TCase *misuse = add_core_case(suite, "loop misuse", NULL);
    tcase_add_test(misuse, the_host_cannot_read_write_or_wait_while_recording);
    tcase_add_test(misuse, a_recording_leaves_other_runtimes_alone);
    tcase_add_loop_test(misuse, anything_can_be_freed_while_recording, 0, WAYS_TO_FREE);
    tcase_add_test(misuse, bad_options_are_refused);
    tcase_add_test(misuse, null_is_refused);
    tcase_add_test(misuse, a_host_function_cannot_use_its_loop);
}
