/* What the tests of loops share. */
#ifndef TESTS_CORE_LOOPS_H
#define TESTS_CORE_LOOPS_H

#include "core.h"

#include <stdatomic.h>

void add_conditions_tests(Suite *suite);
void add_loop_callback_tests(TCase *callbacks);
void add_loop_misuse_tests(Suite *suite);
void add_loop_property_tests(Suite *suite);
void add_loop_rank_tests(Suite *suite);
void add_loop_step_tests(Suite *suite);
void add_loop_thread_tests(Suite *suite);

/* Enough that most are replayed. More would be slow on simulated GPUs. */
enum { MANY_STEPS = 43 };

/* These never fuse, since each fused program takes seconds to compile. */
d0_loop_options unfused(void);
d0_loop_options calling(d0_loop_fn callback, void *context, int64_t every);

/* Runs, and gives the status of the call or else of the run. */
d0_status run_loop(d0_loop *loop, int64_t steps, d0_loop_options options);
d0_event *start_loop(d0_loop *loop, int64_t steps, d0_loop_options options);

d0_loop *begin_loop(d0_runtime *runtime);
int64_t next_step_of(d0_loop *loop);

/* Its step adds 1 to an int32 array. */
d0_loop *counting_loop(d0_array *array);

/* ---- A random walk, on the devices and on the host. A step stirs the rows and sums them; then it
 * folds the sum into a digest, which steers the next. So no step can go wrong unseen. ---- */

enum { WALK_WIDTH = 7 };

typedef struct walk {
    d0_runtime *runtime;
    d0_kernel *stir, *settle;
    d0_array *x, *bias, *total, *digest;
    d0_array *last, *done; /* the step `last` sets `done`, and the others clear it */
    d0_array *fused;       /* counts the steps that ran in a fused program */
    d0_loop *loop;
    struct {
        int64_t rows;
        float *x, bias, total;
        uint32_t digest;
    } model;
} walk;

/* Without a loop. */
walk create_walk(d0_runtime *runtime, int64_t rows);
void launch_walk_step(const walk *self, int64_t step);

walk record_walk(d0_runtime *runtime, int64_t rows);
void set_last_step(const walk *self, int64_t step);

/* Takes the model through the steps from `first` to before `end`, and compares the arrays. */
void assert_walked(walk *self, int64_t first, int64_t end);

/* Frees the model. The rest lasts until the runtime closes. */
void end_walk(walk *self);

/* ---- A host function that counts the rows of each step. ---- */

typedef struct census {
    atomic_int rows_by_step[MANY_STEPS];
    int64_t failing_step; /* if not 0, it fails there on the last device: "the census failed" */
    int last_device;
} census;

/* Launches it, with `x` as d0_inout. */
void launch_census(census *counts, d0_array *x);

#endif
