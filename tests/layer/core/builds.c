/* When programs are built, and the cache of them on disk. */
#include "job.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static int64_t builds(void)
{
    return TOTAL(source_builds) + TOTAL(binary_builds);
}

START_TEST(new_values_and_extents_build_nothing)
{
    struct job job = open_job("0,1");
    ck_assert_int_eq(sum_of(job, add(job, job.x, 1, NULL)), RAMP_SUM(ELEMENTS) + ELEMENTS);
    /* A reduction has one program for short rows, and one for long ones. */
    ck_assert_int_eq(sum_of(job, make_ramp(job.runtime, 2, 1500)), RAMP_SUM(3000));
    ck_assert_int_gt(builds(), 0);
    start_counting(job);
    static const int64_t shapes[][2] = {{ROWS, COLUMNS}, {3, 5}, {1000, 7}, {50, 129}, {2, 40000}};
    for (int i = 0; i < COUNT_OF(shapes); i++) {
        const int64_t count = shapes[i][0] * shapes[i][1];
        d0_array *x = make_ramp(job.runtime, shapes[i][0], shapes[i][1]);
        ck_assert_int_eq(sum_of(job, add(job, x, 10 + i, NULL)),
                         RAMP_SUM(count) + (10 + i) * count);
        ck_assert_msg(builds() == 0, "shape %d built a program", i);
    }
    close_runtime(job.runtime);
}
END_TEST

/* A runtime's whole life. Leaves its counts in the layer. */
static void run_with_cache(const char *folder, uint32_t flags)
{
    d0_options options = options_for("0");
    options.cache_directory = folder;
    options.flags = flags;
    struct job job = open_job_with(options);
    start_counting(job);
    d0_array *y;
    ASSERT_OK(d0_map(&y, job.add, D0_ARGS(d0_in("x", job.x), d0_i32("k", 6))));
    assert_ramp(y, 6);
    close_runtime(job.runtime);
}

/* Returns how many there were. `visit` may be NULL. */
static size_t visit_files(const char *folder, void (*visit)(const char *path, off_t bytes))
{
    char *pattern;
    glob_t found = {0};
    ck_assert_int_gt(asprintf(&pattern, "%s/*", folder), 0);
    glob(pattern, 0, NULL, &found);
    size_t count = found.gl_pathc;
    for (size_t i = 0; i < count && visit; i++) {
        struct stat facts;
        ck_assert_int_eq(stat(found.gl_pathv[i], &facts), 0);
        visit(found.gl_pathv[i], facts.st_size);
    }
    globfree(&found);
    free(pattern);
    return count;
}

static void flip_byte(const char *path, off_t at)
{
    FILE *file = fopen(path, "r+b");
    ck_assert_ptr_nonnull(file);
    fseek(file, at, SEEK_SET);
    int byte = fgetc(file);
    fseek(file, at, SEEK_SET);
    fputc(byte ^ 1, file);
    ck_assert_int_eq(fclose(file), 0);
}

static void flip_first(const char *path, off_t bytes)
{
    ck_assert_int_gt(bytes, 0);
    flip_byte(path, 0);
}

static void flip_middle(const char *path, off_t bytes)
{
    flip_byte(path, bytes / 2);
}

static void flip_last(const char *path, off_t bytes)
{
    flip_byte(path, bytes - 1);
}

static void halve(const char *path, off_t bytes)
{
    ck_assert_int_eq(truncate(path, bytes / 2), 0);
}

static void empty(const char *path, off_t bytes)
{
    ck_assert_int_gt(bytes, 0);
    ck_assert_int_eq(truncate(path, 0), 0);
}

START_TEST(a_damaged_cache_costs_one_compilation)
{
    static void (*const damages[])(const char *, off_t) = {flip_first, flip_middle, flip_last,
                                                           halve, empty};
    char *folder = make_scratch_folder();
    run_with_cache(folder, 0);
    const int64_t cold_builds = TOTAL(source_builds);
    ck_assert_int_gt(cold_builds, 0);
    for (int i = 0; i < COUNT_OF(damages); i++) {
        ck_assert_uint_gt(visit_files(folder, damages[i]), 0);
        run_with_cache(folder, 0);
        ck_assert_int_eq(TOTAL(source_builds), cold_builds);
        ck_assert_int_eq(TOTAL(binary_builds), 0);
        run_with_cache(folder, 0);
        ck_assert_int_eq(TOTAL(source_builds), 0);
    }
    free(folder);
}
END_TEST

START_TEST(a_second_runtime_compiles_nothing_unless_it_must)
{
    char *folder = make_scratch_folder();
    run_with_cache(folder, 0);
    run_with_cache(folder, 0);
    ck_assert_int_eq(TOTAL(source_builds), 0);
    ck_assert_int_gt(TOTAL(binary_builds), 0);

    gpu->fail_call(STRICT_GPU_ALL, "clCreateProgramWithBinary", 1, CL_INVALID_BINARY);
    run_with_cache(folder, 0);
    ck_assert_int_eq(TOTAL(faults), 1);
    ck_assert_int_eq(TOTAL(source_builds), 1);

    setenv("AMD_OCL_BUILD_OPTIONS_APPEND", "-cl-fast-relaxed-math", 1);
    run_with_cache(folder, 0);
    unsetenv("AMD_OCL_BUILD_OPTIONS_APPEND");
    ck_assert_int_eq(TOTAL(binary_builds), 0);

    /* To the core, this is another model of device. */
    gpu->set_traits(0, (strict_gpu_traits){.no_fp64 = true});
    run_with_cache(folder, 0);
    ck_assert_int_eq(TOTAL(binary_builds), 0);
    free(folder);
}
END_TEST

START_TEST(an_unwritable_cache_costs_a_warning)
{
    /* Permissions would not stop root, but nobody can make a folder inside a file. */
    char *folder = make_scratch_folder();
    char *path;
    ck_assert_int_gt(asprintf(&path, "%s/file/cache", folder), 0);
    *strrchr(path, '/') = '\0';
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    fclose(file);
    path[strlen(path)] = '/';
    run_with_cache(path, 0);
    ck_assert_int_gt(TOTAL(source_builds), 0);
    ck_assert_msg(strstr(warnings(), path), "the warnings are: %s", warnings());
    free(path);
    free(folder);
}
END_TEST

START_TEST(the_cache_can_be_switched_off)
{
    char *folder = make_scratch_folder();
    run_with_cache(folder, D0_NO_DISK_CACHE);
    const int64_t cold_builds = TOTAL(source_builds);
    ck_assert_uint_eq(visit_files(folder, NULL), 0);
    run_with_cache(folder, 0);
    run_with_cache(folder, D0_NO_DISK_CACHE);
    ck_assert_int_eq(TOTAL(source_builds), cold_builds);
    ck_assert_int_eq(TOTAL(binary_builds), 0);
    free(folder);
}
END_TEST

void add_build_tests(TCase *test_case)
{
    tcase_add_test(test_case, new_values_and_extents_build_nothing);
    tcase_add_test(test_case, a_second_runtime_compiles_nothing_unless_it_must);
    tcase_add_test(test_case, a_damaged_cache_costs_one_compilation);
    tcase_add_test(test_case, an_unwritable_cache_costs_a_warning);
    tcase_add_test(test_case, the_cache_can_be_switched_off);
}
