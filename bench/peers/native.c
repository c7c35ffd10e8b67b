/* The workloads in C with OpenMP. bench/compare builds it for the machine at hand:
 *
 *   cc -O3 -march=native -ffast-math -fopenmp native.c ../measure.c -o native -lm
 *   OMP_PROC_BIND=true ./native anneal-large
 */
#include "../measure.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] = "usage: native anneal-large|anneal-small [--rows N] [--seconds S]\n";

enum { WIDTH = 100 };

typedef struct chain {
    const double *a, *b;
    int64_t lines;
    int steps;
    double energy;
    _Alignas(64) double w[WIDTH];
} chain;

static double energy(const double *a, const double *b, const double *w, int64_t lines)
{
    double sum = 0;
#pragma omp parallel for reduction(+ : sum)
    for (int64_t i = 0; i < lines; i++) {
#pragma omp simd reduction(+ : sum)
        for (int k = 0; k < WIDTH; k++)
            sum += fabs(a[i * WIDTH + k] * w[k] - b[i * WIDTH + k]);
    }
    return sum;
}

static void run_steps(void *context)
{
    chain *self = context;
    for (int i = 0; i < self->steps; i++) {
        long k = lrand48() % WIDTH;
        double old = self->w[k];
        self->w[k] += 0.2 * (drand48() - 0.5);
        double trial = energy(self->a, self->b, self->w, self->lines);
        if (trial < self->energy || drand48() < exp(self->energy - trial))
            self->energy = trial;
        else
            self->w[k] = old;
    }
}

static double anneal(int64_t lines, int steps, double seconds)
{
    double *a = bench_allocate(lines * WIDTH, sizeof *a);
    double *b = bench_allocate(lines * WIDTH, sizeof *b);
    for (int64_t i = 0; i < lines * WIDTH; i++) {
        a[i] = drand48();
        b[i] = a[i] * (double)(i % WIDTH) / WIDTH;
    }
    chain state = {.a = a, .b = b, .lines = lines, .steps = steps};
    state.energy = energy(a, b, state.w, lines);
    double rate = bench_rate(run_steps, &state, steps, seconds);
    free(a);
    free(b);
    return rate;
}

int main(int argc, char **argv)
{
    bench_options options = bench_parse_options(argc, argv, usage);
    bench_refuse_training_options(&options, usage);
    if (options.values)
        bench_refuse(usage, "--values does not apply to", options.workload);
    double rate;
    if (strcmp(options.workload, "anneal-large") == 0)
        rate = anneal((options.rows ? options.rows : 2000) * 1000, 2, options.seconds);
    else if (strcmp(options.workload, "anneal-small") == 0)
        rate = anneal((options.rows ? options.rows : 64) * 10, 20000, options.seconds);
    else
        bench_refuse(usage, "an unknown workload", options.workload);
    bench_report(options.workload, "openmp", rate, "iterations/s");
    return 0;
}
