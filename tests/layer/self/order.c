/* When commands start: flushes, holds, wait lists and threads. */
#include "rig.h"

#include <pthread.h>
#include <stdatomic.h>

enum { BY_FLUSH, BY_FINISH, BY_WAIT, BY_BLOCKING_READ, BY_RELEASE, WAYS_TO_FLUSH };

START_TEST(nothing_starts_before_a_flush)
{
    struct rig rig = open_rig(0);
    cl_event event = enqueue_fill(rig.queue, rig.a, 1);
    ASSERT_CL(clFinish(rig.other_queue));
    settle();
    ck_assert_int_eq(status_of(event), CL_QUEUED);
    ck_assert_int_eq(TOTAL(unfinished_commands), 1);
    switch (_i) {
    case BY_FLUSH:
        ASSERT_CL(clFlush(rig.queue));
        EVENTUALLY(status_of(event) == CL_COMPLETE);
        break;
    case BY_FINISH:
        ASSERT_CL(clFinish(rig.queue));
        break;
    case BY_WAIT:
        ASSERT_CL(clWaitForEvents(1, &event));
        break;
    case BY_BLOCKING_READ:
        last_item(rig.queue, rig.b);
        break;
    default:
        ASSERT_CL(clRetainCommandQueue(rig.queue));
        ASSERT_CL(clReleaseCommandQueue(rig.queue));
        EVENTUALLY(status_of(event) == CL_COMPLETE);
    }
    ck_assert_int_eq(status_of(event), CL_COMPLETE);
    ASSERT_CL(clReleaseEvent(event));

    event = enqueue_fill(rig.queue, rig.a, 2);
    settle();
    ck_assert_int_eq(status_of(event), CL_QUEUED);
    wait_and_release(event);
    close_rig(rig);
}
END_TEST

START_TEST(a_hold_stops_one_device)
{
    struct rig held = open_rig(0);
    struct rig running = open_rig(1);
    cl_kernel kernel = add_kernel(held);
    gpu->hold(0);
    cl_event event = enqueue_fill(held.queue, held.a, 1);
    ASSERT_CL(launch(held.queue, kernel, ITEMS, 16));
    ck_assert_int_eq(COUNTER(0, kernels), 1);
    ck_assert_int_eq(COUNTER(0, kernels_flushed), 0);
    ASSERT_CL(clFlush(held.queue));
    fill_now(running.queue, running.a, 1);
    settle();
    ck_assert_int_eq(status_of(event), CL_SUBMITTED);
    ck_assert_int_eq(COUNTER(0, kernels_flushed), 1);
    ck_assert_int_eq(COUNTER(0, kernels_run), 0);
    gpu->resume(0);
    EVENTUALLY(COUNTER(0, kernels_run) == 1);
    ck_assert_int_eq(last_item(held.queue, held.b), 2);
    ASSERT_CL(clReleaseEvent(event));
    ASSERT_CL(clReleaseKernel(kernel));
    close_rig(held);
    close_rig(running);
}
END_TEST

START_TEST(a_launch_keeps_its_arguments)
{
    struct rig rig = open_rig(0);
    cl_kernel kernel = add_kernel(rig);
    fill_now(rig.queue, rig.a, 100);
    ASSERT_CL(launch(rig.queue, kernel, ITEMS, 16));
    ASSERT_CL(clSetKernelArg(kernel, 0, sizeof(cl_mem), &rig.b));
    ASSERT_CL(clSetKernelArg(kernel, 1, sizeof(cl_mem), &rig.a));
    ASSERT_CL(clSetKernelArg(kernel, 2, sizeof(cl_int), &(cl_int){20}));
    ASSERT_CL(launch(rig.queue, kernel, ITEMS, 16));
    ASSERT_CL(clReleaseKernel(kernel));
    ck_assert_int_eq(last_item(rig.queue, rig.a), 121);
    ck_assert_int_eq(last_item(rig.queue, rig.b), 101);
    close_rig(rig);
}
END_TEST

static void CL_CALLBACK note_end(cl_event event, cl_int status, void *ended)
{
    (void)event;
    *(atomic_int *)ended += status == CL_COMPLETE;
}

START_TEST(wait_lists_and_callbacks_work)
{
    struct rig rig = open_rig(0);
    static atomic_int ended;
    cl_event gate = clCreateUserEvent(rig.context, NULL);
    cl_event waits[] = {gate, enqueue_fill(rig.queue, rig.a, 7)};
    cl_event copied;
    ASSERT_CL(clEnqueueCopyBuffer(rig.other_queue, rig.a, rig.b, 0, 0, BYTES, 2, waits, &copied));
    ASSERT_CL(clSetEventCallback(copied, CL_COMPLETE, note_end, &ended));
    ASSERT_CL(clFlush(rig.other_queue));
    ASSERT_CL(_i ? clFinish(rig.queue) : clSetUserEventStatus(gate, CL_COMPLETE));
    settle();
    ck_assert_int_eq(status_of(copied), CL_SUBMITTED);
    ck_assert_int_eq(ended, 0);
    ASSERT_CL(_i ? clSetUserEventStatus(gate, CL_COMPLETE) : clFinish(rig.queue));
    EVENTUALLY(ended == 1);
    ASSERT_CL(clSetEventCallback(copied, CL_COMPLETE, note_end, &ended));
    ck_assert_int_eq(ended, 2);
    ck_assert_int_eq(last_item(rig.other_queue, rig.b), 7);
    wait_and_release(waits[0]);
    wait_and_release(waits[1]);
    wait_and_release(copied);
    close_rig(rig);
}
END_TEST

static cl_int time_of(cl_event event, cl_profiling_info key, cl_ulong *time)
{
    return clGetEventProfilingInfo(event, key, sizeof *time, time, NULL);
}

START_TEST(ended_commands_of_a_profiling_queue_have_times)
{
    struct rig rig = open_rig(0);
    cl_event timed = enqueue_fill(rig.queue, rig.a, 1);
    cl_event untimed = enqueue_fill(rig.other_queue, rig.b, 1);
    cl_event marker;
    ASSERT_CL(clEnqueueMarkerWithWaitList(rig.queue, 1, &untimed, &marker));
    cl_ulong start;
    cl_ulong end;
    ck_assert_int_eq(time_of(timed, CL_PROFILING_COMMAND_START, &start),
                     CL_PROFILING_INFO_NOT_AVAILABLE);
    ASSERT_CL(clWaitForEvents(2, (cl_event[]){marker, untimed}));
    ASSERT_CL(time_of(timed, CL_PROFILING_COMMAND_START, &start));
    ASSERT_CL(time_of(marker, CL_PROFILING_COMMAND_END, &end));
    ck_assert(start > 0 && end > start);
    ck_assert_int_eq(time_of(untimed, CL_PROFILING_COMMAND_END, &end),
                     CL_PROFILING_INFO_NOT_AVAILABLE);
    wait_and_release(timed);
    wait_and_release(untimed);
    wait_and_release(marker);
    close_rig(rig);
}
END_TEST

enum { THREADS = 4, ROUNDS = 50 };

static void *count_up(void *argument)
{
    const struct rig *rig = argument;
    cl_kernel kernel = add_kernel(*rig);
    fill_now(rig->queue, rig->a, 0);
    for (int round = 0; round < ROUNDS; round++) {
        ASSERT_CL(launch(rig->queue, kernel, ITEMS, 16));
        ASSERT_CL(clEnqueueCopyBuffer(rig->queue, rig->b, rig->a, 0, 0, BYTES, 0, NULL, NULL));
        ASSERT_CL(clFlush(rig->queue));
        ASSERT_CL(try_buffer(*rig, 8));
    }
    ck_assert_int_eq(last_item(rig->queue, rig->a), ROUNDS);
    ASSERT_CL(clReleaseKernel(kernel));
    return NULL;
}

void count_up_on_threads(void)
{
    struct rig rigs[THREADS];
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        rigs[i] = open_rig(i % 2);
    for (int i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, count_up, &rigs[i]), 0);
    for (int i = 0; i < THREADS; i++) {
        pthread_join(threads[i], NULL);
        close_rig(rigs[i]);
    }
}

START_TEST(threads_lose_no_count)
{
    count_up_on_threads();
    ck_assert_int_eq(TOTAL(kernels_run), THREADS * ROUNDS);
    ck_assert_int_eq(COUNTER(1, commands), THREADS / 2 * (2 * ROUNDS + 2));
}
END_TEST

void add_order_tests(TCase *test_case)
{
    tcase_add_loop_test(test_case, nothing_starts_before_a_flush, 0, WAYS_TO_FLUSH);
    tcase_add_test(test_case, a_hold_stops_one_device);
    tcase_add_test(test_case, a_launch_keeps_its_arguments);
    tcase_add_loop_test(test_case, wait_lists_and_callbacks_work, 0, 2);
    tcase_add_test(test_case, ended_commands_of_a_profiling_queue_have_times);
    tcase_add_test(test_case, threads_lose_no_count);
}
