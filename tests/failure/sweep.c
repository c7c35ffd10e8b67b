/* Each call, and each command, of a workload fails in turn. */
#include "workloads.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const cl_int codes[] = {CL_OUT_OF_RESOURCES, CL_MEM_OBJECT_ALLOCATION_FAILURE, -9999};

typedef struct sweep {
    trial trial;
    bool of_commands;
    const char *function; /* NULL for any */
    cl_int code;
    int stride;    /* from one failure's number to the next */
    bool is_fresh; /* each run has its own runtime; otherwise one serves until it loses a device */
    bool is_cold;  /* and an empty disk cache */
    bool includes_opening;
    char plan[128];
} sweep;

static void assert_clean(const sweep *self, d0_status status)
{
    char code[16];
    snprintf(code, sizeof code, "(%d)", self->code);
    const char *message = d0_error_message();
    const bool names_cause = strstr(message, code) && TOTAL(faults) == 1 &&
                             (status != D0_ERR_DEVICE_LOST || strstr(message, "device "));
    ck_assert_msg(status == D0_OK || names_cause, "%s (%s) gave %s: %s", self->plan,
                  gpu->failed_function(), d0_status_name(status), message);
}

static d0_status open_trial(sweep *self)
{
    trial *run = &self->trial;
    d0_options options = options_for(run->kind->devices);
    char *cache = self->is_cold ? make_scratch_folder() : NULL;
    options.memory_limit = run->kind->memory_limit;
    options.cache_directory = cache;
    options.kernel_shape = D0_KERNEL_SHAPE_CPU; /* the same calls, at a fraction of the cost */
    const d0_status status = d0_runtime_open(&run->runtime, &options);
    free(cache);
    if (status != D0_OK)
        return status;
    run->add = make_kernel(run->runtime, D0_EXPRESSION, "x + k");
    run->same = make_kernel(run->runtime, D0_EXPRESSION, "x");
    run->other = NULL;
    return D0_OK;
}

static void close_trial(sweep *self)
{
    assert_clean(self, d0_runtime_close(&self->trial.runtime));
    /* Nothing else can wait for the unmapping of a pinned ring. */
    if (strcmp(gpu->failed_function(), "clFinish") == 0)
        EVENTUALLY(TOTAL(unfinished_commands) == 0 && TOTAL(live_pinned_bytes) == 0);
    const strict_gpu_counters seen = gpu->counters(STRICT_GPU_ALL);
    ck_assert_msg(strict_gpu_live_objects(seen) + seen.unfinished_commands == 0,
                  "%s (%s) left %" PRId64 " objects and %" PRId64 " commands", self->plan,
                  gpu->failed_function(), strict_gpu_live_objects(seen), seen.unfinished_commands);
}

/* Returns whether the work gave an error. */
static bool work_and_repeat(sweep *self)
{
    trial *run = &self->trial;
    const d0_status status = run->kind->work(run);
    assert_clean(self, status);
    assert_clean(self, d0_runtime_wait(run->runtime, D0_FOREVER));
    if (status != D0_OK && count_survivors(run->runtime) > 0)
        ck_assert_msg(run->kind->work(run) == D0_OK, "%s (%s) left the runtime unusable: %s",
                      self->plan, gpu->failed_function(), d0_error_message());
    return status != D0_OK;
}

/* With 0, nothing fails. */
static bool run_once(sweep *self, int nth)
{
    trial *run = &self->trial;
    snprintf(self->plan, sizeof self->plan, "%s, failing %s %d with %d", run->kind->name,
             self->of_commands ? "command" : "call", nth, self->code);
    if (!run->runtime && !self->includes_opening)
        ASSERT_OK(open_trial(self));
    /* Otherwise the numbers of the calls would depend on whether the programs are built. */
    if (!self->is_fresh && !self->of_commands && COUNTER(0, live_programs) == 0) {
        ASSERT_OK(run->kind->work(run));
        clear_trial(run);
    }
    gpu->reset_counters();
    if (self->of_commands)
        gpu->fail_command(STRICT_GPU_ALL, nth, self->code);
    else
        gpu->fail_call(STRICT_GPU_ALL, self->function, nth, self->code);
    const d0_status opened = run->runtime ? D0_OK : open_trial(self);
    assert_clean(self, opened);
    const bool has_failed = opened != D0_OK || work_and_repeat(self);
    if (nth == 0 && run->kind->assert_path)
        run->kind->assert_path();
    clear_trial(run);
    if (run->runtime && (self->is_fresh || TOTAL(faults) == 0 ||
                         count_survivors(run->runtime) < d0_runtime_device_count(run->runtime)))
        close_trial(self);
    gpu->fail_command(STRICT_GPU_ALL, 0, 0);
    gpu->fail_call(STRICT_GPU_ALL, NULL, 0, 0);
    ck_assert_msg(TOTAL(violations) == 0, "%s (%s) led to a violation", self->plan,
                  gpu->failed_function());
    return has_failed;
}

/* Goes on until the run is over before the planned failure. */
static void run_sweep(const workload *kind, sweep self)
{
    const int64_t elements = kind->rows * kind->columns;
    int32_t *ramp = ramp_values(elements, 0);
    self.trial = (trial){.kind = kind,
                         .plan = self.plan,
                         .ramp = ramp,
                         .found = allocate(elements, sizeof(int32_t))};
    gpu->set_traits(STRICT_GPU_ALL, (strict_gpu_traits){.cpu = kind->on_cpus});
    ck_assert(!run_once(&self, 0));
    const int64_t kernels = TOTAL(kernels);
    int errors = 0;
    int nth = 0;
    do
        errors += run_once(&self, nth += self.stride);
    while (TOTAL(faults) > 0);
    ck_assert_int_gt(nth, self.stride);
    /* Half, since the first run may have had more of them, and a refusal may be made good. */
    if (!self.function)
        ck_assert_int_ge(errors, kernels / 2 + 1);
    free(ramp);
    free(self.trial.found);
}

/* The first workload also has the calls that open a runtime. A lane makes its pinned ring once. */
static void sweep_calls(int index, cl_int code, int stride)
{
    const workload *kind = &workloads[index];
    run_sweep(kind, (sweep){.code = code,
                            .stride = stride,
                            .is_fresh = index == 0 || kind->memory_limit >= 1 << 20,
                            .includes_opening = index == 0});
}

static void sweep_commands(int index, cl_int code)
{
    run_sweep(&workloads[index],
              (sweep){.of_commands = true, .code = code, .stride = 1, .is_fresh = true});
}

START_TEST(calls_may_fail)
{
    sweep_calls(_i, CL_OUT_OF_RESOURCES, workloads[_i].quick_stride);
}
END_TEST

/* Markers frame a replay, and a sample of the calls would mostly miss them. */
START_TEST(any_marker_may_be_refused)
{
    run_sweep(&workloads[_i], (sweep){.function = "clEnqueueMarkerWithWaitList",
                                      .code = CL_OUT_OF_RESOURCES,
                                      .stride = 1,
                                      .is_fresh = true});
}
END_TEST

START_TEST(any_command_may_fail)
{
    sweep_commands(_i, CL_OUT_OF_RESOURCES);
}
END_TEST

START_TEST(anything_may_fail_with_any_code)
{
    sweep_calls(_i / COUNT_OF(codes), codes[_i % COUNT_OF(codes)], 1);
    sweep_commands(_i / COUNT_OF(codes), codes[_i % COUNT_OF(codes)]);
}
END_TEST

/* With an empty cache the core also compiles, stores binaries and runs a probe for the type. */
static const char *const cold_functions[] = {"clCreateProgramWithSource", "clBuildProgram",
                                             "clGetProgramInfo", "clCreateCommandQueue"};

START_TEST(any_step_of_a_compilation_may_fail)
{
    run_sweep(&workloads[0], (sweep){.function = cold_functions[_i],
                                     .code = CL_OUT_OF_RESOURCES,
                                     .stride = 1,
                                     .is_fresh = true,
                                     .is_cold = true,
                                     .includes_opening = true});
}
END_TEST

void add_sweep_cases(Suite *suite, bool is_long)
{
    for (int i = 0; i < WORKLOADS; i++) {
        if (!is_long && workloads[i].quick_stride == 0)
            continue;
        TCase *test_case = add_failure_case(suite, workloads[i].name);
        if (is_long) {
            tcase_set_timeout(test_case, 6 * HANG_SECONDS);
            tcase_add_loop_test(test_case, anything_may_fail_with_any_code, i * COUNT_OF(codes),
                                (i + 1) * COUNT_OF(codes));
        } else {
            tcase_add_loop_test(test_case, calls_may_fail, i, i + 1);
            tcase_add_loop_test(test_case, any_command_may_fail, i, i + 1);
            if (workloads[i].has_flag)
                tcase_add_loop_test(test_case, any_marker_may_be_refused, i, i + 1);
        }
    }
    if (!is_long)
        tcase_add_loop_test(add_failure_case(suite, "compiling"),
                            any_step_of_a_compilation_may_fail, 0, COUNT_OF(cold_functions));
}
