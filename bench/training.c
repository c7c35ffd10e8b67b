/* convnet, resnet18 and oddnet: training steps on one batch of random images. */
#include "../examples/networks.h"
#include "oddnet.h"
#include "workloads.h"

#include <dim0/dim0.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double learning_rate = 3e-4;

typedef struct training {
    int64_t rows, channels, side;
    int64_t *labels;
    d0_feed feeds[2];
    d0_model *model;
    d0_optimizer *optimizer;
} training;

static d0_batch batch_of(const training *self)
{
    return d0_batch_of(self->feeds, 2);
}

static void take_step(void *context)
{
    training *self = context;
    double loss;
    require(d0_optimizer_train_step(self->optimizer, batch_of(self)));
    require(d0_runtime_wait(d0_model_runtime(self->model), D0_FOREVER));
    require(d0_model_loss(&loss, self->model));
}

/* ---- The check. All parameters lie in one array, by their columns. ---- */

typedef enum transfer { READ, READ_GRADIENTS, WRITE } transfer;

static void transfer_all(d0_model *model, transfer what, float *flat)
{
    for (int64_t i = 0; i < d0_model_tensor_count(model); i++) {
        d0_tensor_info info = D0_INIT(d0_tensor_info);
        require(d0_model_describe(&info, model, i));
        if (info.column < 0)
            continue;
        size_t bytes = sizeof *flat;
        for (int axis = 0; axis < info.shape.rank; axis++)
            bytes *= (size_t)info.shape.dims[axis];
        float *values = flat + info.column;
        require(what == WRITE  ? d0_model_write(model, info.name, values, bytes)
                : what == READ ? d0_model_read(model, info.name, values, bytes)
                               : d0_model_read_gradient(model, info.name, values, bytes));
    }
}

/* The host's cross-entropy of the model's logits, with which the model's loss must agree. */
static double checked_loss(training *self)
{
    d0_array *output;
    float *logits = bench_allocate(self->rows * CLASS_COUNT, sizeof *logits);
    double loss, expected = 0;
    require(d0_model_forward(self->model, batch_of(self), D0_TRAINING));
    require(d0_model_loss(&loss, self->model));
    require(d0_model_output(&output, self->model));
    require(d0_array_read(output, logits, d0_array_bytes(output)));
    d0_array_free(&output);
    for (int64_t i = 0; i < self->rows; i++) {
        const float *row = logits + i * CLASS_COUNT;
        double total = 0;
        for (int j = 0; j < CLASS_COUNT; j++)
            total += exp((double)row[j]);
        expected += (log(total) - row[self->labels[i]]) / (double)self->rows;
    }
    free(logits);
    require_close(loss, expected, 1e-5);
    return expected;
}

/* A little way along the gradient, on either side, the loss changes as the gradient says. */
static void check_slope(training *self, const float *start, const float *gradients, float *moved)
{
    const int64_t count = d0_model_parameter_count(self->model);
    double square = 0, rise = 0, expected = 0;
    for (int64_t i = 0; i < count; i++)
        square += (double)gradients[i] * gradients[i];
    const double reach = fmin(1e-3 / square, 1e-2 / sqrt(square));
    for (int side = -1; side <= 1; side += 2) {
        for (int64_t i = 0; i < count; i++) {
            moved[i] = (float)(start[i] + side * reach * gradients[i]);
            expected += side * ((double)moved[i] - start[i]) * gradients[i];
        }
        transfer_all(self->model, WRITE, moved);
        rise += side * checked_loss(self);
    }
    require_close(rise, expected, 0.05);
}

/* Adam's first step moves each parameter by the learning rate, unless its gradient is tiny. */
static void check_update(const float *start, const float *gradients, const float *after,
                         int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        const double expected = -learning_rate * gradients[i] / (fabsf(gradients[i]) + 1e-8);
        require_within((double)after[i] - start[i], expected, 1e-3 * learning_rate);
    }
}

static void check(training *self)
{
    const int64_t count = d0_model_parameter_count(self->model);
    float *start = bench_allocate(3 * count, sizeof *start);
    float *gradients = start + count, *moved = gradients + count;
    transfer_all(self->model, READ, start);
    take_step(self);
    transfer_all(self->model, READ_GRADIENTS, gradients);
    transfer_all(self->model, READ, moved);
    check_update(start, gradients, moved, count);
    check_slope(self, start, gradients, moved);
    free(start);
}

/* ---- The workloads ---- */

static training make_model(d0_runtime *runtime, const bench_options *options)
{
    const int64_t grain = options->is_reproducible ? REPRODUCIBLE_GRAIN : 0;
    if (strcmp(options->workload, "oddnet") == 0)
        return (training){ODDNET_BATCH_ROWS, ODDNET_CHANNELS, ODDNET_SIDE,
                          .model = oddnet_create(runtime, grain)};
    const network *kind = network_named(options->workload);
    training made = {.rows = kind->batch_rows, .channels = IMAGE_CHANNELS, .side = IMAGE_SIDE};
    require(network_create(&made.model, runtime, kind, 0, grain));
    return made;
}

/* Cut between devices where a dataset would cut it. */
static void make_batch(training *self, d0_runtime *runtime)
{
    const d0_shape shape = D0_SHAPE(self->rows, self->channels, self->side, self->side);
    const int64_t grain = d0_model_grain(self->model) ? d0_model_grain(self->model) : 1;
    d0_array *images, *labels;
    uint64_t state = 1;
    self->labels = bench_allocate(self->rows, sizeof *self->labels);
    for (int64_t i = 0; i < self->rows; i++)
        self->labels[i] = (int64_t)(bench_next_random(&state) >> 40) % CLASS_COUNT;
    require(d0_array_create_in_grains(&images, runtime, D0_F32, shape, grain));
    require(d0_array_random(images, D0_NORMAL, 0, 0));
    require(d0_array_create_in_grains(&labels, runtime, D0_I64, D0_SHAPE(self->rows), grain));
    require(d0_array_write(labels, self->labels, d0_array_bytes(labels)));
    self->feeds[0] = (d0_feed){"images", images};
    self->feeds[1] = (d0_feed){"labels", labels};
}

double measure_training(d0_runtime *runtime, const bench_options *options)
{
    training work = make_model(runtime, options);
    work.rows = options->rows ? options->rows : work.rows;
    /* Its last batch norms see one value a row, and over so few the loss has no steady slope. */
    if (strcmp(options->workload, "resnet18") == 0 && work.rows < 4)
        bench_fail("resnet18 needs 4 rows or more for its check");
    d0_optimizer_options adam = D0_INIT(d0_optimizer_options);
    require(d0_optimizer_defaults(&adam, D0_ADAM));
    adam.learning_rate = learning_rate;
    require(d0_optimizer_create(&work.optimizer, work.model, &adam));
    make_batch(&work, runtime);

    double rate;
    if (options->first_step_only) {
        rate = bench_rate_once(take_step, &work, (double)work.rows);
    } else {
        check(&work);
        rate = bench_rate(take_step, &work, (double)work.rows, options->seconds);
    }

    d0_optimizer_free(&work.optimizer);
    d0_model_free(&work.model);
    free(work.labels);
    return rate;
}
