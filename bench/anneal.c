/* The anneal workloads: the example's annealer, as it is. */
#include "workloads.h"

#include "../examples/annealer.h"

#include <math.h>
#include <stdlib.h>

enum { WIDTH = 100, SEED = 1, MOST_STEPS_TO_MOVE = 1000 };

typedef struct batch {
    annealer *annealer;
    int64_t steps;
} batch;

static void run_batch(void *context)
{
    const batch *self = context;
    double energy;
    require(d0_loop_run(annealer_loop(self->annealer), self->steps, NULL, NULL));
    require(annealer_energy(self->annealer, &energy));
}

/* The pseudo-Huber loss, by more of Newton's steps than it needs: arithmetic, not memory. */
static const char costly_misfit[] = "double r = a * trial - b, square = 1 + r * r, root = square;\n"
                                    "#pragma unroll\n"
                                    "for (int i = 0; i < 32; i++)\n"
                                    "    root = (root + square / root) / 2;\n"
                                    "misfit = root - 1;";

static double host_term(double residual, const char *misfit)
{
    return misfit ? sqrt(1 + residual * residual) - 1 : fabs(residual);
}

static double host_energy(d0_array *a, d0_array *b, const double *w, const char *misfit)
{
    d0_shape shape = d0_array_shape(a);
    int64_t length = shape.dims[1] * WIDTH;
    size_t bytes = (size_t)length * sizeof(double);
    double *row_a = bench_allocate(length, sizeof(double));
    double *row_b = bench_allocate(length, sizeof(double));
    double energy = 0;
    for (int64_t row = 0; row < shape.dims[0]; row++) {
        require(d0_array_read_rows(a, row, 1, row_a, bytes));
        require(d0_array_read_rows(b, row, 1, row_b, bytes));
        double row_energy = 0;
        for (int64_t i = 0; i < length; i++)
            row_energy += host_term(row_a[i] * w[i % WIDTH] - row_b[i], misfit);
        energy += row_energy;
    }
    free(row_a);
    free(row_b);
    return energy;
}

/* At the start w is 0, where the energy does not depend on `a` and would prove little. */
static void step_until_moved(annealer *self, double *w)
{
    for (int step = 0; step < MOST_STEPS_TO_MOVE; step++) {
        require(d0_loop_run(annealer_loop(self), 1, NULL, NULL));
        require(annealer_weights(self, w));
        for (int k = 0; k < WIDTH; k++)
            if (w[k] != 0)
                return;
    }
    bench_fail("wrong result: the annealer accepts no step");
}

static double measure(d0_runtime *runtime, d0_shape shape, int64_t steps, double seconds,
                      const char *misfit)
{
    d0_array *a, *b, *planted;
    batch work = {.steps = steps};
    require(annealer_plant(&a, &b, &planted, runtime, shape, SEED));
    require(annealer_create(&work.annealer, a, b, SEED, misfit));

    double w[WIDTH], energy;
    step_until_moved(work.annealer, w);
    require(annealer_energy(work.annealer, &energy));
    require_close(energy, host_energy(a, b, w, misfit), 1e-10);

    double rate = bench_rate(run_batch, &work, (double)steps, seconds);
    annealer_free(&work.annealer);
    return rate;
}

double measure_anneal_large(d0_runtime *runtime, const bench_options *options)
{
    int64_t rows = options->rows ? options->rows : 2000;
    return measure(runtime, D0_SHAPE(rows, 1000, WIDTH), 2, options->seconds, NULL);
}

double measure_anneal_small(d0_runtime *runtime, const bench_options *options)
{
    int64_t rows = options->rows ? options->rows : 64;
    int64_t steps = rows <= 64 ? 5000 : 5000 * 64 / rows + 1;
    return measure(runtime, D0_SHAPE(rows, 10, WIDTH), steps, options->seconds, NULL);
}

typedef struct lone_sum {
    d0_kernel *kernel;
    d0_array *a, *b, *w;
    double energy;
} lone_sum;

static void run_lone_sum(void *context)
{
    lone_sum *self = context;
    d0_array *sum;
    require(d0_reduce(&sum, self->kernel, D0_SUM, D0_AXIS_ALL,
                      D0_ARGS(d0_in("a", self->a), d0_in("b", self->b), d0_shared("w", self->w))));
    require(d0_array_read(sum, &self->energy, sizeof self->energy));
    d0_array_free(&sum);
}

double measure_sum_small(d0_runtime *runtime, const bench_options *options)
{
    const d0_shape shape = D0_SHAPE(options->rows ? options->rows : 2, 10, WIDTH);
    lone_sum work;
    double w[WIDTH];
    require(annealer_plant(&work.a, &work.b, &work.w, runtime, shape, SEED));
    require(d0_array_random(work.w, D0_UNIFORM, SEED + 1, 0));
    require(d0_array_read(work.w, w, sizeof w));
    require(d0_kernel_expr(&work.kernel, runtime, "fabs(a * w - b)"));
    run_lone_sum(&work);
    require_close(work.energy, host_energy(work.a, work.b, w, NULL), 1e-10);
    return bench_rate(run_lone_sum, &work, 1, options->seconds);
}

double measure_anneal_compute(d0_runtime *runtime, const bench_options *options)
{
    int64_t rows = options->rows ? options->rows : 256;
    return measure(runtime, D0_SHAPE(rows, 10, WIDTH), 20, options->seconds, costly_misfit);
}
