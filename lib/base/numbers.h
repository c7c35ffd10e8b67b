/* Small integer helpers. */
#ifndef D0I_BASE_NUMBERS_H
#define D0I_BASE_NUMBERS_H

#include <stdint.h>

/* Rows first..end, without the end. */
typedef struct range {
    int64_t first, end;
} range;

static inline int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t larger(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t clamp(int64_t value, int64_t low, int64_t high)
{
    return larger(low, smaller(value, high));
}

static inline int64_t divide_up(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

static inline int64_t common_divisor(int64_t a, int64_t b)
{
    while (b > 0) {
        const int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Both are 0 for anything under 2. */
static inline int log2_down(int64_t n)
{
    return n < 2 ? 0 : 63 - __builtin_clzll((unsigned long long)n);
}

static inline int log2_up(int64_t n)
{
    return n < 2 ? 0 : log2_down(n - 1) + 1;
}

static inline int64_t range_length(range rows)
{
    return rows.end - rows.first;
}

static inline range range_shift(range rows, int64_t by)
{
    return (range){rows.first + by, rows.end + by};
}

/* The part of `rows` inside `bounds`; if there is none, an empty range at the nearer bound. */
static inline range range_within(range rows, range bounds)
{
    return (range){clamp(rows.first, bounds.first, bounds.end),
                   clamp(rows.end, bounds.first, bounds.end)};
}

#endif
