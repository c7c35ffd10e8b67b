/* Ensembles that are given bad input: the error names the sub-model, and nothing changes. */
#include "twins.h"

#include <math.h>
#include <stdlib.h>

/* Two stacks, and two tasks with statistics. */
#define MIXTURE                                                                                    \
    MEMBERS({CLASSIFIER, 4}, {REGRESSOR, 3}, {NORMED, 5}, {CLASSIFIER, 6}, {REGRESSOR, 2},         \
            {NORMED, 4})

static void give(twins *all, int number, const char *name, d0_array *array)
{
    ASSERT_OK(d0_ensemble_set_data(all->ensemble, number, D0_BATCH({name, array})));
}

static void spoil_target(twins *all, int number, float value)
{
    const int64_t rows = info_of(all, number).rows;
    float *values = random_floats(rows * CLASSES, 1);
    values[CLASSES] = value;
    give(all, number, "target", split_array(all->runtime, D0_F32, D0_SHAPE(rows, CLASSES), values));
    free(values);
}

static void restore_data(twins *all, int number)
{
    ASSERT_OK(d0_ensemble_set_data(all->ensemble, number, d0_batch_of(all->of[number].feeds, 2)));
}

/* The twins take no refused step, so the last one shows that the moments are as they were too. */
START_TEST(a_fault_names_the_lowest_submodel_and_changes_none)
{
    twins all;
    size_t bytes;
    double loss;
    make_twins(&all, _i ? 3 : 1, MIXTURE, true);
    d0_ensemble *ensemble = all.ensemble;
    assert_step_agrees(&all);
    char *before = read_everything(&all, &bytes);

    spoil_target(&all, 5, NAN);
    ASSERT_FAILS(d0_ensemble_step(ensemble), D0_ERR_VALUE, "sub-model 5:", "the loss is NaN");
    spoil_target(&all, 4, INFINITY);
    ASSERT_FAILS(d0_ensemble_step(ensemble), D0_ERR_VALUE, "sub-model 4:", "loss is infinite");
    give(&all, 3, "labels",
         split_array(all.runtime, D0_I64, D0_SHAPE(6), (int64_t[]){0, 1, 7, 2, -1, 0}));
    ASSERT_FAILS(d0_ensemble_forward(ensemble, D0_TRAINING), D0_ERR_VALUE, "sub-model 3:", "row 2 ",
                 "label 7");
    spoil_target(&all, 2, NAN);
    ASSERT_FAILS(d0_ensemble_step(ensemble), D0_ERR_VALUE, "sub-model 2:");
    ASSERT_FAILS(d0_ensemble_backward(ensemble), D0_ERR_STATE, "forward pass");
    ASSERT_FAILS(d0_ensemble_update(ensemble), D0_ERR_STATE, "backward pass");
    ASSERT_FAILS(d0_ensemble_loss(&loss, ensemble, 0), D0_ERR_STATE, "forward pass");

    char *after = read_everything(&all, &bytes);
    ck_assert_mem_eq(before, after, bytes);
    ck_assert_int_eq(d0_ensemble_steps(ensemble), 1);
    for (int number = 2; number < all.count; number++)
        restore_data(&all, number);
    assert_step_agrees(&all);
    free(before);
    free(after);
    free_twins(&all);
}
END_TEST

/* The tanh takes an infinite input to 1, and its slope of 0 times that input is NaN. */
START_TEST(a_gradient_that_is_not_finite_changes_none)
{
    static const struct {
        int number;
        bool shares;
        const char *culprit;
    } CASES[] = {
        {4, false, "sub-model 4:"}, {5, false, "sub-model 5:"}, {4, true, "the shared part"}};
    const int number = CASES[_i].number;
    const float values[4 * FEATURES] = {INFINITY, 1, 2, 3, 4, 5};
    twins all;
    size_t bytes;
    make_twins(&all, 3, MIXTURE, CASES[_i].shares);
    char *before = read_everything(&all, &bytes);
    give(&all, number, "x",
         split_array(all.runtime, D0_F32, D0_SHAPE(info_of(&all, number).rows, FEATURES), values));
    ASSERT_FAILS(d0_ensemble_step(all.ensemble), D0_ERR_VALUE, CASES[_i].culprit,
                 "a gradient is NaN");
    char *after = read_everything(&all, &bytes);
    ck_assert_mem_eq(before, after, bytes);
    restore_data(&all, number);
    assert_step_agrees(&all);
    free(before);
    free(after);
    free_twins(&all);
}
END_TEST

/* First as a task, and then as a stack of two. */
START_TEST(a_kernel_that_does_not_compile_changes_none)
{
    twins all;
    describe_twins(&all, 1, MEMBERS({NORMED, 3}, {REGRESSOR, 2}, {REGRESSOR, 3}));
    d0_own_layer layer = D0_INIT(d0_own_layer);
    layer.form = D0_ELEMENT;
    layer.forward = "y = x;";
    layer.backward = "d_x = absent;";
    layer.input_count = 1;
    for (int i = _i ? 1 : 2; i < 3; i++) {
        layer.inputs = &(d0_named_node){"x", all.of[i].loss};
        ASSERT_OK(d0_nn_own_layer(&all.submodels[i].loss, "broken", &layer));
        all.submodels[i].name = i == 1 ? "left" : "right";
    }
    ASSERT_OK(try_ensemble(&all, NULL, 1));
    ck_assert_int_eq(info_of(&all, 2).stack, _i ? 0 : -1);
    float before[CLASSES], after[CLASSES];
    int64_t batches = -1;
    ASSERT_OK(d0_ensemble_read(all.ensemble, 0, "head.bias", before, sizeof before));
    ASSERT_FAILS(d0_ensemble_step(all.ensemble), D0_ERR_COMPILE,
                 _i ? "sub-model 1 ('left'): broken" : "sub-model 2 ('right'): broken", "absent");
    ASSERT_OK(d0_ensemble_read(all.ensemble, 0, "head.bias", after, sizeof after));
    ck_assert_mem_eq(before, after, sizeof before);
    ASSERT_OK(
        d0_ensemble_read(all.ensemble, 0, "norm.num_batches_tracked", &batches, sizeof batches));
    ck_assert_int_eq(batches, 0);
    ASSERT_OK(d0_ensemble_forward(all.ensemble, D0_INFERENCE));
    free_twins(&all);
}
END_TEST

START_TEST(bad_submodels_and_shared_names_are_refused)
{
    twins all;
    describe_twins(&all, 1, MEMBERS({REGRESSOR, 2}, {REGRESSOR, 3}, {NORMED, 3}, {WIDE, 1}));
    ASSERT_FAILS(try_ensemble(&all, "trun", 1), D0_ERR_ARGUMENT, "shared name 'trun'");
    ASSERT_FAILS(try_ensemble(&all, "norm", 1), D0_ERR_ARGUMENT,
                 "sub-model 2:", "'norm.running_mean' is a statistic");
    ASSERT_FAILS(try_ensemble(&all, "head", 1), D0_ERR_SHAPE, "sub-model 3:", "'head.weight'",
                 "(3, 70)", "(3, 7)");
    ck_assert_ptr_null(all.ensemble);

    d0_submodel *second = &all.submodels[1];
    const d0_submodel good = *second;
    second->name = "0";
    ASSERT_FAILS(try_ensemble(&all, NULL, 1), D0_ERR_ARGUMENT, "sub-model 1", "name '0' too");
    *second = good;
    second->loss = NULL;
    ASSERT_FAILS(try_ensemble(&all, NULL, 1), D0_ERR_ARGUMENT, "sub-model 1:", "loss is NULL");
    *second = good;
    second->data.count = 1;
    ASSERT_FAILS(try_ensemble(&all, NULL, 1), D0_ERR_ARGUMENT, "sub-model 1:", "'target'");
    *second = good;
    second->data = draw_data(&all, 1, 0, 1);
    ASSERT_FAILS(try_ensemble(&all, NULL, 1), D0_ERR_SHAPE, "sub-model 1:", "rows, not 0");
    second->size = 0;
    ASSERT_FAILS(try_ensemble(&all, NULL, 1), D0_ERR_ARGUMENT, "sub-model 1:", "D0_INIT");
    all.optimizer.learning_rate = -1;
    ASSERT_FAILS(try_ensemble(&all, NULL, 1), D0_ERR_ARGUMENT, "learning_rate");
    ASSERT_FAILS(
        d0_ensemble_create(&all.ensemble, all.runtime, all.submodels, 0, &all.optimizer, NULL),
        D0_ERR_ARGUMENT, "sub-models, not 0");
    free_twins(&all);
}
END_TEST

/* Puts two linear layers after a sub-model's loss. `tied` may be NULL. */
static void append_layers(d0_submodel *one, const char *first, const char *second, const char *tied)
{
    d0_layer_options options = D0_INIT(d0_layer_options);
    options.weight = tied;
    ASSERT_OK(d0_nn_flatten(&one->loss, one->loss));
    ASSERT_OK(d0_nn_linear(&one->loss, one->loss, first, 1, NULL));
    ASSERT_OK(d0_nn_linear(&one->loss, one->loss, second, 1, &options));
}

START_TEST(shared_weights_that_only_some_tie_are_refused)
{
    twins all;
    describe_twins(&all, 1, MEMBERS({REGRESSOR, 2}, {REGRESSOR, 3}));
    for (int i = 0; i < 2; i++)
        append_layers(&all.submodels[i], "end.a", "end.b", i == _i ? "end.a.weight" : NULL);
    ASSERT_FAILS(try_ensemble(&all, "end", 1), D0_ERR_ARGUMENT, "sub-model 1:", "'end.a.weight'",
                 "'end.b.weight'", "tied");
    free_twins(&all);
}
END_TEST

/* Such names come from a Sequential whose first module, the shared one, is a Sequential too. */
START_TEST(tensors_that_a_checkpoint_could_not_tell_apart_are_refused)
{
    twins all;
    describe_twins(&all, 1, MEMBERS({REGRESSOR, 2}, {REGRESSOR, 3}));
    for (int i = 0; i < 2; i++)
        append_layers(&all.submodels[i], "0.2", "2", NULL);
    ASSERT_FAILS(try_ensemble(&all, "0", 1), D0_ERR_ARGUMENT, "key '0.2.bias'");
    all.submodels[0].name = "first";
    ASSERT_OK(try_ensemble(&all, "0", 1));
    free_twins(&all);
}
END_TEST

/* A loop would record the stacks' launches, while the tasks' ran at once. */
START_TEST(a_loop_records_no_pass_and_no_update)
{
    twins all;
    size_t bytes;
    d0_loop *loop;
    make_twins(&all, 1, MIXTURE, false);
    ASSERT_OK(d0_ensemble_forward(all.ensemble, D0_EVALUATION));
    ASSERT_OK(d0_ensemble_backward(all.ensemble));
    char *before = read_everything(&all, &bytes);
    ASSERT_OK(d0_loop_begin(&loop, all.runtime));
    ASSERT_FAILS(d0_ensemble_update(all.ensemble), D0_ERR_STATE, "recording a loop");
    ASSERT_FAILS(d0_ensemble_step(all.ensemble), D0_ERR_STATE, "recording a loop");
    d0_loop_free(&loop);
    char *after = read_everything(&all, &bytes);
    ck_assert_mem_eq(before, after, bytes);
    assert_step_agrees(&all);
    free(before);
    free(after);
    free_twins(&all);
}
END_TEST

START_TEST(bad_calls_are_refused_and_training_goes_on)
{
    twins all;
    float values[CLASSES];
    double loss;
    make_twins(&all, 1, MIXTURE, false);
    d0_ensemble *ensemble = all.ensemble;
    ASSERT_FAILS(d0_ensemble_read_output(ensemble, 0, values, 4), D0_ERR_STATE, "forward pass");
    ASSERT_FAILS(d0_ensemble_read_gradient(ensemble, 1, "head.bias", values, sizeof values),
                 D0_ERR_STATE, "backward pass");
    ASSERT_FAILS(d0_ensemble_forward(ensemble, (d0_mode)0), D0_ERR_ARGUMENT, "no mode");
    ASSERT_OK(d0_ensemble_forward(ensemble, D0_INFERENCE));
    ASSERT_FAILS(d0_ensemble_backward(ensemble), D0_ERR_STATE, "D0_INFERENCE");
    ASSERT_OK(d0_ensemble_forward(ensemble, D0_EVALUATION));
    ASSERT_OK(d0_ensemble_read(ensemble, 1, "head.bias", values, sizeof values));
    ASSERT_OK(d0_ensemble_write(ensemble, 1, "head.bias", values, sizeof values));
    ASSERT_FAILS(d0_ensemble_backward(ensemble), D0_ERR_STATE, "no update or write");
    ASSERT_FAILS(d0_ensemble_loss(&loss, ensemble, 6), D0_ERR_ARGUMENT, "no sub-model 6");
    ASSERT_FAILS(d0_ensemble_set_learning_rate(ensemble, NAN), D0_ERR_ARGUMENT, "learning_rate");
    ASSERT_FAILS(d0_ensemble_read(ensemble, D0_ALL_SUBMODELS, "head.bias", values, sizeof values),
                 D0_ERR_ARGUMENT, "the shared part has no tensor");
    d0_array *longer = random_array(all.runtime, D0_SHAPE(9, FEATURES), 1);
    d0_array *target = random_array(all.runtime, D0_SHAPE(8, CLASSES), 1);
    for (int number = 1; number < 3; number++) {
        const char *who = number == 1 ? "sub-model 1:" : "sub-model 2:";
        ASSERT_FAILS(d0_ensemble_read_output(ensemble, number, values, sizeof values), D0_ERR_SHAPE,
                     who, "not 12");
        ASSERT_FAILS(d0_ensemble_write(ensemble, number, "head.bias", values, 8), D0_ERR_SHAPE, who,
                     "12 bytes");
        ASSERT_FAILS(d0_ensemble_read(ensemble, number, "tail", values, 8), D0_ERR_ARGUMENT, who,
                     "'tail'");
        ASSERT_FAILS(d0_ensemble_set_data(ensemble, number, D0_BATCH({"x", longer})), D0_ERR_SHAPE,
                     who, "'x' has 9 rows, but 'target' has");
        ASSERT_FAILS(
            d0_ensemble_set_data(ensemble, number, D0_BATCH({"x", longer}, {"target", target})),
            D0_ERR_SHAPE, who, "'target' has 8 rows, but 'x' has 9");
        ASSERT_FAILS(d0_ensemble_set_data(ensemble, number, D0_BATCH({"x", target})), D0_ERR_SHAPE,
                     who, "(8, 3)");
        ASSERT_FAILS(d0_ensemble_set_data(ensemble, number, D0_BATCH({"targets", target})),
                     D0_ERR_ARGUMENT, who, "no input 'targets'");
    }
    assert_step_agrees(&all);
    free_twins(&all);
}
END_TEST

void add_ensemble_fault_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "ensemble-faults", NULL);
    tcase_add_loop_test(tests, a_fault_names_the_lowest_submodel_and_changes_none, 0, 2);
    tcase_add_loop_test(tests, a_gradient_that_is_not_finite_changes_none, 0, 3);
    tcase_add_loop_test(tests, a_kernel_that_does_not_compile_changes_none, 0, 2);
    tcase_add_test(tests, bad_submodels_and_shared_names_are_refused);
    tcase_add_loop_test(tests, shared_weights_that_only_some_tie_are_refused, 0, 2);
    tcase_add_test(tests, tensors_that_a_checkpoint_could_not_tell_apart_are_refused);
    tcase_add_test(tests, a_loop_records_no_pass_and_no_update);
    tcase_add_test(tests, bad_calls_are_refused_and_training_goes_on);
}
