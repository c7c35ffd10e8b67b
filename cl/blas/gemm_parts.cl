/* What the CPU shape's products share. lib/blas/cpu_gemm.c defines REAL, WIDTH (a register's
 * elements), VECTORS (registers across a tile) and PACKED_ROWS, and passes on the constants of
 * lib/blas/cpu_plan.h, which says what the structs mean. */

/* Unlike fma(), this is one instruction wherever there is one, and no emulation elsewhere. */
#pragma OPENCL FP_CONTRACT ON

#define TILE_COLUMNS (VECTORS * WIDTH)
#define PANEL (DEPTH * TILE_COLUMNS)

/* For loops that are vectors already, or short: the compiler's copies of them only cost time. */
#define AS_WRITTEN _Pragma("clang loop vectorize(disable) unroll(disable)")

typedef REAL real;
typedef real vec __attribute__((ext_vector_type(WIDTH), aligned(sizeof(real))));
typedef real quad __attribute__((ext_vector_type(4), aligned(sizeof(real))));
typedef real lanes __attribute__((ext_vector_type(LANES), aligned(sizeof(real))));

enum { BY_TILES, BY_ROWS, BY_DOTS, BY_JOINING };

typedef struct {
    long offset, batch, segment, row, column;
} layout;

typedef struct {
    long method, packs_a;
    long m, n, k, batches, segments, segment_depth, depth, task_rows, task_columns;
    layout a, b, c, bias;
} gemm_plan;

typedef struct {
    global const real *at;
    long row, column;
} operand;

/* Where sums go, and what they are joined with. */
typedef struct {
    global real *at;
    long row, column;
    global const real *bias;
    long bias_column;
    real alpha, beta;
} target;

D0_INLINE long place(layout self, long batch, long segment, long row, long column)
{
    return self.offset + batch * self.batch + segment * self.segment + row * self.row +
           column * self.column;
}

#define FINISH(type)                                                                               \
    type value = c.alpha * *(const type *)(sums + j);                                              \
    if (c.beta != 0)                                                                               \
        value += c.beta * *(global type *)(out + j * c.column);                                    \
    if (c.bias)                                                                                    \
        value += *(global const type *)(c.bias + (column + j) * c.bias_column);                    \
    *(global type *)(out + j * c.column) = value

D0_INLINE void finish_row(target c, long row, long column, const real *sums, int count)
{
    global real *out = c.at + row * c.row + column * c.column;
    const int whole = c.column == 1 && c.bias_column == 1 ? count & -WIDTH : 0;
    AS_WRITTEN
    for (int j = 0; j < whole; j += WIDTH) {
        FINISH(vec);
    }
    AS_WRITTEN
    for (int j = whole; j < count; j++) {
        FINISH(real);
    }
}
