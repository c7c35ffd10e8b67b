/* Tests that share a process, so that the driver starts, and loads each program, only once. */
#ifndef TESTS_TOGETHER_H
#define TESTS_TOGETHER_H

#include "harness.h"

/* As run_tests. If the tests share a process, an OpenCL context lasts throughout. It keeps PoCL's
 * library of built-in functions loaded, which takes longer to read than most kernels to compile. */
int run_tests_beside_context(SRunner *runner);

int lasting_contexts(void);

/* Calls `run`, which is that or run_tests, with all tests in one process unless CK_FORK is set.
 * Since one failure can cause others, a failed suite runs again with a process for each test. */
int run_together(Suite *suite, int (*run)(SRunner *));

#endif
