/* Making ragged arrays, their padded form, and the calls that take any array. */
#include "ragged.h"

#include "world.h"

#include <stdlib.h>
#include <string.h>

enum { WIDTH = 3, FILL = -7 };

static void assert_values_count_from(d0_array *array, int32_t first)
{
    d0_array *values;
    ASSERT_OK(d0_ragged_values(&values, array));
    ck_assert(!d0_array_is_ragged(values));
    ck_assert_int_eq(d0_array_shape(values).dims[0], d0_ragged_entries(array));
    assert_counts_from(values, first);
    d0_array_free(&values);
}

START_TEST(lengths_offsets_and_pointers_make_the_same_array)
{
    enum { SKIPPED = 2, SPARE = 3 };
    d0_runtime *runtime = open_repeated(3);
    layout rows = layout_of((spread)_i, 4);
    const d0_shape shape = D0_SHAPE(rows.rows, D0_RAGGED, WIDTH);
    const int64_t given = SKIPPED + rows.entries + SPARE;
    int32_t *values = count_from(-SKIPPED * WIDTH, given * WIDTH);
    int64_t *offsets = allocate(rows.rows + 1, sizeof *offsets);
    const void **pointers = allocate(rows.rows, sizeof *pointers);
    for (int64_t row = 0; row <= rows.rows; row++)
        offsets[row] = SKIPPED + rows.offsets[row];
    for (int64_t row = 0; row < rows.rows; row++)
        pointers[row] = rows.lengths[row] ? values + offsets[row] * WIDTH : NULL;
    d0_array *made[4] = {counting_ragged(runtime, &rows, D0_SHAPE(WIDTH), 0)};
    ASSERT_OK(d0_ragged_from_offsets(&made[1], runtime, D0_I32, shape, offsets, values,
                                     (size_t)given * WIDTH * sizeof *values));
    ASSERT_OK(d0_ragged_from_pointers(&made[2], runtime, D0_I32, shape, rows.lengths, pointers));
    ASSERT_OK(d0_ragged_view(&made[3], split_array(runtime, D0_I32, D0_SHAPE(given, WIDTH), values),
                             rows.rows, offsets));
    for (int i = 0; i < COUNT_OF(made); i++) {
        assert_lengths(made[i], &rows);
        assert_values_count_from(made[i], 0);
        ck_assert_int_eq(d0_array_shape(made[i]).rank, 3);
        ck_assert_int_eq(d0_array_shape(made[i]).dims[2], WIDTH);
        ck_assert_int_eq(d0_array_placement(made[i]), D0_SPLIT);
        ck_assert_int_eq(rows_held(made[i], 0) + rows_held(made[i], 1) + rows_held(made[i], 2),
                         rows.rows);
    }
    d0_array *zeros;
    ASSERT_OK(d0_ragged_create(&zeros, runtime, D0_I32, shape, rows.lengths));
    memset(values, 0, (size_t)given * WIDTH * sizeof *values);
    assert_lengths(zeros, &rows);
    ASSERT_HOLDS(zeros, values);
    close_runtime(runtime);
    free_layout(&rows);
    free(values);
    free(offsets);
    free(pointers);
}
END_TEST

START_TEST(rows_are_read_written_and_viewed)
{
    d0_runtime *runtime = open_repeated(_i);
    layout rows = layout_from(5, (const int64_t[]){3, 0, 1, 2, 2});
    layout middle = layout_from(3, rows.lengths + 1);
    d0_array *x = counting_ragged(runtime, &rows, D0_SCALAR, 1);
    d0_array *view, *inner, *pairs, *like;
    int32_t read[3];
    ASSERT_OK(d0_array_read_rows(x, 1, 3, read, sizeof read));
    ck_assert_mem_eq(read, ((int32_t[]){4, 5, 6}), sizeof read);
    ASSERT_OK(d0_array_view_rows(&view, x, 1, 3));
    assert_lengths(view, &middle);
    ASSERT_OK(d0_array_write_rows(view, 0, 2, (int32_t[]){40}, sizeof(int32_t)));
    ASSERT_OK(d0_array_view_rows(&inner, view, 2, 1));
    ASSERT_OK(d0_array_fill(inner, &(int32_t){FILL}));
    ASSERT_VALUES(x, int32_t, 1, 2, 3, 40, FILL, FILL, 7, 8);
    ASSERT_OK(d0_array_reshape(&pairs, view, D0_SHAPE(3, D0_RAGGED, 1, 1)));
    ASSERT_OK(d0_ragged_create_like(&like, pairs, D0_I32, d0_array_shape(pairs)));
    d0_array_free(&x);
    d0_array_free(&view);
    ASSERT_OK(d0_array_copy(like, pairs));
    assert_lengths(like, &middle);
    ck_assert_int_eq(d0_array_shape(like).rank, 4);
    ASSERT_VALUES(like, int32_t, 40, FILL, FILL);
    close_runtime(runtime);
    free_layout(&rows);
    free_layout(&middle);
}
END_TEST

START_TEST(element_kernels_work_on_the_values)
{
    d0_runtime *runtime = open_repeated(3);
    layout rows = layout_of(MIXED, 5);
    d0_array *x = counting_ragged(runtime, &rows, D0_SCALAR, 0);
    d0_array *values, *cast, *noise;
    ASSERT_OK(d0_ragged_values(&values, x));
    ASSERT_OK(try_add(values, values, 1, NULL));
    assert_values_count_from(x, 1);
    ASSERT_VALUES(reduce_array(values, D0_SUM, D0_AXIS_ALL), int64_t,
                  rows.entries * (rows.entries + 1) / 2);

    float *expected = allocate(rows.entries, sizeof *expected);
    for (int64_t i = 0; i < rows.entries; i++)
        expected[i] = (float)(i + 1);
    ASSERT_OK(d0_array_cast(&cast, x, D0_F32));
    assert_lengths(cast, &rows);
    ASSERT_HOLDS(cast, expected);

    for (int64_t i = 0; i < rows.entries; i++)
        expected[i] = block_uniform(stream_block(stream_key(8, 2, 0), i, 0, 0));
    ASSERT_OK(d0_ragged_create_like(&noise, x, D0_F32, d0_array_shape(x)));
    ASSERT_OK(d0_array_random(noise, D0_UNIFORM, 8, 2));
    ASSERT_HOLDS(noise, expected);
    close_runtime(runtime);
    free_layout(&rows);
    free(expected);
}
END_TEST

START_TEST(placing_follows_new_weights_and_like_follows_its_model)
{
    d0_runtime *runtime = open_repeated(2);
    layout rows = layout_from(5, (const int64_t[]){4, 1, 1, 1, 1});
    d0_array *x = counting_ragged(runtime, &rows, D0_SCALAR, 0);
    d0_array *placed, *like;
    ck_assert_int_eq(rows_held(x, 0), 1);
    ASSERT_OK(d0_runtime_set_weights(runtime, (const double[]){3, 1}, 2));
    ASSERT_OK(d0_array_place(&placed, x, D0_SPLIT));
    ASSERT_OK(d0_ragged_create_like(&like, x, D0_I32, d0_array_shape(x)));
    ck_assert_int_eq(rows_held(placed, 0), 3);
    ck_assert_int_eq(rows_held(like, 0), 1);
    assert_lengths(placed, &rows);
    assert_values_count_from(placed, 0);
    close_runtime(runtime);
    free_layout(&rows);
}
END_TEST

START_TEST(a_loop_records_fills_copies_and_padding)
{
    d0_runtime *runtime = open_repeated(2);
    layout rows = layout_from(3, (const int64_t[]){2, 0, 1});
    d0_array *x = counting_ragged(runtime, &rows, D0_SCALAR, 1);
    d0_array *y = counting_ragged(runtime, &rows, D0_SCALAR, 10);
    d0_array *placed, *padded;
    d0_loop *loop;
    ASSERT_OK(d0_loop_begin(&loop, runtime));
    ASSERT_OK(d0_array_place(&placed, y, D0_SPLIT));
    ASSERT_OK(d0_ragged_to_padded(&padded, NULL, x, 2, NULL));
    ASSERT_OK(d0_ragged_copy_padded(y, padded));
    ASSERT_OK(d0_array_fill(x, &(int32_t){FILL}));
    ASSERT_OK(d0_loop_end(loop));
    ASSERT_VALUES(y, int32_t, 10, 11, 12);
    ASSERT_OK(d0_loop_run(loop, 2, NULL, NULL));
    assert_lengths(placed, &rows);
    ASSERT_VALUES(placed, int32_t, 1, 2, 3);
    ASSERT_VALUES(y, int32_t, FILL, FILL, FILL);
    close_runtime(runtime);
    free_layout(&rows);
}
END_TEST

static void check_take(d0_runtime *runtime, spread kind)
{
    layout rows = layout_of(kind, 6);
    const int64_t count = rows.rows > 1 ? rows.rows + 2 : 0;
    int64_t *indices = allocate(count, sizeof *indices);
    int64_t *lengths = allocate(count, sizeof *lengths);
    uint64_t state = 7;
    /* From a view without the first row, and some by negative indices. */
    for (int64_t i = 0; i < count; i++) {
        indices[i] = random_below(&state, rows.rows - 1);
        lengths[i] = rows.lengths[1 + indices[i]];
    }
    layout chosen = layout_from(count, lengths);
    int32_t *expected = allocate(chosen.entries * WIDTH, sizeof *expected);
    for (int64_t i = 0; i < count; i++) {
        for (int64_t j = 0; j < lengths[i] * WIDTH; j++)
            expected[chosen.offsets[i] * WIDTH + j] =
                (int32_t)(rows.offsets[1 + indices[i]] * WIDTH + j);
        indices[i] -= i % 2 ? rows.rows - 1 : 0;
    }
    d0_array *x = counting_ragged(runtime, &rows, D0_SHAPE(WIDTH), 0);
    d0_array *rest, *taken;
    ASSERT_OK(d0_array_view_rows(&rest, x, rows.rows > 0, rows.rows - (rows.rows > 0)));
    ASSERT_OK(d0_array_take(&taken, rest, indices, count));
    assert_lengths(taken, &chosen);
    ASSERT_HOLDS(taken, expected);
    free_layout(&rows);
    free_layout(&chosen);
    free(indices);
    free(lengths);
    free(expected);
}

static void check_padding(d0_runtime *runtime, spread kind)
{
    layout rows = layout_of(kind, 8);
    d0_array *x = counting_ragged(runtime, &rows, D0_SHAPE(WIDTH), 0);
    const int64_t width = d0_ragged_longest(x) + (int64_t)kind % 2 * (kind != ALL_EMPTY);
    int32_t *expected = allocate(rows.rows * width * WIDTH, sizeof *expected);
    bool *flags = allocate(rows.rows * width, sizeof *flags);
    for (int64_t row = 0; row < rows.rows; row++)
        for (int64_t j = 0; j < width * WIDTH; j++) {
            const bool is_entry = flags[row * width + j / WIDTH] = j / WIDTH < rows.lengths[row];
            expected[row * width * WIDTH + j] =
                is_entry ? (int32_t)(rows.offsets[row] * WIDTH + j) : FILL;
        }
    d0_array *padded, *mask, *back, *like;
    ASSERT_OK(d0_ragged_to_padded(&padded, &mask, x, width, &(int32_t){FILL}));
    ck_assert_int_eq(shape_elements(d0_array_shape(padded)), rows.rows * width * WIDTH);
    ck_assert_int_eq(d0_array_shape(mask).rank, 2);
    ck_assert_int_eq(d0_array_shape(mask).dims[1], width);
    ASSERT_HOLDS(padded, expected);
    ASSERT_HOLDS(mask, flags);
    ASSERT_OK(d0_ragged_from_padded(&back, padded, mask));
    assert_lengths(back, &rows);
    assert_values_count_from(back, 0);
    ASSERT_OK(d0_ragged_create_like(&like, x, D0_I32, d0_array_shape(x)));
    ASSERT_OK(d0_ragged_copy_padded(like, padded));
    assert_values_count_from(like, 0);
    free_layout(&rows);
    free(expected);
    free(flags);
}

static void take_and_pad(d0_runtime *runtime)
{
    for (spread kind = 0; kind < SPREAD_COUNT; kind++) {
        check_take(runtime, kind);
        check_padding(runtime, kind);
    }
}

START_TEST(rows_are_taken_and_padded)
{
    d0_runtime *runtime = open_limited(1 + _i, _i == 1 ? 1 << 20 : 0);
    take_and_pad(runtime);
    close_runtime(runtime);
}
END_TEST

static void take_and_pad_as_rank(member *self)
{
    take_and_pad(self->runtime);
}

START_TEST(ranks_take_and_pad)
{
    run_ranks((const char *const[]){"0", "0,0", NULL}, take_and_pad_as_rank, NULL);
}
END_TEST

START_TEST(a_mask_may_have_gaps_and_padding_needs_neither_mask_nor_fill)
{
    static const bool flags[3][3] = {{0, 1, 1}, {0, 0, 0}, {1, 0, 1}};
    d0_runtime *runtime = open_repeated(2);
    layout rows = layout_from(3, (const int64_t[]){2, 0, 2});
    d0_array *x, *padded;
    ASSERT_OK(d0_ragged_from_padded(&x, counting_array(runtime, D0_SHAPE(3, 3), 1),
                                    split_array(runtime, D0_BOOL, D0_SHAPE(3, 3), flags)));
    assert_lengths(x, &rows);
    ASSERT_VALUES(x, int32_t, 2, 3, 7, 9);
    ASSERT_OK(d0_ragged_to_padded(&padded, NULL, x, 2, NULL));
    ASSERT_VALUES(padded, int32_t, 2, 3, 0, 0, 7, 9);
    close_runtime(runtime);
    free_layout(&rows);
}
END_TEST

START_TEST(entries_may_have_no_elements)
{
    d0_runtime *runtime = open_repeated(2);
    layout rows = layout_from(3, (const int64_t[]){2, 0, 1});
    d0_array *x = counting_ragged(runtime, &rows, D0_SHAPE(0), 0);
    d0_array *padded, *mask, *taken;
    ASSERT_OK(d0_ragged_to_padded(&padded, &mask, x, 2, NULL));
    ASSERT_VALUES(mask, bool, 1, 1, 0, 0, 1, 0);
    ASSERT_OK(d0_array_take(&taken, x, (const int64_t[]){0, 1, 2}, 3));
    assert_lengths(taken, &rows);
    close_runtime(runtime);
    free_layout(&rows);
}
END_TEST

void add_ragged_array_tests(Suite *suite)
{
    TCase *arrays = add_core_case(suite, "ragged-arrays", COSTLY);
    tcase_add_loop_test(arrays, lengths_offsets_and_pointers_make_the_same_array, 0, SPREAD_COUNT);
    tcase_add_loop_test(arrays, rows_are_read_written_and_viewed, 1, MAX_DEVICES + 1);
    tcase_add_test(arrays, element_kernels_work_on_the_values);
    tcase_add_test(arrays, placing_follows_new_weights_and_like_follows_its_model);
    tcase_add_test(arrays, a_loop_records_fills_copies_and_padding);
    tcase_add_loop_test(arrays, rows_are_taken_and_padded, 0, 3);
    tcase_add_test(arrays, ranks_take_and_pad);
    tcase_add_test(arrays, a_mask_may_have_gaps_and_padding_needs_neither_mask_nor_fill);
    tcase_add_test(arrays, entries_may_have_no_elements);
}
