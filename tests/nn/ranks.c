/* Training across ranks, against a single runtime. */
#include "trainee.h"
#include "world.h"

#include <stdlib.h>
#include <string.h>

/* A batch has three grains, so the last of these three ranks gets none. */
static const char *const two[] = {"0,0", "0", NULL};
static const char *const three[] = {"0=2", "0=2,0=2", "0=0.1", NULL};

typedef struct leg {
    const char *from, *to; /* the first may be NULL */
    int steps;
    bool streams;
} leg;

static void run_leg(d0_runtime *runtime, const leg *asked)
{
    recipe how = recipe_for(D0_ADAM);
    how.data.grain = 2;
    how.data.stream = asked->streams;
    trainee *self = new_trainee(runtime, how);
    if (asked->from)
        ASSERT_OK(load_trainee(self, asked->from));
    train(self, asked->steps);
    ASSERT_OK(save_trainee(self, asked->to));
    free_trainee(self);
}

static void run_leg_on_a_rank(member *self)
{
    run_leg(self->runtime, self->context);
}

START_TEST(a_checkpoint_passes_between_any_numbers_of_ranks)
{
    const char *run = scratch_path("run"), *unbroken = scratch_path("unbroken");
    run_ranks(two, run_leg_on_a_rank, &(leg){NULL, run, 3, false});
    run_ranks(three, run_leg_on_a_rank, &(leg){run, run, 3, true});
    d0_runtime *alone = open_repeated(1);
    run_leg(alone, &(leg){run, run, 1, false});
    run_leg(alone, &(leg){NULL, unbroken, 7, false});
    close_runtime(alone);
    assert_same_files(run, unbroken);
}
END_TEST

static void train_without_grains(member *self)
{
    trainee *own = new_trainee(self->runtime, recipe_for(D0_SGD));
    train(own, 5);
    float *found = read_parameters(own->model);
    ASSERT_CLOSE(found, self->context, d0_model_parameter_count(own->model), 1e-4);
    free(found);

    /* The bad row is on one rank, and every rank hears of it. */
    d0_metrics metrics = D0_INIT(d0_metrics);
    train_on_a_bad_label(own);
    ASSERT_FAILS(d0_model_metrics(&metrics, own->model, D0_TRAINING), D0_ERR_VALUE, "label");
    train(own, 1);
    free_trainee(own);
}

START_TEST(the_usual_mode_comes_close)
{
    d0_runtime *alone = open_repeated(1);
    trainee *single = new_trainee(alone, recipe_for(D0_SGD));
    train(single, 5);
    float *expected = read_parameters(single->model);
    free_trainee(single);
    close_runtime(alone);
    run_ranks(three, train_without_grains, expected);
    free(expected);
}
END_TEST

static void load_different_checkpoints(member *self)
{
    const char *const *paths = self->context;
    trainee *own = new_trainee(self->runtime, recipe_for(D0_SGD));
    for (int i = 0; i < 2; i++) {
        ASSERT_OK(save_trainee(own, paths[i]));
        train(own, 1);
    }
    ASSERT_FAILS(load_trainee(own, paths[self->rank]), D0_ERR_IO, "not the same file", "rank 1");
    ASSERT_FAILS(load_trainee(own, paths[2 * self->rank]), D0_ERR_IO, "on rank 1", "missing");
    ASSERT_FAILS(save_trainee(own, paths[3 * self->rank]), D0_ERR_IO, "on rank 1", "nowhere");
    ASSERT_OK(load_trainee(own, paths[0]));
    train(own, 1);
    free_trainee(own);
}

START_TEST(every_rank_must_see_the_same_checkpoint)
{
    const char *paths[] = {scratch_path("old"), scratch_path("new"), scratch_path("missing"),
                           scratch_path("nowhere/new")};
    run_ranks(two, load_different_checkpoints, paths);
}
END_TEST

/* ---- Embeddings ---- */

enum { WORDS = 5, FEATURES = 9, SENTENCES = 23, WORDS_EACH = 6 };

typedef struct lookup {
    bool is_ragged;
    int64_t grain;
    float *expected;
} lookup;

/* Each row of the table gets terms from every rank, so their order shows. */
static float *embedding_gradient(d0_runtime *runtime, const lookup *asked)
{
    int32_t words[SENTENCES * WORDS_EACH];
    int64_t lengths[SENTENCES] = {0};
    uint64_t seed = 1;
    for (int i = 0; i < COUNT_OF(words); i++) {
        words[i] = (int32_t)random_below(&seed, WORDS);
        lengths[random_below(&seed, SENTENCES / 2) * 2]++;
    }
    d0_array *feed = NULL;
    if (asked->is_ragged)
        ASSERT_OK(d0_ragged_from_lengths(&feed, runtime, D0_I32, D0_SHAPE(SENTENCES, D0_RAGGED),
                                         lengths, words, sizeof words));
    else
        feed = split_array(runtime, D0_I32, D0_SHAPE(SENTENCES, WORDS_EACH), words);

    d0_graph *graph = new_graph();
    d0_node *y;
    ASSERT_OK(d0_nn_input(&y, graph, "words", D0_I64,
                          D0_SHAPE(asked->is_ragged ? D0_RAGGED : WORDS_EACH)));
    ASSERT_OK(d0_nn_embedding(&y, y, "table", WORDS, FEATURES, NULL));
    d0_model *model = model_of(runtime, y, NULL, asked->grain);
    d0_backward_options options = D0_INIT(d0_backward_options);
    float *slopes = random_floats((int64_t)COUNT_OF(words) * FEATURES, 2);
    ASSERT_OK(d0_model_forward(model, D0_BATCH({"words", feed}), D0_TRAINING));
    ASSERT_OK(d0_model_output(&options.output_gradient, model));
    ASSERT_OK(
        d0_array_write(options.output_gradient, slopes, d0_array_bytes(options.output_gradient)));
    ASSERT_OK(d0_model_backward(model, &options));
    float *gradient = read_gradients(model);
    free(slopes);
    d0_model_free(&model);
    d0_graph_free(&graph);
    return gradient;
}

static void compare_embedding_gradients(member *self)
{
    const lookup *asked = self->context;
    float *found = embedding_gradient(self->runtime, asked);
    ck_assert_mem_eq(found, asked->expected, sizeof(float[WORDS][FEATURES]));
    free(found);
}

START_TEST(with_grains_an_embeddings_gradient_has_the_bits_of_one_process)
{
    lookup asked = {_i % 2, _i < 2 ? 1 : 4, NULL};
    d0_runtime *alone = open_repeated(1);
    asked.expected = embedding_gradient(alone, &asked);
    close_runtime(alone);
    run_ranks(two, compare_embedding_gradients, &asked);
    run_ranks(three, compare_embedding_gradients, &asked);
    free(asked.expected);
}
END_TEST

/* ---- Stacks ---- */

enum { STACKED = 6, STACK_WIDTH = 64 };

/* The first member has 10 rows, and each other 2. It has taken a step. */
static d0_ensemble *new_stack(d0_runtime *runtime, int count)
{
    d0_graph *graph = new_graph();
    d0_node *y = input_of(graph, "x", D0_SHAPE(STACK_WIDTH)), *loss;
    ASSERT_OK(d0_nn_linear(&y, y, "first", STACK_WIDTH, NULL));
    ASSERT_OK(d0_nn_linear(&y, y, "second", 1, NULL));
    ASSERT_OK(d0_nn_mse(&loss, y, input_of(graph, "target", D0_SHAPE(1))));
    d0_feed(*feeds)[2] = allocate(count, sizeof *feeds);
    d0_submodel *submodels = allocate(count, sizeof *submodels);
    for (int i = 0; i < count; i++) {
        const int64_t rows = i == 0 ? 10 : 2;
        feeds[i][0] = (d0_feed){"x", random_array(runtime, D0_SHAPE(rows, STACK_WIDTH), 1)};
        feeds[i][1] = (d0_feed){"target", random_array(runtime, D0_SHAPE(rows, 1), 2)};
        submodels[i] = (d0_submodel){sizeof *submodels, NULL, y, loss, d0_batch_of(feeds[i], 2)};
    }
    d0_ensemble *ensemble = NULL;
    d0_optimizer_options sgd = D0_INIT(d0_optimizer_options);
    ASSERT_OK(d0_optimizer_defaults(&sgd, D0_SGD));
    ASSERT_OK(d0_ensemble_create(&ensemble, runtime, submodels, count, &sgd, NULL));
    ASSERT_OK(d0_ensemble_step(ensemble));
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    free(submodels);
    free(feeds);
    d0_graph_free(&graph);
    return ensemble;
}

/* The first member has half of all rows. Returns the loss of the second step. */
static double train_a_stack(d0_runtime *runtime, member *rank)
{
    d0_ensemble *ensemble = new_stack(runtime, STACKED);
    const size_t sent = rank ? rank->sent_bytes : 0;
    ASSERT_OK(d0_ensemble_step(ensemble));
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    if (rank)
        ck_assert_uint_lt(rank->sent_bytes - sent, sizeof(float[STACK_WIDTH][STACK_WIDTH]));
    double total = 0;
    ASSERT_OK(d0_ensemble_loss(&total, ensemble, D0_ALL_SUBMODELS));
    d0_ensemble_free(&ensemble);
    return total;
}

static void train_a_stack_on_a_rank(member *self)
{
    ck_assert_double_eq(train_a_stack(self->runtime, self), *(const double *)self->context);
}

START_TEST(a_stacks_parameters_stay_with_its_members_rows)
{
    d0_runtime *alone = open_repeated(1);
    double expected = train_a_stack(alone, NULL);
    close_runtime(alone);
    run_ranks(three, train_a_stack_on_a_rank, &expected);
}
END_TEST

typedef struct stack_step {
    int members;
    int64_t kernels;
    double loss;
} stack_step;

static stack_step watch_a_step(d0_runtime *runtime, int members)
{
    stack_step seen = {.members = members};
    d0_device_stats stats = D0_INIT(d0_device_stats);
    d0_ensemble *ensemble = new_stack(runtime, members);
    ASSERT_OK(d0_runtime_reset_stats(runtime));
    ASSERT_OK(d0_ensemble_step(ensemble));
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    ASSERT_OK(d0_runtime_device_stats(&stats, runtime, 0));
    seen.kernels = stats.kernels;
    ASSERT_OK(d0_ensemble_loss(&seen.loss, ensemble, D0_ALL_SUBMODELS));
    d0_ensemble_free(&ensemble);
    return seen;
}

static void compare_a_step(member *self)
{
    const stack_step *alone = self->context;
    const stack_step seen = watch_a_step(self->runtime, alone->members);
    ck_assert_int_le(seen.kernels, alone->kernels);
    ck_assert_double_eq(seen.loss, alone->loss);
}

START_TEST(a_rank_without_members_leaves_the_others_layers_joined)
{
    d0_options options[2] = {D0_INIT(d0_options)};
    options[0].devices = "0=1";
    options[0].flags = D0_KEEP_STATS;
    options[1] = options[0];
    options[1].devices = "0=0.000001";
    d0_runtime *alone = NULL;
    d0_device_info device = D0_INIT(d0_device_info);
    ASSERT_OK(d0_runtime_open(&alone, &options[0]));
    ASSERT_OK(d0_runtime_describe(&device, alone, 0));
    stack_step expected = watch_a_step(alone, 2 * device.compute_units);
    close_runtime(alone);
    try_ranks(options, 2, compare_a_step, &expected);
}
END_TEST

/* ---- Streamed data ---- */

enum { DATA_ROWS = 22, BATCH_ROWS = 6 };

typedef struct numbers {
    int64_t rows_read, failing_row;
} numbers;

static d0_status read_numbers(void *context, int64_t first_row, int64_t rows, void *data)
{
    numbers *self = context;
    if (first_row <= self->failing_row && self->failing_row < first_row + rows)
        return D0_ERR_IO;
    for (int64_t i = 0; i < rows; i++)
        ((int64_t *)data)[i] = first_row + i;
    self->rows_read += rows;
    return D0_OK;
}

static d0_dataset *stream_numbers(d0_runtime *runtime, numbers *source, bool shuffles)
{
    d0_dataset *dataset = NULL;
    d0_dataset_options options = D0_INIT(d0_dataset_options);
    options.batch_rows = BATCH_ROWS;
    options.shuffle = shuffles;
    options.stream = true;
    ASSERT_OK(d0_dataset_create(&dataset, runtime, &options));
    ASSERT_OK(d0_dataset_add_source(dataset, "x", D0_I64, D0_SHAPE(DATA_ROWS), read_numbers, source,
                                    NULL));
    return dataset;
}

static void read_an_epoch(member *self)
{
    numbers source = {.failing_row = -1};
    d0_dataset *dataset = stream_numbers(self->runtime, &source, true);
    int64_t own_rows = 0, seen = 0;
    for (int64_t step = 0; step < d0_dataset_batches(dataset); step++) {
        d0_batch batch;
        int64_t first = 0, rows = 0;
        ASSERT_OK(d0_dataset_next(&batch, dataset));
        ASSERT_OK(d0_array_local_rows(&first, &rows, batch.feeds->array));
        own_rows += rows;
        int64_t *values = read_array(batch.feeds->array);
        for (int64_t i = 0; i < d0_array_shape(batch.feeds->array).dims[0]; i++)
            seen += (int64_t)1 << values[i];
        free(values);
    }
    d0_dataset_free(&dataset);
    ck_assert_int_eq(seen, (1 << DATA_ROWS) - 1);
    ck_assert_int_eq(source.rows_read, own_rows);
    ck_assert_int_lt(own_rows, DATA_ROWS);
}

START_TEST(a_rank_reads_its_own_rows_of_a_batch)
{
    run_ranks(three, read_an_epoch, NULL);
}
END_TEST

static void meet_a_bad_row(member *self)
{
    numbers source = {.failing_row = BATCH_ROWS - 1};
    d0_dataset *dataset = stream_numbers(self->runtime, &source, false);
    d0_batch batch;
    int64_t values[BATCH_ROWS];
    ASSERT_FAILS(d0_runtime_agree(self->runtime, d0_dataset_next(&batch, dataset)), D0_ERR_IO,
                 "on rank 1", "field 'x'");
    ASSERT_OK(d0_dataset_seek(dataset, 0, 0));
    (void)d0_dataset_next(&batch, dataset);
    ASSERT_FAILS(d0_runtime_wait(self->runtime, D0_FOREVER), D0_ERR_IO, "on rank 1", "field 'x'");

    ASSERT_OK(d0_dataset_seek(dataset, 0, BATCH_ROWS));
    ASSERT_OK(d0_dataset_next(&batch, dataset));
    ASSERT_VALUES(batch.feeds->array, int64_t, 6, 7, 8, 9, 10, 11);

    /* Without an agreement, the other rank goes on to an exchange. */
    ASSERT_OK(d0_dataset_seek(dataset, 0, 0));
    const d0_status status = d0_dataset_next(&batch, dataset);
    ASSERT_FAILS(status ? d0_runtime_agree(self->runtime, status)
                        : d0_array_read(batch.feeds->array, values, sizeof values),
                 D0_ERR_IO, "on rank 1", "field 'x'");
    d0_dataset_free(&dataset);
}

START_TEST(a_source_that_fails_on_one_rank_stops_all)
{
    run_ranks(two, meet_a_bad_row, NULL);
}
END_TEST

void add_rank_tests(Suite *suite)
{
    TCase *ranks = add_case(suite, "ranks", "cpu-only");
    tcase_add_checked_fixture(ranks, begin_scratch, end_scratch);
    tcase_add_test(ranks, a_checkpoint_passes_between_any_numbers_of_ranks);
    tcase_add_test(ranks, the_usual_mode_comes_close);
    tcase_add_test(ranks, every_rank_must_see_the_same_checkpoint);
    tcase_add_loop_test(ranks, with_grains_an_embeddings_gradient_has_the_bits_of_one_process, 0,
                        4);
    tcase_add_test(ranks, a_stacks_parameters_stay_with_its_members_rows);
    tcase_add_test(ranks, a_rank_without_members_leaves_the_others_layers_joined);
    tcase_add_test(ranks, a_rank_reads_its_own_rows_of_a_batch);
    tcase_add_test(ranks, a_source_that_fails_on_one_rank_stops_all);
}
