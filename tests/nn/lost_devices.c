/* Training goes on from a checkpoint after a simulated GPU is lost. The kernels have the CPU shape,
 * which spares compiling CLBlast. */
#include "../layer/load.h"
#include "trainee.h"

#include <stdlib.h>

static d0_runtime *open_two(void)
{
    return open_devices("0,1", D0_KERNEL_SHAPE_CPU);
}

static bool is_lost(d0_runtime *runtime, int device)
{
    d0_device_info info = D0_INIT(d0_device_info);
    ASSERT_OK(d0_runtime_describe(&info, runtime, device));
    return info.lost;
}

/* A step during which the device's nth command fails. */
static void lose_in_step(d0_optimizer *optimizer, d0_batch batch, d0_runtime *runtime, int device,
                         int64_t nth)
{
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    gpu->fail_command(device, nth, CL_OUT_OF_RESOURCES);
    (void)d0_optimizer_train_step(optimizer, batch);
    (void)d0_runtime_wait(runtime, D0_FOREVER);
    ck_assert(is_lost(runtime, device));
}

/* The first device, which keeps the totals, early and late in the step; and the second. */
static const struct {
    int device, nth;
} LOSSES[] = {{0, 1}, {0, 100}, {1, 20}};

START_TEST(the_survivor_gives_the_bits_of_an_unbroken_run)
{
    recipe how = recipe_for(D0_ADAM);
    how.data.grain = 2;
    for (int i = 0; i < COUNT_OF(LOSSES); i++) {
        d0_batch batch;
        d0_runtime *runtime = open_two();
        trainee *self = new_trainee(runtime, how);
        train(self, 1);
        ASSERT_OK(save_trainee(self, scratch_path("run")));
        train(self, 1);
        ASSERT_OK(save_trainee(self, scratch_path("expected")));
        ASSERT_OK(d0_dataset_next(&batch, self->dataset));
        lose_in_step(self->optimizer, batch, runtime, LOSSES[i].device, LOSSES[i].nth);

        ASSERT_OK(load_trainee(self, scratch_path("run")));
        train(self, 1);
        ASSERT_OK(save_trainee(self, scratch_path("found")));
        assert_same_files(scratch_path("found"), scratch_path("expected"));
        free_trainee(self);
        (void)d0_runtime_close(&runtime);
    }
}
END_TEST

static d0_batch regression_batch(d0_feed feeds[2], d0_runtime *runtime)
{
    feeds[0] = (d0_feed){"x", random_array(runtime, D0_SHAPE(4, 4), 1)};
    feeds[1] = (d0_feed){"t", random_array(runtime, D0_SHAPE(4, 3), 2)};
    return d0_batch_of(feeds, 2);
}

/* No pass of such a model writes its count of hits. */
START_TEST(a_model_without_labels_goes_on)
{
    d0_runtime *runtime = open_two();
    d0_graph *graph = new_graph();
    d0_node *y, *loss;
    d0_feed feeds[2];
    ASSERT_OK(d0_nn_linear(&y, input_of(graph, "x", D0_SHAPE(4)), "fc", 3, NULL));
    ASSERT_OK(d0_nn_mse(&loss, y, input_of(graph, "t", D0_SHAPE(3))));
    d0_model *model = model_of(runtime, y, loss, 2);
    d0_optimizer *optimizer = optimizer_of(model, D0_ADAM, 0.1);
    ASSERT_OK(d0_checkpoint_save(scratch_path("run"), model, optimizer, NULL));
    ASSERT_OK(d0_optimizer_train_step(optimizer, regression_batch(feeds, runtime)));
    float *expected = read_parameters(model);
    lose_in_step(optimizer, regression_batch(feeds, runtime), runtime, 0, 1);

    ASSERT_OK(d0_checkpoint_load(scratch_path("run"), model, optimizer, NULL));
    ASSERT_OK(d0_optimizer_train_step(optimizer, regression_batch(feeds, runtime)));
    float *found = read_parameters(model);
    ASSERT_CLOSE(found, expected, d0_model_parameter_count(model), 0);
    free(found);
    free(expected);
    d0_optimizer_free(&optimizer);
    d0_model_free(&model);
    d0_graph_free(&graph);
    (void)d0_runtime_close(&runtime);
}
END_TEST

int main(void)
{
    Suite *suite = suite_create("nn on lost devices");
    TCase *tests = add_case(suite, "lost devices", NULL);
    tcase_add_checked_fixture(tests, load_layer, assert_nothing_left);
    tcase_add_checked_fixture(tests, begin_scratch, end_scratch);
    tcase_add_test(tests, the_survivor_gives_the_bits_of_an_unbroken_run);
    tcase_add_test(tests, a_model_without_labels_goes_on);
    return run_tests(srunner_create(suite));
}
