/* Reducing rows of at most D0_LANES elements. A work-group has one node of rows. Padded with the
 * identity to 2^row_level, many rows go through the tree together.
 *
 * It writes the node's partial or, with `per_row`, the result of each row. */

#define D0_TINY_ROW 16

/* Pads each of `packed`'s rows to `width`. `part` picks that many of a vector of 16. Not every
 * compiler makes vectors of the second form by itself. */
#ifdef D0_JOINS_NUMBERS
#define D0_SPREAD(width, part)                                                                     \
    typedef d0_partial d0_sixteen __attribute__((ext_vector_type(16)));                            \
    typedef d0_partial d0_whole __attribute__((ext_vector_type(width)));                           \
    typedef d0_whole d0_unaligned __attribute__((aligned(sizeof(d0_partial))));                    \
    const d0_sixteen places = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};              \
    for (int i = 0; i < rows; i++) {                                                               \
        const d0_whole values = *(const d0_unaligned *)(packed + i * length);                      \
        ((d0_whole *)out)[i] = places.part < (d0_partial)length ? values : (d0_whole)D0_IDENTITY;  \
    }
#else
#define D0_SPREAD(width, part)                                                                     \
    _Pragma("clang loop vectorize(disable)") for (int i = 0; i < rows; i++)                        \
        _Pragma("unroll") for (int j = 0; j < (width); j++)                                        \
    {                                                                                              \
        const d0_partial value = packed[i * length + j];                                           \
        out[i * (width) + j] = j < length ? value : D0_IDENTITY;                                   \
    }
#endif

/* Rows too short for a vector are evaluated as one run, then spread out. */
D0_INLINE void d0_evaluate_padded(D0_PARAMETERS, long row, int rows, int row_level, d0_partial *out)
{
    const int length = d0_row_length;
    const bool spreads = length < D0_TINY_ROW && length != 1 << row_level;
    d0_partial packed[D0_BATCH + D0_TINY_ROW] __attribute__((aligned(128)));
    d0_evaluate_block(D0_ARGUMENTS, row * length, rows, length, spreads ? length : 1 << row_level,
                      spreads ? packed : out);
    if (!spreads)
        return;
    for (int i = 0; i < D0_TINY_ROW; i++)
        packed[rows * length + i] = D0_IDENTITY;
    if (row_level == 2) {
        D0_SPREAD(4, s0123)
    } else if (row_level == 3) {
        D0_SPREAD(8, lo)
    } else {
        D0_SPREAD(16, s0123456789abcdef)
    }
}

D0_KERNEL void d0_main(D0_GRID, D0_PARAMETERS, long first, long end, int cap, int row_level,
                       int per_row, global d0_partial *out, long out_offset, long divisor,
                       long modulus)
{
    d0_partial work[2 * D0_BATCH] __attribute__((aligned(128)));
    d0_partial stack[D0_STACK_DEPTH];
    const long group = D0_OWN_GROUP;
    if (group < 0)
        return;
    const d0_node node = d0_find_node(first, end, cap, group);
    const int batch_level = min(node.level, D0_BATCH_LEVEL - row_level);
    const int rows = 1 << batch_level;
    const int levels = per_row ? row_level : row_level + batch_level;
    const long batches = 1L << (node.level - batch_level);

    D0_EACH (i, rows << row_level)
        work[i] = D0_IDENTITY;
    for (long batch = 0; batch < batches; batch++) {
        const long row = node.first + batch * rows;
        d0_partial *values = work;
        d0_evaluate_padded(D0_ARGUMENTS, row, rows, row_level, work);
#ifdef D0_JOINS_NUMBERS
        /* The commonest cases stay in registers. */
        if (rows << row_level == 2 * D0_LANES && levels >= D0_LANE_LEVEL) {
            d0_partial low, high;
            D0_JOIN_NUMBERS(d0_partial, high, work + D0_LANES, D0_COMBINE);
            D0_JOIN_NUMBERS(d0_partial, low, work, D0_COMBINE);
            values += 2 * D0_LANES;
            values[0] = per_row ? low : d0_combine(low, high);
            values[1] = high;
        } else
#endif
            D0_HALVE_PARTIALS(d0_partial, values, rows << row_level, levels, D0_COMBINE);
        if (per_row) {
            D0_EACH (i, rows)
                ((global d0_final *)out)[out_offset + (row - first) + i] =
                    d0_finish(values[i], divisor, modulus);
        } else {
            d0_partial total = values[0];
            D0_PUSH(stack, batch, total, d0_combine);
            if (batch == batches - 1)
                out[group] = total;
        }
    }
}
