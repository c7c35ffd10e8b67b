/* What the stacked products of both shapes share. lib/nn/layers/stacked_linear.c says what the
 * structs mean, and defines SHARE_ROWS and SHARE_COLUMNS: the part of c that a group takes at a
 * time. No sum's order depends on those. */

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
