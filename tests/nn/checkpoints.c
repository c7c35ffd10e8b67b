/* What checkpoints hold, and what a load restores. */
#include "trainee.h"

#include <stdlib.h>
#include <string.h>

/* Three steps, with a change of rate among them. */
static trainee *begin_run(d0_runtime *runtime, recipe how)
{
    trainee *self = new_trainee(runtime, how);
    train(self, 2);
    ASSERT_OK(d0_optimizer_set_learning_rate(self->optimizer, 0.01));
    train(self, 1);
    return self;
}

/* One that a load must put right in every respect. */
static trainee *new_stranger(d0_runtime *runtime, recipe how)
{
    how.data.seed = 77;
    how.data.shuffle = false;
    trainee *self = new_trainee(runtime, how);
    train(self, 1);
    return self;
}

static void assert_identical(trainee *self, trainee *expected)
{
    float *ours = read_parameters(self->model);
    float *theirs = read_parameters(expected->model);
    ASSERT_CLOSE(ours, theirs, d0_model_parameter_count(self->model), 0);
    ASSERT_OK(d0_model_read(self->model, "norm.running_var", ours, 3 * sizeof *ours));
    ASSERT_OK(d0_model_read(expected->model, "norm.running_var", theirs, 3 * sizeof *ours));
    ASSERT_CLOSE(ours, theirs, 3, 0);
    free(ours);
    free(theirs);

    d0_metrics found = D0_INIT(d0_metrics), wanted = found;
    ASSERT_OK(d0_model_metrics(&found, self->model, D0_TRAINING));
    ASSERT_OK(d0_model_metrics(&wanted, expected->model, D0_TRAINING));
    ck_assert_int_eq(found.rows, wanted.rows);
    ck_assert(found.accuracy == wanted.accuracy);
    ck_assert(found.loss == wanted.loss);

    ASSERT_OK(save_trainee(self, scratch_path("found")));
    ASSERT_OK(save_trainee(expected, scratch_path("expected")));
    assert_same_files(scratch_path("found"), scratch_path("expected"));
}

/* ---- Resuming ---- */

static void assert_resumes(d0_runtime *before, d0_runtime *after, recipe how)
{
    const char *path = scratch_path("run");
    trainee *stopped = begin_run(before, how);
    ASSERT_OK(save_trainee(stopped, path));
    free_trainee(stopped);
    trainee *resumed = new_stranger(after, how);
    train_on_a_bad_label(resumed);
    ASSERT_OK(load_trainee(resumed, path));
    train(resumed, 5);

    trainee *unbroken = begin_run(before, how);
    train(unbroken, 5);
    assert_identical(resumed, unbroken);
    free_trainee(resumed);
    free_trainee(unbroken);
}

START_TEST(three_steps_a_restart_and_five_more_give_the_bits_of_eight)
{
    d0_runtime *one = open_repeated(1);
    d0_runtime *three = open_repeated(3);
    recipe how = recipe_for(D0_SGD);
    assert_resumes(one, one, how);
    how.optimizer.momentum = 0;
    assert_resumes(one, one, how);
    assert_resumes(three, three, recipe_for(D0_ADAM));
    how = recipe_for(D0_ADAMW);
    how.data.grain = 2;
    assert_resumes(one, three, how);
    close_runtime(one);
    close_runtime(three);
}
END_TEST

static double rate_after_load(trainee *self)
{
    ASSERT_OK(load_trainee(self, scratch_path("run")));
    return d0_optimizer_learning_rate(self->optimizer);
}

START_TEST(what_the_user_has_changed_wins)
{
    d0_runtime *runtime = open_repeated(1);
    recipe how = recipe_for(D0_SGD);
    trainee *self = begin_run(runtime, how);
    ASSERT_OK(save_trainee(self, scratch_path("run")));
    free_trainee(self);

    self = new_trainee(runtime, how);
    ck_assert(rate_after_load(self) == 0.01);
    ASSERT_OK(d0_optimizer_set_learning_rate(self->optimizer, 0.02));
    ck_assert(rate_after_load(self) == 0.02);
    free_trainee(self);

    how.optimizer.learning_rate = 0.5;
    how.optimizer.momentum = 0;
    how.data.batch_rows = 3;
    self = new_trainee(runtime, how);
    ck_assert(rate_after_load(self) == 0.5);
    train(self, 1);
    int64_t epoch, row;
    ASSERT_OK(d0_dataset_tell(&epoch, &row, self->dataset));
    ck_assert_int_eq(epoch, 0);
    ck_assert_int_eq(row, 3 * 6 + 3);
    ASSERT_OK(save_trainee(self, scratch_path("run")));
    free_trainee(self);

    /* A new momentum starts from rest. */
    self = begin_run(runtime, recipe_for(D0_SGD));
    ASSERT_OK(load_trainee(self, scratch_path("run")));
    ASSERT_OK(save_trainee(self, scratch_path("run")));
    stored_file *file = read_stored(scratch_path("run"));
    ASSERT_CLOSE(stored_at(file, "optimizer.state.fc.bias.momentum_buffer")->floats, (float[3]){0},
                 3, 0);
    ck_assert(stored_at(file, "optimizer.momentum")->doubles[0] == 0.9);
    ck_assert_int_eq(stored_at(file, "optimizer.step")->integers[0], 4);
    free(file);
    free_trainee(self);
    close_runtime(runtime);
}
END_TEST

/* ---- Contents ---- */

static const char *const float_names[] = {
    "conv.weight", "norm.weight", "norm.bias", "norm.running_mean", "norm.running_var", "fc.weight",
    "fc.bias",     "tied.weight", "tied.bias", "head.weight",       "head.bias"};

static void assert_model_holds(d0_model *model, stored_file *file)
{
    for (int i = 0; i < COUNT_OF(float_names); i++) {
        const stored_tensor *stored = stored_at(file, float_names[i]);
        float values[COUNT_OF(stored->floats)];
        ASSERT_OK(d0_model_read(model, stored->key, values, stored->bytes));
        ck_assert_mem_eq(values, stored->floats, stored->bytes);
    }
}

static int64_t batches_tracked(d0_model *model)
{
    int64_t count = -1;
    ASSERT_OK(d0_model_read(model, "norm.num_batches_tracked", &count, sizeof count));
    return count;
}

START_TEST(tensors_have_pytorchs_names_and_layouts)
{
    const char *path = scratch_path("run");
    d0_runtime *runtime = open_repeated(1);
    trainee *self = new_trainee(runtime, recipe_for(D0_SGD));
    train(self, 1);
    ASSERT_OK(d0_checkpoint_save(path, self->model, NULL, NULL));
    stored_file *file = read_stored(path);
    ck_assert_int_eq(file->count, COUNT_OF(float_names) + 1);
    assert_model_holds(self->model, file);
    ck_assert_mem_eq(stored_at(file, "conv.weight")->shape.dims, ((int64_t[]){3, 2, 2, 2}),
                     4 * sizeof(int64_t));
    const stored_tensor *counter = stored_at(file, "norm.num_batches_tracked");
    ck_assert(counter->shape.rank == 0 && counter->integers[0] == 1);
    free(file);

    /* After one step, the buffer is the gradient. */
    float gradient[3 * 2 * 2 * 2];
    ASSERT_OK(d0_checkpoint_save(path, self->model, self->optimizer, NULL));
    ASSERT_OK(d0_model_read_gradient(self->model, "conv.weight", gradient, sizeof gradient));
    file = read_stored(path);
    ck_assert_mem_eq(stored_at(file, "optimizer.state.conv.weight.momentum_buffer")->floats,
                     gradient, sizeof gradient);

    trainee *other = new_stranger(runtime, recipe_for(D0_ADAM));
    ASSERT_OK(d0_checkpoint_load(path, other->model, NULL, NULL));
    assert_model_holds(other->model, file);
    free(file);
    free_trainee(other);
    free_trainee(self);
    close_runtime(runtime);
}
END_TEST

/* Gives the tensor the values 1, 1.125, ... 1.875, 1, ..., which every type holds exactly. */
static void restate(stored_tensor *self, const char *dtype)
{
    const int64_t count = shape_elements(self->shape);
    const size_t size = strstr(dtype, "16") ? 2 : strstr(dtype, "32") ? 4 : 8;
    self->dtype = dtype;
    self->bytes = (size_t)count * size;
    for (int i = 0; i < count; i++) {
        if (size == 2)
            self->halves[i] = (uint16_t)(*dtype == 'B' ? 0x3F80 | i % 8 << 4 : 0x3C00 | i % 8 << 7);
        else if (size == 4)
            self->floats[i] = 1 + (float)(i % 8) / 8;
        else
            self->doubles[i] = 1 + (double)(i % 8) / 8;
    }
}

START_TEST(weights_load_in_the_forms_that_pytorch_gives_them)
{
    static const char *const dtypes[] = {"F16", "BF16", "F64"};
    const char *path = scratch_path("weights");
    d0_runtime *runtime = open_repeated(1);
    for (int form = 0; form < COUNT_OF(dtypes); form++) {
        trainee *self = begin_run(runtime, recipe_for(D0_SGD));
        ASSERT_OK(d0_checkpoint_save(path, self->model, NULL, NULL));
        stored_file *given = read_stored(path);
        stored_file *expected = read_stored(path);
        for (int i = 0; i < given->count; i++) {
            restate(&given->tensors[i], dtypes[form]);
            restate(&expected->tensors[i], "F32");
        }
        if (form < 2)
            remove_stored(given, form ? "tied.weight" : "head.weight");
        if (form == 1)
            remove_stored(given, "norm.num_batches_tracked");
        write_stored(given, path);
        ASSERT_OK(d0_checkpoint_load(path, self->model, NULL, NULL));
        assert_model_holds(self->model, expected);
        ck_assert_int_eq(batches_tracked(self->model), form == 1 ? 0 : 1);
        free(given);
        free(expected);
        free_trainee(self);
    }
    close_runtime(runtime);
}
END_TEST

/* Parameters, gradients and the two moments take 4 of the 4.5 MiB. */
START_TEST(a_model_that_fills_its_device_is_saved_and_loaded)
{
    enum { SIDE = 512, ELEMENTS = SIDE * SIDE };
    const char *path = scratch_path("large");
    d0_runtime *runtime = open_limited(1, 9 << 19);
    d0_graph *graph = new_graph();
    d0_node *y;
    ASSERT_OK(d0_nn_linear(&y, input_of(graph, "x", D0_SHAPE(SIDE)), "fc", SIDE, NULL));
    d0_model *model = model_of(runtime, y, NULL, 0);
    d0_optimizer *optimizer;
    const recipe how = recipe_for(D0_ADAM);
    ASSERT_OK(d0_optimizer_create(&optimizer, model, &how.optimizer));
    float *gradient = random_floats(ELEMENTS, 1);
    ASSERT_OK(d0_model_write_gradient(model, "fc.weight", gradient, ELEMENTS * sizeof *gradient));
    ASSERT_OK(d0_optimizer_step(optimizer));
    ASSERT_OK(d0_checkpoint_save(path, model, optimizer, NULL));
    ASSERT_OK(d0_optimizer_step(optimizer));
    float *expected = read_parameters(model);
    ASSERT_OK(d0_checkpoint_load(path, model, optimizer, NULL));
    ASSERT_OK(d0_optimizer_step(optimizer));
    float *values = read_parameters(model);
    ASSERT_CLOSE(values, expected, ELEMENTS, 0);
    free(values);
    free(expected);
    free(gradient);
    d0_optimizer_free(&optimizer);
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

void add_checkpoint_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "checkpoints", NULL);
    tcase_add_checked_fixture(tests, begin_scratch, end_scratch);
    tcase_add_test(tests, three_steps_a_restart_and_five_more_give_the_bits_of_eight);
    tcase_add_test(tests, what_the_user_has_changed_wins);
    tcase_add_test(tests, tensors_have_pytorchs_names_and_layouts);
    tcase_add_test(tests, weights_load_in_the_forms_that_pytorch_gives_them);
    tcase_add_test(tests, a_model_that_fills_its_device_is_saved_and_loaded);
    add_checkpoint_refusal_tests(suite);
}
