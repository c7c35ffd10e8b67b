/* Ranks that write one output together, and that see different files. */
#include "suite.h"
#include "world.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* The rows are cut at 1500 and 1502, so that a chunk may have rows of all three ranks. */
static const char *const three[] = {"0=1500", "0=1,0=1", "0=1499", NULL};

typedef struct output {
    const char *path;
    d0_format format;
    d0_compression compression;
    int64_t chunk_rows;
} output;

static const output outputs[] = {
    {"a.npy", D0_FORMAT_NPY, D0_COMPRESSION_NONE, 0},
    {"a.npz", D0_FORMAT_NPZ, D0_COMPRESSION_NONE, 0},
    {"a.safetensors", D0_FORMAT_SAFETENSORS, D0_COMPRESSION_NONE, 0},
    {"a.zarr", D0_FORMAT_ZARR3, D0_COMPRESSION_ZSTD, 700},
    {"a.zarr", D0_FORMAT_ZARR2, D0_COMPRESSION_NONE, 700},
    {"a.zarr", D0_FORMAT_ZARR3, D0_COMPRESSION_ZSTD, 1},
    {"a.zarr", D0_FORMAT_ZARR2, D0_COMPRESSION_ZSTD, ROWS},
};

static d0_writer *open_writer(const output *wanted, int64_t *rows_written)
{
    d0_writer *writer = NULL;
    d0_save_options options = D0_INIT(d0_save_options);
    options.format = wanted->format;
    options.compression = wanted->compression;
    options.chunk_rows = wanted->chunk_rows;
    options.progress = count_rows;
    options.progress_context = rows_written;
    ASSERT_OK(d0_writer_open(&writer, wanted->path, &options));
    return writer;
}

static d0_array *counting_rows(d0_runtime *runtime, int32_t first, d0_placement placement)
{
    int32_t *values = counting(first);
    d0_array *array = NULL;
    ASSERT_OK(
        d0_array_from_host(&array, runtime, D0_I32, D0_SHAPE(ROWS, COLUMNS), placement, values));
    free(values);
    return array;
}

static void assert_counts_from(const char *path, int32_t first)
{
    int32_t *expected = counting(first);
    assert_file_holds(path, expected);
    free(expected);
}

static void write_in_three_ways(member *self)
{
    const output *wanted = self->context;
    d0_array *x = counting_rows(self->runtime, 5, D0_SPLIT), *made = NULL;
    int64_t first_row = 0, own_rows = 0, written = 0;
    ASSERT_OK(d0_array_local_rows(&first_row, &own_rows, x));
    d0_writer *writer = open_writer(wanted, &written);
    ASSERT_OK(d0_writer_add(writer, NULL, x));
    ASSERT_OK(d0_writer_commit(&writer));
    ck_assert_int_eq(written, own_rows);
    assert_counts_from(wanted->path, 5);

    /* Its rows are written twice, and read back in between. */
    writer = open_writer(wanted, &written);
    ASSERT_OK(d0_writer_create(&made, writer, NULL, self->runtime, D0_I32, d0_array_shape(x)));
    ASSERT_OK(d0_array_copy(made, x));
    ASSERT_OK(d0_array_flush(made));
    ASSERT_OK(
        d0_launch(make_kernel(self->runtime, D0_ELEMENT, "x += 2;"), D0_ARGS(d0_inout("x", made))));
    ASSERT_OK(d0_writer_commit(&writer));
    assert_counts_from(wanted->path, 7);

    written = 0;
    writer = open_writer(wanted, &written);
    ASSERT_OK(d0_writer_add(writer, NULL, counting_rows(self->runtime, 9, D0_SHARED)));
    ASSERT_OK(d0_writer_commit(&writer));
    ck_assert_int_eq(written, self->rank == 0 ? ROWS : 0);
    assert_counts_from(wanted->path, 9);
}

START_TEST(each_rank_writes_its_own_rows)
{
    run_ranks(three, write_in_three_ways, (void *)&outputs[_i]);
    ck_assert_int_eq(files_in_folder(), 1);
}
END_TEST

static void write_small_members(member *self)
{
    const char *path = self->context;
    d0_writer *writer = NULL;
    d0_array *scalar = NULL,
             *pair = split_array(self->runtime, D0_I64, D0_SHAPE(2), (int64_t[]){3, 4});
    ASSERT_OK(d0_writer_open(&writer, path, NULL));
    ASSERT_OK(d0_writer_create(&scalar, writer, "scalar", self->runtime, D0_I64, D0_SCALAR));
    ASSERT_OK(d0_writer_add(writer, "pair", pair));
    ASSERT_OK(
        d0_writer_add(writer, "none", split_array(self->runtime, D0_U8, D0_SHAPE(0, 3), NULL)));
    ASSERT_OK(d0_array_write(scalar, &(int64_t){77}, sizeof(int64_t)));
    ASSERT_OK(d0_array_flush(scalar));
    ASSERT_VALUES(scalar, int64_t, 77);
    ASSERT_OK(d0_writer_commit(&writer));

    d0_file *file = NULL;
    ASSERT_OK(d0_file_open(&file, path));
    ck_assert_int_eq(d0_file_member_count(file), 3);
    ASSERT_OK(d0_file_load(&scalar, self->runtime, file, "scalar", D0_SHARED, NULL));
    ASSERT_VALUES(scalar, int64_t, 77);
    ASSERT_OK(d0_file_load(&pair, self->runtime, file, "pair", D0_SPLIT, NULL));
    ASSERT_VALUES(pair, int64_t, 3, 4);
    d0_file_close(&file);
}

START_TEST(some_ranks_have_no_rows_of_a_member)
{
    run_ranks(three, write_small_members, (void *)outputs[1 + _i].path);
}
END_TEST

/* ---- Failures ---- */

static void fail_on_rank_2(member *self)
{
    const char *path = self->context;
    ASSERT_OK(d0_save(path, counting_rows(self->runtime, 1, D0_SPLIT), NULL));
    d0_array *x = counting_rows(self->runtime, 2, D0_SPLIT);
    d0_save_options options = D0_INIT(d0_save_options);
    options.progress = self->rank == 2 ? stop_here : NULL;
    ASSERT_FAILS(d0_save(path, x, &options), D0_ERR_CALLBACK, "on rank 2", "stop here");
    ASSERT_FAILS(d0_runtime_wait(self->runtime, D0_FOREVER), D0_ERR_CALLBACK, "stop here");
    ASSERT_FAILS(d0_save(self->rank == 1 ? "missing/a.npy" : path, x, NULL), D0_ERR_IO, "on rank 1",
                 "missing/a.npy");
    ASSERT_FAILS(
        d0_save(path, split_array(self->runtime, D0_U8, D0_SHAPE(9 + self->rank / 2), NULL), NULL),
        D0_ERR_SHAPE, path, "not the same", "rank 2");
    assert_counts_from(path, 1);
}

START_TEST(one_ranks_failure_leaves_the_old_output)
{
    run_ranks(three, fail_on_rank_2, (void *)outputs[3 * _i].path);
    ck_assert_int_eq(files_in_folder(), 1);
}
END_TEST

/* The folders stand for the disks of three machines. */
static void write_without_a_common_folder(member *self)
{
    char folder[8], path[32];
    snprintf(folder, sizeof folder, "%d", self->rank);
    snprintf(path, sizeof path, "%s/%s", folder, (const char *)self->context);
    ck_assert_int_eq(mkdir(folder, 0777), 0);
    ASSERT_FAILS(d0_save(path, counting_rows(self->runtime, 1, D0_SPLIT), NULL), D0_ERR_IO,
                 "on rank 1", "every rank can write");
    ASSERT_OK(d0_save(path, counting_rows(self->runtime, 2, D0_SHARED), NULL));
    if (self->rank == 0)
        assert_counts_from(path, 2);
    else
        ck_assert_int_eq(remove(folder), 0);
    ASSERT_FAILS(d0_save("/dev/null", counting_rows(self->runtime, 1, D0_SPLIT), NULL),
                 D0_ERR_UNSUPPORTED, "pipe or a device");
    ASSERT_OK(d0_save("/dev/null", counting_rows(self->runtime, 1, D0_SHARED), NULL));
}

START_TEST(only_a_shared_array_goes_where_rank_0_alone_can_write)
{
    run_ranks(three, write_without_a_common_folder, (void *)outputs[1 + 2 * _i].path);
}
END_TEST

static void load_different_files(member *self)
{
    d0_array *x = NULL;
    ASSERT_OK(d0_save("a.npy", split_array(self->runtime, D0_U8, D0_SHAPE(4, 2), NULL), NULL));
    ASSERT_OK(d0_save("b.npy", split_array(self->runtime, D0_U8, D0_SHAPE(5, 2), NULL), NULL));
    ASSERT_FAILS(d0_load(&x, self->runtime, self->rank == 2 ? "c.npy" : "a.npy", D0_SPLIT),
                 D0_ERR_IO, "on rank 2", "c.npy");
    ASSERT_FAILS(d0_load(&x, self->runtime, self->rank == 1 ? "b.npy" : "a.npy", D0_SPLIT),
                 D0_ERR_SHAPE, "(4, 2) on rank 0", "(5, 2) on rank 1");
    ck_assert_ptr_null(x);
    ASSERT_OK(d0_load(&x, self->runtime, "a.npy", D0_SPLIT));
    ASSERT_HOLDS(x, (uint8_t[8]){0});
}

START_TEST(a_missing_or_different_file_fails_the_load_on_all)
{
    run_ranks(three, load_different_files, NULL);
}
END_TEST

static void damage_a_value(const char *path)
{
    FILE *file = fopen(path, "r+b");
    ck_assert_ptr_nonnull(file);
    ck_assert_int_eq(fseek(file, COUNT, SEEK_SET), 0);
    ck_assert_int_ne(fputs("damage", file), EOF);
    ck_assert_int_eq(fclose(file), 0);
}

/* An archive's checksum is compared as its member is mapped, once the shapes have agreed. */
static void load_a_damaged_copy(member *self)
{
    d0_array *x = counting_rows(self->runtime, 0, D0_SPLIT);
    ASSERT_OK(d0_save("a.npz", x, NULL));
    ASSERT_OK(d0_save("b.npz", x, NULL));
    if (self->rank == 1)
        damage_a_value("b.npz");
    ASSERT_FAILS(d0_load(&x, self->runtime, self->rank == 1 ? "b.npz" : "a.npz", D0_SPLIT),
                 D0_ERR_FORMAT, "on rank 1", "b.npz");
    ck_assert_ptr_null(x);

    d0_file *file = NULL;
    const d0_load_options unsized = {0};
    ASSERT_OK(d0_file_open(&file, "a.npz"));
    ASSERT_FAILS(
        d0_file_load(&x, self->runtime, file, NULL, D0_SPLIT, self->rank == 2 ? &unsized : NULL),
        D0_ERR_ARGUMENT, "on rank 2", "d0_load_options");
    ASSERT_OK(d0_file_load(&x, self->runtime, file, NULL, D0_SPLIT, NULL));
    d0_file_close(&file);
    int32_t *expected = counting(0);
    ASSERT_HOLDS(x, expected);
    free(expected);
}

START_TEST(a_load_that_fails_at_any_stage_fails_on_all)
{
    run_ranks(three, load_a_damaged_copy, NULL);
}
END_TEST

void add_rank_tests(Suite *suite)
{
    TCase *ranks = add_io_case(suite, "ranks");
    tcase_add_loop_test(ranks, each_rank_writes_its_own_rows, 0, COUNT_OF(outputs));
    tcase_add_loop_test(ranks, some_ranks_have_no_rows_of_a_member, 0, 3);
    tcase_add_loop_test(ranks, one_ranks_failure_leaves_the_old_output, 0, 2);
    tcase_add_loop_test(ranks, only_a_shared_array_goes_where_rank_0_alone_can_write, 0, 2);
    tcase_add_test(ranks, a_missing_or_different_file_fails_the_load_on_all);
    tcase_add_test(ranks, a_load_that_fails_at_any_stage_fails_on_all);
}
