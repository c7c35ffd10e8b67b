/* d0_writer, and work that writes into its arrays. */
#include "suite.h"

#include <dim0/ragged.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const char *const paths[] = {"a.npy", "a.npz", "a.safetensors"};

static d0_array *create_member(d0_writer **writer, d0_runtime *runtime, const char *path)
{
    d0_array *array = NULL;
    ASSERT_OK(d0_writer_open(writer, path, NULL));
    ASSERT_OK(d0_writer_create(&array, *writer, NULL, runtime, D0_I32, D0_SHAPE(ROWS, COLUMNS)));
    return array;
}

static void assert_only_the_old_file_is_left(const char *path)
{
    int32_t *old = counting(0);
    assert_file_holds(path, old);
    ck_assert_int_eq(files_in_folder(), 1);
    free(old);
}

START_TEST(kernels_write_and_rewrite_a_file_that_is_their_input)
{
    d0_runtime *runtime = open_cramped();
    d0_kernel *add = make_kernel(runtime, D0_ELEMENT, "y += x;");
    int32_t *expected = counting(0);
    for (int32_t i = 0; i < COUNT; i++)
        expected[i] *= 3;
    for (int i = 0; i < COUNT_OF(paths); i++) {
        d0_writer *writer = NULL;
        d0_array *x = NULL, *y = create_member(&writer, runtime, paths[i]);
        save_counting(runtime, paths[i]);
        ASSERT_OK(d0_load(&x, runtime, paths[i], D0_SPLIT));
        for (int pass = 0; pass < 3; pass++)
            ASSERT_OK(d0_launch(add, D0_ARGS(d0_in("x", x), d0_inout("y", y))));
        d0_array_free(&x);
        d0_array_free(&y);
        ASSERT_OK(d0_writer_commit(&writer));
        ck_assert_ptr_null(writer);
        assert_file_holds(paths[i], expected);
    }
    free(expected);
    close_runtime(runtime);
}
END_TEST

START_TEST(rows_that_nothing_writes_are_zeros)
{
    d0_runtime *runtime = open_cramped();
    int32_t *expected = allocate(COUNT, sizeof *expected), *row = expected + 1234 * COLUMNS;
    row[5] = 42;
    for (int i = 0; i < COUNT_OF(paths); i++) {
        d0_writer *writer = NULL;
        d0_array *array = create_member(&writer, runtime, paths[i]);
        ASSERT_OK(d0_array_write_rows(array, 1234, 1, row, COLUMNS * sizeof *row));
        ASSERT_OK(d0_writer_commit(&writer));
        assert_file_holds(paths[i], expected);
    }
    free(expected);
    close_runtime(runtime);
}
END_TEST

START_TEST(an_added_array_is_written_as_it_is_at_the_commit)
{
    d0_runtime *runtime = open_repeated(2);
    d0_array *array = split_array(runtime, D0_I32, D0_SHAPE(ROWS, COLUMNS), NULL);
    int32_t *values = counting(5);
    int64_t rows = 0;
    d0_writer *writer = NULL;
    d0_save_options options = D0_INIT(d0_save_options);
    options.format = D0_FORMAT_SAFETENSORS;
    options.progress = count_rows;
    options.progress_context = &rows;
    ASSERT_OK(d0_writer_open(&writer, "a.npy", &options));
    ASSERT_OK(d0_writer_add(writer, NULL, array));
    ASSERT_OK(d0_array_write(array, values, COUNT * sizeof *values));
    d0_array_free(&array);
    ck_assert_int_eq(chdir(".."), 0); /* the path keeps the meaning that it had */
    ASSERT_OK(d0_writer_commit(&writer));
    ck_assert_int_eq(rows, ROWS);

    return_to_folder();
    d0_file *file = NULL;
    assert_file_holds("a.npy", values);
    ASSERT_OK(d0_file_open(&file, "a.npy"));
    ck_assert_int_eq(d0_file_format(file), D0_FORMAT_SAFETENSORS);
    ck_assert_str_eq(d0_file_member_key(file, 0), "data");
    d0_file_close(&file);
    free(values);
    close_runtime(runtime);
}
END_TEST

/* ---- Nothing lost ---- */

static d0_status fail_late(void *context, const d0_piece *piece)
{
    (void)context;
    return piece->first_row + piece->rows < ROWS ? D0_OK : d0_error_set(D0_ERR_CALLBACK, "too far");
}

START_TEST(failed_work_keeps_the_old_output)
{
    d0_runtime *runtime = open_cramped();
    for (int i = 0; i < COUNT_OF(paths); i++) {
        d0_writer *writer = NULL;
        save_counting(runtime, paths[i]);
        d0_array *created = create_member(&writer, runtime, paths[i]);
        ASSERT_OK(
            d0_launch_function(runtime, fail_late, NULL, NULL, D0_ARGS(d0_out("y", created))));
        ASSERT_FAILS(d0_writer_commit(&writer), D0_ERR_CALLBACK, "too far");
        ck_assert_ptr_null(writer);

        d0_array *plain = split_array(runtime, D0_I32, D0_SHAPE(ROWS, COLUMNS), NULL);
        d0_save_options stopping = {.size = sizeof stopping, .progress = stop_here};
        ASSERT_FAILS(d0_save(paths[i], plain, &stopping), D0_ERR_CALLBACK, "stop here");
        ASSERT_OK(d0_launch_function(runtime, fail_late, NULL, NULL, D0_ARGS(d0_out("y", plain))));
        ASSERT_FAILS(d0_save(paths[i], plain, NULL), D0_ERR_CALLBACK, "too far");
        d0_array_free(&plain);
        assert_only_the_old_file_is_left(paths[i]);
        remove(paths[i]);
    }
    close_runtime(runtime);
}
END_TEST

static d0_status wait_at_gate(void *gate, const d0_piece *piece)
{
    (void)piece;
    sem_wait(gate);
    sem_post(gate);
    return D0_OK;
}

START_TEST(a_writer_can_be_discarded_under_queued_work)
{
    d0_runtime *runtime = open_cramped();
    d0_writer *writer = NULL;
    sem_t gate;
    sem_init(&gate, 0, 0);
    save_counting(runtime, "a.npz");
    d0_array *array = create_member(&writer, runtime, "a.npz");
    ASSERT_OK(d0_launch_function(runtime, wait_at_gate, NULL, &gate, D0_ARGS(d0_out("y", array))));
    d0_array_free(&array);
    d0_writer_discard(&writer);
    sem_post(&gate);
    ASSERT_FAILS(d0_runtime_close(&runtime), D0_ERR_CANCELLED, "a.npz", "discarded");
    assert_only_the_old_file_is_left("a.npz");
    sem_destroy(&gate);
}
END_TEST

START_TEST(a_directory_that_appears_meanwhile_is_not_replaced)
{
    d0_writer *writer = NULL;
    ASSERT_OK(d0_writer_open(&writer, "a.npz", NULL));
    ck_assert_int_eq(mkdir("a.npz", 0777), 0);
    ASSERT_FAILS(d0_writer_commit(&writer), D0_ERR_IO, "a.npz", "directory");
    ck_assert_int_eq(files_in_folder(), 1);
    ck_assert_int_eq(rmdir("a.npz"), 0);
}
END_TEST

static char syncs[64];

/* Stands in for the C library's, and notes what was synced and whether the output was in place. */
int fsync(int fd)
{
    struct stat info;
    if (fstat(fd, &info) == 0)
        snprintf(syncs + strlen(syncs), sizeof syncs - strlen(syncs), "%s %s; ",
                 S_ISDIR(info.st_mode) ? "folder" : "file",
                 access("a.npz", F_OK) ? "before" : "after");
    return (int)syscall(SYS_fsync, fd);
}

START_TEST(sync_covers_the_file_and_then_its_name)
{
    d0_writer *writer = NULL;
    d0_save_options options = {.size = sizeof options, .sync = _i};
    syncs[0] = '\0';
    ASSERT_OK(d0_writer_open(&writer, "a.npz", &options));
    ASSERT_OK(d0_writer_commit(&writer));
    ck_assert_str_eq(syncs, options.sync ? "file before; folder after; " : "");
}
END_TEST

/* ---- Misuse ---- */

START_TEST(bad_options_are_refused)
{
    d0_writer *writer = NULL;
    const size_t size = sizeof(d0_save_options);
    const struct {
        d0_save_options options;
        const char *cause;
    } cases[] = {
        {{.size = 0}, "D0_INIT"},
        {{.size = size, .format = D0_FORMAT_IDX}, "not idx"},
        {{.size = size, .format = (d0_format)-1}, "no format"},
        {{.size = size, .compression = D0_COMPRESSION_ZSTD}, "zstd"},
        {{.size = size, .compression = (d0_compression)9}, "no compression"},
        {{.size = size, .chunk_rows = -1}, "chunk_rows"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        ASSERT_FAILS(d0_writer_open(&writer, "a.npy", &cases[i].options), D0_ERR_ARGUMENT,
                     cases[i].cause);
    ASSERT_FAILS(d0_writer_commit(&writer), D0_ERR_ARGUMENT, "NULL");
    ASSERT_OK(d0_writer_open(&writer, "a.npy", NULL));
    ASSERT_FAILS(d0_writer_set_metadata(writer, "k", "v"), D0_ERR_ARGUMENT, "no metadata");
    ASSERT_FAILS(d0_writer_commit(&writer), D0_ERR_ARGUMENT, "none was given");
    ck_assert_int_eq(files_in_folder(), 0);
}
END_TEST

START_TEST(bad_members_are_refused)
{
    d0_runtime *runtime = open_repeated(1);
    d0_array *array = split_array(runtime, D0_U8, D0_SHAPE(2), NULL), *made = NULL;
    d0_writer *writer = NULL;
    ASSERT_OK(d0_writer_open(&writer, "a.npy", NULL));
    ASSERT_OK(d0_writer_add(writer, "a", array));
    ASSERT_FAILS(d0_writer_add(writer, "b", array), D0_ERR_ARGUMENT, "one array");
    d0_writer_discard(&writer);

    ASSERT_OK(d0_writer_open(&writer, "a.safetensors", NULL));
    ASSERT_OK(d0_writer_create(&made, writer, "a", runtime, D0_U8, D0_SHAPE(2)));
    ASSERT_FAILS(d0_writer_add(writer, "a", array), D0_ERR_ARGUMENT, "\"a\" already");
    ASSERT_FAILS(d0_writer_add(writer, NULL, array), D0_ERR_ARGUMENT, "only one");
    ASSERT_FAILS(d0_writer_add(writer, "\xff", array), D0_ERR_ARGUMENT, "UTF-8");
    ASSERT_FAILS(d0_writer_add(writer, "__metadata__", array), D0_ERR_ARGUMENT, "reserves");
    ASSERT_FAILS(d0_writer_set_metadata(writer, "k", "\xff"), D0_ERR_ARGUMENT, "UTF-8");
    d0_array *refused = NULL;
    ASSERT_FAILS(d0_writer_create(&refused, writer, "b", runtime, D0_NO_TYPE, D0_SCALAR),
                 D0_ERR_ARGUMENT, "type");
    ASSERT_FAILS(d0_writer_create(&refused, writer, "b", runtime, D0_U8, D0_SHAPE(-1)),
                 D0_ERR_SHAPE, "negative");

    ASSERT_OK(d0_array_flush(made));
    ASSERT_FAILS(d0_writer_add(writer, "late", array), D0_ERR_STATE, "first");
    ASSERT_FAILS(d0_writer_set_metadata(writer, "late", ""), D0_ERR_STATE, "first");
    ASSERT_OK(d0_writer_commit(&writer));
    ASSERT_OK(d0_load(&refused, runtime, "a.safetensors", D0_SPLIT));
    ASSERT_VALUES(refused, uint8_t, 0, 0);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_ragged_array_is_refused)
{
    d0_runtime *runtime = open_repeated(1);
    d0_array *array = NULL;
    ASSERT_OK(
        d0_ragged_create(&array, runtime, D0_I32, D0_SHAPE(2, D0_RAGGED), (const int64_t[]){1, 2}));
    ASSERT_FAILS(d0_save("a.npy", array, NULL), D0_ERR_ARGUMENT, "a.npy", "d0_ragged_values");
    ck_assert_int_eq(files_in_folder(), 0);
    close_runtime(runtime);
}
END_TEST

void add_writer_tests(Suite *suite)
{
    TCase *tests = add_io_case(suite, "writers");
    tcase_add_test(tests, kernels_write_and_rewrite_a_file_that_is_their_input);
    tcase_add_test(tests, rows_that_nothing_writes_are_zeros);
    tcase_add_test(tests, an_added_array_is_written_as_it_is_at_the_commit);
    tcase_add_test(tests, failed_work_keeps_the_old_output);
    tcase_add_test(tests, a_writer_can_be_discarded_under_queued_work);
    tcase_add_test(tests, a_directory_that_appears_meanwhile_is_not_replaced);
    tcase_add_loop_test(tests, sync_covers_the_file_and_then_its_name, 0, 2);
    tcase_add_test(tests, bad_options_are_refused);
    tcase_add_test(tests, bad_members_are_refused);
    tcase_add_test(tests, a_ragged_array_is_refused);
}
