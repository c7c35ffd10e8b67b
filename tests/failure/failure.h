/* The tests of devices and drivers that fail. They run on simulated GPUs. */
#ifndef TESTS_FAILURE_H
#define TESTS_FAILURE_H

#include "../layer/core/job.h"

#include <dim0/extend.h>

#define ASSERT_LOST(call)                                                                          \
    ASSERT_FAILS(call, D0_ERR_DEVICE_LOST, "Simulated GPU", "CL_OUT_OF_RESOURCES")

bool is_lost(d0_runtime *runtime, int device);
int count_survivors(d0_runtime *runtime);

/* Makes a command fail there, on an array that is no other's concern. */
void lose_device(struct job job, int device);

void add_start_tests(TCase *test_case);
void add_loss_tests(TCase *test_case);
void add_refusal_tests(TCase *test_case);
void add_repeating_tests(TCase *test_case);
void add_borrow_tests(TCase *test_case);

/* The long tier has more workloads and codes, and skips no call. */
void add_sweep_cases(Suite *suite, bool is_long);

/* Its tests start on a sound driver, and must end with no live object and no violation. */
TCase *add_failure_case(Suite *suite, const char *name);

#endif
