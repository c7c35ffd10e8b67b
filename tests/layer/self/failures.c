/* Injected failures of calls and of commands. */
#include "rig.h"

#include <stdatomic.h>

enum { ODD_CODE = -9999 };

START_TEST(the_nth_call_fails_once)
{
    struct rig rig = open_rig(0);
    gpu->reset_counters();
    gpu->fail_call(STRICT_GPU_ALL, NULL, 3, ODD_CODE);
    ASSERT_CL(try_buffer(rig, 8));
    ASSERT_CL(clFlush(rig.queue));
    cl_event event = NULL;
    ck_assert_int_eq(clEnqueueMarkerWithWaitList(rig.queue, 0, NULL, &event), ODD_CODE);
    ck_assert_ptr_null(event);
    ASSERT_CL(clFlush(rig.queue));
    ck_assert_str_eq(gpu->failed_function(), "clEnqueueMarkerWithWaitList");
    ck_assert_int_eq(TOTAL(calls), 4);
    ck_assert_int_eq(TOTAL(faults), 1);
    ck_assert_int_eq(TOTAL(commands), 0);

    gpu->fail_call(STRICT_GPU_ALL, NULL, 1, ODD_CODE);
    gpu->fail_call(STRICT_GPU_ALL, NULL, 0, 0);
    close_rig(rig);
}
END_TEST

START_TEST(a_call_is_chosen_by_function_and_device)
{
    struct rig spared = open_rig(0);
    struct rig chosen = open_rig(1);
    gpu->fail_call(1, "clCreateBuffer", 2, CL_OUT_OF_HOST_MEMORY);
    ASSERT_CL(try_buffer(chosen, 8));
    ASSERT_CL(try_buffer(spared, 8));
    ASSERT_CL(clFlush(chosen.queue));
    ck_assert_int_eq(try_buffer(chosen, 8), CL_OUT_OF_HOST_MEMORY);
    ck_assert_int_eq(COUNTER(1, faults), 1);
    close_rig(spared);
    close_rig(chosen);
}
END_TEST

static void CL_CALLBACK note_status(cl_event event, cl_int status, void *seen)
{
    (void)event;
    *(atomic_int *)seen = status;
}

START_TEST(a_failed_command_spoils_its_queue)
{
    struct rig spared = open_rig(0);
    struct rig rig = open_rig(1);
    static atomic_int seen;
    gpu->fail_command(1, 2, ODD_CODE);
    fill_now(spared.queue, spared.a, 1);
    fill_now(spared.queue, spared.a, 1);
    cl_event events[3];
    for (int i = 0; i < 3; i++)
        events[i] = enqueue_fill(rig.queue, rig.a, 10 + i);
    ASSERT_CL(clSetEventCallback(events[1], CL_COMPLETE, note_status, &seen));
    ASSERT_CL(clFinish(rig.queue));
    for (int i = 0; i < 3; i++) {
        ck_assert_int_eq(status_of(events[i]), i ? ODD_CODE : CL_COMPLETE);
        ck_assert_int_eq(clWaitForEvents(1, &events[i]),
                         i ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : CL_SUCCESS);
    }
    EVENTUALLY(seen == ODD_CODE);
    ck_assert_int_eq(last_item(rig.other_queue, rig.a), 10);

    cl_int untouched = 5;
    ck_assert_int_eq(
        clEnqueueReadBuffer(rig.queue, rig.a, CL_TRUE, 0, 4, &untouched, 0, NULL, NULL),
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    ck_assert_int_eq(
        clEnqueueReadBuffer(rig.other_queue, rig.a, CL_TRUE, 0, 4, &untouched, 1, &events[1], NULL),
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
    ck_assert_int_eq(untouched, 5);
    ck_assert_int_eq(TOTAL(faults), 1);
    for (int i = 0; i < 3; i++)
        ASSERT_CL(clReleaseEvent(events[i]));
    close_rig(spared);
    close_rig(rig);
}
END_TEST

void add_failure_tests(TCase *test_case)
{
    tcase_add_test(test_case, the_nth_call_fails_once);
    tcase_add_test(test_case, a_call_is_chosen_by_function_and_device);
    tcase_add_test(test_case, a_failed_command_spoils_its_queue);
}
