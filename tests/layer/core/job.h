/* A small job for the core to run on simulated GPUs. Most tests share its two kernels, since each
 * further one costs a compilation. */
#ifndef TESTS_LAYER_JOB_H
#define TESTS_LAYER_JOB_H

#include "../load.h"
#include "harness.h"

enum { ROWS = 64, COLUMNS = 16, ELEMENTS = ROWS * COLUMNS };

/* 0 + 1 + ... + (count - 1). */
#define RAMP_SUM(count) ((int64_t)(count) * ((count)-1) / 2)

struct job {
    d0_runtime *runtime;
    d0_kernel *add;  /* x + k */
    d0_kernel *same; /* x */
    d0_array *x;     /* a ramp of ROWS by COLUMNS, at rest on the devices */
};

/* Options that name `devices` and send warnings to warnings(). */
d0_options options_for(const char *devices);
const char *warnings(void);

struct job open_job(const char *devices);
struct job open_job_with(d0_options options);

/* The int32 values start, start + 1, ... The caller frees them. */
int32_t *ramp_values(int64_t count, int32_t start);

/* A split array of 0, 1, 2, ... */
d0_array *make_ramp(d0_runtime *runtime, int64_t rows, int64_t columns);
void assert_ramp(d0_array *array, int32_t start);

/* These only launch. `event` may be NULL. */
d0_status try_add(d0_array **result, struct job job, d0_array *x, int32_t k, d0_event **event);
d0_array *add(struct job job, d0_array *x, int32_t k, d0_event **event);
d0_array *reduce(struct job job, d0_array *x, d0_axis axis);

int64_t sum_of(struct job job, d0_array *x);

/* Waits for all work, then resets the layer's counters. */
void start_counting(struct job job);

void add_asynchrony_tests(TCase *test_case);
void add_capacity_tests(TCase *test_case);
void add_traffic_tests(TCase *test_case);
void add_streaming_tests(TCase *test_case);
void add_build_tests(TCase *test_case);
void add_loop_tests(TCase *test_case);
void add_log_tests(TCase *test_case);
void add_spare_tests(TCase *test_case);
void add_waiting_tests(TCase *test_case);
void add_pinned_tests(TCase *test_case);
void add_float64_tests(TCase *test_case);
void add_crowding_tests(TCase *test_case);
void add_overlap_tests(TCase *test_case);
void add_callback_tests(TCase *test_case);
void add_identity_tests(TCase *test_case);

#endif
