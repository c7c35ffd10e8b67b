/* What a loop moves and holds, and how it fails. */
#include "job.h"

#include <dim0/extend.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { STEPS = 100 };

/* A step sums x, derives k from the sum, and adds k to x. */
struct climb {
    struct job job;
    d0_array *last, *done;
    d0_loop *loop;
    d0_loop_options options;
};

static struct climb open_climb(int devices, bool has_flag)
{
    static const char *const lists[] = {"0", "0,1", "0,1,2"};
    struct climb self = {.job = open_job(lists[devices - 1]), .options = D0_INIT(d0_loop_options)};
    d0_runtime *runtime = self.job.runtime;
    d0_array *k = shared_array(runtime, D0_I32, D0_SCALAR, NULL);
    self.last = shared_array(runtime, D0_I64, D0_SCALAR, &(int64_t){-1});
    self.done = shared_array(runtime, D0_BOOL, D0_SCALAR, NULL);
    self.options.until = has_flag ? self.done : NULL;
    ASSERT_OK(d0_loop_begin(&self.loop, runtime));
    ASSERT_OK(
        d0_launch(make_kernel(runtime, D0_SINGLE, "k = sum % 5 + 1; done = d0_step == last;"),
                  D0_ARGS(d0_in("sum", reduce(self.job, self.job.x, D0_AXIS_ALL)),
                          d0_in("last", self.last), d0_out("k", k), d0_out("done", self.done))));
    ASSERT_OK(d0_launch(self.job.add, D0_ARGS(d0_in("x", self.job.x), d0_shared("k", k),
                                              d0_out("d0_result", self.job.x))));
    ASSERT_OK(d0_loop_end(self.loop));
    return self;
}

static d0_status climb(const struct climb *self, int64_t steps)
{
    d0_event *event;
    ASSERT_OK(d0_loop_run(self->loop, steps, &self->options, &event));
    const d0_status status = d0_event_wait(event, D0_FOREVER);
    d0_event_free(&event);
    return status;
}

/* Brings the arrays to their devices. */
static void warm_up(const struct climb *self)
{
    ASSERT_OK(climb(self, 10));
    start_counting(self->job);
}

static int64_t steps_done(const struct climb *self)
{
    int64_t steps;
    ASSERT_OK(d0_loop_tell(&steps, self->loop));
    return steps;
}

static void assert_climbed(const struct climb *self, int64_t steps)
{
    int64_t height = 0;
    for (int64_t step = 0; step < steps; step++)
        height += (RAMP_SUM(ELEMENTS) + height * ELEMENTS) % 5 + 1;
    assert_ramp(self->job.x, (int32_t)height);
}

START_TEST(on_one_device_no_bytes_move)
{
    struct climb self = open_climb(1, false);
    warm_up(&self);
    ASSERT_OK(climb(&self, STEPS));
    ck_assert_int_eq(TOTAL(bytes_to_device), 0);
    ck_assert_int_eq(TOTAL(bytes_from_device), 0);
    assert_climbed(&self, 10 + STEPS);
    close_runtime(self.job.runtime);
}
END_TEST

/* Every step but the first of a batch has one more kernel, which looks at the flag. */
static int64_t count_batches(const struct climb *self, int64_t kernels_a_step)
{
    start_counting(self->job);
    ASSERT_OK(climb(self, STEPS));
    const int64_t batches = (kernels_a_step + 1) * STEPS - TOTAL(kernels);
    ck_assert_int_eq(TOTAL(bytes_to_device), 0);
    ck_assert_int_le(TOTAL(bytes_from_device), batches * (int64_t)(sizeof(int64_t) + sizeof(bool)));
    return batches;
}

START_TEST(on_one_device_a_flag_is_read_once_a_batch)
{
    struct climb self = open_climb(1, true);
    warm_up(&self);
    ASSERT_OK(climb(&self, 1));
    const int64_t kernels_a_step = TOTAL(kernels);
    /* After a stall, steps seem long for a while, and each is a batch. */
    for (int tries = 1; count_batches(&self, kernels_a_step) >= STEPS; tries++)
        ck_assert_int_lt(tries, 20);

    const int64_t last = steps_done(&self) + 77;
    ASSERT_OK(d0_array_write(self.last, &last, sizeof last));
    ASSERT_OK(climb(&self, INT64_MAX));
    assert_climbed(&self, last + 1);
    close_runtime(self.job.runtime);
}
END_TEST

/* Each half of the rows is one node of the tree. */
START_TEST(on_two_devices_a_partial_and_the_shared_state_move)
{
    struct climb self = open_climb(2, false);
    warm_up(&self);
    ASSERT_OK(climb(&self, STEPS));
    ck_assert_int_eq(COUNTER(1, bytes_from_device), STEPS * sizeof(int64_t));
    ck_assert_int_eq(COUNTER(0, bytes_to_device), STEPS * sizeof(int64_t));
    ck_assert_int_eq(COUNTER(0, bytes_from_device), STEPS * sizeof(int32_t));
    ck_assert_int_eq(COUNTER(1, bytes_to_device), STEPS * sizeof(int32_t));
    assert_climbed(&self, 10 + STEPS);
    close_runtime(self.job.runtime);
}
END_TEST

START_TEST(on_three_devices_shared_state_leaves_its_device_once_a_step)
{
    enum { MOST_NODES = 2 * 6 };
    struct climb self = open_climb(3, _i);
    warm_up(&self);
    ASSERT_OK(climb(&self, STEPS));
    ck_assert_int_le(COUNTER(0, bytes_from_device), STEPS * (sizeof(int32_t) + (size_t)_i));
    for (int device = 1; device < 3; device++) {
        ck_assert_int_eq(COUNTER(device, bytes_to_device), STEPS * sizeof(int32_t));
        ck_assert_int_le(COUNTER(device, bytes_from_device), STEPS * sizeof(int64_t[MOST_NODES]));
    }
    assert_climbed(&self, 10 + STEPS);
    close_runtime(self.job.runtime);
}
END_TEST

static d0_status hold_halfway(void *held, const d0_piece *piece)
{
    if (piece->step == STEPS / 2) {
        clFinish(piece->queue);
        gpu->hold(piece->device);
        ++*(atomic_int *)held;
    }
    return D0_OK;
}

START_TEST(devices_run_their_steps_at_once)
{
    const int slow = _i;
    const int fast = 1 - slow;
    struct job job = open_job("0,1");
    atomic_int held = 0;
    d0_loop *loop;
    ASSERT_OK(d0_loop_begin(&loop, job.runtime));
    ASSERT_OK(
        d0_launch_function(job.runtime, hold_halfway, NULL, &held, D0_ARGS(d0_inout("x", job.x))));
    ASSERT_OK(
        d0_launch(job.add, D0_ARGS(d0_in("x", job.x), d0_i32("k", 1), d0_out("d0_result", job.x))));
    ASSERT_OK(d0_loop_end(loop));
    start_counting(job);
    ASSERT_OK(d0_loop_run(loop, STEPS, NULL, NULL));
    EVENTUALLY(atomic_load(&held) == 2);
    EVENTUALLY(COUNTER(0, kernels_flushed) > STEPS / 2 && COUNTER(1, kernels_flushed) > STEPS / 2);
    gpu->resume(fast);
    EVENTUALLY(COUNTER(fast, kernels_run) > STEPS / 2);
    ck_assert_int_eq(COUNTER(slow, kernels_run), STEPS / 2);
    gpu->resume(slow);
    assert_ramp(job.x, STEPS);
    close_runtime(job.runtime);
}
END_TEST

/* Neighbouring numbers meet each command of a step. */
enum { FIRST_FAULT = 40, FAULTS = 8 };

START_TEST(a_lost_device_ends_the_run)
{
    const int devices = _i / 2 > 0 ? 2 : 1;
    const int victim = _i / 2 == 2;
    for (int nth = FIRST_FAULT; nth < FIRST_FAULT + FAULTS; nth++) {
        struct climb self = open_climb(devices, _i % 2);
        warm_up(&self);
        gpu->fail_command(victim, nth, CL_OUT_OF_RESOURCES);
        ASSERT_FAILS(climb(&self, INT64_MAX), D0_ERR_DEVICE_LOST, "CL_OUT_OF_RESOURCES");
        ASSERT_FAILS(d0_array_wait(self.job.x, D0_FOREVER), D0_ERR_DEVICE_LOST, "Simulated GPU");
        ASSERT_FAILS(climb(&self, INT64_MAX), D0_ERR_DEVICE_LOST, "Simulated GPU");
        if (devices > 1) {
            int32_t *values = ramp_values(ELEMENTS, 0);
            ASSERT_OK(d0_array_write(self.job.x, values, d0_array_bytes(self.job.x)));
            ASSERT_OK(d0_array_write(self.last, &(int64_t){-1}, sizeof(int64_t)));
            free(values);
            ASSERT_OK(climb(&self, 20));
            assert_climbed(&self, 20);
        }
        close_runtime(self.job.runtime);
    }
}
END_TEST

/* The device stays usable, so the loop can run again once x is overwritten. */
START_TEST(a_refused_call_gives_no_wrong_value)
{
    struct climb self = open_climb(1 + _i / 2, _i % 2);
    int32_t *values = ramp_values(ELEMENTS, 0);
    int failures = 0;
    warm_up(&self);
    for (int nth = 1; nth < 400; nth += 13) {
        ASSERT_OK(d0_array_write(self.job.x, values, d0_array_bytes(self.job.x)));
        ASSERT_OK(d0_loop_seek(self.loop, 0));
        (void)d0_runtime_wait(self.job.runtime, D0_FOREVER);
        gpu->fail_call(STRICT_GPU_ALL, nth % 2 ? "clSetKernelArg" : "clEnqueueNDRangeKernel",
                       nth % 2 ? nth : nth / 12, CL_OUT_OF_RESOURCES);
        const d0_status status = climb(&self, 35);
        gpu->fail_call(STRICT_GPU_ALL, NULL, 0, 0);
        failures += status != D0_OK;
        ck_assert_int_eq(d0_array_wait(self.job.x, D0_FOREVER), status);
        if (status == D0_OK)
            assert_climbed(&self, 35);
    }
    ck_assert_int_gt(failures, 20);
    ASSERT_OK(d0_array_write(self.job.x, values, d0_array_bytes(self.job.x)));
    ASSERT_OK(climb(&self, 35));
    assert_climbed(&self, 35);
    free(values);
    close_runtime(self.job.runtime);
}
END_TEST

static d0_status note_objects(void *most, int64_t next_step, bool *stop)
{
    const int64_t live = strict_gpu_live_objects(gpu->counters(STRICT_GPU_ALL));
    (void)next_step;
    (void)stop;
    ck_assert_int_eq(TOTAL(live_events), 0);
    if (live > *(int64_t *)most)
        *(int64_t *)most = live;
    return D0_OK;
}

/* How many spare buffers there are depends on timing, but not on the 60 batches or more. */
START_TEST(objects_do_not_pile_up)
{
    enum { SPARES = 20 };
    struct climb self = open_climb(1 + _i / 2, _i % 2);
    int64_t most = 0;
    warm_up(&self);
    const int64_t before = strict_gpu_live_objects(gpu->counters(STRICT_GPU_ALL));
    self.options.callback = note_objects;
    self.options.context = &most;
    self.options.every = 3;
    ASSERT_OK(climb(&self, 180));
    ck_assert_int_gt(most, 0);
    ck_assert_int_le(most, before + SPARES);
    assert_climbed(&self, 190);
    close_runtime(self.job.runtime);
}
END_TEST

void add_loop_tests(TCase *test_case)
{
    tcase_add_test(test_case, on_one_device_no_bytes_move);
    tcase_add_test(test_case, on_one_device_a_flag_is_read_once_a_batch);
    tcase_add_test(test_case, on_two_devices_a_partial_and_the_shared_state_move);
    tcase_add_loop_test(test_case, on_three_devices_shared_state_leaves_its_device_once_a_step, 0,
                        2);
    tcase_add_loop_test(test_case, devices_run_their_steps_at_once, 0, 2);
    tcase_add_loop_test(test_case, a_lost_device_ends_the_run, 0, 6);
    tcase_add_loop_test(test_case, a_refused_call_gives_no_wrong_value, 0, 4);
    tcase_add_loop_test(test_case, objects_do_not_pile_up, 0, 4);
}
