/* Convolution, pooling, and the change of layout around them. */
#include "image_reference.h"
#include "processors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static d0_model *image_model(d0_runtime *runtime, const image_layer *layer, int64_t grain)
{
    d0_graph *graph = new_graph();
    d0_model *model = model_of(runtime, add_image_layer(graph, layer), NULL, grain);
    d0_graph_free(&graph);
    return model;
}

static image_results run_images(d0_model *model, const image_layer *layer, int64_t rows,
                                const float *x, const float *dy)
{
    return run_image_model(model, image_batch_shape(rows, image_input_shape(layer)), x,
                           image_batch_shape(rows, image_output_shape(layer)), dy);
}

/* Runs the layer on seeded values, compares all with the reference, and returns what it found. */
static image_results checked_results(d0_runtime *runtime, const image_layer *layer, int64_t rows,
                                     int64_t grain)
{
    const int64_t inputs = rows * shape_elements(image_input_shape(layer));
    const int64_t outputs = rows * shape_elements(image_output_shape(layer));
    float *x = random_floats(inputs, 1), *dy = random_floats(outputs, 2);
    for (int64_t i = 0; layer->kind == MAX_POOLING && i < inputs; i++)
        x[i] = floorf(4 * x[i]) - 2; /* with many ties, and mostly below a padding of 0 */

    d0_model *model = image_model(runtime, layer, grain);
    ck_assert_int_eq(d0_model_parameter_count(model), image_parameter_count(layer));
    float *parameters = read_parameters(model);
    const image_results found = run_images(model, layer, rows, x, dy);
    const image_results expected = expect_of_images(layer, rows, parameters, x, dy);
    ASSERT_CLOSE(found.y, expected.y, outputs, IMAGE_TOLERANCE);
    ASSERT_CLOSE(found.dx, expected.dx, inputs, IMAGE_TOLERANCE);
    ASSERT_CLOSE(found.gradients, expected.gradients, image_parameter_count(layer),
                 IMAGE_TOLERANCE);

    free_image_results(expected);
    free(parameters);
    free(dy);
    free(x);
    d0_model_free(&model);
    return found;
}

static void check_layer(d0_runtime *runtime, const image_layer *layer, int64_t rows, int64_t grain)
{
    free_image_results(checked_results(runtime, layer, rows, grain));
}

static image_layer random_layer(image_kind kind, uint64_t *state)
{
    static const int64_t channel_counts[] = {1, 2, 3, 8, 11, 17};
    image_layer layer = {.kind = kind, .has_bias = kind == CONVOLUTION && random_below(state, 2)};
    layer.channels = channel_counts[random_below(state, COUNT_OF(channel_counts))];
    layer.features = kind == CONVOLUTION ? 1 + random_below(state, 9) : layer.channels;
    layer.height = 1 + random_below(state, 7);
    layer.width = 1 + random_below(state, 7);
    for (int axis = 0; axis < 2; axis++) {
        const int64_t extent = axis == 0 ? layer.height : layer.width;
        d0_window *w = &layer.window;
        w->stride[axis] = 1 + random_below(state, 3);
        do {
            w->size[axis] = 1 + random_below(state, 5);
            w->padding[axis] = random_below(state, kind == CONVOLUTION ? 4 : w->size[axis] / 2 + 1);
        } while (w->size[axis] > extent + 2 * w->padding[axis]);
    }
    return layer;
}

START_TEST(random_layers_match_plain_loops)
{
    d0_runtime *runtime = open_repeated(_i == 0 ? 1 : 3);
    uint64_t state = 60 + _i;
    for (int trial = 0; trial < 48; trial++) {
        const image_layer layer = random_layer(trial % 4 % IMAGE_KINDS, &state);
        const int64_t rows = 1 + random_below(&state, 5);
        check_layer(runtime, &layer, rows, random_below(&state, 3));
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(special_shapes_match_plain_loops)
{
    const image_layer layers[] = {
        /* Windows of one pixel. */
        {CONVOLUTION, 5, 3, 4, d0_square_window(1, 1, 0), 6, true},
        {CONVOLUTION, 5, 3, 4, d0_square_window(1, 2, 0), 6, true},
        {CONVOLUTION, 5, 3, 3, d0_square_window(1, 2, 1), 6, true},
        /* Taps that meet only padding: all but one, five of nine, and all. */
        {CONVOLUTION, 9, 1, 1, d0_square_window(3, 1, 1), 7, false},
        {CONVOLUTION, 9, 2, 2, d0_square_window(3, 2, 1), 7, false},
        {CONVOLUTION, 2, 1, 1, d0_square_window(1, 5, 2), 3, true},
        {CONVOLUTION, 3, 9, 8, d0_square_window(7, 2, 3), 4, false},
        {CONVOLUTION, 3, 4, 5, d0_square_window(2, INT64_MAX, 0), 4, true},
        /* Transpositions of several tiles: wide, tall, and ragged on both sides. */
        {AVERAGE_POOLING, 3, 32, 32, d0_square_window(1, 1, 0), 3, false},
        {AVERAGE_POOLING, 700, 1, 2, d0_square_window(1, 1, 0), 700, false},
        {MAX_POOLING, 45, 13, 11, d0_square_window(3, 2, 1), 45, false},
    };
    d0_runtime *runtime = open_repeated(2);
    for (int i = 0; i < COUNT_OF(layers); i++)
        check_layer(runtime, &layers[i], 7, i % 2 * 2);
    close_runtime(runtime);
}
END_TEST

START_TEST(convolutions_fit_a_memory_limit)
{
    const image_layer small = {CONVOLUTION, 4, 6, 5, d0_square_window(5, 1, 2), 3, true};
    const image_layer large = {CONVOLUTION, 9, 27, 22, {{7, 5}, {1, 2}, {9, 2}}, 2, true};
    const image_layer wide = {CONVOLUTION, 9, 2, 300, {{2, 21}, {1, 1}, {0, 30}}, 2, false};
    const image_layer narrow = {CONVOLUTION, 14, 32, 32, d0_square_window(31, 1, 0), 1, true};
    d0_runtime *runtime = open_limited(_i == 0 ? 1 : 3, 512 << 10);
    if (_i == 0)
        check_layer(runtime, &narrow, 1, 0);
    check_layer(runtime, &small, 45, 0);
    check_layer(runtime, &large, 2, 0);
    check_layer(runtime, &wide, 1, 0);
    close_runtime(runtime);
}
END_TEST

static void assert_same_bits_on_any_devices(const image_layer *layer, int64_t rows, int64_t grain,
                                            d0_runtime *const *runtimes, int count)
{
    const size_t inputs = rows * shape_elements(image_input_shape(layer));
    const size_t outputs = rows * shape_elements(image_output_shape(layer));
    const image_results first = checked_results(runtimes[0], layer, rows, grain);
    for (int i = 1; i < count; i++) {
        const image_results other = checked_results(runtimes[i], layer, rows, grain);
        ck_assert(memcmp((void *)first.y, other.y, outputs * sizeof(float)) == 0);
        ck_assert(memcmp((void *)first.dx, other.dx, inputs * sizeof(float)) == 0);
        ck_assert(memcmp((void *)first.gradients, other.gradients,
                         image_parameter_count(layer) * sizeof(float)) == 0);
        free_image_results(other);
    }
    free_image_results(first);
}

START_TEST(grains_give_the_same_bits_on_any_devices)
{
    const image_layer layers[] = {
        {CONVOLUTION, 11, 7, 6, d0_square_window(3, 1, 1), 9, true},
        {MAX_POOLING, 11, 7, 6, d0_square_window(3, 1, 1), 11, false},
        {AVERAGE_POOLING, 11, 7, 6, d0_square_window(3, 1, 1), 11, false},
    };
    d0_runtime *runtimes[] = {open_repeated(1), open_repeated(2), open_repeated(3),
                              open_repeated(4), open_limited(1, 1 << 20)};
    for (int i = 0; i < COUNT_OF(layers); i++)
        assert_same_bits_on_any_devices(&layers[i], 11, 2, runtimes, COUNT_OF(runtimes));
    for (int i = 0; i < COUNT_OF(runtimes); i++)
        close_runtime(runtimes[i]);
}
END_TEST

/* The filter's gradient takes these images in several blocks each. */
START_TEST(grains_that_are_cut_give_the_same_bits)
{
    const image_layer grain_cut = {CONVOLUTION, 8, 30, 30, d0_square_window(5, 1, 2), 1, true};
    const image_layer image_cut = {CONVOLUTION, 8, 54, 50, d0_square_window(5, 1, 2), 1, true};
    d0_runtime *runtimes[] = {open_repeated(1), open_limited(2, 16 << 20)};
    assert_same_bits_on_any_devices(&grain_cut, 5, 3, runtimes, COUNT_OF(runtimes));
    assert_same_bits_on_any_devices(&image_cut, 3, 2, runtimes, COUNT_OF(runtimes));
    for (int i = 0; i < COUNT_OF(runtimes); i++)
        close_runtime(runtimes[i]);
}
END_TEST

START_TEST(a_grains_bits_do_not_depend_on_the_cores)
{
    const image_layer layer = {CONVOLUTION, 16, 12, 12, d0_square_window(3, 1, 1), 48, true};
    d0_runtime *runtimes[] = {open_processor(EIGHT_WIDE), open_processor(HELD_TO_AVX2)};
    assert_same_bits_on_any_devices(&layer, 7, 4, runtimes, COUNT_OF(runtimes));
    for (int i = 0; i < COUNT_OF(runtimes); i++)
        close_runtime(runtimes[i]);
}
END_TEST

START_TEST(gradients_match_differences)
{
    enum { ROWS = 2, VALUES = ROWS * 3 * 5 * 4 };
    float values[VALUES];
    for (int i = 0; i < VALUES; i++)
        values[i] = (float)(i * 37 % VALUES) / 20 - 3; /* no two are near, for the maxima */
    d0_runtime *runtime = open_repeated(2);
    for (image_kind kind = 0; kind < IMAGE_KINDS; kind++) {
        const image_layer layer = {kind, 3, 5, 4, {{3, 2}, {2, 1}, {1, 1}}, 3, kind == CONVOLUTION};
        d0_model *model = image_model(runtime, &layer, 0);
        d0_array *x = split_array(runtime, D0_F32,
                                  image_batch_shape(ROWS, image_input_shape(&layer)), values);
        assert_gradients_match_differences(model, D0_BATCH({"x", x}));
        d0_array_free(&x);
        d0_model_free(&model);
    }
    close_runtime(runtime);
}
END_TEST

/* The expected values are PyTorch's. Nine channels take both a vector and a lone value. */
START_TEST(maxima_treat_ties_nan_and_infinity_as_pytorch_does)
{
    enum { CHANNELS = 9, WIDTH = 8, PLACES = 5 };
    const float image[WIDTH] = {-INFINITY, 2, 2, NAN, NAN, NAN, 7, -INFINITY};
    const float maxima[PLACES] = {-INFINITY, 2, NAN, NAN, -INFINITY};
    const float gradient[WIDTH] = {1, 2, 0, 0, 3, 4, 0, 5};
    const image_layer layer = {MAX_POOLING, CHANNELS, 1, WIDTH, {{1, 2}, {1, 2}, {0, 1}},
                               CHANNELS,    false};
    float x[CHANNELS * WIDTH], dy[CHANNELS * PLACES];
    for (int i = 0; i < COUNT_OF(x); i++)
        x[i] = image[i % WIDTH];
    for (int i = 0; i < COUNT_OF(dy); i++)
        dy[i] = 1 + i % PLACES;
    d0_runtime *runtime = open_repeated(1);
    d0_model *model = image_model(runtime, &layer, 0);
    const image_results found = run_images(model, &layer, 1, x, dy);
    for (int i = 0; i < COUNT_OF(dy); i++)
        ck_assert(isnan(maxima[i % PLACES]) ? isnan(found.y[i]) : found.y[i] == maxima[i % PLACES]);
    for (int i = 0; i < COUNT_OF(x); i++)
        ck_assert_float_eq(found.dx[i], gradient[i % WIDTH]);
    free_image_results(found);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

START_TEST(filters_start_within_pytorchs_bounds)
{
    const image_layer layer = {CONVOLUTION, 4, 1, 1, d0_square_window(5, 1, 2), 200, true};
    const int64_t ends[] = {0, 200 * 100, 200 * 101};
    d0_runtime *runtime = open_repeated(1);
    d0_model *model = image_model(runtime, &layer, 0);
    float *parameters = read_parameters(model);
    for (int tensor = 0; tensor < 2; tensor++) {
        float least = 0, most = 0;
        for (int64_t i = ends[tensor]; i < ends[tensor + 1]; i++) {
            least = fminf(least, parameters[i]);
            most = fmaxf(most, parameters[i]);
        }
        ck_assert(least >= -0.1f && least < -0.09f && most > 0.09f && most <= 0.1f);
    }
    free(parameters);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

void add_image_tests(Suite *suite)
{
    TCase *values = add_case(suite, "images", NULL);
    tcase_add_loop_test(values, random_layers_match_plain_loops, 0, 2);
    tcase_add_test(values, special_shapes_match_plain_loops);
    tcase_add_loop_test(values, convolutions_fit_a_memory_limit, 0, 2);
    tcase_add_test(values, grains_give_the_same_bits_on_any_devices);
    tcase_add_test(values, gradients_match_differences);
    tcase_add_test(values, maxima_treat_ties_nan_and_infinity_as_pytorch_does);

    TCase *on_cpus = add_case(suite, "images on CPUs", "cpu-only");
    tcase_add_test(on_cpus, grains_that_are_cut_give_the_same_bits);
    tcase_add_test(on_cpus, a_grains_bits_do_not_depend_on_the_cores);
    tcase_add_test(on_cpus, filters_start_within_pytorchs_bounds);

    add_image_chain_tests(suite);
    add_image_sample_tests(suite);
    add_image_window_tests(suite);
}
