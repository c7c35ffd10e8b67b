/* Pooling, padding, masks, repeating and concatenation. */
#include "nets.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { ITEMS = 5, WIDTH = 6 };
static const int64_t LENGTHS[ITEMS] = {3, 0, 1, 6, 0};
static const d0_op POOLINGS[] = {D0_SUM, D0_MEAN, D0_MAX};

static d0_node *pooled(d0_node *x, d0_node *mask, d0_op op)
{
    ASSERT_OK(d0_nn_pool(&x, x, mask, op));
    return x;
}

static void go_back_from(d0_model *model, d0_array *output_gradient)
{
    d0_backward_options options = D0_INIT(d0_backward_options);
    options.output_gradient = output_gradient;
    options.input_gradients = true;
    ASSERT_OK(d0_model_backward(model, &options));
}

static void assert_input_gradient(d0_model *model, const char *input, const float *expected)
{
    d0_array *gradient;
    ASSERT_OK(d0_model_input_gradient(&gradient, model, input));
    ASSERT_HOLDS(gradient, expected);
    d0_array_free(&gradient);
}

static void assert_output(d0_model *model, const float *expected)
{
    d0_array *output;
    ASSERT_OK(d0_model_output(&output, model));
    ASSERT_HOLDS(output, expected);
    d0_array_free(&output);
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

/* The same value in each feature of an entry. */
static float *widened(const float *values, int64_t count, int64_t features)
{
    float *wide = allocate(count * features, sizeof *wide);
    for (int64_t i = 0; i < count * features; i++)
        wide[i] = values[i / features];
    return wide;
}

/* The items have equal maxima, no entry that counts, and infinite entries alone. */
START_TEST(what_is_masked_out_reaches_neither_pass)
{
    const float masks[] = {0, 1, 0, -2, /**/ 0, 0, 0, 0, /**/ 0, 1, 1, 0};
    const float x[] = {NAN, -3, 9, -3, /**/ NAN, INFINITY, 1, 2, /**/ 5, -INFINITY, -INFINITY, NAN};
    const float y[3][3] = {{-6, 0, -INFINITY}, {-3, 0, -INFINITY}, {-3, 0, -INFINITY}};
    const float d_x[3][12] = {{0, 2, 0, 2, /**/ 0, 0, 0, 0, /**/ 0, 4, 4, 0},
                              {0, 1, 0, 1, /**/ 0, 0, 0, 0, /**/ 0, 2, 2, 0},
                              {0, 2, 0, 0, /**/ 0, 0, 0, 0, /**/ 0, 4, 0, 0}};
    const int64_t features = _i < 3 ? 3 : 11;
    float *wide[] = {widened(x, 12, features), widened((float[]){2, NAN, 4}, 3, features),
                     widened(y[_i % 3], 3, features), widened(d_x[_i % 3], 12, features)};
    d0_runtime *runtime = open_repeated(2);
    d0_graph *graph = new_graph();
    d0_node *entries = input_of(graph, "x", D0_SHAPE(4, features));
    d0_node *mask = input_of(graph, "mask", D0_SHAPE(4));
    d0_model *model = model_of(runtime, pooled(entries, mask, POOLINGS[_i % 3]), NULL, 0);
    d0_array *arrays[] = {split_array(runtime, D0_F32, D0_SHAPE(3, 4, features), wide[0]),
                          split_array(runtime, D0_F32, D0_SHAPE(3, features), wide[1]),
                          split_array(runtime, D0_F32, D0_SHAPE(3, 4), masks)};
    ASSERT_OK(
        d0_model_forward(model, D0_BATCH({"x", arrays[0]}, {"mask", arrays[2]}), D0_TRAINING));
    assert_output(model, wide[2]);
    go_back_from(model, arrays[1]);
    assert_input_gradient(model, "x", wide[3]);
    assert_input_gradient(model, "mask", (float[12]){0});
    for (int i = 0; i < COUNT_OF(wide); i++)
        free(wide[i]);
    for (int i = 0; i < COUNT_OF(arrays); i++)
        d0_array_free(&arrays[i]);
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_nan_that_counts_is_the_maximum)
{
    const int64_t features = _i ? 3 : 11;
    float *x = widened((float[]){1, NAN, 7}, 3, features);
    d0_runtime *runtime = open_repeated(1);
    d0_graph *graph = new_graph();
    d0_node *y = pooled(input_of(graph, "x", D0_SHAPE(3, features)), NULL, D0_MAX);
    d0_model *model = model_of(runtime, y, NULL, 0);
    d0_array *feed = split_array(runtime, D0_F32, D0_SHAPE(1, 3, features), x);
    ASSERT_OK(d0_model_forward(model, D0_BATCH({"x", feed}), D0_INFERENCE));
    float *output = read_output(model);
    for (int j = 0; j < features; j++)
        ck_assert_float_nan(output[j]);
    free(output);
    free(x);
    d0_array_free(&feed);
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

/* Of either node that d0_nn_pad makes. */
/* One running sum would be off by 0.1% here. Odd turns are padded, and mask every third entry. */
START_TEST(a_long_item_keeps_the_digits_of_its_mean)
{
    enum { LONG = 200001 };
    const int64_t width = _i / 2 ? 8 : 1;
    const bool is_padded = _i % 2;
    d0_runtime *runtime = open_repeated(1);
    d0_graph *graph = new_graph();
    d0_node *y = input_of(graph, "x", D0_SHAPE(is_padded ? LONG : D0_RAGGED, width));
    d0_node *mask = is_padded ? input_of(graph, "mask", D0_SHAPE(LONG)) : NULL;
    ASSERT_OK(d0_nn_pool(&y, y, mask, D0_MEAN));
    d0_model *model = model_of(runtime, y, NULL, 0);
    float *values = allocate(LONG * width, sizeof *values),
          *counts = allocate(LONG, sizeof *counts);
    for (int64_t i = 0; i < LONG * width; i++) {
        counts[i / width] = i / width % 3 != 1;
        values[i] = is_padded && counts[i / width] == 0 ? NAN : 0.1F;
    }
    d0_array *x = NULL, *masks = split_array(runtime, D0_F32, D0_SHAPE(1, LONG), counts);
    ASSERT_OK(is_padded ? d0_array_from_host(&x, runtime, D0_F32, D0_SHAPE(1, LONG, width),
                                             D0_SPLIT, values)
                        : d0_ragged_from_lengths(&x, runtime, D0_F32, D0_SHAPE(1, D0_RAGGED, width),
                                                 (int64_t[]){LONG}, values,
                                                 (size_t)(LONG * width) * sizeof *values));
    ASSERT_OK(d0_model_forward(model, D0_BATCH({"x", x}, {"mask", masks}), D0_INFERENCE));
    float *means = read_output(model);
    for (int64_t j = 0; j < width; j++)
        ck_assert_float_eq_tol(means[j], 0.1F, 3e-6F);
    free(means);
    free(counts);
    free(values);
    d0_array_free(&x);
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

START_TEST(padding_fills_its_width_and_refuses_more)
{
    const float expected[2][9] = {{1, 2, 0, 0, 0, 0, 3, 4, 5}, {1, 1, 0, 0, 0, 0, 1, 1, 1}};
    const float values[] = {1, 2, 3, 4, 5};
    const int64_t lengths[3][3] = {{2, 0, 3}, {1, 4, 0}, {0, 0, 0}};
    d0_runtime *runtime = open_repeated(MAX_DEVICES);
    d0_graph *graph = new_graph();
    d0_node *nodes[2];
    d0_array *feeds[3];
    ASSERT_OK(d0_nn_pad(&nodes[0], &nodes[1], input_of(graph, "x", D0_SHAPE(D0_RAGGED)), 3));
    d0_model *model = model_of(runtime, nodes[_i], NULL, 0);
    for (int i = 0; i < 3; i++)
        ASSERT_OK(d0_ragged_from_lengths(&feeds[i], runtime, D0_F32, D0_SHAPE(3, D0_RAGGED),
                                         lengths[i], values, i < 2 ? sizeof values : 0));
    ASSERT_FAILS(d0_model_forward(model, D0_BATCH({"x", feeds[1]}), D0_TRAINING), D0_ERR_SHAPE,
                 "item 1 of the batch has 4 entries in 'x', but the width is 3");
    ASSERT_OK(d0_model_forward(model, D0_BATCH({"x", feeds[0]}), D0_TRAINING));
    assert_output(model, expected[_i]);
    ASSERT_OK(d0_model_forward(model, D0_BATCH({"x", feeds[2]}), D0_TRAINING));
    assert_output(model, (float[9]){0});
    for (int i = 0; i < 3; i++)
        d0_array_free(&feeds[i]);
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_mask_follows_its_lengths_and_finds_bad_ones)
{
    const int32_t lengths[3][3] = {{1, 4, 5}, {0, 3, -1}, {2, 0, 3}};
    const char *const faults[] = {"item 1 of the batch has the length 4 in 'n'",
                                  "item 2 of the batch has the length -1 in 'n'"};
    d0_runtime *runtime = open_repeated(2);
    d0_graph *graph = new_graph();
    d0_node *x;
    d0_metrics metrics = D0_INIT(d0_metrics);
    ASSERT_OK(d0_nn_input(&x, graph, "n", D0_I64, D0_SCALAR));
    ASSERT_OK(d0_nn_mask(&x, x, 3));
    d0_model *model = model_of(runtime, x, NULL, 0);
    for (int i = 0; i < 3; i++) {
        d0_array *feed = split_array(runtime, D0_I32, D0_SHAPE(3), lengths[i]);
        ASSERT_OK(d0_model_forward(model, D0_BATCH({"n", feed}), D0_TRAINING));
        if (i < 2)
            ASSERT_FAILS(d0_model_metrics(&metrics, model, D0_TRAINING), D0_ERR_VALUE, faults[i],
                         "0 to 3");
        d0_array_free(&feed);
    }
    assert_output(model, (float[]){1, 1, 0, 0, 0, 0, 1, 1, 1});
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_repeated_row_joins_each_entry)
{
    d0_runtime *runtime = open_repeated(_i);
    d0_graph *graph = new_graph();
    d0_node *parts[2] = {input_of(graph, "x", D0_SHAPE(D0_RAGGED, 1))}, *y;
    ASSERT_OK(d0_nn_repeat(&parts[1], input_of(graph, "row", D0_SHAPE(2)), parts[0]));
    ASSERT_OK(d0_nn_concatenate(&y, parts, 2, -1));
    d0_model *model = model_of(runtime, y, NULL, 0);
    d0_array *x, *output;
    d0_array *rows = split_array(runtime, D0_F32, D0_SHAPE(3, 2), (float[]){4, 5, 6, 7, 8, 9});
    ASSERT_OK(d0_ragged_from_lengths(&x, runtime, D0_F32, D0_SHAPE(3, D0_RAGGED, 1),
                                     (int64_t[]){2, 0, 1}, (float[]){1, 2, 3}, 3 * sizeof(float)));
    ASSERT_OK(d0_model_forward(model, D0_BATCH({"x", x}, {"row", rows}), D0_TRAINING));
    ASSERT_OK(d0_model_output(&output, model));
    ASSERT_VALUES(output, float, 1, 4, 5, 2, 4, 5, 3, 8, 9);
    go_back_from(model, output);
    assert_input_gradient(model, "x", (float[]){1, 2, 3});
    assert_input_gradient(model, "row", (float[]){8, 10, 0, 0, 8, 9});
    d0_array_free(&output);
    d0_array_free(&rows);
    d0_array_free(&x);
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

/* There are more parts than a node has inputs, and more values than a work-group copies. */
START_TEST(parts_are_joined_along_any_axis)
{
    enum { PARTS = 11, ROWS = 3 };
    const int axis = _i;
    d0_runtime *runtime = open_repeated(1 + _i);
    d0_graph *graph = new_graph();
    d0_shape shapes[] = {D0_SHAPE(50, 43, 7), D0_SHAPE(50, 43, 7)};
    shapes[1].dims[axis] = 1;
    d0_node *x[] = {input_of(graph, "a", shapes[0]), input_of(graph, "b", shapes[1])};
    d0_node *parts[PARTS], *y;
    for (int i = 0; i < PARTS; i++)
        parts[i] = x[i != 9];
    ASSERT_OK(d0_nn_concatenate(&y, parts, PARTS, axis - 3));
    ck_assert_int_eq(d0_node_shape(y).dims[axis], shapes[0].dims[axis] + PARTS - 1);
    d0_model *model = model_of(runtime, y, NULL, 0);

    d0_array *feeds[2], *output;
    float *values[2];
    int64_t lines = ROWS, length[2];
    for (int outer = 0; outer < axis; outer++)
        lines *= shapes[0].dims[outer];
    for (int i = 0; i < 2; i++) {
        const int64_t *dims = shapes[i].dims;
        feeds[i] = random_array(runtime, D0_SHAPE(ROWS, dims[0], dims[1], dims[2]), (uint64_t)i);
        values[i] = read_array(feeds[i]);
        length[i] = ROWS * shape_elements(shapes[i]) / lines;
    }
    float *expected = allocate(ROWS * shape_elements(d0_node_shape(y)), sizeof(float));
    for (int64_t i = 0, at = 0; i < lines * PARTS; i++) {
        const int which = i % PARTS != 9;
        memcpy(expected + at, values[which] + i / PARTS * length[which],
               (size_t)length[which] * sizeof(float));
        at += length[which];
    }
    ASSERT_OK(d0_model_forward(model, D0_BATCH({"a", feeds[0]}, {"b", feeds[1]}), D0_TRAINING));
    ASSERT_OK(d0_model_output(&output, model));
    ASSERT_HOLDS(output, expected);
    go_back_from(model, output);
    assert_input_gradient(model, "a", values[0]);
    for (int i = 0; i < 2; i++) {
        free(values[i]);
        d0_array_free(&feeds[i]);
    }
    free(expected);
    d0_array_free(&output);
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

START_TEST(nodes_that_do_not_fit_are_refused)
{
    d0_graph *graph = new_graph();
    d0_node *ragged = input_of(graph, "ragged", D0_SHAPE(D0_RAGGED, 4)), *y = NULL;
    d0_node *vector = input_of(graph, "vector", D0_SHAPE(4)), *labels = labels_of(graph);
    d0_node *matrix = input_of(graph, "matrix", D0_SHAPE(3, 4));
    ASSERT_FAILS(d0_nn_pool(&y, ragged, NULL, D0_MIN), D0_ERR_ARGUMENT, "D0_MAX");
    ASSERT_FAILS(d0_nn_pool(&y, ragged, vector, D0_SUM), D0_ERR_ARGUMENT, "no mask");
    ASSERT_FAILS(d0_nn_pool(&y, matrix, vector, D0_SUM), D0_ERR_SHAPE, "3 entries", "'vector'");
    ASSERT_FAILS(d0_nn_pool(&y, input_of(graph, "one", D0_SCALAR), NULL, D0_SUM), D0_ERR_SHAPE,
                 "no axis");
    ASSERT_FAILS(d0_nn_pad(&y, NULL, matrix, 3), D0_ERR_SHAPE, "ragged", "'matrix'");
    ASSERT_FAILS(d0_nn_pad(&y, NULL, ragged, 0), D0_ERR_SHAPE, "width");
    ASSERT_FAILS(d0_nn_mask(&y, vector, 3), D0_ERR_ARGUMENT, "D0_I64");
    ASSERT_FAILS(d0_nn_mask(&y, labels, -1), D0_ERR_SHAPE, "width");
    ASSERT_FAILS(d0_nn_repeat(&y, ragged, ragged), D0_ERR_SHAPE, "'ragged' is ragged");
    ASSERT_FAILS(d0_nn_repeat(&y, vector, matrix), D0_ERR_SHAPE, "'matrix' is dense");
    ASSERT_FAILS(d0_nn_concatenate(&y, &vector, 0, 0), D0_ERR_ARGUMENT, "one part");
    ASSERT_FAILS(d0_nn_concatenate(&y, &vector, 1, 1), D0_ERR_SHAPE, "axis 1");
    ASSERT_FAILS(d0_nn_concatenate(&y, (d0_node *[]){vector, NULL}, 2, 0), D0_ERR_ARGUMENT, "NULL");
    ASSERT_FAILS(d0_nn_concatenate(&y, (d0_node *[]){vector, matrix}, 2, 0), D0_ERR_SHAPE,
                 "(3, 4)");
    ASSERT_FAILS(d0_nn_concatenate(&y, (d0_node *[]){vector, ragged}, 2, 0), D0_ERR_SHAPE,
                 "'ragged'");
    ASSERT_FAILS(d0_nn_embedding(&y, vector, "table", 3, 4, NULL), D0_ERR_ARGUMENT, "D0_I64");
    ASSERT_FAILS(d0_nn_embedding(&y, labels, "table", 0, 4, NULL), D0_ERR_SHAPE, "1 row");
    ASSERT_FAILS(d0_nn_embedding(&y, labels, NULL, 3, 4, NULL), D0_ERR_ARGUMENT, "name");
    ck_assert_ptr_null(y);
    d0_graph_free(&graph);
}
END_TEST

void add_item_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "items", NULL);
    tcase_add_loop_test(tests, pooling_is_as_defined_ragged_or_padded, 0, 6);
    tcase_add_loop_test(tests, what_is_masked_out_reaches_neither_pass, 0, 6);
    tcase_add_loop_test(tests, a_nan_that_counts_is_the_maximum, 0, 2);
    tcase_add_loop_test(tests, a_long_item_keeps_the_digits_of_its_mean, 0, 4);
    tcase_add_loop_test(tests, padding_fills_its_width_and_refuses_more, 0, 2);
    tcase_add_test(tests, a_mask_follows_its_lengths_and_finds_bad_ones);
    tcase_add_loop_test(tests, a_repeated_row_joins_each_entry, 3, MAX_DEVICES + 1);
    tcase_add_loop_test(tests, parts_are_joined_along_any_axis, 0, 3);
    tcase_add_test(tests, nodes_that_do_not_fit_are_refused);
}
