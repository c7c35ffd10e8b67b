/* Row kernels on ragged arrays. */
#include "ragged.h"

#include "../layer/strict_gpu.h"
#include "world.h"

#include <stdlib.h>
#include <string.h>

enum { MEMORY_LIMIT = 512 << 10 };

static d0_form form_of(int turn)
{
    return turn % 2 ? D0_TEAM_ROW : D0_SERIAL_ROW;
}

/* Runs it on those rows so many times, checking after each, and frees it. */
static void finish_job_on(job *work, int64_t first_row, int64_t rows, int runs)
{
    for (int run = 1; run <= runs; run++) {
        ASSERT_OK(try_job(work, first_row, rows, NO_ARGS));
        assert_job(work, first_row, rows, run);
    }
    free_job(work);
}

static void finish_job(job *work, int runs)
{
    finish_job_on(work, 0, work->x_rows.rows, runs);
}

START_TEST(a_batch_is_cut_between_its_rows)
{
    static const int32_t values[] = {1, 2, 3, 4, 5, 6, 7, 8, 9};
    static const int64_t lengths[] = {3, 0, 1, 5};
    d0_runtime *runtime = open_repeated(_i);
    d0_array *x, *sums;
    ASSERT_OK(d0_ragged_from_lengths(&x, runtime, D0_I32, D0_SHAPE(4, D0_RAGGED), lengths, values,
                                     sizeof values));
    d0_kernel *kernel = make_kernel(runtime, D0_TEAM_ROW,
                                    "const long sum = d0_sum(j, length, x[j]);\n"
                                    "d0_result = length == d0_length(x) ? sum : -1;");
    ASSERT_OK(d0_map(&sums, kernel,
                     D0_ARGS(d0_in("length", split_array(runtime, D0_I64, D0_SHAPE(4), lengths)),
                             d0_in("x", x), d0_result_type(D0_I32))));
    ASSERT_VALUES(sums, int32_t, 6, 0, 4, 35);
    close_runtime(runtime);
}
END_TEST

START_TEST(any_lengths_give_the_same_bits_on_any_devices)
{
    d0_runtime *runtime = open_repeated(1 + _i / 2);
    for (spread kind = 0; kind < SPREAD_COUNT; kind++) {
        job work = make_job(runtime, form_of(_i), kind);
        finish_job(&work, 1);
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(the_gpu_shape_gives_the_same_bits)
{
    d0_runtime *runtime = open_devices("0=2,0=1", D0_KERNEL_SHAPE_GPU);
    job work = make_job(runtime, D0_TEAM_ROW, MIXED);
    finish_job(&work, 1);
    close_runtime(runtime);
}
END_TEST

START_TEST(shards_are_balanced_by_entries_and_outputs_follow)
{
    d0_runtime *runtime = open_devices("0=1,0=2,0=1", D0_KERNEL_SHAPE_DEFAULT);
    job work = make_job(runtime, D0_SERIAL_ROW, LONG_FIRST);
    const layout *rows = &work.x_rows;
    d0_array *values;
    ASSERT_OK(d0_ragged_values(&values, work.x));
    check_job(&work);
    int64_t row = 0;
    for (int device = 0; device < 3; device++) {
        const int64_t held = rows_held(work.x, device);
        const int64_t entries = rows->offsets[row + held] - rows->offsets[row];
        const int64_t fair = rows->entries * (device == 1 ? 2 : 1) / 4;
        ck_assert_int_le(llabs(entries - fair), d0_ragged_longest(work.x));
        ck_assert_int_eq(rows_held(values, device), entries);
        ck_assert_int_eq(rows_held(work.y, device), held);
        ck_assert_int_eq(rows_held(work.sums, device), held);
        row += held;
    }
    ck_assert_int_eq(row, rows->rows);
    free_job(&work);
    close_runtime(runtime);
}
END_TEST

START_TEST(views_of_rows_leave_the_other_rows_alone)
{
    static const int64_t views[][2] = {{0, 0}, {0, 30}, {11, 1}, {20, 57}, {31, 14}, {77, 0}};
    d0_runtime *runtime = open_repeated(3);
    for (int i = 0; i < COUNT_OF(views); i++) {
        job work = make_job(runtime, form_of(_i), MIXED);
        for (int run = 0; run < 2; run++)
            ASSERT_OK(try_job(&work, views[i][0], views[i][1], NO_ARGS));
        assert_job(&work, views[i][0], views[i][1], 2);
        free_job(&work);
    }
    close_runtime(runtime);
}
END_TEST

/* Dense arrays are cut with no regard to the rows that are then laid over them. */
static void move_onto_dense_arrays(job *work, d0_runtime *runtime)
{
    const layout *x = &work->x_rows;
    const layout *z = &work->z_rows;
    d0_array_free(&work->x);
    d0_array_free(&work->y);
    d0_array_free(&work->z);
    ASSERT_OK(d0_ragged_view(&work->x,
                             split_array(runtime, D0_F32, D0_SHAPE(x->entries, 2), work->x_values),
                             x->rows, x->offsets));
    ASSERT_OK(d0_ragged_view_like(
        &work->y, split_array(runtime, D0_I32, D0_SHAPE(x->entries), NULL), work->x));
    ASSERT_OK(d0_ragged_view(&work->z, counting_array(runtime, D0_SHAPE(z->entries), 0), z->rows,
                             z->offsets));
}

START_TEST(a_row_that_lies_across_devices_is_put_together)
{
    d0_runtime *runtime = open_repeated(_i);
    for (spread kind = 0; kind < SPREAD_COUNT; kind++) {
        job work = make_job(runtime, form_of(_i), kind);
        move_onto_dense_arrays(&work, runtime);
        finish_job(&work, 2);
    }
    close_runtime(runtime);
}
END_TEST

/* The two start alike, but their rows differ. */
START_TEST(an_input_that_overlaps_an_output_is_read_first)
{
    d0_runtime *runtime = open_repeated(_i);
    d0_array *values = counting_array(runtime, D0_SHAPE(9), 1);
    d0_array *x, *y;
    ASSERT_OK(d0_ragged_view(&x, values, 3, (const int64_t[]){0, 1, 3, 6}));
    ASSERT_OK(d0_ragged_view(&y, values, 3, (const int64_t[]){0, 4, 6, 9}));
    d0_kernel *kernel = make_kernel(runtime, D0_SERIAL_ROW,
                                    "for (int j = 0; j < d0_length(y); j++) y[j] = 10 * x[0] + j;");
    ASSERT_OK(d0_launch(kernel, D0_ARGS(d0_in("x", x), d0_out("y", y))));
    ASSERT_VALUES(values, int32_t, 10, 11, 12, 13, 20, 21, 40, 41, 42);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_launch_can_wait_on_a_flag_and_choose_one_row)
{
    static const int64_t chosen[] = {0, 38, 76, 700, 4999};
    const bool is_large = chosen[_i] > 76;
    d0_runtime *runtime = open_limited(3, is_large ? MEMORY_LIMIT : 0);
    job work = make_job(runtime, D0_SERIAL_ROW, is_large ? LARGE : MIXED);
    d0_array *row = shared_array(runtime, D0_I64, D0_SCALAR, &chosen[_i]);
    for (int32_t flag = 0; flag < 2; flag++) {
        d0_array *when = shared_array(runtime, D0_I32, D0_SCALAR, &flag);
        ASSERT_OK(try_job(&work, 0, work.x_rows.rows, D0_ARGS(d0_when(when), d0_only_row(row))));
        if (flag)
            assert_job_chose(&work, chosen[_i]);
        else
            assert_job(&work, 0, 0, 0);
    }
    free_job(&work);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_loop_replays_ragged_launches)
{
    static const struct {
        int devices;
        uint64_t limit;
        spread kind;
        d0_fusion fusion;
        int steps;
    } trials[] = {{1, 0, MIXED, D0_FUSE_ALWAYS, 40},
                  {1, 0, MIXED, D0_FUSE_NEVER, 40},
                  {3, 0, MIXED, D0_FUSE_NEVER, 40},
                  {2, MEMORY_LIMIT, LARGE, D0_FUSE_NEVER, 3}};
    d0_runtime *runtime = open_limited(trials[_i].devices, trials[_i].limit);
    job work = make_job(runtime, D0_SERIAL_ROW, trials[_i].kind);
    d0_loop_options options = D0_INIT(d0_loop_options);
    options.fusion = trials[_i].fusion;
    d0_loop *loop;
    ASSERT_OK(d0_loop_begin(&loop, runtime));
    ASSERT_OK(try_job(&work, 2, work.x_rows.rows - 3, NO_ARGS));
    ASSERT_OK(d0_loop_end(loop));
    ASSERT_OK(d0_loop_run(loop, trials[_i].steps, &options, NULL));
    assert_job(&work, 2, work.x_rows.rows - 3, trials[_i].steps);
    /* The loop keeps the lengths, too. */
    free_job(&work);
    ASSERT_OK(d0_loop_run(loop, 2, &options, NULL));
    close_runtime(runtime);
}
END_TEST

START_TEST(shards_beyond_the_memory_limit_are_streamed)
{
    d0_runtime *runtime = open_limited(1 + _i % 3, MEMORY_LIMIT);
    job work = make_job(runtime, form_of(_i), LARGE);
    ck_assert_uint_gt(d0_array_bytes(work.x), 3 * (uint64_t)MEMORY_LIMIT);
    if (_i >= 3)
        move_onto_dense_arrays(&work, runtime);
    finish_job(&work, 2);
    close_runtime(runtime);
}
END_TEST

START_TEST(values_can_be_borrowed_or_lie_behind_a_backing)
{
    d0_runtime *runtime = open_limited(2, _i ? MEMORY_LIMIT : 0);
    job work = make_job(runtime, D0_SERIAL_ROW, LARGE);
    const d0_shape pairs = D0_SHAPE(work.x_rows.entries, 2);
    int32_t *lent = count_from(0, work.z_rows.entries);
    shelf store = shelf_of(work.x_values, D0_F32, pairs);
    d0_array *x = backed_array(runtime, D0_F32, pairs, backing_of(&store, D0_STREAM_ONLY));
    d0_array *z;
    ASSERT_OK(d0_array_borrow(&z, runtime, D0_I32, D0_SHAPE(work.z_rows.entries), D0_SPLIT, lent,
                              D0_READ_WRITE, NULL, NULL));
    ASSERT_OK(d0_ragged_view_like(&work.x, x, work.x));
    ASSERT_OK(d0_ragged_view_like(&work.z, z, work.z));
    d0_array_free(&z);
    ASSERT_OK(try_job(&work, 0, work.x_rows.rows, NO_ARGS));
    ASSERT_OK(d0_array_wait(work.total, D0_FOREVER));
    ck_assert_int_eq(store.rows_read, work.x_rows.entries);
    assert_job(&work, 0, work.x_rows.rows, 1);
    int32_t *written = read_array(work.z);
    d0_array_free(&work.z);
    ck_assert(memcmp(lent, written, (size_t)work.z_rows.entries * sizeof *lent) == 0);
    free_job(&work);
    close_runtime(runtime);
    free(written);
    free(lent);
}
END_TEST

START_TEST(a_row_beyond_the_memory_limit_is_refused)
{
    d0_runtime *runtime = open_limited(2, 64 << 10);
    job work = make_job(runtime, D0_SERIAL_ROW, ONE_HUGE_ROW);
    ASSERT_FAILS(try_job(&work, 0, 9, NO_ARGS), D0_ERR_MEMORY, "row 4 of 'x'", "never cut");
    assert_job(&work, 0, 0, 0);
    finish_job_on(&work, 5, 4, 1);
    close_runtime(runtime);
}
END_TEST

static void run_jobs_as_rank(member *self)
{
    for (int turn = 0; turn < 2 * SPREAD_COUNT; turn++) {
        job work = make_job(self->runtime, D0_SERIAL_ROW, (spread)(turn / 2));
        if (turn % 2)
            move_onto_dense_arrays(&work, self->runtime);
        finish_job(&work, 1);
    }
    job work = make_job(self->runtime, D0_SERIAL_ROW, LONG_FIRST);
    int64_t first_row, rows;
    ASSERT_OK(d0_array_local_rows(&first_row, &rows, work.x));
    const int64_t entries = work.x_rows.offsets[first_row + rows] - work.x_rows.offsets[first_row];
    ck_assert_int_le(llabs(entries - work.x_rows.entries / 3), d0_ragged_longest(work.x));
    finish_job_on(&work, 7, 300, 1);
}

START_TEST(ranks_share_out_the_rows)
{
    run_ranks((const char *const[]){"0", "0", "0", NULL}, run_jobs_as_rank, NULL);
}
END_TEST

START_TEST(a_shard_takes_several_buffers)
{
    const strict_gpu *gpu = strict_gpu_find();
    gpu->set_traits(STRICT_GPU_ALL, (strict_gpu_traits){.max_buffer = 100 << 10});
    d0_runtime *runtime = open_repeated(2);
    job work = make_job(runtime, D0_SERIAL_ROW, LARGE);
    if (_i)
        move_onto_dense_arrays(&work, runtime);
    finish_job(&work, 1);
    close_runtime(runtime);
    gpu->set_traits(STRICT_GPU_ALL, (strict_gpu_traits){0});
}
END_TEST

static int64_t bytes_moved(d0_runtime *runtime)
{
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    const strict_gpu_counters counters = strict_gpu_find()->counters(STRICT_GPU_ALL);
    return counters.bytes_to_device + counters.bytes_from_device;
}

START_TEST(entries_and_rows_take_turns_without_moving)
{
    d0_runtime *runtime = open_repeated(3);
    layout rows = layout_of(LONG_FIRST, 3);
    d0_array *x = counting_ragged(runtime, &rows, D0_SCALAR, 0);
    d0_array *values, *mapped, *y, *z;
    const int64_t before = bytes_moved(runtime);
    ASSERT_OK(d0_ragged_values(&values, x));
    ASSERT_OK(
        d0_map(&mapped, make_kernel(runtime, D0_EXPRESSION, "a"), D0_ARGS(d0_in("a", values))));
    ASSERT_OK(d0_ragged_view_like(&y, mapped, x));
    ASSERT_OK(d0_ragged_create_like(&z, y, D0_I32, d0_array_shape(y)));
    d0_kernel *kernel = make_kernel(runtime, D0_SERIAL_ROW,
                                    "for (int j = 0; j < d0_length(y); j++) y[j] = 10 * x[0] + j;");
    for (int run = 0; run < 2; run++)
        ASSERT_OK(d0_launch(kernel, D0_ARGS(d0_in("x", y), d0_out("y", z))));
    ck_assert_int_eq(bytes_moved(runtime), before);
    free_layout(&rows);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_small_job_has_no_races)
{
    d0_runtime *runtime = open_repeated(2);
    job work = make_job(runtime, D0_TEAM_ROW, EMPTY_ENDS);
    finish_job(&work, 1);
    close_runtime(runtime);
}
END_TEST

void add_ragged_tests(Suite *suite)
{
    TCase *small = add_core_case(suite, "ragged-small", SMALL);
    tcase_add_loop_test(small, a_batch_is_cut_between_its_rows, 1, MAX_DEVICES + 1);
    TCase *in_parts = add_core_case(suite, "ragged-in-parts", SMALL_IN_PARTS);
    tcase_add_test(in_parts, a_small_job_has_no_races);

    TCase *launches = add_core_case(suite, "ragged", NULL);
    tcase_add_loop_test(launches, any_lengths_give_the_same_bits_on_any_devices, 0,
                        2 * MAX_DEVICES);
    tcase_add_test(launches, the_gpu_shape_gives_the_same_bits);
    tcase_add_test(launches, shards_are_balanced_by_entries_and_outputs_follow);
    tcase_add_loop_test(launches, views_of_rows_leave_the_other_rows_alone, 0, 2);
    tcase_add_loop_test(launches, a_row_that_lies_across_devices_is_put_together, 1,
                        MAX_DEVICES + 1);
    tcase_add_loop_test(launches, an_input_that_overlaps_an_output_is_read_first, 1, 4);
    tcase_add_loop_test(launches, a_launch_can_wait_on_a_flag_and_choose_one_row, 0, 5);
    tcase_add_loop_test(launches, a_loop_replays_ragged_launches, 0, 4);
    tcase_add_loop_test(launches, shards_beyond_the_memory_limit_are_streamed, 0, 6);
    tcase_add_loop_test(launches, values_can_be_borrowed_or_lie_behind_a_backing, 0, 2);
    tcase_add_test(launches, a_row_beyond_the_memory_limit_is_refused);
    tcase_add_test(launches, ranks_share_out_the_rows);

    TCase *simulated = add_core_case(suite, "ragged-simulated", LAYER_ONLY);
    tcase_add_loop_test(simulated, a_shard_takes_several_buffers, 0, 2);
    tcase_add_test(simulated, entries_and_rows_take_turns_without_moving);

    add_ragged_array_tests(suite);
    add_ragged_misuse_tests(suite);
}
