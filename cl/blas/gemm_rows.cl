/* A block's sums for one row of c, with b read once and in its own order. */

#define ADD_ROWS_OF_B(type)                                                                        \
    type sum = p ? *(type *)(sums + j) : 0;                                                        \
    AS_WRITTEN                                                                                     \
    for (int q = p; q < end; q++)                                                                  \
        sum += a.at[q * a.column] * *(global const type *)(b.at + q * b.row + j);                  \
    *(type *)(sums + j) = sum

D0_INLINE void by_rows(real *sums, operand a, operand b, int columns, int depth)
{
    const int whole = columns & -LANES, quads = columns & -4;
    for (int p = 0; p < depth; p += 4) {
        const int end = d0_least(p + 4, depth);
        for (int j = 0; j < whole; j += LANES) {
            ADD_ROWS_OF_B(lanes);
        }
        for (int j = whole; j < quads; j += 4) {
            ADD_ROWS_OF_B(quad);
        }
        for (int j = quads; j < columns; j++) {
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
