/* The lowest levels of the tree, over values that lie side by side in a team's memory.
 *
 * D0_JOIN_LANES gives every member the tree of D0_LANES values, which need room for as many again.
 * The *_NUMBERS forms are for a `combine` that works on vectors too, and values aligned to 128
 * bytes: compilers do not vectorise the pairing themselves. */

#if D0_GROUP == 1

/* Combines neighbours `levels` times over. Each level is written behind the one before, so `values`
 * needs room for twice `count`; it is left pointing at the last. */
#define D0_HALVE(type, values, count, levels, combine)                                             \
    do {                                                                                           \
        int d0_left = (count);                                                                     \
        for (int d0_pass = 0; d0_pass < (levels); d0_pass++) {                                     \
            D0_EACH (d0_pair, d0_left / 2)                                                         \
                (values)[d0_left + d0_pair] =                                                      \
                    combine((values)[2 * d0_pair], (values)[2 * d0_pair + 1]);                     \
            (values) += d0_left;                                                                   \
            d0_left /= 2;                                                                          \
        }                                                                                          \
    } while (0)

#define D0_JOIN_LANES(type, total, lanes, combine)                                                 \
    do {                                                                                           \
        type *d0_values = (lanes);                                                                 \
        D0_HALVE(type, d0_values, D0_LANES, D0_LANE_LEVEL, combine);                               \
        (total) = d0_values[0];                                                                    \
    } while (0)

/* One level over the 32 values of two vectors. */
#define D0_PAIR_UP(low, high, combine)                                                             \
    ({                                                                                             \
        const d0_vector d0_even = (d0_vector)((low).even, (high).even);                            \
        const d0_vector d0_odd = (d0_vector)((low).odd, (high).odd);                               \
        combine(d0_even, d0_odd);                                                                  \
    })

#define D0_HALVE_NUMBERS(type, values, count, levels, combine)                                     \
    do {                                                                                           \
        typedef type d0_vector __attribute__((ext_vector_type(16)));                               \
        int d0_many = (count);                                                                     \
        int d0_levels = (levels);                                                                  \
        for (; d0_many >= 32 && d0_levels > 0; (values) += d0_many, d0_many /= 2, d0_levels--) {   \
            d0_vector *const d0_from = (d0_vector *)(values);                                      \
            for (int d0_pair = 0; d0_pair < d0_many / 32; d0_pair++)                               \
                d0_from[d0_many / 16 + d0_pair] =                                                  \
                    D0_PAIR_UP(d0_from[2 * d0_pair], d0_from[2 * d0_pair + 1], combine);           \
        }                                                                                          \
        D0_HALVE(type, values, d0_many, d0_levels, combine);                                       \
    } while (0)

/* One level over two vectors that each weave `width` series, element by element. The result weaves
 * all of them. D0_PAIR_UP's order would make x86 compilers choose slow horizontal sums. */
#define D0_WOVEN(i, width, side)                                                                   \
    ((i) / (2 * (width)) * 2 * (width) + (side) * (width) + (i) % (width) + (i) / (width) % 2 * 16)
#define D0_WOVEN_4(i, width, side)                                                                 \
    D0_WOVEN(i, width, side), D0_WOVEN((i) + 1, width, side), D0_WOVEN((i) + 2, width, side),      \
        D0_WOVEN((i) + 3, width, side)
#define D0_WOVEN_16(width, side)                                                                   \
    D0_WOVEN_4(0, width, side), D0_WOVEN_4(4, width, side), D0_WOVEN_4(8, width, side),            \
        D0_WOVEN_4(12, width, side)
#define D0_WEAVE(a, b, width, combine)                                                             \
    ({                                                                                             \
        const d0_vector d0_left = __builtin_shufflevector(a, b, D0_WOVEN_16(width, 0));            \
        const d0_vector d0_right = __builtin_shufflevector(a, b, D0_WOVEN_16(width, 1));           \
        combine(d0_left, d0_right);                                                                \
    })

/* Written out, so that it stays in registers. */
#define D0_JOIN_NUMBERS(type, total, lanes, combine)                                               \
    do {                                                                                           \
        typedef type d0_vector __attribute__((ext_vector_type(16)));                               \
        const d0_vector *const d0_in = (const d0_vector *)(lanes);                                 \
        d0_vector d0_0 = D0_WEAVE(d0_in[0], d0_in[1], 1, combine);                                 \
        d0_vector d0_1 = D0_WEAVE(d0_in[2], d0_in[3], 1, combine);                                 \
        d0_vector d0_2 = D0_WEAVE(d0_in[4], d0_in[5], 1, combine);                                 \
        d0_vector d0_3 = D0_WEAVE(d0_in[6], d0_in[7], 1, combine);                                 \
        d0_0 = D0_WEAVE(d0_0, d0_1, 2, combine);                                                   \
        d0_2 = D0_WEAVE(d0_2, d0_3, 2, combine);                                                   \
        d0_0 = D0_WEAVE(d0_0, d0_2, 4, combine);                                                   \
        d0_0.lo = combine(d0_0.lo, d0_0.hi);                                                       \
        d0_0.s0123 = combine(d0_0.s0246, d0_0.s1357);                                              \
        d0_0.s01 = combine(d0_0.s02, d0_0.s13);                                                    \
        (total) = combine(d0_0.s0, d0_0.s1);                                                       \
    } while (0)

#else

/* The tree of 2^levels values, eight at most, that lie `stride` apart. */
#define D0_JOIN_FEW(type, values, stride, levels, combine)                                         \
    ({                                                                                             \
        type d0_0 = (values)[0];                                                                   \
        if ((levels) > 0) {                                                                        \
            const type d0_1 = (values)[stride];                                                    \
            d0_0 = combine(d0_0, d0_1);                                                            \
        }                                                                                          \
        if ((levels) > 1) {                                                                        \
            type d0_2 = (values)[2 * (stride)], d0_3 = (values)[3 * (stride)];                     \
            d0_2 = combine(d0_2, d0_3);                                                            \
            d0_0 = combine(d0_0, d0_2);                                                            \
        }                                                                                          \
        if ((levels) > 2) {                                                                        \
            type d0_4 = (values)[4 * (stride)], d0_5 = (values)[5 * (stride)];                     \
            type d0_6 = (values)[6 * (stride)], d0_7 = (values)[7 * (stride)];                     \
            d0_4 = combine(d0_4, d0_5), d0_6 = combine(d0_6, d0_7);                                \
            d0_4 = combine(d0_4, d0_6);                                                            \
            d0_0 = combine(d0_0, d0_4);                                                            \
        }                                                                                          \
        d0_0;                                                                                      \
    })

/* Three levels and then four, since a barrier costs more than the reads that it saves. */
#define D0_JOIN_LANES(type, total, lanes, combine)                                                 \
    do {                                                                                           \
        d0_sync();                                                                                 \
        if (d0_member() < D0_LANES / 8)                                                            \
            (lanes)[D0_LANES + d0_member()] =                                                      \
                D0_JOIN_FEW(type, (lanes) + 8 * d0_member(), 1, 3, combine);                       \
        d0_sync();                                                                                 \
        const type d0_low = D0_JOIN_FEW(type, (lanes) + D0_LANES, 1, 3, combine);                  \
        const type d0_high = D0_JOIN_FEW(type, (lanes) + D0_LANES + 8, 1, 3, combine);             \
        (total) = combine(d0_low, d0_high);                                                        \
    } while (0)

#define D0_JOIN_NUMBERS D0_JOIN_LANES

#endif
