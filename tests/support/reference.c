#include "reference.h"

#include "harness.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum { LANES = 128, TILE = 4096 };

host_matrix host_matrix_of(d0_type type, d0_shape shape, const void *data)
{
    host_matrix matrix = {type, shape.rank > 0 ? shape.dims[0] : 1, 1, data};
    for (int axis = 1; axis < shape.rank; axis++)
        matrix.columns *= shape.dims[axis];
    return matrix;
}

bool is_float(d0_type type)
{
    return type == D0_F32 || type == D0_F64;
}

bool is_signed(d0_type type)
{
    return type == D0_I8 || type == D0_I16 || type == D0_I32 || type == D0_I64;
}

/* Extended to 64 bits, with its sign if it has one. */
static uint64_t load_integer(d0_type type, const void *data, int64_t index)
{
    size_t size = d0_type_size(type);
    uint64_t bits = size == 1   ? ((const uint8_t *)data)[index]
                    : size == 2 ? ((const uint16_t *)data)[index]
                    : size == 4 ? ((const uint32_t *)data)[index]
                                : ((const uint64_t *)data)[index];
    uint64_t sign = size == 1 ? 0x80 : size == 2 ? 0x8000 : size == 4 ? 0x80000000 : 0;
    return is_signed(type) ? (bits ^ sign) - sign : bits;
}

long double load_element(d0_type type, const void *data, int64_t index)
{
    if (type == D0_F32)
        return ((const float *)data)[index];
    if (type == D0_F64)
        return ((const double *)data)[index];
    uint64_t bits = load_integer(type, data, index);
    return is_signed(type) ? (long double)(int64_t)bits : (long double)bits;
}

void store_float(d0_type type, void *data, int64_t index, long double value)
{
    if (type == D0_F32)
        ((float *)data)[index] = isnan(value) ? NAN : (float)value;
    else
        ((double *)data)[index] = isnan(value) ? NAN : (double)value;
}

void store_integer(d0_type type, void *data, int64_t index, uint64_t bits)
{
    size_t size = d0_type_size(type);
    if (size == 1)
        ((uint8_t *)data)[index] = (uint8_t)(type == D0_BOOL ? bits & 1 : bits);
    else if (size == 2)
        ((uint16_t *)data)[index] = (uint16_t)bits;
    else if (size == 4)
        ((uint32_t *)data)[index] = (uint32_t)bits;
    else
        ((uint64_t *)data)[index] = bits;
}

d0_type reduced_type(d0_type type, d0_op op)
{
    if (op == D0_ARGMIN || op == D0_ARGMAX)
        return D0_I64;
    if (op == D0_MIN || op == D0_MAX || is_float(type))
        return type;
    if (op == D0_MEAN)
        return D0_F64;
    return is_signed(type) || type == D0_BOOL ? D0_I64 : D0_U64;
}

int64_t result_count(host_matrix matrix, d0_axis axis)
{
    return axis == D0_AXIS_ALL ? 1 : axis == D0_AXIS_0 ? matrix.columns : matrix.rows;
}

int64_t values_per_result(host_matrix matrix, d0_axis axis)
{
    if (axis == D0_AXIS_ALL)
        return matrix.rows * matrix.columns;
    return axis == D0_AXIS_0 ? matrix.rows : matrix.columns;
}

static int64_t flat_index(host_matrix matrix, d0_axis axis, int64_t result, int64_t value)
{
    return axis == D0_AXIS_0 ? value * matrix.columns + result : result * matrix.columns + value;
}

static long double value_of(host_matrix matrix, d0_axis axis, int64_t result, int64_t value)
{
    return load_element(matrix.type, matrix.data, flat_index(matrix, axis, result, value));
}

/* ---- Where the order cannot matter ---- */

static int64_t first_extreme(host_matrix matrix, bool lowest, d0_axis axis, int64_t result)
{
    int64_t best = 0;
    for (int64_t i = 0; i < values_per_result(matrix, axis); i++) {
        long double value = value_of(matrix, axis, result, i);
        long double extreme = value_of(matrix, axis, result, best);
        if (isnan(value))
            return i;
        if (lowest ? value < extreme : value > extreme)
            best = i;
    }
    return best;
}

static uint64_t wrapping_total(host_matrix matrix, d0_op op, d0_axis axis, int64_t result)
{
    uint64_t total = op == D0_PROD;
    for (int64_t i = 0; i < values_per_result(matrix, axis); i++) {
        uint64_t bits = load_integer(matrix.type, matrix.data, flat_index(matrix, axis, result, i));
        total = op == D0_PROD ? total * bits : total + bits;
    }
    return total;
}

/* ---- The documented order ---- */

typedef struct arithmetic {
    bool multiplies;
    bool float32;
} arithmetic;

static double combine(arithmetic how, double a, double b)
{
    if (how.float32)
        return how.multiplies ? (float)a * (float)b : (float)a + (float)b;
    return how.multiplies ? a * b : a + b;
}

/* NOLINTNEXTLINE(misc-no-recursion): the definition, as the manual gives it. */
static double tree(arithmetic how, const double *values, int64_t count)
{
    if (count == 1)
        return values[0];
    int64_t left = 1;
    while (left * 2 < count)
        left *= 2;
    return combine(how, tree(how, values, left), tree(how, values + left, count - left));
}

static double tile_value(arithmetic how, const double *values, int64_t count)
{
    double lanes[LANES];
    for (int lane = 0; lane < LANES; lane++) {
        lanes[lane] = how.multiplies ? 1.0 : -0.0;
        for (int64_t i = lane; i < count; i += LANES)
            lanes[lane] = combine(how, lanes[lane], values[i]);
    }
    return tree(how, lanes, LANES);
}

/* Overwrites `values`. */
static double row_value(arithmetic how, double *values, int64_t count)
{
    if (count <= LANES)
        return tree(how, values, count);
    int64_t tiles = 0;
    for (int64_t start = 0; start < count; start += TILE)
        values[tiles++] =
            tile_value(how, values + start, count - start < TILE ? count - start : TILE);
    return tree(how, values, tiles);
}

static double ordered_total(host_matrix matrix, d0_op op, d0_axis axis, int64_t result)
{
    arithmetic how = {op == D0_PROD, matrix.type == D0_F32};
    int64_t count = values_per_result(matrix, axis);
    if (count == 0)
        return how.multiplies ? 1.0 : 0.0;
    double *values = allocate(count, sizeof *values);
    for (int64_t i = 0; i < count; i++)
        values[i] = (double)value_of(matrix, axis, result, i);
    double total;
    if (axis == D0_AXIS_0) {
        total = tree(how, values, count);
    } else if (axis == D0_AXIS_ROWS) {
        total = row_value(how, values, count);
    } else {
        for (int64_t row = 0; row < matrix.rows; row++)
            values[row] = row_value(how, values + row * matrix.columns, matrix.columns);
        total = tree(how, values, matrix.rows);
    }
    free(values);
    return total;
}

static void reduce_one(void *results, host_matrix matrix, d0_op op, d0_axis axis, int64_t result)
{
    d0_type type = reduced_type(matrix.type, op);
    if (op == D0_ARGMIN || op == D0_ARGMAX) {
        ((int64_t *)results)[result] = first_extreme(matrix, op == D0_ARGMIN, axis, result);
    } else if (op == D0_MIN || op == D0_MAX) {
        int64_t best = first_extreme(matrix, op == D0_MIN, axis, result);
        int64_t index = flat_index(matrix, axis, result, best);
        if (is_float(type))
            store_float(type, results, result, load_element(type, matrix.data, index));
        else
            store_integer(type, results, result, load_integer(type, matrix.data, index));
    } else if (!is_float(type)) {
        store_integer(type, results, result, wrapping_total(matrix, op, axis, result));
    } else {
        double total = ordered_total(matrix, op, axis, result);
        double count = op == D0_MEAN ? (double)values_per_result(matrix, axis) : 1.0;
        store_float(type, results, result,
                    type == D0_F32 ? (float)total / (float)count : total / count);
    }
}

void *reference_reduce(host_matrix matrix, d0_op op, d0_axis axis)
{
    int64_t count = result_count(matrix, axis);
    void *results = allocate(count, d0_type_size(reduced_type(matrix.type, op)));
    for (int64_t result = 0; result < count; result++)
        reduce_one(results, matrix, op, axis, result);
    return results;
}

/* ---- Accuracy ---- */

/* A sum passes each value through at most 32 additions in its lane and 40 levels of trees. */
enum { SUM_DEPTH = 72 };

bool is_accurate(host_matrix matrix, d0_op op, d0_axis axis, const void *result)
{
    d0_type type = reduced_type(matrix.type, op);
    long double epsilon = type == D0_F32 ? FLT_EPSILON : DBL_EPSILON;
    int64_t count = values_per_result(matrix, axis);
    for (int64_t index = 0; index < result_count(matrix, axis); index++) {
        long double total = op == D0_PROD;
        long double magnitude = 0;
        for (int64_t i = 0; i < count; i++) {
            long double value = value_of(matrix, axis, index, i);
            total = op == D0_PROD ? total * value : total + value;
            magnitude += fabsl(value);
        }
        long double bound =
            epsilon * (op == D0_PROD ? count * fabsl(total) : SUM_DEPTH * magnitude);
        long double divisor = op == D0_MEAN ? count : 1;
        long double expected = total / divisor;
        long double actual = load_element(type, result, index);
        if (isnan(expected) ? !isnan(actual) : !(fabsl(actual - expected) <= bound / divisor))
            return false;
    }
    return true;
}
