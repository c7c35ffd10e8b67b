/* What the Check suites share. Each helper fails the running test if dim0 refuses it.
 *
 * Make no OpenCL call outside a test or a checked fixture: PoCL hangs in a forked child. */
#ifndef TESTS_HARNESS_H
#define TESTS_HARNESS_H

#include <check.h>
#include <dim0/dim0.h>

#define COUNT_OF(list) ((int)(sizeof(list) / sizeof((list)[0])))

#define ASSERT_OK(call) assert_status_at(__FILE__, __LINE__, #call, (call), D0_OK, NULL)

/* ASSERT_FAILS(call, status, "text", ...): the error message holds each text, in any case. */
#define ASSERT_FAILS(call, status, ...)                                                            \
    assert_status_at(__FILE__, __LINE__, #call, (call), status,                                    \
                     (const char *const[]){__VA_ARGS__, NULL})

/* The whole array has the bits of the host data at `expected`. */
#define ASSERT_HOLDS(array, expected) assert_holds_at(__FILE__, __LINE__, array, expected)

/* ASSERT_VALUES(array, int32_t, 1, 2, 3): the array is these values and no more. */
#define ASSERT_VALUES(array, type, ...)                                                            \
    assert_values_at(__FILE__, __LINE__, array, (const type[]){__VA_ARGS__},                       \
                     sizeof((const type[]){__VA_ARGS__}))

void assert_status_at(const char *file, int line, const char *call, d0_status status,
                      d0_status expected, const char *const *texts);
void assert_holds_at(const char *file, int line, d0_array *array, const void *expected);
void assert_values_at(const char *file, int line, d0_array *array, const void *expected,
                      size_t bytes);

enum { MAX_DEVICES = 4 };

/* `devices` is as DIM0_DEVICES. */
d0_runtime *open_devices(const char *devices, d0_kernel_shape shape);

/* Device 0, `count` times over. */
d0_runtime *open_repeated(int count);

/* The same, with a memory limit for each. */
d0_runtime *open_limited(int count, uint64_t bytes);

/* Also asserts that no work that was still under way failed. */
void close_runtime(d0_runtime *runtime);

/* `data` may be NULL, for zeros. */
d0_array *split_array(d0_runtime *runtime, d0_type type, d0_shape shape, const void *data);
d0_array *shared_array(d0_runtime *runtime, d0_type type, d0_shape shape, const void *data);

d0_kernel *make_kernel(d0_runtime *runtime, d0_form form, const char *code);

/* The caller frees the result. */
void *read_array(d0_array *array);

int64_t rows_held(d0_array *array, int device);
int devices_with_rows(d0_array *array);

int64_t shape_elements(d0_shape shape);

/* Zeroed memory, never NULL. */
void *allocate(int64_t count, size_t size);

/* A new empty folder under the build's scratch folder. The caller frees the name. */
char *make_scratch_folder(void);

/* SplitMix64, for seeded tests. */
uint64_t next_random(uint64_t *state);
int64_t random_below(uint64_t *state, int64_t limit);

enum { HANG_SECONDS = 300 };

/* A case in `suite` whose time limit only guards against hangs. `tags` may be NULL. */
TCase *add_case(Suite *suite, const char *name, const char *tags);

/* Runs and frees the runner, as Check's CK_* variables say. Returns the exit status for main:
 * running no test at all is a failure. */
int run_tests(SRunner *runner);

#endif
