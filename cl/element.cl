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

#if D0_GROUP == 1

/* Small, so that the loads for later batches are still under way while one is reduced. */
#define D0_CPU_BATCH_LEVEL 8
#define D0_BATCH (1 << D0_CPU_BATCH_LEVEL)

/* The element `run` after `at`, which is no further than the end of the last axis. */
D0_INLINE d0_indices d0_advance(D0_PARAMETERS, d0_indices at, long run)
{
    long carry = run;
#define D0_CARRY(axis)                                                                             \
    at.d0_on[axis] += carry;                                                                       \
    carry = at.d0_on[axis] == d0_extent_##axis;                                                    \
    at.d0_on[axis] = carry ? 0 : at.d0_on[axis];
    D0_INNER_AXES(D0_CARRY)
    at.d0_on[0] += carry;
    return at;
}

/* Hardware prefetchers stop at each page, and while a batch is reduced. This fetches `skip`
 * elements ahead or, for 0, a page. D0_STREAMS lists the inputs that have the full shape. */
D0_INLINE void d0_prefetch(D0_PARAMETERS, long flat, long count, long skip)
{
#if defined __x86_64__ || defined __aarch64__
    const size_t page = skip ? 0 : 4096;
#define D0_FETCH(index)                                                                            \
    for (long i = flat + skip; i < flat + skip + count; i += 64 / sizeof *d0_data_##index)         \
        __builtin_prefetch(                                                                        \
            (const void *)((size_t)(d0_data_##index + (d0_offset_##index + i)) + page));
    D0_STREAMS(D0_FETCH)
#endif
}

/* Along the last axis every argument is consecutive or constant, so each run vectorises. */
D0_INLINE void d0_evaluate_runs(D0_PARAMETERS, long flat, long count, long skip, d0_kept *out)
{
    d0_indices start = d0_locate(D0_ARGUMENTS, flat);
    for (long done = 0, fetched = 0; done < count;) {
        const long run =
            d0_least(d0_least(count - done, D0_BATCH), D0_LAST_EXTENT - start.d0_on[D0_RANK - 1]);
        if (done >= fetched) {
            fetched = d0_least(count, done + max(run, 64L));
            d0_prefetch(D0_ARGUMENTS, flat + done, fetched - done, skip);
        }
        D0_VECTOR_LOOP
        for (long i = 0; i < run; i++) {
            d0_indices at = start;
            at.d0_on[D0_RANK - 1] += i;
            D0_KEEP(out[done + i], d0_element(D0_ARGUMENTS, flat + done + i, at), flat + done + i);
        }
        start = d0_advance(D0_ARGUMENTS, start, run);
        done += run;
    }
}

D0_INLINE void d0_evaluate(D0_PARAMETERS, long flat, long count, d0_kept *out)
{
    d0_evaluate_runs(D0_ARGUMENTS, flat, count, 0, out);
}

/* Some columns of some rows, which are `stride` apart in `out`. */
D0_INLINE void d0_evaluate_block(D0_PARAMETERS, long flat, int rows, int columns, int stride,
                                 d0_kept *out)
{
    const bool unbroken = columns == d0_row_length && columns == stride;
    const long skip = columns == d0_row_length ? 0 : 2 * d0_row_length;
    for (int row = 0; row < (unbroken ? 1 : rows); row++)
        d0_evaluate_runs(D0_ARGUMENTS, flat + row * d0_row_length,
                         unbroken ? rows * columns : columns, skip, out + row * stride);
}

#else

D0_INLINE d0_value d0_element_at(D0_PARAMETERS, long flat)
{
    return d0_element(D0_ARGUMENTS, flat, d0_locate(D0_ARGUMENTS, flat));
}

D0_INLINE void d0_evaluate(D0_PARAMETERS, long flat, long count, local d0_kept *out)
{
    for (long i = d0_member(); i < count; i += D0_GROUP)
        D0_KEEP(out[i], d0_element_at(D0_ARGUMENTS, flat + i), flat + i);
}

D0_INLINE void d0_evaluate_block(D0_PARAMETERS, long flat, int rows, int columns, int stride,
                                 local d0_kept *out)
{
    D0_EACH_CELL (row, rows, column, columns) {
        const long here = flat + row * d0_row_length + column;
        D0_KEEP(out[row * stride + column], d0_element_at(D0_ARGUMENTS, here), here);
    }
}

#endif
