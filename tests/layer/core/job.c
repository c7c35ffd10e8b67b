#include "job.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char logged[8192];

static void note_warning(void *context, const char *message)
{
    (void)context;
    size_t length = strlen(logged);
    snprintf(logged + length, sizeof logged - length, "%s\n", message);
}

d0_options options_for(const char *devices)
{
    d0_options options = D0_INIT(d0_options);
    options.devices = devices;
    options.log = note_warning;
    /* Rows that moved with the timing would upset the counts. */
    options.balance = D0_BALANCE_NEVER;
    logged[0] = '\0';
    return options;
}

const char *warnings(void)
{
    return logged;
}

struct job open_job(const char *devices)
{
    return open_job_with(options_for(devices));
}

struct job open_job_with(d0_options options)
{
    struct job job;
    ASSERT_OK(d0_runtime_open(&job.runtime, &options));
    job.add = make_kernel(job.runtime, D0_EXPRESSION, "x + k");
    job.same = make_kernel(job.runtime, D0_EXPRESSION, "x");
    job.x = make_ramp(job.runtime, ROWS, COLUMNS);
    ASSERT_OK(d0_runtime_wait(job.runtime, D0_FOREVER));
    return job;
}

int32_t *ramp_values(int64_t count, int32_t start)
{
    int32_t *values = allocate(count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = start + (int32_t)i;
    return values;
}

d0_array *make_ramp(d0_runtime *runtime, int64_t rows, int64_t columns)
{
    int32_t *values = ramp_values(rows * columns, 0);
    d0_array *array = split_array(runtime, D0_I32, D0_SHAPE(rows, columns), values);
    free(values);
    return array;
}

void assert_ramp(d0_array *array, int32_t start)
{
    int32_t *expected = ramp_values(shape_elements(d0_array_shape(array)), start);
    ASSERT_HOLDS(array, expected);
    free(expected);
}

d0_status try_add(d0_array **result, struct job job, d0_array *x, int32_t k, d0_event **event)
{
    const d0_arg arguments[] = {d0_in("x", x), d0_i32("k", k), d0_result_type(D0_I32),
                                d0_signal(event)};
    return d0_map(result, job.add, d0_args_of(arguments, event ? 4 : 3));
}

d0_array *add(struct job job, d0_array *x, int32_t k, d0_event **event)
{
    d0_array *result;
    ASSERT_OK(try_add(&result, job, x, k, event));
    return result;
}

d0_array *reduce(struct job job, d0_array *x, d0_axis axis)
{
    d0_array *result;
    ASSERT_OK(d0_reduce(&result, job.same, D0_SUM, axis, D0_ARGS(d0_in("x", x))));
    return result;
}

int64_t sum_of(struct job job, d0_array *x)
{
    d0_array *result = reduce(job, x, D0_AXIS_ALL);
    int64_t sum = -1;
    ASSERT_OK(d0_array_read(result, &sum, sizeof sum));
    d0_array_free(&result);
    return sum;
}

void start_counting(struct job job)
{
    ASSERT_OK(d0_runtime_wait(job.runtime, D0_FOREVER));
    ck_assert_int_eq(TOTAL(violations), 0);
    gpu->reset_counters();
}
