/* Where an element lies, which goes by its global flat index. The generator defines
 * D0_PARAMETERS and D0_ARGUMENTS, the rank left after joining axes, and D0_INNER_AXES, which lists
 * those after the first, last first. */

typedef struct {
    long d0_on[D0_RANK];
} d0_indices;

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

/* What is kept of an element's value. */
#if defined D0_SEARCHES
typedef d0_carried d0_kept;
#define D0_KEEP(place, value, flat) ((place) = (value))
#elif defined D0_REDUCES
typedef d0_partial d0_kept;
#define D0_KEEP(place, value, flat) ((place) = d0_lift((value), (flat)))
#else
typedef char d0_kept;
#define D0_KEEP(place, value, flat) ((void)(value))
#endif
