/* A share of a stacked product, in the CPU shape. k is taken in blocks, each summed from 0. */

enum {
    DEPTH = 64, /* so that a block of b stays in the first cache */
    PACKED_FLOATS = DEPTH * SHARE_COLUMNS,
    WORK_FLOATS = PACKED_FLOATS + MOST_HEIGHT * MOST_VECTORS * WIDTH,
};

D0_INLINE void pack(float *to, operand b, int depth, panel part)
{
    global const float *from = b.at + part.first * b.column;
    if (b.column != 1) {
        TURN_PANEL(private, to, part.vectors * WIDTH, from, b.column, depth, part);
        return;
    }
    AS_WRITTEN
    for (int p = 0; p < depth; p++, to += part.vectors * WIDTH, from += b.row)
        COPY_LINE(private, to, part.vectors * WIDTH, from, part);
}

D0_INLINE void finish_values(target c, const float *sums, int pitch, int height, int first, int end)
{
    AS_WRITTEN
    for (int i = 0; i < height; i++, sums += pitch) {
        AS_WRITTEN
        for (int j = first; j < end; j++) {
            FINISH(float, sums[j - first], i, j);
        }
    }
}

/* `vectors` is a constant. A short tile repeats its last row. */
D0_INLINE void multiply_tile(int vectors, target c, operand a, int height, int columns,
                             const vec *weights, int depth, vec *spare)
{
    const int tallest = HEIGHT_FOR(vectors);
    global const float *from[MOST_HEIGHT];
    vec sums[MOST_HEIGHT][MOST_VECTORS], factors[MOST_VECTORS];
    FOR_ROWS (r, tallest)
        from[r] = a.at + d0_least(r, height - 1) * a.row;
    FOR_SUMS (r, v, tallest, vectors)
        sums[r][v] = 0;
    if (c.gate)
        FOR_SUMS (r, v, tallest, (vectors * WIDTH + 15) / 16)
            PREFETCH(c.gate + r * c.row + 16 * v);
    const vec *end = weights + depth * vectors;
    AS_WRITTEN
    for (long at = 0; weights != end; at += a.column, weights += vectors) {
        FOR_VECTORS (v, vectors)
            factors[v] = weights[v];
        FOR_SUMS (r, v, tallest, vectors)
            sums[r][v] += from[r][at] * factors[v];
    }
    if (height < tallest || columns < vectors * WIDTH) {
        FOR_SUMS (r, v, tallest, vectors)
            spare[r * vectors + v] = sums[r][v];
        return;
    }
    if (c.bias)
        FOR_SUMS (r, v, tallest, vectors)
            sums[r][v] += ((global const vec *)c.bias)[v];
    if (c.adds)
        FOR_SUMS (r, v, tallest, vectors)
            sums[r][v] += ((global const vec *)(c.at + r * c.row))[v];
    if (c.rectifies && c.gate) {
        FOR_SUMS (r, v, tallest, vectors)
            sums[r][v] = ((global const vec *)(c.gate + r * c.row))[v] <= 0 ? 0 : sums[r][v];
    } else if (c.rectifies) {
        FOR_SUMS (r, v, tallest, vectors)
            sums[r][v] = sums[r][v] <= 0 ? 0 : sums[r][v];
    }
    FOR_SUMS (r, v, tallest, vectors)
        ((global vec *)(c.at + r * c.row))[v] = sums[r][v];
}

/* For a tile that c does not fill, and for one row. */
D0_INLINE void finish_rows(target c, const vec *sums, int vectors, int height, int columns)
{
    const int whole = columns / WIDTH;
    AS_WRITTEN
    for (int i = 0; i < height; i++) {
        AS_WRITTEN
        for (int v = 0; v < whole; v++) {
            FINISH(vec, sums[i * vectors + v], i, v * WIDTH);
        }
    }
    finish_values(c, (const float *)(sums + whole), vectors * WIDTH, height, whole * WIDTH,
                  columns);
}

D0_INLINE target moved(target c, long row, long column)
{
    c.at += row * c.row + column;
    c.bias = c.bias ? c.bias + column : 0;
    c.gate = c.gate ? c.gate + row * c.row + column : 0;
    return c;
}

/* Where k runs over a sub-model's lines, each tile fetches some of the next block's. */
D0_INLINE void look_ahead(size_t *ahead)
{
    UNROLLED (i, 6) {
        PREFETCH_FAR(ahead[0] += CACHE_LINE);
        PREFETCH_FAR(ahead[1] += CACHE_LINE);
    }
}

D0_INLINE void by_tiles(target c, operand a, operand b, int rows, int columns, int depth,
                        float *work)
{
    const int panels = count_panels(columns);
    vec *spare = (vec *)(work + PACKED_FLOATS);
    size_t ahead[] = {(size_t)(a.at + depth * a.column), (size_t)(b.at + depth * b.row)};
    for (int number = 0; number < panels; number++) {
        const panel part = panel_at(number, panels, columns);
        pack(work + part.first * depth, b, depth, part);
    }
    for (int first = 0; first < rows; first += BUNCH)
        for (int number = 0; number < panels; number++) {
            const panel part = panel_at(number, panels, columns);
            const int tallest = HEIGHT_FOR(part.vectors), end = d0_least(first + BUNCH, rows);
            for (int i = first; i < end; i += tallest) {
                const int height = d0_least(tallest, end - i);
                const target own = moved(c, i, part.first);
                const operand left = {a.at + i * a.row, a.row, a.column};
#define TILE(vectors)                                                                              \
    multiply_tile(vectors, own, left, height, part.columns,                                        \
                  (const vec *)(work + part.first * depth), depth, spare)
                if (a.row == 1 && b.column == 1)
                    look_ahead(ahead);
                WITH_CONSTANT(part.vectors, TILE);
                if (height < tallest || part.columns < part.vectors * WIDTH)
                    finish_rows(own, spare, part.vectors, height, part.columns);
            }
        }
}

/* One row of c, over whole vectors of b's rows. Its bits are a tile's. */
D0_INLINE void by_rows(target c, operand a, operand b, int columns, int depth, vec *spare)
{
    enum { VECTORS = SHARE_COLUMNS / WIDTH };
    vec sums[VECTORS];
    UNROLLED (v, VECTORS)
        sums[v] = 0;
    AS_WRITTEN
    for (int p = 0; p < depth; p++, a.at += a.column, b.at += b.row)
        UNROLLED (v, VECTORS)
            sums[v] += *a.at * *(global const vec *)(b.at + d0_least(v * WIDTH, columns - WIDTH));
    UNROLLED (v, VECTORS)
        spare[v] = sums[v];
    finish_rows(c, spare, VECTORS, 1, columns);
}

/* One column of c, from rows of a and a column of b that are all contiguous. */
D0_INLINE void by_dots(target c, operand a, operand b, int rows, int depth)
{
    typedef float eight __attribute__((ext_vector_type(8), aligned(4)));
    AS_WRITTEN
    for (int i = 0; i < rows; i++, a.at += a.row) {
        eight lanes = 0;
        AS_WRITTEN
        for (int p = 0; p < depth; p += 8)
            lanes += *(global const eight *)(a.at + p) * *(global const eight *)(b.at + p);
        const float4 half_of = lanes.lo + lanes.hi;
        FINISH(float, (half_of.x + half_of.z) + (half_of.y + half_of.w), i, 0);
    }
}

D0_INLINE void multiply(target c, operand a, operand b, int rows, int columns, long k, float *work)
{
    const bool rectifies = c.rectifies;
    for (long p = 0; p < k; p += DEPTH, c.bias = 0, c.adds = true) {
        const int depth = d0_least(DEPTH, k - p);
        c.rectifies = rectifies && p + depth == k;
        if (columns == 1 && a.column == 1 && b.row == 1 && depth % 8 == 0)
            by_dots(c, a, b, rows, depth);
        else if (rows == 1 && b.column == 1 && columns % WIDTH == 0)
            by_rows(c, a, b, columns, depth, (vec *)work);
        else
            by_tiles(c, a, b, rows, columns, depth, work);
        a.at += DEPTH * a.column;
        b.at += DEPTH * b.row;
    }
}
