/* Making, reading, writing, viewing and converting arrays. */
#include "core.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct {
    d0_type type;
    size_t size;
    const char *name;
} types[] = {
    {D0_BOOL, 1, "bool"},  {D0_I8, 1, "int8"},     {D0_U8, 1, "uint8"},    {D0_I16, 2, "int16"},
    {D0_U16, 2, "uint16"}, {D0_I32, 4, "int32"},   {D0_U32, 4, "uint32"},  {D0_I64, 8, "int64"},
    {D0_U64, 8, "uint64"}, {D0_F32, 4, "float32"}, {D0_F64, 8, "float64"},
};

START_TEST(types_and_statuses_have_names)
{
    for (int i = 0; i < COUNT_OF(types); i++) {
        ck_assert_uint_eq(d0_type_size(types[i].type), types[i].size);
        ck_assert_str_eq(d0_type_name(types[i].type), types[i].name);
    }
    ck_assert_uint_eq(d0_type_size(D0_NO_TYPE), 0);
    ck_assert_uint_eq(d0_type_size(D0_F64 + 1), 0);
    ck_assert_ptr_nonnull(d0_type_name(D0_F64 + 1));
    ck_assert_str_eq(d0_status_name(D0_OK), "D0_OK");
    ck_assert_str_eq(d0_status_name(D0_ERR_SHAPE), "D0_ERR_SHAPE");
    ck_assert_str_eq(d0_status_name(D0_ERR_CALLBACK), "D0_ERR_CALLBACK");
    ck_assert_ptr_nonnull(d0_status_name(D0_ERR_VALUE + 1));
    ck_assert_str_eq(d0_version(), PACKAGE_VERSION);
}
END_TEST

START_TEST(every_type_is_zeroed_written_and_filled)
{
    enum { COUNT = 5 * 3 };
    d0_runtime *runtime = open_repeated(3);
    d0_placement placement = _i ? D0_SHARED : D0_SPLIT;
    uint64_t state = 2;
    for (int i = 0; i < COUNT_OF(types); i++) {
        d0_type type = types[i].type;
        size_t size = types[i].size;
        d0_array *x;
        ASSERT_OK(d0_array_create(&x, runtime, type, D0_SHAPE(5, 3), placement));
        ck_assert_int_eq(d0_array_type(x), type);
        ck_assert_int_eq(d0_array_placement(x), placement);
        ck_assert_uint_eq(d0_array_bytes(x), COUNT * size);
        ck_assert_ptr_eq(d0_array_runtime(x), runtime);
        ASSERT_HOLDS(x, (uint64_t[COUNT]){0});

        char *values = telling_values(&state, type, D0_PROD, COUNT);
        ASSERT_OK(d0_array_write(x, values, COUNT * size));
        ASSERT_HOLDS(x, values);

        ASSERT_OK(d0_array_fill(x, values));
        for (size_t k = 1; k < COUNT; k++)
            memcpy(values + k * size, values, size);
        ASSERT_HOLDS(x, values);
        free(values);
        d0_array_free(&x);
        ck_assert_ptr_null(x);
        d0_array_free(&x);
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(every_rank_and_empty_extent_works)
{
    const d0_shape shapes[] = {D0_SCALAR,
                               D0_SHAPE(0),
                               D0_SHAPE(1),
                               D0_SHAPE(0, 4),
                               D0_SHAPE(4, 0),
                               D0_SHAPE(4, 3, 0, 2),
                               D0_SHAPE(3, 1, 2, 1, 2, 1, 2, 3)};
    d0_runtime *runtime = open_repeated(3);
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        d0_array *x = counting_array(runtime, shapes[i], 5);
        d0_shape shape = d0_array_shape(x);
        ck_assert_int_eq(shape.rank, shapes[i].rank);
        for (int axis = 0; axis < shape.rank; axis++)
            ck_assert_int_eq(shape.dims[axis], shapes[i].dims[axis]);
        ck_assert_int_eq(d0_array_placement(x), shape.rank == 0 ? D0_SHARED : D0_SPLIT);
        ck_assert_uint_eq(d0_array_bytes(x), (uint64_t)shape_elements(shape) * sizeof(int32_t));

        d0_array *placed;
        ASSERT_OK(d0_array_place(&placed, plus(x, 1, NULL), D0_SHARED));
        ASSERT_OK(d0_array_fill(x, &(int32_t){0}));
        ASSERT_OK(d0_array_copy(x, placed));
        ASSERT_OK(d0_array_wait(x, D0_FOREVER));
        assert_counts_from(x, 6);
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(rows_follow_the_weights)
{
    d0_runtime *runtime = open_devices("0=3,0=0,0=1", D0_KERNEL_SHAPE_DEFAULT);
    d0_array *before = counting_array(runtime, D0_SHAPE(100, 2), 0);
    ASSERT_OK(d0_runtime_set_weights(runtime, (double[]){0, 0.1, 0.4}, 3));
    d0_array *after, *shared, *view;
    ASSERT_OK(d0_array_place(&after, before, D0_SPLIT));
    ASSERT_OK(d0_array_place(&shared, before, D0_SHARED));
    ASSERT_OK(d0_array_view_rows(&view, before, 70, 20));
    for (int device = 0; device < 3; device++) {
        ck_assert_int_eq(rows_held(before, device), ((int[]){75, 0, 25})[device]);
        ck_assert_int_eq(rows_held(after, device), ((int[]){0, 20, 80})[device]);
        ck_assert_int_eq(rows_held(view, device), ((int[]){5, 0, 15})[device]);
        ck_assert_int_eq(rows_held(shared, device), 100);
    }
    ck_assert_int_eq(d0_array_placement(shared), D0_SHARED);

    /* Placing makes a copy. */
    ASSERT_OK(d0_array_fill(before, &(int32_t){-1}));
    assert_counts_from(after, 0);
    assert_counts_from(shared, 0);
    close_runtime(runtime);
}
END_TEST

START_TEST(host_data_is_captured_by_the_call)
{
    d0_runtime *runtime = open_repeated(2);
    gate held = {.open = TALLY_INIT};
    int32_t values[] = {10, 11, 12, 13, 14, 15};
    int64_t indices[] = {1, 0};
    d0_array *x = split_array(runtime, D0_I32, D0_SHAPE(GATED_ROWS), values);
    d0_array *late = plus(gated_array(runtime, &held), 0, NULL);
    d0_array *taken;
    ASSERT_OK(d0_array_write_rows(late, 1, 3, values, 3 * sizeof values[0]));
    ASSERT_OK(d0_array_take(&taken, late, indices, 2));
    memset(values, 0, sizeof values);
    memset(indices, 0, sizeof indices);
    tally_raise(&held.open);
    assert_counts_from(x, 10);
    ASSERT_VALUES(late, int32_t, 0, 10, 11, 12, 4, 5);
    ASSERT_VALUES(taken, int32_t, 10, 0);
    close_runtime(runtime);
}
END_TEST

START_TEST(views_share_values_and_outlive_the_array)
{
    d0_runtime *runtime = open_repeated(3);
    d0_array *x = counting_array(runtime, D0_SHAPE(6, 2, 2), 0);
    d0_array *middle, *flat, *inner, *none;
    ASSERT_OK(d0_array_view_rows(&middle, x, 1, 4));
    ASSERT_OK(d0_array_reshape(&flat, middle, D0_SHAPE(4, 4)));
    ASSERT_OK(d0_array_view_rows(&inner, flat, 1, 2));
    ASSERT_OK(d0_array_view_rows(&none, x, 6, 0));
    ck_assert_uint_eq(d0_array_bytes(none), 0);
    ck_assert_int_eq(d0_array_shape(inner).rank, 2);

    ASSERT_OK(try_add(inner, inner, 100, NULL));
    int32_t rows[8];
    ASSERT_OK(d0_array_read_rows(x, 3, 2, rows, sizeof rows));
    ck_assert_mem_eq(rows, ((int32_t[]){112, 113, 114, 115, 16, 17, 18, 19}), sizeof rows);
    d0_array_free(&x);
    d0_array_free(&middle);
    d0_array_free(&flat);
    assert_counts_from(inner, 108);
    close_runtime(runtime);
}
END_TEST

START_TEST(take_picks_rows_from_any_device)
{
    static const int64_t indices[] = {6, 0, -1, 3, 3, -7, 4, 5, 1};
    static const d0_type taken_types[] = {D0_U8, D0_I32, D0_F64};
    static const int64_t row_lengths[] = {3, 1, 300};
    d0_type type = taken_types[_i];
    size_t row_bytes = (size_t)row_lengths[_i] * d0_type_size(type);
    uint64_t state = 4;
    char *values = telling_values(&state, type, D0_SUM, 7 * row_lengths[_i]);
    char *expected = allocate(COUNT_OF(indices), row_bytes);
    for (size_t i = 0; i < COUNT_OF(indices); i++)
        memcpy(expected + i * row_bytes, values + (size_t)(indices[i] + 7) % 7 * row_bytes,
               row_bytes);

    d0_runtime *runtime = open_repeated(3);
    d0_array *sources[] = {split_array(runtime, type, D0_SHAPE(7, row_lengths[_i]), values),
                           shared_array(runtime, type, D0_SHAPE(7, row_lengths[_i]), values)};
    for (int i = 0; i < COUNT_OF(sources); i++) {
        d0_array *taken;
        ASSERT_OK(d0_array_take(&taken, sources[i], indices, COUNT_OF(indices)));
        ck_assert_int_eq(d0_array_placement(taken), D0_SPLIT);
        ck_assert_int_eq(d0_array_shape(taken).dims[0], COUNT_OF(indices));
        ck_assert_int_eq(devices_with_rows(taken), 3);
        ASSERT_HOLDS(taken, expected);
        ASSERT_OK(d0_array_take(&taken, sources[i], indices, 0));
        ck_assert_int_eq(d0_array_shape(taken).dims[0], 0);
    }
    close_runtime(runtime);
    free(values);
    free(expected);
}
END_TEST

static d0_array *cast(d0_array *array, d0_type type)
{
    d0_array *result;
    ASSERT_OK(d0_array_cast(&result, array, type));
    ck_assert_int_eq(d0_array_type(result), type);
    ck_assert_int_eq(d0_array_placement(result), d0_array_placement(array));
    return result;
}

START_TEST(casts_saturate_floats_and_wrap_integers)
{
    d0_runtime *runtime = open_repeated(2);
    d0_array *floats = split_array(runtime, D0_F32, D0_SHAPE(7),
                                   (float[]){-1.9F, 0.5F, 300, NAN, INFINITY, -1e30F, -0.0F});
    ASSERT_VALUES(cast(floats, D0_U8), uint8_t, 0, 0, 255, 0, 255, 0, 0);
    ASSERT_VALUES(cast(floats, D0_I64), int64_t, -1, 0, 300, 0, INT64_MAX, INT64_MIN, 0);
    ASSERT_VALUES(cast(floats, D0_BOOL), uint8_t, 1, 1, 1, 1, 1, 1, 0);

    d0_array *integers =
        shared_array(runtime, D0_I32, D0_SHAPE(4), (int32_t[]){-1, 256, 200, (1 << 24) + 3});
    ASSERT_VALUES(cast(integers, D0_I8), int8_t, -1, 0, -56, 3);
    ASSERT_VALUES(cast(integers, D0_F32), float, -1, 256, 200, 0x1p24F + 4);
    ASSERT_VALUES(cast(integers, D0_I32), int32_t, -1, 256, 200, (1 << 24) + 3);
    close_runtime(runtime);
}
END_TEST

static uint64_t memory_used(d0_runtime *runtime)
{
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    d0_device_info info = D0_INIT(d0_device_info);
    ASSERT_OK(d0_runtime_describe(&info, runtime, 0));
    return info.memory_used;
}

START_TEST(freed_arrays_give_their_memory_back)
{
    enum { ROWS = 1 << 18, BYTES = ROWS * sizeof(int32_t), LIMIT = 8 * BYTES };
    d0_options options = D0_INIT(d0_options);
    options.devices = "0";
    options.memory_limit = LIMIT;
    d0_runtime *runtime;
    ASSERT_OK(d0_runtime_open(&runtime, &options));
    for (int round = 0; round < 20; round++) {
        d0_array *x = counting_array(runtime, D0_SHAPE(ROWS - round), round);
        d0_array *y = plus(x, 1, NULL);
        ck_assert_uint_ge(memory_used(runtime), 2 * d0_array_bytes(x));
        ck_assert_uint_le(memory_used(runtime), LIMIT);
        d0_array_free(&x);
        assert_counts_from(y, round + 1);
        d0_array_free(&y);
    }
    close_runtime(runtime);
}
END_TEST

void add_arrays_tests(Suite *suite)
{
    TCase *small = add_core_case(suite, "arrays", SMALL);
    tcase_add_loop_test(small, every_type_is_zeroed_written_and_filled, 0, 2);
    tcase_add_test(small, every_rank_and_empty_extent_works);
    tcase_add_test(small, views_share_values_and_outlive_the_array);
    tcase_add_test(small, casts_saturate_floats_and_wrap_integers);
    tcase_add_loop_test(add_core_case(suite, "take", SMALL_IN_PARTS),
                        take_picks_rows_from_any_device, 0, 3);

    TCase *others = add_core_case(suite, "storage", NULL);
    tcase_add_test(others, types_and_statuses_have_names);
    tcase_add_test(others, rows_follow_the_weights);
    tcase_add_test(others, host_data_is_captured_by_the_call);
    tcase_add_test(others, freed_arrays_give_their_memory_back);
}
