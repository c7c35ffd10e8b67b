/* Sums of random float32, bound by arithmetic, by memory, or by the exchanges between ranks. */
#include "workloads.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

enum { TURNS = 10000 };

/* So near 1 that the first turn still counts in the last. */
static const float decay = 0.9999f;

static const char recurrence[] = "float v = 0;\n"
                                 "for (int i = 0; i < turns; i++)\n"
                                 "    v = fma(v, decay, x);\n"
                                 "d0_result = v;\n";

typedef struct summation {
    d0_kernel *kernel;
    d0_args args;
    float total;
} summation;

static void run_summation(void *context)
{
    summation *self = context;
    d0_array *total;
    require(d0_reduce(&total, self->kernel, D0_SUM, D0_AXIS_ALL, self->args));
    require(d0_array_read(total, &self->total, sizeof self->total));
    d0_array_free(&total);
}

/* Unlike d0_array_random's, the values are the same for every shape of `count` elements. */
static d0_array *random_array(d0_runtime *runtime, d0_shape shape, int64_t count, double *sum)
{
    float *values = bench_uniform_values(count);
    *sum = 0;
    for (int64_t i = 0; i < count; i++)
        *sum += values[i];

    d0_array *array;
    require(d0_array_from_host(&array, runtime, D0_F32, shape, D0_SPLIT, values));
    free(values);
    return array;
}

double measure_compute(d0_runtime *runtime, const bench_options *options)
{
    int64_t rows = options->rows ? options->rows : 100000;
    double sum;
    d0_array *x = random_array(runtime, D0_SHAPE(rows), rows, &sum);
    const d0_arg args[] = {d0_in("x", x), d0_f32("decay", decay), d0_i32("turns", TURNS),
                           d0_result_type(D0_F32)};
    summation work = {.args = d0_args_of(args, sizeof args / sizeof *args)};
    require(d0_kernel_create(&work.kernel, runtime, D0_SERIAL_ROW, recurrence, NULL));

    /* Each row is x times a geometric series, to within a rounding a turn. */
    double series = (1 - pow(decay, TURNS)) / (1 - (double)decay);
    run_summation(&work);
    require_close(work.total, sum * series, TURNS * (double)FLT_EPSILON / 2);

    return bench_rate(run_summation, &work, (double)rows, options->seconds);
}

double measure_sum_narrow(d0_runtime *runtime, const bench_options *options)
{
    int64_t count = options->values ? options->values : 1000000000, rows = options->rows;
    if (rows && count % rows != 0)
        bench_fail("%" PRId64 " values do not make %" PRId64 " equal rows", count, rows);
    double sum;
    d0_shape shape = rows ? D0_SHAPE(rows, count / rows) : D0_SHAPE(count);
    d0_array *x = random_array(runtime, shape, count, &sum);
    const d0_arg input = d0_in("x", x);
    summation work = {.args = d0_args_of(&input, 1)};
    require(d0_kernel_expr(&work.kernel, runtime, "x"));

    run_summation(&work);
    require_close(work.total, sum, 1e-5);

    return bench_rate(run_summation, &work, 1e-9 * (double)d0_array_bytes(x), options->seconds);
}

static void run_column_sums(void *context)
{
    summation *self = context;
    d0_array *totals;
    require(d0_reduce(&totals, self->kernel, D0_SUM, D0_AXIS_0, self->args));
    require(d0_array_wait(totals, D0_FOREVER));
    d0_array_free(&totals);
}

double measure_sum_ranks(d0_runtime *runtime, const bench_options *options)
{
    const int64_t rows = options->rows ? options->rows : d0_runtime_rank_count(runtime);
    const int64_t width = options->values ? options->values : 1;
    if (width > INT32_MAX / rows)
        bench_fail("sum-ranks takes fewer than 2^31 values in all");
    double sum, found = 0;
    d0_array *totals, *x = random_array(runtime, D0_SHAPE(rows, width), rows * width, &sum);
    const d0_arg input = d0_in("x", x);
    summation work = {.args = d0_args_of(&input, 1)};
    require(d0_kernel_expr(&work.kernel, runtime, "x"));

    float *columns = bench_allocate(width, sizeof *columns);
    require(d0_reduce(&totals, work.kernel, D0_SUM, D0_AXIS_0, work.args));
    require(d0_array_read(totals, columns, d0_array_bytes(totals)));
    for (int64_t i = 0; i < width; i++)
        found += columns[i];
    require_close(found, sum, 1e-5);
    d0_array_free(&totals);
    free(columns);

    return bench_rate(run_column_sums, &work, 1, options->seconds);
}
