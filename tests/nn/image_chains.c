/* A convolution, a ReLU and another layer, which do each other's work; and the CPU shape's tiles.
 */
#include "image_reference.h"
#include "processors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* What else is added to the second layer's output, and so has two readers. */
typedef enum shortcut { NOTHING, BEFORE_RELU, AFTER_RELU, SHORTCUTS } shortcut;

typedef struct chain {
    image_layer first, second;
    shortcut added;
    int64_t rows, grain;
} chain;

static int64_t output_elements(const chain *self, const image_layer *layer)
{
    return self->rows * shape_elements(image_output_shape(layer));
}

static d0_model *chain_model(d0_runtime *runtime, const chain *self)
{
    d0_graph *graph = new_graph();
    d0_node *sums = add_image_layer(graph, &self->first), *rectified;
    ASSERT_OK(d0_nn_relu(&rectified, sums));
    d0_node *y = append_image_layer(rectified, "second", &self->second);
    if (self->added != NOTHING)
        ASSERT_OK(d0_nn_add(&y, y, self->added == BEFORE_RELU ? sums : rectified));
    d0_model *model = model_of(runtime, y, NULL, self->grain);
    d0_graph_free(&graph);
    return model;
}

/* Small integers, so that all sums are exact, and many lie on the ReLU's kink. */
static float *random_integers(int64_t count, uint64_t seed)
{
    float *values = random_floats(count, seed);
    for (int64_t i = 0; i < count; i++)
        values[i] = rintf(1.4f * values[i]);
    return values;
}

static void write_parameters(d0_model *model, const float *parameters)
{
    for (int64_t i = 0; i < d0_model_tensor_count(model); i++) {
        d0_tensor_info info = D0_INIT(d0_tensor_info);
        ASSERT_OK(d0_model_describe(&info, model, i));
        ASSERT_OK(d0_model_write(model, info.name, parameters + info.column,
                                 shape_elements(info.shape) * sizeof(float)));
    }
}

static image_results expect_of_chain(const chain *self, const float *parameters, const float *x,
                                     const float *dy)
{
    const int64_t count = output_elements(self, &self->first);
    const int64_t early = image_parameter_count(&self->first);
    const int64_t late = image_parameter_count(&self->second);
    float *rectified = random_floats(count, 0), *gradients = allocate(early + late, sizeof(float));
    const image_results sums = expect_of_images(&self->first, self->rows, parameters, x, rectified);
    for (int64_t i = 0; i < count; i++)
        rectified[i] = fmaxf(sums.y[i], 0);
    const image_results second =
        expect_of_images(&self->second, self->rows, parameters + early, rectified, dy);
    for (int64_t i = 0; i < count; i++) {
        second.dx[i] = sums.y[i] > 0 ? second.dx[i] + (self->added == AFTER_RELU ? dy[i] : 0) : 0;
        second.dx[i] += self->added == BEFORE_RELU ? dy[i] : 0;
        if (self->added != NOTHING)
            second.y[i] += self->added == BEFORE_RELU ? sums.y[i] : rectified[i];
    }
    const image_results first =
        expect_of_images(&self->first, self->rows, parameters, x, second.dx);
    memcpy(gradients, first.gradients, early * sizeof(float));
    memcpy(gradients + early, second.gradients, late * sizeof(float));
    free_image_results((image_results){first.y, second.dx, first.gradients});
    free_image_results(sums);
    free(second.gradients);
    free(rectified);
    return (image_results){second.y, first.dx, gradients};
}

static void check_chain(d0_runtime *runtime, chain self)
{
    const d0_shape between = image_output_shape(&self.first);
    self.second.channels = between.dims[0];
    self.second.height = between.dims[1];
    self.second.width = between.dims[2];
    if (self.second.kind != CONVOLUTION || self.added != NOTHING)
        self.second.features = self.second.channels;
    const d0_shape x_shape = image_batch_shape(self.rows, image_input_shape(&self.first));
    const d0_shape y_shape = image_batch_shape(self.rows, image_output_shape(&self.second));
    d0_model *model = chain_model(runtime, &self);
    const int64_t count = d0_model_parameter_count(model);
    float *x = random_integers(shape_elements(x_shape), 1), *parameters = random_integers(count, 2);
    float *dy = random_integers(shape_elements(y_shape), 3);
    write_parameters(model, parameters);

    const image_results found = run_image_model(model, x_shape, x, y_shape, dy);
    const image_results expected = expect_of_chain(&self, parameters, x, dy);
    ASSERT_CLOSE(found.y, expected.y, shape_elements(y_shape), 1e-7);
    ASSERT_CLOSE(found.dx, expected.dx, shape_elements(x_shape), 1e-7);
    ASSERT_CLOSE(found.gradients, expected.gradients, count, 1e-7);
    free_image_results(found);
    free_image_results(expected);
    free_image_results((image_results){x, dy, parameters});
    d0_model_free(&model);
}

START_TEST(a_relu_between_layers_is_right_whoever_else_reads_it)
{
    const image_layer first = {CONVOLUTION, 3, 5, 6, d0_square_window(3, 1, 1), 19, true};
    d0_runtime *runtime = open_repeated(_i ? 3 : 1);
    for (image_kind kind = CONVOLUTION; kind <= MAX_POOLING; kind++)
        for (shortcut added = NOTHING; added < SHORTCUTS; added++) {
            const image_layer second = {kind, .window = first.window, .features = 5};
            check_chain(runtime, (chain){first, second, added, 4, _i});
        }
    close_runtime(runtime);
}
END_TEST

START_TEST(a_fused_relu_lets_nan_through)
{
    const image_layer layer = {CONVOLUTION, 1, 1, 3, d0_square_window(1, 1, 0), 17, false};
    const image_layer second = {CONVOLUTION, 17, 1, 3, layer.window, 1, false};
    const float x[] = {NAN, -1, 2}, dy[] = {1, 1, 1};
    float ones[2 * 17];
    for (int i = 0; i < COUNT_OF(ones); i++)
        ones[i] = 1;
    d0_runtime *runtime = open_repeated(1);
    d0_model *model = chain_model(runtime, &(chain){.first = layer, .second = second});
    write_parameters(model, ones);
    const image_results found =
        run_image_model(model, D0_SHAPE(1, 1, 1, 3), x, D0_SHAPE(1, 1, 1, 3), dy);
    ck_assert(isnan(found.y[0]) && found.y[1] == 0 && found.y[2] == 34);
    ck_assert(found.dx[0] == 17 && found.dx[1] == 0 && found.dx[2] == 17);
    free_image_results(found);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

static image_layer convolution_to(int64_t features, int64_t size, int64_t stride, int64_t padding)
{
    return (image_layer){CONVOLUTION, .window = d0_square_window(size, stride, padding),
                         .features = features, .has_bias = true};
}

static chain chain_on(d0_shape images, image_layer first, image_layer second, int64_t grain)
{
    first.channels = images.dims[1];
    first.height = images.dims[2];
    first.width = images.dims[3];
    return (chain){first, second, NOTHING, images.dims[0], grain};
}

START_TEST(tiles_and_tasks_are_right_on_other_processors)
{
    const chain chains[] = {
        /* Panels and tiles of each size, whole and not. */
        chain_on(D0_SHAPE(3, 7, 4, 5), convolution_to(100, 3, 2, 1), convolution_to(24, 2, 1, 1),
                 0),
        chain_on(D0_SHAPE(2, 16, 3, 3), convolution_to(48, 1, 1, 0), convolution_to(64, 3, 2, 1),
                 1),
        chain_on(D0_SHAPE(2, 4, 3, 3), convolution_to(23, 3, 1, 1), convolution_to(32, 1, 3, 0), 0),
        /* Several blocks and parts of small images, whose loop is the innermost. */
        chain_on(D0_SHAPE(150, 11, 2, 2), convolution_to(33, 3, 1, 1), convolution_to(9, 3, 2, 1),
                 0),
        /* One image, which tasks share by lines, and whose lines exceed a block. */
        chain_on(D0_SHAPE(1, 5, 9, 270), convolution_to(12, 3, 1, 1), convolution_to(20, 5, 3, 2),
                 0),
    };
    d0_runtime *runtime = open_processor(_i);
    for (int i = 0; i < COUNT_OF(chains); i++)
        check_chain(runtime, chains[i]);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_driver_that_is_held_to_avx2_gets_tiles_for_that)
{
    close_runtime(open_processor(HELD_TO_AVX2));
}
END_TEST

void add_image_chain_tests(Suite *suite)
{
    TCase *chains = add_case(suite, "image chains", NULL);
    tcase_add_loop_test(chains, a_relu_between_layers_is_right_whoever_else_reads_it, 0, 2);
    tcase_add_test(chains, a_fused_relu_lets_nan_through);
    TCase *tiles = add_case(suite, "register tiles", "cpu-only");
    tcase_add_loop_test(tiles, tiles_and_tasks_are_right_on_other_processors, 0, PROCESSOR_COUNT);
    tcase_add_test(tiles, a_driver_that_is_held_to_avx2_gets_tiles_for_that);
}
