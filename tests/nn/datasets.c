#include "nets.h"

#include <dim0/extend.h>
#include <dim0/io.h>
#include <dim0/stats.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 37, CHANNELS = 3, PLANE = 10, WIDTH = CHANNELS * PLANE };

static const float scales[CHANNELS] = {1.0F / 255, -0.3F, 7.1F}, shifts[CHANNELS] = {0, 1, -0.7F};
static const d0_scaling by_channel = {sizeof by_channel, CHANNELS, scales, shifts};

typedef enum manner { IN_ORDER = 0, SHUFFLED = 1, STREAMED = 2 } manner;

static d0_dataset *new_dataset(d0_runtime *runtime, int64_t batch_rows, int how, uint64_t seed)
{
    d0_dataset_options options = D0_INIT(d0_dataset_options);
    options.batch_rows = batch_rows;
    options.shuffle = how & SHUFFLED;
    options.stream = how & STREAMED;
    options.seed = seed;
    d0_dataset *dataset = NULL;
    ASSERT_OK(d0_dataset_create(&dataset, runtime, &options));
    return dataset;
}

static d0_batch next_batch(d0_dataset *dataset)
{
    d0_batch batch;
    ASSERT_OK(d0_dataset_next(&batch, dataset));
    return batch;
}

static int64_t rows_of(d0_batch batch)
{
    return d0_array_shape(batch.feeds[0].array).dims[0];
}

static void assert_position(const d0_dataset *dataset, int64_t epoch, int64_t row)
{
    int64_t told_epoch = -1, told_row = -1;
    ASSERT_OK(d0_dataset_tell(&told_epoch, &told_row, dataset));
    ck_assert_int_eq(told_epoch, epoch);
    ck_assert_int_eq(told_row, row);
}

/* A source of int32 rows that hold their own numbers. */
typedef struct counter {
    int64_t width;
    _Atomic int64_t calls, rows, descents, end;
    _Atomic int64_t bad_row; /* or 0 */
    bool is_mute;
} counter;

static d0_status count_rows(void *context, int64_t first_row, int64_t rows, void *data)
{
    counter *self = context;
    if (self->bad_row && first_row <= self->bad_row && self->bad_row < first_row + rows)
        return self->is_mute ? D0_ERR_CALLBACK : d0_error_set(D0_ERR_IO, "the tape has snapped");
    self->calls++;
    self->rows += rows;
    self->descents += first_row < self->end;
    self->end = first_row + rows;
    for (int64_t i = 0; i < rows * self->width; i++)
        ((int32_t *)data)[i] = (int32_t)(first_row + i / self->width);
    return D0_OK;
}

static void add_counter(d0_dataset *dataset, const char *name, int64_t rows, counter *source)
{
    ASSERT_OK(d0_dataset_add_source(dataset, name, D0_I32, D0_SHAPE(rows, source->width),
                                    count_rows, source, NULL));
}

/* ---- Values ---- */

typedef struct sample_data {
    uint8_t pixels[ROWS][WIDTH];
    double wide[ROWS][2];
} sample_data;

static char *save_pixels(d0_runtime *runtime, const sample_data *data)
{
    char *folder = make_scratch_folder(), *path = allocate((int64_t)strlen(folder) + 16, 1);
    (void)sprintf(path, "%s/data.npz", folder);
    free(folder);
    d0_array *array = shared_array(runtime, D0_U8, D0_SHAPE(ROWS, CHANNELS, 2, 5), data->pixels);
    d0_writer *writer = NULL;
    ASSERT_OK(d0_writer_open(&writer, path, NULL));
    ASSERT_OK(d0_writer_add(writer, "decoy", shared_array(runtime, D0_U8, D0_SHAPE(1), NULL)));
    ASSERT_OK(d0_writer_add(writer, "pixels", array));
    ASSERT_OK(d0_writer_commit(&writer));
    return path;
}

/* The first field tells which rows the others must hold. */
static void assert_fields_agree(d0_batch batch, const sample_data *data, int seen[ROWS])
{
    float scaled[ROWS][WIDTH], narrow[ROWS][2];
    int32_t *numbers = read_array(batch.feeds[0].array);
    for (int64_t i = 0; i < rows_of(batch); i++) {
        seen[numbers[i]]++;
        for (int j = 0; j < WIDTH; j++) {
            const volatile float product = (float)data->pixels[numbers[i]][j] * scales[j / PLANE];
            scaled[i][j] = product + shifts[j / PLANE];
        }
        for (int j = 0; j < 2; j++)
            narrow[i][j] = (float)data->wide[numbers[i]][j];
    }
    free(numbers);
    ck_assert_uint_eq(batch.count, 4);
    ck_assert_str_eq(batch.feeds[2].name, "file");
    ck_assert_int_eq(d0_array_shape(batch.feeds[2].array).rank, 4);
    ASSERT_HOLDS(batch.feeds[1].array, scaled);
    ASSERT_HOLDS(batch.feeds[2].array, scaled);
    ASSERT_HOLDS(batch.feeds[3].array, narrow);
}

static void assert_two_epochs(d0_runtime *runtime, int64_t batch_rows, int how, const char *path,
                              const sample_data *data)
{
    counter numbers = {.width = 1};
    d0_dataset *dataset = new_dataset(runtime, batch_rows, how, 5);
    add_counter(dataset, "numbers", ROWS, &numbers);
    ASSERT_OK(d0_dataset_add_host(dataset, "host", D0_U8, D0_SHAPE(ROWS, CHANNELS, PLANE),
                                  data->pixels, &by_channel));
    ASSERT_OK(d0_dataset_add_file(dataset, "file", path, "pixels", &by_channel));
    ASSERT_OK(d0_dataset_add_host(dataset, "wide", D0_F64, D0_SHAPE(ROWS, 2), data->wide, NULL));
    ck_assert_int_eq(d0_dataset_rows(dataset), ROWS);
    int seen[ROWS] = {0};
    for (int epoch = 1; epoch <= 2; epoch++) {
        for (int64_t i = 0; i < d0_dataset_batches(dataset); i++)
            assert_fields_agree(next_batch(dataset), data, seen);
        assert_position(dataset, epoch, 0);
        for (int row = 0; row < ROWS; row++)
            ck_assert_int_eq(seen[row], epoch);
    }
    d0_dataset_free(&dataset);
}

START_TEST(each_kind_of_field_gives_the_hosts_values)
{
    static const int64_t batch_rows[MAX_DEVICES] = {ROWS, INT64_MAX, 18, 3};
    static sample_data data;
    uint64_t state = 1;
    for (int row = 0; row < ROWS; row++) {
        for (int j = 0; j < WIDTH; j++)
            data.pixels[row][j] = (uint8_t)next_random(&state);
        for (int j = 0; j < 2; j++)
            data.wide[row][j] = (double)next_random(&state) / 3e18;
    }
    d0_runtime *runtime = open_repeated(_i);
    char *path = save_pixels(runtime, &data);
    for (int how = IN_ORDER; how <= (SHUFFLED | STREAMED); how++)
        assert_two_epochs(runtime, batch_rows[_i - 1], how, path, &data);
    free(path);
    close_runtime(runtime);
}
END_TEST

START_TEST(batches_are_cut_at_grains)
{
    d0_runtime *runtime = open_repeated(3);
    d0_dataset_options options = D0_INIT(d0_dataset_options);
    options.batch_rows = 20;
    options.grain = 8;
    options.stream = _i;
    d0_dataset *dataset = NULL;
    counter numbers = {.width = 1};
    ASSERT_OK(d0_dataset_create(&dataset, runtime, &options));
    add_counter(dataset, "numbers", ROWS, &numbers);
    d0_array *array = next_batch(dataset).feeds[0].array;
    ck_assert_int_eq(rows_held(array, 0), 8);
    ck_assert_int_eq(rows_held(array, 1), 8);
    ck_assert_int_eq(rows_held(array, 2), 4);
    d0_dataset_free(&dataset);
    close_runtime(runtime);
}
END_TEST

/* ---- The order. Golden values are from the Python in docs/datasets.md. ---- */

START_TEST(the_shuffle_is_frozen)
{
    static const struct {
        uint64_t seed;
        int64_t epoch;
        int32_t order[10];
    } golden[] = {{0, 0, {1, 6, 3, 2, 9, 8, 4, 0, 7, 5}},
                  {0, 1, {3, 4, 9, 5, 6, 2, 1, 8, 7, 0}},
                  {1, 0, {5, 8, 9, 4, 6, 1, 7, 2, 3, 0}},
                  {UINT64_MAX, INT64_C(1) << 40, {7, 1, 9, 6, 3, 8, 0, 5, 4, 2}}};
    d0_runtime *runtime = open_repeated(1 + _i);
    counter numbers = {.width = 1};
    for (int i = 0; i < COUNT_OF(golden); i++) {
        d0_dataset *dataset = new_dataset(runtime, 10, SHUFFLED | _i * STREAMED, golden[i].seed);
        add_counter(dataset, "numbers", 10, &numbers);
        ASSERT_OK(d0_dataset_seek(dataset, golden[i].epoch, 0));
        ASSERT_HOLDS(next_batch(dataset).feeds[0].array, golden[i].order);
        d0_dataset_free(&dataset);
    }

    d0_dataset *dataset = new_dataset(runtime, 50000, SHUFFLED | _i * STREAMED, 42);
    add_counter(dataset, "numbers", 50000, &numbers);
    ASSERT_OK(d0_dataset_seek(dataset, 3, 0));
    int32_t *order = read_array(next_batch(dataset).feeds[0].array);
    int64_t weighted = 0;
    for (int64_t i = 0; i < 50000; i++)
        weighted += i * order[i];
    ck_assert_int_eq(weighted, 31262084622808);
    free(order);
    d0_dataset_free(&dataset);
    close_runtime(runtime);
}
END_TEST

START_TEST(all_orders_are_equally_likely)
{
    enum { ORDERS = 24, EACH = 40 };
    d0_runtime *runtime = open_repeated(1);
    counter numbers = {.width = 1};
    d0_dataset *dataset = new_dataset(runtime, 4, SHUFFLED, 9);
    add_counter(dataset, "numbers", 4, &numbers);
    int counts[64] = {0}, orders = 0;
    for (int epoch = 0; epoch < ORDERS * EACH; epoch++) {
        int32_t order[4];
        ASSERT_OK(d0_array_read(next_batch(dataset).feeds[0].array, order, sizeof order));
        orders += counts[order[0] * 16 + order[1] * 4 + order[2]]++ == 0;
    }
    double chi_square = 0;
    for (int i = 0; i < COUNT_OF(counts); i++)
        chi_square += counts[i] ? pow(counts[i] - EACH, 2) / EACH : 0;
    ck_assert_int_eq(orders, ORDERS);
    ck_assert_double_lt(chi_square, 49.7); /* p = 0.001 */
    d0_dataset_free(&dataset);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_seek_goes_to_any_row)
{
    d0_runtime *runtime = open_repeated(2);
    counter numbers = {.width = 1};
    d0_dataset *dataset = new_dataset(runtime, 4, SHUFFLED | _i * STREAMED, 0);
    add_counter(dataset, "numbers", 10, &numbers);
    ASSERT_VALUES(next_batch(dataset).feeds[0].array, int32_t, 1, 6, 3, 2);
    ASSERT_OK(d0_dataset_seek(dataset, 1, 4)); /* the row that was fetched ahead, of epoch 0 */
    ASSERT_VALUES(next_batch(dataset).feeds[0].array, int32_t, 6, 2, 1, 8);
    ASSERT_VALUES(next_batch(dataset).feeds[0].array, int32_t, 7, 0);
    ASSERT_OK(d0_dataset_seek(dataset, 0, 3));
    ASSERT_VALUES(next_batch(dataset).feeds[0].array, int32_t, 2, 9, 8, 4);
    assert_position(dataset, 0, 7);
    ASSERT_VALUES(next_batch(dataset).feeds[0].array, int32_t, 0, 7, 5);
    ASSERT_VALUES(next_batch(dataset).feeds[0].array, int32_t, 3, 4, 9, 5);
    ASSERT_OK(d0_dataset_seek(dataset, 6, 10));
    assert_position(dataset, 7, 0);
    ASSERT_FAILS(d0_dataset_seek(dataset, 0, 11), D0_ERR_SHAPE, "row 11", "10 rows");
    ASSERT_FAILS(d0_dataset_seek(dataset, 0, -1), D0_ERR_SHAPE, "row -1");
    ASSERT_FAILS(d0_dataset_seek(dataset, -1, 0), D0_ERR_ARGUMENT, "epoch -1");
    assert_position(dataset, 7, 0);
    d0_dataset_free(&dataset);
    close_runtime(runtime);
}
END_TEST

/* ---- Traffic ---- */

static d0_runtime *open_counting(const char *devices, uint64_t memory_limit)
{
    d0_options options = D0_INIT(d0_options);
    options.devices = devices;
    options.memory_limit = memory_limit;
    options.flags = D0_KEEP_STATS;
    d0_runtime *runtime = NULL;
    ASSERT_OK(d0_runtime_open(&runtime, &options));
    return runtime;
}

/* To and from all devices, while so many batches are taken. */
static int64_t traffic(d0_runtime *runtime, d0_dataset *dataset, int64_t batches)
{
    ASSERT_OK(d0_runtime_reset_stats(runtime));
    for (int64_t i = 0; i < batches; i++)
        next_batch(dataset);
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    uint64_t bytes = 0;
    for (int device = 0; device < d0_runtime_device_count(runtime); device++) {
        d0_device_stats stats = D0_INIT(d0_device_stats);
        ASSERT_OK(d0_runtime_device_stats(&stats, runtime, device));
        bytes += stats.bytes_to_device + stats.bytes_from_device;
    }
    return (int64_t)bytes;
}

START_TEST(a_resident_field_travels_once)
{
    d0_runtime *runtime = open_counting("0,0", 0);
    counter source = {.width = 64};
    d0_dataset *dataset = new_dataset(runtime, 100, SHUFFLED, 0);
    add_counter(dataset, "x", 1000, &source);
    ck_assert_int_gt(traffic(runtime, dataset, 1), 0);
    ck_assert_int_eq(traffic(runtime, dataset, 9), 0);
    ck_assert_int_le(traffic(runtime, dataset, 10), 2 * sizeof(int64_t[1000]));
    ck_assert_int_eq(source.calls, 1);
    ck_assert_int_eq(source.rows, 1000);
    d0_dataset_free(&dataset);
    close_runtime(runtime);
}
END_TEST

/* Each field fits by itself, but the second is too much beside the first. */
START_TEST(a_field_without_room_is_streamed)
{
    enum { COUNT = 1000, ROW_BYTES = 320 };
    d0_runtime *runtime = open_counting("0,0", 1 << 20);
    counter first = {.width = ROW_BYTES / 4}, second = {.width = ROW_BYTES / 4};
    counter small = {.width = 1};
    d0_dataset *dataset = new_dataset(runtime, 100, _i, 0);
    add_counter(dataset, "first", COUNT, &first);
    add_counter(dataset, "second", COUNT, &second);
    add_counter(dataset, "small", COUNT, &small);
    (void)traffic(runtime, dataset, 1);
    ck_assert_int_eq(second.rows, 200); /* one batch ahead, and no more */
    ck_assert_int_eq(traffic(runtime, dataset, 9), (int64_t)900 * ROW_BYTES);
    ck_assert_int_eq(second.rows, COUNT);
    ck_assert_int_le(second.descents, 9);
    ck_assert_int_le(second.calls, _i == SHUFFLED ? COUNT - 50 : 10);

    const d0_batch batch = next_batch(dataset);
    int32_t *expected = read_array(batch.feeds[0].array);
    ASSERT_HOLDS(batch.feeds[1].array, expected);
    free(expected);
    ck_assert_int_eq(first.rows, COUNT);
    ck_assert_int_eq(small.rows, COUNT);
    d0_dataset_free(&dataset);
    close_runtime(runtime);
}
END_TEST

/* A resident field is then read in several windows, and a streamed batch in several calls. */
START_TEST(a_large_field_is_read_in_parts)
{
    enum { COUNT = 5000, LONG_ROW = 1000 };
    d0_runtime *runtime = open_repeated(2);
    counter source = {.width = LONG_ROW};
    d0_dataset *dataset = new_dataset(runtime, _i ? COUNT : 1000, _i * STREAMED, 0);
    add_counter(dataset, "x", COUNT, &source);
    const int64_t first = _i ? 0 : 4000;
    ASSERT_OK(d0_dataset_seek(dataset, 0, first));
    int32_t *values = read_array(next_batch(dataset).feeds[0].array);
    int64_t wrong = 0;
    for (int64_t i = 0; i < (COUNT - first) * LONG_ROW; i++)
        wrong += values[i] != first + i / LONG_ROW;
    ck_assert_int_eq(wrong, 0);
    ck_assert_int_eq(source.calls, 2);
    free(values);
    d0_dataset_free(&dataset);
    close_runtime(runtime);
}
END_TEST

/* ---- Bad input ---- */

START_TEST(a_failed_read_is_told_and_can_be_repeated)
{
    d0_runtime *runtime = open_repeated(2);
    counter source = {.width = 1, .bad_row = 3};
    d0_dataset *dataset = new_dataset(runtime, 2, _i * STREAMED, 0);
    d0_batch batch;
    add_counter(dataset, "tape", 6, &source);
    if (_i)
        ASSERT_VALUES(next_batch(dataset).feeds[0].array, int32_t, 0, 1);
    else
        ASSERT_OK(d0_dataset_seek(dataset, 0, 2));
    ASSERT_FAILS(d0_dataset_next(&batch, dataset), D0_ERR_IO, "'tape'", "has snapped");
    source.is_mute = true;
    ASSERT_FAILS(d0_dataset_next(&batch, dataset), D0_ERR_CALLBACK, "'tape'", "no message");
    assert_position(dataset, 0, 2);
    /* Rows that are fetched ahead and never taken fail nothing. */
    source.bad_row = _i ? 5 : 0;
    ASSERT_VALUES(next_batch(dataset).feeds[0].array, int32_t, 2, 3);
    d0_dataset_free(&dataset);
    close_runtime(runtime);
}
END_TEST

START_TEST(bad_options_are_refused)
{
    d0_runtime *runtime = open_repeated(1);
    d0_dataset *dataset = NULL;
    d0_dataset_options options = D0_INIT(d0_dataset_options);
    ASSERT_FAILS(d0_dataset_create(&dataset, runtime, NULL), D0_ERR_ARGUMENT, "options");
    ASSERT_FAILS(d0_dataset_create(&dataset, runtime, &options), D0_ERR_ARGUMENT, "batch_rows");
    options.batch_rows = 1;
    options.grain = -1;
    ASSERT_FAILS(d0_dataset_create(&dataset, runtime, &options), D0_ERR_ARGUMENT, "grain");
    options.grain = 0;
    options.reserved[5] = 1;
    ASSERT_FAILS(d0_dataset_create(&dataset, runtime, &options), D0_ERR_ARGUMENT, "reserved");
    ck_assert_ptr_null(dataset);
    d0_dataset_free(&dataset);

    d0_batch batch;
    dataset = new_dataset(runtime, 1, SHUFFLED, 0);
    ASSERT_FAILS(d0_dataset_next(&batch, dataset), D0_ERR_STATE, "no fields");
    ASSERT_OK(d0_dataset_add_host(dataset, "x", D0_F32, D0_SHAPE(0, 3), NULL, NULL));
    ck_assert_int_eq(d0_dataset_batches(dataset), 0);
    ASSERT_FAILS(d0_dataset_next(&batch, dataset), D0_ERR_SHAPE, "no rows");
    d0_dataset_free(&dataset);
    close_runtime(runtime);
}
END_TEST

START_TEST(bad_fields_are_refused)
{
    static const int32_t values[8] = {1, 2, 3, 4};
    d0_runtime *runtime = open_repeated(1);
    d0_dataset *dataset = new_dataset(runtime, 4, IN_ORDER, 0);
#define ADD(name, type, shape, scaling)                                                            \
    d0_dataset_add_host(dataset, name, type, shape, values, scaling)
    ASSERT_FAILS(ADD("x", D0_I32, D0_SCALAR, NULL), D0_ERR_SHAPE, "'x'", "axes");
    ASSERT_FAILS(ADD("x", D0_I32, D0_SHAPE(-1), NULL), D0_ERR_SHAPE, "axis 0");
    ASSERT_FAILS(ADD("x", D0_I32, D0_SHAPE(4, 0), NULL), D0_ERR_SHAPE, "axis 1");
    ASSERT_FAILS(ADD("x", D0_I32, D0_SHAPE(INT32_MAX, INT64_MAX), NULL), D0_ERR_SHAPE, "too large");
    ASSERT_FAILS(ADD("x", D0_NO_TYPE, D0_SHAPE(4), NULL), D0_ERR_ARGUMENT, "type");
    ASSERT_FAILS(ADD("", D0_I32, D0_SHAPE(4), NULL), D0_ERR_ARGUMENT, "empty");
    ASSERT_FAILS(ADD("x", D0_I32, D0_SHAPE(4, 2), &by_channel), D0_ERR_SHAPE, "3 channels",
                 "(4, 2)");
    d0_scaling scaling = {sizeof scaling, 1, scales, NULL};
    ASSERT_FAILS(ADD("x", D0_I32, D0_SHAPE(4), &scaling), D0_ERR_ARGUMENT, "'shift' is NULL");
    scaling.shift = &(const float){NAN};
    ASSERT_FAILS(ADD("x", D0_I32, D0_SHAPE(4), &scaling), D0_ERR_ARGUMENT, "not finite");
    ASSERT_FAILS(d0_dataset_add_host(dataset, "x", D0_I32, D0_SHAPE(4), NULL, NULL),
                 D0_ERR_ARGUMENT, "values");
    ASSERT_FAILS(d0_dataset_add_source(dataset, "x", D0_I32, D0_SHAPE(4), NULL, NULL, NULL),
                 D0_ERR_ARGUMENT, "source");
    ASSERT_FAILS(d0_dataset_add_file(dataset, "x", "absent.npy", NULL, NULL), D0_ERR_IO,
                 "absent.npy");

    ASSERT_OK(ADD("x", D0_I32, D0_SHAPE(4), NULL));
    ASSERT_FAILS(ADD("x", D0_I32, D0_SHAPE(4), NULL), D0_ERR_ARGUMENT, "'x' already");
    ASSERT_FAILS(ADD("y", D0_I32, D0_SHAPE(5), NULL), D0_ERR_SHAPE, "'y' has 5", "'x' has 4");
    const d0_batch batch = next_batch(dataset);
    ck_assert_uint_eq(batch.count, 1);
    ASSERT_HOLDS(batch.feeds[0].array, values);
    ASSERT_FAILS(ADD("y", D0_I32, D0_SHAPE(4), NULL), D0_ERR_STATE, "before the first batch");
#undef ADD
    d0_dataset_free(&dataset);
    close_runtime(runtime);
}
END_TEST

/* A replay would take the same rows at every step. */
START_TEST(a_loop_cannot_record_the_next_batch)
{
    static const int32_t values[] = {0, 1, 2, 3, 4, 5};
    d0_runtime *runtime = open_repeated(1);
    d0_dataset *dataset = new_dataset(runtime, 2, _i * STREAMED, 0);
    ASSERT_OK(d0_dataset_add_host(dataset, "x", D0_I32, D0_SHAPE(6), values, NULL));
    next_batch(dataset);
    d0_loop *loop = NULL;
    d0_batch batch;
    ASSERT_OK(d0_loop_begin(&loop, runtime));
    ASSERT_FAILS(d0_dataset_next(&batch, dataset), D0_ERR_STATE, "d0_dataset_next", "loop");
    d0_loop_free(&loop);
    ASSERT_VALUES(next_batch(dataset).feeds[0].array, int32_t, 2, 3);
    d0_dataset_free(&dataset);
    close_runtime(runtime);
}
END_TEST

/* ---- With a model, whose two logits are its input ---- */

static d0_model *passing_model(d0_runtime *runtime)
{
    static const float identity[] = {1, 0, 0, 1}, zeros[2] = {0};
    d0_graph *graph = new_graph();
    d0_node *logits = NULL, *labels = NULL, *loss = NULL;
    ASSERT_OK(d0_nn_linear(&logits, input_of(graph, "x", D0_SHAPE(2)), "fc", 2, NULL));
    ASSERT_OK(d0_nn_input(&labels, graph, "labels", D0_I64, D0_SCALAR));
    ASSERT_OK(d0_nn_cross_entropy(&loss, logits, labels));
    d0_model *model = model_of(runtime, logits, loss, 0);
    d0_graph_free(&graph);
    ASSERT_OK(d0_model_write(model, "fc.weight", identity, sizeof identity));
    ASSERT_OK(d0_model_write(model, "fc.bias", zeros, sizeof zeros));
    return model;
}

/* `labels` may be NULL. */
static d0_dataset *with_examples(d0_dataset *dataset, int64_t rows, const float *x,
                                 const int32_t *labels)
{
    ASSERT_OK(d0_dataset_add_host(dataset, "x", D0_F32, D0_SHAPE(rows, 2), x, NULL));
    if (labels)
        ASSERT_OK(d0_dataset_add_host(dataset, "labels", D0_I32, D0_SHAPE(rows), labels, NULL));
    return dataset;
}

START_TEST(padding_is_not_counted)
{
    static const float x[] = {1, 0, 1, 0, 1, 0, 1, 0, 1, 0};
    static const int32_t labels[] = {0, 1, 1, 1, 1};
    d0_runtime *runtime = open_repeated(4);
    d0_model *model = passing_model(runtime);
    d0_dataset *dataset =
        with_examples(new_dataset(runtime, _i ? 4 : 8, IN_ORDER, 0), 5, x, labels);
    for (int repeat = 0; repeat < 2; repeat++) {
        d0_metrics metrics = D0_INIT(d0_metrics);
        ASSERT_OK(d0_model_evaluate(&metrics, model, dataset));
        ck_assert_int_eq(metrics.rows, 5);
        ck_assert_double_eq(metrics.accuracy, 0.2);
    }
    d0_dataset_free(&dataset);
    d0_model_free(&model);
    close_runtime(runtime);
}
END_TEST

/* The last batch's losses are far greater, so a mean over batches would show. */
START_TEST(a_short_last_batch_counts_by_its_rows)
{
    enum { COUNT = 50000, BATCH = 1024 };
    float *x = random_floats((int64_t)2 * COUNT, 3);
    int32_t *labels = allocate(COUNT, sizeof *labels);
    double mean = 0;
    for (int64_t row = 0; row < COUNT; row++) {
        x[2 * row + 1] += row >= COUNT - COUNT % BATCH ? 20 : 0;
        mean += log1p(exp((double)x[2 * row + 1] - x[2 * row])) / COUNT;
    }
    d0_runtime *runtime = open_repeated(_i);
    d0_model *model = passing_model(runtime);
    d0_dataset *dataset = with_examples(new_dataset(runtime, BATCH, IN_ORDER, 0), COUNT, x, labels);
    ck_assert_int_eq(d0_dataset_batches(dataset), 49);
    for (int step = 0; step < 49; step++)
        ASSERT_OK(d0_model_forward(model, next_batch(dataset), D0_TRAINING));
    d0_metrics evaluated = D0_INIT(d0_metrics), trained = D0_INIT(d0_metrics);
    ASSERT_OK(d0_model_evaluate(&evaluated, model, dataset));
    ASSERT_OK(d0_model_metrics(&trained, model, D0_TRAINING));
    ck_assert_int_eq(trained.rows, COUNT);
    ck_assert_double_eq_tol(trained.loss, mean, 1e-5);
    ck_assert_double_eq_tol(evaluated.loss, mean, 1e-5);
    d0_dataset_free(&dataset);
    d0_model_free(&model);
    close_runtime(runtime);
    free(x);
    free(labels);
}
END_TEST

START_TEST(predictions_are_in_row_order_and_need_no_labels)
{
    float *x = random_floats(20, 4);
    d0_runtime *runtime = open_repeated(_i);
    d0_model *model = passing_model(runtime);
    d0_dataset *dataset =
        with_examples(new_dataset(runtime, 4, SHUFFLED | _i % 2 * STREAMED, 0), 10, x, NULL);
    next_batch(dataset);
    d0_array *outputs = NULL;
    ASSERT_OK(d0_model_predict(&outputs, model, dataset));
    ck_assert_int_eq(d0_array_shape(outputs).dims[0], 10);
    ASSERT_HOLDS(outputs, x);
    d0_metrics metrics = D0_INIT(d0_metrics);
    ASSERT_FAILS(d0_model_evaluate(&metrics, model, dataset), D0_ERR_ARGUMENT, "labels");

    assert_position(dataset, 0, 4);
    ASSERT_VALUES(next_batch(dataset).feeds[0].array, float, x[18], x[19], x[16], x[17], x[8], x[9],
                  x[0], x[1]);
    d0_dataset_free(&dataset);
    d0_model_free(&model);
    close_runtime(runtime);
    free(x);
}
END_TEST

START_TEST(inference_meets_empty_and_unfit_data)
{
    static const float x[4] = {0};
    static const int32_t labels[] = {0, 2};
    d0_runtime *runtime = open_repeated(2), *other = open_repeated(1);
    d0_model *model = passing_model(runtime);
    d0_dataset *empty = with_examples(new_dataset(runtime, 4, IN_ORDER, 0), 0, x, labels);
    d0_dataset *bad = with_examples(new_dataset(runtime, 4, IN_ORDER, 0), 2, x, labels);
    d0_dataset *foreign = with_examples(new_dataset(other, 4, IN_ORDER, 0), 1, x, labels);
    d0_metrics metrics = D0_INIT(d0_metrics);
    d0_array *outputs = NULL;
    ASSERT_FAILS(d0_model_evaluate(&metrics, model, bad), D0_ERR_VALUE, "label");
    ASSERT_FAILS(d0_model_predict(&outputs, model, foreign), D0_ERR_ARGUMENT, "different runtimes");
    ASSERT_OK(d0_model_evaluate(&metrics, model, empty));
    ck_assert_int_eq(metrics.rows, 0);
    ck_assert_double_nan(metrics.loss);
    ASSERT_OK(d0_model_predict(&outputs, model, empty));
    ck_assert_uint_eq(d0_array_bytes(outputs), 0);
    d0_dataset_free(&empty);
    d0_dataset_free(&bad);
    d0_dataset_free(&foreign);
    d0_model_free(&model);
    close_runtime(runtime);
    close_runtime(other);
}
END_TEST

void add_dataset_tests(Suite *suite)
{
    TCase *tests = add_case(suite, "datasets", NULL);
    tcase_add_loop_test(tests, each_kind_of_field_gives_the_hosts_values, 1, MAX_DEVICES + 1);
    tcase_add_loop_test(tests, batches_are_cut_at_grains, 0, 2);
    tcase_add_loop_test(tests, a_seek_goes_to_any_row, 0, 2);
    tcase_add_test(tests, a_resident_field_travels_once);
    tcase_add_loop_test(tests, a_field_without_room_is_streamed, IN_ORDER, SHUFFLED + 1);
    tcase_add_loop_test(tests, a_failed_read_is_told_and_can_be_repeated, 0, 2);

    tests = add_case(suite, "dataset details", "cpu-only");
    tcase_add_loop_test(tests, the_shuffle_is_frozen, 0, 2);
    tcase_add_test(tests, all_orders_are_equally_likely);
    tcase_add_loop_test(tests, a_large_field_is_read_in_parts, 0, 2);
    tcase_add_test(tests, bad_options_are_refused);
    tcase_add_test(tests, bad_fields_are_refused);
    tcase_add_loop_test(tests, a_loop_cannot_record_the_next_batch, 0, 2);

    tests = add_case(suite, "inference", "cpu-only");
    tcase_add_loop_test(tests, padding_is_not_counted, 0, 2);
    tcase_add_loop_test(tests, a_short_last_batch_counts_by_its_rows, 1, MAX_DEVICES + 1);
    tcase_add_loop_test(tests, predictions_are_in_row_order_and_need_no_labels, 1, MAX_DEVICES + 1);
    tcase_add_test(tests, inference_meets_empty_and_unfit_data);
}
