/* c = a b + bias for each sub-model of a stack, whose number of lines is m or k of its product.
 * lib/nn/layers/stacked_linear.c says what the structs mean, and defines SHARE_ROWS and
 * SHARE_COLUMNS: the part of c that a group takes at a time. No sum's order depends on those. */

#pragma OPENCL FP_CONTRACT ON

typedef struct {
    long offset, submodel, line, row, column;
} layout;

typedef struct {
    long m, n, k, lines_a_row, down, across, adds, rectifies, bounds;
    layout a, b, c, bias, gate;
} stacked_plan;

typedef struct {
    global const float *at;
    long row, column;
} operand;

typedef struct {
    global float *at;
    long row;
    global const float *bias;
    bool adds, rectifies;
    global const float *gate; /* lies as c does */
} target;

D0_INLINE long place(layout self, long submodel, long line, long row, long column)
{
    return self.offset + submodel * self.submodel + line * self.line + row * self.row +
           column * self.column;
}

#define FINISH(type, sum, i, j)                                                                    \
    type value = sum;                                                                              \
    if (c.bias)                                                                                    \
        value += *(global const type *)(c.bias + (j));                                             \
    if (c.adds)                                                                                    \
        value += *(global type *)(c.at + c.row * (i) + (j));                                       \
    if (c.rectifies)                                                                               \
        value = (c.gate ? *(global const type *)(c.gate + c.row * (i) + (j)) : value) <= 0.0f      \
                    ? (type)0.0f                                                                   \
                    : value;                                                                       \
    *(global type *)(c.at + c.row * (i) + (j)) = value

#if D0_GROUP == 1

enum { HEIGHT = 6, WIDTH = 16, DEPTH = 128, WORK_FLOATS = (DEPTH + HEIGHT) * WIDTH };

typedef float vec __attribute__((ext_vector_type(16), aligned(4)));

#define AS_WRITTEN _Pragma("clang loop vectorize(disable) unroll(disable)")

/* Up to WIDTH columns of b, and zeros beside them. */
D0_INLINE void pack(float *panel, operand b, int depth, int width)
{
    const bool is_plain = b.column == 1 && width == WIDTH;
    AS_WRITTEN
    for (int p = 0; p < depth; p++)
        *(vec *)(panel + p * WIDTH) = is_plain ? *(global const vec *)(b.at + p * b.row) : (vec)0;
    for (int j = 0; j < width && !is_plain; j++) {
        AS_WRITTEN
        for (int p = 0; p < depth; p++)
            panel[p * WIDTH + j] = b.at[p * b.row + j * b.column];
    }
}

/* Named sums stay in registers. A short tile repeats its last row. */
#define EACH_ROW(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5)
#define START(r)                                                                                   \
    vec sum##r = 0;                                                                                \
    global const float *a##r = a.at + d0_least(r, height - 1) * a.row;
#define ADD(r) sum##r += a##r[at] * right;
#define KEEP(r) sums[r] = sum##r;

D0_INLINE void multiply_tile(vec *sums, operand a, int height, const vec *panel, int depth)
{
    EACH_ROW(START)
    AS_WRITTEN
    for (long p = 0, at = 0; p < depth; p++, at += a.column) {
        const vec right = panel[p];
        EACH_ROW(ADD)
    }
    EACH_ROW(KEEP)
}

D0_INLINE void finish_tile(target c, int row, int column, const float *sums, int height, int width)
{
    AS_WRITTEN
    for (int i = row; i < row + height; i++, sums += WIDTH) {
        if (width == WIDTH) {
            FINISH(vec, *(const vec *)sums, i, column);
            continue;
        }
        AS_WRITTEN
        for (int j = 0; j < width; j++) {
            FINISH(float, sums[j], i, column + j);
        }
    }
}

D0_INLINE void multiply(target c, operand a, operand b, int rows, int columns, long k, float *work)
{
    float *sums = work + DEPTH * WIDTH;
    const bool rectifies = c.rectifies;
    for (long p = 0; p < k; p += DEPTH, c.bias = 0, c.adds = true) {
        const int depth = d0_least(DEPTH, k - p);
        c.rectifies = rectifies && p + depth == k;
        for (int j = 0; j < columns; j += WIDTH) {
            const int width = d0_least(WIDTH, columns - j);
            pack(work, (operand){b.at + p * b.row + j * b.column, b.row, b.column}, depth, width);
            for (int i = 0; i < rows; i += HEIGHT) {
                const int height = d0_least(HEIGHT, rows - i);
                const operand left = {a.at + i * a.row + p * a.column, a.row, a.column};
                multiply_tile((vec *)sums, left, height, (const vec *)work, depth);
                finish_tile(c, i, j, sums, height, width);
            }
        }
    }
}

#else

/* Shares are squares. Each member has PARTS elements of one column. */
enum { SIDE = SHARE_ROWS, PITCH = SIDE + 1, WORK_FLOATS = 2 * SIDE * PITCH };
enum { BAND = D0_GROUP / SIDE, PARTS = SIDE / BAND };

/* Neighbours read neighbouring elements, whichever way the matrix lies. */
D0_INLINE void load(local float *square, operand from, int rows, int columns)
{
    D0_EACH (cell, SIDE * SIDE) {
        const int i = from.column == 1 ? cell / SIDE : cell % SIDE;
        const int j = from.column == 1 ? cell % SIDE : cell / SIDE;
        square[i * PITCH + j] =
            i < rows && j < columns ? from.at[i * from.row + j * from.column] : 0.0f;
    }
}

D0_INLINE void multiply(target c, operand a, operand b, int rows, int columns, long k,
                        local float *work)
{
    local float *left = work, *right = work + SIDE * PITCH;
    const int i = D0_MEMBER / SIDE, j = D0_MEMBER % SIDE;
    float sums[PARTS] = {0};
    for (long p = 0; p < k; p += SIDE, a.at += SIDE * a.column, b.at += SIDE * b.row) {
        const int depth = d0_least(SIDE, k - p);
        load(left, a, rows, depth);
        load(right, b, depth, columns);
        d0_sync();
        for (int part = 0; part < PARTS; part++) {
            float sum = 0.0f;
            for (int q = 0; q < depth; q++)
                sum += left[(i + part * BAND) * PITCH + q] * right[q * PITCH + j];
            sums[part] += sum;
        }
        d0_sync();
    }
    for (int part = 0; part < PARTS; part++)
        if (i + part * BAND < rows && j < columns) {
            FINISH(float, sums[part], i + part * BAND, j);
        }
}

#endif

D0_PIECE_KERNEL(stacked_product, stacked_plan plan, global const long *all_bounds,
                global const float *all_a, global const float *all_b, global float *all_c,
                global const float *all_bias, global const float *all_gate)
{
#if D0_GROUP == 1
    D0_FIND_GROUP(group);
    float work[WORK_FLOATS] __attribute__((aligned(64))) = {0};
#else
    local float work[WORK_FLOATS];
    D0_FIND_GROUP(group);
#endif
    global const long *bounds = all_bounds + plan.bounds;
    const long own = group / plan.across / plan.down;
    const long line = (bounds[2 * own] - bounds[0]) * plan.lines_a_row;
    const long lines = bounds[2 * own + 1] * plan.lines_a_row;
    const long m = plan.m ? plan.m : lines, k = plan.k ? plan.k : lines;
    const long column = group % plan.across * SHARE_COLUMNS;
    for (long row = group / plan.across % plan.down * SHARE_ROWS; row < m;
         row += plan.down * SHARE_ROWS) {
        const operand a = {all_a + place(plan.a, own, line, row, 0), plan.a.row, plan.a.column};
        const operand b = {all_b + place(plan.b, own, line, 0, column), plan.b.row, plan.b.column};
        const target c = {all_c + place(plan.c, own, line, row, column),
                          plan.c.row,
                          all_bias ? all_bias + place(plan.bias, own, 0, 0, column) : 0,
                          plan.adds != 0,
                          plan.rectifies != 0,
                          all_gate ? all_gate + place(plan.gate, own, line, row, column) : 0};
        multiply(c, a, b, d0_least(SHARE_ROWS, m - row), d0_least(SHARE_COLUMNS, plan.n - column),
                 k, work);
    }
}
