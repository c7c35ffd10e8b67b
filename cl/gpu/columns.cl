/* Reducing over dimension 0, with the parameters of cpu/columns.cl. A member joins D0_AHEAD rows of
 * one column. Where the block is narrow, up to 64 members share a column, each with its own rows.
 */

D0_KERNEL void d0_main(D0_GRID, D0_PARAMETERS, long first, long end, int cap, int batch_level,
                       long first_column, long width, int block, global d0_partial *out)
{
    local d0_partial shares[D0_GROUP], eights[D0_GROUP];
    local d0_partial stacks[D0_GROUP][D0_COLUMN_DEPTH];
    const long group = D0_OWN_GROUP;
    if (group < 0)
        return;
    const long blocks = (width + block - 1) / block;
    const long ordinal = group / blocks;
    const int share = d0_member() / block;
    const int place = d0_member() - share * block;
    const long column = (group - ordinal * blocks) * block + place;
    const d0_node node = d0_find_node(first, end, cap, ordinal);
    const int level = min(node.level, batch_level);
    const int own_level = min(level, D0_AHEAD_LEVEL);
    const int low_level = min(level - own_level, 3);
    const int high_level = level - own_level - low_level;
    const int batches = 1 << (node.level - level);

    for (int batch = 0; batch < batches; batch++) {
        if (column < width && share < 1 << (level - own_level)) {
            const long row = node.first + (batch << level) + (share << own_level);
            d0_partial values[8] = {0};
            d0_evaluate_few(D0_ARGUMENTS, row * d0_row_length + first_column + column,
                            d0_row_length, 1 << own_level, values);
            shares[d0_member()] = D0_JOIN_FEW(d0_partial, values, 1, own_level, d0_combine);
        }
        d0_sync();
        if (column < width && share < 1 << high_level)
            eights[d0_member()] = D0_JOIN_FEW(d0_partial, shares + 8 * share * block + place, block,
                                              low_level, d0_combine);
        d0_sync();
        if (column < width && share == 0) {
            d0_partial total =
                D0_JOIN_FEW(d0_partial, eights + place, block, high_level, d0_combine);
            if (batch < batches - 1) {
                D0_PUSH(stacks[place], batch, total, d0_combine);
            } else {
                D0_PUSH_LAST(stacks[place], batch, total, d0_combine);
                out[ordinal * width + column] = total;
            }
        }
    }
}
