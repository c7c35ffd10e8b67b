/* A training step, against central differences of the same network on the host, in float64. */
#include "check.h"

#include <dim0/nn.h>
#include <math.h>

enum { ROWS = 7, INS = 2, OUTS = 3, SIDE = 4, PIXELS = SIDE * SIDE, CLASSES = 4 };
enum { POOLED = OUTS * PIXELS / 4 };

/* Where each parameter starts. */
enum {
    FILTER = 0,
    SCALE = FILTER + OUTS * INS * 9,
    SHIFT = SCALE + OUTS,
    WEIGHT = SHIFT + OUTS,
    BIAS = WEIGHT + CLASSES * POOLED,
    PARAMETERS = BIAS + CLASSES,
};

static const int64_t LABELS[ROWS] = {0, 3, 1, 1, 2, 0, 3};

static d0_model *make_model(d0_runtime *runtime)
{
    d0_graph *graph = NULL;
    d0_node *x = NULL, *labels = NULL, *loss = NULL;
    d0_model *model = NULL;
    d0_layer_options plain = D0_INIT(d0_layer_options);
    plain.flags = D0_NO_BIAS;
    MUST(d0_graph_create(&graph));
    MUST(d0_nn_input(&x, graph, "x", D0_F32, D0_SHAPE(INS, SIDE, SIDE)));
    MUST(d0_nn_input(&labels, graph, "labels", D0_I64, D0_SCALAR));
    MUST(d0_nn_conv2d(&x, x, "conv", OUTS, d0_square_window(3, 1, 1), &plain));
    MUST(d0_nn_batch_norm(&x, x, "norm", NULL));
    MUST(d0_nn_max_pool2d(&x, x, d0_square_window(2, 2, 0)));
    MUST(d0_nn_flatten(&x, x));
    MUST(d0_nn_linear(&x, x, "fc", CLASSES, NULL));
    MUST(d0_nn_cross_entropy(&loss, x, labels));
    MUST(d0_model_create(&model, runtime, x, loss, NULL));
    d0_graph_free(&graph);
    return model;
}

static float *read_parameters(d0_model *model)
{
    const char *const names[] = {"conv.weight", "norm.weight", "norm.bias", "fc.weight", "fc.bias"};
    const int starts[] = {FILTER, SCALE, SHIFT, WEIGHT, BIAS, PARAMETERS};
    float *values = zeros(PARAMETERS, sizeof *values);
    for (int i = 0; i < COUNT_OF(names); i++)
        MUST(d0_model_read(model, names[i], values + starts[i],
                           (size_t)(starts[i + 1] - starts[i]) * sizeof *values));
    return values;
}

/* ---- On the host ---- */

static double convolve(const float *image, const double *filter, int pixel)
{
    double sum = 0;
    for (int tap = 0; tap < INS * 9; tap++) {
        const int down = pixel / SIDE + tap % 9 / 3 - 1, across = pixel % SIDE + tap % 3 - 1;
        if (down >= 0 && down < SIDE && across >= 0 && across < SIDE)
            sum += filter[tap] * image[tap / 9 * PIXELS + down * SIDE + across];
    }
    return sum;
}

static void pool_channel(double pooled[ROWS][POOLED], const float *x, const double *p, int out)
{
    double y[ROWS * PIXELS], mean = 0, variance = 0;
    for (int i = 0; i < ROWS * PIXELS; i++) {
        y[i] = convolve(x + i / PIXELS * INS * PIXELS, p + FILTER + out * INS * 9, i % PIXELS);
        mean += y[i] / (ROWS * PIXELS);
    }
    for (int i = 0; i < ROWS * PIXELS; i++)
        variance += (y[i] - mean) * (y[i] - mean) / (ROWS * PIXELS);
    for (int i = 0; i < ROWS * PIXELS; i++) {
        const int down = i % PIXELS / SIDE, across = i % SIDE;
        const double value =
            (y[i] - mean) / sqrt(variance + 1e-5) * p[SCALE + out] + p[SHIFT + out];
        double *cell = &pooled[i / PIXELS][out * PIXELS / 4 + down / 2 * (SIDE / 2) + across / 2];
        *cell = down % 2 || across % 2 ? fmax(*cell, value) : value;
    }
}

static double loss_on_host(const float *x, const double *p)
{
    double pooled[ROWS][POOLED] = {{0}}, loss = 0;
    for (int out = 0; out < OUTS; out++)
        pool_channel(pooled, x, p, out);
    for (int row = 0; row < ROWS; row++) {
        double total = 0;
        for (int k = 0; k < CLASSES; k++) {
            double logit = p[BIAS + k];
            for (int i = 0; i < POOLED; i++)
                logit += p[WEIGHT + k * POOLED + i] * pooled[row][i];
            total += exp(logit);
            loss -= k == LABELS[row] ? logit : 0;
        }
        loss += log(total);
    }
    return loss / ROWS;
}

/* With a learning rate of 1. */
static double *step_on_host(const float *x, const float *start)
{
    const double step = 1e-7;
    double p[PARAMETERS], *stepped = zeros(PARAMETERS, sizeof *stepped);
    for (int i = 0; i < PARAMETERS; i++)
        p[i] = start[i];
    for (int i = 0; i < PARAMETERS; i++) {
        p[i] = start[i] + step;
        const double above = loss_on_host(x, p);
        p[i] = start[i] - step;
        stepped[i] = start[i] - (above - loss_on_host(x, p)) / (2 * step);
        p[i] = start[i];
    }
    return stepped;
}

static void check_step(const trial *self)
{
    const int16_t *bits = random_values(D0_I16, ROWS * INS * PIXELS);
    float x[ROWS * INS * PIXELS];
    for (int i = 0; i < COUNT_OF(x); i++)
        x[i] = bits[i] * 0x1p-15f;
    d0_model *model = make_model(self->runtime);
    d0_optimizer *optimizer = NULL;
    d0_optimizer_options options = D0_INIT(d0_optimizer_options);
    MUST(d0_optimizer_defaults(&options, D0_SGD));
    options.learning_rate = 1;
    MUST(d0_optimizer_create(&optimizer, model, &options));
    const double *expected = step_on_host(x, read_parameters(model));
    MUST(d0_optimizer_train_step(
        optimizer, D0_BATCH({"x", split_array(D0_F32, D0_SHAPE(ROWS, INS, SIDE, SIDE), x)},
                            {"labels", split_array(D0_I64, D0_SHAPE(ROWS), LABELS)})));
    expect_close("parameters", shared_array(D0_F32, D0_SHAPE(PARAMETERS), read_parameters(model)),
                 expected, 0, 1e-5);
    d0_optimizer_free(&optimizer);
    d0_model_free(&model);
}

const check training_checks[] = {
    {"step", "Convolution, batch norm, pooling, a linear layer and SGD", .run = check_step},
    {.name = NULL},
};
