/* What the CPU shape's convolutions and stacked products share. lib/nn/layers/register_tiles.c
 * defines WIDTH, the floats in a register; PANEL, the registers across all but the last panel of
 * channels; and PANEL_WIDTHS, with a bit for each number of registers that a panel may have. */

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

enum {
    CACHE_LINE = 64,
    BUNCH = 24, /* rows, which fill tiles of any height */
};

typedef float vec __attribute__((ext_vector_type(WIDTH), aligned(4)));

/* A tile's sums stay in registers: so many rows of so many vectors. */
#if PANEL == 4
#define MOST_VECTORS 4
#define MOST_HEIGHT 8
#define HEIGHT_FOR(vectors) ((vectors) == 4 ? 6 : 8)
#else
#define MOST_VECTORS 3
#define MOST_HEIGHT 6
#define HEIGHT_FOR(vectors) ((vectors) == 3 ? 4 : 6)
#endif

/* Tiles take long to compile, so a program has only those of the widths that it meets. */
#define IS_CASE(vectors, n)                                                                        \
    (PANEL_WIDTHS >> (n)&1 && (PANEL_WIDTHS >> (n) == 1 || (vectors) == (n)))
#define WITH_CONSTANT(vectors, DO)                                                                 \
    if (IS_CASE(vectors, 1))                                                                       \
        DO(1);                                                                                     \
    else if (IS_CASE(vectors, 2))                                                                  \
        DO(2);                                                                                     \
    else if (IS_CASE(vectors, 3))                                                                  \
        DO(3);                                                                                     \
    else if (MOST_VECTORS == 4 && IS_CASE(vectors, 4))                                             \
    DO(MOST_VECTORS)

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

/* As d0n_panel_count. */
D0_INLINE int count_panels(int channels)
{
    const int vectors = (channels - 1) / WIDTH + 1;
    return PANEL == 2 ? vectors / 2 + (vectors == 1) : (vectors - 1) / PANEL + 1;
}

D0_INLINE panel panel_at(int number, int panels, int channels)
{
    panel found;
    found.first = number * PANEL * WIDTH;
    found.columns = number + 1 < panels ? PANEL * WIDTH : channels - found.first;
    found.vectors = (found.columns + WIDTH - 1) / WIDTH;
    return found;
}

/* One line of a panel, with zeros up to `line`. */
#define COPY_LINE(space, to, line, from, part)                                                     \
    do {                                                                                           \
        UNROLLED (v, MOST_VECTORS)                                                                 \
            if ((v + 1) * WIDTH <= (part).columns)                                                 \
                ((space vec *)(to))[v] = ((global const vec *)(from))[v];                          \
        AS_WRITTEN                                                                                 \
        for (int j = (part).columns & -WIDTH; j < (line); j++)                                     \
            (to)[j] = j < (part).columns ? (from)[j] : 0;                                          \
    } while (0)

typedef float quad __attribute__((ext_vector_type(4), aligned(4)));

/* `depth` such lines, from a matrix that has them as its columns. */
#define TURN_PANEL(space, to, line, from, pitch, depth, part)                                      \
    do {                                                                                           \
        const int deep = (depth) & -4, wide = (part).columns & -4;                                 \
        AS_WRITTEN                                                                                 \
        for (long j = 0; j < wide; j += 4) {                                                       \
            AS_WRITTEN                                                                             \
            for (long p = 0; p < deep; p += 4) {                                                   \
                quad in[4];                                                                        \
                UNROLLED (i, 4)                                                                    \
                    in[i] = *(global const quad *)((from) + (j + i) * (pitch) + p);                \
                UNROLLED (i, 4)                                                                    \
                    *(space quad *)((to) + (p + i) * (line) + j) =                                 \
                        (quad)(in[0][i], in[1][i], in[2][i], in[3][i]);                            \
            }                                                                                      \
        }                                                                                          \
        for (long j = 0; j < (line); j++) {                                                        \
            AS_WRITTEN                                                                             \
            for (long p = j < wide ? deep : 0; p < (depth); p++)                                   \
                (to)[p * (line) + j] = j < (part).columns ? (from)[j * (pitch) + p] : 0;           \
        }                                                                                          \
    } while (0)
