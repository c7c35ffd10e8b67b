/* A runtime on the application's queues, and arrays on its buffers. */
#include "core.h"

#include <stdlib.h>

enum { QUEUES = 2, LENGTH = 40 };

/* Each queue has a context to itself, and a buffer that counts from 100 times its number. */
typedef struct application {
    cl_device_id device;
    cl_context contexts[QUEUES];
    cl_command_queue queues[QUEUES];
    cl_mem buffers[QUEUES];
    int32_t *values[QUEUES];
    d0_runtime *runtime;
} application;

/* The buffers' values are only queued, not even flushed. */
static application open_application(uint32_t flags)
{
    application self = {0};
    d0_options options = D0_INIT(d0_options);
    cl_platform_id platform;
    ck_assert_int_eq(clGetPlatformIDs(1, &platform, NULL), CL_SUCCESS);
    ck_assert_int_eq(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &self.device, NULL),
                     CL_SUCCESS);
    for (int i = 0; i < QUEUES; i++) {
        self.contexts[i] = clCreateContext(NULL, 1, &self.device, NULL, NULL, NULL);
        self.queues[i] = clCreateCommandQueue(self.contexts[i], self.device, 0, NULL);
        self.buffers[i] = clCreateBuffer(self.contexts[i], CL_MEM_READ_WRITE,
                                         LENGTH * sizeof(int32_t), NULL, NULL);
        self.values[i] = count_from(100 * i, LENGTH);
        ck_assert_int_eq(clEnqueueWriteBuffer(self.queues[i], self.buffers[i], CL_FALSE, 0,
                                              LENGTH * sizeof(int32_t), self.values[i], 0, NULL,
                                              NULL),
                         CL_SUCCESS);
    }
    options.flags = flags;
    ASSERT_OK(d0_runtime_from_queues(&self.runtime, self.queues, QUEUES, &options));
    return self;
}

static void close_application(application self)
{
    close_runtime(self.runtime);
    for (int i = 0; i < QUEUES; i++) {
        ck_assert_int_eq(clFinish(self.queues[i]), CL_SUCCESS);
        ck_assert_int_eq(clReleaseMemObject(self.buffers[i]), CL_SUCCESS);
        ck_assert_int_eq(clReleaseCommandQueue(self.queues[i]), CL_SUCCESS);
        ck_assert_int_eq(clReleaseContext(self.contexts[i]), CL_SUCCESS);
        free(self.values[i]);
    }
}

static void assert_buffers_hold_values(const application *self)
{
    for (int i = 0; i < QUEUES; i++) {
        int32_t held[LENGTH];
        ck_assert_int_eq(clEnqueueReadBuffer(self->queues[i], self->buffers[i], CL_TRUE, 0,
                                             sizeof held, held, 0, NULL, NULL),
                         CL_SUCCESS);
        ck_assert_mem_eq(held, self->values[i], sizeof held);
    }
}

/* Rows of two: 3 from element 4 of buffer 1, then 2 from element 10 of buffer 0. */
static d0_array *borrow(application *self, d0_access access, tally *released)
{
    const d0_buffer_rows parts[] = {
        {1, self->buffers[1], 4, 3}, {1, NULL, 0, 0}, {0, self->buffers[0], 10, 2}};
    d0_array *array = NULL;
    ASSERT_OK(d0_array_borrow_buffers(&array, self->runtime, D0_I32, D0_SHAPE(5, 2), D0_SPLIT,
                                      parts, COUNT_OF(parts), access, released ? tally_raise : NULL,
                                      released));
    return array;
}

static void expect_added(application *self, int32_t amount)
{
    for (int i = 0; i < 6; i++)
        self->values[1][4 + i] += amount;
    for (int i = 0; i < 4; i++)
        self->values[0][10 + i] += amount;
}

START_TEST(work_runs_on_the_applications_queues)
{
    application self = open_application(D0_KEEP_STATS);
    d0_device_stats stats = D0_INIT(d0_device_stats);
    cl_command_queue queue = NULL;
    d0_array *x = plus(counting_array(self.runtime, D0_SHAPE(9), 0), 4, NULL);
    assert_counts_from(x, 4);
    ck_assert_int_eq(devices_with_rows(x), QUEUES);
    ASSERT_OK(d0_runtime_queue(&queue, self.runtime, 1));
    ck_assert_ptr_eq(queue, self.queues[1]);
    ASSERT_OK(d0_runtime_wait(self.runtime, D0_FOREVER));
    ASSERT_OK(d0_runtime_device_stats(&stats, self.runtime, 1));
    ck_assert(stats.kernels == 1 && stats.kernel_seconds > 0);
    close_application(self);
}
END_TEST

START_TEST(devices_compute_in_the_buffers)
{
    application self = open_application(0);
    d0_device_info info = D0_INIT(d0_device_info);
    d0_array *x = borrow(&self, D0_READ_WRITE, NULL);
    ASSERT_VALUES(x, int32_t, 104, 105, 106, 107, 108, 109, 10, 11, 12, 13);
    ASSERT_OK(try_add(x, x, 7, NULL));
    ASSERT_OK(d0_array_acquire(x, D0_READ_WRITE));
    ASSERT_OK(d0_runtime_describe(&info, self.runtime, 1));
    ck_assert_uint_eq(info.memory_used, 0);
    expect_added(&self, 7);
    assert_buffers_hold_values(&self);

    self.values[1][5] = -1;
    ck_assert_int_eq(clEnqueueWriteBuffer(self.queues[1], self.buffers[1], CL_FALSE,
                                          5 * sizeof(int32_t), sizeof(int32_t), &self.values[1][5],
                                          0, NULL, NULL),
                     CL_SUCCESS);
    ASSERT_FAILS(try_add(x, x, 1, NULL), D0_ERR_STATE, "acquired");
    ASSERT_OK(d0_array_release(x));
    ASSERT_VALUES(x, int32_t, 111, -1, 113, 114, 115, 116, 17, 18, 19, 20);
    close_application(self);
}
END_TEST

START_TEST(rows_that_have_moved_come_back)
{
    application self = open_application(0);
    tally released = TALLY_INIT;
    d0_array *x = borrow(&self, D0_READ_WRITE, _i ? &released : NULL);
    /* The launch follows its input, whose first rows are on device 0. */
    d0_array *moved = split_array(self.runtime, D0_I32, D0_SHAPE(5, 2), NULL);
    ASSERT_OK(d0_array_copy(moved, x));
    ASSERT_OK(d0_launch(make_kernel(self.runtime, D0_ELEMENT, "y = x + amount;"),
                        D0_ARGS(d0_in("x", moved), d0_out("y", x), d0_i32("amount", 3))));
    ck_assert_int_eq(rows_held(x, 0), 3);
    d0_array_free(&x);
    if (_i)
        tally_await(&released, 1);
    expect_added(&self, 3);
    assert_buffers_hold_values(&self);
    close_application(self);
}
END_TEST

START_TEST(bad_queues_and_buffers_are_named)
{
    application self = open_application(0);
    d0_runtime *other = NULL;
    d0_array *x = borrow(&self, D0_READ, NULL);
    ASSERT_FAILS(try_add(x, x, 1, NULL), D0_ERR_ARGUMENT, "read-only");
    ASSERT_FAILS(d0_runtime_from_queues(&other, self.queues, 0, NULL), D0_ERR_ARGUMENT, "1 queue");
    ASSERT_FAILS(
        d0_runtime_from_queues(&other, (cl_command_queue[]){self.queues[0], NULL}, 2, NULL),
        D0_ERR_ARGUMENT, "queue 1 is NULL");
    ASSERT_FAILS(d0_runtime_from_queues(
                     &other, (cl_command_queue[]){self.queues[0], self.queues[0]}, 2, NULL),
                 D0_ERR_ARGUMENT, "the same");
    cl_command_queue unordered = clCreateCommandQueue(self.contexts[0], self.device,
                                                      CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    if (unordered) {
        ASSERT_FAILS(d0_runtime_from_queues(&other, &unordered, 1, NULL), D0_ERR_ARGUMENT, "order");
        clReleaseCommandQueue(unordered);
    }
    cl_mem constant = clCreateBuffer(self.contexts[0], CL_MEM_READ_ONLY, 64, NULL, NULL);
    const struct {
        d0_buffer_rows second;
        d0_status status;
        const char *text;
    } cases[] = {
        {{0, self.buffers[0], 8, 1}, D0_ERR_SHAPE, "add up"},
        {{0, self.buffers[0], 8, -2}, D0_ERR_SHAPE, "add up"},
        {{2, self.buffers[0], 8, 2}, D0_ERR_ARGUMENT, "no device 2"},
        {{0, NULL, 8, 2}, D0_ERR_ARGUMENT, "part 1: the buffer is NULL"},
        {{0, self.buffers[1], 8, 2}, D0_ERR_ARGUMENT, "context"},
        {{0, self.buffers[0], LENGTH - 1, 2}, D0_ERR_SHAPE, "do not fit"},
        {{0, self.buffers[0], SIZE_MAX, 2}, D0_ERR_SHAPE, "do not fit"},
        {{0, self.buffers[0], 1, 2}, D0_ERR_ARGUMENT, "overlap"},
        {{0, constant, 0, 2}, D0_ERR_ARGUMENT, "writing"},
    };
    for (int c = 0; c < COUNT_OF(cases); c++) {
        const d0_buffer_rows parts[] = {{0, self.buffers[0], 0, 2}, cases[c].second};
        ASSERT_FAILS(d0_array_borrow_buffers(&x, self.runtime, D0_I32, D0_SHAPE(4), D0_SPLIT, parts,
                                             2, D0_READ_WRITE, NULL, NULL),
                     cases[c].status, cases[c].text);
    }
    clReleaseMemObject(constant);
    ASSERT_OK(d0_runtime_wait(self.runtime, D0_FOREVER));
    assert_buffers_hold_values(&self);
    close_application(self);
}
END_TEST

START_TEST(two_queues_cannot_write_one_buffer)
{
    application self = open_application(0);
    cl_command_queue queues[] = {self.queues[0],
                                 clCreateCommandQueue(self.contexts[0], self.device, 0, NULL)};
    const d0_buffer_rows parts[] = {{0, self.buffers[0], 0, 2}, {1, self.buffers[0], 2, 2}};
    d0_runtime *runtime = NULL;
    d0_array *x = NULL;
    ck_assert_int_eq(clFinish(self.queues[0]), CL_SUCCESS);
    ASSERT_OK(d0_runtime_from_queues(&runtime, queues, 2, NULL));
    clReleaseCommandQueue(queues[1]);
    ASSERT_FAILS(d0_array_borrow_buffers(&x, runtime, D0_I32, D0_SHAPE(4), D0_SPLIT, parts, 2,
                                         D0_READ_WRITE, NULL, NULL),
                 D0_ERR_ARGUMENT, "part 1", "borrowed already");
    ASSERT_OK(d0_array_borrow_buffers(&x, runtime, D0_I32, D0_SHAPE(4), D0_SPLIT, parts, 2, D0_READ,
                                      NULL, NULL));
    assert_counts_from(plus(x, 5, NULL), 5);
    close_runtime(runtime);
    close_application(self);
}
END_TEST

void add_queues_tests(Suite *suite)
{
    TCase *test_case = add_core_case(suite, "queues", NULL);
    tcase_add_test(test_case, work_runs_on_the_applications_queues);
    tcase_add_test(test_case, devices_compute_in_the_buffers);
    tcase_add_loop_test(test_case, rows_that_have_moved_come_back, 0, 2);
    tcase_add_test(test_case, two_queues_cannot_write_one_buffer);
    tcase_add_test(test_case, bad_queues_and_buffers_are_named);
}
