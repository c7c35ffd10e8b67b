#include "sweep.h"

#include "harness.h"
#include "reference.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SHORT_ROW_LIMIT = 128, MAX_MARGIN = 5 };

typedef struct trial {
    d0_type type;
    d0_op op;
    d0_axis axis;
    d0_shape shape;
    void *values;
    void *expected; /* NULL if dim0 must refuse */
    char description[256];
} trial;

static d0_status reduce_with(d0_array **result, d0_kernel *identity, d0_array *array, d0_op op,
                             d0_axis axis)
{
    return d0_reduce(result, identity, op, axis,
                     D0_ARGS(d0_in("x", array), d0_result_type(d0_array_type(array))));
}

d0_status try_reduce(d0_array **result, d0_array *array, d0_op op, d0_axis axis)
{
    d0_kernel *kernel = make_kernel(d0_array_runtime(array), D0_EXPRESSION, "x");
    d0_status status = reduce_with(result, kernel, array, op, axis);
    d0_kernel_free(&kernel);
    return status;
}

d0_array *reduce_array(d0_array *array, d0_op op, d0_axis axis)
{
    d0_array *result;
    ASSERT_OK(try_reduce(&result, array, op, axis));
    return result;
}

/* ---- Making a trial ---- */

static double telling_float(uint64_t *state, d0_op op)
{
    double fraction = ldexp((double)(next_random(state) >> 11), -53) - 0.5;
    if (op == D0_PROD) /* near 1 or -1, so that a long product neither overflows nor vanishes */
        return (random_below(state, 8) ? 1 : -1) * (1 + fraction / 64);
    return ldexp(fraction, (int)random_below(state, 12));
}

void *telling_values(uint64_t *state, d0_type type, d0_op op, int64_t count)
{
    void *values = allocate(count, d0_type_size(type));
    bool compares = op != D0_SUM && op != D0_PROD && op != D0_MEAN;
    bool many_ties = compares && random_below(state, 2);
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits = many_ties ? (uint64_t)random_below(state, 40) - 20 : next_random(state);
        if (!is_float(type)) /* an odd product never wraps to 0 */
            store_integer(type, values, i, op == D0_PROD ? bits | 1 : bits);
        else
            store_float(type, values, i, many_ties ? (int64_t)bits : telling_float(state, op));
    }
    if (type == D0_BOOL && op == D0_PROD && count > 0)
        store_integer(type, values, random_below(state, count), next_random(state));
    return values;
}

static int64_t pick_row_length(uint64_t *state, unsigned path)
{
    static const int64_t short_edges[] = {0, 1, 1, 2, 3, 7, 8, 9, 16, 31, 64, 65, 96, 127, 128};
    static const int64_t long_edges[] = {129,  130,  255,  256,  257,  1023,  1024, 1025,
                                         4095, 4096, 4097, 4224, 8192, 12289, 20481};
    bool is_long = path == LONG_ROWS || (path == COLUMNS && random_below(state, 2));
    if (random_below(state, 3) == 0)
        return is_long ? SHORT_ROW_LIMIT + 1 + random_below(state, 9000)
                       : 1 + random_below(state, SHORT_ROW_LIMIT);
    return is_long ? long_edges[random_below(state, COUNT_OF(long_edges))]
                   : short_edges[random_below(state, COUNT_OF(short_edges))];
}

static int64_t pick_rows(uint64_t *state, int64_t limit)
{
    static const int64_t edges[] = {0,   1,   2,    3,    4,    5,    127,  128,
                                    129, 257, 1023, 1024, 1025, 4095, 4096, 4097};
    int64_t rows = edges[random_below(state, COUNT_OF(edges))];
    return rows <= limit && random_below(state, 3) ? rows : 1 + random_below(state, limit);
}

/* Deals the prime factors of the row's length out over a random number of axes. */
static d0_shape pick_shape(uint64_t *state, unsigned path, int64_t max_elements)
{
    int64_t length = pick_row_length(state, path);
    int64_t max_rows = max_elements / (length > 0 ? length : 1);
    d0_shape shape = {.rank = 2 + (int)random_below(state, D0_MAX_RANK - 1)};
    if (length == 1 && random_below(state, 4))
        shape.rank = 1;
    shape.dims[0] = pick_rows(state, max_rows > 0 ? max_rows : 1);
    for (int axis = 1; axis < shape.rank; axis++)
        shape.dims[axis] = 1;
    if (length == 0)
        shape.dims[1 + random_below(state, shape.rank - 1)] = 0;
    for (int64_t factor = 2; length > 1; factor++)
        for (; length % factor == 0; length /= factor)
            shape.dims[1 + random_below(state, shape.rank - 1)] *= factor;
    return shape;
}

static trial make_trial(uint64_t *state, sweep plan, int number, int64_t max_elements)
{
    unsigned path;
    do
        path = 1U << random_below(state, 3);
    while (!(path & plan.paths));
    trial made = {.type = plan.type, .op = plan.op, .axis = D0_AXIS_0};
    made.shape = pick_shape(state, path, max_elements);
    if (path != COLUMNS)
        made.axis = random_below(state, 2) ? D0_AXIS_ALL : D0_AXIS_ROWS;
    if (number == 0 && (plan.paths & SHORT_ROWS)) {
        made.shape = D0_SCALAR;
        made.axis = D0_AXIS_ALL;
    }

    int64_t count = shape_elements(made.shape);
    made.values = telling_values(state, plan.type, plan.op, count);
    if (is_float(plan.type) && count > 0 && random_below(state, 8) == 0)
        for (int i = 0; i < 2; i++)
            store_float(plan.type, made.values, random_below(state, count), NAN);

    int used =
        snprintf(made.description, sizeof made.description, "trial %d: op %d over axis %d of %s [",
                 number, plan.op, made.axis, d0_type_name(plan.type));
    for (int axis = 0; axis < made.shape.rank; axis++)
        used += snprintf(made.description + used, sizeof made.description - (size_t)used,
                         " %" PRId64, made.shape.dims[axis]);

    host_matrix matrix = host_matrix_of(plan.type, made.shape, made.values);
    bool adds_or_multiplies = plan.op == D0_SUM || plan.op == D0_PROD || plan.op == D0_MEAN;
    if (adds_or_multiplies || values_per_result(matrix, made.axis) > 0)
        made.expected = reference_reduce(matrix, plan.op, made.axis);
    if (adds_or_multiplies && is_float(reduced_type(plan.type, plan.op)))
        ck_assert_msg(is_accurate(matrix, plan.op, made.axis, made.expected),
                      "%s ]: the documented order is not accurate", made.description);
    return made;
}

/* ---- Running it ---- */

static void pick_weights(uint64_t *state, d0_runtime *runtime)
{
    int count = d0_runtime_device_count(runtime);
    double weights[MAX_DEVICES];
    for (int device = 0; device < count; device++)
        weights[device] = (double)random_below(state, 6);
    weights[random_below(state, count)] += 1;
    ASSERT_OK(d0_runtime_set_weights(runtime, weights, count));
}

/* Half of the time, a view into a larger array whose other rows must not count. */
static d0_array *upload(uint64_t *state, d0_runtime *runtime, const trial *current)
{
    if (current->shape.rank == 0 || random_below(state, 2)) {
        bool shared = random_below(state, 10) == 0;
        return (shared ? shared_array : split_array)(runtime, current->type, current->shape,
                                                     current->values);
    }
    host_matrix matrix = host_matrix_of(current->type, current->shape, NULL);
    int64_t before = random_below(state, MAX_MARGIN);
    int64_t rows = before + matrix.rows + random_below(state, MAX_MARGIN);
    size_t row_bytes = (size_t)matrix.columns * d0_type_size(current->type);
    char *padded = telling_values(state, current->type, D0_SUM, rows * matrix.columns);
    memcpy(padded + (size_t)before * row_bytes, current->values, (size_t)matrix.rows * row_bytes);
    d0_array *whole = split_array(runtime, current->type, D0_SHAPE(rows, matrix.columns), padded);
    free(padded);

    d0_array *middle, *view;
    ASSERT_OK(d0_array_view_rows(&middle, whole, before, matrix.rows));
    ASSERT_OK(d0_array_reshape(&view, middle, current->shape));
    d0_array_free(&whole);
    d0_array_free(&middle);
    return view;
}

static void check_layout(d0_array *result, d0_array *input, const trial *current)
{
    d0_shape shape = d0_array_shape(result);
    ck_assert_int_eq(d0_array_type(result), reduced_type(current->type, current->op));
    if (current->axis == D0_AXIS_ROWS) {
        ck_assert_int_eq(shape.rank, 1);
        ck_assert_int_eq(shape.dims[0], current->shape.dims[0]);
        ck_assert_int_eq(d0_array_placement(result), d0_array_placement(input));
        return;
    }
    ck_assert_int_eq(d0_array_placement(result), D0_SHARED);
    ck_assert_int_eq(shape.rank, current->axis == D0_AXIS_0 ? current->shape.rank - 1 : 0);
    for (int axis = 0; axis < shape.rank; axis++)
        ck_assert_int_eq(shape.dims[axis], current->shape.dims[axis + 1]);
}

static void check_trial(d0_kernel *identity, d0_array *input, const trial *current)
{
    d0_array *result;
    d0_status status = reduce_with(&result, identity, input, current->op, current->axis);
    if (status != (current->expected ? D0_OK : D0_ERR_SHAPE))
        ck_abort_msg("%s ]: %s: %s", current->description, d0_status_name(status),
                     status == D0_OK ? "not refused" : d0_error_message());
    if (!current->expected)
        return;
    check_layout(result, input, current);
    char *actual = read_array(result);
    d0_type type = d0_array_type(result);
    size_t size = d0_type_size(type);
    for (size_t i = 0; i < d0_array_bytes(result) / size; i++)
        if (memcmp(actual + i * size, (char *)current->expected + i * size, size) != 0)
            ck_abort_msg("%s ], %d devices: result %zu is %.21Lg, not %.21Lg", current->description,
                         d0_runtime_device_count(d0_array_runtime(input)), i,
                         load_element(type, actual, (int64_t)i),
                         load_element(type, current->expected, (int64_t)i));
    free(actual);
    d0_array_free(&result);
}

void run_sweep(sweep plan, d0_kernel_shape shape, uint64_t seed, int64_t max_elements)
{
    static const char *const lists[MAX_DEVICES] = {"0", "0,0", "0,0,0", "0,0,0,0"};
    d0_runtime *runtimes[MAX_DEVICES];
    int most_devices_used[MAX_DEVICES] = {0};
    d0_kernel *identities[MAX_DEVICES];
    for (int i = 0; i < MAX_DEVICES; i++) {
        runtimes[i] = open_devices(lists[i], shape);
        identities[i] = make_kernel(runtimes[i], D0_EXPRESSION, "x");
    }

    uint64_t state = seed;
    for (int number = 0; number < plan.trials; number++) {
        trial current = make_trial(&state, plan, number, max_elements);
        for (int i = 0; i < MAX_DEVICES; i++) {
            pick_weights(&state, runtimes[i]);
            d0_array *input = upload(&state, runtimes[i], &current);
            check_trial(identities[i], input, &current);
            if (d0_array_placement(input) == D0_SPLIT && d0_array_bytes(input) > 0 &&
                devices_with_rows(input) > most_devices_used[i])
                most_devices_used[i] = devices_with_rows(input);
            d0_array_free(&input);
        }
        free(current.values);
        free(current.expected);
    }

    for (int i = 0; i < MAX_DEVICES; i++) {
        ck_assert_int_eq(most_devices_used[i], i + 1);
        close_runtime(runtimes[i]);
    }
}
