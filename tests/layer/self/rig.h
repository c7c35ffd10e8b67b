/* Plain OpenCL for the layer's own tests. Each helper fails the test if a call fails. */
#ifndef TESTS_LAYER_RIG_H
#define TESTS_LAYER_RIG_H

#include "../load.h"

#define ASSERT_CL(call) ck_assert_int_eq(call, CL_SUCCESS)

/* The call gives `code`, and counts as the one violation since the counters were reset. */
#define ASSERT_VIOLATION(call, code)                                                               \
    do {                                                                                           \
        ck_assert_int_eq(call, code);                                                              \
        ck_assert_int_eq(TOTAL(violations), 1);                                                    \
        gpu->reset_counters();                                                                     \
    } while (0)

enum { ITEMS = 64, BYTES = ITEMS * sizeof(cl_int) };

/* A context with two queues and two buffers of BYTES. */
struct rig {
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
    cl_command_queue other_queue;
    cl_mem a;
    cl_mem b;
};

cl_platform_id first_platform(void);
cl_device_id device_at(int index);
struct rig open_rig(int index);
void close_rig(struct rig rig);

cl_mem make_buffer(struct rig rig, cl_mem_flags flags, size_t bytes, void *host);
cl_int try_buffer(struct rig rig, size_t bytes); /* creates one and releases it */

/* The kernel named k. */
cl_kernel build_kernel(struct rig rig, const char *source);

/* k(global const int *in, global int *out, int amount), with in = a, out = b and amount = 1. */
cl_kernel add_kernel(struct rig rig);

cl_int launch(cl_command_queue queue, cl_kernel kernel, size_t global, size_t local);
cl_event enqueue_fill(cl_command_queue queue, cl_mem buffer, cl_int value);
void fill_now(cl_command_queue queue, cl_mem buffer, cl_int value);
cl_int last_item(cl_command_queue queue, cl_mem buffer);
cl_int status_of(cl_event event);
void wait_and_release(cl_event event);

/* Several threads, each with a rig, run launches and check the results. */
void count_up_on_threads(void);

/* Gives a command that is wrongly free to start the time to do so. */
void settle(void);

void add_device_tests(TCase *test_case);
void add_memory_tests(TCase *test_case);
void add_order_tests(TCase *test_case);
void add_pacing_tests(TCase *test_case);
void add_lateness_tests(TCase *test_case);
void add_identity_tests(TCase *test_case);
void add_failure_tests(TCase *test_case);
void add_violation_tests(TCase *test_case);
void add_variable_tests(TCase *test_case);

#endif
