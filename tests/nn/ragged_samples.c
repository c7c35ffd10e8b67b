/* Per-sample gradients of models with ragged inputs. A small memory limit makes many parts. */
#include "nets.h"
#include "world.h"

#include <math.h>
#include <stdlib.h>

enum { TIGHT = 1 << 20, AMPLE = 256 << 20 };
enum { TOKENS = 7, FEATURES = 24, WEIGHTS = FEATURES * FEATURES, COLUMNS = WEIGHTS + FEATURES };

typedef struct items {
    int64_t count, offsets[64];
    float *entries, *targets;
    int64_t *tokens;
} items;

static items make_items(int64_t count, const int64_t *lengths)
{
    items made = {.count = count};
    for (int64_t i = 0; i < count; i++)
        made.offsets[i + 1] = made.offsets[i] + lengths[i];
    made.entries = random_floats(made.offsets[count] * FEATURES + 1, 1);
    made.targets = random_floats(count * FEATURES, 2);
    made.tokens = allocate(made.offsets[count] + 1, sizeof *made.tokens);
    for (int64_t i = 0; i < made.offsets[count]; i++)
        made.tokens[i] = i * i % TOKENS;
    return made;
}

/* With a tight limit, parts of several items, items that are alone, and a part without entries. */
static items mixed_items(void)
{
    const int64_t lengths[] = {0, 3, 1, 0, 20, 17, 30, 9, 300, 0, 250, 2, 40, 11, 5, 0};
    return make_items(COUNT_OF(lengths), lengths);
}

static void free_items(items *self)
{
    free(self->entries);
    free(self->targets);
    free(self->tokens);
}

static d0_batch batch_of(d0_feed feeds[3], d0_model *model, const items *from, int64_t first,
                         int64_t count)
{
    d0_runtime *runtime = d0_model_runtime(model);
    feeds[0].name = "x";
    ASSERT_OK(d0_ragged_from_offsets(&feeds[0].array, runtime, D0_F32,
                                     D0_SHAPE(count, D0_RAGGED, FEATURES), from->offsets + first,
                                     from->entries,
                                     (size_t)from->offsets[from->count] * sizeof(float[FEATURES])));
    feeds[1] = (d0_feed){"target", split_array(runtime, D0_F32, D0_SHAPE(count, FEATURES),
                                               from->targets + first * FEATURES)};
    feeds[2].name = "tokens";
    ASSERT_OK(d0_ragged_from_offsets(&feeds[2].array, runtime, D0_I64, D0_SHAPE(count, D0_RAGGED),
                                     from->offsets + first, from->tokens,
                                     (size_t)from->offsets[from->count] * sizeof(int64_t)));
    return d0_batch_of(feeds, 3);
}

typedef enum depth { SHALLOW, DEEP, WITH_TOKENS, WITH_DROPOUT } depth;

/* The sum of a linear layer over the entries. A deeper one also uses that layer on the items. */
static d0_model *make_model(d0_runtime *runtime, depth kind, int64_t grain)
{
    d0_layer_options again = D0_INIT(d0_layer_options);
    again.flags = D0_REUSE;
    d0_graph *graph = new_graph();
    d0_node *x = input_of(graph, "x", D0_SHAPE(D0_RAGGED, FEATURES)), *loss;
    if (kind == WITH_TOKENS) {
        d0_node *tokens;
        ASSERT_OK(d0_nn_input(&tokens, graph, "tokens", D0_I64, D0_SHAPE(D0_RAGGED)));
        ASSERT_OK(d0_nn_embedding(&tokens, tokens, "table", TOKENS, FEATURES, NULL));
        ASSERT_OK(d0_nn_add(&x, x, tokens));
        ASSERT_OK(d0_nn_layer_norm(&x, x, "norm", NULL));
    } else if (kind != SHALLOW) {
        ASSERT_OK(d0_nn_linear(&x, x, "first", FEATURES, NULL));
        ASSERT_OK(kind == DEEP ? d0_nn_tanh(&x, x) : d0_nn_dropout(&x, x, 0.5));
    }
    ASSERT_OK(d0_nn_linear(&x, x, "fc", FEATURES, NULL));
    ASSERT_OK(d0_nn_pool(&x, x, NULL, kind == SHALLOW ? D0_SUM : D0_MEAN));
    if (kind != SHALLOW)
        ASSERT_OK(d0_nn_linear(&x, x, "fc", FEATURES, &again));
    ASSERT_OK(d0_nn_mse(&loss, x, input_of(graph, "target", D0_SHAPE(FEATURES))));
    d0_model *model = model_of(runtime, x, loss, grain);
    d0_graph_free(&graph);
    return model;
}

/* It also checks the norms against them. */
static float *gradients_of(d0_model *model, const items *from, d0_mode mode)
{
    const int64_t columns = d0_model_parameter_count(model);
    d0_feed feeds[3];
    const d0_batch batch = batch_of(feeds, model, from, 0, from->count);
    d0_array *norms, *gradients = split_array(d0_model_runtime(model), D0_F32,
                                              D0_SHAPE(from->count, columns), NULL);
    ASSERT_OK(d0_array_fill(gradients, &(float){NAN}));
    ASSERT_OK(d0_model_sample_gradients(gradients, model, batch, mode));
    ASSERT_OK(d0_model_sample_norms(&norms, model, batch, mode));
    float *values = read_array(gradients), *lengths = read_array(norms);
    for (int64_t item = 0; item < from->count; item++) {
        double squares = 0;
        for (int64_t j = item * columns; j < (item + 1) * columns; j++)
            squares += (double)values[j] * values[j];
        ASSERT_CLOSE(&lengths[item], &(float){(float)sqrt(squares)}, 1, 1e-4);
    }
    free(lengths);
    return values;
}

/* Of the shallow model, for which an item is its number of entries and their sum. */
static void assert_closed_form(d0_model *model, const items *from)
{
    float *found = gradients_of(model, from, D0_EVALUATION), *weights = read_parameters(model);
    for (int64_t item = 0; item < from->count; item++) {
        const int64_t *offset = &from->offsets[item];
        const double length = (double)(offset[1] - offset[0]);
        double sums[FEATURES] = {0};
        float expected[COLUMNS];
        for (int64_t i = offset[0] * FEATURES; i < offset[1] * FEATURES; i++)
            sums[i % FEATURES] += from->entries[i];
        for (int j = 0; j < FEATURES; j++) {
            double error = length * weights[WEIGHTS + j] - from->targets[item * FEATURES + j];
            for (int k = 0; k < FEATURES; k++)
                error += weights[j * FEATURES + k] * sums[k];
            for (int k = 0; k < FEATURES; k++)
                expected[j * FEATURES + k] = (float)(2 * error / FEATURES * sums[k]);
            expected[WEIGHTS + j] = (float)(2 * error / FEATURES * length);
        }
        ASSERT_CLOSE(found + item * COLUMNS, expected, COLUMNS, 1e-4);
    }
    free(found);
    free(weights);
}

START_TEST(a_pooled_linear_layer_has_the_closed_form)
{
    d0_runtime *runtime = open_limited(1 + 2 * (_i % 2), _i < 2 ? AMPLE : TIGHT);
    d0_model *model = make_model(runtime, SHALLOW, 0);
    items sets[] = {mixed_items(), make_items(2, (int64_t[]){0, 0}),
                    make_items(2, (int64_t[]){1, 4})};
    for (int i = 0; i < COUNT_OF(sets); i++) {
        assert_closed_form(model, &sets[i]);
        free_items(&sets[i]);
    }
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

/* Sums for each of its entries would take 4.6 MB, and an item must fit the limit. */
static void check_long_item(d0_runtime *runtime)
{
    d0_model *model = make_model(runtime, SHALLOW, 0);
    items set = make_items(3, (int64_t[]){2, 2000, 1});
    assert_closed_form(model, &set);
    free_items(&set);
    d0_model_free(&model);
}

START_TEST(a_long_item_takes_no_sums_for_each_entry)
{
    d0_runtime *runtime = open_limited(1, 2 * TIGHT);
    check_long_item(runtime);
    close_runtime(runtime);
}
END_TEST

static void check_long_item_on_rank(member *self)
{
    ASSERT_OK(self->opened);
    check_long_item(self->runtime);
}

START_TEST(parts_fit_the_rank_with_the_least_memory)
{
    const d0_options options[] = {
        {.size = sizeof *options, .devices = "0", .memory_limit = AMPLE},
        {.size = sizeof *options, .devices = "0,0", .memory_limit = 2 * (uint64_t)TIGHT}};
    try_ranks(options, 2, check_long_item_on_rank, NULL);
}
END_TEST

START_TEST(each_item_has_the_gradient_of_that_item_alone)
{
    d0_runtime *runtime = open_limited(2, TIGHT);
    d0_model *model = make_model(runtime, (depth)_i, 0);
    const int64_t columns = d0_model_parameter_count(model);
    items set = mixed_items();
    float *found = gradients_of(model, &set, D0_EVALUATION);
    for (int64_t item = 0; item < set.count; item++) {
        d0_feed feeds[3];
        ASSERT_OK(d0_model_forward(model, batch_of(feeds, model, &set, item, 1), D0_EVALUATION));
        ASSERT_OK(d0_model_backward(model, NULL));
        float *expected = read_gradients(model);
        ASSERT_CLOSE(found + item * columns, expected, columns, 1e-5);
        free(expected);
    }
    free(found);
    free_items(&set);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

START_TEST(dropout_on_entries_has_the_masks_of_the_next_pass)
{
    d0_runtime *runtime = open_limited(2, TIGHT);
    d0_model *model = make_model(runtime, WITH_DROPOUT, 0);
    const int64_t columns = d0_model_parameter_count(model);
    items set = mixed_items();
    float *each = gradients_of(model, &set, D0_TRAINING), *mean = allocate(columns, sizeof *mean);
    for (int64_t i = 0; i < set.count * columns; i++)
        mean[i % columns] += each[i] / (float)set.count;
    d0_feed feeds[3];
    ASSERT_OK(d0_model_forward(model, batch_of(feeds, model, &set, 0, set.count), D0_TRAINING));
    ASSERT_OK(d0_model_backward(model, NULL));
    float *expected = read_gradients(model);
    ASSERT_CLOSE(mean, expected, columns, 1e-5);
    free(expected);
    free(mean);
    free(each);
    free_items(&set);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

START_TEST(with_a_grain_no_bit_depends_on_devices_or_memory)
{
    items set = mixed_items();
    float *found[2];
    for (int i = 0; i < 2; i++) {
        d0_runtime *runtime = open_limited(i ? 3 : 1, i ? TIGHT : AMPLE);
        d0_model *model = make_model(runtime, DEEP, 4);
        found[i] = gradients_of(model, &set, D0_EVALUATION);
        d0_model_free(&model);
        close_runtime(runtime);
    }
    ck_assert_mem_eq(found[0], found[1], (size_t)set.count * sizeof(float[2 * COLUMNS]));
    free(found[0]);
    free(found[1]);
    free_items(&set);
}
END_TEST

START_TEST(a_bad_index_is_told_with_its_item_in_the_whole_batch)
{
    d0_runtime *runtime = open_limited(2, TIGHT);
    d0_model *model = make_model(runtime, WITH_TOKENS, 0);
    items set = mixed_items();
    set.tokens[set.offsets[13] + 2] = TOKENS;
    d0_feed feeds[3];
    d0_array *norms;
    ASSERT_FAILS(d0_model_sample_norms(&norms, model, batch_of(feeds, model, &set, 0, set.count),
                                       D0_EVALUATION),
                 D0_ERR_VALUE, "'tokens'", "item 13 ");
    free_items(&set);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

void add_ragged_sample_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "ragged-samples", NULL);
    tcase_add_loop_test(tests, a_pooled_linear_layer_has_the_closed_form, 0, 4);

    tests = add_case(suite, "ragged-parts", "cpu-only");
    tcase_add_test(tests, a_long_item_takes_no_sums_for_each_entry);
    tcase_add_test(tests, parts_fit_the_rank_with_the_least_memory);
    tcase_add_loop_test(tests, each_item_has_the_gradient_of_that_item_alone, DEEP,
                        WITH_TOKENS + 1);
    tcase_add_test(tests, dropout_on_entries_has_the_masks_of_the_next_pass);
    tcase_add_test(tests, a_bad_index_is_told_with_its_item_in_the_whole_batch);
    tcase_add_test(tests, with_a_grain_no_bit_depends_on_devices_or_memory);
}
