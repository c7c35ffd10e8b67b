/* Matrix products in the CPU shape. lib/blas/cpu_gemm.c defines REAL, WIDTH (a register's
 * elements), VECTORS (registers across a tile), DEPTH and PACKED_ROWS, and lib/blas/cpu_plan.h says
 * what the structs mean.
 *
 * k is taken in blocks. An element's sum over a block starts from 0 and is then added to c, so
 * neither the tile nor the task changes a bit. */

/* Unlike fma(), this is an instruction wherever there is one, and no emulation elsewhere. */
#pragma OPENCL FP_CONTRACT ON

#define TILE_ROWS 6
#define TILE_COLUMNS (VECTORS * WIDTH)
#define PANEL (DEPTH * TILE_COLUMNS)
#define LANES 16
#define ROW_PART 1024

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

/* ---- Tiles ---- */

D0_INLINE int vectors_for(int columns)
{
    return columns <= WIDTH ? 1 : columns <= 2 * WIDTH ? 2 : VECTORS;
}

D0_INLINE void transpose_quads(real *to, int to_row, global const real *from, long from_row)
{
    const quad p = *(global const quad *)from, q = *(global const quad *)(from + from_row);
    const quad r = *(global const quad *)(from + 2 * from_row);
    const quad s = *(global const quad *)(from + 3 * from_row);
    *(quad *)to = (quad)(p.x, q.x, r.x, s.x);
    *(quad *)(to + to_row) = (quad)(p.y, q.y, r.y, s.y);
    *(quad *)(to + 2 * to_row) = (quad)(p.z, q.z, r.z, s.z);
    *(quad *)(to + 3 * to_row) = (quad)(p.w, q.w, r.w, s.w);
}

/* A tile's columns of b, with zeros up to the tile's width. */
D0_INLINE void pack_b(real *panel, operand b, int depth, int columns)
{
    const int width = vectors_for(columns) * WIDTH;
    const int whole = columns & (b.column == 1 ? -WIDTH : -4);
    const int whole_depth = b.column == 1 ? depth : depth & -4;
    if (b.column == 1) {
        AS_WRITTEN
        for (int p = 0; p < depth; p++)
            for (int j = 0; j < TILE_COLUMNS; j += WIDTH)
                if (j < whole)
                    *(vec *)(panel + p * width + j) = *(global const vec *)(b.at + p * b.row + j);
    } else {
        for (int j = 0; j < whole; j += 4) {
            AS_WRITTEN
            for (int p = 0; p < whole_depth; p += 4)
                transpose_quads(panel + p * width + j, width, b.at + j * b.column + p, b.column);
        }
    }
    for (int j = 0; j < width; j++) {
        AS_WRITTEN
        for (int p = j < whole ? whole_depth : 0; p < depth; p++)
            panel[p * width + j] = j < columns ? b.at[p * b.row + j * b.column] : 0;
    }
}

/* A transposed a, tile by tile. A short tile repeats its last row. */
D0_INLINE void pack_a(local real *packed, operand a, int rows, int depth)
{
    for (int p = 0; p < depth; p++) {
        global const real *from = a.at + p * a.column;
        local real *to = packed + p * TILE_ROWS;
        int i = 0;
        AS_WRITTEN
        for (; i + TILE_ROWS <= rows; i += TILE_ROWS, to += TILE_ROWS * depth) {
            *(local quad *)to = *(global const quad *)(from + i);
            *(local quad *)(to + 2) = *(global const quad *)(from + i + 2);
        }
        if (i < rows)
            for (int r = 0; r < TILE_ROWS; r++)
                to[r] = from[d0_least(i + r, rows - 1)];
    }
}

/* Named sums stay in registers whatever the compiler unrolls. */
#define EACH_ROW(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5)
#if VECTORS == 4
#define EACH_VECTOR(DO, r) DO(r, 0) DO(r, 1) DO(r, 2) DO(r, 3)
#else
#define EACH_VECTOR(DO, r) DO(r, 0) DO(r, 1)
#endif
#define START(r, v) vec sum##r##v = 0;
#define LOAD(r, v) const vec b##v = panel[v < vectors ? v : 0];
#define ADD(r, v) sum##r##v += factor * b##v;
#define KEEP(r, v)                                                                                 \
    if (v < vectors)                                                                               \
        sums[r * VECTORS + v] = sum##r##v;
#define START_ROW(r) EACH_VECTOR(START, r)
#define KEEP_ROW(r) EACH_VECTOR(KEEP, r)
#define FIND_ROW(r) global const real *a##r = a.at + d0_least(r, rows - 1) * a.row;
#define ADD_PACKED_ROW(r)                                                                          \
    factor = packed[r];                                                                            \
    EACH_VECTOR(ADD, r)
#define ADD_ROW(r)                                                                                 \
    factor = a##r[at];                                                                             \
    EACH_VECTOR(ADD, r)

/* `vectors` is a constant, and the sums beyond it fall away. */
D0_INLINE void multiply_tile(vec *sums, int vectors, bool is_packed, local const real *packed,
                             operand a, int rows, const vec *panel, int depth)
{
    const vec *end = panel + depth * vectors;
    vec factor;
    EACH_ROW(START_ROW)
    if (is_packed) {
        AS_WRITTEN
        for (; panel != end; panel += vectors, packed += TILE_ROWS) {
            EACH_VECTOR(LOAD, 0)
            EACH_ROW(ADD_PACKED_ROW)
        }
    } else {
        EACH_ROW(FIND_ROW)
        AS_WRITTEN
        for (long at = 0; panel != end; panel += vectors, at += a.column) {
            EACH_VECTOR(LOAD, 0)
            EACH_ROW(ADD_ROW)
        }
    }
    EACH_ROW(KEEP_ROW)
}

/* A strip of b, as wide as fits the panel, stays in the first cache while the rows of a pass. */
D0_INLINE void by_tiles(target c, operand a, operand b, int rows, int columns, int depth,
                        bool packs_a, local real *packed, real *panel, real *sums)
{
    const int strip = DEPTH / depth * TILE_COLUMNS;
    if (packs_a)
        pack_a(packed, a, rows, depth);
    for (int first = 0; first < columns; first += strip) {
        const int end = d0_least(first + strip, columns);
        for (int j = first; j < end; j += TILE_COLUMNS)
            pack_b(panel + (j - first) * depth, (operand){b.at + j * b.column, b.row, b.column},
                   depth, d0_least(TILE_COLUMNS, end - j));
        for (int i = 0; i < rows; i += TILE_ROWS) {
            const int height = d0_least(TILE_ROWS, rows - i);
            const operand left = {a.at + i * a.row, a.row, a.column};
            local const real *tile = packed + (packs_a ? i * depth : 0);
            for (int j = first; j < end; j += TILE_COLUMNS) {
                const int width = d0_least(TILE_COLUMNS, end - j), vectors = vectors_for(width);
                const vec *right = (const vec *)(panel + (j - first) * depth);
                if (vectors == VECTORS)
                    multiply_tile((vec *)sums, VECTORS, packs_a, tile, left, height, right, depth);
                else if (VECTORS > 2 && vectors == 2)
                    multiply_tile((vec *)sums, 2, packs_a, tile, left, height, right, depth);
                else
                    multiply_tile((vec *)sums, 1, packs_a, tile, left, height, right, depth);
                AS_WRITTEN
                for (int r = 0; r < height; r++)
                    finish_row(c, i + r, j, sums + r * TILE_COLUMNS, width);
            }
        }
    }
}

/* ---- Single rows of c, which read b once and in its own order ---- */

#define ADD_ROWS_OF_B(type)                                                                        \
    type sum = p ? *(type *)(sums + j) : 0;                                                        \
    AS_WRITTEN                                                                                     \
    for (int q = p; q < end; q++)                                                                  \
        sum += a.at[q * a.column] * *(global const type *)(b.at + q * b.row + j);                  \
    *(type *)(sums + j) = sum

D0_INLINE void by_rows(real *sums, operand a, operand b, int columns, int depth)
{
    const int whole = columns & -LANES;
    for (int p = 0; p < depth; p += 4) {
        const int end = d0_least(p + 4, depth);
        for (int j = 0; j < whole; j += LANES) {
            ADD_ROWS_OF_B(lanes);
        }
        for (int j = whole; j < columns; j++) {
            ADD_ROWS_OF_B(real);
        }
    }
}

D0_INLINE lanes load_lanes(global const real *at, long stride)
{
    if (stride == 1)
        return *(global const lanes *)at;
    lanes loaded = 0;
    AS_WRITTEN
    for (int lane = 0; lane < LANES; lane++)
        ((real *)&loaded)[lane] = at[lane * stride];
    return loaded;
}

/* The lanes are as many on every device. */
D0_INLINE void by_dots(real *sums, operand a, operand b, int columns, int depth, real *panel)
{
    const int whole = depth & -LANES;
    AS_WRITTEN
    for (int p = 0; p < whole; p += LANES)
        *(lanes *)(panel + p) = load_lanes(a.at + p * a.column, a.column);
    for (int j = 0; j < columns; j++) {
        global const real *column = b.at + j * b.column;
        lanes partial = 0;
        AS_WRITTEN
        for (int p = 0; p < whole; p += LANES)
            partial += *(lanes *)(panel + p) * load_lanes(column + p * b.row, b.row);
        const quad four = (partial.lo.lo + partial.hi.lo) + (partial.lo.hi + partial.hi.hi);
        real sum = (four.x + four.z) + (four.y + four.w);
        AS_WRITTEN
        for (int p = whole; p < depth; p++)
            sum += a.at[p * a.column] * column[p * b.row];
        sums[j] = sum;
    }
}

D0_INLINE void join_segments(real *sums, global const real *partials, long stride, int columns,
                             int segments)
{
    for (int segment = 0; segment < segments; segment++, partials += stride) {
        D0_TAIL_LOOP
        for (int j = 0; j < columns; j++)
            sums[j] = segment ? sums[j] + partials[j] : partials[j];
    }
}

/* ---- Tasks ---- */

/* Takes the last digit off a number in mixed bases. */
D0_INLINE long take_digit(long *number, long base)
{
    if (base == 1)
        return 0;
    const long digit = *number % base;
    *number /= base;
    return digit;
}

D0_PIECE_KERNEL(gemm, gemm_plan plan, real alpha, real beta, global const real *all_a,
                global const real *all_b, global real *all_c, global const real *all_bias)
{
    local real packed[PACKED_ROWS * DEPTH] __attribute__((aligned(64)));
    D0_FIND_GROUP(group);
    real panel[PANEL] __attribute__((aligned(64))) = {0};
    real sums[ROW_PART] __attribute__((aligned(64))) = {0};

    const long across = (plan.n - 1) / plan.task_columns + 1;
    const long down = (plan.m - 1) / plan.task_rows + 1;
    const long tasks = across * down * plan.segments * plan.batches;
    const long share = tasks / d0_groups, spare = tasks % d0_groups;
    const long first_task = group * share + d0_least(group, spare);
    for (long task = first_task; task < first_task + share + (group < spare); task++) {
        long batch = task;
        const long column = take_digit(&batch, across) * plan.task_columns;
        const long row = take_digit(&batch, down) * plan.task_rows;
        const long segment = take_digit(&batch, plan.segments);
        const int rows = d0_least(plan.task_rows, plan.m - row);
        const int columns = d0_least(plan.task_columns, plan.n - column);
        const long end = d0_least((segment + 1) * plan.segment_depth, plan.k);
        target c = {all_c + place(plan.c, batch, segment, row, column),
                    plan.c.row,
                    plan.c.column,
                    all_bias ? all_bias + place(plan.bias, batch, 0, row, column) : 0,
                    plan.bias.column,
                    alpha,
                    beta};
        for (long p = segment * plan.segment_depth; p < end; p += plan.depth) {
            const int depth = d0_least(plan.depth, end - p);
            operand a = {all_a + place(plan.a, batch, 0, row, p), plan.a.row, plan.a.column};
            const operand b = {all_b + place(plan.b, batch, 0, p, column), plan.b.row,
                               plan.b.column};
            if (plan.method == BY_TILES) {
                by_tiles(c, a, b, rows, columns, depth, plan.packs_a, packed, panel, sums);
            } else {
                for (int i = 0; i < rows; i++, a.at += a.row) {
                    if (plan.method == BY_ROWS)
                        by_rows(sums, a, b, columns, depth);
                    else if (plan.method == BY_DOTS)
                        by_dots(sums, a, b, columns, depth, panel);
                    else
                        join_segments(sums, b.at + (row + i) * plan.n, b.row, columns, depth);
                    finish_row(c, i, 0, sums, columns);
                }
            }
            c.beta = 1;
            c.bias = 0;
        }
    }
}
