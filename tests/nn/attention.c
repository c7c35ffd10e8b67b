/* Self-attention. All layers here have heads of one width, which share their programs. */
#include "nets.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { HEADS = 2, WIDTH = 3, FEATURES = HEADS * WIDTH, PADDED = 11 };
enum { IN_BIAS = 3 * FEATURES * FEATURES, OUT_WEIGHT = IN_BIAS + 3 * FEATURES };
enum { OUT_BIAS = OUT_WEIGHT + FEATURES * FEATURES, PARAMETERS = OUT_BIAS + FEATURES };

typedef struct batch_case {
    int devices;
    int64_t items, lengths[7];
} batch_case;

static const batch_case BATCHES[] = {
    {1, 7, {3, 0, 1, 8, 9, 11, 0}},
    {3, 7, {3, 0, 1, 8, 9, 11, 0}},
    {3, 2, {0, 10}},
    {3, 3, {0, 0, 0}},
};

/* ---- The reference ---- */

static void project(double *y, const double *x, const float *weight, const float *bias, int outputs)
{
    for (int i = 0; i < outputs; i++) {
        y[i] = bias[i];
        for (int j = 0; j < FEATURES; j++)
            y[i] += weight[i * FEATURES + j] * x[j];
    }
}

typedef struct projection {
    double query[FEATURES], key[FEATURES], value[FEATURES];
} projection;

/* The softmax is taken one key at a time, from the logarithm of the running sum. */
static void mix(double *mixture, const double *query, const projection *all, const float *mask,
                int64_t count, int from)
{
    double log_total = -INFINITY;
    for (int64_t j = 0; j < count; j++) {
        if (mask && mask[j] == 0)
            continue;
        double score = 0;
        for (int f = from; f < from + WIDTH; f++)
            score += query[f] * all[j].key[f] / sqrt(WIDTH);
        log_total = fmax(log_total, score) + log1p(exp(-fabs(log_total - score)));
        for (int f = from; f < from + WIDTH; f++)
            mixture[f] += exp(score - log_total) * (all[j].value[f] - mixture[f]);
    }
}

static void attend(float *y, const float *x, const float *mask, int64_t count, const float *tensors)
{
    projection *all = allocate(count, sizeof *all);
    double entry[FEATURES], projected[3 * FEATURES];
    for (int64_t i = 0; i < count; i++) {
        for (int f = 0; f < FEATURES; f++)
            entry[f] = x[i * FEATURES + f];
        project(projected, entry, tensors, tensors + IN_BIAS, 3 * FEATURES);
        memcpy(&all[i], projected, sizeof projected);
    }
    for (int64_t i = 0; i < count; i++) {
        double mixture[FEATURES] = {0};
        for (int head = 0; head < HEADS; head++)
            mix(mixture, all[i].query, all, mask, count, head * WIDTH);
        project(entry, mixture, tensors + OUT_WEIGHT, tensors + OUT_BIAS, FEATURES);
        for (int f = 0; f < FEATURES; f++)
            y[i * FEATURES + f] = (float)entry[f];
    }
    free(all);
}

/* ---- Models and batches ---- */

/* Its biases are not zeros, as a new layer's are. */
static d0_model *attention_model(d0_runtime *runtime, int64_t entries, bool has_mask, int64_t grain)
{
    d0_graph *graph = new_graph();
    d0_node *y, *x = input_of(graph, "x", D0_SHAPE(entries, FEATURES));
    d0_node *mask = has_mask ? input_of(graph, "mask", D0_SHAPE(entries)) : NULL;
    ASSERT_OK(d0_nn_attention(&y, x, mask, "mix", HEADS, NULL));
    d0_model *model = model_of(runtime, y, NULL, grain);
    float *biases = random_floats(PARAMETERS, 5);
    ASSERT_OK(d0_model_write(model, "mix.in_proj_bias", biases, sizeof(float[3 * FEATURES])));
    ASSERT_OK(d0_model_write(model, "mix.out_proj.bias", biases, sizeof(float[FEATURES])));
    free(biases);
    d0_graph_free(&graph);
    return model;
}

static d0_array *ragged_items(d0_runtime *runtime, const batch_case *batch, uint64_t seed)
{
    return random_ragged(runtime, D0_SHAPE(batch->items, D0_RAGGED, FEATURES), batch->lengths,
                         seed);
}

/* The entries that count are scattered, and their mask is not always 1. */
static d0_array *scattered_mask(d0_runtime *runtime, const batch_case *batch)
{
    float mask[COUNT_OF(batch->lengths)][PADDED] = {0};
    for (int64_t i = 0; i < batch->items; i++)
        for (int64_t j = 0; j < batch->lengths[i]; j++)
            mask[i][(i + 4 * j) % PADDED] = j % 2 ? 1 : -2;
    return split_array(runtime, D0_F32, D0_SHAPE(batch->items, PADDED), mask);
}

/* Without `lengths`, the items are padded. `mask` may be NULL. */
static void assert_output(d0_model *model, d0_array *x, d0_array *mask, const int64_t *lengths,
                          double tolerance)
{
    const d0_feed feeds[] = {{"x", x}, {"mask", mask}};
    ASSERT_OK(d0_model_forward(model, d0_batch_of(feeds, mask ? 2 : 1), D0_INFERENCE));
    float *y = read_output(model), *values = read_array(x), *tensors = read_parameters(model);
    float *marks = mask ? read_array(mask) : NULL, *expected = read_array(x);
    int64_t first = 0;
    for (int64_t i = 0; i < d0_array_shape(x).dims[0]; i++) {
        const int64_t count = lengths ? lengths[i] : PADDED;
        attend(expected + first * FEATURES, values + first * FEATURES, marks ? marks + first : NULL,
               count, tensors);
        first += count;
    }
    ASSERT_CLOSE(y, expected, first * FEATURES, tolerance);
    free(y);
    free(values);
    free(tensors);
    free(marks);
    free(expected);
}

/* The caller frees the gradient of "x". */
static float *go_there_and_back(d0_model *model, d0_batch batch, d0_array *output_gradient)
{
    d0_backward_options options = D0_INIT(d0_backward_options);
    options.output_gradient = output_gradient;
    options.input_gradients = true;
    d0_array *gradient;
    ASSERT_OK(d0_model_forward(model, batch, D0_TRAINING));
    ASSERT_OK(d0_model_backward(model, &options));
    ASSERT_OK(d0_model_input_gradient(&gradient, model, "x"));
    float *values = read_array(gradient);
    d0_array_free(&gradient);
    return values;
}

/* ---- Tests ---- */

START_TEST(ragged_items_attend_to_their_own_entries)
{
    const batch_case *batch = &BATCHES[_i];
    d0_runtime *runtime = open_repeated(batch->devices);
    d0_model *model = attention_model(runtime, D0_RAGGED, false, 0);
    d0_array *x = ragged_items(runtime, batch, 1);
    assert_output(model, x, NULL, batch->lengths, 1e-6);
    assert_gradients_match_differences(model, D0_BATCH({"x", x}));
    d0_array_free(&x);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

/* A step away from a mask of 0 is a kink, so the mask is an integer's there. */
static void assert_masked_gradients(d0_runtime *runtime, d0_array *x, const batch_case *batch)
{
    d0_graph *graph = new_graph();
    d0_node *y, *lengths, *mask;
    ASSERT_OK(d0_nn_input(&lengths, graph, "lengths", D0_I64, D0_SCALAR));
    ASSERT_OK(d0_nn_mask(&mask, lengths, PADDED));
    ASSERT_OK(d0_nn_attention(&y, input_of(graph, "x", D0_SHAPE(PADDED, FEATURES)), mask, "mix",
                              HEADS, NULL));
    d0_model *model = model_of(runtime, y, NULL, 0);
    d0_array *counts = split_array(runtime, D0_I64, D0_SHAPE(batch->items), batch->lengths);
    assert_gradients_match_differences(model, D0_BATCH({"x", x}, {"lengths", counts}));
    d0_array_free(&counts);
    d0_model_free(&model);
    d0_graph_free(&graph);
}

START_TEST(padded_items_attend_to_what_the_mask_counts)
{
    const batch_case *batch = &BATCHES[_i];
    d0_runtime *runtime = open_repeated(batch->devices);
    d0_model *masked = attention_model(runtime, PADDED, true, 0);
    d0_model *whole = attention_model(runtime, PADDED, false, 0);
    d0_array *x = random_array(runtime, D0_SHAPE(batch->items, PADDED, FEATURES), 1);
    d0_array *mask = scattered_mask(runtime, batch);
    assert_output(masked, x, mask, NULL, 1e-6);
    assert_output(whole, x, NULL, NULL, 1e-6);
    assert_masked_gradients(runtime, x, batch);
    d0_array_free(&x);
    d0_array_free(&mask);
    d0_model_free(&masked);
    d0_model_free(&whole);
    close_runtime(runtime);
}
END_TEST

/* The caller frees the output and the gradient of "x". Padding has no gradient from above. */
static void run_with_padding(float *results[2], d0_model *model, d0_array *mask, float padding)
{
    const d0_shape shape = D0_SHAPE(d0_array_shape(mask).dims[0], PADDED, FEATURES);
    const int64_t count = shape_elements(shape);
    float *x = random_floats(count, 1), *dy = random_floats(count, 2), *marks = read_array(mask);
    for (int64_t i = 0; i < count; i++)
        if (marks[i / FEATURES] == 0) {
            x[i] = padding;
            dy[i] = 0;
        }
    d0_array *input = split_array(d0_model_runtime(model), D0_F32, shape, x);
    d0_array *above = split_array(d0_model_runtime(model), D0_F32, shape, dy);
    results[1] = go_there_and_back(model, D0_BATCH({"x", input}, {"mask", mask}), above);
    results[0] = read_output(model);
    for (int64_t i = 0; i < count; i++)
        results[0][i] = marks[i / FEATURES] == 0 ? 0 : results[0][i];
    d0_array_free(&input);
    d0_array_free(&above);
    free(x);
    free(dy);
    free(marks);
}

START_TEST(nan_in_the_padding_reaches_no_other_entry)
{
    enum { ITEMS = 7 };
    d0_runtime *runtime = open_repeated(1);
    d0_model *model = attention_model(runtime, PADDED, true, 0);
    d0_array *mask = scattered_mask(runtime, &BATCHES[0]), *mask_gradient;
    float *clean[2], *spoilt[2];
    run_with_padding(clean, model, mask, 0);
    run_with_padding(spoilt, model, mask, NAN);
    for (int i = 0; i < 2; i++) {
        ASSERT_CLOSE(spoilt[i], clean[i], (int64_t)ITEMS * PADDED * FEATURES, 0);
        free(clean[i]);
        free(spoilt[i]);
    }
    ASSERT_OK(d0_model_input_gradient(&mask_gradient, model, "mask"));
    ASSERT_HOLDS(mask_gradient, (float[ITEMS * PADDED]){0});
    d0_array_free(&mask_gradient);
    d0_array_free(&mask);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

/* Scores are in the hundreds, where exp overflows. */
START_TEST(long_items_and_large_scores_are_right)
{
    static const batch_case batch = {1, 2, {301, 2}};
    d0_runtime *runtime = open_repeated(1);
    d0_model *model = attention_model(runtime, D0_RAGGED, false, 0);
    d0_array *x = ragged_items(runtime, &batch, 1);
    assert_output(model, x, NULL, batch.lengths, 2e-6);
    float *weights = random_floats(IN_BIAS, 6);
    for (int i = 0; i < IN_BIAS; i++)
        weights[i] *= 10;
    ASSERT_OK(d0_model_write(model, "mix.in_proj_weight", weights, sizeof(float[IN_BIAS])));
    assert_output(model, x, NULL, batch.lengths, 1e-4);
    free(weights);
    d0_array_free(&x);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

START_TEST(in_grains_no_bit_depends_on_the_devices)
{
    enum { ELEMENTS = 32 * FEATURES };
    float *seen[2][3];
    for (int i = 0; i < 2; i++) {
        d0_runtime *runtime = open_repeated(BATCHES[i].devices);
        d0_model *model = attention_model(runtime, D0_RAGGED, false, 2);
        d0_array *x = ragged_items(runtime, &BATCHES[i], 1);
        d0_array *dy = ragged_items(runtime, &BATCHES[i], 2);
        seen[i][0] = go_there_and_back(model, D0_BATCH({"x", x}), dy);
        seen[i][1] = read_output(model);
        seen[i][2] = read_gradients(model);
        d0_array_free(&x);
        d0_array_free(&dy);
        d0_model_free(&model);
        close_runtime(runtime);
    }
    for (int j = 0; j < 3; j++) {
        ASSERT_CLOSE(seen[1][j], seen[0][j], j < 2 ? ELEMENTS : PARAMETERS, 0);
        free(seen[0][j]);
        free(seen[1][j]);
    }
}
END_TEST

static void assert_starts_within(d0_model *model, const char *name, int64_t count, double bound)
{
    float *values = allocate(count, sizeof *values), greatest = 0;
    ASSERT_OK(d0_model_read(model, name, values, (size_t)count * sizeof *values));
    for (int64_t i = 0; i < count; i++)
        greatest = fmaxf(greatest, fabsf(values[i]));
    ck_assert_msg(greatest <= bound && greatest >= 0.99 * bound, "%s reaches %g", name, greatest);
    free(values);
}

START_TEST(tensors_start_as_in_pytorch_and_can_be_shared)
{
    d0_runtime *runtime = open_repeated(1);
    d0_graph *graph = new_graph();
    d0_node *y = input_of(graph, "x", D0_SHAPE(D0_RAGGED, 64));
    d0_layer_options options = D0_INIT(d0_layer_options);
    ASSERT_OK(d0_nn_attention(&y, y, NULL, "a", 4, NULL));
    options.flags = D0_REUSE;
    ASSERT_OK(d0_nn_attention(&y, y, NULL, "a", 4, &options));
    options.flags = D0_NO_BIAS;
    ASSERT_OK(d0_nn_attention(&y, y, NULL, "", 1, &options));
    d0_model *model = model_of(runtime, y, NULL, 0);
    ck_assert_int_eq(d0_model_tensor_count(model), 6);
    assert_starts_within(model, "a.in_proj_weight", 12288, sqrt(6.0 / (64 + 192)));
    assert_starts_within(model, "a.in_proj_bias", 192, 0);
    assert_starts_within(model, "a.out_proj.weight", 4096, 0.125);
    assert_starts_within(model, "a.out_proj.bias", 64, 0);
    assert_starts_within(model, "out_proj.weight", 4096, 0.125);
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_refused_layer_leaves_no_tensor_behind)
{
    d0_graph *graph = new_graph(), *other = new_graph();
    d0_node *x = input_of(graph, "x", D0_SHAPE(5, 6)), *y = NULL, *taken;
    d0_node *ragged = input_of(graph, "ragged", D0_SHAPE(D0_RAGGED, 6));
    d0_node *flat = input_of(graph, "flat", D0_SHAPE(5));
    d0_node *wide = input_of(graph, "wide", D0_SHAPE(2, 4096));
    d0_layer_options options = D0_INIT(d0_layer_options);
    ASSERT_FAILS(d0_nn_attention(&y, x, NULL, "a", 4, NULL), D0_ERR_SHAPE, "6 features", "4 heads");
    ASSERT_FAILS(d0_nn_attention(&y, x, NULL, "a", 0, NULL), D0_ERR_SHAPE, "0 heads");
    ASSERT_FAILS(d0_nn_attention(&y, wide, NULL, "a", 1, NULL), D0_ERR_SHAPE, "up to 2048");
    ASSERT_FAILS(d0_nn_attention(&y, flat, NULL, "a", 1, NULL), D0_ERR_SHAPE, "'flat'", "(5)");
    ASSERT_FAILS(d0_nn_attention(&y, NULL, NULL, "a", 1, NULL), D0_ERR_ARGUMENT, "NULL");
    ASSERT_FAILS(d0_nn_attention(&y, x, x, "a", 2, NULL), D0_ERR_SHAPE, "mask", "(5, 6)");
    ASSERT_FAILS(d0_nn_attention(&y, x, ragged, "a", 2, NULL), D0_ERR_SHAPE, "mask 'ragged'");
    ASSERT_FAILS(d0_nn_attention(&y, wide, flat, "a", 2, NULL), D0_ERR_SHAPE, "mask 'flat'");
    ASSERT_FAILS(d0_nn_attention(&y, ragged, flat, "a", 2, NULL), D0_ERR_ARGUMENT, "no mask");
    ASSERT_FAILS(d0_nn_attention(&y, x, input_of(other, "mask", D0_SHAPE(5)), "a", 2, NULL),
                 D0_ERR_ARGUMENT, "different graphs");
    ASSERT_OK(d0_nn_linear(&taken, x, "b.out_proj", 6, NULL));
    ASSERT_FAILS(d0_nn_attention(&y, x, flat, "b", 2, NULL), D0_ERR_ARGUMENT, "b.out_proj.weight");
    options.flags = D0_REUSE;
    ASSERT_FAILS(d0_nn_attention(&y, x, flat, "b", 2, &options), D0_ERR_ARGUMENT,
                 "no tensor 'b.in_proj_weight'");
    options.weight = "b.out_proj.weight";
    ASSERT_FAILS(d0_nn_attention(&y, x, flat, "a", 2, &options), D0_ERR_ARGUMENT, "tied");
    ck_assert_ptr_null(y);
    ASSERT_OK(d0_nn_attention(&y, x, flat, "a", 2, NULL));
    d0_graph_free(&graph);
    d0_graph_free(&other);
}
END_TEST

void add_attention_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "attention", NULL);
    tcase_add_loop_test(tests, ragged_items_attend_to_their_own_entries, 0, COUNT_OF(BATCHES));
    tcase_add_loop_test(tests, padded_items_attend_to_what_the_mask_counts, 0, COUNT_OF(BATCHES));
    tcase_add_test(tests, nan_in_the_padding_reaches_no_other_entry);
    tcase_add_test(tests, long_items_and_large_scores_are_right);
    tcase_add_test(tests, in_grains_no_bit_depends_on_the_devices);
    tcase_add_test(tests, tensors_start_as_in_pytorch_and_can_be_shared);
    tcase_add_test(tests, a_refused_layer_leaves_no_tensor_behind);
}
