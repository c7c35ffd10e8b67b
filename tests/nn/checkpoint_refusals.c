/* Loads and saves that fail, and lose nothing. */
#include "trainee.h"

#include <dim0/extend.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static d0_runtime *runtime;
static trainee *subject;  /* has made one step since it saved "good" */
static stored_file *file; /* "good", for the test to edit */

static void begin(void)
{
    begin_scratch();
    runtime = open_repeated(1);
    subject = new_trainee(runtime, recipe_for(D0_ADAM));
    train(subject, 1);
    ASSERT_OK(save_trainee(subject, scratch_path("good")));
    train(subject, 1);
    ASSERT_OK(save_trainee(subject, scratch_path("before")));
    file = read_stored(scratch_path("good"));
}

static void end(void)
{
    free(file);
    free_trainee(subject);
    close_runtime(runtime);
    end_scratch();
}

static void assert_unchanged(void)
{
    ASSERT_OK(save_trainee(subject, scratch_path("after")));
    assert_same_files(scratch_path("after"), scratch_path("before"));
}

/* Writes the edited file, and undoes the edits. */
static const char *edited(void)
{
    write_stored(file, scratch_path("edited"));
    free(file);
    file = read_stored(scratch_path("good"));
    return scratch_path("edited");
}

#define ASSERT_REFUSED(path, ...)                                                                  \
    do {                                                                                           \
        ASSERT_FAILS(load_trainee(subject, path), __VA_ARGS__);                                    \
        assert_unchanged();                                                                        \
    } while (0)

static void add_copy(const char *key, const char *of)
{
    stored_tensor *added = &file->tensors[file->count];
    *added = *stored_at(file, of);
    snprintf(added->key, sizeof added->key, "%s", key);
    file->count++;
}

START_TEST(tensors_that_do_not_fit_are_refused_by_name)
{
    remove_stored(file, "head.bias");
    ASSERT_REFUSED(edited(), D0_ERR_ARGUMENT, "edited", "lacks", "\"head.bias\"");
    remove_stored(file, "norm.running_var");
    ASSERT_REFUSED(edited(), D0_ERR_ARGUMENT, "lacks", "norm.running_var");
    remove_stored(file, "tied.weight");
    remove_stored(file, "head.weight");
    ASSERT_REFUSED(edited(), D0_ERR_ARGUMENT, "lacks", "tied.weight");
    add_copy("conv.bias", "fc.bias");
    ASSERT_REFUSED(edited(), D0_ERR_ARGUMENT, "conv.bias", "model lacks");
    stored_at(file, "fc.weight")->shape = D0_SHAPE(18, 3);
    ASSERT_REFUSED(edited(), D0_ERR_SHAPE, "fc.weight", "(18, 3)", "(3, 18)");
    stored_at(file, "fc.bias")->dtype = "I32";
    ASSERT_REFUSED(edited(), D0_ERR_FORMAT, "fc.bias", "int32");
    stored_at(file, "head.weight")->floats[8] += 1;
    ASSERT_REFUSED(edited(), D0_ERR_ARGUMENT, "tied.weight", "head.weight", "differ");
    stored_at(file, "norm.running_mean")->floats[2] = INFINITY;
    ASSERT_REFUSED(edited(), D0_ERR_VALUE, "norm.running_mean", "element 2 is infinite");
    *stored_at(file, "fc.bias") =
        (stored_tensor){"fc.bias", "F64", D0_SHAPE(3), 24, .doubles = {0, 1e39, 0}};
    ASSERT_REFUSED(edited(), D0_ERR_VALUE, "fc.bias", "float32");
    stored_at(file, "norm.num_batches_tracked")->integers[0] = -1;
    ASSERT_REFUSED(edited(), D0_ERR_FORMAT, "norm.num_batches_tracked", "-1");
    *stored_at(file, "norm.num_batches_tracked") =
        (stored_tensor){"norm.num_batches_tracked", "F32", D0_SCALAR, 4, .floats = {0.5F}};
    ASSERT_REFUSED(edited(), D0_ERR_FORMAT, "norm.num_batches_tracked", "0.5");

    /* The last that is read. */
    const char *last = "optimizer.state.head.bias.exp_avg_sq";
    stored_at(file, last)->floats[2] = NAN;
    ASSERT_REFUSED(edited(), D0_ERR_VALUE, last, "NaN");
    stored_at(file, last)->floats[2] = -1;
    ASSERT_REFUSED(edited(), D0_ERR_FORMAT, last, "-1");
    remove_stored(file, last);
    ASSERT_REFUSED(edited(), D0_ERR_ARGUMENT, "lacks", last);
    add_copy("optimizer.state.head.bias.max_exp_avg_sq", last);
    ASSERT_REFUSED(edited(), D0_ERR_ARGUMENT, "max_exp_avg_sq", "optimiser lacks");
}
END_TEST

START_TEST(damaged_and_newer_files_are_refused)
{
    static const struct {
        const char *key;
        int64_t value;
    } damages[] = {{"optimizer.version", 0},
                   {"optimizer.method", 9},
                   {"optimizer.step", -1},
                   {"optimizer.model.training_passes", INT64_MAX},
                   {"optimizer.learning_rate", -1 /* NaN */},
                   {"optimizer.data.epoch", -1},
                   {"optimizer.data.row", IMAGES + 1}};
    for (int i = 0; i < COUNT_OF(damages); i++) {
        stored_at(file, damages[i].key)->integers[0] = damages[i].value;
        ASSERT_REFUSED(edited(), D0_ERR_FORMAT, damages[i].key);
    }
    stored_at(file, "optimizer.step")->dtype = "F64";
    ASSERT_REFUSED(edited(), D0_ERR_FORMAT, "optimizer.step", "int64");
    remove_stored(file, "optimizer.version");
    ASSERT_REFUSED(edited(), D0_ERR_ARGUMENT, "lacks", "optimizer.version");

    stored_at(file, "optimizer.version")->integers[0] = 2;
    remove_stored(file, "fc.bias");
    const char *path = edited();
    ASSERT_FAILS(d0_checkpoint_load(path, subject->model, NULL, NULL), D0_ERR_FORMAT, "version 2");
    ASSERT_REFUSED(path, D0_ERR_FORMAT, "version 2", "newer");

    struct stat facts;
    ck_assert_int_eq(stat(edited(), &facts), 0);
    ck_assert_int_eq(truncate(path, facts.st_size - 1), 0);
    ASSERT_REFUSED(path, D0_ERR_FORMAT, path);
    ASSERT_REFUSED(scratch_path("absent"), D0_ERR_IO, "absent");
}
END_TEST

static const char *saved_with(recipe how)
{
    trainee *other = new_trainee(runtime, how);
    ASSERT_OK(save_trainee(other, scratch_path("other")));
    free_trainee(other);
    return scratch_path("other");
}

START_TEST(checkpoints_of_other_runs_are_refused)
{
    const char *path = scratch_path("other");
    ASSERT_REFUSED(saved_with(recipe_for(D0_ADAMW)), D0_ERR_ARGUMENT, "method AdamW", "is Adam");
    recipe how = recipe_for(D0_ADAM);
    how.rows = 21;
    ASSERT_REFUSED(saved_with(how), D0_ERR_ARGUMENT, "21 rows", "22");
    how.rows = IMAGES;
    how.data.grain = 2;
    ASSERT_REFUSED(saved_with(how), D0_ERR_ARGUMENT, "reproducible mode", "grain of 2");

    how.data.grain = 3;
    trainee *other = new_trainee(runtime, how);
    ASSERT_FAILS(load_trainee(other, path), D0_ERR_ARGUMENT, "grain of 2", "is 3");
    ASSERT_FAILS(load_trainee(other, scratch_path("good")), D0_ERR_ARGUMENT, "outside", "3");
    ASSERT_OK(d0_checkpoint_load(path, other->model, NULL, NULL));
    ASSERT_FAILS(d0_checkpoint_load(path, subject->model, other->optimizer, NULL), D0_ERR_ARGUMENT,
                 "another model");
    ASSERT_FAILS(d0_checkpoint_save(path, subject->model, other->optimizer, NULL), D0_ERR_ARGUMENT,
                 "another model");
    free_trainee(other);

    ASSERT_OK(d0_checkpoint_save(path, subject->model, NULL, NULL));
    ASSERT_REFUSED(path, D0_ERR_ARGUMENT, "no optimiser");
    ASSERT_OK(d0_checkpoint_save(path, subject->model, subject->optimizer, NULL));
    ASSERT_REFUSED(path, D0_ERR_ARGUMENT, "no position");

    /* A refused load leaves a fault to be told. */
    int64_t steps;
    train_on_a_bad_label(subject);
    ASSERT_FAILS(load_trainee(subject, path), D0_ERR_ARGUMENT, "no position");
    ASSERT_FAILS(d0_optimizer_steps(&steps, subject->optimizer), D0_ERR_VALUE, "label");
}
END_TEST

START_TEST(a_failed_save_leaves_the_last_good_file)
{
    const char *path = scratch_path("good");
    const char *copy = edited();
    train_on_a_bad_label(subject);
    ASSERT_FAILS(save_trainee(subject, path), D0_ERR_VALUE, path, "label");
    assert_same_files(path, copy);

    /* Its square overflows, and the parameters stay finite. */
    const float huge[TRAINEE_CLASSES] = {0, 1e30F, 0};
    ASSERT_OK(d0_model_write_gradient(subject->model, "head.bias", huge, sizeof huge));
    ASSERT_OK(d0_optimizer_step(subject->optimizer));
    ASSERT_FAILS(save_trainee(subject, path), D0_ERR_VALUE, "head.bias.exp_avg_sq", "infinite");
    assert_same_files(path, copy);

    const float lost[TRAINEE_CLASSES] = {0, 0, NAN};
    ASSERT_OK(d0_model_write(subject->model, "fc.bias", lost, sizeof lost));
    ASSERT_FAILS(d0_checkpoint_save(path, subject->model, NULL, NULL), D0_ERR_VALUE, "fc.bias",
                 "element 2 is NaN");
    assert_same_files(path, copy);

    ASSERT_OK(load_trainee(subject, path));
    ASSERT_FAILS(save_trainee(subject, scratch_path("absent/run")), D0_ERR_IO, "absent/run");
    train(subject, 1);
    assert_unchanged();
}
END_TEST

static d0_status fail_to_read(void *context, int64_t first_row, int64_t rows, void *data)
{
    (void)context, (void)first_row, (void)rows, (void)data;
    return D0_ERR_IO;
}

/* Such a step leaves the parameters and the optimiser's state invalid. */
START_TEST(a_load_recovers_from_a_step_whose_input_failed)
{
    const char *path = scratch_path("good");
    const char *copy = edited();
    d0_array *labels = split_array(runtime, D0_I64, D0_SHAPE(4), NULL);
    for (int is_told = 0; is_told < 2; is_told++) {
        d0_array *x;
        ASSERT_OK(d0_array_from_source(&x, runtime, D0_F32, D0_SHAPE(4, 2, 3, 4), D0_SPLIT,
                                       fail_to_read, NULL, NULL));
        ASSERT_OK(
            d0_optimizer_train_step(subject->optimizer, D0_BATCH({"x", x}, {"labels", labels})));
        if (is_told) {
            ASSERT_FAILS(save_trainee(subject, path), D0_ERR_IO, path);
            ASSERT_FAILS(save_trainee(subject, path), D0_ERR_IO, path);
            assert_same_files(path, copy);
        }
        ASSERT_OK(load_trainee(subject, path));
        train(subject, 1);
        assert_unchanged();
    }
}
END_TEST

START_TEST(no_backward_pass_spans_a_load)
{
    d0_batch batch;
    ASSERT_OK(d0_dataset_next(&batch, subject->dataset));
    ASSERT_OK(d0_model_forward(subject->model, batch, D0_TRAINING));
    ASSERT_OK(load_trainee(subject, scratch_path("good")));
    ASSERT_FAILS(d0_model_backward(subject->model, NULL), D0_ERR_STATE, "forward");
}
END_TEST

void add_checkpoint_refusal_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "checkpoint refusals", "cpu-only");
    tcase_add_checked_fixture(tests, begin, end);
    tcase_add_test(tests, tensors_that_do_not_fit_are_refused_by_name);
    tcase_add_test(tests, damaged_and_newer_files_are_refused);
    tcase_add_test(tests, checkpoints_of_other_runs_are_refused);
    tcase_add_test(tests, a_failed_save_leaves_the_last_good_file);
    tcase_add_test(tests, a_load_recovers_from_a_step_whose_input_failed);
    tcase_add_test(tests, no_backward_pass_spans_a_load);
}
