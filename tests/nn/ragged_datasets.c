/* Ragged fields of data sets. */
#include "nets.h"

#include <stdio.h>
#include <stdlib.h>

enum { ITEMS = 11, ENTRIES = 30, WIDTH = 2, BATCH = 4 };

/* In the stored order, the second batch has no entries. Some values belong to no item. */
static const int64_t offsets[ITEMS + 1] = {2, 5, 5, 6, 15, 15, 15, 15, 15, 22, 22, 29};
static const int32_t numbers[ITEMS] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10};

static int64_t length_of(int64_t item)
{
    return offsets[item + 1] - offsets[item];
}

static d0_dataset *new_dataset(d0_runtime *runtime, bool shuffle, bool stream)
{
    d0_dataset_options options = D0_INIT(d0_dataset_options);
    options.batch_rows = BATCH;
    options.shuffle = shuffle;
    options.stream = stream;
    d0_dataset *dataset = NULL;
    ASSERT_OK(d0_dataset_create(&dataset, runtime, &options));
    return dataset;
}

static d0_status add_x(d0_dataset *dataset, const int64_t *starts, const float *values)
{
    return d0_dataset_add_ragged(dataset, "x", D0_F32, D0_SHAPE(ITEMS, D0_RAGGED, WIDTH), starts,
                                 values, sizeof(float[ENTRIES][WIDTH]), NULL);
}

static void add_numbers(d0_dataset *dataset)
{
    ASSERT_OK(d0_dataset_add_host(dataset, "numbers", D0_I32, D0_SHAPE(ITEMS), numbers, NULL));
}

/* `stored` has a value for each of the field's. */
static void assert_items(d0_array *array, const int32_t *items, int64_t rows, const float *stored)
{
    int64_t lengths[ITEMS];
    ASSERT_OK(d0_ragged_read_lengths(array, lengths, (size_t)rows * sizeof *lengths));
    float *values = read_array(array);
    const float *next = values;
    for (int64_t row = 0; row < rows; next += lengths[row++] * WIDTH) {
        ck_assert_int_eq(lengths[row], length_of(items[row]));
        ck_assert_mem_eq(next, stored + offsets[items[row]] * WIDTH,
                         (size_t)lengths[row] * sizeof(float[WIDTH]));
    }
    free(values);
}

START_TEST(items_stay_with_their_rows_of_other_fields)
{
    const d0_scaling scaling = {sizeof scaling, WIDTH, (float[]){2, -1}, (float[]){0.5F, 3}};
    double wide[ENTRIES * WIDTH];
    float plain[ENTRIES * WIDTH], scaled[ENTRIES * WIDTH];
    for (int i = 0; i < ENTRIES * WIDTH; i++) {
        wide[i] = plain[i] = (float)i;
        scaled[i] = i % 2 ? 3 - plain[i] : 2 * plain[i] + 0.5F;
    }
    d0_runtime *runtime = open_repeated(_i + 1);
    d0_dataset *dataset = new_dataset(runtime, _i > 0, _i == 1);
    add_numbers(dataset);
    ASSERT_OK(add_x(dataset, offsets, plain));
    ASSERT_OK(d0_dataset_add_ragged(dataset, "scaled", D0_F64, D0_SHAPE(ITEMS, D0_RAGGED, WIDTH),
                                    offsets, wide, sizeof wide, &scaling));
    int seen[ITEMS] = {0}, in_place = 0;
    for (int step = 0; step < 6; step++) {
        d0_batch batch;
        ASSERT_OK(d0_dataset_next(&batch, dataset));
        const int64_t rows = step % 3 == 2 ? ITEMS % BATCH : BATCH;
        int32_t *items = read_array(batch.feeds[0].array);
        assert_items(batch.feeds[1].array, items, rows, plain);
        assert_items(batch.feeds[2].array, items, rows, scaled);
        for (int row = 0; row < rows; row++) {
            ck_assert_int_eq(seen[items[row]]++, step / 3);
            in_place += items[row] == step % 3 * BATCH + row;
        }
        free(items);
    }
    ck_assert((in_place == 2 * ITEMS) == (_i == 0));
    d0_dataset_free(&dataset);
    close_runtime(runtime);
}
END_TEST

START_TEST(bad_ragged_fields_are_refused)
{
    const float values[ENTRIES * WIDTH] = {0};
    const d0_shape shape = D0_SHAPE(ITEMS, D0_RAGGED, WIDTH);
    d0_runtime *runtime = open_repeated(1);
    d0_dataset *dataset = new_dataset(runtime, false, false);
    ASSERT_FAILS(add_x(dataset, (int64_t[ITEMS + 1]){0, 1, 4, 3}, values), D0_ERR_SHAPE,
                 "field 'x'", "decrease", "item 2 ");
    ASSERT_FAILS(add_x(dataset, (int64_t[ITEMS + 1]){0, 30, 31}, values), D0_ERR_SHAPE, "field 'x'",
                 "item 1 ends at entry 31", "hold 30");
    ASSERT_FAILS(add_x(dataset, (int64_t[ITEMS + 1]){-1}, values), D0_ERR_SHAPE, "field 'x'",
                 "item 0 starts at entry -1");
    ASSERT_FAILS(add_x(dataset, NULL, values), D0_ERR_ARGUMENT, "offsets");
    ASSERT_FAILS(add_x(dataset, offsets, NULL), D0_ERR_ARGUMENT, "values");
    ASSERT_FAILS(d0_dataset_add_ragged(dataset, "x", D0_F32, shape, offsets, values,
                                       sizeof values - 4, NULL),
                 D0_ERR_SHAPE, "field 'x'", "whole entries");
    ASSERT_FAILS(d0_dataset_add_ragged(dataset, "x", D0_F32, D0_SHAPE(ITEMS, WIDTH), offsets,
                                       values, sizeof values, NULL),
                 D0_ERR_SHAPE, "field 'x'", "D0_RAGGED");
    ASSERT_FAILS(d0_dataset_add_host(dataset, "x", D0_F32, shape, values, NULL), D0_ERR_SHAPE,
                 "field 'x'", "d0_dataset_add_ragged");
    ASSERT_OK(d0_dataset_add_host(dataset, "few", D0_I32, D0_SHAPE(3), numbers, NULL));
    ASSERT_FAILS(add_x(dataset, offsets, values), D0_ERR_SHAPE, "'x' has 11 rows", "'few' has 3");
    d0_dataset_free(&dataset);
    close_runtime(runtime);
}
END_TEST

/* Its output is the ReLU of each entry, and its loss the mean square of their sum. */
static d0_model *make_model(d0_runtime *runtime)
{
    d0_graph *graph = new_graph();
    d0_node *y, *sum, *loss;
    ASSERT_OK(d0_nn_relu(&y, input_of(graph, "x", D0_SHAPE(D0_RAGGED, WIDTH))));
    ASSERT_OK(d0_nn_pool(&sum, y, NULL, D0_SUM));
    ASSERT_OK(d0_nn_mse(&loss, sum, input_of(graph, "zeros", D0_SHAPE(WIDTH))));
    d0_model *model = model_of(runtime, y, loss, 0);
    d0_graph_free(&graph);
    return model;
}

START_TEST(inference_goes_over_all_items_in_their_order)
{
    const float zeros[ITEMS * WIDTH] = {0};
    float *values = random_floats((int64_t)ENTRIES * WIDTH, 3), outputs[ENTRIES * WIDTH];
    for (int i = 0; i < ENTRIES * WIDTH; i++)
        outputs[i] = values[i] > 0 ? values[i] : 0;
    double squares = 0;
    for (int cell = 0; cell < ITEMS * WIDTH; cell++) {
        double sum = 0;
        for (int64_t entry = offsets[cell / WIDTH]; entry < offsets[cell / WIDTH + 1]; entry++)
            sum += outputs[entry * WIDTH + cell % WIDTH];
        squares += sum * sum;
    }
    d0_runtime *runtime = open_repeated(1 + 2 * _i);
    d0_model *model = make_model(runtime);
    d0_dataset *dataset = new_dataset(runtime, true, false);
    d0_array *predicted;
    ASSERT_OK(d0_dataset_add_host(dataset, "zeros", D0_F32, D0_SHAPE(ITEMS, WIDTH), zeros, NULL));
    ASSERT_FAILS(d0_model_predict(&predicted, model, dataset), D0_ERR_ARGUMENT, "ragged field",
                 "'x'");
    ASSERT_OK(add_x(dataset, offsets, values));

    ASSERT_OK(d0_model_predict(&predicted, model, dataset));
    assert_items(predicted, numbers, ITEMS, outputs);
    d0_metrics metrics = D0_INIT(d0_metrics);
    ASSERT_OK(d0_model_evaluate(&metrics, model, dataset));
    ck_assert_int_eq(metrics.rows, ITEMS);
    ck_assert_double_eq_tol(metrics.loss, squares / (ITEMS * WIDTH), 1e-5);
    d0_dataset_free(&dataset);
    d0_model_free(&model);
    close_runtime(runtime);
    free(values);
}
END_TEST

START_TEST(a_checkpoint_keeps_the_position_among_the_items)
{
    float *values = random_floats((int64_t)ENTRIES * WIDTH, 3);
    char *folder = make_scratch_folder(), path[4096];
    (void)snprintf(path, sizeof path, "%s/run.safetensors", folder);
    d0_runtime *runtime = open_repeated(1);
    d0_model *model = make_model(runtime);
    d0_dataset *unbroken = new_dataset(runtime, true, false);
    d0_dataset *resumed = new_dataset(runtime, false, false);
    add_numbers(unbroken);
    ASSERT_OK(add_x(resumed, offsets, values));
    ASSERT_OK(d0_dataset_seek(unbroken, 3, BATCH));
    ASSERT_OK(d0_checkpoint_save(path, model, NULL, unbroken));
    ASSERT_OK(d0_checkpoint_load(path, model, NULL, resumed));
    for (int step = 0; step < 3; step++) {
        d0_batch expected, found;
        ASSERT_OK(d0_dataset_next(&expected, unbroken));
        ASSERT_OK(d0_dataset_next(&found, resumed));
        int32_t *items = read_array(expected.feeds[0].array);
        assert_items(found.feeds[0].array, items, step == 1 ? ITEMS % BATCH : BATCH, values);
        free(items);
    }
    d0_dataset_free(&unbroken);
    d0_dataset_free(&resumed);
    d0_model_free(&model);
    close_runtime(runtime);
    free(folder);
    free(values);
}
END_TEST

void add_ragged_dataset_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "ragged-datasets", NULL);
    tcase_add_loop_test(tests, items_stay_with_their_rows_of_other_fields, 0, 3);
    tcase_add_loop_test(tests, inference_goes_over_all_items_in_their_order, 0, 2);

    tests = add_case(suite, "ragged-fields", "cpu-only");
    tcase_add_test(tests, bad_ragged_fields_are_refused);
    tcase_add_test(tests, a_checkpoint_keeps_the_position_among_the_items);
}
