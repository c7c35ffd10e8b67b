/* Reducing rows of at most D0_LANES elements. A work-group has one node of rows. Padded with the
 * identity to 2^row_level, many rows go through the tree together.
 *
 * It writes the node's partial or, with `per_row`, the result of each row. */

D0_KERNEL void d0_main(long groups, D0_PARAMETERS, long first, long end, int cap, int row_level,
                       int per_row, global d0_partial *out, long out_offset, long divisor,
                       long modulus)
{
    D0_TEAM d0_partial work[2 << D0_BATCH_LEVEL] __attribute__((aligned(64)));
    D0_TEAM d0_partial stack[D0_STACK_DEPTH];
    const long group = d0_group(groups);
    if (group < 0)
        return;
    const d0_node node = d0_find_node(first, end, cap, group);
    const int batch_level = min(node.level, D0_BATCH_LEVEL - row_level);
    const int rows = 1 << batch_level;
    const long batches = 1L << (node.level - batch_level);

    D0_EACH (i, rows << row_level)
        work[i] = D0_IDENTITY;
    for (long batch = 0; batch < batches; batch++) {
        const long row = node.first + batch * rows;
        D0_TEAM d0_partial *values = work;
        d0_sync();
        d0_evaluate_block(D0_ARGUMENTS, row * d0_row_length, rows, d0_row_length, 1 << row_level,
                          work);
        D0_HALVE(values, rows << row_level, per_row ? row_level : row_level + batch_level,
                 d0_combine);
        if (per_row) {
            D0_EACH (i, rows)
                ((global d0_final *)out)[out_offset + (row - first) + i] =
                    d0_finish(values[i], divisor, modulus);
        } else if (d0_member() == 0) {
            d0_partial total = values[0];
            D0_PUSH(stack, batch, total, d0_combine);
            if (batch == batches - 1)
                out[group] = total;
        }
    }
}
