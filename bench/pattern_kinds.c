#include "pattern_kinds.h"

#include "measure.h"

#include <dim0/dim0.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* How many rows or columns are checked, from the first to the last. */
enum { SAMPLES = 5 };

static const char softmax_code[] = "float top = d0_max(j, d0_size(x), x[j]);\n"
                                   "float total = d0_sum(j, d0_size(x), exp(x[j] - top));\n"
                                   "d0_for (j, d0_size(x))\n"
                                   "    y[j] = exp(x[j] - top) / total;\n";

static const char scan_code[] = "float total = 0;\n"
                                "for (long j = 0; j < d0_size(x); j++)\n"
                                "    y[j] = total += x[j];\n";

static d0_shape shape_of(const pattern *self)
{
    return D0_SHAPE(self->rows, self->width);
}

static size_t bytes_of(const pattern *self, int64_t rows)
{
    return (size_t)(rows * self->width) * sizeof(float);
}

/* ---- Preparing ---- */

static void prepare_second_array(pattern *self)
{
    require(d0_array_place(&self->other, self->x, D0_SPLIT));
}

static void prepare_factors(pattern *self)
{
    require(d0_array_from_host(&self->other, self->runtime, D0_F32, D0_SHAPE(self->width),
                               D0_SHARED, self->values));
}

static void prepare_order(pattern *self)
{
    self->order = bench_allocate(self->rows, sizeof *self->order);
    uint64_t state = 1;
    for (int64_t row = 0; row < self->rows; row++) {
        const uint64_t place = (bench_next_random(&state) >> 16) % (uint64_t)(row + 1);
        self->order[row] = self->order[place];
        self->order[place] = row;
    }
}

static void prepare_reception(pattern *self)
{
    self->received = bench_allocate(self->rows * self->width, sizeof(float));
}

static d0_status give_rows(void *context, int64_t first_row, int64_t rows, void *data)
{
    const pattern *self = context;
    memcpy(data, self->values + first_row * self->width, bytes_of(self, rows));
    return D0_OK;
}

static void prepare_source(pattern *self)
{
    d0_backing backing = D0_INIT(d0_backing);
    backing.source = give_rows;
    backing.context = self;
    backing.flags = D0_STREAM_ONLY;
    d0_array_free(&self->x);
    require(
        d0_array_from_backing(&self->x, self->runtime, D0_F32, shape_of(self), D0_SPLIT, &backing));
}

/* ---- Running ---- */

static void run_add(pattern *self)
{
    require(
        d0_map(&self->result, self->kernel, D0_ARGS(d0_in("x", self->x), d0_in("y", self->other))));
}

static void run_scale(pattern *self)
{
    require(d0_map(&self->result, self->kernel,
                   D0_ARGS(d0_in("x", self->x), d0_shared("w", self->other))));
}

static void run_reduction(pattern *self)
{
    require(d0_reduce(&self->result, self->kernel, self->kind->op, self->kind->axis,
                      D0_ARGS(d0_in("x", self->x))));
}

static void create_result(pattern *self)
{
    require(d0_array_create(&self->result, self->runtime, D0_F32, shape_of(self), D0_SPLIT));
}

static void run_rows(pattern *self)
{
    create_result(self);
    require(d0_launch(self->kernel, D0_ARGS(d0_in("x", self->x), d0_out("y", self->result))));
}

static void run_random(pattern *self)
{
    create_result(self);
    require(d0_array_random(self->result, D0_UNIFORM, 1, 0));
}

static void run_copy(pattern *self)
{
    require(d0_array_place(&self->result, self->x, D0_SPLIT));
}

static void run_take(pattern *self)
{
    require(d0_array_take(&self->result, self->x, self->order, self->rows));
}

static void run_upload(pattern *self)
{
    require(d0_array_from_host(&self->result, self->runtime, D0_F32, shape_of(self), D0_SPLIT,
                               self->values));
}

static void run_download(pattern *self)
{
    require(d0_array_read(self->x, self->received, bytes_of(self, self->rows)));
}

/* ---- Checking ---- */

static int64_t sample(int index, int64_t count)
{
    return index * (count - 1) / (SAMPLES - 1);
}

static void add_rule(double *row, const pattern *self)
{
    for (int64_t j = 0; j < self->width; j++)
        row[j] *= 2;
}

static void scale_rule(double *row, const pattern *self)
{
    for (int64_t j = 0; j < self->width; j++)
        row[j] *= self->values[j];
}

static void softmax_rule(double *row, const pattern *self)
{
    double total = 0;
    for (int64_t j = 0; j < self->width; j++)
        total += exp(row[j]);
    for (int64_t j = 0; j < self->width; j++)
        row[j] = exp(row[j]) / total;
}

static void scan_rule(double *row, const pattern *self)
{
    for (int64_t j = 1; j < self->width; j++)
        row[j] += row[j - 1];
}

static void check_rows(pattern *self)
{
    float *actual = bench_allocate(self->width, sizeof *actual);
    double *expected = bench_allocate(self->width, sizeof *expected);
    for (int index = 0; index < SAMPLES; index++) {
        const int64_t row = sample(index, self->rows);
        require(d0_array_read_rows(self->result, row, 1, actual, bytes_of(self, 1)));
        for (int64_t j = 0; j < self->width; j++)
            expected[j] = self->values[(self->order ? self->order[row] : row) * self->width + j];
        if (self->kind->rule)
            self->kind->rule(expected, self);
        for (int64_t j = 0; j < self->width; j++)
            require_close(actual[j], expected[j], 1e-4);
    }
    free(actual);
    free(expected);
}

/* Entry `entry` of the result is of `count` values that lie `stride` apart. */
static void check_entry(pattern *self, int64_t entry, const float *first, int64_t count,
                        int64_t stride)
{
    union {
        float sum;
        int64_t index;
    } actual;
    const size_t bytes = d0_type_size(d0_array_type(self->result));
    require(self->kind->axis == D0_AXIS_ALL
                ? d0_array_read(self->result, &actual, bytes)
                : d0_array_read_rows(self->result, entry, 1, &actual, bytes));
    double sum = 0;
    float top = first[0];
    int64_t best = 0;
    for (int64_t i = 0; i < count; i++) {
        sum += first[i * stride];
        if (first[i * stride] > top)
            top = first[(best = i) * stride];
    }
    if (self->kind->op == D0_SUM)
        require_close(actual.sum, sum, 1e-5);
    else
        require_close((double)actual.index, (double)best, 0);
}

static void check_reduction(pattern *self)
{
    if (self->kind->axis == D0_AXIS_ALL) {
        check_entry(self, 0, self->values, self->rows * self->width, 1);
        return;
    }
    for (int index = 0; index < SAMPLES; index++) {
        const int64_t row = sample(index, self->rows), column = sample(index, self->width);
        if (self->kind->axis == D0_AXIS_ROWS)
            check_entry(self, row, self->values + row * self->width, self->width, 1);
        else
            check_entry(self, column, self->values + column, self->rows, self->width);
    }
}

static void check_random(pattern *self)
{
    d0_array *mean;
    float value;
    require(
        d0_reduce(&mean, self->kernel, D0_MEAN, D0_AXIS_ALL, D0_ARGS(d0_in("x", self->result))));
    require(d0_array_read(mean, &value, sizeof value));
    d0_array_free(&mean);
    /* Seven standard deviations, and rounding. */
    require_close(value, 0.5, 4 / sqrt((double)(self->rows * self->width)) + 1e-5);
}

static void check_download(pattern *self)
{
    if (memcmp(self->received, self->values, bytes_of(self, self->rows)) != 0)
        bench_fail("wrong result: the values that came back differ");
}

#define REDUCTION(operation, over)                                                                 \
    .passes = 1, .run = run_reduction, .check = check_reduction, .code = "x", .op = (operation),   \
    .axis = (over)

static const pattern_kind kinds[] = {
    {"add", 3, run_add, check_rows, .rule = add_rule, .prepare = prepare_second_array,
     .code = "x + y"},
    {"scale", 2, run_scale, check_rows, .rule = scale_rule, .prepare = prepare_factors,
     .code = "x * w"},
    {"sum", REDUCTION(D0_SUM, D0_AXIS_ALL)},
    {"sum-rows", REDUCTION(D0_SUM, D0_AXIS_ROWS)},
    {"sum-columns", REDUCTION(D0_SUM, D0_AXIS_0)},
    {"argmax", REDUCTION(D0_ARGMAX, D0_AXIS_ALL)},
    {"argmax-rows", REDUCTION(D0_ARGMAX, D0_AXIS_ROWS)},
    {"argmax-columns", REDUCTION(D0_ARGMAX, D0_AXIS_0)},
    {"softmax", 2, run_rows, check_rows, .rule = softmax_rule, .code = softmax_code,
     .form = D0_TEAM_ROW},
    {"scan", 2, run_rows, check_rows, .rule = scan_rule, .code = scan_code, .form = D0_SERIAL_ROW},
    {"random", 1, run_random, check_random, .code = "x"},
    {"copy", 2, run_copy, .check = check_rows},
    {"take", 2, run_take, check_rows, .prepare = prepare_order},
    {"upload", 1, run_upload, .check = check_rows},
    {"download", 1, run_download, check_download, .prepare = prepare_reception},
    {"stream", REDUCTION(D0_SUM, D0_AXIS_ALL), .prepare = prepare_source},
};

const pattern_kind *find_pattern_kind(const char *name, size_t length)
{
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (strlen(kinds[i].name) == length && memcmp(kinds[i].name, name, length) == 0)
            return &kinds[i];
    return NULL;
}

void pattern_open(pattern *self)
{
    const pattern_kind *kind = self->kind;
    require(d0_array_from_host(&self->x, self->runtime, D0_F32, shape_of(self), D0_SPLIT,
                               self->values));
    if (kind->code)
        require(d0_kernel_create(&self->kernel, self->runtime,
                                 kind->form ? kind->form : D0_EXPRESSION, kind->code, NULL));
    if (kind->prepare)
        kind->prepare(self);
}

void pattern_close(pattern *self)
{
    d0_array_free(&self->result);
    d0_array_free(&self->other);
    d0_array_free(&self->x);
    d0_kernel_free(&self->kernel);
    require(d0_runtime_wait(self->runtime, D0_FOREVER));
    free(self->order);
    free(self->received);
}
