/* The core's suite. It uses the installed headers alone, and runs in the three ways that the
 * scripts beside it set up. */
#ifndef TESTS_CORE_H
#define TESTS_CORE_H

#include "harness.h"
#include "reference.h"
#include "shelf.h"
#include "streams.h"
#include "sweep.h"
#include "tally.h"

#include <dim0/extend.h>

/* Tags. */
#define SMALL "small" /* little enough work for Oclgrind */
/* The same, but a kernel reads a buffer that several transfers filled. Oclgrind remembers only the
 * last of them, and would call the rest uninitialised; to it, zeroing is a transfer a byte. */
#define SMALL_IN_PARTS "small-in-parts"
#define COSTLY "costly"             /* on simulated GPUs, only with CHECK_THOROUGHLY=1 */
#define CPU_ONLY "cpu-only"         /* needs the driver's own CPU device, not a simulated GPU */
#define OPTIMISED "optimised"       /* needs kernels at their real speed */
#define POCL_ONLY "pocl-only"       /* sets PoCL's variables; a simulated GPU will do */
#define LIKE_DEVICES "like-devices" /* expects the same bits of exp or its kin from each device */
#define LAYER_ONLY "layer-only"     /* needs a simulated GPU */

/* Under the strict layer, each test of the case also asserts that it leaves no OpenCL object and
 * no violation behind. */
TCase *add_core_case(Suite *suite, const char *name, const char *tags);

/* A case for tests that call setenv, or need a fresh process otherwise. The rest share one. */
TCase *add_environment_case(Suite *suite, const char *name, const char *tags);

void note_skipped(const char *test, const char *reason);

void add_arrays_tests(Suite *suite);
void add_backings_tests(Suite *suite);
void add_bad_input_tests(Suite *suite);
void add_borrow_tests(Suite *suite);
void add_cases_tests(Suite *suite);
void add_devices_tests(Suite *suite);
void add_elements_tests(Suite *suite);
void add_embedding_tests(Suite *suite);
void add_fork_tests(Suite *suite);
void add_events_tests(Suite *suite);
void add_functions_tests(Suite *suite);
void add_loops_tests(Suite *suite);
void add_misuse_tests(Suite *suite);
void add_model_tests(Suite *suite);
void add_order_tests(Suite *suite);
void add_property_tests(Suite *suite);
void add_queues_tests(Suite *suite);
void add_ragged_tests(Suite *suite);
void add_random_tests(Suite *suite);
void add_rank_failure_tests(Suite *suite);
void add_ranks_tests(Suite *suite);
void add_raw_tests(Suite *suite);
void add_rows_tests(Suite *suite);
void add_sources_tests(Suite *suite);
void add_stats_tests(Suite *suite);
void add_streaming_tests(Suite *suite);
void add_tasks_tests(Suite *suite);
void add_threads_tests(Suite *suite);

/* ---- Work that many tests use, so that it is compiled once ---- */

/* first, first + 1, ... The caller frees them. */
int32_t *count_from(int32_t first, int64_t count);

/* int32 arrays that count from `first`, split and shared. */
d0_array *counting_array(d0_runtime *runtime, d0_shape shape, int32_t first);
d0_array *shared_counting_array(d0_runtime *runtime, d0_shape shape, int32_t first);
void assert_counts_from(d0_array *array, int32_t first);

/* target = source + amount, in int32. `event` may be NULL. */
d0_status try_add(d0_array *target, d0_array *source, int32_t amount, d0_event **event);

/* The same, into a new split array. */
d0_array *plus(d0_array *source, int32_t amount, d0_event **event);

void assert_usable(d0_runtime *runtime);

/* An array that counts from 0, but whose rows do not arrive until `open` is raised. If `failure`
 * is set by then, they fail with it and the message "the gate failed". */
typedef struct gate {
    tally open;
    d0_status failure;
} gate;

enum { GATED_ROWS = 6 };
d0_array *gated_array(d0_runtime *runtime, gate *held);

/* A host function whose partial of "total" is the first row of each grain of "x", which has three
 * float32 columns. `context` points to the grain's rows, an int64_t. */
d0_status first_row_of_each_grain(void *context, const d0_piece *piece);

#endif
