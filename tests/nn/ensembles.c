/* Ensembles, against the same sub-models trained alone. */
#include "processors.h"
#include "twins.h"

#include <stdlib.h>
#include <string.h>

#define MIXTURE                                                                                    \
    MEMBERS({REGRESSOR, 4}, {CLASSIFIER, 9}, {NORMED, 6}, {REGRESSOR, 1}, {CLASSIFIER, 2},         \
            {NORMED, 5}, {REGRESSOR, 7}, {REGRESSOR, 6})

static void assert_stacks(const twins *all, const int64_t *expected)
{
    for (int i = 0; i < all->count; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Assign): there is one for each */
        ck_assert_int_eq(info_of(all, i).stack, expected[i]);
}

START_TEST(stacks_and_tasks_train_as_they_would_alone)
{
    twins all;
    make_twins(&all, _i % 2 ? 3 : 1, MIXTURE, _i / 2);
    assert_stacks(&all, (int64_t[]){0, 1, -1, 0, 1, -1, 0, 0});
    assert_step_agrees(&all);
    ASSERT_OK(d0_ensemble_set_learning_rate(all.ensemble, 0.1));
    for (int i = 0; i < all.count; i++)
        ASSERT_OK(d0_optimizer_set_learning_rate(all.of[i].optimizer, 0.1));
    assert_step_agrees(&all);
    assert_step_agrees(&all);
    free_twins(&all);
}
END_TEST

START_TEST(a_stack_may_have_fewer_members_than_devices_and_rows_far_apart)
{
    twins all;
    make_twins(&all, _i ? 3 : 1, MEMBERS({WIDE, 1}, {WIDE, 150}), false);
    assert_stacks(&all, (int64_t[]){0, 0});
    assert_step_agrees(&all);
    free_twins(&all);
}
END_TEST

START_TEST(stacks_with_relus_are_right_on_other_processors)
{
    twins all;
    pretend_processor(_i);
    make_twins(&all, 1, MEMBERS({DEEP, 1}, {DEEP, 77}), false);
    assert_stacks(&all, (int64_t[]){0, 0});
    assert_step_agrees(&all);
    free_twins(&all);
    pretend_processor(OWN_PROCESSOR);
}
END_TEST

/* A processor of one core has enough in two members, so their linear layers are joined. */
START_TEST(joined_layers_train_as_they_would_alone)
{
    static const design KINDS[] = {DEEP, WIDE, REGRESSOR};
    const design kind = KINDS[_i % COUNT_OF(KINDS)];
    twins all;
    pretend_processor(FOUR_WIDE);
    make_twins(&all, 1, MEMBERS({kind, 1}, {kind, 150}), _i >= COUNT_OF(KINDS));
    assert_step_agrees(&all);
    assert_step_agrees(&all);
    free_twins(&all);
    pretend_processor(OWN_PROCESSOR);
}
END_TEST

START_TEST(one_that_is_alone_of_its_shape_is_a_task)
{
    twins all;
    make_twins(&all, 3, MEMBERS({REGRESSOR, 3}, {CLASSIFIER, 4}), _i);
    assert_stacks(&all, (int64_t[]){-1, -1});
    ck_assert_int_ne(info_of(&all, 0).device, info_of(&all, 1).device);
    assert_step_agrees(&all);
    assert_step_agrees(&all);
    free_twins(&all);
}
END_TEST

static uint64_t device_set(const twins *all, int64_t *devices)
{
    uint64_t set = 0;
    for (int i = 0; i < all->count; i++)
        set |= (uint64_t)1 << (devices[i] = info_of(all, i).device);
    return set;
}

START_TEST(data_and_tensors_change_between_steps_and_nothing_moves)
{
    twins all;
    int64_t before[MOST_TWINS] = {0}, after[MOST_TWINS] = {0};
    make_twins(&all, 3, MIXTURE, true);
    ck_assert_uint_eq(device_set(&all, before), 7);
    assert_step_agrees(&all);

    float output[4 * CLASSES], *expected = read_output(all.of[0].model);
    ASSERT_OK(d0_ensemble_set_data(all.ensemble, 0, draw_data(&all, 0, 40, 11)));
    ASSERT_OK(d0_ensemble_set_data(all.ensemble, 2, draw_data(&all, 2, 3, 12)));
    ASSERT_OK(d0_ensemble_set_data(all.ensemble, 4, draw_data(&all, 4, 2, 13)));
    ASSERT_OK(d0_ensemble_read_output(all.ensemble, 0, output, sizeof output));
    ASSERT_CLOSE(output, expected, COUNT_OF(output), 1e-4);
    free(expected);
    for (int i = 5; i < 7; i++) {
        const float bias[CLASSES] = {1, -2, (float)i};
        d0_feed *target = &all.of[i].feeds[1];
        target->array = random_array(all.runtime, d0_array_shape(target->array), 14);
        ASSERT_OK(d0_ensemble_set_data(all.ensemble, i, d0_batch_of(target, 1)));
        ASSERT_OK(d0_ensemble_write(all.ensemble, i, "head.bias", bias, sizeof bias));
        ASSERT_OK(d0_model_write(all.of[i].model, "head.bias", bias, sizeof bias));
    }
    const float bias[7] = {0.5F, 0, -1};
    ASSERT_OK(d0_ensemble_write(all.ensemble, 2, "trunk.bias", bias, sizeof bias));
    for (int i = 0; i < all.count; i++)
        ASSERT_OK(d0_model_write(all.of[i].model, "trunk.bias", bias, sizeof bias));
    assert_step_agrees(&all);
    assert_step_agrees(&all);
    ck_assert_int_eq(info_of(&all, 0).rows, 40);
    device_set(&all, after);
    ck_assert_mem_eq(before, after, sizeof before);
    free_twins(&all);
}
END_TEST

START_TEST(tensors_are_listed_as_a_lone_models_are)
{
    twins all;
    d0_tensor_info listed = D0_INIT(d0_tensor_info), alone = listed;
    make_twins(&all, 1, MIXTURE, true);
    for (int i = 0; i < all.count; i++) {
        const int64_t count = d0_model_tensor_count(all.of[i].model);
        ck_assert_int_eq(d0_ensemble_tensor_count(all.ensemble, i), count);
        ASSERT_OK(d0_ensemble_describe_tensor(&listed, all.ensemble, i, count - 1));
        ASSERT_OK(d0_model_describe(&alone, all.of[i].model, count - 1));
        ck_assert_str_eq(listed.name, alone.name);
        ck_assert_int_eq(shape_elements(listed.shape), shape_elements(alone.shape));
    }
    ASSERT_OK(d0_ensemble_describe_tensor(&listed, all.ensemble, D0_ALL_SUBMODELS, 0));
    ck_assert_str_eq(listed.name, "trunk.weight");
    ck_assert_int_eq(d0_ensemble_tensor_count(all.ensemble, all.count), 0);
    ASSERT_FAILS(d0_ensemble_describe_tensor(&listed, all.ensemble, all.count, 0), D0_ERR_ARGUMENT,
                 "sub-model");
    ASSERT_OK(d0_ensemble_set_learning_rate(all.ensemble, 0.25));
    ck_assert(d0_ensemble_learning_rate(all.ensemble) == 0.25);
    free_twins(&all);
}
END_TEST

typedef struct head {
    float weight[CLASSES * 7];
} head;

static head head_after(int steps, int devices, const member *members, uint64_t seed, int number)
{
    twins all;
    head read;
    describe_twins(&all, devices, members);
    ASSERT_OK(try_ensemble(&all, NULL, seed));
    for (int step = 0; step < steps; step++)
        ASSERT_OK(d0_ensemble_step(all.ensemble));
    ASSERT_OK(d0_ensemble_read(all.ensemble, number, "head.weight", &read, sizeof read));
    free_twins(&all);
    return read;
}

static bool are_equal(head a, head b)
{
    for (int i = 0; i < COUNT_OF(a.weight); i++)
        if (a.weight[i] != b.weight[i])
            return false;
    return true;
}

START_TEST(first_values_follow_from_the_seed_and_the_number)
{
    const member *stacked = MEMBERS({REGRESSOR, 2}, {REGRESSOR, 3});
    const head first = head_after(0, 1, stacked, 5, 1);
    ck_assert(are_equal(first, head_after(0, 1, MEMBERS({NORMED, 2}, {REGRESSOR, 3}), 5, 1)));
    ck_assert(!are_equal(first, head_after(0, 1, stacked, 5, 0)));
    ck_assert(!are_equal(first, head_after(0, 1, stacked, 6, 1)));
    ck_assert(!are_equal(first, head_after(0, 1, stacked, 6, 0)));
}
END_TEST

START_TEST(a_members_bits_depend_on_neither_devices_nor_neighbours)
{
    const member *few = MEMBERS({REGRESSOR, 2}, {REGRESSOR, 140});
    const member *more = MEMBERS({REGRESSOR, 171}, {REGRESSOR, 140}, {REGRESSOR, 99});
    ck_assert(are_equal(head_after(2, 1, few, 5, 1), head_after(2, 3, more, 5, 1)));
}
END_TEST

/* Two members are joined for one core, and not for two. The second has two blocks of rows. */
START_TEST(joining_layers_changes_no_bit)
{
    const member *deep = MEMBERS({DEEP, 3}, {DEEP, 401});
    pretend_processor(FOUR_WIDE);
    char *bytes[2];
    size_t count = 0;
    for (int devices = 1; devices <= 2; devices++) {
        twins all;
        make_twins(&all, devices, deep, false);
        ASSERT_OK(d0_ensemble_step(all.ensemble));
        ASSERT_OK(d0_ensemble_step(all.ensemble));
        bytes[devices - 1] = read_everything(&all, &count);
        free_twins(&all);
    }
    pretend_processor(OWN_PROCESSOR);
    ck_assert_mem_eq(bytes[0], bytes[1], count);
    free(bytes[0]);
    free(bytes[1]);
}
END_TEST

void add_ensemble_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "ensembles", NULL);
    tcase_add_loop_test(tests, stacks_and_tasks_train_as_they_would_alone, 0, 4);
    tcase_add_loop_test(tests, stacks_with_relus_are_right_on_other_processors, OWN_PROCESSOR, 2);
    tcase_add_loop_test(tests, a_stack_may_have_fewer_members_than_devices_and_rows_far_apart, 0,
                        2);
    tcase_add_loop_test(tests, joined_layers_train_as_they_would_alone, 0, 4);
    tcase_add_test(tests, joining_layers_changes_no_bit);
    tcase_add_loop_test(tests, one_that_is_alone_of_its_shape_is_a_task, 0, 2);
    tcase_add_test(tests, data_and_tensors_change_between_steps_and_nothing_moves);
    tcase_add_test(tests, tensors_are_listed_as_a_lone_models_are);
    tcase_add_test(tests, first_values_follow_from_the_seed_and_the_number);
    tcase_add_test(tests, a_members_bits_depend_on_neither_devices_nor_neighbours);
}
