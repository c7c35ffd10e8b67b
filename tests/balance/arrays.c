/* Relief of every kind of array, within memory, and when a device fails. */
#include "rig.h"

#include <dim0/extend.h>
#include <stdlib.h>
#include <string.h>

static void move_rows_to_the_first(rig *self)
{
    slow_down(self, SECOND);
    REPEAT_UNTIL(self, share_of(self, 0) > 0.6, stir(self));
    stir(self);
}

START_TEST(views_reads_and_writes_find_rows_that_have_moved)
{
    rig *self = open_rig(rig_options("0,1"));
    uint64_t seed = 1;
    move_rows_to_the_first(self);
    ASSERT_OK(d0_runtime_set_weights(self->runtime, (const double[]){1, 1}, 2));
    gpu->set_speed(STRICT_GPU_ALL, 0);
    for (int trial = 0; trial < 60; trial++) {
        static uint32_t before[ELEMENTS];
        const int64_t first = random_below(&seed, ROWS);
        const int64_t rows = 1 + random_below(&seed, ROWS - first);
        const size_t bytes = (size_t)rows * sizeof(uint32_t[COLUMNS]);
        uint32_t *chosen = self->host + first * COLUMNS;
        d0_array *view;
        ASSERT_OK(d0_array_view_rows(&view, self->x, first, rows));
        memcpy(before, self->host, sizeof before);
        if (trial % 3 == 0) {
            ASSERT_OK(d0_launch(self->stir, D0_ARGS(d0_inout("x", view))));
            stir_on_host(self);
            memcpy(before + first * COLUMNS, chosen, bytes);
            memcpy(self->host, before, sizeof before);
        } else if (trial % 3 == 1) {
            memcpy(chosen, before, bytes);
            ASSERT_OK(d0_array_write(view, chosen, bytes));
        }
        ASSERT_HOLDS(view, chosen);
        d0_array_free(&view);
        stir(self);
    }
    ASSERT_HOLDS(self->x, self->host);
    close_rig(self);
}
END_TEST

START_TEST(borrowed_memory_ends_with_the_helpers_values)
{
    static uint32_t lent[ELEMENTS];
    gpu->set_traits(STRICT_GPU_ALL, (strict_gpu_traits){.cpu = _i == 1});
    d0_options options = rig_options("0,1");
    options.balance = D0_BALANCE_ALWAYS; /* on one core, two CPU devices would share it */
    rig *self = open_bare_rig(options);
    memcpy(lent, self->host, sizeof lent);
    ASSERT_OK(d0_array_borrow(&self->x, self->runtime, D0_U32, D0_SHAPE(ROWS, COLUMNS), D0_SPLIT,
                              lent, D0_READ_WRITE, NULL, NULL));
    move_rows_to_the_first(self);
    ASSERT_OK(d0_array_acquire(self->x, D0_READ_WRITE));
    ck_assert_mem_eq(lent, self->host, sizeof lent);
    lent[ELEMENTS - 1] = self->host[ELEMENTS - 1] = 7;
    ASSERT_OK(d0_array_release(self->x));
    stir(self);
    d0_array_free(&self->x);
    ck_assert_mem_eq(lent, self->host, sizeof lent);
    close_rig(self);
}
END_TEST

static d0_status do_nothing(void *context, const d0_piece *piece)
{
    (void)context;
    (void)piece;
    return D0_OK;
}

START_TEST(rows_of_an_overlapping_borrow_go_home_from_the_helper)
{
    static uint32_t lent[ELEMENTS];
    rig *self = open_bare_rig(rig_options("0,1"));
    d0_array *first;
    memcpy(lent, self->host, sizeof lent);
    for (int i = 0; i < 2; i++)
        ASSERT_OK(d0_array_borrow(i ? &self->x : &first, self->runtime, D0_U32,
                                  D0_SHAPE(ROWS, COLUMNS), D0_SPLIT, lent, D0_READ_WRITE, NULL,
                                  NULL));
    move_rows_to_the_first(self);
    ASSERT_OK(d0_array_acquire(self->x, D0_READ));
    ASSERT_OK(d0_array_release(self->x));
    ASSERT_OK(d0_array_acquire(first, D0_WRITE));
    memset(lent, 7, sizeof lent);
    ASSERT_OK(d0_array_release(first));
    ASSERT_OK(
        d0_launch_function(self->runtime, do_nothing, NULL, NULL, D0_ARGS(d0_in("x", self->x))));
    ASSERT_HOLDS(self->x, self->host);
    close_rig(self);
}
END_TEST

static void subtract(d0_kernel *kernel, d0_args args, const rig *self)
{
    gpu->reset_counters();
    ASSERT_OK(d0_launch(kernel, args));
    ASSERT_OK(d0_runtime_wait(self->runtime, D0_FOREVER));
}

/* Neighbouring rows of one array, or its rows beside the whole of it. */
START_TEST(an_array_that_is_read_twice_is_relieved_too)
{
    static uint32_t expected[ELEMENTS];
    rig *self = open_rig(rig_options("0,1"));
    d0_array *a, *b;
    d0_array *y = split_array(self->runtime, D0_U32, D0_SHAPE(ROWS - 1, COLUMNS), NULL);
    ASSERT_OK(d0_array_view_rows(&a, self->x, 0, ROWS - 1));
    ASSERT_OK(d0_array_view_rows(&b, self->x, 1, ROWS - 1));
    d0_kernel *kernel = make_kernel(self->runtime, D0_ELEMENT, _i ? "y = b[5] - a;" : "y = b - a;");
    const d0_arg args[] = {d0_in("a", a), _i ? d0_table("b", b) : d0_in("b", b), d0_out("y", y)};
    slow_down(self, SECOND);
    REPEAT_UNTIL(self, share_of(self, 0) > 0.6, subtract(kernel, d0_args_of(args, 3), self));
    ASSERT_OK(d0_runtime_set_weights(self->runtime, (const double[]){1, 1}, 2));
    for (int i = 0; i < 3; i++)
        subtract(kernel, d0_args_of(args, 3), self);
    ck_assert_int_eq(TOTAL(bytes_to_device) + TOTAL(buffers_created), 0);

    for (int i = 0; i < ELEMENTS - COLUMNS; i++)
        expected[i] = self->host[COLUMNS + (_i ? 5 : i)] - self->host[i];
    ASSERT_HOLDS(y, expected);
    ck_assert_int_gt(COUNTER(0, bytes_from_device), ARRAY_BYTES / 20 * 11);
    close_rig(self);
}
END_TEST

START_TEST(small_writes_do_not_cut_a_relief_into_pieces)
{
    rig *self = open_rig(rig_options("0,1"));
    move_rows_to_the_first(self);
    ASSERT_OK(d0_runtime_set_weights(self->runtime, (const double[]){1, 1}, 2));
    for (int row = ROWS - 2; row > ROWS - 12; row -= 3) {
        ASSERT_OK(d0_array_write_rows(self->x, row, 1, self->host + row * COLUMNS,
                                      sizeof(uint32_t[COLUMNS])));
        gpu->reset_counters();
        stir(self);
        ck_assert_int_eq(TOTAL(buffers_created), 0);
    }
    ASSERT_HOLDS(self->x, self->host);
    close_rig(self);
}
END_TEST

START_TEST(ragged_rows_move_whole_and_by_their_entries)
{
    enum { LONG_ROWS = 200, SHORT_ROWS = 3 * LONG_ROWS, SHORT = ELEMENTS / 2 / SHORT_ROWS };
    int64_t lengths[LONG_ROWS + SHORT_ROWS + 2] = {0};
    for (int i = 0; i < LONG_ROWS + SHORT_ROWS; i++)
        lengths[i] = i < LONG_ROWS ? 3 * SHORT : SHORT;
    rig *self = open_bare_rig(rig_options("0,1"));
    ASSERT_OK(d0_ragged_from_lengths(&self->x, self->runtime, D0_U32,
                                     D0_SHAPE(COUNT_OF(lengths), D0_RAGGED), lengths, self->host,
                                     ARRAY_BYTES));
    self->stir = make_kernel(self->runtime, D0_SERIAL_ROW,
                             "for (long k = 0; k < d0_size(x); k++)\n"
                             "    x[k] = x[k] * 69069u + 1;");
    move_rows_to_the_first(self);
    ASSERT_HOLDS(self->x, self->host);
    close_rig(self);
}
END_TEST

static d0_status load_rows(void *values, int64_t first_row, int64_t rows, void *data)
{
    memcpy(data, (uint32_t *)values + first_row * COLUMNS,
           (size_t)rows * sizeof(uint32_t[COLUMNS]));
    return D0_OK;
}

static d0_status store_rows(void *values, int64_t first_row, int64_t rows, const void *data)
{
    memcpy((uint32_t *)values + first_row * COLUMNS, data,
           (size_t)rows * sizeof(uint32_t[COLUMNS]));
    return D0_OK;
}

/* Devices take turns at a source, so a fast one gets only a window or two ahead. That shows in
 * their times only if the windows are few. */
START_TEST(streamed_rows_are_streamed_on_the_helper)
{
    static uint32_t stored[ELEMENTS];
    d0_options options = rig_options("0,1");
    options.memory_limit = 4 * ARRAY_BYTES;
    rig *self = open_bare_rig(options);
    d0_backing backing = {sizeof backing, load_rows, store_rows, NULL, stored, 0, D0_STREAM_ONLY};
    memcpy(stored, self->host, sizeof stored);
    ASSERT_OK(d0_array_from_backing(&self->x, self->runtime, D0_U32, D0_SHAPE(ROWS, COLUMNS),
                                    D0_SPLIT, &backing));
    move_rows_to_the_first(self);
    gpu->reset_counters();
    stir(self);
    ck_assert_int_eq(TOTAL(bytes_to_device), ARRAY_BYTES);
    ck_assert_int_eq(COUNTER(0, bytes_to_device), (int64_t)(share_of(self, 0) * ARRAY_BYTES + 0.5));
    ck_assert_mem_eq(stored, self->host, sizeof stored);

    /* A launch whose scratch the helper cannot get runs without relief. */
    d0_array *sum;
    gpu->fail_call(0, "clCreateBuffer", 1, CL_MEM_OBJECT_ALLOCATION_FAILURE);
    ASSERT_OK(sum_x(&sum, self));
    ck_assert_int_eq(TOTAL(faults), 1);
    ck_assert_double_eq(share_of(self, 0), 0.5);
    assert_sum(self, sum);
    close_rig(self);
}
END_TEST

/* Arrays may take three quarters of a device, which here is 0.6 of x. */
START_TEST(relief_stays_within_memory_and_gives_way)
{
    enum { MEMORY = ARRAY_BYTES / 5 * 4 };
    gpu->set_traits(0, (strict_gpu_traits){.memory = MEMORY, .max_buffer = MEMORY / 16});
    rig *self = open_rig(rig_options("0,1"));
    slow_down(self, SECOND);
    REPEAT_UNTIL(self, share_of(self, 0) > 0.58, stir(self));
    ck_assert_double_le(share_of(self, 0), 0.601);

    /* This fits only in place of the relief, and must not push out x's own rows. */
    gpu->reset_counters();
    d0_array *other = split_array(self->runtime, D0_U32, D0_SHAPE(ROWS / 5, COLUMNS), self->host);
    ASSERT_HOLDS(other, self->host);
    ck_assert_int_gt(COUNTER(1, bytes_to_device), ARRAY_BYTES / 10); /* the relief has come home */
    stir(self);
    ck_assert_double_eq(share_of(self, 0), 0.5);
    ck_assert_int_le(COUNTER(0, peak_bytes), MEMORY);
    gpu->reset_counters();
    stir(self);
    ck_assert_int_eq(TOTAL(bytes_to_device), 0);
    ASSERT_HOLDS(self->x, self->host);
    close_rig(self);
}
END_TEST

START_TEST(memory_that_the_driver_refuses_late_fails_no_launch)
{
    rig *self = open_rig(rig_options("0,1"));
    slow_down(self, SECOND);
    gpu->fail_call(0, "clEnqueueFillBuffer", 1, CL_MEM_OBJECT_ALLOCATION_FAILURE);
    REPEAT_UNTIL(self, TOTAL(faults) == 1, stir(self));
    ck_assert_double_eq(share_of(self, 0), 0.5);
    ASSERT_HOLDS(self->x, self->host);
    REPEAT_UNTIL(self, share_of(self, 0) > 0.55, stir(self));
    ASSERT_HOLDS(self->x, self->host);
    close_rig(self);
}
END_TEST

/* The slow device still has those rows' place, and their stale values. */
START_TEST(rows_that_a_lost_helper_wrote_are_not_taken_from_their_home)
{
    rig *self = open_rig(rig_options("0,1"));
    uint32_t row[COLUMNS];
    d0_array *last;
    move_rows_to_the_first(self);
    ASSERT_OK(d0_runtime_set_weights(self->runtime, (const double[]){1, 1}, 2));
    stir(self);
    gpu->fail_command(0, 1, CL_OUT_OF_RESOURCES);
    ASSERT_FAILS(d0_array_read_rows(self->x, 0, 1, row, sizeof row), D0_ERR_DEVICE_LOST,
                 "device 0");
    ASSERT_OK(d0_array_read_rows(self->x, ROWS / 2, 1, row, sizeof row));
    ck_assert_mem_eq(row, self->host + ELEMENTS / 2, sizeof row);
    ASSERT_OK(d0_array_view_rows(&last, self->x, ROWS - 1, 1));
    ASSERT_FAILS(d0_array_read(last, row, sizeof row), D0_ERR_DEVICE_LOST, "device 0");
    ASSERT_OK(d0_launch(self->stir, D0_ARGS(d0_inout("x", last))));
    ASSERT_FAILS(d0_array_read(last, row, sizeof row), D0_ERR_DEVICE_LOST, "device 0");
    ck_assert_double_eq(share_of(self, 0), 0);

    ASSERT_OK(d0_array_write(self->x, self->host, ARRAY_BYTES));
    ASSERT_OK(d0_launch(self->stir, D0_ARGS(d0_inout("x", self->x))));
    stir_on_host(self);
    ASSERT_HOLDS(self->x, self->host);
    d0_runtime_close(&self->runtime);
    free(self);
}
END_TEST

/* The helper inherits rows that it has in relief. */
START_TEST(balancing_goes_on_after_a_relieved_device_is_lost)
{
    rig *self = open_rig(rig_options("0,1,2"));
    uint32_t row[COLUMNS];
    slow_down(self, SECOND);
    REPEAT_UNTIL(self, share_of(self, 1) < 0.1, stir(self));
    gpu->fail_command(1, 1, CL_OUT_OF_RESOURCES);
    ASSERT_FAILS(d0_array_read_rows(self->x, ROWS / 3, 1, row, sizeof row), D0_ERR_DEVICE_LOST,
                 "device 1");
    ck_assert_int_eq(d0_runtime_wait(self->runtime, D0_FOREVER), D0_ERR_DEVICE_LOST);
    ASSERT_OK(d0_array_write(self->x, self->host, ARRAY_BYTES));
    slow_down(self, THIRD);
    REPEAT_UNTIL(self, share_of(self, 0) > 0.6, stir(self));
    ASSERT_HOLDS(self->x, self->host);
    close_rig(self);
}
END_TEST

void add_array_tests(TCase *test_case)
{
    tcase_add_test(test_case, views_reads_and_writes_find_rows_that_have_moved);
    tcase_add_loop_test(test_case, borrowed_memory_ends_with_the_helpers_values, 0, 2);
    tcase_add_test(test_case, rows_of_an_overlapping_borrow_go_home_from_the_helper);
    tcase_add_loop_test(test_case, an_array_that_is_read_twice_is_relieved_too, 0, 2);
    tcase_add_test(test_case, small_writes_do_not_cut_a_relief_into_pieces);
    tcase_add_test(test_case, ragged_rows_move_whole_and_by_their_entries);
    tcase_add_test(test_case, streamed_rows_are_streamed_on_the_helper);
    tcase_add_test(test_case, relief_stays_within_memory_and_gives_way);
    tcase_add_test(test_case, memory_that_the_driver_refuses_late_fails_no_launch);
    tcase_add_test(test_case, balancing_goes_on_after_a_relieved_device_is_lost);
    tcase_add_test(test_case, rows_that_a_lost_helper_wrote_are_not_taken_from_their_home);
}
