/* Each call, and each command, of a map and a sum on two devices fails in turn. */
#include "failure.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define TRY(call)                                                                                  \
    do {                                                                                           \
        d0_status outcome = (call);                                                                \
        if (outcome != D0_OK)                                                                      \
            return outcome;                                                                        \
    } while (0)

/* Names the planned failure in messages. */
static char plan[64];

/* Whatever is reported as a success must be right. */
static d0_status map_and_sum(d0_runtime *runtime)
{
    static int32_t values[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++)
        values[i] = i;
    struct job job = {.runtime = runtime};
    d0_array *y;
    d0_array *sum;
    TRY(d0_kernel_expr(&job.add, runtime, "x + k"));
    TRY(d0_kernel_expr(&job.same, runtime, "x"));
    TRY(d0_array_from_host(&job.x, runtime, D0_I32, D0_SHAPE(ROWS, COLUMNS), D0_SPLIT, values));
    TRY(d0_map(&y, job.add, D0_ARGS(d0_in("x", job.x), d0_i32("k", 1))));
    TRY(d0_reduce(&sum, job.same, D0_SUM, D0_AXIS_ALL, D0_ARGS(d0_in("x", y))));
    int64_t total = 0;
    TRY(d0_array_read(sum, &total, sizeof total));
    ck_assert_msg(total == RAMP_SUM(ELEMENTS) + ELEMENTS, "%s (%s): the sum is %" PRId64, plan,
                  gpu->failed_function(), total);
    TRY(d0_array_read(y, values, sizeof values));
    for (int i = 0; i < ELEMENTS; i++)
        if (values[i] != i + 1)
            ck_abort_msg("%s (%s): element %d is %d", plan, gpu->failed_function(), i, values[i]);
    return D0_OK;
}

static void assert_clean(d0_status status)
{
    bool names_cause = strstr(d0_error_message(), "CL_OUT_OF_RESOURCES") && TOTAL(faults) == 1;
    ck_assert_msg(status == D0_OK || names_cause, "%s (%s) gave %s: %s", plan,
                  gpu->failed_function(), d0_status_name(status), d0_error_message());
}

/* One runtime's life. Returns whether the work had to be repeated, or could not start. */
static bool run_once(const char *cache)
{
    d0_options options = options_for("0,1");
    options.cache_directory = cache;
    d0_runtime *runtime = NULL;
    gpu->reset_counters();
    d0_status status = d0_runtime_open(&runtime, &options);
    if (status == D0_OK)
        status = map_and_sum(runtime);
    assert_clean(status);
    if (runtime && status != D0_OK) {
        assert_clean(d0_runtime_wait(runtime, D0_FOREVER));
        ck_assert_msg(map_and_sum(runtime) == D0_OK, "%s (%s) left the runtime unusable: %s", plan,
                      gpu->failed_function(), d0_error_message());
    }
    if (runtime)
        assert_clean(d0_runtime_close(&runtime));
    strict_gpu_counters seen = gpu->counters(STRICT_GPU_ALL);
    ck_assert_msg(strict_gpu_live_objects(seen) + seen.unfinished_commands + seen.violations == 0,
                  "%s (%s) left %" PRId64 " objects, %" PRId64 " commands and %" PRId64
                  " violations",
                  plan, gpu->failed_function(), strict_gpu_live_objects(seen),
                  seen.unfinished_commands, seen.violations);
    return status != D0_OK;
}

/* Goes on until the run is over before the planned failure. Returns how many runs gave an error. */
static int sweep(bool commands, const char *function, bool cold)
{
    int errors = 0;
    for (int nth = 1;; nth++) {
        snprintf(plan, sizeof plan, "failing %s %d", commands ? "command" : "call", nth);
        if (commands)
            gpu->fail_command(STRICT_GPU_ALL, nth, CL_OUT_OF_RESOURCES);
        else
            gpu->fail_call(STRICT_GPU_ALL, function, nth, CL_OUT_OF_RESOURCES);
        char *cache = cold ? make_scratch_folder() : NULL;
        errors += run_once(cache);
        free(cache);
        if (TOTAL(faults) == 0) {
            ck_assert_int_gt(nth, 1);
            return errors;
        }
    }
}

START_TEST(any_call_may_fail)
{
    ck_assert(!run_once(NULL));
    int64_t commands = TOTAL(commands);
    ck_assert_int_ge(sweep(false, NULL, false), commands);
}
END_TEST

START_TEST(any_command_may_fail)
{
    ck_assert(!run_once(NULL));
    ck_assert(!run_once(NULL));
    int64_t kernels = TOTAL(kernels);
    ck_assert_int_ge(sweep(true, NULL, false), kernels);
}
END_TEST

/* With an empty cache the core also compiles, stores binaries and runs a probe for the type. */
static const char *const cold_functions[] = {"clCreateProgramWithSource", "clBuildProgram",
                                             "clGetProgramInfo", "clCreateCommandQueue"};

START_TEST(any_step_of_a_compilation_may_fail)
{
    sweep(false, cold_functions[_i], true);
}
END_TEST

void add_sweep_tests(TCase *test_case)
{
    tcase_add_test(test_case, any_call_may_fail);
    tcase_add_test(test_case, any_command_may_fail);
    tcase_add_loop_test(test_case, any_step_of_a_compilation_may_fail, 0, COUNT_OF(cold_functions));
}
