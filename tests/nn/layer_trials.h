/* What the tests of single layers share. Their graphs have one float input, "x". */
#ifndef TESTS_NN_LAYER_TRIALS_H
#define TESTS_NN_LAYER_TRIALS_H

#include "nets.h"

/* A forward and a backward pass. All that it points to is its own. */
typedef struct trial {
    int64_t input_count, output_count, parameter_count;
    float *x, *y, *parameters;
    float *dx, *dy, *gradients;
} trial;

/* `shape` is the batch's. Where `x` or `dy` is NULL, it gets seeded values. */
trial run_trial(d0_model *model, d0_mode mode, d0_shape shape, const float *x, const float *dy);
void free_trial(trial *self);

/* Makes a layer or several from `x`. */
typedef d0_node *net_fn(d0_node *x);

/* `shape` is the batch's. */
d0_model *net_model(d0_runtime *runtime, net_fn *net, d0_shape shape, int64_t grain);

/* For loop tests: one device, three with uneven shares, and three of which one has no row. */
enum { SPLITS = 3 };
d0_runtime *open_split(int64_t *rows, int split);

/* assert_gradients_match_differences on seeded rows. */
void assert_net_gradients(d0_runtime *runtime, net_fn *net, d0_shape shape);

/* In evaluation mode and under MSE, each row's gradients and their norm are as from a batch of that
 * row alone. */
void assert_rows_go_alone(d0_runtime *runtime, net_fn *net, d0_shape shape);

void add_linear_tests(Suite *suite);
void add_batch_norm_tests(Suite *suite);
void add_own_layer_tests(Suite *suite);

#endif
