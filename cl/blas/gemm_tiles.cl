/* A block of a product, by tiles of c that stay in registers. */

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

/* The rows of a plain a, four values at a time. */
D0_INLINE void interleave_rows(local real *to, operand a, int rows, int depth)
{
    global const real *from[TILE_ROWS];
#pragma unroll
    for (int r = 0; r < TILE_ROWS; r++)
        from[r] = a.at + d0_least(r, rows - 1) * a.row;
    int p = 0;
    AS_WRITTEN
    for (; p + 4 <= depth; p += 4, to += 4 * TILE_ROWS) {
        quad in[TILE_ROWS];
#pragma unroll
        for (int r = 0; r < TILE_ROWS; r++)
            in[r] = *(global const quad *)(from[r] + p);
#pragma unroll
        for (int i = 0; i < 4 * TILE_ROWS; i += 4)
#define IN(i) in[(i) % TILE_ROWS][(i) / TILE_ROWS]
            *(local quad *)(to + i) = (quad)(IN(i), IN(i + 1), IN(i + 2), IN(i + 3));
    }
    AS_WRITTEN
    for (; p < depth; p++, to += TILE_ROWS)
#pragma unroll
        for (int r = 0; r < TILE_ROWS; r++)
            to[r] = from[r][p];
}

/* Tile by tile. A short tile repeats its last row. */
D0_INLINE void pack_a(local real *packed, operand a, int rows, int depth)
{
    for (int i = 0; i < rows && a.column == 1; i += TILE_ROWS)
        interleave_rows(packed + i * depth, (operand){a.at + i * a.row, a.row, 1}, rows - i, depth);
    for (int p = 0; p < depth && a.column != 1; p++) {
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

/* What a tile asks the cache for, a step for each of its own. It may lie outside the matrix, since
 * nothing is read. */
typedef struct {
    size_t address, step;
} lookahead;

#if defined POCL_DEVICE_ADDRESS_BITS && (defined __x86_64__ || defined __aarch64__)
#define PREFETCH(address) __builtin_prefetch((const void *)(address), 0, 2)
#else
#define PREFETCH(address)
#endif

/* With few columns, each element of a comes from memory for little work, and the processor does not
 * foresee the tiles' order. Ahead lie the tile after next, or a transposed a's next block. */
D0_INLINE lookahead look_ahead(operand a, int depth, bool is_first_use)
{
    const size_t here = (size_t)a.at, size = sizeof(real);
    if (is_first_use && a.column != 1)
        return (lookahead){here + depth * a.column * size, a.column * size};
    if (is_first_use && a.row == depth)
        return (lookahead){here + 2 * TILE_ROWS * depth * size, TILE_ROWS * size};
    return (lookahead){here, 0};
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
                             operand a, int rows, lookahead ahead, const vec *panel, int depth)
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
            PREFETCH(ahead.address);
            ahead.address += ahead.step;
        }
    }
    EACH_ROW(KEEP_ROW)
}

D0_INLINE void finish_tile(target c, long row, long column, const real *all, int rows, int columns)
{
    c.column = c.bias_column = 1; /* as they are, but now the compiler knows */
    if (columns < TILE_COLUMNS) {
        AS_WRITTEN
        for (int r = 0; r < rows; r++)
            finish_row(c, row + r, column, all + r * TILE_COLUMNS, columns);
        return;
    }
    global real *out = c.at + row * c.row + column;
    AS_WRITTEN
    for (const real *sums = all; sums < all + rows * TILE_COLUMNS; sums += TILE_COLUMNS) {
#pragma unroll
        for (int j = 0; j < TILE_COLUMNS; j += WIDTH) {
            FINISH(vec);
        }
        out += c.row;
    }
}

D0_INLINE void prefetch_tile(target c, long row, long column)
{
#pragma unroll
    for (int r = 0; r < TILE_ROWS; r++)
#pragma unroll
        for (int j = 0; j < TILE_COLUMNS; j += 64 / sizeof(real))
            PREFETCH((size_t)(c.at + (row + r) * c.row + column + j));
}

/* One tile's share of the cache lines in the next strip of b, which lie far apart. */
D0_INLINE void prefetch_strip(operand b, int depth, int columns, int tile, int tiles)
{
    const int runs = b.column == 1 ? depth : columns, length = b.column == 1 ? columns : depth;
    const long pitch = b.column == 1 ? b.row : b.column;
    const int share = (runs - 1) / tiles + 1;
    AS_WRITTEN
    for (int run = tile * share; run < d0_least((tile + 1) * share, runs); run++) {
        AS_WRITTEN
        for (int at = 0; at < length; at += 64 / sizeof(real))
            PREFETCH((size_t)(b.at + run * pitch + at));
    }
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
            if (end < columns)
                prefetch_strip((operand){b.at + end * b.column, b.row, b.column}, depth,
                               d0_least(strip, columns - end), i / TILE_ROWS,
                               (rows - 1) / TILE_ROWS + 1);
            local const real *tile = packed + (packs_a ? i * depth : 0);
            for (int j = first; j < end; j += TILE_COLUMNS) {
                const lookahead ahead = look_ahead(left, depth, j == 0);
                const int width = d0_least(TILE_COLUMNS, end - j), vectors = vectors_for(width);
                const vec *right = (const vec *)(panel + (j - first) * depth);
                prefetch_tile(c, i, j);
                if (vectors == VECTORS)
                    multiply_tile((vec *)sums, VECTORS, packs_a, tile, left, height, ahead, right,
                                  depth);
                else if (VECTORS > 2 && vectors == 2)
                    multiply_tile((vec *)sums, 2, packs_a, tile, left, height, ahead, right, depth);
                else
                    multiply_tile((vec *)sums, 1, packs_a, tile, left, height, ahead, right, depth);
                finish_tile(c, i, j, sums, height, width);
            }
        }
    }
}
