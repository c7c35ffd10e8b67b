/* A reduction's operation. The generator defines one D0_OP_* name and the types d0_carried (of a
 * partial's value) and d0_final, with D0_LOWEST and D0_HIGHEST of the former.
 *
 * d0_lift makes a partial from a value and its global flat index. d0_finish makes the result: a
 * mean divides by `divisor`, and an index becomes (index / divisor) % modulus. d0_finish_row
 * spares a row from `start` those divisions. */

#if defined D0_OP_ARGMIN || defined D0_OP_ARGMAX

typedef struct {
    d0_carried value;
#if D0_CARRIED_BYTES == 4
    int unused; /* instead of padding, which checkers take for uninitialised data */
#endif
    long index;
} d0_partial;

#ifdef D0_OP_ARGMIN
#define D0_BEATS(a, b) ((a) < (b))
#define D0_WORST D0_HIGHEST
#else
#define D0_BEATS(a, b) ((a) > (b))
#define D0_WORST D0_LOWEST
#endif
#define D0_IDENTITY d0_lift(D0_WORST, LONG_MAX)
#define D0_EMPTY D0_IDENTITY
#define D0_COMBINE d0_combine
#define D0_OUTRANKS(a, b) (D0_BEATS(a, b) | (((a) != (a)) & ((b) == (b))))

D0_INLINE d0_partial d0_lift(d0_carried value, long index)
{
    return (d0_partial){.value = value, .index = index};
}

D0_INLINE d0_partial d0_combine(d0_partial a, d0_partial b)
{
    const bool take_b =
        D0_OUTRANKS(b.value, a.value) | (!D0_OUTRANKS(a.value, b.value) & (b.index < a.index));
    return d0_lift(take_b ? b.value : a.value, take_b ? b.index : a.index);
}

D0_INLINE d0_final d0_finish(d0_partial total, long divisor, long modulus)
{
    return total.index / divisor % modulus;
}

D0_INLINE d0_final d0_finish_row(d0_partial total, long divisor, long start)
{
    return total.index - start;
}

#else

typedef d0_carried d0_partial;

/* A sum starts from -0, the one value that leaves every other as it is. Integers are summed and
 * multiplied without sign, so that they wrap. */
#if defined D0_OP_SUM
#define D0_COMBINE D0_ADD
#define D0_IDENTITY ((d0_partial)-0.0f)
#define D0_EMPTY ((d0_partial)0)
#elif defined D0_OP_PROD
#define D0_COMBINE(a, b) ((a) * (b))
#define D0_IDENTITY ((d0_partial)1)
#elif defined D0_OP_MIN
#define D0_COMBINE D0_LESSER
#define D0_IDENTITY ((d0_partial)D0_HIGHEST)
#elif defined D0_OP_MAX
#define D0_COMBINE D0_GREATER
#define D0_IDENTITY ((d0_partial)D0_LOWEST)
#else
D0_INLINE d0_value d0_own_combine(d0_value a, d0_value b);
D0_INLINE d0_value d0_own_identity(void);
#define D0_COMBINE d0_own_combine
#define D0_IDENTITY d0_own_identity()
#endif
#ifndef D0_EMPTY
#define D0_EMPTY D0_IDENTITY
#endif

D0_INLINE d0_partial d0_lift(d0_carried value, long index)
{
    return value;
}

D0_INLINE d0_partial d0_combine(d0_partial a, d0_partial b)
{
    return D0_COMBINE(a, b);
}

D0_INLINE d0_final d0_finish(d0_partial total, long divisor, long modulus)
{
#if D0_CARRIES_FLOATS
    if (divisor != 1)
        total /= (d0_partial)divisor;
    return D0_CANONICAL(d0_partial, total);
#else
    return total;
#endif
}

D0_INLINE d0_final d0_finish_row(d0_partial total, long divisor, long start)
{
    return d0_finish(total, divisor, 1);
}

#endif

/* Every order of combining gives the same result. */
#if defined D0_OP_ARGMIN || defined D0_OP_ARGMAX || !(D0_CARRIES_FLOATS || defined D0_OP_OWN)
#define D0_ANY_ORDER
#endif

#if defined D0_OP_ARGMIN || defined D0_OP_ARGMAX || defined D0_OP_OWN
#define D0_HALVE_PARTIALS D0_HALVE
#define D0_JOIN_PARTIALS D0_JOIN_LANES
#else
#define D0_JOINS_NUMBERS
#define D0_HALVE_PARTIALS D0_HALVE_NUMBERS
#define D0_JOIN_PARTIALS D0_JOIN_NUMBERS
#endif
