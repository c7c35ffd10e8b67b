/* Embeddings. */
#include "nets.h"

#include <math.h>
#include <stdlib.h>

static d0_node *embedded(d0_graph *graph, d0_shape shape, int64_t count, int64_t features)
{
    d0_node *x;
    ASSERT_OK(d0_nn_input(&x, graph, "words", D0_I64, shape));
    ASSERT_OK(d0_nn_embedding(&x, x, "table", count, features, NULL));
    return x;
}

/* Few indices are in use, so most come several times. Odd turns are ragged. */
START_TEST(an_embedding_takes_rows_and_adds_their_gradients)
{
    enum { COUNT = 101, FEATURES = 70, INDICES = 60 };
    const bool is_ragged = _i % 2;
    const int64_t lengths[] = {7, 0, 1, 22, 0};
    d0_runtime *runtime = open_repeated(1 + _i);
    d0_graph *graph = new_graph();
    d0_node *y =
        embedded(graph, is_ragged ? D0_SHAPE(D0_RAGGED, 2) : D0_SHAPE(3, 2), COUNT, FEATURES);
    d0_model *model = model_of(runtime, y, NULL, _i < 2 ? 0 : 4);
    int32_t words[INDICES] = {COUNT - 1, 0};
    uint64_t seed = 1;
    for (int i = 2; i < INDICES; i++)
        words[i] = 5 * (int32_t)random_below(&seed, 21);
    d0_array *feed = NULL;
    if (is_ragged)
        ASSERT_OK(d0_ragged_from_lengths(&feed, runtime, D0_I32, D0_SHAPE(5, D0_RAGGED, 2), lengths,
                                         words, sizeof words));
    else
        feed = split_array(runtime, D0_I32, D0_SHAPE(10, 3, 2), words);

    d0_backward_options options = D0_INIT(d0_backward_options);
    float *table = read_parameters(model), *slopes = random_floats((int64_t)INDICES * FEATURES, 2);
    float lines[INDICES * FEATURES], sums[COUNT * FEATURES] = {0};
    for (int i = 0; i < INDICES * FEATURES; i++) {
        lines[i] = table[words[i / FEATURES] * FEATURES + i % FEATURES];
        sums[words[i / FEATURES] * FEATURES + i % FEATURES] += slopes[i];
    }
    ASSERT_OK(d0_model_forward(model, D0_BATCH({"words", feed}), D0_TRAINING));
    ASSERT_OK(d0_model_output(&options.output_gradient, model));
    ASSERT_HOLDS(options.output_gradient, lines);
    ASSERT_OK(d0_array_write(options.output_gradient, slopes, sizeof lines));
    ASSERT_OK(d0_model_backward(model, &options));
    float *gradient = read_gradients(model);
    ASSERT_CLOSE(gradient, sums, COUNT_OF(sums), _i == 0 ? 0 : 1e-6);
    free(gradient);
    free(table);
    free(slopes);
    d0_array_free(&options.output_gradient);
    d0_array_free(&feed);
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_table_starts_normal)
{
    enum { VALUES = 200 * 100 };
    d0_runtime *runtime = open_repeated(1);
    d0_graph *graph = new_graph();
    d0_model *model = model_of(runtime, embedded(graph, D0_SCALAR, 200, 100), NULL, 0);
    float *table = read_parameters(model);
    double mean = 0, variance = 0, within_one = 0;
    for (int i = 0; i < VALUES; i++) {
        mean += (double)table[i] / VALUES;
        variance += (double)table[i] * table[i] / VALUES;
        within_one += (fabsf(table[i]) < 1) / (double)VALUES;
    }
    ck_assert_double_eq_tol(mean, 0, 0.03);
    ck_assert_double_eq_tol(variance, 1, 0.04);
    ck_assert_double_eq_tol(within_one, erf(sqrt(0.5)), 0.015);
    free(table);
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

/* ---- A model that tags each word with a word, by a tied table ---- */

enum { WORDS = 7, ITEMS = 4, ENTRIES = 6 };
static const int64_t LENGTHS[ITEMS] = {2, 0, 3, 1};
static const int64_t SOUND[ENTRIES] = {0, 6, 3, 3, 1, 6};

static d0_model *tagger(d0_runtime *runtime, int64_t grain)
{
    d0_graph *graph = new_graph();
    d0_node *x = embedded(graph, D0_SHAPE(D0_RAGGED), WORDS, 4), *tags, *loss;
    d0_layer_options tied = D0_INIT(d0_layer_options);
    tied.weight = "table.weight";
    ASSERT_OK(d0_nn_input(&tags, graph, "tags", D0_I64, D0_SHAPE(D0_RAGGED)));
    ASSERT_OK(d0_nn_linear(&x, x, "out", WORDS, &tied));
    ASSERT_OK(d0_nn_cross_entropy(&loss, x, tags));
    ASSERT_OK(d0_nn_pool(&loss, loss, NULL, D0_SUM));
    d0_model *model = model_of(runtime, x, loss, grain);
    d0_graph_free(&graph);
    return model;
}

static void step_on(d0_optimizer *optimizer, d0_runtime *runtime, d0_type type,
                    const int64_t *words, const int64_t *tags)
{
    d0_array *feeds[2];
    for (int i = 0; i < 2; i++)
        ASSERT_OK(d0_ragged_from_lengths(&feeds[i], runtime, i ? D0_I64 : type,
                                         D0_SHAPE(ITEMS, D0_RAGGED), LENGTHS, i ? tags : words,
                                         sizeof SOUND));
    ASSERT_OK(
        d0_optimizer_train_step(optimizer, D0_BATCH({"words", feeds[0]}, {"tags", feeds[1]})));
    d0_array_free(&feeds[0]);
    d0_array_free(&feeds[1]);
}

START_TEST(a_bad_index_or_tag_names_its_item_and_changes_nothing)
{
    static const struct {
        d0_type type;
        bool is_tag;
        int64_t values[ENTRIES];
        const char *message;
    } faults[] = {
        {D0_I64, false, {0, 1, 2, 9, 7, 8}, "item 2 of the batch has the index 9 in 'words'"},
        {D0_I64, false, {0, 7, 2, 3, 4, 5}, "item 0 of the batch has the index 7 in 'words'"},
        {D0_I64, false, {0, 1, 2, 3, 4, -1}, "item 3 of the batch has the index -1 in 'words'"},
        {D0_I64,
         false,
         {0, 1, INT64_C(1) << 32},
         "item 2 of the batch has the index 2147483647 or"},
        {D0_I64, false, {INT64_MIN}, "item 0 of the batch has the index -2147483648 or beyond"},
        {D0_U64, false, {0, -1}, "item 0 of the batch has the index 2147483647 or beyond"},
        {D0_I64, true, {0, 1, 2, 3, 7, 5}, "item 2 of the batch has the label 7 in 'tags'"},
    };
    d0_runtime *runtime = open_repeated(3);
    d0_model *model = tagger(runtime, 0);
    d0_optimizer *optimizer = optimizer_of(model, D0_SGD, 0.1);
    d0_metrics metrics = D0_INIT(d0_metrics);
    for (int i = 0; i < COUNT_OF(faults); i++) {
        step_on(optimizer, runtime, D0_I64, SOUND, SOUND);
        float *before = read_parameters(model);
        step_on(optimizer, runtime, faults[i].type, faults[i].is_tag ? SOUND : faults[i].values,
                faults[i].is_tag ? faults[i].values : SOUND);
        ASSERT_FAILS(d0_model_metrics(&metrics, model, D0_TRAINING), D0_ERR_VALUE,
                     faults[i].message, "0 to 6");
        float *after = read_parameters(model);
        ASSERT_CLOSE(after, before, d0_model_parameter_count(model), 0);
        free(before);
        free(after);
    }
    ASSERT_OK(d0_model_metrics(&metrics, model, D0_TRAINING));
    ck_assert_int_eq(metrics.rows, (int64_t)ITEMS * COUNT_OF(faults));
    ck_assert_double_nan(metrics.accuracy);
    d0_optimizer_free(&optimizer);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

START_TEST(inference_reports_a_bad_index_by_its_row)
{
    const int64_t indices[] = {0, 1, 2, WORDS, 1}, labels[] = {0, 1, 0, 1, 0};
    d0_runtime *runtime = open_repeated(2);
    d0_graph *graph = new_graph();
    d0_node *y = embedded(graph, D0_SCALAR, WORDS, 3), *loss;
    ASSERT_OK(d0_nn_cross_entropy(&loss, y, labels_of(graph)));
    d0_model *model = model_of(runtime, y, loss, 0);
    d0_array *words = split_array(runtime, D0_I64, D0_SHAPE(5), indices), *output;
    ASSERT_OK(d0_model_forward(model, D0_BATCH({"words", words}), D0_INFERENCE));
    ASSERT_FAILS(d0_model_output(&output, model), D0_ERR_VALUE, "item 3 ");

    d0_dataset *dataset;
    d0_dataset_options options = D0_INIT(d0_dataset_options);
    d0_metrics metrics = D0_INIT(d0_metrics);
    options.batch_rows = 2;
    ASSERT_OK(d0_dataset_create(&dataset, runtime, &options));
    ASSERT_OK(d0_dataset_add_host(dataset, "words", D0_I64, D0_SHAPE(5), indices, NULL));
    ASSERT_OK(d0_dataset_add_host(dataset, "labels", D0_I64, D0_SHAPE(5), labels, NULL));
    ASSERT_FAILS(d0_model_predict(&output, model, dataset), D0_ERR_VALUE, "as one batch: item 3 ");
    ck_assert_ptr_null(output);
    ASSERT_FAILS(d0_model_evaluate(&metrics, model, dataset), D0_ERR_VALUE,
                 "as one batch: item 3 ");
    d0_dataset_free(&dataset);
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_tied_table_trains_to_the_same_bits_on_any_devices)
{
    float *tables[MAX_DEVICES];
    for (int i = 0; i < MAX_DEVICES; i++) {
        d0_runtime *runtime = open_repeated(1 + i);
        d0_model *model = tagger(runtime, 2);
        d0_optimizer *optimizer = optimizer_of(model, D0_SGD, 0.1);
        for (int step = 0; step < 3; step++)
            step_on(optimizer, runtime, D0_I64, SOUND, (int64_t[]){1, 2, 3, 4, 5, 6});
        tables[i] = read_parameters(model);
        ASSERT_CLOSE(tables[i], tables[0], d0_model_parameter_count(model), 0);
        d0_optimizer_free(&optimizer);
        d0_model_free(&model);
        close_runtime(runtime);
    }
    for (int i = 0; i < MAX_DEVICES; i++)
        free(tables[i]);
}
END_TEST

void add_embedding_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "embedding", NULL);
    tcase_add_loop_test(tests, an_embedding_takes_rows_and_adds_their_gradients, 0, MAX_DEVICES);
    tcase_add_test(tests, a_table_starts_normal);
    tcase_add_test(tests, a_bad_index_or_tag_names_its_item_and_changes_nothing);
    tcase_add_test(tests, inference_reports_a_bad_index_by_its_row);
    tcase_add_test(tests, a_tied_table_trains_to_the_same_bits_on_any_devices);
}
