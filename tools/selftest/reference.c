#include "reference.h"

#include <math.h>

/* ---- Reductions ---- */

enum { LANES = 128, TILE = 4096 };

typedef struct partial {
    double real;
    uint64_t whole; /* integer sums and products wrap here */
    int64_t index;
} partial;

typedef struct reduction {
    d0_op op;
    table input;
} reduction;

d0_type reduced_type(d0_op op, d0_type type)
{
    if (op == D0_ARGMIN || op == D0_ARGMAX)
        return D0_I64;
    if (type != D0_I32)
        return type;
    return op == D0_MEAN ? D0_F64 : op == D0_SUM || op == D0_PROD ? D0_I64 : type;
}

/* One operation on floats, done in double and then rounded, is the correctly rounded one. */
static double rounded(const reduction *self, double value)
{
    return self->input.type == D0_F32 ? (float)value : value;
}

static partial element(const reduction *self, int64_t at, int64_t index)
{
    const void *values = self->input.values;
    if (self->input.type == D0_I32)
        return (partial){((const int32_t *)values)[at], (uint64_t)((const int32_t *)values)[at],
                         index};
    return (partial){self->input.type == D0_F32 ? ((const float *)values)[at]
                                                : ((const double *)values)[at],
                     0, index};
}

static partial extreme(partial a, partial b, bool is_least)
{
    if (a.real == b.real || (isnan(a.real) && isnan(b.real)))
        return a.index < b.index ? a : b;
    return isnan(a.real) || (is_least ? a.real < b.real : a.real > b.real) ? a : b;
}

static partial combine(const reduction *self, partial a, partial b)
{
    const double sum = rounded(self, a.real + b.real);
    switch (self->op) {
    case D0_SUM:
    case D0_MEAN:
        return (partial){sum, a.whole + b.whole, 0};
    case D0_PROD:
        return (partial){rounded(self, a.real * b.real), a.whole * b.whole, 0};
    case OWN_OP:
        return (partial){rounded(self, sum + rounded(self, a.real * b.real)), 0, 0};
    default:
        return extreme(a, b, self->op == D0_MIN || self->op == D0_ARGMIN);
    }
}

static partial tree(const reduction *self, const partial *leaves, int64_t count)
{
    if (count == 1)
        return leaves[0];
    int64_t left = 1;
    while (2 * left < count)
        left *= 2;
    return combine(self, tree(self, leaves, left), tree(self, leaves + left, count - left));
}

/* A lane's start, the identity, changes nothing. Left out, it makes a short row a tile like any. */
static partial reduce_row(const reduction *self, int64_t row, int64_t first_index, partial *tiles)
{
    const int64_t length = self->input.columns;
    int64_t tile_count = 0;
    for (int64_t start = 0; start < length; start += TILE) {
        partial lanes[LANES];
        const int64_t count = length - start < TILE ? length - start : TILE;
        for (int64_t i = 0; i < count; i++) {
            const partial next = element(self, row * length + start + i, first_index + start + i);
            lanes[i % LANES] = i < LANES ? next : combine(self, lanes[i % LANES], next);
        }
        tiles[tile_count++] = tree(self, lanes, count < LANES ? count : LANES);
    }
    return tree(self, tiles, tile_count);
}

static void finish(const reduction *self, void *results, int64_t at, partial total, int64_t count)
{
    const d0_type type = reduced_type(self->op, self->input.type);
    const double real =
        self->op == D0_MEAN ? total.real / rounded(self, (double)count) : total.real;
    if (self->op == D0_ARGMIN || self->op == D0_ARGMAX)
        ((int64_t *)results)[at] = total.index;
    else if (type == D0_I64)
        ((uint64_t *)results)[at] = total.whole;
    else if (type == D0_I32)
        ((int32_t *)results)[at] = (int32_t)real;
    else if (type == D0_F32)
        ((float *)results)[at] = isnan(real) ? NAN : (float)real;
    else
        ((double *)results)[at] = isnan(real) ? NAN : real;
}

void *reduce_on_host(d0_op op, d0_axis axis, table input)
{
    const reduction self = {op, input};
    const int64_t rows = input.rows, columns = input.columns;
    void *results = zeros(axis == D0_AXIS_0 ? columns : rows, sizeof(double));
    partial *leaves = zeros(rows, sizeof *leaves);
    partial *tiles = zeros(columns / TILE + 1, sizeof *tiles);
    if (axis == D0_AXIS_0) {
        for (int64_t column = 0; column < columns; column++) {
            for (int64_t row = 0; row < rows; row++)
                leaves[row] = element(&self, row * columns + column, row);
            finish(&self, results, column, tree(&self, leaves, rows), rows);
        }
    } else if (axis == D0_AXIS_ROWS) {
        for (int64_t row = 0; row < rows; row++)
            finish(&self, results, row, reduce_row(&self, row, 0, tiles), columns);
    } else {
        for (int64_t row = 0; row < rows; row++)
            leaves[row] = reduce_row(&self, row, row * columns, tiles);
        finish(&self, results, 0, tree(&self, leaves, rows), rows * columns);
    }
    return results;
}

/* ---- Random streams ---- */

block philox(block counter, block key)
{
    for (int round = 0; round < 10; round++) {
        const uint64_t first = UINT64_C(0xD2511F53) * counter.x;
        const uint64_t second = UINT64_C(0xCD9E8D57) * counter.z;
        counter = (block){(uint32_t)(second >> 32) ^ counter.y ^ key.x, (uint32_t)second,
                          (uint32_t)(first >> 32) ^ counter.w ^ key.y, (uint32_t)first};
        key.x += 0x9E3779B9;
        key.y += 0xBB67AE85;
    }
    return counter;
}

block launch_key(uint64_t seed, uint32_t stream, int64_t step)
{
    return philox((block){(uint32_t)step, (uint32_t)((uint64_t)step >> 32), stream, 0},
                  (block){(uint32_t)seed, (uint32_t)(seed >> 32), 0, 0});
}

block draw(block key, int64_t row, int64_t position, uint32_t number)
{
    return philox((block){number, (uint32_t)position, (uint32_t)row, 0}, key);
}

uint64_t bits64_of(block drawn)
{
    return (uint64_t)drawn.y << 32 | drawn.x;
}

float uniform_of(uint32_t bits)
{
    return (float)(bits >> 8) * 0x1p-24f;
}

uint64_t high_product(uint64_t a, uint64_t b)
{
    const uint64_t a_low = (uint32_t)a, a_high = a >> 32, b_low = (uint32_t)b, b_high = b >> 32;
    const uint64_t middle = a_high * b_low + (a_low * b_low >> 32);
    return a_high * b_high + (middle >> 32) + ((a_low * b_high + (uint32_t)middle) >> 32);
}
