/* Activations and dropout, and the bits of layers together. */
#include "layer_trials.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

/* ---- Activations ---- */

static double relu(double x)
{
    return fmax(x, 0);
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static double gelu(double x)
{
    return x * erfc(-x / sqrt(2)) / 2;
}

static const struct activation {
    d0_status (*add)(d0_node **y, d0_node *x);
    double (*reference)(double x);
} ACTIVATIONS[] = {
    {d0_nn_relu, relu}, {d0_nn_tanh, tanh}, {d0_nn_sigmoid, sigmoid}, {d0_nn_gelu, gelu}};

static d0_model *activation_model(d0_runtime *runtime, const struct activation *function,
                                  int64_t width)
{
    d0_graph *graph = new_graph();
    d0_node *y;
    ASSERT_OK(function->add(&y, input_of(graph, "x", D0_SHAPE(width))));
    d0_model *model = model_of(runtime, y, NULL, 0);
    d0_graph_free(&graph);
    return model;
}

START_TEST(activations_follow_their_definitions)
{
    const float x[] = {-200, -20, -3, -1, -0.125f, 0, 1e-3f, 0.75f, 2, 20, 200, NAN};
    const int last = COUNT_OF(x) - 1;
    d0_runtime *runtime = open_repeated(2);
    for (int i = 0; i < COUNT_OF(ACTIVATIONS); i++) {
        double (*reference)(double) = ACTIVATIONS[i].reference;
        d0_model *model = activation_model(runtime, &ACTIVATIONS[i], COUNT_OF(x) / 2);
        trial seen = run_trial(model, D0_TRAINING, D0_SHAPE(2, COUNT_OF(x) / 2), x, NULL);
        for (int j = 0; j < last; j++) {
            const double slope = (reference(x[j]) - reference(x[j] - 1e-8)) / 1e-8; /* from below */
            ck_assert_double_eq_tol(seen.y[j], reference(x[j]), 1e-6 * fmax(1, x[j]));
            ck_assert_double_eq_tol(seen.dx[j], seen.dy[j] * slope, 1e-5);
        }
        ck_assert(isnan(seen.y[last]));
        ck_assert(reference == relu ? seen.dx[last] == seen.dy[last] : isnan(seen.dx[last]));
        free_trial(&seen);
        d0_model_free(&model);
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(tanh_and_sigmoid_are_right_to_a_few_roundings)
{
    enum { COUNT = 4000 };
    float x[COUNT] = {INFINITY, -INFINITY, 0};
    for (int i = 3; i < COUNT; i++)
        x[i] = (float)((i % 2 ? 80 : -80) * pow(0.996, i));
    d0_runtime *runtime = open_repeated(1);
    for (int i = 1; i <= 2; i++) {
        d0_model *model = activation_model(runtime, &ACTIVATIONS[i], COUNT);
        trial seen = run_trial(model, D0_TRAINING, D0_SHAPE(1, COUNT), x, NULL);
        double worst = 0;
        for (int j = 0; j < COUNT; j++) {
            const double expected = ACTIVATIONS[i].reference(x[j]);
            const double error = fabs(seen.y[j] - expected) / fmax(fabs(expected), FLT_MIN);
            worst = error <= worst ? worst : isnan(error) ? INFINITY : error;
        }
        ck_assert_double_le(worst, 3 * FLT_EPSILON);
        free_trial(&seen);
        d0_model_free(&model);
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(activation_gradients_match_differences)
{
    enum { WIDTH = 6 };
    int64_t rows;
    d0_runtime *runtime = open_split(&rows, _i);
    float *values = random_floats(rows * WIDTH, 4);
    for (int64_t i = 0; i < rows * WIDTH; i++)
        values[i] = 2 * values[i] + copysignf(0.02f, values[i]); /* away from ReLU's kink */
    d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(rows, WIDTH), values);
    for (int i = 0; i < COUNT_OF(ACTIVATIONS); i++) {
        d0_model *model = activation_model(runtime, &ACTIVATIONS[i], WIDTH);
        assert_gradients_match_differences(model, D0_BATCH({"x", x}));
        d0_model_free(&model);
    }
    free(values);
    d0_array_free(&x);
    close_runtime(runtime);
}
END_TEST

/* ---- Dropout ---- */

enum { MASK_ROWS = 1000, MASK_WIDTH = 64, MASK_SIZE = MASK_ROWS * MASK_WIDTH };

static d0_model *dropout_model(d0_runtime *runtime, double probability, int layers, uint64_t seed)
{
    d0_graph *graph = new_graph();
    d0_node *y = input_of(graph, "x", D0_SHAPE(MASK_WIDTH));
    for (int i = 0; i < layers; i++)
        ASSERT_OK(d0_nn_dropout(&y, y, probability));
    d0_model *model;
    d0_model_options options = D0_INIT(d0_model_options);
    options.seed = seed;
    ASSERT_OK(d0_model_create(&model, runtime, y, NULL, &options));
    d0_graph_free(&graph);
    return model;
}

/* Makes a pass, in which each element is dropped or scaled, and its gradient alike. Gives each
 * row's mask as bits, for the caller to free. */
static uint64_t *draw_masks(d0_model *model, d0_mode mode, float scale)
{
    trial seen = run_trial(model, mode, D0_SHAPE(MASK_ROWS, MASK_WIDTH), NULL, NULL);
    uint64_t *masks = allocate(MASK_ROWS, sizeof *masks);
    for (int i = 0; i < MASK_SIZE; i++) {
        const float factor = seen.y[i] != 0 ? scale : 0;
        if (seen.y[i] != seen.x[i] * factor || seen.dx[i] != seen.dy[i] * factor)
            ck_abort_msg("element %d and its gradient are not scaled by %g", i, factor);
        masks[i / MASK_WIDTH] |= (uint64_t)(factor != 0) << i % MASK_WIDTH;
    }
    free_trial(&seen);
    return masks;
}

static double share_in_both(const uint64_t *a, const uint64_t *b)
{
    int count = 0;
    for (int i = 0; i < MASK_ROWS; i++)
        count += __builtin_popcountll(a[i] & b[i]);
    return (double)count / MASK_SIZE;
}

static double share_kept(d0_runtime *runtime, double probability, int layers, d0_mode mode,
                         float scale)
{
    d0_model *model = dropout_model(runtime, probability, layers, 1);
    uint64_t *masks = draw_masks(model, mode, scale);
    const double share = share_in_both(masks, masks);
    free(masks);
    d0_model_free(&model);
    return share;
}

/* Five standard deviations of a share of MASK_SIZE. */
static const double SHARE_TOLERANCE = 0.01;

START_TEST(dropout_keeps_its_share_in_training_and_all_otherwise)
{
    d0_runtime *runtime = open_repeated(2);
    ck_assert_double_eq_tol(share_kept(runtime, 0.75, 1, D0_TRAINING, 4), 0.25, SHARE_TOLERANCE);
    ck_assert_double_eq_tol(share_kept(runtime, 0.5, 2, D0_TRAINING, 4), 0.25, SHARE_TOLERANCE);
    ck_assert_double_eq(share_kept(runtime, 0, 1, D0_TRAINING, 1), 1);
    ck_assert_double_eq(share_kept(runtime, 1, 1, D0_TRAINING, 1), 0);
    ck_assert_double_eq(share_kept(runtime, 1, 2, D0_EVALUATION, 1), 1);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_mask_depends_on_row_pass_and_seed_but_not_on_the_devices)
{
    d0_runtime *one = open_repeated(1), *three = open_repeated(3);
    d0_model *models[] = {dropout_model(one, 0.5, 1, 1), dropout_model(three, 0.5, 1, 1),
                          dropout_model(one, 0.5, 1, 1 + (1ULL << 32))};
    uint64_t *first = draw_masks(models[0], D0_TRAINING, 2);
    uint64_t *later = draw_masks(models[0], D0_TRAINING, 2);
    uint64_t *split = draw_masks(models[1], D0_TRAINING, 2);
    uint64_t *reseeded = draw_masks(models[2], D0_TRAINING, 2);
    ck_assert_mem_eq(first, split, MASK_ROWS * sizeof *first);
    ck_assert_double_eq_tol(share_in_both(first, later), 0.25, SHARE_TOLERANCE);
    ck_assert_double_eq_tol(share_in_both(first, reseeded), 0.25, SHARE_TOLERANCE);
    for (int i = 0; i < MASK_ROWS; i++)
        for (int j = 0; j < i; j++)
            if (split[i] == split[j])
                ck_abort_msg("rows %d and %d have the same mask", j, i);
    free(first);
    free(later);
    free(split);
    free(reseeded);
    for (int i = 0; i < COUNT_OF(models); i++)
        d0_model_free(&models[i]);
    close_runtime(one);
    close_runtime(three);
}
END_TEST

START_TEST(element_layers_refuse_bad_input)
{
    d0_graph *graph = new_graph();
    d0_node *x = input_of(graph, "x", D0_SHAPE(4)), *labels, *y = NULL;
    ASSERT_OK(d0_nn_input(&labels, graph, "labels", D0_I64, D0_SCALAR));
    for (int i = 0; i < COUNT_OF(ACTIVATIONS); i++) {
        ASSERT_FAILS(ACTIVATIONS[i].add(&y, NULL), D0_ERR_ARGUMENT, "NULL");
        ASSERT_FAILS(ACTIVATIONS[i].add(NULL, x), D0_ERR_ARGUMENT, "NULL");
        ASSERT_FAILS(ACTIVATIONS[i].add(&y, labels), D0_ERR_ARGUMENT, "labels", "integers");
    }
    const double bad[] = {-0.1, 1.1, NAN};
    for (int i = 0; i < COUNT_OF(bad); i++)
        ASSERT_FAILS(d0_nn_dropout(&y, x, bad[i]), D0_ERR_ARGUMENT, "probability", "0 to 1");
    ck_assert_ptr_null(y);
    d0_graph_free(&graph);
}
END_TEST

/* ---- Together ---- */

static d0_node *many_layers(d0_node *x)
{
    ASSERT_OK(d0_nn_linear(&x, x, "first", 20, NULL));
    ASSERT_OK(d0_nn_gelu(&x, x));
    ASSERT_OK(d0_nn_batch_norm(&x, x, "norm", NULL));
    ASSERT_OK(d0_nn_relu(&x, x));
    ASSERT_OK(d0_nn_dropout(&x, x, 0.25));
    ASSERT_OK(d0_nn_flatten(&x, x));
    ASSERT_OK(d0_nn_linear(&x, x, "second", 3, NULL));
    return x;
}

/* Evaluation after training, so that the running statistics count too. */
static void run_in_grains(trial seen[2], int devices)
{
    const d0_shape shape = D0_SHAPE(11, 13, 5);
    d0_runtime *runtime = open_repeated(devices);
    d0_model *model = net_model(runtime, many_layers, shape, 3);
    seen[0] = run_trial(model, D0_TRAINING, shape, NULL, NULL);
    seen[1] = run_trial(model, D0_EVALUATION, shape, NULL, NULL);
    d0_model_free(&model);
    close_runtime(runtime);
}

START_TEST(with_a_grain_no_bit_depends_on_the_devices)
{
    trial alone[2], split[2];
    run_in_grains(alone, 1);
    for (int devices = 2; devices <= MAX_DEVICES; devices++) {
        run_in_grains(split, devices);
        for (int i = 0; i < 2; i++) {
            ck_assert_mem_eq(split[i].y, alone[i].y, alone[i].output_count * sizeof(float));
            ck_assert_mem_eq(split[i].dx, alone[i].dx, alone[i].input_count * sizeof(float));
            ck_assert_mem_eq(split[i].gradients, alone[i].gradients,
                             alone[i].parameter_count * sizeof(float));
            free_trial(&split[i]);
        }
    }
    free_trial(&alone[0]);
    free_trial(&alone[1]);
}
END_TEST

void add_layer_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "element layers", NULL);
    tcase_add_test(tests, activations_follow_their_definitions);
    tcase_add_test(tests, tanh_and_sigmoid_are_right_to_a_few_roundings);
    tcase_add_loop_test(tests, activation_gradients_match_differences, 0, SPLITS);
    tcase_add_test(tests, dropout_keeps_its_share_in_training_and_all_otherwise);
    tcase_add_test(tests, a_mask_depends_on_row_pass_and_seed_but_not_on_the_devices);
    tcase_add_test(tests, element_layers_refuse_bad_input);
    tcase_add_test(add_case(suite, "layers together", NULL),
                   with_a_grain_no_bit_depends_on_the_devices);
    add_linear_tests(suite);
    add_batch_norm_tests(suite);
    add_own_layer_tests(suite);
}
