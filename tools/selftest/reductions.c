/* Every operation and every path of a reduction. Each pair of them is a program to compile, so sums
 * take all the paths, and the other operations share them out. */
#include "staples.h"

#include <inttypes.h>
#include <math.h>

typedef struct extents {
    int64_t rows, columns;
} extents;

/* Each list ends with no rows. Rows of 129 to 1024 elements are long to a CPU and short to a GPU.
 */
static const extents short_rows[] = {{1, 5}, {70001, 3}, {1031, 100}, {257, 128}, {0, 0}};
static const extents long_rows[] = {{3, 4097}, {130, 1025}, {2, 300001}, {0, 0}};
static const extents all_long_rows[] = {{3, 4097}, {1, 70001},   {2, 300001}, {301, 129},
                                        {67, 700}, {4099, 1031}, {0, 0}};
static const extents columns[] = {{2, 7}, {70001, 2}, {5000, 33}, {131, 1030}, {0, 0}};

typedef struct reduction {
    d0_op op;
    d0_axis axis;
    d0_type type;
    const extents *shapes;
} reduction;

typedef enum seasoning { PLAIN, WITH_TIES, WITH_NAN } seasoning;

static const char *const seasoning_names[] = {"", " with ties", " with NaN"};

static void *input_for(const reduction *what, int64_t count, seasoning extra)
{
    void *values = random_values(what->type, count);
    if (what->type != D0_F32)
        return values;
    float *x = values;
    for (int64_t i = 0; i < count; i++) {
        /* Products stay far from overflow and from denormals, which a device may flush. */
        if (what->op == D0_PROD)
            x[i] = 1 + x[i] * 0x1p-10f;
        else if (what->op == OWN_OP)
            x[i] *= 0x1p-12f;
        else if (extra == WITH_TIES)
            x[i] = floorf(x[i]) + 0.5f;
    }
    if (extra == WITH_NAN) {
        x[count / 2] = -NAN;
        x[count / 3] = INFINITY;
        x[count - 1] = NAN;
    }
    return x;
}

/* For a device whose float32 division need only be within 2.5 ulp. */
static void expect_means(d0_array *found, table input)
{
    const float *sums = reduce_on_host(D0_SUM, D0_AXIS_ROWS, input);
    double *means = zeros(input.rows, sizeof *means);
    for (int64_t row = 0; row < input.rows; row++)
        means[row] = sums[row] / (double)input.columns;
    expect_close("result", found, means, 2.5, 0);
}

static void reduce_once(const trial *self, d0_op op, extents shape, seasoning extra)
{
    const reduction *what = self->detail;
    const table input = {what->type, shape.rows, shape.columns,
                         input_for(what, shape.rows * shape.columns, extra)};
    about("%" PRId64 " x %" PRId64 " of %s%s", shape.rows, shape.columns, d0_type_name(what->type),
          seasoning_names[extra]);
    d0_array *x = split_array(what->type, D0_SHAPE(shape.rows, shape.columns), input.values);
    d0_array *result = reduce_values(value_kernel(), op, what->axis, x);
    const void *expected = reduce_on_host(what->op, what->axis, input);
    if (what->op == D0_PROD && extra == PLAIN && !isnormal(*(const float *)expected))
        fail("the host's product is out of range, so a match would prove nothing");
    if (what->op == D0_MEAN && !self->divides_exactly)
        expect_means(result, input);
    else
        expect_array("result", result, reduced_type(what->op, what->type), expected);
}

static void check_reduction(const trial *self)
{
    const reduction *what = self->detail;
    d0_op op = what->op;
    if (op == OWN_OP)
        MUST(d0_op_define(&op, self->runtime, "a + b + a * b", "0", NULL));
    for (const extents *shape = what->shapes; shape->rows; shape++)
        reduce_once(self, op, *shape, PLAIN);
    if (what->op == D0_ARGMIN || what->op == D0_ARGMAX)
        reduce_once(self, op, what->shapes[2], WITH_TIES);
    if (what->type == D0_F32 && what->op != D0_MEAN)
        reduce_once(self, op, what->shapes[2], WITH_NAN);
}

#define REDUCTION(op, axis, type, shapes)                                                          \
    .run = check_reduction, .detail = &(const reduction)                                           \
    {                                                                                              \
        op, axis, type, shapes                                                                     \
    }

const check reduction_checks[] = {
    {"sum-short", "A sum over everything, of short rows",
     REDUCTION(D0_SUM, D0_AXIS_ALL, D0_F32, short_rows)},
    {"sum-long", "A sum over everything, of long rows",
     REDUCTION(D0_SUM, D0_AXIS_ALL, D0_F32, all_long_rows)},
    {"sum-columns", "Sums over dimension 0", REDUCTION(D0_SUM, D0_AXIS_0, D0_F32, columns)},
    {"sum-within-rows", "Sums within short rows",
     REDUCTION(D0_SUM, D0_AXIS_ROWS, D0_F32, short_rows)},
    {"sum-integers", "A sum of int32 in 64 bits",
     REDUCTION(D0_SUM, D0_AXIS_ALL, D0_I32, long_rows)},
    {"sum-float64", "A sum of float64, of long rows", .flags = NEEDS_FLOAT64,
     REDUCTION(D0_SUM, D0_AXIS_ALL, D0_F64, long_rows)},
    {"mean", "Means within long rows", REDUCTION(D0_MEAN, D0_AXIS_ROWS, D0_F32, long_rows)},
    {"prod", "A product of short rows", REDUCTION(D0_PROD, D0_AXIS_ALL, D0_F32, short_rows)},
    {"min", "The least of long rows", REDUCTION(D0_MIN, D0_AXIS_ALL, D0_F32, long_rows)},
    {"max", "The greatest over dimension 0", REDUCTION(D0_MAX, D0_AXIS_0, D0_F32, columns)},
    {"argmin", "The first least of long rows",
     REDUCTION(D0_ARGMIN, D0_AXIS_ALL, D0_F32, long_rows)},
    {"argmax", "The first greatest within short rows",
     REDUCTION(D0_ARGMAX, D0_AXIS_ROWS, D0_F32, short_rows)},
    {"own", "An operation of the caller's", REDUCTION(OWN_OP, D0_AXIS_ALL, D0_F32, long_rows)},
    {.name = NULL},
};
