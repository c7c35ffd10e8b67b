/* A warm training step on one simulated GPU stays on that device. */
#include "../layer/load.h"
#include "nets.h"

#include <stdlib.h>

enum { CHANNELS = 3, SIDE = 4, CLASSES = 5 };

static d0_model *small_network(d0_runtime *runtime)
{
    d0_graph *graph = new_graph();
    d0_node *y = input_of(graph, "x", D0_SHAPE(CHANNELS, SIDE, SIDE)), *loss;
    ASSERT_OK(d0_nn_conv2d(&y, y, "first", 8, d0_square_window(3, 1, 1), NULL));
    ASSERT_OK(d0_nn_batch_norm(&y, y, "norm", NULL));
    ASSERT_OK(d0_nn_relu(&y, y));
    ASSERT_OK(d0_nn_conv2d(&y, y, "second", 8, d0_square_window(3, 2, 1), NULL));
    ASSERT_OK(d0_nn_max_pool2d(&y, y, d0_square_window(2, 2, 0)));
    ASSERT_OK(d0_nn_flatten(&y, y));
    ASSERT_OK(d0_nn_linear(&y, y, "last", CLASSES, NULL));
    ASSERT_OK(d0_nn_cross_entropy(&loss, y, labels_of(graph)));
    d0_model *model = model_of(runtime, y, loss, 0);
    d0_graph_free(&graph);
    return model;
}

/* The device is held meanwhile, so a step that needed any of its results could not be queued. */
static strict_gpu_counters count_held_step(d0_runtime *runtime, d0_optimizer *optimizer,
                                           d0_batch batch)
{
    gpu->reset_counters();
    gpu->hold(0);
    ASSERT_OK(d0_optimizer_train_step(optimizer, batch));
    gpu->resume(0);
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    return gpu->counters(STRICT_GPU_ALL);
}

static int64_t launches_of_warm_step(d0_runtime *runtime, int64_t rows)
{
    d0_model *model = small_network(runtime);
    d0_optimizer *optimizer = optimizer_of(model, D0_ADAM, 0.01);
    d0_array *x = random_array(runtime, D0_SHAPE(rows, CHANNELS, SIDE, SIDE), 1);
    d0_array *labels = split_array(runtime, D0_I64, D0_SHAPE(rows), NULL);
    const d0_batch batch = D0_BATCH({"x", x}, {"labels", labels});
    double before, after;
    ASSERT_OK(d0_optimizer_train_step(optimizer, batch));
    ASSERT_OK(d0_optimizer_train_step(optimizer, batch));
    ASSERT_OK(d0_model_loss(&before, model));
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));

    const strict_gpu_counters step = count_held_step(runtime, optimizer, batch);
    ck_assert_int_eq(step.bytes_from_device, 0);
    ck_assert_int_eq(step.bytes_to_device, 0);
    ck_assert_int_eq(step.buffers_created, 0);
    ck_assert_int_eq(step.source_builds + step.binary_builds, 0);
    ck_assert_int_eq(step.violations, 0);
    ASSERT_OK(d0_model_loss(&after, model));
    ck_assert_double_lt(after, before);

    d0_array_free(&labels);
    d0_array_free(&x);
    d0_optimizer_free(&optimizer);
    d0_model_free(&model);
    return step.kernels;
}

/* A tree of sums takes another launch at each level, and none has one between 130 and 256 rows. */
START_TEST(a_warm_step_moves_nothing_and_makes_no_buffer)
{
    d0_runtime *runtime = open_devices("0", D0_KERNEL_SHAPE_GPU);
    const int64_t few = launches_of_warm_step(runtime, 8);
    const int64_t many = launches_of_warm_step(runtime, 256);
    ck_assert_int_gt(few, 0);
    ck_assert_int_le(many, few * 3 / 2);
    ck_assert_int_le(many, launches_of_warm_step(runtime, 130));
    close_runtime(runtime);
}
END_TEST

int main(void)
{
    /* With so many compute units every launch is small, and the clock cuts none into slices. */
    setenv("POCL_MAX_PTHREAD_COUNT", "64", 1);
    Suite *suite = suite_create("nn on a simulated GPU");
    TCase *tests = add_case(suite, "resident step", NULL);
    tcase_add_checked_fixture(tests, load_layer, NULL);
    tcase_add_test(tests, a_warm_step_moves_nothing_and_makes_no_buffer);
    return run_tests(srunner_create(suite));
}
