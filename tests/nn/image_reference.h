/* A convolution or pooling, both as a layer and in plain loops of doubles on PyTorch's layouts. */
#ifndef TESTS_NN_IMAGE_REFERENCE_H
#define TESTS_NN_IMAGE_REFERENCE_H

#include "nets.h"

#define IMAGE_TOLERANCE 2e-5

typedef enum image_kind { CONVOLUTION, MAX_POOLING, AVERAGE_POOLING, IMAGE_KINDS } image_kind;

typedef struct image_layer {
    image_kind kind;
    int64_t channels, height, width;
    d0_window window; /* with nothing left to a default */
    int64_t features; /* the output's channels */
    bool has_bias;
} image_layer;

/* On a new input, "x". */
d0_node *add_image_layer(d0_graph *graph, const image_layer *layer);

d0_node *append_image_layer(d0_node *x, const char *name, const image_layer *layer);

/* Of one row. */
d0_shape image_input_shape(const image_layer *layer);
d0_shape image_output_shape(const image_layer *layer);

d0_shape image_batch_shape(int64_t rows, d0_shape image);

/* The filter's elements, and then the bias's. */
int64_t image_parameter_count(const image_layer *layer);

typedef struct image_results {
    float *y, *dx, *gradients;
} image_results;

image_results expect_of_images(const image_layer *layer, int64_t rows, const float *parameters,
                               const float *x, const float *dy);

void free_image_results(image_results results);

/* Runs a model of such layers forward and backward. Its input "x" and its output have these shapes.
 */
image_results run_image_model(d0_model *model, d0_shape x_shape, const float *x, d0_shape y_shape,
                              const float *dy);

void add_image_chain_tests(Suite *suite);
void add_image_sample_tests(Suite *suite);
void add_image_window_tests(Suite *suite);

#endif
