/* Running the user's code for elements, which go by their global flat index. The generator defines
 * D0_PARAMETERS and D0_ARGUMENTS, the rank left after joining axes, and D0_INNER_AXES, which lists
 * those after the first, last first. */

typedef struct {
    long d0_on[D0_RANK];
} d0_indices;

D0_INLINE d0_value d0_element(D0_PARAMETERS, long d0_flat, d0_indices d0_at);

/* `reciprocal` is from the host: a 64-bit division would cost a GPU more than the element does. */
D0_INLINE long d0_quotient(ulong dividend, ulong divisor, ulong reciprocal)
{
    return (mul_hi(dividend, reciprocal) + dividend) >> (64 - clz(divisor - 1));
}

D0_INLINE d0_indices d0_locate(D0_PARAMETERS, long flat)
{
    d0_indices at;
#define D0_PEEL(axis)                                                                              \
    at.d0_on[axis] = flat;                                                                         \
    flat = d0_quotient(flat, d0_extent_##axis, d0_reciprocal_##axis);                              \
    at.d0_on[axis] -= flat * d0_extent_##axis;
    D0_INNER_AXES(D0_PEEL)
    at.d0_on[0] = flat;
    return at;
}

#ifdef D0_REDUCES
#define D0_KEEP(place, value, flat) ((place) = d0_lift((value), (flat)))
#else
typedef char d0_partial;
#define D0_KEEP(place, value, flat) ((void)(value))
#endif

#if D0_GROUP == 1

/* Along the last axis every argument is consecutive or constant, so each run vectorises. */
D0_INLINE void d0_evaluate(D0_PARAMETERS, long flat, long count, d0_partial *out)
{
    for (long done = 0; done < count;) {
        const d0_indices start = d0_locate(D0_ARGUMENTS, flat + done);
        const long run = d0_least(count - done, D0_LAST_EXTENT - start.d0_on[D0_RANK - 1]);
        for (long i = 0; i < run; i++) {
            d0_indices at = start;
            at.d0_on[D0_RANK - 1] += i;
            D0_KEEP(out[done + i], d0_element(D0_ARGUMENTS, flat + done + i, at), flat + done + i);
        }
        done += run;
    }
}

/* Some columns of some rows, which are `stride` apart in `out`. */
D0_INLINE void d0_evaluate_block(D0_PARAMETERS, long flat, int rows, int columns, int stride,
                                 d0_partial *out)
{
    const bool unbroken = columns == d0_row_length && columns == stride;
    for (int row = 0; row < (unbroken ? 1 : rows); row++)
        d0_evaluate(D0_ARGUMENTS, flat + row * d0_row_length, unbroken ? rows * columns : columns,
                    out + row * stride);
}

#else

D0_INLINE d0_value d0_element_at(D0_PARAMETERS, long flat)
{
    return d0_element(D0_ARGUMENTS, flat, d0_locate(D0_ARGUMENTS, flat));
}

D0_INLINE void d0_evaluate(D0_PARAMETERS, long flat, long count, local d0_partial *out)
{
    for (long i = d0_member(); i < count; i += D0_GROUP)
        D0_KEEP(out[i], d0_element_at(D0_ARGUMENTS, flat + i), flat + i);
}

D0_INLINE void d0_evaluate_block(D0_PARAMETERS, long flat, int rows, int columns, int stride,
                                 local d0_partial *out)
{
    D0_EACH_CELL (row, rows, column, columns) {
        const long here = flat + row * d0_row_length + column;
        D0_KEEP(out[row * stride + column], d0_element_at(D0_ARGUMENTS, here), here);
    }
}

#endif
