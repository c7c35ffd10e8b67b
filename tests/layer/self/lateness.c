/* What comes later than the caller might expect: allocations, returns and callbacks. */
#include "rig.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <time.h>

static struct rig open_rig_with(const char *variable, const char *value)
{
    setenv(variable, value, 1);
    gpu = strict_gpu_find();
    return open_rig(1);
}

static cl_int try_fill(cl_command_queue queue, cl_mem buffer)
{
    return clEnqueueFillBuffer(queue, buffer, "", 1, 0, 1, 0, NULL, NULL);
}

START_TEST(memory_that_is_taken_is_reported_but_refused)
{
    setenv("STRICT_GPU_MEMORY", "8K", 1);
    struct rig rig = open_rig_with("STRICT_GPU_TAKEN", "7K");
    cl_ulong memory;
    ASSERT_CL(clGetDeviceInfo(rig.device, CL_DEVICE_GLOBAL_MEM_SIZE, sizeof memory, &memory, NULL));
    ck_assert_uint_eq(memory, 8192);
    ASSERT_CL(try_buffer(rig, 1024 - 2 * BYTES));
    ck_assert_int_eq(try_buffer(rig, 1024 - 2 * BYTES + 1), CL_MEM_OBJECT_ALLOCATION_FAILURE);
    close_rig(rig);
}
END_TEST

START_TEST(a_late_allocation_fails_the_first_use)
{
    setenv("STRICT_GPU_MEMORY", "8K", 1);
    setenv("STRICT_GPU_TAKEN", "6K", 1);
    struct rig rig = open_rig_with("STRICT_GPU_LATE_ALLOCATION", "1");
    cl_mem first = make_buffer(rig, CL_MEM_READ_WRITE, 2048 - BYTES, NULL);
    cl_mem second = make_buffer(rig, CL_MEM_READ_WRITE, 1024, NULL);
    cl_mem part =
        clCreateSubBuffer(second, 0, CL_BUFFER_CREATE_TYPE_REGION, &(cl_buffer_region){0, 8}, NULL);
    ASSERT_CL(try_fill(rig.queue, first));
    fill_now(rig.queue, rig.a, 5);
    ck_assert_int_eq(try_fill(rig.queue, rig.b), CL_MEM_OBJECT_ALLOCATION_FAILURE);
    ck_assert_int_eq(try_fill(rig.queue, part), CL_MEM_OBJECT_ALLOCATION_FAILURE);
    ck_assert_int_eq(TOTAL(refused_allocations), 2);
    ck_assert_int_eq(last_item(rig.queue, rig.a), 5);

    ASSERT_CL(clReleaseMemObject(first));
    ASSERT_CL(try_fill(rig.queue, part));
    ck_assert_int_eq(TOTAL(unallocated_bytes), BYTES);
    ASSERT_CL(clReleaseMemObject(part));
    ASSERT_CL(clReleaseMemObject(second));
    close_rig(rig);
    ck_assert_int_eq(TOTAL(unallocated_bytes), 0);
}
END_TEST

struct errand {
    struct rig rig;
    bool reads;
    void *host;
    atomic_bool returned;
};

static void *transfer(void *argument)
{
    struct errand *errand = argument;
    const struct rig rig = errand->rig;
    ASSERT_CL(errand->reads ? clEnqueueReadBuffer(rig.queue, rig.a, CL_FALSE, 0, BYTES,
                                                  errand->host, 0, NULL, NULL)
                            : clEnqueueWriteBuffer(rig.queue, rig.a, CL_FALSE, 0, BYTES,
                                                   errand->host, 0, NULL, NULL));
    errand->returned = true;
    return NULL;
}

START_TEST(only_unpinned_transfers_block)
{
    struct rig rig = open_rig_with("STRICT_GPU_BLOCK_UNPINNED", "1");
    cl_mem pinned = make_buffer(rig, CL_MEM_ALLOC_HOST_PTR, BYTES, NULL);
    void *mapped =
        clEnqueueMapBuffer(rig.queue, pinned, CL_TRUE, CL_MAP_WRITE, 0, BYTES, 0, NULL, NULL, NULL);
    gpu->hold_transfers(1);
    transfer(&(struct errand){rig, _i, mapped, false});
    ck_assert_int_eq(TOTAL(blocked_transfers), 0);

    cl_int plain[ITEMS] = {0};
    struct errand errand = {rig, _i, plain, false};
    pthread_t thread;
    ck_assert_int_eq(pthread_create(&thread, NULL, transfer, &errand), 0);
    EVENTUALLY(TOTAL(blocked_transfers) == 1);
    fill_now(rig.other_queue, rig.b, 1);
    settle();
    ck_assert(!errand.returned);
    gpu->hold_kernels(1);
    pthread_join(thread, NULL);
    ck_assert_int_eq(TOTAL(unfinished_commands), 0);
    ASSERT_CL(clEnqueueUnmapMemObject(rig.queue, pinned, mapped, 0, NULL, NULL));
    ASSERT_CL(clReleaseMemObject(pinned));
    close_rig(rig);
}
END_TEST

static double seconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void CL_CALLBACK note_end(cl_event event, cl_int status, void *time)
{
    ck_assert_int_eq(status_of(event), status);
    *(_Atomic double *)time = seconds();
}

static void CL_CALLBACK note_destruction(cl_mem buffer, void *time)
{
    (void)buffer;
    *(_Atomic double *)time = seconds();
}

static void cause_callbacks(struct rig rig, _Atomic double times[2])
{
    cl_mem buffer = make_buffer(rig, CL_MEM_READ_WRITE, BYTES, NULL);
    cl_event event = enqueue_fill(rig.queue, buffer, 1);
    ASSERT_CL(clSetEventCallback(event, CL_COMPLETE, note_end, &times[0]));
    ASSERT_CL(clSetMemObjectDestructorCallback(buffer, note_destruction, &times[1]));
    ASSERT_CL(clReleaseMemObject(buffer));
    wait_and_release(event);
}

START_TEST(delayed_callbacks_do_not_come_early)
{
    struct rig rig = open_rig_with("STRICT_GPU_CALLBACK_DELAY", "0,80000");
    _Atomic double times[2] = {0, 0};
    const double start = seconds();
    cause_callbacks(rig, times);
    EVENTUALLY(times[0] > 0 && times[1] > 0 && TOTAL(pending_callbacks) == 0);
    ck_assert(times[0] >= start + 0.08 && times[1] >= start + 0.08);
    close_rig(rig);
}
END_TEST

START_TEST(withheld_callbacks_come_when_let_go)
{
    struct rig rig = open_rig_with("STRICT_GPU_NO_CALLBACKS", "1");
    _Atomic double times[2] = {0, 0};
    cause_callbacks(rig, times);
    EVENTUALLY(COUNTER(1, pending_callbacks) == 2);
    settle();
    ck_assert(times[0] == 0 && times[1] == 0);
    ck_assert_int_eq(TOTAL(event_callbacks), 1);
    gpu->set_traits(1, (strict_gpu_traits){0});
    EVENTUALLY(TOTAL(pending_callbacks) == 0);
    ck_assert(times[0] > 0 && times[1] > 0);
    close_rig(rig);
}
END_TEST

void add_lateness_tests(TCase *test_case)
{
    tcase_add_checked_fixture(test_case, NULL, assert_nothing_left);
    tcase_add_test(test_case, memory_that_is_taken_is_reported_but_refused);
    tcase_add_test(test_case, a_late_allocation_fails_the_first_use);
    tcase_add_loop_test(test_case, only_unpinned_transfers_block, 0, 2);
    tcase_add_test(test_case, delayed_callbacks_do_not_come_early);
    tcase_add_test(test_case, withheld_callbacks_come_when_let_go);
}
