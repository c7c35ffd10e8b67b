/* Where float64 work goes when some devices lack it. The layer fails any program that uses it
 * there. */
#include "job.h"

#include <string.h>

enum { COUNT = 1000 };

static const strict_gpu_traits without = {.no_fp64 = true};
static const strict_gpu_traits cpu = {.cpu = true};

/* A bit for each device that has run a kernel since the counters were reset. */
static unsigned devices_used(void)
{
    unsigned used = 0;
    for (int device = 0; device < DEVICES; device++)
        used |= (unsigned)(COUNTER(device, kernels) > 0) << device;
    return used;
}

/* Each value needs more than 24 bits, and the sum is exact in 53. */
static void assert_float64_sum_runs_on(struct job job, unsigned devices)
{
    double values[COUNT];
    for (int i = 0; i < COUNT; i++)
        values[i] = i + 0x1p-30;
    start_counting(job);
    d0_array *x = split_array(job.runtime, D0_F64, D0_SHAPE(COUNT), values);
    ASSERT_VALUES(reduce(job, x, D0_AXIS_ALL), double, 499500 + COUNT * 0x1p-30);
    ck_assert_uint_eq(devices_used(), devices);
}

static void assert_integer_sum_runs_on(struct job job, unsigned devices)
{
    start_counting(job);
    ck_assert_int_eq(sum_of(job, job.x), RAMP_SUM(ELEMENTS));
    ck_assert_uint_eq(devices_used(), devices);
}

static void assert_explained(d0_runtime *runtime, const char *word)
{
    const char *reason = d0_runtime_fallback(runtime);
    ck_assert_ptr_nonnull(reason);
    ck_assert_msg(strstr(reason, "float64") && strstr(reason, word), "the reason is: %s", reason);
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    ck_assert_msg(strstr(warnings(), reason), "the warnings are: %s", warnings());
}

START_TEST(auto_takes_the_gpus_and_leaves_the_cpu)
{
    gpu->set_traits(0, cpu);
    struct job job = open_job("auto");
    ck_assert_int_eq(d0_runtime_device_count(job.runtime), 3);
    assert_float64_sum_runs_on(job, 0xE);
    ck_assert_ptr_null(d0_runtime_fallback(job.runtime));
    close_runtime(job.runtime);
    ck_assert_str_eq(warnings(), "");
}
END_TEST

START_TEST(float64_goes_to_the_gpus_that_have_it)
{
    gpu->set_traits(0, without);
    gpu->set_traits(3, cpu);
    struct job job = open_job("auto");
    assert_float64_sum_runs_on(job, 0x6);
    assert_integer_sum_runs_on(job, 0x7);
    assert_explained(job.runtime, "GPUs");

    /* Only the literal makes this float64 work, and a third of its rows lie on device 0. */
    int32_t expected[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++)
        expected[i] = i + 16777217;
    d0_array *y;
    start_counting(job);
    ASSERT_OK(d0_map(&y, make_kernel(job.runtime, D0_EXPRESSION, "x + 16777217.0"),
                     D0_ARGS(d0_in("x", job.x), d0_result_type(D0_I32))));
    ASSERT_HOLDS(y, expected);
    ck_assert_uint_eq(devices_used(), 0x6);
    close_runtime(job.runtime);
}
END_TEST

START_TEST(float64_goes_to_the_cpu_if_no_gpu_has_it)
{
    gpu->set_traits(STRICT_GPU_ALL, without);
    gpu->set_traits(1, cpu);
    struct job job = open_job("auto");
    assert_float64_sum_runs_on(job, 0x2);
    assert_integer_sum_runs_on(job, 0xD);
    assert_explained(job.runtime, "CPU");
    for (int device = 0; device < d0_runtime_device_count(job.runtime); device++) {
        d0_device_info info = D0_INIT(d0_device_info);
        ASSERT_OK(d0_runtime_describe(&info, job.runtime, device));
        ck_assert(info.float64 == (info.index == 1));
        ck_assert(info.float64_only == (info.index == 1));
    }
    close_runtime(job.runtime);
}
END_TEST

/* The refusal may come with the array, or with the launch. */
static d0_status try_float64_sum(struct job job)
{
    d0_array *x;
    d0_status status = d0_array_create(&x, job.runtime, D0_F64, D0_SHAPE(COUNT), D0_SPLIT);
    return status ? status : d0_reduce(&x, job.same, D0_SUM, D0_AXIS_ALL, D0_ARGS(d0_in("x", x)));
}

static const struct {
    const char *devices;
    bool device_0_has_it;
    unsigned selected;
} refusals[] = {{"1", true, 0x2}, {"0,1", true, 0x3}, {"gpu", true, 0xF}, {"auto", false, 0xF}};

START_TEST(float64_is_refused_where_it_has_nowhere_to_go)
{
    gpu->set_traits(STRICT_GPU_ALL, without);
    gpu->set_traits(0, (strict_gpu_traits){.no_fp64 = !refusals[_i].device_0_has_it});
    struct job job = open_job(refusals[_i].devices);
    ASSERT_FAILS(try_float64_sum(job), D0_ERR_UNSUPPORTED, "float64");
    d0_array *y;
    ASSERT_FAILS(d0_map(&y, job.add, D0_ARGS(d0_in("x", job.x), d0_f64("k", 0.5))),
                 D0_ERR_UNSUPPORTED, "float64");
    ASSERT_FAILS(d0_reduce(&y, job.same, D0_MEAN, D0_AXIS_ALL, D0_ARGS(d0_in("x", job.x))),
                 D0_ERR_UNSUPPORTED, "float64");
    assert_integer_sum_runs_on(job, refusals[_i].selected);
    close_runtime(job.runtime);
}
END_TEST

START_TEST(float32_work_needs_no_float64)
{
    gpu->set_traits(STRICT_GPU_ALL, without);
    struct job job = open_job("0,1");
    d0_array *mean;
    ASSERT_OK(d0_reduce(&mean,
                        make_kernel(job.runtime, D0_EXPRESSION, "x * 0.5f + (d0_normal() > 99)"),
                        D0_MEAN, D0_AXIS_ALL, D0_ARGS(d0_in("x", job.x))));
    ASSERT_VALUES(mean, float, (ELEMENTS - 1) / 4.0F);
    close_runtime(job.runtime);
}
END_TEST

void add_float64_tests(TCase *test_case)
{
    tcase_add_test(test_case, auto_takes_the_gpus_and_leaves_the_cpu);
    tcase_add_test(test_case, float64_goes_to_the_gpus_that_have_it);
    tcase_add_test(test_case, float64_goes_to_the_cpu_if_no_gpu_has_it);
    tcase_add_loop_test(test_case, float64_is_refused_where_it_has_nowhere_to_go, 0,
                        COUNT_OF(refusals));
    tcase_add_test(test_case, float32_work_needs_no_float64);
}
