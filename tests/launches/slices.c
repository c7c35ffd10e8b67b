/* Long kernels on a simulated GPU. The spy gives each work-group a cost, so the tests judge how
 * many a launch has. Every kernel adds to its array in place, which shows a group that ran twice or
 * never. */
#include "../layer/load.h"
#include "launches.h"
#include "reference.h"

#include <stdlib.h>

enum { UNITS = 2, ELEMENTS = 300 * 1024 };

/* Each kernel here has about 300 groups. */
static const double GROUP_SECONDS = 2e-3;

#define ADD_N "for (int i = 0; i < n; i++) x += 1;"

static void start(void)
{
    spy_start((spy_settings){.compute_units = UNITS});
    prepare_layer();
    setenv("POCL_DEVICES", "basic", 1); /* whose work is counted in CPU time */
    gpu = strict_gpu_find();
    ck_assert_ptr_nonnull(gpu);
}

static float *ramp(int64_t count, int added)
{
    float *values = allocate(count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)(i % 1009 + added);
    return values;
}

static d0_array *ramp_array(d0_runtime *runtime, d0_shape shape)
{
    float *values = ramp(shape_elements(shape), 0);
    d0_array *array = split_array(runtime, D0_F32, shape, values);
    free(values);
    return array;
}

static void assert_added(d0_array *x, int added)
{
    float *expected = ramp(shape_elements(d0_array_shape(x)), added);
    ASSERT_HOLDS(x, expected);
    free(expected);
}

/* Tenths round, so their sum shows its order. */
static void assert_sum_of_tenths(d0_array *result, d0_shape shape, int added, d0_axis axis)
{
    float *values = ramp(shape_elements(shape), added);
    for (int64_t i = 0; i < shape_elements(shape); i++)
        values[i] *= 0.1F;
    void *expected = reference_reduce(host_matrix_of(D0_F32, shape, values), D0_SUM, axis);
    ASSERT_HOLDS(result, expected);
    free(expected);
    free(values);
}

static sightings collect(d0_runtime *runtime)
{
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    return spy_collect();
}

/* Slices aim at 25 groups. The rest of the margin is for a busy machine. */
static void assert_sliced(d0_runtime *runtime)
{
    const sightings seen = collect(runtime);
    ck_assert_int_ge(seen.groups, 250);
    ck_assert_int_le(seen.most_groups, 175);
}

typedef struct adder {
    d0_runtime *runtime;
    d0_kernel *kernel;
    d0_array *x;
    int added;
} adder;

static adder open_adder(void)
{
    d0_runtime *runtime = open_repeated(1);
    return (adder){runtime, make_kernel(runtime, D0_ELEMENT, ADD_N),
                   ramp_array(runtime, D0_SHAPE(ELEMENTS)), 0};
}

static void add(adder *self, int n)
{
    ASSERT_OK(d0_launch(self->kernel, D0_ARGS(d0_inout("x", self->x), d0_i32("n", n))));
    self->added += n;
}

/* On a busy machine, it may take many runs to time a short one. Kernels stay skipped. */
static void make_known(adder *self)
{
    int tries = 0;
    spy_skip_kernels(true);
    do {
        ck_assert_msg(tries++ < 200, "a short kernel never went in one launch");
        add(self, 1);
    } while (collect(self->runtime).launches > 1);
}

static void close_adder(const adder *self)
{
    assert_added(self->x, self->added);
    close_runtime(self->runtime);
}

START_TEST(a_long_map_is_sliced_every_time)
{
    adder self = open_adder();
    spy_slow_down(GROUP_SECONDS);
    for (int run = 0; run < 2; run++) {
        add(&self, 1);
        assert_sliced(self.runtime);
    }
    close_adder(&self);
}
END_TEST

START_TEST(a_small_launch_is_queued_at_once)
{
    adder self = open_adder();
    self.x = ramp_array(self.runtime, D0_SHAPE(1000));
    (void)collect(self.runtime);
    gpu->hold(0);
    for (int run = 0; run < 5; run++)
        add(&self, 1);
    EVENTUALLY(TOTAL(kernels) == 5);
    gpu->resume(0);
    close_adder(&self);
}
END_TEST

/* A stall of the machine may drop the record, and then there is another try. */
static bool queues_ahead(adder *self)
{
    spy_skip_kernels(false);
    gpu->reset_counters();
    gpu->hold(0);
    for (int run = 0; run < 5; run++)
        add(self, 1);
    for (int naps = 0; naps < 1000 && TOTAL(kernels) < 5; naps++)
        nap(1);
    const bool are_queued = TOTAL(kernels) == 5;
    gpu->resume(0);
    return collect(self->runtime).launches == 5 && are_queued;
}

START_TEST(a_kernel_that_proved_short_is_queued_ahead)
{
    adder self = open_adder();
    int tries = 0;
    do {
        ck_assert_int_lt(tries++, 50);
        make_known(&self);
    } while (!queues_ahead(&self));
    close_runtime(self.runtime);
}
END_TEST

START_TEST(a_larger_scalar_has_it_timed_again)
{
    adder self = open_adder();
    make_known(&self);
    spy_slow_down(GROUP_SECONDS);
    add(&self, 1000);
    assert_sliced(self.runtime);
    close_runtime(self.runtime);
}
END_TEST

START_TEST(a_larger_extent_has_it_timed_again)
{
    adder self = open_adder();
    d0_kernel *kernel =
        make_kernel(self.runtime, D0_ELEMENT, "for (long i = 0; i < d0_extent(1); i += 1000) x++;");
    d0_array *wide = ramp_array(self.runtime, D0_SHAPE(ELEMENTS / 128, 128));
    d0_array *narrow = ramp_array(self.runtime, D0_SHAPE(ELEMENTS / 2, 2));
    for (int i = 0; i < 3; i++)
        ASSERT_OK(d0_launch(kernel, D0_ARGS(d0_inout("x", narrow))));
    (void)collect(self.runtime);
    spy_slow_down(GROUP_SECONDS);
    ASSERT_OK(d0_launch(kernel, D0_ARGS(d0_inout("x", wide))));
    assert_sliced(self.runtime);
    close_runtime(self.runtime);
}
END_TEST

START_TEST(one_long_launch_has_it_timed_again)
{
    adder self = open_adder();
    make_known(&self);
    spy_slow_down(GROUP_SECONDS);
    add(&self, 1);
    (void)collect(self.runtime);
    add(&self, 1);
    assert_sliced(self.runtime);
    close_runtime(self.runtime);
}
END_TEST

START_TEST(a_launch_that_does_nothing_proves_nothing)
{
    adder self = open_adder();
    d0_array *flag = shared_array(self.runtime, D0_I32, D0_SCALAR, NULL);
    const d0_args arguments = D0_ARGS(d0_inout("x", self.x), d0_i32("n", 1), d0_when(flag));
    for (int run = 0; run < 5; run++)
        ASSERT_OK(d0_launch(self.kernel, arguments));
    (void)collect(self.runtime);
    spy_slow_down(GROUP_SECONDS);
    ASSERT_OK(d0_array_write(flag, &(int32_t){256}, sizeof(int32_t)));
    ASSERT_OK(d0_launch(self.kernel, arguments));
    self.added++;
    assert_sliced(self.runtime);
    close_adder(&self);
}
END_TEST

/* Here the device itself is slow, and the enqueue returns at once. Nearly all the work is in the
 * last third of the rows. */
START_TEST(a_cheap_start_does_not_make_a_long_slice)
{
    enum { ROWS = 300 * 128, COSTLY = 1000 };
    d0_runtime *runtime = open_repeated(1);
    int32_t *counts = allocate(ROWS, sizeof *counts);
    for (int row = 2 * ROWS / 3; row < ROWS; row++)
        counts[row] = COSTLY;
    const d0_args arguments =
        D0_ARGS(d0_inout("x", ramp_array(runtime, D0_SHAPE(ROWS))),
                d0_in("n", split_array(runtime, D0_I32, D0_SHAPE(ROWS), counts)));
    double speed = 1;
    for (int run = 0; run < 3; run++) {
        gpu->set_speed(0, speed);
        gpu->reset_counters();
        ASSERT_OK(d0_launch(make_kernel(runtime, D0_SERIAL_ROW, ADD_N), arguments));
        (void)collect(runtime);
        /* The first run compiles, and the second shows the speed at which the third takes 0.5 s. */
        speed = run == 1 ? 2e-9 * (double)TOTAL(kernel_nanoseconds) : 1;
    }
    ck_assert_int_lt(TOTAL(longest_kernel_nanoseconds), TOTAL(kernel_nanoseconds) * 2 / 3);
    free(counts);
    close_runtime(runtime);
}
END_TEST

/* Steps 0 and 1 are planned, since the first brings the arrays. Step 2 is replayed. */
START_TEST(a_loop_is_sliced_until_it_stops)
{
    const int last = _i;
    adder self = open_adder();
    d0_loop_options options = D0_INIT(d0_loop_options);
    d0_loop *loop;
    options.until = shared_array(self.runtime, D0_BOOL, D0_SCALAR, NULL);
    ASSERT_OK(d0_loop_begin(&loop, self.runtime));
    add(&self, 1);
    ASSERT_OK(d0_launch(make_kernel(self.runtime, D0_SINGLE, "done = d0_step == last;"),
                        D0_ARGS(d0_out("done", options.until), d0_i32("last", last))));
    ASSERT_OK(d0_loop_end(loop));
    spy_slow_down(GROUP_SECONDS);
    ASSERT_OK(d0_loop_run(loop, 100, &options, NULL));
    assert_sliced(self.runtime);
    self.added = last + 1;
    close_adder(&self);
}
END_TEST

START_TEST(a_long_reduction_keeps_its_bits)
{
    static const struct {
        int64_t rows, columns;
        d0_axis axis;
    } cases[] = {{1201, 1000, D0_AXIS_ROWS}, {3, 400001, D0_AXIS_ALL}, {4801, 250, D0_AXIS_0}};
    const d0_shape shape = D0_SHAPE(cases[_i].rows, cases[_i].columns);
    d0_runtime *runtime = open_repeated(1);
    d0_array *x = ramp_array(runtime, shape);
    d0_array *sum;
    spy_slow_down(GROUP_SECONDS);
    ASSERT_OK(d0_reduce(&sum, make_kernel(runtime, D0_ELEMENT, ADD_N " d0_result = x * 0.1f;"),
                        D0_SUM, cases[_i].axis,
                        D0_ARGS(d0_inout("x", x), d0_i32("n", 1), d0_result_type(D0_F32))));
    assert_sliced(runtime);
    assert_sum_of_tenths(sum, shape, 1, cases[_i].axis);
    assert_added(x, 1);
    close_runtime(runtime);
}
END_TEST

/* The longer scratch has room for 70 workers. */
START_TEST(long_rows_are_sliced)
{
    static const struct {
        d0_form form;
        int64_t rows, scratch;
    } cases[] = {{D0_SERIAL_ROW, 300 * 128 + 5, 1},
                 {D0_SERIAL_ROW, 300 * 32 + 5, 7450},
                 {D0_TEAM_ROW, 301, 1}};
    const bool is_team = cases[_i].form == D0_TEAM_ROW;
    const d0_shape shape = D0_SHAPE(cases[_i].rows);
    d0_runtime *runtime = open_limited(1, 64 << 20);
    d0_array *x = ramp_array(runtime, shape);
    d0_array *sum = shared_array(runtime, D0_F32, D0_SCALAR, NULL);
    d0_kernel *kernel = make_kernel(runtime, cases[_i].form,
                                    is_team ? "d0_once own[0] = x + 1; x = own[0]; y = x * 0.1f;"
                                            : "own[0] = x;" ADD_N "x = own[0] + n; y = x * 0.1f;");
    spy_slow_down(GROUP_SECONDS);
    ASSERT_OK(d0_launch(kernel, D0_ARGS(d0_inout("x", x), d0_i32("n", 1),
                                        d0_scratch("own", D0_F32, cases[_i].scratch),
                                        d0_reduced("y", D0_F32, D0_SUM, D0_AXIS_ALL, sum))));
    assert_sliced(runtime);
    assert_sum_of_tenths(sum, shape, 1, D0_AXIS_ALL);
    assert_added(x, 1);
    close_runtime(runtime);
}
END_TEST

/* Small groups leave many partials, and the limit has room for 128. */
START_TEST(partials_beyond_the_budget_go_in_slabs)
{
    const d0_shape shape = _i ? D0_SHAPE(140, 4100) : D0_SHAPE(270, 2100);
    d0_runtime *runtime = open_limited(1, 16 << 10);
    d0_kernel *kernel = make_kernel(
        runtime, D0_ELEMENT, "float x = d0_position + d0_row;" ADD_N "d0_result = x * 0.1f;");
    float *values = allocate(shape_elements(shape), sizeof *values);
    for (int64_t row = 0; row < shape.dims[0]; row++)
        for (int64_t column = 0; column < shape.dims[1]; column++)
            values[row * shape.dims[1] + column] = (float)(row + column) * 0.1F;
    for (d0_axis axis = D0_AXIS_ALL; axis <= D0_AXIS_ROWS; axis += D0_AXIS_ROWS - D0_AXIS_ALL) {
        d0_array *sum;
        ASSERT_OK(d0_reduce(&sum, kernel, D0_SUM, axis,
                            D0_ARGS(d0_i32("n", 0), d0_domain(shape), d0_result_type(D0_F32))));
        void *expected = reference_reduce(host_matrix_of(D0_F32, shape, values), D0_SUM, axis);
        ASSERT_HOLDS(sum, expected);
        ck_assert_int_le(collect(runtime).most_groups, 128);
        free(expected);
    }
    free(values);
    close_runtime(runtime);
}
END_TEST

/* Giving up a spare buffer earns a second try. False if it had expired by then. */
static bool survives_a_refused_slice(void)
{
    adder self = open_adder();
    d0_array *spare = ramp_array(self.runtime, D0_SHAPE(ELEMENTS));
    adder small = self;
    small.x = ramp_array(self.runtime, D0_SHAPE(1000));
    add(&small, 1);
    (void)collect(self.runtime);
    gpu->reset_counters();
    d0_array_free(&spare);
    gpu->fail_call(0, "clEnqueueNDRangeKernel", 2, CL_MEM_OBJECT_ALLOCATION_FAILURE);
    add(&self, 1);
    const d0_status status = d0_runtime_wait(self.runtime, D0_FOREVER);
    ck_assert_int_eq(TOTAL(faults), 1);
    if (status == D0_OK)
        assert_added(self.x, self.added);
    else
        ck_assert_int_eq(status, D0_ERR_MEMORY);
    close_runtime(self.runtime);
    return status == D0_OK;
}

START_TEST(only_the_slice_that_lacked_memory_is_repeated)
{
    for (int tries = 1; !survives_a_refused_slice(); tries++)
        ck_assert_int_lt(tries, 10);
}
END_TEST

START_TEST(a_device_lost_between_slices_fails_the_launch)
{
    adder self = open_adder();
    (void)collect(self.runtime);
    spy_slow_down(GROUP_SECONDS);
    gpu->fail_command(0, 1 + 3 * _i, CL_OUT_OF_RESOURCES);
    add(&self, 1);
    ck_assert_int_eq(d0_array_wait(self.x, D0_FOREVER), D0_ERR_DEVICE_LOST);
    (void)d0_runtime_close(&self.runtime);
}
END_TEST

void add_slice_tests(Suite *suite)
{
    TCase *slices = add_case(suite, "slices", NULL);
    tcase_add_checked_fixture(slices, start, assert_nothing_left);
    tcase_add_test(slices, a_long_map_is_sliced_every_time);
    tcase_add_test(slices, a_small_launch_is_queued_at_once);
    tcase_add_test(slices, a_kernel_that_proved_short_is_queued_ahead);
    tcase_add_test(slices, a_larger_scalar_has_it_timed_again);
    tcase_add_test(slices, a_larger_extent_has_it_timed_again);
    tcase_add_test(slices, one_long_launch_has_it_timed_again);
    tcase_add_test(slices, a_launch_that_does_nothing_proves_nothing);
    tcase_add_test(slices, a_cheap_start_does_not_make_a_long_slice);
    tcase_add_loop_test(slices, a_loop_is_sliced_until_it_stops, 1, 3);
    tcase_add_loop_test(slices, a_long_reduction_keeps_its_bits, 0, 3);
    tcase_add_loop_test(slices, long_rows_are_sliced, 0, 3);
    tcase_add_loop_test(slices, partials_beyond_the_budget_go_in_slabs, 0, 2);
    tcase_add_test(slices, only_the_slice_that_lacked_memory_is_repeated);
    tcase_add_loop_test(slices, a_device_lost_between_slices_fails_the_launch, 0, 2);
}
