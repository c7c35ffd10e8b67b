/* Convolution in the GPU shape: its tiles, segments and phases. Cases that are tagged "small" also
 * run under Oclgrind. */
#include "image_reference.h"
#include "layer_trials.h"
#include "tile_layers.h"
#include "tile_plans.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static d0_runtime *open_gpu_shape(const char *devices, uint64_t memory_limit)
{
    d0_runtime *runtime;
    d0_options options = D0_INIT(d0_options);
    options.devices = devices;
    options.kernel_shape = D0_KERNEL_SHAPE_GPU;
    options.memory_limit = memory_limit;
    ASSERT_OK(d0_runtime_open(&runtime, &options));
    return runtime;
}

static d0_model *image_model(d0_runtime *runtime, const image_layer *layer, int64_t grain)
{
    d0_graph *graph = new_graph();
    d0_model *model = model_of(runtime, add_image_layer(graph, layer), NULL, grain);
    d0_graph_free(&graph);
    return model;
}

/* What is not finite must be the same, and the rest close. */
static void assert_alike(const float *found, const float *expected, int64_t count)
{
    float *finite = allocate(2 * count, sizeof *finite);
    for (int64_t i = 0; i < count; i++) {
        if (isfinite(found[i]) && isfinite(expected[i])) {
            finite[i] = found[i];
            finite[count + i] = expected[i];
        } else if (isnan(expected[i]) ? !isnan(found[i]) : found[i] != expected[i]) {
            ck_abort_msg("value %lld is %g, not %g", (long long)i, found[i], expected[i]);
        }
    }
    ASSERT_CLOSE(finite, finite + count, count, IMAGE_TOLERANCE);
    free(finite);
}

static trial checked_trial(d0_model *model, const image_layer *layer, int64_t rows, const float *x,
                           const float *dy)
{
    const d0_shape shape = image_batch_shape(rows, image_input_shape(layer));
    const trial found = run_trial(model, D0_TRAINING, shape, x, dy);
    const image_results expected =
        expect_of_images(layer, rows, found.parameters, found.x, found.dy);
    assert_alike(found.y, expected.y, found.output_count);
    assert_alike(found.dx, expected.dx, found.input_count);
    assert_alike(found.gradients, expected.gradients, found.parameter_count);
    free_image_results(expected);
    return found;
}

static trial seeded_trial(const char *devices, uint64_t memory_limit, const image_layer *layer,
                          int64_t rows, int64_t grain)
{
    d0_runtime *runtime = open_gpu_shape(devices, memory_limit);
    d0_model *model = image_model(runtime, layer, grain);
    const trial found = checked_trial(model, layer, rows, NULL, NULL);
    d0_model_free(&model);
    close_runtime(runtime);
    return found;
}

static void check_layer(d0_runtime *runtime, const image_layer *layer, int64_t rows)
{
    d0_model *model = image_model(runtime, layer, 0);
    trial found = checked_trial(model, layer, rows, NULL, NULL);
    free_trial(&found);
    d0_model_free(&model);
}

START_TEST(every_tile_matches_plain_loops)
{
    d0_runtime *runtime = open_gpu_shape("0", 0);
    d0_device_info device = D0_INIT(d0_device_info);
    ASSERT_OK(d0_runtime_describe(&device, runtime, 0));
    assert_tile_layers_take_every_tile(&device);
    for (const tile_layer *one = TILE_LAYERS; one < TILE_LAYERS + COUNT_OF(TILE_LAYERS); one++) {
        const image_layer layer = {CONVOLUTION, one->channels, one->height, one->width,
                                   one->window, one->features, true};
        check_layer(runtime, &layer, one->rows);
    }
    close_runtime(runtime);
}
END_TEST

/* With 70 rows, some tiles have one place of a small image, and some have two. */
START_TEST(phases_and_skipped_taps_match_plain_loops)
{
    const struct {
        int64_t rows;
        image_layer layer;
    } cases[] = {
        {70, {CONVOLUTION, 8, 2, 2, d0_square_window(3, 1, 1), 8, true}},
        {70, {CONVOLUTION, 8, 4, 3, d0_square_window(3, 2, 1), 12, false}},
        {9, {CONVOLUTION, 64, 2, 2, d0_square_window(3, 1, 1), 8, false}},
        {33, {CONVOLUTION, 9, 1, 3, {{2, 2}, {2, 1}, {3, 3}}, 9, true}},
        {3, {CONVOLUTION, 8, 11, 7, {{2, 5}, {3, 2}, {0, 2}}, 8, true}},
    };
    d0_runtime *runtime = open_gpu_shape("0", 0);
    for (int i = 0; i < COUNT_OF(cases); i++)
        check_layer(runtime, &cases[i].layer, cases[i].rows);
    close_runtime(runtime);
}
END_TEST

/* The infinite weight and the infinite dy are in corners, so each meets padding and the image. */
START_TEST(what_is_not_finite_spreads_as_in_plain_loops)
{
    const image_layer layers[] = {
        {CONVOLUTION, 8, 3, 3, d0_square_window(3, 1, 1), 8, true},
        {CONVOLUTION, 3, 41, 39, d0_square_window(3, 2, 1), 8, true},
        {CONVOLUTION, 12, 5, 4, d0_square_window(7, 1, 3), 12, true},
    };
    const image_layer *layer = &layers[_i];
    const int64_t rows = 2, inputs = shape_elements(image_input_shape(layer));
    const int64_t weights = image_parameter_count(layer) - layer->features;
    d0_runtime *runtime = open_gpu_shape("0", 0);
    d0_model *model = image_model(runtime, layer, 0);
    float *x = random_floats(rows * inputs, 1), *parameters = read_parameters(model);
    float *dy = random_floats(rows * shape_elements(image_output_shape(layer)), 2);
    x[2 * inputs - 1] = NAN;
    dy[0] = -INFINITY;
    parameters[0] = INFINITY;
    ASSERT_OK(d0_model_write(model, "conv.weight", parameters, weights * sizeof *parameters));
    trial found = checked_trial(model, layer, rows, x, dy);
    free_trial(&found);
    free(dy);
    free(parameters);
    free(x);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

static d0_node *add_convolution(d0_node *x, const char *name, const image_layer *layer)
{
    ASSERT_OK(d0_nn_conv2d(&x, x, name, layer->features, layer->window, NULL));
    return x;
}

/* In quads, in single values, and in segments. */
START_TEST(a_relu_between_convolutions_matches_plain_loops)
{
    const image_layer layers[] = {
        {CONVOLUTION, 12, 9, 8, d0_square_window(3, 1, 1), 12, true},
        {CONVOLUTION, 9, 9, 8, d0_square_window(3, 1, 1), 9, true},
        {CONVOLUTION, 12, 5, 4, d0_square_window(7, 1, 3), 12, true},
    };
    const image_layer *layer = &layers[_i];
    const int64_t each = image_parameter_count(layer);
    d0_runtime *runtime = open_gpu_shape("0", 0);
    d0_graph *graph = new_graph();
    d0_node *y = add_image_layer(graph, layer);
    ASSERT_OK(d0_nn_relu(&y, y));
    d0_model *model = model_of(runtime, add_convolution(y, "second", layer), NULL, 0);
    trial found =
        run_trial(model, D0_TRAINING, image_batch_shape(1, image_input_shape(layer)), NULL, NULL);

    const image_results hidden = expect_of_images(layer, 1, found.parameters, found.x, found.dy);
    for (int64_t i = 0; i < found.output_count; i++)
        hidden.y[i] = fmaxf(hidden.y[i], 0);
    const image_results second =
        expect_of_images(layer, 1, found.parameters + each, hidden.y, found.dy);
    for (int64_t i = 0; i < found.output_count; i++)
        second.dx[i] = hidden.y[i] > 0 ? second.dx[i] : 0;
    const image_results first = expect_of_images(layer, 1, found.parameters, found.x, second.dx);
    assert_alike(found.y, second.y, found.output_count);
    assert_alike(found.dx, first.dx, found.input_count);
    assert_alike(found.gradients, first.gradients, each);
    assert_alike(found.gradients + each, second.gradients, each);

    free_image_results(first);
    free_image_results(second);
    free_image_results(hidden);
    free_trial(&found);
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

/* The first layer's grains have segments, of which 512 KiB has room for few at a time. The second's
 * tiles skip taps, and which they skip depends on the piece. */
START_TEST(grains_give_the_same_bits_in_any_pieces)
{
    const image_layer layers[] = {
        {CONVOLUTION, 3, 40, 39, d0_square_window(7, 1, 3), 11, true},
        {CONVOLUTION, 8, 2, 2, d0_square_window(3, 1, 1), 8, true},
    };
    const int64_t rows = _i == 0 ? 7 : 151;
    trial whole = seeded_trial("0", 0, &layers[_i], rows, 2);
    for (int is_limited = 0; is_limited < 2; is_limited++) {
        trial cut = is_limited ? seeded_trial("0", 512 << 10, &layers[_i], rows, 2)
                               : seeded_trial("0,0,0", 0, &layers[_i], rows, 2);
        ck_assert(memcmp((void *)whole.y, cut.y, cut.output_count * sizeof(float)) == 0);
        ck_assert(memcmp((void *)whole.dx, cut.dx, cut.input_count * sizeof(float)) == 0);
        ck_assert(memcmp((void *)whole.gradients, cut.gradients,
                         cut.parameter_count * sizeof(float)) == 0);
        free_trial(&cut);
    }
    free_trial(&whole);
}
END_TEST

/* An image of one pixel needs no change of layout, so the kernel reads the borrowed memory. */
START_TEST(borrowed_images_need_no_alignment)
{
    enum { ROWS = 3, CHANNELS = 8, VALUES = ROWS * CHANNELS };
    const image_layer layer = {CONVOLUTION, CHANNELS, 1, 1, d0_square_window(1, 1, 0), 8, true};
    float *values = random_floats(VALUES + 1, 3);
    d0_runtime *runtime = open_gpu_shape("0", 0);
    d0_model *model = image_model(runtime, &layer, 0);
    d0_array *x;
    ASSERT_OK(d0_array_borrow(&x, runtime, D0_F32, D0_SHAPE(ROWS, CHANNELS, 1, 1), D0_SPLIT,
                              values + 1, D0_READ, NULL, NULL));
    ASSERT_OK(d0_model_forward(model, D0_BATCH({"x", x}), D0_INFERENCE));
    float *y = read_output(model), *parameters = read_parameters(model);
    const image_results expected = expect_of_images(&layer, ROWS, parameters, values + 1, values);
    assert_alike(y, expected.y, VALUES);
    free_image_results(expected);
    free(parameters);
    free(y);
    d0_array_free(&x);
    d0_model_free(&model);
    close_runtime(runtime);
    free(values);
}
END_TEST

int main(void)
{
    setenv("POCL_MAX_PTHREAD_COUNT", "1", 1); /* the choice of tiles depends on it */
    Suite *suite = suite_create("nn in tiles");
    TCase *small = add_case(suite, "tiles", "small");
    tcase_add_test(small, every_tile_matches_plain_loops);
    tcase_add_test(small, phases_and_skipped_taps_match_plain_loops);
    tcase_add_loop_test(small, what_is_not_finite_spreads_as_in_plain_loops, 0, 1);
    tcase_add_loop_test(small, a_relu_between_convolutions_matches_plain_loops, 0, 1);
    TCase *rest = add_case(suite, "further tiles", NULL);
    tcase_add_loop_test(rest, what_is_not_finite_spreads_as_in_plain_loops, 1, 3);
    tcase_add_loop_test(rest, a_relu_between_convolutions_matches_plain_loops, 1, 3);
    tcase_add_loop_test(rest, grains_give_the_same_bits_in_any_pieces, 0, 2);
    tcase_add_test(rest, borrowed_images_need_no_alignment);
    add_tile_plan_tests(suite);
    return run_tests(srunner_create(suite));
}
