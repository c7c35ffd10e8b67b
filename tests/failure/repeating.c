/* After a loss, the survivors take over what can be read again, and nothing else. */
#include "failure.h"

#include <stdlib.h>
#include <string.h>

enum { BORROWED, SOURCED, STREAMED, KINDS_OF_BACKING };

static d0_status give_rows(void *values, int64_t first_row, int64_t rows, void *data)
{
    memcpy(data, (const int32_t *)values + first_row * COLUMNS,
           (size_t)rows * sizeof(int32_t[COLUMNS]));
    return D0_OK;
}

static d0_status take_rows(void *values, int64_t first_row, int64_t rows, const void *data)
{
    memcpy((int32_t *)values + first_row * COLUMNS, data, (size_t)rows * sizeof(int32_t[COLUMNS]));
    return D0_OK;
}

static d0_array *backed_by(int32_t *values, int kind, d0_runtime *runtime, int64_t rows,
                           d0_placement placement)
{
    d0_backing backing = D0_INIT(d0_backing);
    backing.source = give_rows;
    backing.sink = take_rows;
    backing.context = values;
    backing.flags = kind == STREAMED && placement == D0_SPLIT ? D0_STREAM_ONLY : 0;
    const d0_shape shape = D0_SHAPE(rows, COLUMNS);
    d0_array *array;
    ASSERT_OK(kind == BORROWED
                  ? d0_array_borrow(&array, runtime, D0_I32, shape, placement, values,
                                    D0_READ_WRITE, NULL, NULL)
                  : d0_array_from_backing(&array, runtime, D0_I32, shape, placement, &backing));
    return array;
}

static d0_status add_row(d0_array **y, struct job job, d0_array *x, d0_array *row)
{
    const d0_status status =
        d0_map(y, job.add, D0_ARGS(d0_in("x", x), d0_shared("k", row), d0_result_type(D0_I32)));
    return status ? status : d0_array_wait(*y, D0_FOREVER);
}

START_TEST(the_survivors_share_a_repeated_launch)
{
    const int victim = _i % 2;
    const int kind = _i / 2;
    struct job job = open_job("0,1,2");
    int32_t *values = ramp_values(ELEMENTS, 0);
    d0_array *x = backed_by(values, kind, job.runtime, ROWS, D0_SPLIT);
    d0_array *row = backed_by(values, kind, job.runtime, 1, D0_SHARED);
    d0_array *y;
    ASSERT_OK(add_row(&y, job, x, row));
    gpu->fail_command(victim, 1, CL_OUT_OF_RESOURCES);
    ASSERT_FAILS(add_row(&y, job, x, row), D0_ERR_DEVICE_LOST, victim ? "device 1" : "device 0");
    ASSERT_LOST(d0_runtime_wait(job.runtime, D0_FOREVER));
    const int64_t orphans = victim ? 22 : 21;

    start_counting(job);
    ASSERT_OK(add_row(&y, job, x, row));
    if (kind != STREAMED)
        ck_assert_int_eq(TOTAL(bytes_to_device), orphans * (int64_t)sizeof(int32_t[COLUMNS]));
    ck_assert_int_eq(rows_held(y, victim), 0);
    ck_assert_int_le(llabs(rows_held(y, 2) - ROWS / 2), 1);
    ck_assert_int_eq(COUNTER(victim, commands), 0);
    int32_t expected[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++)
        expected[i] = i + i % COLUMNS;
    ASSERT_HOLDS(y, expected);
    close_runtime(job.runtime);
    free(values);
}
END_TEST

/* The values are of such unlike sizes that another order of the sum would show. */
START_TEST(a_sum_has_the_same_bits_after_each_loss)
{
    struct job job = open_job("0,1,2");
    static float values[ELEMENTS];
    uint64_t seed = 1;
    for (int i = 0; i < ELEMENTS; i++)
        values[i] =
            (float)(random_below(&seed, 2001) - 1000) / (float)(1 + random_below(&seed, 99));
    d0_array *x;
    ASSERT_OK(d0_array_borrow(&x, job.runtime, D0_F32, D0_SHAPE(ROWS, COLUMNS), D0_SPLIT, values,
                              D0_READ, NULL, NULL));
    float *before = read_array(reduce(job, x, D0_AXIS_ALL));
    for (int victim = 0; victim < 2; victim++) {
        lose_device(job, victim);
        ASSERT_HOLDS(reduce(job, x, D0_AXIS_ALL), before);
    }
    free(before);
    close_runtime(job.runtime);
}
END_TEST

START_TEST(overwritten_rows_are_shared_out_by_weight)
{
    struct job job = open_job("0=4,1=3,2=1");
    lose_device(job, 0);
    int32_t *values = ramp_values(ELEMENTS, 0);
    ASSERT_LOST(d0_array_wait(job.x, D0_FOREVER));
    ASSERT_LOST(d0_array_wait(add(job, job.x, 1, NULL), D0_FOREVER));
    ASSERT_LOST(d0_runtime_wait(job.runtime, D0_FOREVER));
    ASSERT_OK(d0_array_write(job.x, values, d0_array_bytes(job.x)));
    ck_assert_int_eq(rows_held(job.x, 1), ROWS / 4 * 3);
    ck_assert_int_eq(rows_held(job.x, 2), ROWS / 4);
    assert_ramp(add(job, job.x, 1, NULL), 1);
    close_runtime(job.runtime);
    free(values);
}
END_TEST

static d0_status add_in_place(struct job job, d0_array *x)
{
    const d0_status status =
        d0_launch(job.add, D0_ARGS(d0_in("x", x), d0_i32("k", 1), d0_out("d0_result", x)));
    const d0_status outcome = d0_runtime_wait(job.runtime, D0_FOREVER);
    return status ? status : outcome;
}

/* Whichever command fails, a row that can still be read has had every update. */
START_TEST(an_update_in_place_that_failed_part_way_never_passes_for_clean)
{
    int spoilt_runs = 0;
    for (int nth = 1;; nth++) {
        d0_options options = options_for("0,1");
        options.memory_limit = _i == STREAMED ? 8 << 10 : 0;
        struct job job = open_job_with(options);
        int32_t *values = ramp_values(ELEMENTS, 0);
        d0_array *x = backed_by(values, _i, job.runtime, ROWS, D0_SPLIT);
        start_counting(job);
        gpu->fail_command(1, nth, CL_OUT_OF_RESOURCES);
        const d0_status status = add_in_place(job, x);
        gpu->fail_command(1, 0, 0);
        if (status != D0_OK) {
            ASSERT_LOST(add_in_place(job, x));
            int unreadable = 0;
            for (int row = 0; row < ROWS; row++) {
                int32_t found[COLUMNS];
                const bool is_readable =
                    d0_array_read_rows(x, row, 1, found, sizeof found) == D0_OK;
                ck_assert(is_readable ? found[0] == row * COLUMNS + 2 : row >= ROWS / 2);
                unreadable += !is_readable;
            }
            ck_assert_int_gt(unreadable, 0);
            ASSERT_LOST(_i == BORROWED ? d0_array_acquire(x, D0_READ) : d0_array_flush(x));
            spoilt_runs++;
        }
        /* Closing cannot give a spoilt borrow its final values, and says so. */
        ck_assert_int_eq(d0_runtime_close(&job.runtime), _i == BORROWED ? status : D0_OK);
        free(values);
        if (status == D0_OK)
            break;
    }
    ck_assert_int_ge(spoilt_runs, _i == STREAMED ? 6 : 2);
}
END_TEST

void add_repeating_tests(TCase *test_case)
{
    tcase_add_loop_test(test_case, the_survivors_share_a_repeated_launch, 0, 2 * KINDS_OF_BACKING);
    tcase_add_test(test_case, a_sum_has_the_same_bits_after_each_loss);
    tcase_add_test(test_case, overwritten_rows_are_shared_out_by_weight);
    tcase_add_loop_test(test_case, an_update_in_place_that_failed_part_way_never_passes_for_clean,
                        0, KINDS_OF_BACKING);
}
