/* The tests of devices and drivers that fail. They run on simulated GPUs. */
#ifndef TESTS_FAILURE_H
#define TESTS_FAILURE_H

#include "../layer/core/job.h"

void add_loss_tests(TCase *test_case);
void add_sweep_tests(TCase *test_case);

#endif
