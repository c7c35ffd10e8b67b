/* Per-sample gradients and their norms. A small memory limit makes many parts. */
#include "nets.h"
#include "world.h"

#include <dim0/extend.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { TIGHT = 1 << 20, AMPLE = 256 << 20 };

static d0_array *room_for(d0_model *model, int64_t rows)
{
    const float unwritten = NAN;
    d0_array *gradients = split_array(d0_model_runtime(model), D0_F32,
                                      D0_SHAPE(rows, d0_model_parameter_count(model)), NULL);
    ASSERT_OK(d0_array_fill(gradients, &unwritten));
    return gradients;
}

static int64_t rows_of(d0_batch batch)
{
    return d0_array_shape(batch.feeds[0].array).dims[0];
}

static float *gradients_of(d0_model *model, d0_batch batch, d0_mode mode)
{
    d0_array *gradients = room_for(model, rows_of(batch));
    ASSERT_OK(d0_model_sample_gradients(gradients, model, batch, mode));
    float *values = read_array(gradients);
    d0_array_free(&gradients);
    return values;
}

static float *norms_of(d0_model *model, d0_batch batch, d0_mode mode)
{
    d0_array *norms;
    ASSERT_OK(d0_model_sample_norms(&norms, model, batch, mode));
    ck_assert(d0_array_shape(norms).rank == 1 && d0_array_shape(norms).dims[0] == rows_of(batch));
    float *values = read_array(norms);
    d0_array_free(&norms);
    return values;
}

static void assert_norms_match(d0_model *model, d0_batch batch, d0_mode mode, const float *formed)
{
    const int64_t columns = d0_model_parameter_count(model);
    float *norms = norms_of(model, batch, mode);
    for (int64_t row = 0; row < rows_of(batch); row++) {
        double squares = 0;
        for (int64_t j = row * columns; j < (row + 1) * columns; j++)
            squares += (double)formed[j] * formed[j];
        ASSERT_CLOSE(&norms[row], &(float){(float)sqrt(squares)}, 1, 1e-3);
    }
    free(norms);
}

/* ---- A linear model, whose gradients have a closed form ---- */

enum { INPUTS = 30, OUTPUTS = 3, WEIGHTS = OUTPUTS * INPUTS, COLUMNS = WEIGHTS + OUTPUTS };

typedef struct problem {
    d0_model *model;
    d0_feed feeds[2];
} problem;

static d0_batch batch_of(const problem *self)
{
    return d0_batch_of(self->feeds, 2);
}

static problem linear_problem(d0_runtime *runtime, int64_t rows, double dropout)
{
    d0_graph *graph = new_graph();
    d0_node *x = input_of(graph, "x", D0_SHAPE(INPUTS)), *loss;
    if (dropout > 0)
        ASSERT_OK(d0_nn_dropout(&x, x, dropout));
    ASSERT_OK(d0_nn_linear(&x, x, "fc", OUTPUTS, NULL));
    ASSERT_OK(d0_nn_mse(&loss, x, input_of(graph, "y", D0_SHAPE(OUTPUTS))));
    const problem made = {model_of(runtime, x, loss, 0),
                          {{"x", random_array(runtime, D0_SHAPE(rows, INPUTS), 1)},
                           {"y", random_array(runtime, D0_SHAPE(rows, OUTPUTS), 2)}}};
    d0_graph_free(&graph);
    return made;
}

static void assert_closed_form(const problem *self, const float *gradients)
{
    const int64_t rows = rows_of(batch_of(self));
    float *x = random_floats(rows * INPUTS, 1), *y = random_floats(rows * OUTPUTS, 2);
    float *w = read_parameters(self->model), *expected = allocate(rows * COLUMNS, sizeof(float));
    for (int64_t row = 0; row < rows; row++)
        for (int o = 0; o < OUTPUTS; o++) {
            double error = (double)w[WEIGHTS + o] - y[row * OUTPUTS + o];
            for (int i = 0; i < INPUTS; i++)
                error += (double)w[o * INPUTS + i] * x[row * INPUTS + i];
            float *own = expected + row * COLUMNS;
            own[WEIGHTS + o] = (float)(2 * error / OUTPUTS);
            for (int i = 0; i < INPUTS; i++)
                own[o * INPUTS + i] = own[WEIGHTS + o] * x[row * INPUTS + i];
        }
    ASSERT_CLOSE(gradients, expected, rows * COLUMNS, 1e-5);
    free(x);
    free(y);
    free(w);
    free(expected);
}

static void check_linear(d0_runtime *runtime, int64_t rows)
{
    problem linear = linear_problem(runtime, rows, 0);
    float *gradients = gradients_of(linear.model, batch_of(&linear), D0_TRAINING);
    assert_closed_form(&linear, gradients);
    assert_norms_match(linear.model, batch_of(&linear), D0_TRAINING, gradients);
    free(gradients);
    d0_model_free(&linear.model);
}

/* The target of the longest batch exceeds one device. */
START_TEST(a_linear_model_has_the_closed_form)
{
    d0_runtime *runtime = open_limited(_i, TIGHT);
    check_linear(runtime, 2);
    check_linear(runtime, 3001);
    if (_i == 3) {
        ASSERT_OK(d0_runtime_set_weights(runtime, (double[]){5, 0, 0.01}, 3));
        check_linear(runtime, 1000);
    }
    close_runtime(runtime);
}
END_TEST

static void check_linear_on_rank(member *self)
{
    check_linear(self->runtime, 11);
}

START_TEST(ranks_share_the_rows)
{
    run_ranks((const char *const[]){"0", "0,0", NULL}, check_linear_on_rank, NULL);
}
END_TEST

START_TEST(rows_stay_on_their_devices)
{
    enum { ROWS = 3000, DEVICES = 3 };
    d0_runtime *runtime;
    d0_options options = D0_INIT(d0_options);
    options.devices = "0,0,0";
    options.memory_limit = TIGHT;
    options.flags = D0_KEEP_STATS;
    ASSERT_OK(d0_runtime_open(&runtime, &options));
    problem linear = linear_problem(runtime, ROWS, 0);
    d0_array *gradients = room_for(linear.model, ROWS);
    ASSERT_OK(d0_runtime_wait(runtime, D0_FOREVER));
    ASSERT_OK(d0_runtime_reset_stats(runtime));
    ASSERT_OK(d0_model_sample_gradients(gradients, linear.model, batch_of(&linear), D0_TRAINING));
    d0_device_stats stats[DEVICES];
    for (int device = 0; device < DEVICES; device++) {
        stats[device] = D0_INIT(d0_device_stats);
        ASSERT_OK(d0_runtime_device_stats(&stats[device], runtime, device));
        ck_assert_int_gt(stats[device].rows, ROWS / DEVICES);
        ck_assert_int_eq(stats[device].rows, stats[0].rows);
        ck_assert_int_eq(rows_held(gradients, device), ROWS / DEVICES);
        ck_assert_uint_lt(stats[device].bytes_to_device, d0_array_bytes(linear.feeds[1].array) / 9);
    }
    d0_model_free(&linear.model);
    close_runtime(runtime);
}
END_TEST

/* ---- A target that stands for a file, and cannot be read ---- */

enum { FILE_ROWS = 3001, CHUNK = 70 };

typedef struct store {
    float values[FILE_ROWS * COLUMNS];
    int64_t rows_given, room;
    bool has_cut_a_chunk;
} store;

static d0_status store_rows(void *context, int64_t first_row, int64_t rows, const void *data)
{
    store *self = context;
    const int64_t end = first_row + rows;
    self->has_cut_a_chunk |= first_row % CHUNK != 0 || (end % CHUNK != 0 && end != FILE_ROWS);
    self->rows_given += rows;
    memcpy(self->values + first_row * COLUMNS, data, (size_t)rows * COLUMNS * sizeof(float));
    return self->rows_given > self->room ? d0_error_set(D0_ERR_IO, "the disk is full") : D0_OK;
}

static d0_array *array_over(store *file, d0_runtime *runtime)
{
    d0_array *array;
    d0_backing backing = D0_INIT(d0_backing);
    backing.sink = store_rows;
    backing.context = file;
    backing.grain = CHUNK;
    backing.flags = D0_STREAM_ONLY;
    ASSERT_OK(d0_array_from_backing(&array, runtime, D0_F32, D0_SHAPE(FILE_ROWS, COLUMNS), D0_SPLIT,
                                    &backing));
    return array;
}

START_TEST(a_file_gets_each_chunk_once_and_whole)
{
    d0_runtime *runtime = open_limited(_i ? 3 : 1, TIGHT);
    if (_i)
        ASSERT_OK(d0_runtime_set_weights(runtime, (double[]){3, 1, 2}, 3));
    problem linear = linear_problem(runtime, FILE_ROWS, 0);
    store *file = allocate(1, sizeof *file);
    file->room = FILE_ROWS;
    d0_array *target = array_over(file, runtime);
    ck_assert_int_eq(d0_array_backing_grain(target), CHUNK);
    ASSERT_OK(d0_model_sample_gradients(target, linear.model, batch_of(&linear), D0_EVALUATION));
    ck_assert_int_eq(file->rows_given, FILE_ROWS);
    ck_assert(!file->has_cut_a_chunk);
    assert_closed_form(&linear, file->values);

    file->rows_given = file->room = 0;
    ASSERT_FAILS(d0_model_sample_gradients(target, linear.model, batch_of(&linear), D0_EVALUATION),
                 D0_ERR_IO, "the disk is full");
    (void)d0_runtime_wait(runtime, D0_FOREVER);
    ck_assert_int_lt(file->rows_given, FILE_ROWS / 2);
    d0_model_free(&linear.model);
    close_runtime(runtime);
    free(file);
}
END_TEST

typedef struct mishap {
    double dropout; /* which has the parts taken in order, so that rows pass between ranks */
    int64_t room;
} mishap;

static void fill_rank_1s_disk(member *self)
{
    const mishap *asked = self->context;
    problem linear = linear_problem(self->runtime, FILE_ROWS, asked->dropout);
    store *file = allocate(1, sizeof *file);
    file->room = self->rank == 1 ? asked->room : FILE_ROWS;
    d0_array *target = array_over(file, self->runtime);
    ASSERT_FAILS(d0_model_sample_gradients(target, linear.model, batch_of(&linear), D0_TRAINING),
                 D0_ERR_IO, "on rank 1", "the disk is full");
    (void)d0_runtime_wait(self->runtime, D0_FOREVER);

    int64_t first = 0, own = 0;
    file->rows_given = 0;
    file->room = FILE_ROWS;
    ASSERT_OK(d0_array_local_rows(&first, &own, target));
    ASSERT_OK(d0_model_sample_gradients(target, linear.model, batch_of(&linear), D0_TRAINING));
    ck_assert_int_eq(file->rows_given, own);
    d0_model_free(&linear.model);
    close_runtime(self->runtime);
    self->runtime = NULL;
    free(file);
}

START_TEST(a_sink_that_fails_on_one_rank_leaves_the_runtime_usable)
{
    const d0_options tight = {.size = sizeof tight, .devices = "0", .memory_limit = TIGHT};
    mishap asked = {_i % 2 ? 0.5 : 0, _i < 2 ? 0 : FILE_ROWS / 3 - CHUNK};
    try_ranks((d0_options[]){tight, tight, tight}, 3, fill_rank_1s_disk, &asked);
}
END_TEST

/* ---- Tied weights and dropout ---- */

/* The gradient of y = outer * (inner . x) is outer * x, and inner . x = 0 for `outer` itself. */
START_TEST(a_norm_overflows_only_if_it_exceeds_float32)
{
    static const float outers[] = {1, 0x1p-100F, 0};
    const float scales[] = {1, 0x1p70F, 0x1p125F, 0x1.cp125F};
    d0_runtime *runtime = open_repeated(2);
    d0_graph *graph = new_graph();
    d0_layer_options options = D0_INIT(d0_layer_options);
    d0_node *y = input_of(graph, "x", D0_SHAPE(2));
    options.flags = D0_NO_BIAS;
    ASSERT_OK(d0_nn_linear(&y, y, "inner", 1, &options));
    ASSERT_OK(d0_nn_linear(&y, y, "outer", 1, &options));
    d0_model *model = model_of(runtime, y, y, 0);
    ASSERT_OK(d0_model_write(model, "inner.weight", (float[]){0, 0}, sizeof(float[2])));
    ASSERT_OK(d0_model_write(model, "outer.weight", &outers[_i], sizeof(float)));
    float values[COUNT_OF(scales)][2];
    for (int row = 0; row < COUNT_OF(scales); row++) {
        values[row][0] = 3 * scales[row];
        values[row][1] = -4 * scales[row];
    }
    d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(COUNT_OF(scales), 2), values);
    float *norms = norms_of(model, D0_BATCH({"x", x}), D0_TRAINING);
    /* With a tiny `outer`, the first row's squares underflow. */
    for (int row = _i == 1; row < COUNT_OF(scales); row++) {
        const float expected = 5 * outers[_i] * scales[row];
        ck_assert_msg(norms[row] == expected || fabsf(norms[row] / expected - 1) < 1e-6F,
                      "row %d has the norm %g, not %g", row, norms[row], expected);
    }
    free(norms);
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

START_TEST(tied_weights_add_up)
{
    d0_runtime *runtime = open_repeated(_i);
    d0_graph *graph = new_graph();
    d0_layer_options options = D0_INIT(d0_layer_options);
    d0_node *y = input_of(graph, "x", D0_SHAPE(1));
    options.flags = D0_NO_BIAS;
    ASSERT_OK(d0_nn_linear(&y, y, "inner", 1, &options));
    options.weight = "inner.weight";
    ASSERT_OK(d0_nn_linear(&y, y, "outer", 1, &options));
    d0_model *model = model_of(runtime, y, y, 0);
    ASSERT_OK(d0_model_write(model, "inner.weight", &(float){3}, sizeof(float)));
    d0_array *x = split_array(runtime, D0_F32, D0_SHAPE(2, 1), (float[]){1, 2});
    d0_array *gradients = room_for(model, 2), *norms;
    ASSERT_OK(d0_model_sample_gradients(gradients, model, D0_BATCH({"x", x}), D0_TRAINING));
    ASSERT_VALUES(gradients, float, 6, 12);
    ASSERT_OK(d0_model_sample_norms(&norms, model, D0_BATCH({"x", x}), D0_TRAINING));
    ASSERT_VALUES(norms, float, 6, 12);
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

/* A dropped input shows as a zero in its weights' gradients. */
START_TEST(dropout_has_the_masks_of_the_next_pass)
{
    enum { ROWS = 1500 };
    d0_runtime *runtime = open_limited(_i ? 3 : 1, TIGHT);
    problem noisy = linear_problem(runtime, ROWS, 0.5);
    ASSERT_OK(d0_model_forward(noisy.model, batch_of(&noisy), D0_TRAINING));
    float *gradients = gradients_of(noisy.model, batch_of(&noisy), D0_TRAINING);
    assert_norms_match(noisy.model, batch_of(&noisy), D0_TRAINING, gradients);

    d0_array *d_x;
    d0_backward_options options = D0_INIT(d0_backward_options);
    options.input_gradients = true;
    ASSERT_OK(d0_model_forward(noisy.model, batch_of(&noisy), D0_TRAINING));
    ASSERT_OK(d0_model_backward(noisy.model, &options));
    ASSERT_OK(d0_model_input_gradient(&d_x, noisy.model, "x"));
    float *masked = read_array(d_x);
    int dropped = 0, disagreements = 0;
    for (int j = 0; j < ROWS * INPUTS; j++) {
        dropped += masked[j] == 0;
        disagreements += (masked[j] == 0) != (gradients[j / INPUTS * COLUMNS + j % INPUTS] == 0);
    }
    ck_assert_int_eq(disagreements, 0);
    ck_assert_int_gt(dropped, ROWS * INPUTS / 3);
    free(masked);
    free(gradients);
    d0_model_free(&noisy.model);
    close_runtime(runtime);
}
END_TEST

/* ---- A network with each kind of tensor ---- */

enum { IMAGES = 23, CLASSES = 5 };

static d0_node *scaled(d0_node *x)
{
    d0_own_layer layer = D0_INIT(d0_own_layer);
    layer.form = D0_ELEMENT;
    layer.forward = "y = gain * x;";
    layer.backward = "d_x = gain * d_y; d_gain = x * d_y;";
    layer.shape = d0_node_shape(x);
    layer.inputs = &(d0_named_node){"x", x};
    layer.parameters = &(d0_own_parameter){"gain", layer.shape, 1, 2};
    layer.input_count = layer.parameter_count = 1;
    ASSERT_OK(d0_nn_own_layer(&x, "scale", &layer));
    return x;
}

/* Its output has a layer that the loss does not reach. */
static problem image_problem(d0_runtime *runtime, int64_t grain)
{
    d0_graph *graph = new_graph();
    d0_layer_options again = D0_INIT(d0_layer_options);
    again.flags = D0_REUSE;
    d0_node *x = input_of(graph, "x", D0_SHAPE(3, 5, 6)), *labels, *aside, *loss;
    ASSERT_OK(d0_nn_input(&labels, graph, "labels", D0_I64, D0_SCALAR));
    ASSERT_OK(d0_nn_conv2d(&x, x, "first", 18, (d0_window){.size = {2, 3}}, NULL));
    ASSERT_OK(d0_nn_batch_norm(&x, x, "norm", NULL));
    ASSERT_OK(d0_nn_max_pool2d(&x, x, d0_square_window(2, 0, 0)));
    ASSERT_OK(d0_nn_conv2d(&x, x, "twice", 18, d0_square_window(3, 1, 1), NULL));
    ASSERT_OK(d0_nn_tanh(&x, x));
    ASSERT_OK(d0_nn_conv2d(&x, x, "twice", 18, d0_square_window(3, 1, 1), &again));
    ASSERT_OK(d0_nn_avg_pool2d(&x, x, d0_square_window(0, 0, 0)));
    ASSERT_OK(d0_nn_flatten(&x, x));
    ASSERT_OK(d0_nn_linear(&aside, x, "aside", 2, NULL));
    ASSERT_OK(d0_nn_linear(&x, scaled(x), "last", CLASSES, NULL));
    ASSERT_OK(d0_nn_cross_entropy(&loss, x, labels));

    uint8_t classes[IMAGES];
    for (int row = 0; row < IMAGES; row++)
        classes[row] = (uint8_t)(row * 3 % CLASSES);
    const problem made = {model_of(runtime, aside, loss, grain),
                          {{"x", random_array(runtime, D0_SHAPE(IMAGES, 3, 5, 6), 1)},
                           {"labels", split_array(runtime, D0_U8, D0_SHAPE(IMAGES), classes)}}};
    float *means = random_floats(18, 3);
    ASSERT_OK(d0_model_write(made.model, "norm.running_mean", means, 18 * sizeof *means));
    free(means);
    d0_graph_free(&graph);
    return made;
}

static float *gradient_of_row_alone(const problem *self, int64_t row)
{
    problem alone = *self;
    for (int i = 0; i < 2; i++)
        ASSERT_OK(d0_array_view_rows(&alone.feeds[i].array, self->feeds[i].array, row, 1));
    ASSERT_OK(d0_model_forward(self->model, batch_of(&alone), D0_EVALUATION));
    ASSERT_OK(d0_model_backward(self->model, NULL));
    return read_gradients(self->model);
}

START_TEST(each_row_has_the_gradient_of_that_row_alone)
{
    d0_runtime *runtime = open_limited(2, TIGHT);
    problem images = image_problem(runtime, 0);
    const int64_t columns = d0_model_parameter_count(images.model);
    float *gradients = gradients_of(images.model, batch_of(&images), D0_EVALUATION);
    assert_norms_match(images.model, batch_of(&images), D0_EVALUATION, gradients);
    for (int64_t row = 0; row < IMAGES; row++) {
        float *alone = gradient_of_row_alone(&images, row);
        ASSERT_CLOSE(gradients + row * columns, alone, columns, 1e-5);
        free(alone);
    }
    free(gradients);
    d0_model_free(&images.model);
    close_runtime(runtime);
}
END_TEST

START_TEST(with_a_grain_no_bit_depends_on_devices_or_parts)
{
    float *gradients[MAX_DEVICES], *norms[MAX_DEVICES];
    for (int i = 0; i < MAX_DEVICES; i++) {
        d0_runtime *runtime = open_limited(i + 1, i == 0 ? AMPLE : TIGHT / 2);
        problem images = image_problem(runtime, 2);
        const size_t values = IMAGES * (size_t)d0_model_parameter_count(images.model);
        gradients[i] = gradients_of(images.model, batch_of(&images), D0_EVALUATION);
        norms[i] = norms_of(images.model, batch_of(&images), D0_EVALUATION);
        ck_assert(memcmp((void *)gradients[i], (void *)gradients[0], values * sizeof(float)) == 0);
        ck_assert(memcmp((void *)norms[i], (void *)norms[0], IMAGES * sizeof(float)) == 0);
        d0_model_free(&images.model);
        close_runtime(runtime);
    }
    for (int i = 0; i < MAX_DEVICES; i++) {
        free(gradients[i]);
        free(norms[i]);
    }
}
END_TEST

START_TEST(the_model_stays_as_it_is)
{
    d0_runtime *runtime = open_repeated(1);
    problem linear = linear_problem(runtime, 9, 0);
    const d0_feed feeds[] = {linear.feeds[0],
                             {"passed_over", split_array(runtime, D0_I8, D0_SHAPE(1), NULL)},
                             linear.feeds[1]};
    d0_metrics metrics = D0_INIT(d0_metrics);
    float *before = gradient_of_row_alone(&linear, 4);
    free(gradients_of(linear.model, d0_batch_of(feeds, 3), D0_EVALUATION));
    float *after = read_gradients(linear.model);
    ASSERT_CLOSE(after, before, COLUMNS, 0);
    ASSERT_OK(d0_model_metrics(&metrics, linear.model, D0_EVALUATION));
    ck_assert_int_eq(metrics.rows, 1);
    ASSERT_FAILS(d0_model_backward(linear.model, NULL), D0_ERR_STATE, "forward pass");
    free(before);
    free(after);
    d0_model_free(&linear.model);
    close_runtime(runtime);
}
END_TEST

/* ---- Bad input ---- */

static void assert_both_fail(d0_array *gradients, d0_model *model, d0_batch batch, d0_mode mode,
                             d0_status status, const char *text)
{
    d0_array *norms = gradients;
    ASSERT_FAILS(d0_model_sample_gradients(gradients, model, batch, mode), status, text);
    ASSERT_FAILS(d0_model_sample_norms(&norms, model, batch, mode), status, text);
    ck_assert_ptr_null(norms);
}

/* With three devices, row 16 is in the first part, and row 13 in a later one. */
START_TEST(the_first_bad_label_is_told_with_its_row)
{
    d0_runtime *runtime = open_limited(_i ? 3 : 1, TIGHT / 2);
    problem images = image_problem(runtime, 0);
    d0_array *labels = images.feeds[1].array, *gradients = room_for(images.model, IMAGES);
    ASSERT_OK(d0_array_write_rows(labels, 13, 4, (uint8_t[]){7, 0, 0, 9}, 4));
    assert_both_fail(gradients, images.model, batch_of(&images), D0_EVALUATION, D0_ERR_VALUE,
                     "row 13 of the batch has the label 7");
    ASSERT_OK(d0_array_write_rows(labels, 13, 4, (uint8_t[]){0, 0, 0, 0}, 4));
    ASSERT_OK(d0_model_sample_gradients(gradients, images.model, batch_of(&images), D0_EVALUATION));
    assert_both_fail(gradients, images.model, batch_of(&images), D0_TRAINING, D0_ERR_UNSUPPORTED,
                     "norm: in training mode");
    d0_model_free(&images.model);
    close_runtime(runtime);
}
END_TEST

START_TEST(a_loss_of_nan_is_told_and_so_is_an_earlier_one)
{
    d0_runtime *runtime = open_repeated(2);
    problem linear = linear_problem(runtime, 4, 0);
    d0_array *gradients = split_array(runtime, D0_F32, D0_SHAPE(4, COLUMNS), NULL);
    const float y[OUTPUTS] = {0, NAN, 0}, zeros[4 * COLUMNS] = {0};
    ASSERT_OK(d0_array_write_rows(linear.feeds[1].array, 3, 1, y, sizeof y));
    ASSERT_OK(d0_model_forward(linear.model, batch_of(&linear), D0_TRAINING));
    ASSERT_FAILS(d0_model_sample_gradients(gradients, linear.model, batch_of(&linear), D0_TRAINING),
                 D0_ERR_VALUE, "training pass 1");
    ASSERT_HOLDS(gradients, zeros);
    assert_both_fail(gradients, linear.model, batch_of(&linear), D0_TRAINING, D0_ERR_VALUE, "NaN");
    d0_model_free(&linear.model);
    close_runtime(runtime);
}
END_TEST

START_TEST(what_does_not_fit_is_refused)
{
    d0_runtime *runtime = open_repeated(1), *other = open_repeated(1);
    problem linear = linear_problem(runtime, 4, 0);
    d0_model *model = linear.model;
    const d0_batch batch = batch_of(&linear);
    const d0_shape shape = D0_SHAPE(4, COLUMNS);
    const struct {
        d0_array *target;
        d0_status status;
        const char *text;
    } cases[] = {
        {NULL, D0_ERR_ARGUMENT, "'gradients' is NULL"},
        {room_for(model, 5), D0_ERR_SHAPE, "need (4, 93)"},
        {split_array(runtime, D0_F32, D0_SHAPE(4, WEIGHTS), NULL), D0_ERR_SHAPE, "(4, 90)"},
        {split_array(runtime, D0_I32, shape, NULL), D0_ERR_ARGUMENT, "not int32"},
        {shared_array(runtime, D0_F32, shape, NULL), D0_ERR_ARGUMENT, "must be split"},
        {split_array(other, D0_F32, shape, NULL), D0_ERR_ARGUMENT, "different runtimes"},
    };
    for (int i = 0; i < COUNT_OF(cases); i++)
        ASSERT_FAILS(d0_model_sample_gradients(cases[i].target, model, batch, D0_TRAINING),
                     cases[i].status, cases[i].text);

    d0_array *target = room_for(model, 4);
    d0_graph *graph = new_graph();
    d0_model *lossless = model_of(runtime, input_of(graph, "x", D0_SHAPE(INPUTS)), NULL, 0);
    ASSERT_FAILS(d0_model_sample_norms(NULL, model, batch, D0_TRAINING), D0_ERR_ARGUMENT, "norms");
    assert_both_fail(target, NULL, batch, D0_TRAINING, D0_ERR_ARGUMENT, "'model' is NULL");
    assert_both_fail(target, lossless, batch, D0_TRAINING, D0_ERR_ARGUMENT, "no loss");
    assert_both_fail(target, model, batch, D0_INFERENCE, D0_ERR_ARGUMENT, "not D0_INFERENCE");
    assert_both_fail(target, model, batch, (d0_mode)0, D0_ERR_ARGUMENT, "mode");
    assert_both_fail(target, model, d0_batch_of(linear.feeds, 1), D0_TRAINING, D0_ERR_ARGUMENT,
                     "lacks the input 'y'");
    d0_model_free(&lossless);
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(other);
    close_runtime(runtime);
}
END_TEST

START_TEST(no_rows_and_no_parameters_are_fine)
{
    d0_runtime *runtime = open_repeated(2);
    check_linear(runtime, 0);
    d0_graph *graph = new_graph();
    d0_node *x = input_of(graph, "x", D0_SHAPE(1));
    d0_model *model = model_of(runtime, x, x, 0);
    d0_array *values = random_array(runtime, D0_SHAPE(3, 1), 1), *norms;
    ASSERT_OK(
        d0_model_sample_gradients(room_for(model, 3), model, D0_BATCH({"x", values}), D0_TRAINING));
    ASSERT_OK(d0_model_sample_norms(&norms, model, D0_BATCH({"x", values}), D0_TRAINING));
    ASSERT_VALUES(norms, float, 0, 0, 0);
    d0_model_free(&model);
    d0_graph_free(&graph);
    close_runtime(runtime);
}
END_TEST

void add_sample_tests(Suite *suite)
{
    TCase *samples = add_case(suite, "samples", NULL);
    tcase_add_loop_test(samples, a_linear_model_has_the_closed_form, 1, MAX_DEVICES + 1);
    tcase_add_test(samples, rows_stay_on_their_devices);
    tcase_add_loop_test(samples, tied_weights_add_up, 1, MAX_DEVICES + 1);
    tcase_add_loop_test(samples, a_norm_overflows_only_if_it_exceeds_float32, 0, 3);
    tcase_add_test(samples, each_row_has_the_gradient_of_that_row_alone);
    tcase_add_test(samples, with_a_grain_no_bit_depends_on_devices_or_parts);

    TCase *parts = add_case(suite, "sample-parts", "cpu-only");
    tcase_add_test(parts, ranks_share_the_rows);
    tcase_add_loop_test(parts, a_file_gets_each_chunk_once_and_whole, 0, 2);
    tcase_add_loop_test(parts, a_sink_that_fails_on_one_rank_leaves_the_runtime_usable, 0, 4);
    tcase_add_loop_test(parts, dropout_has_the_masks_of_the_next_pass, 0, 2);
    tcase_add_test(parts, the_model_stays_as_it_is);
    tcase_add_loop_test(parts, the_first_bad_label_is_told_with_its_row, 0, 2);
    tcase_add_test(parts, a_loss_of_nan_is_told_and_so_is_an_earlier_one);
    tcase_add_test(parts, what_does_not_fit_is_refused);
    tcase_add_test(parts, no_rows_and_no_parameters_are_fine);
}
