/* The worker's side of a stage. */
#ifndef TOOLS_SELFTEST_TRIAL_H
#define TOOLS_SELFTEST_TRIAL_H

#include "check.h"

/* Runs the checks of a `stage` as they are ordered. */
void trial_serve(const void *context);

/* A d0_log_fn, which adds the warning to the outcome. */
void trial_warn(void *context, const char *warning);

/* Sends the outcome of a job that has come to its end. */
void trial_pass(void);

/* In belongings.c: what the functions of check.h hand out between these two is freed. */
void belongings_begin(d0_runtime *runtime);
void belongings_end(void);

#endif
