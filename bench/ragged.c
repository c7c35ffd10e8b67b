/* ragged: Adam steps of the model of examples/ragged, on batches whose lengths differ. */
#include "../examples/ragged_model.h"
#include "workloads.h"

#include <math.h>
#include <stdlib.h>

enum { ITEMS = 256, LONGEST = 49, BATCHES = 8 };
enum { WIDTH = HIDDEN_FEATURES, HEAD_WIDTH = WIDTH / ATTENTION_HEADS, PACKED = 3 * WIDTH };

/* ---- The model on the host. Its parameters are flat, in the order of their layers. ---- */

/* Returns the parameters after this layer's. */
static const double *linear(double *y, const double *x, int64_t rows, int64_t in, int64_t out,
                            const double *weight)
{
    const double *bias = weight + out * in;
    for (int64_t row = 0; row < rows; row++)
        for (int64_t j = 0; j < out; j++) {
            double sum = bias[j];
            for (int64_t k = 0; k < in; k++)
                sum += x[row * in + k] * weight[j * in + k];
            y[row * out + j] = sum;
        }
    return bias + out;
}

/* For one entry and one head. */
static void attend(double *y, const double *query, const double *keys, int64_t length)
{
    const double *values = keys + WIDTH;
    double sums[HEAD_WIDTH] = {0}, total = 0;
    for (int64_t other = 0; other < length; other++) {
        double score = 0;
        for (int k = 0; k < HEAD_WIDTH; k++)
            score += query[k] * keys[other * PACKED + k];
        const double weight = exp(score / sqrt(HEAD_WIDTH));
        total += weight;
        for (int k = 0; k < HEAD_WIDTH; k++)
            sums[k] += weight * values[other * PACKED + k];
    }
    for (int k = 0; k < HEAD_WIDTH; k++)
        y[k] = sums[k] / total;
}

static double item_logit(const float *entries, int64_t length, const double *parameters)
{
    static double a[LONGEST * PACKED], b[LONGEST * PACKED];
    for (int64_t i = 0; i < length * ENTRY_FEATURES; i++)
        a[i] = entries[i];
    parameters = linear(b, a, length, ENTRY_FEATURES, WIDTH, parameters);
    for (int64_t i = 0; i < length * WIDTH; i++)
        b[i] = fmax(b[i], 0);
    parameters = linear(a, b, length, WIDTH, WIDTH, parameters);
    parameters = linear(b, a, length, WIDTH, PACKED, parameters);
    for (int64_t i = 0; i < length; i++)
        for (int head = 0; head < WIDTH; head += HEAD_WIDTH)
            attend(a + i * WIDTH + head, b + i * PACKED + head, b + WIDTH + head, length);
    parameters = linear(b, a, length, WIDTH, WIDTH, parameters);
    double mean[WIDTH] = {0}, logit = 0;
    for (int64_t i = 0; i < length * WIDTH; i++)
        mean[i % WIDTH] += b[i] / (double)length;
    linear(&logit, mean, 1, WIDTH, 1, parameters);
    return logit;
}

static double host_loss(const item_set *items, const double *parameters)
{
    double total = 0;
    for (int64_t item = 0; item < items->count; item++) {
        const int64_t *offset = &items->offsets[item];
        const double logit = item_logit(items->entries + offset[0] * ENTRY_FEATURES,
                                        offset[1] - offset[0], parameters);
        total += log1p(exp(logit)) - logit * items->labels[item];
    }
    return total / (double)items->count;
}

/* ---- The check ---- */

static double *read_flat(d0_model *model,
                         d0_status (*read)(d0_model *, const char *, void *, size_t))
{
    const int64_t count = d0_model_parameter_count(model);
    float *narrow = bench_allocate(count, sizeof *narrow);
    for (int64_t tensor = d0_model_tensor_count(model), end = count; tensor-- > 0;) {
        d0_tensor_info info = D0_INIT(d0_tensor_info);
        require(d0_model_describe(&info, model, tensor));
        require(read(model, info.name, narrow + info.column,
                     (size_t)(end - info.column) * sizeof *narrow));
        end = info.column;
    }
    double *wide = bench_allocate(count, sizeof *wide);
    for (int64_t i = 0; i < count; i++)
        wide[i] = narrow[i];
    free(narrow);
    return wide;
}

/* The loss is the host's, and rises along the gradient's signs as fast as the gradient says. */
static void check(d0_model *model, d0_batch batch, const item_set *items)
{
    const double nudge = 1e-9;
    double loss = 0, slope = 0;
    require(d0_model_forward(model, batch, D0_TRAINING));
    require(d0_model_backward(model, NULL));
    require(d0_model_loss(&loss, model));
    double *parameters = read_flat(model, d0_model_read);
    double *gradients = read_flat(model, d0_model_read_gradient);
    const double expected = host_loss(items, parameters);
    require_close(loss, expected, 1e-5);
    for (int64_t i = 0; i < d0_model_parameter_count(model); i++) {
        parameters[i] += copysign(nudge, gradients[i]);
        slope += fabs(gradients[i]);
    }
    require_close(slope, (host_loss(items, parameters) - expected) / nudge, 1e-3);
    free(parameters);
    free(gradients);
}

/* ---- The steps ---- */

typedef struct training {
    d0_model *model;
    d0_optimizer *optimizer;
    d0_feed feeds[BATCHES][2];
} training;

static void add_batch(training *self, int number, int64_t count, uint64_t *state)
{
    d0_runtime *runtime = d0_model_runtime(self->model);
    d0_feed *feeds = self->feeds[number];
    item_set items;
    require(items_draw(&items, count, 1, LONGEST, state));
    feeds[0].name = "entries";
    feeds[1].name = "labels";
    require(d0_ragged_from_offsets(&feeds[0].array, runtime, D0_F32,
                                   D0_SHAPE(count, D0_RAGGED, ENTRY_FEATURES), items.offsets,
                                   items.entries, items.entry_bytes));
    require(d0_array_from_host(&feeds[1].array, runtime, D0_F32, D0_SHAPE(count, 1), D0_SPLIT,
                               items.labels));
    if (number == 0)
        check(self->model, d0_batch_of(feeds, 2), &items);
    items_free(&items);
}

/* Reading a weight waits for the last update. */
static void train(void *context)
{
    training *self = context;
    float bias = 0;
    for (int number = 0; number < BATCHES; number++)
        require(d0_optimizer_train_step(self->optimizer, d0_batch_of(self->feeds[number], 2)));
    require(d0_model_read(self->model, "head.bias", &bias, sizeof bias));
}

double measure_ragged(d0_runtime *runtime, const bench_options *options)
{
    const int64_t items = options->rows ? options->rows : ITEMS;
    d0_optimizer_options adam = D0_INIT(d0_optimizer_options);
    training work;
    uint64_t state = 0;
    require(ragged_model_create(&work.model, runtime, 0));
    require(d0_optimizer_defaults(&adam, D0_ADAM));
    require(d0_optimizer_create(&work.optimizer, work.model, &adam));
    for (int number = 0; number < BATCHES; number++)
        add_batch(&work, number, items, &state);

    const double rate = bench_rate(train, &work, (double)(BATCHES * items), options->seconds);
    d0_optimizer_free(&work.optimizer);
    d0_model_free(&work.model);
    return rate;
}
