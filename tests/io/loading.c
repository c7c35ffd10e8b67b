/* d0_file and the arrays that are loaded from it. */
#include "suite.h"
#include "world.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *const paths[] = {"a.npy", "a.npz", "a.safetensors"};

static d0_array *load_with(d0_runtime *runtime, const char *path, d0_load_options options)
{
    d0_file *file = NULL;
    d0_array *array = NULL;
    ASSERT_OK(d0_file_open(&file, path));
    ASSERT_OK(d0_file_load(&array, runtime, file, NULL, D0_SPLIT, &options));
    d0_file_close(&file);
    return array;
}

static d0_array *load_counted(d0_runtime *runtime, const char *path, bool stream, int64_t *rows)
{
    return load_with(runtime, path,
                     (d0_load_options){sizeof(d0_load_options), stream, count_rows, rows});
}

START_TEST(what_fits_is_mapped_and_the_rest_is_read)
{
    d0_runtime *roomy = open_repeated(2), *cramped = open_cramped();
    int32_t *expected = counting(0);
    for (int i = 0; i < COUNT_OF(paths); i++) {
        save_counting(roomy, paths[i]);
        int64_t rows[3] = {0};
        d0_array *arrays[] = {load_counted(roomy, paths[i], false, &rows[0]),
                              load_counted(cramped, paths[i], false, &rows[1]),
                              load_counted(roomy, paths[i], true, &rows[2])};
        for (int way = 0; way < COUNT_OF(arrays); way++) {
            ASSERT_HOLDS(arrays[way], expected);
            ck_assert_int_eq(rows[way], way == 0 ? 0 : ROWS);
        }
        ASSERT_HOLDS(arrays[2], expected);
        ck_assert_int_eq(rows[2], 2 * ROWS);
        for (int way = 0; way < COUNT_OF(arrays); way++)
            d0_array_free(&arrays[way]);
    }
    free(expected);
    close_runtime(roomy);
    close_runtime(cramped);
}
END_TEST

START_TEST(writing_to_an_array_leaves_its_file_alone)
{
    d0_runtime *runtime = _i == 0 ? open_repeated(2) : open_cramped();
    int32_t *old = counting(0), *changed = counting(0), *other = counting(7);
    const size_t bytes = sizeof *old * COLUMNS * 2000;
    d0_array *array = NULL;
    save_counting(runtime, "a.npy");
    ASSERT_OK(d0_load(&array, runtime, "a.npy", D0_SPLIT));
    ASSERT_OK(d0_array_write_rows(array, 0, 2000, other, bytes));
    ASSERT_HOLDS(array, memcpy(changed, other, bytes));
    close_runtime(runtime);
    assert_file_holds("a.npy", old);
    free(old), free(changed), free(other);
}
END_TEST

START_TEST(a_replaced_file_does_no_harm_and_a_shortened_one_is_an_error)
{
    d0_runtime *runtime = open_cramped();
    int32_t *values = counting(0);
    d0_array *replaced = NULL, *shortened = NULL;
    save_counting(runtime, "a.npy");
    ASSERT_OK(d0_load(&replaced, runtime, "a.npy", D0_SPLIT));
    save_counting(runtime, "a.npy");
    ASSERT_OK(d0_load(&shortened, runtime, "a.npy", D0_SPLIT));
    ck_assert_int_eq(truncate("a.npy", 1000000), 0);
    ASSERT_HOLDS(replaced, values);
    ASSERT_FAILS(d0_array_read(shortened, values, COUNT * sizeof *values), D0_ERR_FORMAT, "a.npy",
                 "truncated");
    free(values);
    close_runtime(runtime);
}
END_TEST

static void load_on_a_rank(member *self)
{
    const int32_t *expected = self->context;
    for (int stream = 0; stream < 2; stream++) {
        int64_t first = 0, rows = 0, rows_read = 0;
        d0_array *array = load_counted(self->runtime, "a.npz", stream, &rows_read);
        ASSERT_OK(d0_array_local_rows(&first, &rows, array));
        ck_assert(rows > 0 && rows < ROWS);
        ASSERT_HOLDS(array, expected);
        ck_assert_int_eq(rows_read, stream ? rows : 0);
        d0_array_free(&array);
    }
}

START_TEST(each_rank_loads_its_own_rows)
{
    d0_runtime *runtime = open_repeated(1);
    int32_t *expected = counting(0);
    save_counting(runtime, "a.npz");
    close_runtime(runtime);
    run_ranks((const char *const[]){"0", "0,0", NULL}, load_on_a_rank, expected);
    free(expected);
}
END_TEST

START_TEST(progress_can_stop_the_work)
{
    d0_runtime *runtime = open_repeated(1);
    int32_t row[COLUMNS];
    save_counting(runtime, "a.npy");
    d0_array *array = load_with(runtime, "a.npy",
                                (d0_load_options){sizeof(d0_load_options), true, stop_here, NULL});
    ASSERT_FAILS(d0_array_read_rows(array, 0, 1, row, sizeof row), D0_ERR_CALLBACK, "stop here");
    close_runtime(runtime);
}
END_TEST

static void *read_all(void *file)
{
    int32_t *values = malloc(COUNT * sizeof *values);
    bool right = values && !d0_file_read_rows(file, NULL, 0, ROWS, values, COUNT * sizeof *values);
    for (int32_t i = 0; right && i < COUNT; i++)
        right = values[i] == i;
    free(values);
    return right ? file : NULL;
}

START_TEST(threads_share_a_file)
{
    d0_runtime *runtime = open_repeated(1);
    d0_file *file = NULL;
    pthread_t threads[4];
    save_counting(runtime, "a.npz");
    close_runtime(runtime);
    ASSERT_OK(d0_file_open(&file, "a.npz"));
    for (int i = 0; i < COUNT_OF(threads); i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, read_all, file), 0);
    for (int i = 0; i < COUNT_OF(threads); i++) {
        void *result = NULL;
        pthread_join(threads[i], &result);
        ck_assert_ptr_nonnull(result);
    }
    d0_file_close(&file);
}
END_TEST

START_TEST(misuse_of_a_file_is_refused)
{
    d0_runtime *runtime = open_repeated(1);
    d0_array *pair = split_array(runtime, D0_U8, D0_SHAPE(2), NULL), *array = NULL;
    d0_writer *writer = NULL;
    ASSERT_OK(d0_writer_open(&writer, "two.npz", NULL));
    ASSERT_OK(d0_writer_add(writer, "left", pair));
    ASSERT_OK(d0_writer_add(writer, "right", pair));
    ASSERT_OK(d0_writer_commit(&writer));

    d0_file *file = NULL;
    d0_member_info info = D0_INIT(d0_member_info), unsized = {0};
    char data[2];
    ASSERT_FAILS(d0_file_open(&file, NULL), D0_ERR_ARGUMENT, "path");
    ASSERT_FAILS(d0_load(&array, runtime, "two.npz", D0_SPLIT), D0_ERR_ARGUMENT, "2 members",
                 "\"left\", \"right\"");
    ASSERT_OK(d0_file_open(&file, "two.npz"));
    ck_assert_ptr_null(d0_file_member_key(file, 2));
    ck_assert_ptr_null(d0_file_member_key(file, -1));
    ck_assert_ptr_null(d0_file_metadata(file, "left"));
    ASSERT_FAILS(d0_file_describe(&info, file, "up"), D0_ERR_ARGUMENT, "two.npz", "\"up\"", "left");
    ASSERT_FAILS(d0_file_describe(&unsized, file, "left"), D0_ERR_ARGUMENT, "D0_INIT");
    ASSERT_FAILS(d0_file_read_rows(file, "left", 1, 2, data, 2), D0_ERR_SHAPE, "among its 2");
    ASSERT_FAILS(d0_file_read_rows(file, "left", -1, 1, data, 1), D0_ERR_SHAPE, "row -1");
    ASSERT_FAILS(d0_file_read_rows(file, "left", 0, 2, data, 1), D0_ERR_SHAPE, "2 bytes");
    ASSERT_FAILS(d0_file_read_rows(file, "left", 0, 2, NULL, 2), D0_ERR_ARGUMENT, "data");
    ASSERT_FAILS(d0_file_load(&array, runtime, file, "left", 9, NULL), D0_ERR_ARGUMENT,
                 "placement");
    ASSERT_FAILS(d0_file_load(&array, runtime, file, "left", D0_SPLIT, &(d0_load_options){0}),
                 D0_ERR_ARGUMENT, "D0_INIT");
    d0_file_close(&file);
    d0_file_close(&file);

    ASSERT_OK(d0_save("one.npy", pair, NULL));
    ASSERT_OK(d0_file_open(&file, "one.npy"));
    ASSERT_FAILS(d0_file_describe(&info, file, "up"), D0_ERR_ARGUMENT, "without a name");
    d0_file_close(&file);
    ASSERT_OK(d0_writer_open(&writer, "none.npz", NULL));
    ASSERT_OK(d0_writer_commit(&writer));
    ASSERT_FAILS(d0_load(&array, runtime, "none.npz", D0_SPLIT), D0_ERR_FORMAT, "no array");
    close_runtime(runtime);
}
END_TEST

void add_loading_tests(Suite *suite)
{
    TCase *tests = add_io_case(suite, "loading");
    tcase_add_test(tests, what_fits_is_mapped_and_the_rest_is_read);
    tcase_add_loop_test(tests, writing_to_an_array_leaves_its_file_alone, 0, 2);
    tcase_add_test(tests, a_replaced_file_does_no_harm_and_a_shortened_one_is_an_error);
    tcase_add_test(tests, each_rank_loads_its_own_rows);
    tcase_add_test(tests, progress_can_stop_the_work);
    tcase_add_test(tests, threads_share_a_file);
    tcase_add_test(tests, misuse_of_a_file_is_refused);
}
