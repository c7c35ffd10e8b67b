/* Device memory is limited, and apart from the host's. */
#include "rig.h"

#include <math.h>
#include <stdatomic.h>

static void CL_CALLBACK note_destruction(cl_mem buffer, void *count)
{
    (void)buffer;
    ++*(atomic_int *)count;
}

START_TEST(limits_are_enforced)
{
    gpu->set_traits(0, (strict_gpu_traits){.memory = 2 * BYTES + 1500, .max_buffer = 1000});
    struct rig rig = open_rig(0);
    ASSERT_VIOLATION(try_buffer(rig, 1001), CL_INVALID_BUFFER_SIZE);
    cl_mem large = make_buffer(rig, CL_MEM_READ_WRITE, 1000, NULL);
    ck_assert_int_eq(try_buffer(rig, 501), CL_MEM_OBJECT_ALLOCATION_FAILURE);
    ASSERT_CL(try_buffer(rig, 500));
    ASSERT_CL(clReleaseMemObject(large));
    ASSERT_CL(try_buffer(rig, 1000));
    ck_assert_int_eq(COUNTER(0, live_bytes), 2 * BYTES);
    ck_assert_int_eq(COUNTER(0, peak_bytes), 2 * BYTES + 1500);
    close_rig(rig);
}
END_TEST

START_TEST(new_buffers_hold_garbage)
{
    struct rig rig = open_rig(0);
    float values[ITEMS];
    ASSERT_CL(clEnqueueReadBuffer(rig.queue, rig.a, CL_TRUE, 0, BYTES, values, 0, NULL, NULL));
    for (int i = 0; i < ITEMS; i++)
        ck_assert(isnan(values[i]));
    ck_assert_int_eq(COUNTER(0, bytes_to_device), 0);
    ck_assert_int_eq(COUNTER(0, bytes_from_device), BYTES);
    close_rig(rig);
}
END_TEST

START_TEST(host_memory_is_aliased_on_a_cpu_only)
{
    bool cpu = _i;
    gpu->set_traits(0, (strict_gpu_traits){.cpu = cpu});
    struct rig rig = open_rig(0);
    _Alignas(4096) cl_int host[ITEMS] = {[ITEMS - 1] = 5};
    cl_mem buffer = make_buffer(rig, CL_MEM_USE_HOST_PTR, BYTES, host);
    ck_assert_int_eq(COUNTER(0, bytes_to_device), cpu ? 0 : BYTES);
    ck_assert_int_eq(last_item(rig.queue, buffer), 5);
    fill_now(rig.queue, buffer, 6);
    ck_assert_int_eq(host[ITEMS - 1], cpu ? 6 : 5);

    cl_int *mapped =
        clEnqueueMapBuffer(rig.queue, buffer, CL_TRUE, CL_MAP_READ, 0, BYTES, 0, NULL, NULL, NULL);
    ck_assert_ptr_eq(mapped, host);
    ck_assert_int_eq(host[ITEMS - 1], 6);
    ASSERT_CL(clEnqueueUnmapMemObject(rig.queue, buffer, mapped, 0, NULL, NULL));
    ASSERT_CL(clReleaseMemObject(buffer));
    close_rig(rig);
}
END_TEST

START_TEST(only_a_map_for_writing_is_written_back)
{
    struct rig rig = open_rig(0);
    fill_now(rig.queue, rig.a, 1);
    cl_int *mapped =
        clEnqueueMapBuffer(rig.queue, rig.a, CL_TRUE, _i ? CL_MAP_WRITE : CL_MAP_READ,
                           BYTES - sizeof *mapped, sizeof *mapped, 0, NULL, NULL, NULL);
    ck_assert_int_eq(*mapped, 1);
    *mapped = 2;
    ASSERT_CL(clEnqueueUnmapMemObject(rig.queue, rig.a, mapped, 0, NULL, NULL));
    ck_assert_int_eq(last_item(rig.queue, rig.a), _i ? 2 : 1);
    close_rig(rig);
}
END_TEST

START_TEST(transfers_touch_the_host_when_they_run)
{
    struct rig rig = open_rig(1);
    cl_int sent = 1;
    cl_int received = 0;
    ASSERT_CL(clEnqueueWriteBuffer(rig.queue, rig.a, CL_FALSE, 4, 4, &sent, 0, NULL, NULL));
    ASSERT_CL(clEnqueueCopyBuffer(rig.queue, rig.a, rig.b, 0, 8, 16, 0, NULL, NULL));
    ASSERT_CL(clEnqueueReadBuffer(rig.queue, rig.b, CL_FALSE, 12, 4, &received, 0, NULL, NULL));
    settle();
    ck_assert_int_eq(received, 0);
    sent = 2;
    ASSERT_CL(clFinish(rig.queue));
    ck_assert_int_eq(received, 2);
    ck_assert_int_eq(COUNTER(1, bytes_to_device), 4);
    ck_assert_int_eq(COUNTER(1, bytes_from_device), 4);
    ck_assert_int_eq(COUNTER(1, commands), 3);
    ck_assert_int_eq(COUNTER(0, commands), 0);
    close_rig(rig);
}
END_TEST

START_TEST(a_released_buffer_lasts_as_long_as_its_commands)
{
    struct rig rig = open_rig(0);
    static atomic_int destroyed;
    cl_mem buffer = make_buffer(rig, CL_MEM_READ_WRITE, BYTES, NULL);
    ASSERT_CL(clSetMemObjectDestructorCallback(buffer, note_destruction, &destroyed));
    cl_event event = enqueue_fill(rig.queue, buffer, 1);
    ASSERT_CL(clReleaseMemObject(buffer));
    ck_assert_int_eq(destroyed, 0);
    ck_assert_int_eq(TOTAL(live_bytes), 3 * BYTES);
    wait_and_release(event);
    ck_assert_int_eq(TOTAL(live_bytes), 2 * BYTES);
    EVENTUALLY(destroyed == 1);
    close_rig(rig);
}
END_TEST

void add_memory_tests(TCase *test_case)
{
    tcase_add_test(test_case, limits_are_enforced);
    tcase_add_test(test_case, new_buffers_hold_garbage);
    tcase_add_loop_test(test_case, host_memory_is_aliased_on_a_cpu_only, 0, 2);
    tcase_add_loop_test(test_case, only_a_map_for_writing_is_written_back, 0, 2);
    tcase_add_test(test_case, transfers_touch_the_host_when_they_run);
    tcase_add_test(test_case, a_released_buffer_lasts_as_long_as_its_commands);
}
