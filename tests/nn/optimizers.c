/* Optimisers, against the algorithms of PyTorch's manual in float64. */
#include "nets.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FEATURES = 7, HIDDEN = 19, CLASSES = 3, ROWS = 5 };
enum { PARAMETERS = (FEATURES + 1) * HIDDEN + (HIDDEN + 1) * CLASSES };

static d0_model *new_classifier(d0_runtime *runtime)
{
    d0_graph *graph = new_graph();
    d0_node *y = input_of(graph, "x", D0_SHAPE(FEATURES));
    d0_node *labels, *loss;
    ASSERT_OK(d0_nn_input(&labels, graph, "labels", D0_I64, D0_SCALAR));
    ASSERT_OK(d0_nn_linear(&y, y, "first", HIDDEN, NULL));
    ASSERT_OK(d0_nn_linear(&y, y, "second", CLASSES, NULL));
    ASSERT_OK(d0_nn_cross_entropy(&loss, y, labels));
    d0_model *model = model_of(runtime, y, loss, 0);
    d0_graph_free(&graph);
    return model;
}

static d0_optimizer_options defaults_of(d0_method method)
{
    d0_optimizer_options options = D0_INIT(d0_optimizer_options);
    ASSERT_OK(d0_optimizer_defaults(&options, method));
    return options;
}

static d0_optimizer *new_optimizer(d0_model *model, d0_optimizer_options options)
{
    d0_optimizer *optimizer;
    options.size = sizeof options;
    ASSERT_OK(d0_optimizer_create(&optimizer, model, &options));
    return optimizer;
}

typedef d0_status (*write_fn)(d0_model *, const char *, const void *, size_t);

static void write_all(d0_model *model, write_fn write, const float *columns)
{
    for (int64_t i = 0; i < d0_model_tensor_count(model); i++) {
        d0_tensor_info info = D0_INIT(d0_tensor_info);
        ASSERT_OK(d0_model_describe(&info, model, i));
        ASSERT_OK(write(model, info.name, columns + info.column,
                        (size_t)shape_elements(info.shape) * sizeof *columns));
    }
}

static int64_t steps_of(d0_optimizer *optimizer)
{
    int64_t steps = -1;
    ASSERT_OK(d0_optimizer_steps(&steps, optimizer));
    return steps;
}

/* ---- Supplied gradients ---- */

typedef struct reference {
    double value, first, second;
} reference;

static void step_reference(reference *self, const d0_optimizer_options *options, int t, double g)
{
    const double rate = options->learning_rate;
    if (options->method == D0_ADAMW)
        self->value -= rate * options->weight_decay * self->value;
    else
        g += options->weight_decay * self->value;
    if (options->method == D0_SGD) {
        self->first = t == 1 ? g : options->momentum * self->first + g;
        self->value -= rate * (options->flags ? g + options->momentum * self->first : self->first);
        return;
    }
    self->first = options->beta1 * self->first + (1 - options->beta1) * g;
    self->second = options->beta2 * self->second + (1 - options->beta2) * g * g;
    self->value -= rate * self->first / (1 - pow(options->beta1, t)) /
                   (sqrt(self->second / (1 - pow(options->beta2, t))) + options->epsilon);
}

static void assert_follows_reference(d0_runtime *runtime, d0_optimizer_options options)
{
    enum { STEPS = 9 };
    d0_model *model = new_classifier(runtime);
    d0_optimizer *optimizer = new_optimizer(model, options);
    reference references[PARAMETERS];
    float expected[PARAMETERS];
    float *values = read_parameters(model);
    for (int i = 0; i < PARAMETERS; i++)
        references[i] = (reference){.value = values[i]};
    free(values);

    for (int t = 1; t <= STEPS; t++) {
        if (t % 3 == 0) {
            options.learning_rate = t == 6 ? 0 : 0.2 / t;
            ASSERT_OK(d0_optimizer_set_learning_rate(optimizer, options.learning_rate));
        }
        ck_assert(d0_optimizer_learning_rate(optimizer) == options.learning_rate);
        float *gradients = random_floats(PARAMETERS, (uint64_t)t);
        for (int i = 0; i < PARAMETERS; i++) {
            gradients[i] *= powf(0.01F, (float)(i % 5)); /* down to the size of epsilon */
            step_reference(&references[i], &options, t, gradients[i]);
            expected[i] = (float)references[i].value;
        }
        write_all(model, d0_model_write_gradient, gradients);
        ASSERT_OK(d0_optimizer_step(optimizer));
        free(gradients);
    }
    values = read_parameters(model);
    ASSERT_CLOSE(values, expected, PARAMETERS, 2e-6);
    ck_assert_int_eq(steps_of(optimizer), STEPS);
    free(values);
    d0_optimizer_free(&optimizer);
    d0_model_free(&model);
}

START_TEST(steps_follow_the_formulas)
{
    static const d0_optimizer_options cases[] = {
        {.method = D0_SGD},
        {.method = D0_SGD, .weight_decay = 0.1},
        {.method = D0_SGD, .momentum = 0.9},
        {.method = D0_SGD, .momentum = 0.8, .weight_decay = 0.1, .flags = D0_NESTEROV},
        {.method = D0_ADAM, .beta1 = 0.9, .beta2 = 0.999, .epsilon = 1e-8},
        {.method = D0_ADAM, .beta1 = 0.3, .beta2 = 0.9, .epsilon = 1e-3, .weight_decay = 0.1},
        {.method = D0_ADAM, .beta1 = 0, .beta2 = 0, .epsilon = 0},
        /* Powers in float32 would put the first corrections off by percents. */
        {.method = D0_ADAM, .beta1 = 0.999999, .beta2 = 0.9999999, .epsilon = 1e-8},
        {.method = D0_ADAMW, .beta1 = 0.9, .beta2 = 0.999, .epsilon = 1e-8, .weight_decay = 0.1},
    };
    d0_runtime *runtime = open_repeated(_i ? 3 : 1);
    for (int i = 0; i < COUNT_OF(cases); i++) {
        d0_optimizer_options options = cases[i];
        options.learning_rate = 0.05;
        assert_follows_reference(runtime, options);
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(a_state_that_is_written_goes_on_from_there)
{
    enum { EARLIER_STEPS = 4, BIAS = PARAMETERS - CLASSES };
    const float first[CLASSES] = {0.5F, -1, 0}, second[CLASSES] = {0.25F, 4, 1};
    const float gradient[CLASSES] = {1, 2, -3};
    const d0_optimizer_options options = defaults_of(D0_ADAM);
    d0_runtime *runtime = open_repeated(2);
    d0_model *model = new_classifier(runtime);
    d0_optimizer *adam = new_optimizer(model, options);
    float *before = read_parameters(model), moved[CLASSES];
    ASSERT_OK(d0_optimizer_write(adam, "second.bias", "exp_avg", first, sizeof first));
    ASSERT_OK(d0_optimizer_write(adam, "second.bias", "exp_avg_sq", second, sizeof second));
    ASSERT_OK(d0_optimizer_set_steps(adam, EARLIER_STEPS));
    ASSERT_OK(d0_model_write_gradient(model, "second.bias", gradient, sizeof gradient));
    ASSERT_OK(d0_optimizer_step(adam));
    ASSERT_OK(d0_optimizer_read(adam, "second.bias", "exp_avg", moved, sizeof moved));
    float *after = read_parameters(model);
    for (int i = 0; i < CLASSES; i++) {
        reference expected = {before[BIAS + i], first[i], second[i]};
        step_reference(&expected, &options, EARLIER_STEPS + 1, gradient[i]);
        ck_assert_double_eq_tol(after[BIAS + i], expected.value, 1e-7);
        ck_assert_double_eq_tol(moved[i], expected.first, 1e-6);
    }

    ck_assert_str_eq(d0_optimizer_moment_name(adam, 1), "exp_avg_sq");
    ck_assert_ptr_null(d0_optimizer_moment_name(adam, 2));
    ck_assert_int_eq(d0_model_find_tensor(model, "second.bias"), 3);
    ck_assert_int_eq(d0_model_find_tensor(model, "third.bias"), -1);
    ASSERT_FAILS(d0_optimizer_read(adam, "second.bias", "momentum_buffer", moved, sizeof moved),
                 D0_ERR_ARGUMENT, "Adam keeps no 'momentum_buffer'");
    ASSERT_FAILS(d0_optimizer_write(adam, "third.bias", "exp_avg", first, sizeof first),
                 D0_ERR_ARGUMENT, "no parameter 'third.bias'");
    ASSERT_FAILS(d0_optimizer_write(adam, "second.bias", "exp_avg", first, 4), D0_ERR_SHAPE,
                 "12 bytes");
    ASSERT_FAILS(d0_optimizer_set_steps(adam, -1), D0_ERR_ARGUMENT, "at least 0");
    free(before);
    free(after);
    d0_optimizer_free(&adam);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

/* The zeros between parameters are such values. */
START_TEST(without_epsilon_a_value_without_gradient_stays)
{
    d0_runtime *runtime = open_repeated(1);
    d0_model *model = new_classifier(runtime);
    d0_optimizer_options options = defaults_of(D0_ADAM);
    options.epsilon = 0;
    d0_optimizer *optimizer = new_optimizer(model, options);
    float *expected = read_parameters(model);
    ASSERT_OK(d0_optimizer_step(optimizer));      /* before any gradient */
    const float gradients[PARAMETERS] = {1e-30F}; /* whose square is 0 */
    write_all(model, d0_model_write_gradient, gradients);
    ASSERT_OK(d0_optimizer_step(optimizer));
    float *values = read_parameters(model);
    ASSERT_CLOSE(values, expected, PARAMETERS, 0);
    free(values);
    free(expected);
    d0_optimizer_free(&optimizer);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_subnormal_moment_becomes_zero)
{
    const d0_optimizer_options cases[] = {
        {.method = D0_SGD, .learning_rate = 1e38, .momentum = 0.5},
        {.method = D0_ADAM, .learning_rate = 1e38, .beta1 = 0.5, .epsilon = 1}};
    const float gradients[PARAMETERS] = {1e-38F, 4e-38F};
    d0_runtime *runtime = open_repeated(1);
    for (int i = 0; i < COUNT_OF(cases); i++) {
        d0_model *model = new_classifier(runtime);
        d0_optimizer *optimizer = new_optimizer(model, cases[i]);
        write_all(model, d0_model_write, (float[PARAMETERS]){0});
        write_all(model, d0_model_write_gradient, gradients);
        ASSERT_OK(d0_optimizer_step(optimizer));
        float *values = read_parameters(model);
        ASSERT_CLOSE(values, ((float[]){0, -4}), 2, 1e-5);
        free(values);
        d0_optimizer_free(&optimizer);
        d0_model_free(&model);
    }
    close_runtime(runtime);
}
END_TEST

/* ---- Training ---- */

static void assert_same_parameters(d0_model *a, d0_model *b)
{
    float *ours = read_parameters(a);
    float *theirs = read_parameters(b);
    ck_assert_mem_eq(ours, theirs, PARAMETERS * sizeof *ours);
    free(ours);
    free(theirs);
}

/* Its twin never meets the fault, and makes the three calls that d0_optimizer_train_step stands
 * for. */
static void assert_fault_costs_only_steps(d0_runtime *runtime, d0_optimizer_options options,
                                          d0_batch good, d0_batch bad)
{
    d0_model *model = new_classifier(runtime);
    d0_model *twin = new_classifier(runtime);
    d0_optimizer *optimizer = new_optimizer(model, options);
    d0_optimizer *twins = new_optimizer(twin, options);
    for (int64_t round = 1; round <= 2; round++) {
        int64_t steps = 0;
        ASSERT_OK(d0_optimizer_train_step(optimizer, good));
        ASSERT_OK(d0_optimizer_train_step(optimizer, bad));
        ASSERT_OK(d0_optimizer_train_step(optimizer, good));
        ASSERT_FAILS(d0_optimizer_steps(&steps, optimizer), D0_ERR_VALUE, "");
        ck_assert_int_eq(steps_of(optimizer), round);

        ASSERT_OK(d0_model_forward(twin, good, D0_TRAINING));
        ASSERT_OK(d0_model_backward(twin, NULL));
        ASSERT_OK(d0_optimizer_step(twins));
        assert_same_parameters(model, twin);
    }
    d0_optimizer_free(&optimizer);
    d0_optimizer_free(&twins);
    d0_model_free(&model);
    d0_model_free(&twin);
}

START_TEST(steps_are_skipped_from_a_fault_until_it_is_told)
{
    d0_runtime *runtime = open_repeated(2);
    d0_array *x = random_array(runtime, D0_SHAPE(ROWS, FEATURES), 1);
    d0_array *nans =
        split_array(runtime, D0_F32, D0_SHAPE(ROWS, FEATURES), (float[ROWS * FEATURES]){NAN});
    d0_array *labels = split_array(runtime, D0_I64, D0_SHAPE(ROWS), (int64_t[]){0, 2, 1, 1, 2});
    d0_array *wrong = split_array(runtime, D0_I64, D0_SHAPE(ROWS), (int64_t[]){0, 2, 1, 1, 3});
    d0_optimizer_options cases[] = {defaults_of(D0_SGD), defaults_of(D0_SGD),
                                    defaults_of(D0_ADAMW)};
    cases[1].momentum = 0.9;
    const d0_batch good = D0_BATCH({"x", x}, {"labels", labels});
    for (int i = 0; i < COUNT_OF(cases); i++) {
        assert_fault_costs_only_steps(runtime, cases[i], good,
                                      D0_BATCH({"x", x}, {"labels", wrong}));
        assert_fault_costs_only_steps(runtime, cases[i], good,
                                      D0_BATCH({"x", nans}, {"labels", labels}));
    }
    close_runtime(runtime);
}
END_TEST

START_TEST(an_optimizer_outlives_its_model)
{
    d0_runtime *runtime = open_repeated(1);
    d0_model *model = new_classifier(runtime);
    d0_optimizer *optimizer = new_optimizer(model, defaults_of(D0_ADAM));
    d0_array *x = random_array(runtime, D0_SHAPE(ROWS, FEATURES), 1);
    d0_array *labels = split_array(runtime, D0_I64, D0_SHAPE(ROWS), NULL);
    d0_model_free(&model);
    ASSERT_FAILS(d0_optimizer_train_step(optimizer, D0_BATCH({"x", x})), D0_ERR_ARGUMENT, "labels");
    ASSERT_OK(d0_optimizer_train_step(optimizer, D0_BATCH({"x", x}, {"labels", labels})));
    ck_assert_int_eq(steps_of(optimizer), 1);
    ASSERT_OK(d0_optimizer_train_step(optimizer, D0_BATCH({"x", x}, {"labels", labels})));
    d0_optimizer_free(&optimizer);
    ck_assert_ptr_null(optimizer);
    d0_optimizer_free(&optimizer);
    close_runtime(runtime);
}
END_TEST

/* ---- Settings ---- */

START_TEST(defaults_are_pytorchs)
{
    d0_optimizer_options expected = D0_INIT(d0_optimizer_options);
    expected.learning_rate = 0.001;
    for (d0_method method = D0_SGD; method <= D0_ADAMW; method++) {
        expected.method = method;
        expected.beta1 = method == D0_SGD ? 0 : 0.9;
        expected.beta2 = method == D0_SGD ? 0 : 0.999;
        expected.epsilon = method == D0_SGD ? 0 : 1e-8;
        expected.weight_decay = method == D0_ADAMW ? 0.01 : 0;
        const d0_optimizer_options options = defaults_of(method);
        ck_assert_mem_eq(&options, &expected, sizeof options);
    }
    ASSERT_FAILS(d0_optimizer_defaults(&expected, 0), D0_ERR_ARGUMENT, "method");
    ASSERT_FAILS(d0_optimizer_defaults(&(d0_optimizer_options){0}, D0_SGD), D0_ERR_ARGUMENT,
                 "D0_INIT");
}
END_TEST

START_TEST(bad_settings_are_refused_by_name)
{
    static const struct {
        const char *name;
        d0_optimizer_options options;
    } cases[] = {
        {"method", {.method = 0}},
        {"flags", {.method = D0_SGD, .flags = 2}},
        {"learning_rate", {.method = D0_SGD, .learning_rate = -1}},
        {"learning_rate", {.method = D0_ADAM, .learning_rate = 1e39}},
        {"weight_decay", {.method = D0_ADAMW, .weight_decay = NAN}},
        {"momentum", {.method = D0_SGD, .momentum = -0.1}},
        {"needs a momentum", {.method = D0_SGD, .flags = D0_NESTEROV}},
        {"beta1", {.method = D0_ADAM, .beta1 = 1}},
        {"beta2", {.method = D0_ADAM, .beta2 = NAN}},
        {"epsilon", {.method = D0_ADAM, .epsilon = -1e-8}},
        {"SGD has no beta1", {.method = D0_SGD, .beta1 = 0.9}},
        {"SGD has no beta2", {.method = D0_SGD, .beta2 = 0.9}},
        {"SGD has no epsilon", {.method = D0_SGD, .epsilon = 1e-8}},
        {"Adam has no momentum", {.method = D0_ADAM, .momentum = 0.9}},
        {"D0_NESTEROV", {.method = D0_ADAMW, .flags = D0_NESTEROV}},
    };
    d0_runtime *runtime = open_repeated(1);
    d0_model *model = new_classifier(runtime);
    d0_optimizer *optimizer = NULL;
    for (int i = 0; i < COUNT_OF(cases); i++) {
        d0_optimizer_options options = cases[i].options;
        options.size = sizeof options;
        ASSERT_FAILS(d0_optimizer_create(&optimizer, model, &options), D0_ERR_ARGUMENT,
                     cases[i].name);
        ck_assert_ptr_null(optimizer);
    }
    ASSERT_FAILS(d0_optimizer_create(&optimizer, model, NULL), D0_ERR_ARGUMENT, "options");
    ASSERT_FAILS(d0_optimizer_step(NULL), D0_ERR_ARGUMENT, "optimizer");

    const d0_optimizer_options options = defaults_of(D0_SGD);
    optimizer = new_optimizer(model, options);
    ASSERT_FAILS(d0_optimizer_set_learning_rate(optimizer, NAN), D0_ERR_ARGUMENT, "learning_rate");
    ck_assert(d0_optimizer_learning_rate(optimizer) == options.learning_rate);
    d0_optimizer_free(&optimizer);
    d0_model_free(&model);

    d0_graph *graph = new_graph();
    d0_node *y;
    ASSERT_OK(d0_nn_relu(&y, input_of(graph, "x", D0_SHAPE(2))));
    model = model_of(runtime, y, NULL, 0);
    ASSERT_FAILS(d0_optimizer_create(&optimizer, model, &options), D0_ERR_ARGUMENT,
                 "no parameters");
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

void add_optimizer_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "optimizers", NULL);
    tcase_add_loop_test(tests, steps_follow_the_formulas, 0, 2);
    tcase_add_test(tests, a_state_that_is_written_goes_on_from_there);
    tcase_add_test(tests, without_epsilon_a_value_without_gradient_stays);
    tcase_add_test(tests, a_subnormal_moment_becomes_zero);
    tcase_add_test(tests, steps_are_skipped_from_a_fault_until_it_is_told);
    tcase_add_test(tests, an_optimizer_outlives_its_model);
    tcase_add_test(tests, defaults_are_pytorchs);
    tcase_add_test(tests, bad_settings_are_refused_by_name);
}
