/* The checkpoints of ensembles. */
#include "trainee.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SUBMODELS = 3, INPUTS = 3, HIDDEN = 4 };

typedef struct plan {
    d0_method method;
    uint64_t seed;
    double dropout; /* above 0, the last sub-model has that and batch norm */
    bool shares;    /* the layer "trunk" */
    bool never_stacks;
    const char *last_name;
} plan;

static const plan usual = {
    .method = D0_ADAM, .seed = UINT64_MAX - 1, .dropout = 0.25, .shares = true, .last_name = "odd"};

/* trunk (4, 3), perhaps norm, and head (1, 4). An input of its own name keeps it from a stack.
 * Fixtures are of these and their data, so they must stay as they are. */
static d0_submodel make_submodel(d0_graph *graph, const char *input, double dropout)
{
    d0_submodel made = D0_INIT(d0_submodel);
    d0_node *y = input_of(graph, input, D0_SHAPE(INPUTS));
    d0_node *target = input_of(graph, "target", D0_SHAPE(1));
    ASSERT_OK(d0_nn_linear(&y, y, "trunk", HIDDEN, NULL));
    ASSERT_OK(d0_nn_tanh(&y, y));
    if (dropout > 0) {
        ASSERT_OK(d0_nn_batch_norm(&y, y, "norm", NULL));
        ASSERT_OK(d0_nn_dropout(&y, y, dropout));
    }
    ASSERT_OK(d0_nn_linear(&made.output, y, "head", 1, NULL));
    ASSERT_OK(d0_nn_mse(&made.loss, made.output, target));
    return made;
}

static d0_status create(d0_ensemble **ensemble, d0_runtime *runtime, plan how)
{
    static const char *const inputs[SUBMODELS] = {"a", "b", "c"};
    d0_graph *graphs[SUBMODELS];
    d0_feed feeds[SUBMODELS][2];
    d0_submodel submodels[SUBMODELS];
    for (int i = 0; i < SUBMODELS; i++) {
        const char *input = how.never_stacks ? inputs[i] : "x";
        const int64_t rows = 3 + 2 * i;
        graphs[i] = new_graph();
        feeds[i][0] = (d0_feed){input, random_array(runtime, D0_SHAPE(rows, INPUTS), i + 1)};
        feeds[i][1] = (d0_feed){"target", random_array(runtime, D0_SHAPE(rows, 1), i + 9)};
        submodels[i] = make_submodel(graphs[i], input, i == SUBMODELS - 1 ? how.dropout : 0);
        submodels[i].data = d0_batch_of(feeds[i], 2);
    }
    submodels[SUBMODELS - 1].name = how.last_name;

    const d0_optimizer_options optimizer = recipe_for(how.method).optimizer;
    d0_ensemble_options options = D0_INIT(d0_ensemble_options);
    options.seed = how.seed;
    options.shared = (const char *const[]){"trunk"};
    options.shared_count = how.shares;
    const d0_status status =
        d0_ensemble_create(ensemble, runtime, submodels, SUBMODELS, &optimizer, &options);
    for (int i = 0; i < SUBMODELS; i++) {
        d0_graph_free(&graphs[i]);
        d0_array_free(&feeds[i][0].array);
        d0_array_free(&feeds[i][1].array);
    }
    return status;
}

static d0_ensemble *new_ensemble(d0_runtime *runtime, plan how)
{
    d0_ensemble *ensemble;
    ASSERT_OK(create(&ensemble, runtime, how));
    return ensemble;
}

static void step_and_save(d0_ensemble *ensemble, int steps, const char *name)
{
    for (int i = 0; i < steps; i++)
        ASSERT_OK(d0_ensemble_step(ensemble));
    ASSERT_OK(d0_ensemble_save(scratch_path(name), ensemble));
}

static void assert_saves_as(d0_ensemble *ensemble, const char *name)
{
    step_and_save(ensemble, 0, "now");
    assert_same_files(scratch_path("now"), scratch_path(name));
}

static int64_t stack_of(d0_ensemble *ensemble, int64_t submodel)
{
    d0_submodel_info info = D0_INIT(d0_submodel_info);
    ASSERT_OK(d0_ensemble_describe(&info, ensemble, submodel));
    return info.stack;
}

/* ---- Resuming ---- */

START_TEST(a_resumed_run_has_the_bits_of_an_unbroken_one)
{
    d0_runtime *runtime = open_repeated(_i ? 3 : 1);
    plan how = usual;
    how.method = _i ? D0_ADAM : D0_SGD;
    d0_ensemble *unbroken = new_ensemble(runtime, how);
    ASSERT_OK(d0_ensemble_set_learning_rate(unbroken, 0.05));
    step_and_save(unbroken, 2, "middle");
    step_and_save(unbroken, 3, "end");

    how.seed = 7;
    d0_ensemble *resumed = new_ensemble(runtime, how);
    step_and_save(resumed, 1, "now");
    ASSERT_OK(d0_ensemble_load(scratch_path("middle"), resumed));
    ck_assert_int_eq(d0_ensemble_steps(resumed), 2);
    ASSERT_FAILS(d0_ensemble_update(resumed), D0_ERR_STATE, "backward");
    step_and_save(resumed, 3, "now");
    assert_same_files(scratch_path("now"), scratch_path("end"));

    d0_ensemble_free(&unbroken);
    d0_ensemble_free(&resumed);
    close_runtime(runtime);
}
END_TEST

START_TEST(the_file_depends_on_neither_devices_nor_stacks)
{
    d0_runtime *one = open_repeated(1), *three = open_repeated(3);
    plan how = {.method = D0_ADAM, .shares = _i};
    d0_ensemble *stacked = new_ensemble(three, how);
    how.never_stacks = true;
    d0_ensemble *apart = new_ensemble(one, how);
    ck_assert(stack_of(stacked, 1) >= 0 && stack_of(apart, 1) < 0);

    step_and_save(stacked, 2, "middle");
    step_and_save(stacked, 2, "end");
    ASSERT_OK(d0_ensemble_load(scratch_path("middle"), apart));
    assert_saves_as(apart, "middle");
    step_and_save(apart, 2, "other end");
    assert_close_files(scratch_path("other end"), scratch_path("end"));
    ASSERT_OK(d0_ensemble_load(scratch_path("other end"), stacked));
    assert_saves_as(stacked, "other end");

    d0_ensemble_free(&stacked);
    d0_ensemble_free(&apart);
    close_runtime(one);
    close_runtime(three);
}
END_TEST

/* Each is of two steps, with another seed. */
START_TEST(what_an_earlier_release_saved_resumes)
{
    static const char *const names[] = {"0.1/ensemble-shared-adam", "0.1/ensemble-sgd",
                                        "0.1/ensemble-weights"};
    d0_runtime *runtime = open_repeated(1);
    plan how = _i == 1 ? (plan){.method = D0_SGD} : usual;
    how.seed = 7;
    d0_ensemble *ensemble = new_ensemble(runtime, how);
    const char *path = fixture_path(names[_i], "");
    ASSERT_OK(_i == 2 ? d0_ensemble_load_weights(path, ensemble)
                      : d0_ensemble_load(path, ensemble));
    step_and_save(ensemble, 3, "later");
    assert_close_files(scratch_path("later"), fixture_path(names[_i], "-later"));
    d0_ensemble_free(&ensemble);
    close_runtime(runtime);
}
END_TEST

/* ---- One ensemble, which has made a step since it saved "good" ---- */

static d0_runtime *runtime;
static d0_ensemble *subject;
static stored_file *file; /* "good", for the test to edit */

static void begin(void)
{
    begin_scratch();
    runtime = open_repeated(2);
    subject = new_ensemble(runtime, usual);
    step_and_save(subject, 1, "good");
    step_and_save(subject, 1, "before");
    file = read_stored(scratch_path("good"));
}

static void end(void)
{
    free(file);
    d0_ensemble_free(&subject);
    close_runtime(runtime);
    end_scratch();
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
        ASSERT_FAILS(d0_ensemble_load(path, subject), __VA_ARGS__);                                \
        assert_saves_as(subject, "before");                                                        \
    } while (0)

START_TEST(weights_alone_leave_the_optimiser)
{
    ASSERT_OK(d0_ensemble_save_weights(scratch_path("weights"), subject));
    stored_file *weights = read_stored(scratch_path("weights"));
    ck_assert_int_eq(weights->count, 2 + SUBMODELS * 2 + 5);
    float head[HIDDEN];
    ASSERT_OK(d0_ensemble_read(subject, 1, "head.weight", head, sizeof head));
    ck_assert_mem_eq(stored_at(weights, "1.head.weight")->floats, head, sizeof head);
    ck_assert_int_eq(stored_at(weights, "odd.norm.num_batches_tracked")->integers[0], 2);
    ASSERT_REFUSED(scratch_path("weights"), D0_ERR_ARGUMENT, "holds no optimiser");

    ASSERT_OK(d0_ensemble_load_weights(scratch_path("good"), subject));
    stored_file *expected = read_stored(scratch_path("before"));
    for (int i = 0; i < weights->count; i++)
        *stored_at(expected, weights->tensors[i].key) = *stored_at(file, weights->tensors[i].key);
    write_stored(expected, scratch_path("expected"));
    assert_saves_as(subject, "expected");
    free(expected);
    free(weights);
}
END_TEST

START_TEST(a_rate_that_was_set_stays)
{
    ASSERT_OK(d0_ensemble_set_learning_rate(subject, 0.5));
    ASSERT_OK(d0_ensemble_load(scratch_path("good"), subject));
    stored_at(file, "optimizer.learning_rate")->doubles[0] = 0.5;
    (void)edited();
    assert_saves_as(subject, "edited");
}
END_TEST

START_TEST(tensors_that_do_not_fit_are_refused_by_name)
{
    const char *last = "optimizer.state.trunk.bias.exp_avg_sq";
    remove_stored(file, "1.head.bias");
    ASSERT_REFUSED(edited(), D0_ERR_ARGUMENT, "cannot load", "edited", "lacks", "\"1.head.bias\"");
    remove_stored(file, "trunk.weight");
    ASSERT_REFUSED(edited(), D0_ERR_ARGUMENT, "lacks", "\"trunk.weight\"");
    file->tensors[file->count] = *stored_at(file, "trunk.bias");
    strcpy(file->tensors[file->count++].key, "0.trunk.bias");
    ASSERT_REFUSED(edited(), D0_ERR_ARGUMENT, "0.trunk.bias", "the ensemble lacks");
    stored_at(file, "odd.head.weight")->shape = D0_SHAPE(HIDDEN, 1);
    ASSERT_REFUSED(edited(), D0_ERR_SHAPE, "odd.head.weight", "(4, 1)", "(1, 4)");
    stored_at(file, "0.head.bias")->dtype = "I32";
    ASSERT_REFUSED(edited(), D0_ERR_FORMAT, "0.head.bias", "int32");
    stored_at(file, "odd.norm.running_var")->floats[1] = INFINITY;
    ASSERT_REFUSED(edited(), D0_ERR_VALUE, "odd.norm.running_var", "element 1");
    stored_at(file, "odd.norm.num_batches_tracked")->integers[0] = -1;
    ASSERT_REFUSED(edited(), D0_ERR_FORMAT, "odd.norm.num_batches_tracked");
    stored_at(file, last)->floats[3] = NAN;
    ASSERT_REFUSED(edited(), D0_ERR_VALUE, last, "NaN");
    stored_at(file, last)->floats[3] = -1;
    ASSERT_REFUSED(edited(), D0_ERR_FORMAT, last);
    remove_stored(file, "optimizer.state.1.head.weight.exp_avg");
    ASSERT_REFUSED(edited(), D0_ERR_ARGUMENT, "optimizer.state.1.head.weight.exp_avg");
}
END_TEST

START_TEST(other_runs_and_damaged_files_are_refused)
{
    stored_at(file, "optimizer.method")->integers[0] = D0_ADAMW;
    ASSERT_REFUSED(edited(), D0_ERR_ARGUMENT, "method", "AdamW");
    stored_at(file, "optimizer.model.grain")->integers[0] = 8;
    ASSERT_REFUSED(edited(), D0_ERR_ARGUMENT, "grain of 8", "the ensemble has none");
    stored_at(file, "optimizer.version")->integers[0] = 2;
    ASSERT_REFUSED(edited(), D0_ERR_FORMAT, "version 2");
    stored_at(file, "optimizer.step")->integers[0] = -1;
    ASSERT_REFUSED(edited(), D0_ERR_FORMAT, "optimizer.step");
    ck_assert_int_eq(truncate(edited(), 100), 0);
    ASSERT_REFUSED(scratch_path("edited"), D0_ERR_FORMAT, "edited");
    ASSERT_REFUSED(scratch_path("absent"), D0_ERR_IO, "absent");
    ASSERT_REFUSED(NULL, D0_ERR_ARGUMENT, "path");
    ASSERT_FAILS(d0_ensemble_save(scratch_path("good"), NULL), D0_ERR_ARGUMENT, "ensemble");
}
END_TEST

START_TEST(a_value_that_is_not_finite_never_replaces_a_good_file)
{
    static const char *const keys[] = {"0.head.bias", "1.head.bias", "odd.head.bias"};
    for (int i = 0; i < SUBMODELS; i++) {
        ASSERT_OK(d0_ensemble_write(subject, i, "head.bias", &(float){NAN}, sizeof(float)));
        ASSERT_FAILS(d0_ensemble_save(scratch_path("good"), subject), D0_ERR_VALUE, keys[i], "NaN");
        assert_same_files(scratch_path("good"), edited());
        ASSERT_FAILS(d0_ensemble_step(subject), D0_ERR_VALUE, "sub-model");
        ASSERT_OK(d0_ensemble_load(scratch_path("good"), subject));
        step_and_save(subject, 1, "now");
        assert_same_files(scratch_path("now"), scratch_path("before"));
    }
}
END_TEST

/* Of so many updates, some are nearly sure to be cancelled, which spoils the parameters. */
START_TEST(a_load_recovers_from_cancelled_work)
{
    for (int i = 0; i < 100; i++)
        ASSERT_OK(d0_ensemble_update(subject));
    ASSERT_OK(d0_runtime_cancel(runtime));
    (void)d0_runtime_wait(runtime, D0_FOREVER);
    ASSERT_OK(d0_ensemble_load(scratch_path("good"), subject));
    step_and_save(subject, 1, "now");
    assert_same_files(scratch_path("now"), scratch_path("before"));
}
END_TEST

START_TEST(a_name_of_the_checkpoints_own_is_refused)
{
    d0_ensemble *ensemble;
    plan how = usual;
    how.last_name = "optimizer";
    ASSERT_FAILS(create(&ensemble, runtime, how), D0_ERR_ARGUMENT, "sub-model 2", "optimizer");
    how.last_name = "optimizer.state";
    ASSERT_FAILS(create(&ensemble, runtime, how), D0_ERR_ARGUMENT, "sub-model 2", "optimizer");
}
END_TEST

void add_ensemble_checkpoint_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "ensemble checkpoints", NULL);
    tcase_add_checked_fixture(tests, begin_scratch, end_scratch);
    tcase_add_loop_test(tests, a_resumed_run_has_the_bits_of_an_unbroken_one, 0, 2);
    tcase_add_loop_test(tests, the_file_depends_on_neither_devices_nor_stacks, 0, 2);

    tests = add_case(suite, "ensemble fixtures", "cpu-only");
    tcase_add_checked_fixture(tests, begin_scratch, end_scratch);
    tcase_add_loop_test(tests, what_an_earlier_release_saved_resumes, 0, 3);

    tests = add_case(suite, "ensemble checkpoint rules", "cpu-only");
    tcase_add_checked_fixture(tests, begin, end);
    tcase_add_test(tests, weights_alone_leave_the_optimiser);
    tcase_add_test(tests, a_rate_that_was_set_stays);
    tcase_add_test(tests, tensors_that_do_not_fit_are_refused_by_name);
    tcase_add_test(tests, other_runs_and_damaged_files_are_refused);
    tcase_add_test(tests, a_value_that_is_not_finite_never_replaces_a_good_file);
    tcase_add_test(tests, a_load_recovers_from_cancelled_work);
    tcase_add_test(tests, a_name_of_the_checkpoints_own_is_refused);
}
