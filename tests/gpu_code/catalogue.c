/* Makes dim0 launch each kind of kernel that it generates, for observer.cc to see.
 *
 *     catalogue            every entry, on a few rows of its own width
 *     catalogue WIDTH...   the access patterns, on enough rows of each width to fill work-groups
 *
 * Each job's launches follow a line "job NAME WIDTH". */
#include <dim0/dim0.h>
#include <dim0/extend.h>

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { FEW_ROWS = 3, PATTERN_ELEMENTS = 1 << 13, MOST_INPUTS = 12, OWN_OP = -1 };

typedef struct job job;

typedef struct entry {
    const char *name;
    void (*run)(job *self);
    d0_type type;
    int64_t width;
    d0_form form;
    const char *code;
    d0_op op;
    d0_axis axis;
    int inputs;
    bool is_pattern;
} entry;

struct job {
    const entry *what;
    d0_runtime *runtime;
    d0_kernel *kernel;
    d0_op op;
    int64_t rows, width;
    d0_array *arrays[MOST_INPUTS + 4];
    int array_count;
};

static void must(d0_status status)
{
    if (status == D0_OK)
        return;
    fprintf(stderr, "catalogue: %s\n", d0_error_message());
    exit(1);
}

static int64_t *new_numbers(int64_t count)
{
    int64_t *numbers = calloc((size_t)count, sizeof *numbers);
    if (!numbers)
        must(d0_error_set(D0_ERR_MEMORY, "out of memory"));
    return numbers;
}

/* Freed when the job ends. */
static d0_array **slot(job *self)
{
    return &self->arrays[self->array_count++];
}

static d0_array *zeros(job *self, d0_type type, d0_shape shape, d0_placement placement)
{
    d0_array **array = slot(self);
    must(d0_array_create(array, self->runtime, type, shape, placement));
    return *array;
}

static d0_array *matrix(job *self)
{
    return zeros(self, self->what->type, D0_SHAPE(self->rows, self->width), D0_SPLIT);
}

static d0_array *value_a_row(job *self)
{
    return zeros(self, self->what->type, D0_SHAPE(self->rows), D0_SPLIT);
}

static d0_array *lone_value(job *self, d0_type type)
{
    return zeros(self, type, D0_SCALAR, D0_SHARED);
}

/* `args` has room for one more. */
static void map_or_reduce(job *self, d0_arg *args, size_t count)
{
    args[count] = d0_result_type(self->what->type);
    const d0_args all = d0_args_of(args, count + 1);
    must(self->op ? d0_reduce(slot(self), self->kernel, self->op, self->what->axis, all)
                  : d0_map(slot(self), self->kernel, all));
}

/* ---- Ways to bind the arguments ---- */

static void dense(job *self)
{
    static const char *const names[MOST_INPUTS] = {"a", "b", "c", "d", "e", "f",
                                                   "g", "h", "i", "j", "k", "l"};
    d0_arg args[MOST_INPUTS + 1];
    size_t count = 0;
    do
        args[count] = d0_in(names[count], matrix(self));
    while ((int)++count < self->what->inputs);
    map_or_reduce(self, args, count);
}

static void broadcast(job *self)
{
    d0_array *row = zeros(self, self->what->type, D0_SHAPE(self->width), D0_SHARED);
    d0_arg args[4] = {d0_in("a", matrix(self)), d0_shared("w", row), d0_in("r", value_a_row(self))};
    map_or_reduce(self, args, 3);
}

static void four_axes(job *self)
{
    const d0_type type = self->what->type;
    d0_arg args[5] = {
        d0_in("a", zeros(self, type, D0_SHAPE(self->rows, 2, 3, self->width), D0_SPLIT)),
        d0_in("b", zeros(self, type, D0_SHAPE(self->rows, 1, 3), D0_SPLIT)),
        d0_shared("w", zeros(self, type, D0_SHAPE(2, 1, self->width), D0_SHARED)),
        d0_table("t", zeros(self, type, D0_SHAPE(2), D0_SHARED))};
    map_or_reduce(self, args, 4);
}

/* The type is left to a probe. */
static void untyped(job *self)
{
    must(d0_map(slot(self), self->kernel, D0_ARGS(d0_in("a", matrix(self)))));
}

static void x_to_y(job *self)
{
    must(d0_launch(self->kernel, D0_ARGS(d0_in("x", matrix(self)), d0_out("y", matrix(self)))));
}

static void chosen_row(job *self)
{
    must(d0_launch(self->kernel,
                   D0_ARGS(d0_inout("x", matrix(self)), d0_only_row(lone_value(self, D0_I32)))));
}

static void chosen_row_sum(job *self)
{
    const d0_type type = self->what->type;
    must(d0_launch(self->kernel,
                   D0_ARGS(d0_in("x", matrix(self)), d0_only_row(lone_value(self, D0_I64)),
                           d0_reduced("s", type, D0_SUM, D0_AXIS_ALL, lone_value(self, type)))));
}

static void ragged(job *self)
{
    const d0_type type = self->what->type;
    int64_t *lengths = new_numbers(self->rows);
    for (int64_t row = 0; row < self->rows; row++)
        lengths[row] = self->width + (row % 3 - 1) * (self->width / 2);
    d0_array **x = slot(self);
    must(d0_ragged_create(x, self->runtime, type, D0_SHAPE(self->rows, D0_RAGGED), lengths));
    free(lengths);
    must(d0_launch(
        self->kernel,
        D0_ARGS(d0_in("x", *x), d0_scratch("t", type, 2 * self->width),
                d0_reduced("s", type, D0_SUM, D0_AXIS_ALL, lone_value(self, type)),
                d0_reduced("m", type, D0_ARGMAX, D0_AXIS_ALL, lone_value(self, D0_I64)))));
}

static void take(job *self)
{
    int64_t *rows = new_numbers(self->rows);
    for (int64_t row = 0; row < self->rows; row++)
        rows[row] = self->rows - 1 - row;
    d0_array *source = matrix(self);
    must(d0_array_take(slot(self), source, rows, self->rows));
    free(rows);
}

/* A stop flag brings in the latch. */
static void loop_until(job *self)
{
    d0_loop *loop = NULL;
    d0_loop_options options = D0_INIT(d0_loop_options);
    options.until = lone_value(self, D0_BOOL);
    d0_array *state = zeros(self, self->what->type, D0_SHAPE(self->width), D0_SHARED);
    must(d0_loop_begin(&loop, self->runtime));
    must(d0_launch(self->kernel, D0_ARGS(d0_inout("w", state), d0_out("stop", options.until))));
    must(d0_loop_end(loop));
    must(d0_loop_run(loop, 8, &options, NULL));
    d0_loop_free(&loop);
}

/* ---- The entries ---- */

#define TWELVE "a * b + c * d + e * f + g * h + i * j + k * l"
#define SOFTMAX(type)                                                                              \
    type " top = d0_max(j, d0_size(x), x[j]);\n" type                                              \
         " total = d0_sum(j, d0_size(x), exp(x[j] - top));\n"                                      \
         "d0_for (j, d0_size(x)) y[j] = exp(x[j] - top) / total;"
#define SCAN "float s = 0; for (long j = 0; j < d0_size(x); j++) y[j] = s += x[j];"
#define RAGGED_TEAM                                                                                \
    "d0_for (j, d0_length(x)) t[j] = x[j] * d0_uniform();\n"                                       \
    "s = d0_sum(j, d0_length(x), t[j]); m = d0_min(j, d0_length(x), x[j]);"
#define RAGGED_SERIAL                                                                              \
    "for (long j = 0; j < d0_length(x); j++) { t[j] = x[j] * d0_uniform(); s += t[j / 2]; } m = "  \
    "s;"
#define PROPOSE "w[d0_below(d0_size(w))] += d0_normal64(); stop = exp(w[0]) < d0_uniform64() - 1;"

#define EXPRESSION(text) .form = D0_EXPRESSION, .code = (text)
#define FORM(which, text) .form = (which), .code = (text)
#define OVER(operation, where) .op = (operation), .axis = D0_AXIS_##where
#define PATTERN .is_pattern = true

static const entry entries[] = {
    {"add-f32", dense, D0_F32, 3, EXPRESSION("a + b"), .inputs = 2, PATTERN},
    {"add-i8", dense, D0_I8, 3, EXPRESSION("a + b"), .inputs = 2, PATTERN},
    {"broadcast-f64", broadcast, D0_F64, 3, EXPRESSION("a * w - r"), PATTERN},
    {"twelve-inputs-f64", dense, D0_F64, 3, EXPRESSION(TWELVE), .inputs = 12},
    {"four-axes-f32", four_axes, D0_F32, 3,
     FORM(D0_ELEMENT, "if (a < b) return; d0_result = a * w + t[d0_index(1)];")},
    {"scale-f32", dense, D0_F32, 3, EXPRESSION("a * 2")},
    {"normal-f32", dense, D0_F32, 3, EXPRESSION("d0_normal()")},
    {"probed-exp-f64", untyped, D0_F64, 3, EXPRESSION("exp(a)")},
    {"chosen-row-f32", chosen_row, D0_F32, 3, FORM(D0_ELEMENT, "x += 1;")},

    {"sum-f32", dense, D0_F32, 3, EXPRESSION("a"), OVER(D0_SUM, ALL), PATTERN},
    {"sum-rows-f32", dense, D0_F32, 2000, EXPRESSION("a"), OVER(D0_SUM, ROWS), PATTERN},
    {"sum-columns-f32", dense, D0_F32, 3, EXPRESSION("a"), OVER(D0_SUM, 0), PATTERN},
    {"misfit-f64", broadcast, D0_F64, 2000, EXPRESSION("fabs(a * w - r)"), OVER(D0_SUM, ALL),
     PATTERN},
    {"mean-four-axes-f64", four_axes, D0_F64, 3, EXPRESSION("a * w - b"), OVER(D0_MEAN, ALL)},
    {"sum-twelve-inputs-f32", dense, D0_F32, 2000, EXPRESSION(TWELVE), OVER(D0_SUM, ALL),
     .inputs = 12},
    {"sum-normal-f64", dense, D0_F64, 3, EXPRESSION("d0_normal64()"), OVER(D0_SUM, ALL)},
    {"prod-i8", dense, D0_I8, 3, EXPRESSION("a"), OVER(D0_PROD, ALL)},
    {"min-columns-i8", dense, D0_I8, 3, EXPRESSION("a"), OVER(D0_MIN, 0), PATTERN},
    {"max-columns-f64", dense, D0_F64, 3, EXPRESSION("a"), OVER(D0_MAX, 0)},
    {"max-f64", dense, D0_F64, 2000, EXPRESSION("a"), OVER(D0_MAX, ALL)},
    {"own-op-f32", dense, D0_F32, 3, EXPRESSION("a"), OVER(OWN_OP, ALL)},
    {"argmax-f32", dense, D0_F32, 3, EXPRESSION("a"), OVER(D0_ARGMAX, ALL), PATTERN},
    {"argmax-rows-f32", dense, D0_F32, 3, EXPRESSION("a"), OVER(D0_ARGMAX, ROWS), PATTERN},
    {"argmin-columns-f64", broadcast, D0_F64, 3, EXPRESSION("a * w - r"), OVER(D0_ARGMIN, 0)},

    {"team-softmax-f32", x_to_y, D0_F32, 3, FORM(D0_TEAM_ROW, SOFTMAX("float")), PATTERN},
    {"team-softmax-f64", x_to_y, D0_F64, 300, FORM(D0_TEAM_ROW, SOFTMAX("double"))},
    {"team-ragged-f32", ragged, D0_F32, 300, FORM(D0_TEAM_ROW, RAGGED_TEAM), PATTERN},
    {"team-chosen-row-f64", chosen_row_sum, D0_F64, 3,
     FORM(D0_TEAM_ROW, "s = d0_sum(j, d0_size(x), x[j]);")},
    {"serial-scan-f32", x_to_y, D0_F32, 3, FORM(D0_SERIAL_ROW, SCAN), PATTERN},
    {"serial-ragged-f32", ragged, D0_F32, 3, FORM(D0_SERIAL_ROW, RAGGED_SERIAL)},
    {"single-in-loop-f64", loop_until, D0_F64, 3, FORM(D0_SINGLE, PROPOSE)},

    {"take-f32", take, D0_F32, 3, PATTERN},
    {"take-i8", take, D0_I8, 3, PATTERN},
};

static void run(job *self, int64_t rows, int64_t width)
{
    printf("job %s %" PRId64 "\n", self->what->name, width);
    self->rows = rows;
    self->width = width;
    self->what->run(self);
    must(d0_runtime_wait(self->runtime, D0_FOREVER));
    while (self->array_count > 0)
        d0_array_free(&self->arrays[--self->array_count]);
    fflush(stdout);
}

static void run_pattern(job *self, const char *width_text)
{
    char *end = NULL;
    const int64_t width = strtoll(width_text, &end, 10);
    if (*end || width < 1)
        must(d0_error_set(D0_ERR_ARGUMENT, "'%s' is no width", width_text));
    const int64_t rows = width < PATTERN_ELEMENTS / 2 ? PATTERN_ELEMENTS / width : 2;
    /* Each team is alike, and costs Oclgrind a whole work-group. */
    run(self, self->what->form == D0_TEAM_ROW && rows > FEW_ROWS ? FEW_ROWS : rows, width);
}

int main(int argc, char **argv)
{
    d0_runtime *runtime = NULL;
    d0_options options = D0_INIT(d0_options);
    options.flags = D0_NO_DISK_CACHE; /* a program that comes from there has no source */
    must(d0_runtime_open(&runtime, &options));
    for (const entry *what = entries; what < entries + sizeof entries / sizeof *entries; what++) {
        job one = {.what = what, .runtime = runtime, .op = what->op};
        if (what->op == OWN_OP)
            must(d0_op_define(&one.op, runtime, "sqrt(a * a + b * b)", "0", NULL));
        if (what->code)
            must(d0_kernel_create(&one.kernel, runtime, what->form, what->code, NULL));
        if (argc == 1)
            run(&one, FEW_ROWS, what->width);
        for (int i = 1; i < argc && what->is_pattern; i++)
            run_pattern(&one, argv[i]);
        d0_kernel_free(&one.kernel);
    }
    must(d0_runtime_close(&runtime));
    return 0;
}
