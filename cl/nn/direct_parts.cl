/* What the CPU shape's convolutions share. lib/nn/layers/direct.c defines WIDTH, the floats in a
 * register, and PANEL, the registers across all but the last panel of channels. */

#pragma OPENCL FP_CONTRACT ON

#define AS_WRITTEN _Pragma("clang loop vectorize(disable) unroll(disable)")

/* Into the first cache, and into the second. Nothing is read, so any address will do. */
#if defined POCL_DEVICE_ADDRESS_BITS && (defined __x86_64__ || defined __aarch64__)
#define PREFETCH(address) __builtin_prefetch((const void *)(size_t)(address), 0, 3)
#define PREFETCH_FAR(address) __builtin_prefetch((const void *)(size_t)(address), 0, 2)
#else
#define PREFETCH(address)
#define PREFETCH_FAR(address)
#endif

enum { CACHE_LINE = 64 };

typedef float vec __attribute__((ext_vector_type(WIDTH), aligned(4)));

/* A tile's sums stay in registers: so many rows of so many vectors. */
#if PANEL == 4
#define MOST_VECTORS 4
#define MOST_HEIGHT 8
#define HEIGHT_FOR(vectors) ((vectors) == 4 ? 6 : 8)
#define WITH_CONSTANT(vectors, DO)                                                                 \
    if ((vectors) == 4)                                                                            \
        DO(4);                                                                                     \
    else                                                                                           \
        UP_TO_THREE(vectors, DO)
#else
#define MOST_VECTORS 3
#define MOST_HEIGHT 6
#define HEIGHT_FOR(vectors) ((vectors) == 3 ? 4 : 6)
#define WITH_CONSTANT UP_TO_THREE
#endif

#define UP_TO_THREE(vectors, DO)                                                                   \
    if ((vectors) == 3)                                                                            \
        DO(3);                                                                                     \
    else if ((vectors) == 2)                                                                       \
        DO(2);                                                                                     \
    else                                                                                           \
        DO(1)

/* The loops' bounds are constants even before a function is inlined, or they would stay loops. */
#define UNROLLED(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)
#define FOR_ROWS(r, height)                                                                        \
    UNROLLED (r, MOST_HEIGHT)                                                                      \
        if (r < (height))
#define FOR_VECTORS(v, vectors)                                                                    \
    UNROLLED (v, MOST_VECTORS)                                                                     \
        if (v < (vectors))
#define FOR_SUMS(r, v, height, vectors)                                                            \
    FOR_ROWS (r, height)                                                                           \
        FOR_VECTORS (v, vectors)

typedef struct {
    int first, columns, vectors;
} panel;

D0_INLINE panel panel_at(int number, int panels, int channels)
{
    panel found;
    found.first = number * PANEL * WIDTH;
    found.columns = number + 1 < panels ? PANEL * WIDTH : channels - found.first;
    found.vectors = (found.columns + WIDTH - 1) / WIDTH;
    return found;
}

/* One line of a panel, with zeros up to a whole vector. */
#define COPY_LINE(space, to, from, part)                                                           \
    do {                                                                                           \
        UNROLLED (v, MOST_VECTORS)                                                                 \
            if ((v + 1) * WIDTH <= (part).columns)                                                 \
                ((space vec *)(to))[v] = ((global const vec *)(from))[v];                          \
        AS_WRITTEN                                                                                 \
        for (int j = (part).columns & -WIDTH; j < (part).vectors * WIDTH; j++)                     \
            (to)[j] = j < (part).columns ? (from)[j] : 0;                                          \
    } while (0)
