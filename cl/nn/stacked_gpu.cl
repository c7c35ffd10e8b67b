/* A share of a stacked product, in the GPU shape. */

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
