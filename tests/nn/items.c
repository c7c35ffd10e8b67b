/* Pooling, padding, masks, repeating and concatenation. */
#include "nets.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ITEMS = 5, ENTRIES = 10, WIDTH = 6 };
static const int64_t LENGTHS[ITEMS] = {3, 0, 1, 6, 0};
static const d0_op POOLINGS[] = {D0_SUM, D0_MEAN, D0_MAX};

static d0_node *pooled(d0_node *x, d0_node *mask, d0_op op)
{
    ASSERT_OK(d0_nn_pool(&x, x, mask, op));
    return x;
}

static float *pooled_on_host(const float *x, int64_t features, d0_op op)
{
    float *y = allocate(ITEMS * features, sizeof *y);
    for (int item = 0; item < ITEMS; x += LENGTHS[item++] * features)
        for (int64_t i = 0; i < LENGTHS[item] * features; i++) {
            float *to = &y[item * features + i % features];
            if (op == D0_MAX)
                *to = i < features ? x[i] : fmaxf(*to, x[i]);
            else
                *to += op == D0_MEAN ? x[i] / (float)LENGTHS[item] : x[i];
        }
    return y;
}

/* Narrow entries and wide ones take different ways through the kernel. */
START_TEST(pooling_is_as_defined_ragged_or_padded)
{
    const d0_op op = POOLINGS[_i % 3];
    const int64_t features = _i < 3 ? 3 : 11;
    d0_runtime *runtime = open_repeated(1 + _i % 4);
    d0_graph *graph = new_graph();
    d0_node *x = input_of(graph, "x", D0_SHAPE(D0_RAGGED, features)), *padded, *mask;
    ASSERT_OK(d0_nn_pad(&padded, &mask, x, WIDTH));
    d0_array *feed = random_ragged(runtime, D0_SHAPE(ITEMS, D0_RAGGED, features), LENGTHS, 1);
    float *values = read_array(feed), *expected = pooled_on_host(values, features, op);
    for (int way = 0; way < 2; way++) {
        d0_model *model =
            model_of(runtime, way ? pooled(padded, mask, op) : pooled(x, NULL, op), NULL, 0);
        ASSERT_OK(d0_model_forward(model, D0_BATCH({"x", feed}), D0_INFERENCE));
        float *output = read_output(model);
        ASSERT_CLOSE(output, expected, ITEMS * features, 1e-6);
        assert_gradients_match_differences(model, D0_BATCH({"x", feed}));
        free(output);
        d0_model_free(&model);
    }
    free(values);
    free(expected);
    d0_array_free(&feed);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

void add_item_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "items", NULL);
    tcase_add_loop_test(tests, pooling_is_as_defined_ragged_or_padded, 0, 6);
}
