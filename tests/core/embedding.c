/* What a program that embeds dim0 relies on: options, callbacks, quiet and idle threads. */
#include "core.h"

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static d0_device_info describe_first(const d0_options *options, int expected_devices)
{
    d0_runtime *runtime;
    ASSERT_OK(d0_runtime_open(&runtime, options));
    ck_assert_int_eq(d0_runtime_device_count(runtime), expected_devices);
    d0_device_info info = D0_INIT(d0_device_info);
    ASSERT_OK(d0_runtime_describe(&info, runtime, 0));
    close_runtime(runtime);
    return info;
}

START_TEST(options_override_variables)
{
    setenv("DIM0_DEVICES", "0,0,0", 1);
    setenv("DIM0_MEMORY_LIMIT", "48M", 1);
    setenv("DIM0_KERNEL_SHAPE", _i ? "gpu" : "cpu", 1);
    d0_device_info info = describe_first(NULL, 3);
    ck_assert_uint_eq(info.memory, 48 << 20);
    ck_assert_int_eq(info.kernel_shape, _i ? D0_KERNEL_SHAPE_GPU : D0_KERNEL_SHAPE_CPU);

    d0_options options = D0_INIT(d0_options);
    options.devices = "0,0";
    ck_assert_uint_eq(describe_first(&options, 2).memory, 48 << 20);

    options.memory_limit = 1 << 20;
    options.kernel_shape = _i ? D0_KERNEL_SHAPE_CPU : D0_KERNEL_SHAPE_GPU;
    info = describe_first(&options, 2);
    ck_assert_uint_eq(info.memory, 1 << 20);
    ck_assert_int_eq(info.kernel_shape, options.kernel_shape);
}
END_TEST

START_TEST(a_bad_variable_is_named_unless_ignored)
{
    static const char *const settings[][2] = {
        {"DIM0_MEMORY_LIMIT", "lots"},  {"DIM0_MEMORY_LIMIT", "-5M"},
        {"DIM0_MEMORY_LIMIT", "12Q"},   {"DIM0_MEMORY_LIMIT", "99999999999999999999G"},
        {"DIM0_KERNEL_SHAPE", "round"}, {"DIM0_DEVICES", "banana"}};
    for (int i = 0; i < COUNT_OF(settings); i++) {
        setenv(settings[i][0], settings[i][1], 1);
        d0_runtime *runtime;
        ASSERT_FAILS(d0_runtime_open(&runtime, NULL), D0_ERR_ARGUMENT, settings[i][1]);
        ck_assert_ptr_null(runtime);
        d0_options options = D0_INIT(d0_options);
        options.flags = D0_IGNORE_ENVIRONMENT;
        ASSERT_OK(d0_runtime_open(&runtime, &options));
        close_runtime(runtime);
        unsetenv(settings[i][0]);
    }
}
END_TEST

static int files_in(const char *path)
{
    DIR *folder = opendir(path);
    ck_assert_ptr_nonnull(folder);
    int count = 0;
    for (struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

static void compile_something(const d0_options *options)
{
    d0_runtime *runtime;
    ASSERT_OK(d0_runtime_open(&runtime, options));
    assert_usable(runtime);
    close_runtime(runtime);
}

START_TEST(the_cache_goes_where_it_is_told)
{
    char *by_variable = make_scratch_folder(), *by_option = make_scratch_folder();
    char *by_default = make_scratch_folder();
    setenv("DIM0_CACHE_DIR", by_variable, 1);
    setenv("XDG_CACHE_HOME", by_default, 1);
    d0_options options = D0_INIT(d0_options);
    options.flags = D0_NO_DISK_CACHE;
    compile_something(&options);
    ck_assert_int_eq(files_in(by_default), 0);

    options.flags = D0_IGNORE_ENVIRONMENT;
    compile_something(&options);
    ck_assert_int_eq(files_in(by_default), 1);

    options.flags = 0;
    options.cache_directory = by_option;
    compile_something(&options);
    ck_assert_int_gt(files_in(by_option), 0);
    ck_assert_int_eq(files_in(by_variable), 0);

    compile_something(NULL);
    ck_assert_int_gt(files_in(by_variable), 0);
    free(by_variable);
    free(by_option);
    free(by_default);
}
END_TEST

START_TEST(options_of_an_older_or_newer_size_work)
{
    struct {
        d0_options known;
        uint64_t future;
    } newer = {D0_INIT(d0_options), 0};
    newer.known.size = sizeof newer;
    newer.known.devices = "0,0";
    describe_first(&newer.known, 2);

    d0_runtime *runtime;
    newer.future = 1;
    ASSERT_FAILS(d0_runtime_open(&runtime, &newer.known), D0_ERR_ARGUMENT, "size");

    d0_options older;
    memset(&older, 0xff, sizeof older);
    older.size = offsetof(d0_options, memory_limit);
    older.devices = "0,0,0";
    describe_first(&older, 3);

    ASSERT_FAILS(d0_runtime_open(&runtime, &(d0_options){0}), D0_ERR_ARGUMENT, "size", "D0_INIT");
    d0_options options = D0_INIT(d0_options);
    options.flags = 1U << 20;
    ASSERT_FAILS(d0_runtime_open(&runtime, &options), D0_ERR_ARGUMENT, "flags");
}
END_TEST

START_TEST(device_info_is_filled_to_its_size_alone)
{
    d0_device_info full = D0_INIT(d0_device_info), older = D0_INIT(d0_device_info);
    ASSERT_OK(d0_device_describe(&full, 0));
    older.size = offsetof(d0_device_info, index);
    older.index = older.compute_units = -7;
    ASSERT_OK(d0_device_describe(&older, 0));
    ck_assert_uint_eq(older.size, offsetof(d0_device_info, index));
    ck_assert_str_eq(older.name, full.name);
    ck_assert_int_eq(older.index, -7);
    ck_assert_int_eq(older.compute_units, -7);

    struct {
        d0_device_info known;
        uint64_t future;
    } newer = {.known.size = sizeof newer, .future = 5};
    ASSERT_OK(d0_device_describe(&newer.known, 0));
    ck_assert_int_eq(newer.known.compute_units, full.compute_units);
    ck_assert_uint_eq(newer.future, 0);
    ASSERT_FAILS(d0_device_describe(&(d0_device_info){0}, 0), D0_ERR_ARGUMENT, "size");
}
END_TEST

typedef struct warnings {
    tally count;
    char last[1024];
} warnings;

static void keep_warning(void *context, const char *message)
{
    warnings *log = context;
    snprintf(log->last, sizeof log->last, "%s", message);
    tally_raise(&log->count);
}

/* A folder inside a regular file, which nobody can make. */
static char *impossible_folder(void)
{
    char *folder = make_scratch_folder(), *path;
    ck_assert_int_gt(asprintf(&path, "%s/file/cache", folder), 0);
    free(folder);
    char *last_slash = strrchr(path, '/');
    *last_slash = '\0';
    FILE *file = fopen(path, "w");
    ck_assert_ptr_nonnull(file);
    fclose(file);
    *last_slash = '/';
    return path;
}

START_TEST(warnings_go_to_the_log_callback)
{
    warnings log = {.count = TALLY_INIT};
    char *path = impossible_folder();
    d0_options options = D0_INIT(d0_options);
    options.log = keep_warning;
    options.log_context = &log;
    compile_something(&options);
    ck_assert_int_eq(tally_count(&log.count), 0);

    options.cache_directory = path;
    compile_something(&options);
    ck_assert_int_eq(tally_count(&log.count), 1);
    ck_assert_ptr_nonnull(strstr(log.last, "cache"));
    ck_assert(!pthread_equal(log.count.raised_by, pthread_self()));
    free(path);
}
END_TEST

START_TEST(nothing_is_printed_unasked)
{
    char *path = impossible_folder();
    FILE *output = tmpfile();
    ck_assert_ptr_nonnull(output);
    fflush(NULL);
    int saved[] = {dup(STDOUT_FILENO), dup(STDERR_FILENO)};
    dup2(fileno(output), STDOUT_FILENO);
    dup2(fileno(output), STDERR_FILENO);

    d0_options options = D0_INIT(d0_options);
    options.cache_directory = path;
    d0_runtime *runtime;
    ASSERT_OK(d0_runtime_open(&runtime, &options));
    d0_array *x = counting_array(runtime, D0_SHAPE(4), 0), *y;
    ASSERT_VALUES(reduce_array(x, D0_SUM, D0_AXIS_ALL), int64_t, 6);
    ASSERT_FAILS(d0_array_view_rows(&y, x, 3, 3), D0_ERR_SHAPE, "rows");
    /* Code that draws a warning from the compiler. */
    ASSERT_OK(d0_map(&y, make_kernel(runtime, D0_ELEMENT, "x == 1; d0_result = x;"),
                     D0_ARGS(d0_in("x", x), d0_result_type(D0_I32))));
    assert_counts_from(y, 0);
    close_runtime(runtime);

    fflush(NULL);
    dup2(saved[0], STDOUT_FILENO);
    dup2(saved[1], STDERR_FILENO);
    char printed[512] = "";
    rewind(output);
    ck_assert_msg(fread(printed, 1, sizeof printed - 1, output) == 0, "printed: %s", printed);
    fclose(output);
    free(path);
}
END_TEST

START_TEST(two_runtimes_do_not_touch_each_other)
{
    d0_runtime *first = open_repeated(2), *second = open_repeated(3);
    gate held = {.open = TALLY_INIT, .failure = D0_ERR_IO};
    d0_array *stuck = plus(gated_array(first, &held), 1, NULL);
    d0_array *x = plus(counting_array(second, D0_SHAPE(GATED_ROWS), 0), 1, NULL);
    ASSERT_OK(d0_runtime_wait(second, D0_FOREVER));
    ASSERT_FAILS(try_add(x, stuck, 1, NULL), D0_ERR_ARGUMENT, "runtime");
    ASSERT_FAILS(d0_array_copy(stuck, x), D0_ERR_ARGUMENT, "runtime");
    tally_raise(&held.open);
    ASSERT_FAILS(d0_runtime_wait(first, D0_FOREVER), D0_ERR_IO, "the gate failed");
    close_runtime(first);
    assert_counts_from(plus(x, 1, NULL), 2);
    close_runtime(second);
}
END_TEST

typedef struct relay {
    d0_array *x;
    int legs_left;
    tally finished;
} relay;

static void run_next_leg(void *context, d0_status status, const char *message)
{
    relay *race = context;
    ck_assert_msg(status == D0_OK, "%s", message);
    d0_runtime *runtime = d0_array_runtime(race->x);
    ASSERT_FAILS(d0_runtime_close(&runtime), D0_ERR_STATE, "callback");
    ck_assert_ptr_nonnull(runtime);
    if (race->legs_left-- == 0) {
        tally_raise(&race->finished);
        return;
    }
    d0_event *event;
    ASSERT_OK(try_add(race->x, race->x, 1, &event));
    ASSERT_OK(d0_event_on_done(event, run_next_leg, race));
    ASSERT_OK(d0_event_wait(event, D0_FOREVER));
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    free(read_array(race->x));
    d0_event_free(&event);
}

START_TEST(callbacks_may_launch_and_wait)
{
    d0_runtime *runtime = open_repeated(2);
    d0_event *event;
    relay race = {plus(counting_array(runtime, D0_SHAPE(5), 0), 0, &event), 10, TALLY_INIT};
    ASSERT_OK(d0_event_on_done(event, run_next_leg, &race));
    tally_await(&race.finished, 1);
    ck_assert(!pthread_equal(race.finished.raised_by, pthread_self()));
    assert_counts_from(race.x, 10);
    close_runtime(runtime);
}
END_TEST

static void stall(void *context, d0_status status, const char *message)
{
    (void)status;
    (void)message;
    tally_raise(context);
    tally_await(context, 2);
}

START_TEST(a_slow_callback_does_not_stop_the_devices)
{
    d0_runtime *runtime = open_repeated(2);
    tally steps = TALLY_INIT;
    d0_event *event;
    plus(counting_array(runtime, D0_SHAPE(5), 0), 0, &event);
    ASSERT_OK(d0_event_on_done(event, stall, &steps));
    tally_await(&steps, 1);
    assert_usable(runtime);
    tally_raise(&steps);
    close_runtime(runtime);
}
END_TEST

static double other_threads_cpu_seconds(void)
{
    struct timespec process, thread;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &process);
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &thread);
    return (double)(process.tv_sec - thread.tv_sec) + (process.tv_nsec - thread.tv_nsec) * 1e-9;
}

/* Waits for one quiet tenth of a second, which threads that spin or poll never give. A busy
 * machine can only delay it. */
START_TEST(idle_threads_sleep)
{
    d0_runtime *runtime = open_repeated(4);
    assert_usable(runtime);
    bool quiet = false;
    for (int attempt = 0; attempt < 100 && !quiet; attempt++) {
        double before = other_threads_cpu_seconds();
        nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
        quiet = other_threads_cpu_seconds() - before < 20e-6;
    }
    ck_assert(quiet);
    close_runtime(runtime);
}
END_TEST

void add_embedding_tests(Suite *suite)
{
    TCase *embedding = add_environment_case(suite, "embedding", NULL);
    tcase_add_loop_test(embedding, options_override_variables, 0, 2);
    tcase_add_test(embedding, a_bad_variable_is_named_unless_ignored);
    tcase_add_test(embedding, the_cache_goes_where_it_is_told);
    tcase_add_test(embedding, options_of_an_older_or_newer_size_work);
    tcase_add_test(embedding, device_info_is_filled_to_its_size_alone);
    tcase_add_test(embedding, warnings_go_to_the_log_callback);
    tcase_add_test(embedding, nothing_is_printed_unasked);
    tcase_add_test(embedding, two_runtimes_do_not_touch_each_other);
    tcase_add_test(embedding, callbacks_may_launch_and_wait);
    tcase_add_test(embedding, a_slow_callback_does_not_stop_the_devices);
    tcase_add_test(embedding, idle_threads_sleep);
}
