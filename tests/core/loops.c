/* A loop gives the bits of its launches, however it is run. */
#include "loops.h"

#include <stdlib.h>

typedef struct setting {
    int devices;
    d0_fusion fusion;
    int64_t rows;
} setting;

/* From FIRST_FUSED on they differ on a CPU alone. 3001 rows make several work-groups, and so
 * several workers in a fused program. */
enum { FIRST_FUSED = 4 };
static const setting settings[] = {
    {1, D0_FUSE_NEVER, 29},       {2, D0_FUSE_ALWAYS, 29}, {3, D0_FUSE_WHEN_FASTER, 2},
    {4, D0_FUSE_NEVER, 29},       {1, D0_FUSE_ALWAYS, 29}, {1, D0_FUSE_ALWAYS, 3001},
    {1, D0_FUSE_WHEN_FASTER, 29},
};

static d0_loop_options options_of(setting chosen)
{
    d0_loop_options options = D0_INIT(d0_loop_options);
    options.fusion = chosen.fusion;
    return options;
}

static int64_t fused_steps(const walk *self)
{
    int64_t count = -1;
    ASSERT_OK(d0_array_read(self->fused, &count, sizeof count));
    return count;
}

static bool can_fuse(d0_runtime *runtime)
{
    d0_device_info info = D0_INIT(d0_device_info);
    ASSERT_OK(d0_runtime_describe(&info, runtime, 0));
    return d0_runtime_device_count(runtime) == 1 && info.kind == D0_DEVICE_CPU &&
           info.kernel_shape == D0_KERNEL_SHAPE_CPU;
}

/* A walk whose next runs are fused, if they are meant to be. */
static walk warm_walk(setting chosen)
{
    walk self = record_walk(open_repeated(chosen.devices), chosen.rows);
    while (chosen.fusion == D0_FUSE_ALWAYS && can_fuse(self.runtime) && fused_steps(&self) < 20) {
        ck_assert_msg(next_step_of(self.loop) < 5000, "no step was fused");
        ASSERT_OK(run_loop(self.loop, 5, options_of(chosen)));
    }
    assert_walked(&self, 0, next_step_of(self.loop));
    return self;
}

static void close_walk(walk *self)
{
    end_walk(self);
    close_runtime(self->runtime);
}

START_TEST(launches_made_one_by_one_follow_the_model)
{
    walk self = create_walk(open_repeated(_i), 29);
    for (int step = 0; step < 9; step++)
        launch_walk_step(&self, step);
    assert_walked(&self, 0, 9);
    close_walk(&self);
}
END_TEST

START_TEST(runs_of_any_length_follow_the_model)
{
    static const int64_t lengths[] = {1, 0, 2, 3, MANY_STEPS, 1, 8};
    const setting chosen = settings[_i];
    const d0_loop_options options = options_of(chosen);
    walk self = warm_walk(chosen);
    int64_t done = next_step_of(self.loop);
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        ASSERT_OK(d0_loop_run(self.loop, lengths[i], &options, NULL));
        assert_walked(&self, done, done + lengths[i]);
        done += lengths[i];
        ck_assert_int_eq(next_step_of(self.loop), done);
    }

    /* Queued back to back, with a plain step between. */
    ASSERT_OK(d0_loop_run(self.loop, 7, &options, NULL));
    ASSERT_OK(d0_loop_run(self.loop, 9, &options, NULL));
    launch_walk_step(&self, done + 16);
    ASSERT_OK(d0_loop_seek(self.loop, done + 17));
    ASSERT_OK(d0_loop_run(self.loop, 11, &options, NULL));
    assert_walked(&self, done, done + 28);
    if (chosen.fusion == D0_FUSE_NEVER || !can_fuse(self.runtime))
        ck_assert_int_eq(fused_steps(&self), 0);
    close_walk(&self);
}
END_TEST

START_TEST(workers_keep_in_step_for_long)
{
    const setting chosen = {1, D0_FUSE_ALWAYS, 3001};
    walk self = warm_walk(chosen);
    const int64_t done = next_step_of(self.loop);
    ASSERT_OK(run_loop(self.loop, 701, options_of(chosen)));
    assert_walked(&self, done, done + 701);
    close_walk(&self);
}
END_TEST

START_TEST(seeking_sets_the_step_and_the_random_numbers)
{
    static const int64_t starts[] = {5, 0, UINT32_MAX - 5, INT64_MAX - 11};
    const d0_loop_options options = options_of(settings[_i]);
    walk self = warm_walk(settings[_i]);
    for (int i = 0; i < COUNT_OF(starts); i++) {
        ASSERT_OK(d0_loop_seek(self.loop, starts[i]));
        ASSERT_OK(run_loop(self.loop, 11, options));
        assert_walked(&self, starts[i], starts[i] + 11);
    }
    ASSERT_OK(d0_loop_seek(self.loop, INT64_MAX - 3));
    ASSERT_FAILS(run_loop(self.loop, 4, options), D0_ERR_STATE, "step numbers");
    assert_walked(&self, INT64_MAX - 3, INT64_MAX);
    close_walk(&self);
}
END_TEST

/* The step after the last would clear the flag again, so looking late does not pass. */
START_TEST(a_flag_stops_the_run_at_its_step)
{
    static const int64_t lengths[] = {1, 2, 3, 4, 5, MANY_STEPS, 2, 1};
    walk self = warm_walk(settings[_i]);
    d0_loop_options options = options_of(settings[_i]);
    options.until = self.done;
    int64_t done = next_step_of(self.loop);
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        set_last_step(&self, done + lengths[i] - 1);
        ASSERT_OK(d0_loop_run(self.loop, i % 2 ? INT64_MAX : lengths[i] + 9, &options, NULL));
        ck_assert_int_eq(next_step_of(self.loop), done + lengths[i]);
        assert_walked(&self, done, done + lengths[i]);
        ASSERT_VALUES(self.done, int16_t, 256);
        done += lengths[i];
    }
    set_last_step(&self, done + 6);
    ASSERT_OK(run_loop(self.loop, 6, options));
    ck_assert_int_eq(next_step_of(self.loop), done + 6);
    assert_walked(&self, done, done + 6);
    ASSERT_VALUES(self.done, int16_t, 0);
    close_walk(&self);
}
END_TEST

START_TEST(a_flag_stops_host_functions_too)
{
    enum { ROWS = 29, LAST = MANY_STEPS - 20 };
    census counts = {0};
    walk self = create_walk(open_repeated(_i), ROWS);
    d0_loop *loop = begin_loop(self.runtime);
    launch_census(&counts, self.x);
    launch_walk_step(&self, 0);
    launch_census(&counts, self.x);
    ASSERT_OK(d0_loop_end(loop));
    d0_loop_options options = options_of((setting){.fusion = D0_FUSE_ALWAYS});
    options.until = self.done;
    set_last_step(&self, LAST);
    ASSERT_OK(run_loop(loop, INT64_MAX, options));
    assert_walked(&self, 0, LAST + 1);
    for (int step = 0; step < MANY_STEPS; step++)
        ck_assert_int_eq(counts.rows_by_step[step], step <= LAST ? 2 * ROWS : 0);
    close_walk(&self);
}
END_TEST

START_TEST(a_flag_that_the_step_does_not_write_allows_one_step_or_all)
{
    d0_runtime *runtime = open_repeated(_i);
    d0_array *x = counting_array(runtime, D0_SHAPE(9), 0);
    d0_array *flags = shared_array(runtime, D0_U8, D0_SHAPE(3), (uint8_t[]){1, 0, 1});
    d0_loop *loop = counting_loop(x);
    d0_loop_options options = unfused();
    for (int row = 1; row <= 2; row++) {
        ASSERT_OK(d0_array_view_rows(&options.until, flags, row, 1));
        ASSERT_OK(d0_loop_run(loop, MANY_STEPS, &options, NULL));
        d0_array_free(&options.until);
    }
    assert_counts_from(x, MANY_STEPS + 1);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_loop_streams_what_exceeds_the_memory_limit)
{
    static const int64_t row_counts[] = {500, 2500, 6000};
    walk self = record_walk(open_limited(1 + _i % 2, 64 << 10), row_counts[_i / 2]);
    d0_loop_options options = unfused();
    ASSERT_OK(run_loop(self.loop, 7, options));
    assert_walked(&self, 0, 7);

    /* Another array takes the room meanwhile. */
    d0_array *rival = plus(counting_array(self.runtime, D0_SHAPE(7000), 0), 1, NULL);
    options.until = self.done;
    set_last_step(&self, 11);
    ASSERT_OK(run_loop(self.loop, 100, options));
    assert_walked(&self, 7, 12);
    assert_counts_from(rival, 1);
    close_walk(&self);
}
END_TEST

START_TEST(a_small_loop_runs_clean)
{
    walk self = record_walk(open_repeated(_i), 3);
    d0_loop_options options = unfused();
    options.until = self.done;
    set_last_step(&self, 8);
    ASSERT_OK(run_loop(self.loop, 12, options));
    assert_walked(&self, 0, 9);
    close_walk(&self);
}
END_TEST

static void add_for_settings(TCase *test_case, int first, int end)
{
    tcase_add_loop_test(test_case, runs_of_any_length_follow_the_model, first, end);
    tcase_add_loop_test(test_case, seeking_sets_the_step_and_the_random_numbers, first, first + 2);
    tcase_add_loop_test(test_case, a_flag_stops_the_run_at_its_step, first, end);
}

void add_loops_tests(Suite *suite)
{
    TCase *fused = add_core_case(suite, "fused loops", CPU_ONLY " " OPTIMISED);
    add_for_settings(fused, FIRST_FUSED, COUNT_OF(settings));
    tcase_add_test(fused, workers_keep_in_step_for_long);
    TCase *loops = add_core_case(suite, "loops", NULL);
    add_for_settings(loops, 0, FIRST_FUSED);
    tcase_add_loop_test(loops, launches_made_one_by_one_follow_the_model, 1, MAX_DEVICES + 1);
    tcase_add_loop_test(loops, a_flag_stops_host_functions_too, 1, 4);
    tcase_add_loop_test(loops, a_flag_that_the_step_does_not_write_allows_one_step_or_all, 1, 3);
    tcase_add_loop_test(loops, a_loop_streams_what_exceeds_the_memory_limit, 0, 6);
    tcase_add_loop_test(add_core_case(suite, "small loop", SMALL), a_small_loop_runs_clean, 2, 3);
    /* On one device, a fill clears the two words by which the flag halts the kernels. */
    tcase_add_loop_test(add_core_case(suite, "small halted loop", SMALL_IN_PARTS),
                        a_small_loop_runs_clean, 1, 2);
    add_loop_step_tests(suite);
    add_loop_thread_tests(suite);
    add_loop_property_tests(suite);
    add_loop_rank_tests(suite);
    add_loop_misuse_tests(suite);
    add_conditions_tests(suite);
}
