/* Per-sample gradients and norms of convolutions. */
#include "image_reference.h"

#include <math.h>
#include <stdlib.h>

/* Compares each row's gradient of a mean squared error, and its norm, with the reference. */
static void check_samples(d0_runtime *runtime, const image_layer *layer, int64_t rows,
                          int64_t grain)
{
    const d0_shape output = image_output_shape(layer);
    const int64_t inputs = shape_elements(image_input_shape(layer)),
                  outputs = shape_elements(output);
    const int64_t columns = image_parameter_count(layer);
    d0_graph *graph = new_graph();
    d0_node *y = add_image_layer(graph, layer), *loss = NULL;
    ASSERT_OK(d0_nn_mse(&loss, y, input_of(graph, "target", output)));
    d0_model *model = model_of(runtime, y, loss, grain);
    d0_array *images = random_array(runtime, image_batch_shape(rows, image_input_shape(layer)), 1);
    d0_array *targets = random_array(runtime, image_batch_shape(rows, output), 2);
    d0_array *gradients = split_array(runtime, D0_F32, D0_SHAPE(rows, columns), NULL);
    d0_array *norms = NULL;
    const d0_feed feeds[] = {{"x", images}, {"target", targets}};
    ASSERT_OK(d0_model_sample_gradients(gradients, model, d0_batch_of(feeds, 2), D0_EVALUATION));
    ASSERT_OK(d0_model_sample_norms(&norms, model, d0_batch_of(feeds, 2), D0_EVALUATION));

    float *parameters = read_parameters(model), *x = read_array(images), *dy = read_array(targets);
    float *found = read_array(gradients), *found_norms = read_array(norms);
    const image_results all = expect_of_images(layer, rows, parameters, x, dy);
    for (int64_t i = 0; i < rows * outputs; i++)
        dy[i] = 2 * (all.y[i] - dy[i]) / outputs;
    for (int64_t row = 0; row < rows; row++) {
        const image_results own =
            expect_of_images(layer, 1, parameters, x + row * inputs, dy + row * outputs);
        ASSERT_CLOSE(found + row * columns, own.gradients, columns, IMAGE_TOLERANCE);
        double squares = 0;
        for (int64_t i = 0; i < columns; i++)
            squares += (double)own.gradients[i] * own.gradients[i];
        ck_assert_double_eq_tol(found_norms[row], sqrt(squares), IMAGE_TOLERANCE * sqrt(squares));
        free_image_results(own);
    }
    free_image_results(all);
    free(found_norms);
    free(found);
    free(dy);
    free(x);
    free(parameters);
    d0_array_free(&norms);
    d0_array_free(&gradients);
    d0_array_free(&targets);
    d0_array_free(&images);
    d0_model_free(&model);
    d0_graph_free(&graph);
}

START_TEST(each_rows_gradient_and_norm_match_plain_loops)
{
    /* The first's norms are formed from its gradients, and the others' from Gram matrices. */
    const image_layer layers[] = {
        {CONVOLUTION, 9, 13, 12, d0_square_window(3, 1, 1), 4, true},
        {CONVOLUTION, 17, 5, 4, d0_square_window(5, 1, 2), 24, true},
        {CONVOLUTION, 9, 2, 2, d0_square_window(3, 2, 1), 7, false},
        {CONVOLUTION, 17, 2, 3, d0_square_window(1, 1, 0), 19, false},
    };
    d0_runtime *runtime = _i == 0 ? open_limited(1, 512 << 10) : open_repeated(3);
    for (int i = 0; i < COUNT_OF(layers); i++)
        check_samples(runtime, &layers[i], 5, 2 * _i);
    close_runtime(runtime);
}
END_TEST

void add_image_sample_tests(Suite *suite)
{
    TCase *samples = add_case(suite, "image samples", NULL);
    tcase_add_loop_test(samples, each_rows_gradient_and_norm_match_plain_loops, 0, 2);
}
