/* Misuses that the layer must notice, and near misses that it must not. */
#include "rig.h"

START_TEST(bad_sizes_are_refused)
{
    struct rig rig = open_rig(0);
    cl_int host[ITEMS] = {0};
    ASSERT_VIOLATION(try_buffer(rig, 0), CL_INVALID_BUFFER_SIZE);
    ASSERT_VIOLATION(clEnqueueWriteBuffer(rig.queue, rig.a, CL_TRUE, 0, 0, host, 0, NULL, NULL),
                     CL_INVALID_VALUE);
    ASSERT_VIOLATION(clEnqueueReadBuffer(rig.queue, rig.a, CL_TRUE, 0, 0, host, 0, NULL, NULL),
                     CL_INVALID_VALUE);
    ASSERT_VIOLATION(clEnqueueReadBuffer(rig.queue, rig.a, CL_TRUE, 1, BYTES, host, 0, NULL, NULL),
                     CL_INVALID_VALUE);
    ASSERT_VIOLATION(clEnqueueFillBuffer(rig.queue, rig.a, host, 4, 0, 0, 0, NULL, NULL),
                     CL_INVALID_VALUE);
    ASSERT_VIOLATION(clEnqueueFillBuffer(rig.queue, rig.a, host, 4, 2, 8, 0, NULL, NULL),
                     CL_INVALID_VALUE);
    ASSERT_VIOLATION(clEnqueueCopyBuffer(rig.queue, rig.a, rig.b, 0, 0, 0, 0, NULL, NULL),
                     CL_INVALID_VALUE);
    ASSERT_VIOLATION(clEnqueueCopyBuffer(rig.queue, rig.a, rig.a, 0, 7, 8, 0, NULL, NULL),
                     CL_MEM_COPY_OVERLAP);
    ASSERT_VIOLATION(clEnqueueMigrateMemObjects(rig.queue, 1, &rig.a, 0, 0, NULL, NULL),
                     CL_INVALID_OPERATION);
    close_rig(rig);
}
END_TEST

START_TEST(bad_launches_are_reported)
{
    struct rig rig = open_rig(0);
    cl_kernel kernel = add_kernel(rig);
    ASSERT_VIOLATION(launch(rig.queue, kernel, 0, 16), CL_INVALID_GLOBAL_WORK_SIZE);
    ASSERT_VIOLATION(launch(rig.queue, kernel, 40, 16), CL_INVALID_WORK_GROUP_SIZE);
    ASSERT_VIOLATION(launch(rig.queue, kernel, 16, 0), CL_SUCCESS);

    cl_mem gone = make_buffer(rig, CL_MEM_READ_WRITE, BYTES, NULL);
    ASSERT_CL(clSetKernelArg(kernel, 0, sizeof(cl_mem), &gone));
    ASSERT_CL(clReleaseMemObject(gone));
    ASSERT_VIOLATION(launch(rig.queue, kernel, ITEMS, 16), CL_INVALID_MEM_OBJECT);
    ASSERT_VIOLATION(clReleaseMemObject(gone), CL_INVALID_MEM_OBJECT);
    ASSERT_CL(clReleaseKernel(kernel));
    close_rig(rig);
}
END_TEST

START_TEST(contexts_do_not_mix)
{
    struct rig rig = open_rig(0);
    struct rig foreign = open_rig(0);
    cl_event events[] = {enqueue_fill(rig.queue, rig.a, 1),
                         enqueue_fill(foreign.queue, foreign.a, 1)};
    ASSERT_VIOLATION(clWaitForEvents(2, events), CL_INVALID_CONTEXT);
    ASSERT_VIOLATION(clEnqueueMarkerWithWaitList(rig.queue, 1, &events[1], NULL),
                     CL_INVALID_CONTEXT);
    ASSERT_VIOLATION(clEnqueueCopyBuffer(rig.queue, foreign.b, rig.b, 0, 0, BYTES, 0, NULL, NULL),
                     CL_INVALID_CONTEXT);
    wait_and_release(events[0]);
    wait_and_release(events[1]);
    close_rig(rig);
    close_rig(foreign);
}
END_TEST

static cl_int enqueue_read(cl_command_queue queue, cl_mem buffer)
{
    static cl_int ignored;
    return clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, sizeof ignored, &ignored, 0, NULL, NULL);
}

START_TEST(queues_may_share_a_buffer_only_to_read_it)
{
    struct rig rig = open_rig(0);
    cl_kernel kernel = add_kernel(rig);
    ASSERT_CL(launch(rig.queue, kernel, ITEMS, 16));
    ASSERT_CL(enqueue_read(rig.other_queue, rig.a));
    ck_assert_int_eq(TOTAL(violations), 0);
    ASSERT_VIOLATION(enqueue_read(rig.other_queue, rig.b), CL_SUCCESS);
    ASSERT_VIOLATION(clReleaseEvent(enqueue_fill(rig.other_queue, rig.a, 0)), CL_SUCCESS);
    ASSERT_CL(clFinish(rig.queue));
    ASSERT_CL(clFinish(rig.other_queue));

    ASSERT_CL(launch(rig.queue, kernel, ITEMS, 16));
    cl_event launched;
    ASSERT_CL(clEnqueueMarkerWithWaitList(rig.queue, 0, NULL, &launched));
    ASSERT_CL(clEnqueueBarrierWithWaitList(rig.other_queue, 1, &launched, NULL));
    ASSERT_CL(enqueue_read(rig.other_queue, rig.b));
    wait_and_release(launched);
    ASSERT_CL(clReleaseKernel(kernel));
    close_rig(rig);
}
END_TEST

START_TEST(sub_buffers_clash_where_they_overlap)
{
    struct rig rig = open_rig(0);
    cl_mem whole = make_buffer(rig, CL_MEM_READ_WRITE, 2048, NULL);
    cl_mem halves[2];
    for (size_t i = 0; i < 2; i++)
        halves[i] = clCreateSubBuffer(whole, 0, CL_BUFFER_CREATE_TYPE_REGION,
                                      &(cl_buffer_region){1024 * i, 1024}, NULL);
    cl_event event = enqueue_fill(rig.queue, halves[0], 3);
    ASSERT_CL(enqueue_read(rig.other_queue, halves[1]));
    ck_assert_int_eq(TOTAL(violations), 0);
    ASSERT_VIOLATION(enqueue_read(rig.other_queue, whole), CL_SUCCESS);
    wait_and_release(event);
    ck_assert_int_eq(last_item(rig.queue, whole), 3);
    ASSERT_CL(clReleaseMemObject(whole));
    ASSERT_CL(clReleaseMemObject(halves[0]));
    ASSERT_CL(clReleaseMemObject(halves[1]));
    close_rig(rig);
}
END_TEST

void add_violation_tests(TCase *test_case)
{
    tcase_add_test(test_case, bad_sizes_are_refused);
    tcase_add_test(test_case, bad_launches_are_reported);
    tcase_add_test(test_case, contexts_do_not_mix);
    tcase_add_test(test_case, queues_may_share_a_buffer_only_to_read_it);
    tcase_add_test(test_case, sub_buffers_clash_where_they_overlap);
}
