#include "harness.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MESSAGE_BYTES = 1 << 16 };

void assert_status_at(const char *file, int line, const char *call, d0_status status,
                      d0_status expected, const char *const *texts)
{
    const char *message = status == D0_OK ? "" : d0_error_message();
    if (status != expected)
        ck_abort_msg("%s:%d: %s gave %s, not %s: %.8000s", file, line, call, d0_status_name(status),
                     d0_status_name(expected), message);
    for (; texts && *texts; texts++)
        if (!strcasestr(message, *texts))
            ck_abort_msg("%s:%d: \"%s\" is not in the message: %.8000s", file, line, *texts,
                         message);
}

static uint64_t element_bits(const void *data, size_t size, size_t index)
{
    uint64_t bits = 0;
    memcpy(&bits, (const char *)data + index * size, size);
    return bits;
}

void assert_holds_at(const char *file, int line, d0_array *array, const void *expected)
{
    size_t bytes = d0_array_bytes(array);
    size_t size = d0_type_size(d0_array_type(array));
    void *actual = allocate(1, bytes);
    memset(actual, 0xa5, bytes);
    assert_status_at(file, line, "d0_array_read", d0_array_read(array, actual, bytes), D0_OK, NULL);
    for (size_t i = 0; i < bytes / size; i++)
        if (element_bits(actual, size, i) != element_bits(expected, size, i))
            ck_abort_msg("%s:%d: %s element %zu of %zu is 0x%" PRIx64 ", not 0x%" PRIx64, file,
                         line, d0_type_name(d0_array_type(array)), i, bytes / size,
                         element_bits(actual, size, i), element_bits(expected, size, i));
    free(actual);
}

void assert_values_at(const char *file, int line, d0_array *array, const void *expected,
                      size_t bytes)
{
    if (d0_array_bytes(array) != bytes)
        ck_abort_msg("%s:%d: the %s array has %" PRIu64 " bytes, not %zu", file, line,
                     d0_type_name(d0_array_type(array)), d0_array_bytes(array), bytes);
    assert_holds_at(file, line, array, expected);
}

d0_runtime *open_devices(const char *devices, d0_kernel_shape shape)
{
    d0_options options = D0_INIT(d0_options);
    options.devices = devices;
    options.kernel_shape = shape;
    d0_runtime *runtime;
    ASSERT_OK(d0_runtime_open(&runtime, &options));
    return runtime;
}

d0_runtime *open_limited(int count, uint64_t bytes)
{
    static const char *const lists[MAX_DEVICES] = {"0", "0,0", "0,0,0", "0,0,0,0"};
    ck_assert(count >= 1 && count <= MAX_DEVICES);
    d0_options options = D0_INIT(d0_options);
    options.devices = lists[count - 1];
    options.memory_limit = bytes;
    d0_runtime *runtime;
    ASSERT_OK(d0_runtime_open(&runtime, &options));
    ck_assert_int_eq(d0_runtime_device_count(runtime), count);
    return runtime;
}

d0_runtime *open_repeated(int count)
{
    return open_limited(count, 0);
}

void close_runtime(d0_runtime *runtime)
{
    ASSERT_OK(d0_runtime_close(&runtime));
    ck_assert_ptr_null(runtime);
}

static d0_array *placed_array(d0_runtime *runtime, d0_type type, d0_shape shape,
                              d0_placement placement, const void *data)
{
    d0_array *array;
    if (data)
        ASSERT_OK(d0_array_from_host(&array, runtime, type, shape, placement, data));
    else
        ASSERT_OK(d0_array_create(&array, runtime, type, shape, placement));
    return array;
}

d0_array *split_array(d0_runtime *runtime, d0_type type, d0_shape shape, const void *data)
{
    return placed_array(runtime, type, shape, D0_SPLIT, data);
}

d0_array *shared_array(d0_runtime *runtime, d0_type type, d0_shape shape, const void *data)
{
    return placed_array(runtime, type, shape, D0_SHARED, data);
}

d0_kernel *make_kernel(d0_runtime *runtime, d0_form form, const char *code)
{
    d0_kernel *kernel;
    ASSERT_OK(d0_kernel_create(&kernel, runtime, form, code, NULL));
    return kernel;
}

void *read_array(d0_array *array)
{
    void *data = allocate(1, d0_array_bytes(array));
    ASSERT_OK(d0_array_read(array, data, d0_array_bytes(array)));
    return data;
}

int64_t rows_held(d0_array *array, int device)
{
    int64_t rows = -1;
    ASSERT_OK(d0_array_rows_held(&rows, array, device));
    return rows;
}

int devices_with_rows(d0_array *array)
{
    int count = 0;
    for (int device = 0; device < d0_runtime_device_count(d0_array_runtime(array)); device++)
        count += rows_held(array, device) > 0;
    return count;
}

int64_t shape_elements(d0_shape shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape.rank; axis++)
        count *= shape.dims[axis];
    return count;
}

void *allocate(int64_t count, size_t size)
{
    void *memory = calloc(count > 0 ? (size_t)count : 1, size > 0 ? size : 1);
    if (!memory)
        ck_abort_msg("no memory for %" PRId64 " times %zu bytes", count, size);
    return memory;
}

char *make_scratch_folder(void)
{
    const char *build = getenv("abs_top_builddir");
    ck_assert_msg(build, "abs_top_builddir is not set: run this through make check");
    char *name;
    ck_assert_int_gt(asprintf(&name, "%s/tests/scratch/folder-XXXXXX", build), 0);
    ck_assert_msg(mkdtemp(name), "cannot make %s", name);
    return name;
}

uint64_t next_random(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

int64_t random_below(uint64_t *state, int64_t limit)
{
    return (int64_t)(next_random(state) % (uint64_t)limit);
}

static bool shares_process;

/* Check limits a test's time only if it has a process of its own. */
static void guard_against_hangs(void)
{
    if (!shares_process)
        return;
    signal(SIGALRM, SIG_DFL); /* Check's handler would kill the whole process group, with make */
    alarm(HANG_SECONDS);
}

TCase *add_case(Suite *suite, const char *name, const char *tags)
{
    TCase *test_case = tcase_create(name);
    tcase_set_timeout(test_case, HANG_SECONDS);
    tcase_add_checked_fixture(test_case, guard_against_hangs, NULL);
    if (tags)
        tcase_set_tags(test_case, tags);
    suite_add_tcase(suite, test_case);
    return test_case;
}

int run_tests(SRunner *runner)
{
    check_set_max_msg_size(MESSAGE_BYTES);
    shares_process = srunner_fork_status(runner) == CK_NOFORK;
    srunner_run_all(runner, CK_ENV);
    int ran = srunner_ntests_run(runner);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    if (ran == 0)
        puts("No test was selected.");
    return ran > 0 && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
