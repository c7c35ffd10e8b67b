/* Speed, latency and the link. These tests look at modelled times, which load cannot change, and at
 * the host's clock only to see that nothing ends early. */
#include "rig.h"

#include <stdlib.h>
#include <time.h>

enum { MILLISECOND = 1000000 };

struct times {
    cl_ulong flushed;
    cl_ulong start;
    cl_ulong end;
};

static cl_ulong read_clock(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (cl_ulong)time.tv_sec * 1000 * MILLISECOND + (cl_ulong)time.tv_nsec;
}

static cl_ulong time_of(cl_event event, cl_profiling_info key)
{
    cl_ulong time;
    ASSERT_CL(clGetEventProfilingInfo(event, key, sizeof time, &time, NULL));
    return time;
}

/* Waits for the event, and releases it. */
static struct times times_of(cl_event event)
{
    ASSERT_CL(clWaitForEvents(1, &event));
    const struct times times = {time_of(event, CL_PROFILING_COMMAND_SUBMIT),
                                time_of(event, CL_PROFILING_COMMAND_START),
                                time_of(event, CL_PROFILING_COMMAND_END)};
    ck_assert_uint_ge(read_clock(CLOCK_MONOTONIC), times.end);
    ASSERT_CL(clReleaseEvent(event));
    return times;
}

static struct rig open_paced_rig(int index)
{
    setenv("POCL_DEVICES", "basic basic basic basic", 1);
    gpu = strict_gpu_find();
    struct rig rig = open_rig(index);
    ASSERT_CL(clReleaseCommandQueue(rig.other_queue));
    rig.other_queue =
        clCreateCommandQueue(rig.context, rig.device, CL_QUEUE_PROFILING_ENABLE, NULL);
    return rig;
}

static cl_kernel busy_kernel(struct rig rig)
{
    return build_kernel(rig, "kernel void k(global uint *out) { uint x = out[0];"
                             "for (int i = 0; i < 300000; i++) x = x * x + 1; out[0] = x; }");
}

static cl_event start_kernel(cl_command_queue queue, cl_kernel kernel, cl_mem buffer)
{
    cl_event event;
    ASSERT_CL(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer));
    ASSERT_CL(clEnqueueTask(queue, kernel, 0, NULL, &event));
    return event;
}

/* 300,000 dependent multiplications and additions take any CPU over 0.1 ms, and no kernel's work is
 * more than the CPU time of the process. */
static void assert_speed(struct rig rig, cl_kernel kernel, double speed)
{
    gpu->reset_counters();
    const cl_ulong before = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    const struct times times = times_of(start_kernel(rig.queue, kernel, rig.a));
    const double work = (double)(times.end - times.start) * speed;
    ck_assert_double_le(work, (double)(read_clock(CLOCK_PROCESS_CPUTIME_ID) - before));
    ck_assert_double_ge(work, 0.1 * MILLISECOND);
    ck_assert_uint_eq((cl_ulong)TOTAL(kernel_nanoseconds), times.end - times.start);
}

START_TEST(a_kernel_lasts_its_work_over_the_speed)
{
    setenv("STRICT_GPU_SPEED", "1000,0.02", 1);
    struct rig rig = open_paced_rig(1);
    cl_kernel kernel = busy_kernel(rig);
    assert_speed(rig, kernel, 0.02);
    gpu->set_speed(1, 1000);
    assert_speed(rig, kernel, 1000);
    ASSERT_CL(clReleaseKernel(kernel));
    close_rig(rig);
}
END_TEST

START_TEST(queued_kernels_follow_without_a_gap_and_share_the_device)
{
    setenv("STRICT_GPU_SPEED", "0.05", 1);
    struct rig rig = open_paced_rig(2);
    cl_kernel kernel = busy_kernel(rig);
    cl_event events[4];
    gpu->hold(2);
    for (int i = 0; i < 4; i++)
        events[i] = i % 2 ? start_kernel(rig.other_queue, kernel, rig.b)
                          : start_kernel(rig.queue, kernel, rig.a);
    ASSERT_CL(clFlush(rig.queue));
    ASSERT_CL(clFlush(rig.other_queue));
    const cl_ulong resumed = read_clock(CLOCK_MONOTONIC);
    gpu->resume(2);
    cl_ulong first = UINT64_MAX, last = 0, sum = 0, longest = 0;
    for (int i = 0; i < 4; i++) {
        const struct times times = times_of(events[i]);
        first = times.start < first ? times.start : first;
        last = times.end > last ? times.end : last;
        sum += times.end - times.start;
        longest = times.end - times.start > longest ? times.end - times.start : longest;
    }
    ck_assert_uint_ge(first, resumed);
    ck_assert_uint_eq(last - first, sum);
    ck_assert_uint_eq((cl_ulong)COUNTER(2, kernel_nanoseconds), sum);
    ck_assert_uint_eq((cl_ulong)COUNTER(2, longest_kernel_nanoseconds), longest);
    ASSERT_CL(clReleaseKernel(kernel));
    close_rig(rig);
}
END_TEST

static cl_event start_upload(cl_command_queue queue, cl_mem buffer)
{
    static const char zeros[BYTES];
    cl_event event;
    ASSERT_CL(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, BYTES, zeros, 0, NULL, &event));
    return event;
}

START_TEST(transfers_take_the_latency_and_the_link_but_not_the_device)
{
    setenv("STRICT_GPU_SPEED", "0.01", 1);
    setenv("STRICT_GPU_LATENCY", "0,3000", 1);
    setenv("STRICT_GPU_LINK", "25K", 1);
    struct rig rig = open_paced_rig(1);
    cl_kernel kernel = busy_kernel(rig);
    cl_event launched = start_kernel(rig.queue, kernel, rig.a);
    ASSERT_CL(clFlush(rig.queue));
    cl_event uploads[] = {start_upload(rig.other_queue, rig.b),
                          start_upload(rig.other_queue, rig.b)};
    const struct times first = times_of(uploads[0]);
    const struct times second = times_of(uploads[1]);
    const struct times computed = times_of(launched);
    ck_assert_uint_eq(computed.start, computed.flushed + 3 * MILLISECOND);
    ck_assert_uint_eq(first.start, first.flushed + 3 * MILLISECOND);
    ck_assert_uint_eq(first.end - first.start, 10 * MILLISECOND); /* 256 of 25,600 bytes */
    ck_assert(second.start == first.end || second.start == second.flushed + 3 * MILLISECOND);
    ck_assert_uint_ge(second.start, first.end);
    ASSERT_CL(clReleaseKernel(kernel));
    close_rig(rig);
}
END_TEST

START_TEST(a_queue_profiles_only_if_asked)
{
    gpu = strict_gpu_find();
    struct rig rig = open_rig(0);
    cl_command_queue_properties flags;
    ASSERT_CL(clGetCommandQueueInfo(rig.queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL));
    ck_assert_uint_eq(flags, CL_QUEUE_PROFILING_ENABLE);
    ASSERT_CL(
        clGetCommandQueueInfo(rig.other_queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL));
    ck_assert_uint_eq(flags, 0);
    close_rig(rig);
}
END_TEST

void add_pacing_tests(TCase *test_case)
{
    tcase_add_checked_fixture(test_case, NULL, assert_nothing_left);
    tcase_add_test(test_case, a_kernel_lasts_its_work_over_the_speed);
    tcase_add_test(test_case, queued_kernels_follow_without_a_gap_and_share_the_device);
    tcase_add_test(test_case, transfers_take_the_latency_and_the_link_but_not_the_device);
    tcase_add_test(test_case, a_queue_profiles_only_if_asked);
}
