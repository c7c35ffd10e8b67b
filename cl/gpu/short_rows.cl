/* Reducing rows of a few times D0_LANES elements at most. A work-group has one node of rows. Each
 * row fills 2^row_level lanes, padded with the identity, and a batch of rows goes through the tree
 * together, three levels at a time.
 *
 * It writes the node's partial or, with `per_row`, the result of each row. */

/* Half as many of the largest partials, so that several work-groups fit a compute unit. */
#define D0_BATCH_LEVEL (D0_LANE_LEVEL + (sizeof(d0_partial) > 8 ? 2 : 3))
#define D0_BATCH (1 << D0_BATCH_LEVEL)
typedef char d0_a_batch_holds_what_is_loaded_ahead[D0_BATCH >= D0_AHEAD * D0_GROUP ? 1 : -1];

/* A gap after every 128 bytes lets members read eight neighbours each from different banks. */
#define D0_SPACED(i) ((uint)(i) + (uint)(i) / (uint)(128 / sizeof(d0_partial)))

/* A member has the same lane of each of its rows. */
D0_INLINE void d0_fill_lanes(D0_PARAMETERS, long row, int rows, int row_level,
                             local d0_partial *out)
{
    const int length = d0_row_length;
    const int apart = D0_GROUP >> row_level;
    const int own_row = d0_member() >> row_level;
    const int own_rows = (rows - own_row + apart - 1) >> (D0_LANE_LEVEL - row_level);
    for (int done = 0; done < own_rows; done += D0_AHEAD) {
        const long flat = (row + own_row + done * apart) * d0_row_length;
        d0_partial lanes[D0_AHEAD];
        D0_EACH_AHEAD (k)
            lanes[k] = D0_IDENTITY;
        for (int at = d0_member() & ((1 << row_level) - 1); at < length; at += D0_LANES) {
            d0_partial values[D0_AHEAD];
            D0_EACH_AHEAD (k)
                values[k] = D0_IDENTITY;
            d0_evaluate_few(D0_ARGUMENTS, flat + at, apart * length, own_rows - done, values);
            D0_EACH_AHEAD (k)
                lanes[k] = length > D0_LANES ? d0_combine(lanes[k], values[k]) : values[k];
        }
        D0_EACH_AHEAD (k)
            out[D0_SPACED(d0_member()) + D0_SPACED(D0_GROUP) * (done + k)] = lanes[k];
    }
}

D0_INLINE d0_partial d0_join_few(local const d0_partial *values, int first, int levels)
{
    return D0_JOIN_FEW(d0_partial, values + D0_SPACED(first), 1, levels, d0_combine);
}

D0_KERNEL void d0_main(D0_GRID, D0_PARAMETERS, long first, long end, int cap, int row_level,
                       int per_row, global d0_partial *out, long out_offset, long divisor,
                       long modulus)
{
    local d0_partial work[D0_SPACED(D0_BATCH + D0_BATCH / 8 + D0_BATCH / 64)];
    local d0_partial stack[D0_STACK_DEPTH];
    const long group = D0_OWN_GROUP;
    if (group < 0)
        return;
    const d0_node node = d0_find_node(first, end, cap, group);
    const int batch_level = min(node.level, D0_BATCH_LEVEL - row_level);
    const int count = 1 << (batch_level + row_level);
    const long batches = 1L << (node.level - batch_level);

    /* Up to two passes of three levels leave at most four. */
    const int levels = per_row ? row_level : row_level + batch_level;
    const int passes = (levels > 3) + (levels > 6);
    const int rest = levels - 3 * passes;
    const int second = D0_BATCH, third = D0_BATCH + D0_BATCH / 8;
    const int last = passes == 0 ? 0 : passes == 1 ? second : third;

    for (long batch = 0; batch < batches; batch++) {
        const long row = node.first + (batch << batch_level);
        d0_fill_lanes(D0_ARGUMENTS, row, 1 << batch_level, row_level, work);
        d0_sync();
        if (passes > 0 && d0_member() < count / 8)
            work[D0_SPACED(second + d0_member())] = d0_join_few(work, 8 * d0_member(), 3);
        d0_sync();
        if (passes > 1 && d0_member() < count / 64)
            work[D0_SPACED(third + d0_member())] = d0_join_few(work, second + 8 * d0_member(), 3);
        d0_sync();
        D0_EACH (i, count >> levels) {
            d0_partial total = d0_join_few(work, last + (i << rest), rest);
            if (rest > 3)
                total = d0_combine(total, d0_join_few(work, last + 8, 3));
            if (per_row) {
                ((global d0_final *)out)[out_offset + (row - first) + i] =
                    d0_finish_row(total, divisor, (row + i) * d0_row_length);
            } else {
                D0_PUSH(stack, batch, total, d0_combine);
                if (batch == batches - 1)
                    out[group] = total;
            }
        }
        d0_sync();
    }
}
