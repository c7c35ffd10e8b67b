/* Embeddings. */
#include "nets.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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

void add_embedding_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "embedding", NULL);
    tcase_add_loop_test(tests, an_embedding_takes_rows_and_adds_their_gradients, 0, MAX_DEVICES);
}
