#include "suite.h"

#include <dirent.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char *folder;

int files_in_folder(void)
{
    DIR *listing = opendir(".");
    ck_assert_ptr_nonnull(listing);
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(listing));)
        count += strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
    closedir(listing);
    return count;
}

void return_to_folder(void)
{
    ck_assert_int_eq(chdir(folder), 0);
}

static void enter_folder(void)
{
    folder = make_scratch_folder();
    return_to_folder();
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    nftw(folder, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    free(folder);
}

TCase *add_io_case(Suite *suite, const char *name)
{
    TCase *test_case = add_case(suite, name, NULL);
    tcase_add_checked_fixture(test_case, enter_folder, remove_folder);
    return test_case;
}

int32_t *counting(int32_t first)
{
    int32_t *values = allocate(COUNT, sizeof *values);
    for (int32_t i = 0; i < COUNT; i++)
        values[i] = first + i;
    return values;
}

void save_counting(d0_runtime *runtime, const char *path)
{
    int32_t *values = counting(0);
    d0_array *array = split_array(runtime, D0_I32, D0_SHAPE(ROWS, COLUMNS), values);
    ASSERT_OK(d0_save(path, array, NULL));
    d0_array_free(&array);
    free(values);
}

void assert_file_holds(const char *path, const int32_t *expected)
{
    d0_file *file = NULL;
    int32_t *values = allocate(COUNT, sizeof *values);
    ASSERT_OK(d0_file_open(&file, path));
    ASSERT_OK(d0_file_read_rows(file, NULL, 0, ROWS, values, COUNT * sizeof *values));
    ck_assert(memcmp(values, expected, COUNT * sizeof *values) == 0);
    d0_file_close(&file);
    free(values);
}

d0_runtime *open_cramped(void)
{
    d0_runtime *runtime = NULL;
    d0_options options = D0_INIT(d0_options);
    options.devices = "0,0,0";
    options.memory_limit = 1 << 20;
    ASSERT_OK(d0_runtime_open(&runtime, &options));
    return runtime;
}

d0_status count_rows(void *context, int64_t rows)
{
    *(int64_t *)context += rows;
    return D0_OK;
}

d0_status stop_here(void *context, int64_t rows)
{
    (void)context, (void)rows;
    return d0_error_set(D0_ERR_CALLBACK, "stop here");
}

int main(void)
{
    Suite *suite = suite_create("io");
    add_loading_tests(suite);
    add_writer_tests(suite);
    add_rank_tests(suite);
    return run_tests(srunner_create(suite));
}
