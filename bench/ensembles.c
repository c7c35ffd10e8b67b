/* ensemble and ensemble-mixed: Adam steps on the summed loss of many perceptrons. */
#include "../examples/pairs.h"
#include "workloads.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { LIKE_MODELS = 40, LIKE_ROWS = 256, WIDEST = 64 };

static const double learning_rate = 1e-3;

typedef struct fitting {
    d0_runtime *runtime;
    d0_ensemble *ensemble;
} fitting;

static void take_step(void *context)
{
    fitting *self = context;
    require(d0_ensemble_step(self->ensemble));
    require(d0_runtime_wait(self->runtime, D0_FOREVER));
}

/* ---- The check: the first step of each sub-model, on the host ---- */

/* A layer's weight, and then its bias. */
typedef float layer_values[WIDEST * WIDEST + WIDEST];
typedef double layer_sums[WIDEST * WIDEST + WIDEST];

typedef struct snapshot {
    layer_values layers[MOST_LAYERS];
} snapshot;

typedef d0_status (*reader)(d0_ensemble *, int64_t, const char *, void *, size_t);

static void take_snapshot(snapshot *into, reader read, d0_ensemble *ensemble, int64_t submodel,
                          const perceptron *kind)
{
    for (int layer = 0; layer < kind->layers; layer++) {
        const size_t outputs = (size_t)kind->widths[layer + 1];
        const size_t weights = outputs * (size_t)kind->widths[layer];
        char name[32];
        (void)snprintf(name, sizeof name, "%d.weight", 2 * layer);
        require(read(ensemble, submodel, name, into->layers[layer], weights * sizeof(float)));
        (void)snprintf(name, sizeof name, "%d.bias", 2 * layer);
        require(
            read(ensemble, submodel, name, into->layers[layer] + weights, outputs * sizeof(float)));
    }
}

static double activated(const perceptron *kind, double value)
{
    return kind->activate == d0_nn_tanh ? tanh(value) : fmax(value, 0);
}

static double slope_at_output(const perceptron *kind, double output)
{
    return kind->activate == d0_nn_tanh ? 1 - output * output : output > 0;
}

/* Fills in each layer's outputs from the input, which is values[0]. */
static void host_forward(double values[][WIDEST], const perceptron *kind, const snapshot *start)
{
    for (int layer = 0; layer < kind->layers; layer++) {
        const int64_t inputs = kind->widths[layer], outputs = kind->widths[layer + 1];
        for (int64_t o = 0; o < outputs; o++) {
            double sum = start->layers[layer][outputs * inputs + o];
            for (int64_t i = 0; i < inputs; i++)
                sum += start->layers[layer][o * inputs + i] * values[layer][i];
            values[layer + 1][o] = layer + 1 < kind->layers ? activated(kind, sum) : sum;
        }
    }
}

static void host_backward(layer_sums *gradients, double values[][WIDEST], double slope,
                          const perceptron *kind, const snapshot *start)
{
    double slopes[MOST_LAYERS + 1][WIDEST] = {{0}};
    slopes[kind->layers][0] = slope;
    for (int layer = kind->layers - 1; layer >= 0; layer--) {
        const int64_t inputs = kind->widths[layer], outputs = kind->widths[layer + 1];
        for (int64_t o = 0; o < outputs; o++) {
            const double above = slopes[layer + 1][o];
            gradients[layer][outputs * inputs + o] += above;
            for (int64_t i = 0; i < inputs; i++) {
                gradients[layer][o * inputs + i] += above * values[layer][i];
                slopes[layer][i] += above * start->layers[layer][o * inputs + i] *
                                    slope_at_output(kind, values[layer][i]);
            }
        }
    }
}

/* Gives the loss. */
static double host_pass(layer_sums *gradients, const member *self, const snapshot *start)
{
    const int64_t inputs = self->kind->widths[0];
    float *x = bench_allocate(self->rows, (inputs + 1) * (int64_t)sizeof *x);
    float *target = x + self->rows * inputs;
    double loss = 0, values[MOST_LAYERS + 1][WIDEST] = {{0}};
    require(d0_array_read(self->x, x, d0_array_bytes(self->x)));
    require(d0_array_read(self->target, target, d0_array_bytes(self->target)));
    for (int64_t row = 0; row < self->rows; row++) {
        for (int64_t i = 0; i < inputs; i++)
            values[0][i] = x[row * inputs + i];
        host_forward(values, self->kind, start);
        const double error = values[self->kind->layers][0] - target[row];
        loss += error * error / (double)self->rows;
        host_backward(gradients, values, 2 * error / (double)self->rows, self->kind, start);
    }
    free(x);
    return loss;
}

/* The gradients are judged by their distance, with room for a value that rounding puts on the other
 * side of a ReLU's kink. */
static void check_member(d0_ensemble *ensemble, int64_t number, const member *self,
                         const snapshot *start)
{
    const perceptron *kind = self->kind;
    layer_sums expected[MOST_LAYERS] = {{0}};
    snapshot gradients, after;
    double loss, distance = 0, length = 0;
    require(d0_ensemble_loss(&loss, ensemble, number));
    require_close(loss, host_pass(expected, self, start), 1e-4);
    take_snapshot(&gradients, d0_ensemble_read_gradient, ensemble, number, kind);
    take_snapshot(&after, d0_ensemble_read, ensemble, number, kind);
    for (int layer = 0; layer < kind->layers; layer++)
        for (int64_t i = 0; i < (kind->widths[layer] + 1) * kind->widths[layer + 1]; i++) {
            const double found = gradients.layers[layer][i];
            distance += pow(found - expected[layer][i], 2);
            length += pow(expected[layer][i], 2);
            require_within((double)after.layers[layer][i] - start->layers[layer][i],
                           -learning_rate * found / (fabs(found) + 1e-8), 1e-3 * learning_rate);
        }
    require_within(sqrt(distance / length), 0, 0.03);
}

static void check(fitting *self, const member *members, int64_t count)
{
    snapshot *starts = bench_allocate(count, sizeof *starts);
    for (int64_t i = 0; i < count; i++)
        take_snapshot(&starts[i], d0_ensemble_read, self->ensemble, i, members[i].kind);
    take_step(self);
    for (int64_t i = 0; i < count; i++)
        check_member(self->ensemble, i, &members[i], &starts[i]);
    free(starts);
}

/* ---- The workloads ---- */

static double measure(d0_runtime *runtime, member *members, int64_t count, double seconds)
{
    fitting work = {.runtime = runtime};
    require(members_draw(members, count, runtime, 0));
    require(members_gather(&work.ensemble, members, count, runtime, 0));

    check(&work, members, count);
    const double rate = bench_rate(take_step, &work, 1, seconds);

    d0_ensemble_free(&work.ensemble);
    return rate;
}

double measure_ensemble(d0_runtime *runtime, const bench_options *options)
{
    member members[LIKE_MODELS];
    for (int i = 0; i < LIKE_MODELS; i++)
        members[i] =
            (member){.kind = &wide_perceptron, .rows = options->rows ? options->rows : LIKE_ROWS};
    return measure(runtime, members, LIKE_MODELS, options->seconds);
}

double measure_ensemble_mixed(d0_runtime *runtime, const bench_options *options)
{
    enum { COUNT = 2 * USUAL_PAIRS };
    member members[COUNT];
    for (int i = 0; i < COUNT; i++)
        members[i] = pair_member(i, options->rows ? options->rows : FIRST_PAIR_ROWS);
    return measure(runtime, members, COUNT, options->seconds);
}
