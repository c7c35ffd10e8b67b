/* What the tests of networks share. "make check" runs them in the CPU shape; strict.sh runs them
 * again on simulated GPUs, but for the cases that are tagged "cpu-only". */
#ifndef TESTS_NN_NETS_H
#define TESTS_NN_NETS_H

#include "harness.h"

#include <dim0/nn.h>

d0_graph *new_graph(void);

/* A float32 input. */
d0_node *input_of(d0_graph *graph, const char *name, d0_shape shape);

/* The input "labels". */
d0_node *labels_of(d0_graph *graph);

/* With the seed 1. `loss` may be NULL. */
d0_model *model_of(d0_runtime *runtime, d0_node *output, d0_node *loss, int64_t grain);

/* With the method's defaults otherwise. */
d0_optimizer *optimizer_of(d0_model *model, d0_method method, double learning_rate);

/* Seeded values in [-1, 1), for the caller to free. */
float *random_floats(int64_t count, uint64_t seed);

/* A split float32 array of those. */
d0_array *random_array(d0_runtime *runtime, d0_shape shape, uint64_t seed);

/* A ragged one, of the shape (rows, D0_RAGGED, ...). */
d0_array *random_ragged(d0_runtime *runtime, d0_shape shape, const int64_t *lengths, uint64_t seed);

/* The caller frees each. The last two give all parameters, in the columns of per-sample gradients.
 */
float *read_output(d0_model *model);
float *read_parameters(d0_model *model);
float *read_gradients(d0_model *model);

/* No value is further from the expected than `tolerance` times the greatest of those. */
#define ASSERT_CLOSE(values, expected, count, tolerance)                                           \
    assert_close_at(__FILE__, __LINE__, values, expected, count, tolerance)
void assert_close_at(const char *file, int line, const float *values, const float *expected,
                     int64_t count, double tolerance);

/* In training mode, the gradients of a random weighting of the output agree with central
 * differences of the forward pass, along random directions in each parameter and each float32 feed.
 * The model has no dropout, and next to no value within 1/100 of a kink. */
void assert_gradients_match_differences(d0_model *model, d0_batch batch);

/* Lets go of what CLBlast has built, and so of its contexts. */
void release_kept_programs(void);

void add_pass_tests(Suite *suite);
void add_model_tests(Suite *suite);
void add_item_tests(Suite *suite);
void add_embedding_tests(Suite *suite);
void add_ragged_pass_tests(Suite *suite);
void add_layer_tests(Suite *suite);
void add_own_loss_tests(Suite *suite);
void add_image_tests(Suite *suite);
void add_attention_tests(Suite *suite);
void add_last_axis_tests(Suite *suite);
void add_optimizer_tests(Suite *suite);
void add_dataset_tests(Suite *suite);
void add_checkpoint_tests(Suite *suite);
void add_fixture_tests(Suite *suite);
void add_ensemble_checkpoint_tests(Suite *suite);
void add_rank_tests(Suite *suite);
void add_sample_tests(Suite *suite);
void add_ensemble_tests(Suite *suite);
void add_ensemble_fault_tests(Suite *suite);
void add_ragged_sample_tests(Suite *suite);
void add_ragged_dataset_tests(Suite *suite);
void add_ensemble_layer_tests(Suite *suite);

#endif
