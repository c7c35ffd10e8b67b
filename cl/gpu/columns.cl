/* Reducing over dimension 0, with the parameters of cpu/columns.cl. A member joins D0_AHEAD rows of
 * one column. Where the block is narrow, up to 64 members share a column, each with its own rows.
 *
 * The tree needs those rows to be neighbours, but the members' loads only coalesce if their rows
 * interleave. So the narrowest blocks are loaded interleaved, and sorted in local memory. */

#ifdef D0_ANY_ORDER
#define D0_INTERLEAVES(block) true
#define D0_SORTS(block) false
#define D0_ROOM 1
#else
#define D0_NARROW 16
#define D0_INTERLEAVES(block) ((block) <= D0_NARROW)
#define D0_SORTS D0_INTERLEAVES
/* A stack for each column. Those of a narrow block leave room to sort in. */
#define D0_STACKS_ROOM (D0_GROUP * D0_COLUMN_DEPTH)
#define D0_SORTING_ROOM (D0_NARROW * D0_COLUMN_DEPTH + (D0_AHEAD + 1) * D0_GROUP)
#define D0_ROOM (D0_STACKS_ROOM > D0_SORTING_ROOM ? D0_STACKS_ROOM : D0_SORTING_ROOM)
#endif

D0_KERNEL void d0_main(D0_GRID, D0_PARAMETERS, long first, long end, int cap, int batch_level,
                       long first_column, long width, int block, global d0_partial *out)
{
    local d0_partial shares[D0_GROUP], eights[D0_GROUP], room[D0_ROOM];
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
    const bool has_rows = column < width && share < 1 << (level - own_level);
    const int own_row = D0_INTERLEAVES(block) ? share : share << own_level;
    const int apart = D0_INTERLEAVES(block) ? 1 << (level - own_level) : 1;
    const int sorted = block * D0_COLUMN_DEPTH + place;
#ifdef D0_ANY_ORDER
    d0_partial so_far = D0_IDENTITY;
#endif

    for (int batch = 0; batch < batches; batch++) {
        if (has_rows) {
            const long row = node.first + (batch << level) + own_row;
            d0_partial values[8] = {0};
            d0_evaluate_few(D0_ARGUMENTS, row * d0_row_length + first_column + column,
                            apart * d0_row_length, 1 << own_level, values);
            /* A spare row after each member's rows puts the members on different banks. */
            D0_EACH_AHEAD (k) {
                const int at = share + k * apart;
                if (D0_SORTS(block) && k < 1 << own_level)
                    room[sorted + (at + (at >> own_level)) * block] = values[k];
            }
            if (!D0_SORTS(block))
                shares[d0_member()] = D0_JOIN_FEW(d0_partial, values, 1, own_level, d0_combine);
        }
#ifndef D0_ANY_ORDER
        d0_sync();
        if (has_rows && D0_SORTS(block))
            shares[d0_member()] =
                D0_JOIN_FEW(d0_partial, room + sorted + ((share << own_level) + share) * block,
                            block, own_level, d0_combine);
#endif
        d0_sync();
        if (column < width && share < 1 << high_level)
            eights[d0_member()] = D0_JOIN_FEW(d0_partial, shares + 8 * share * block + place, block,
                                              low_level, d0_combine);
        d0_sync();
        if (column < width && share == 0) {
            d0_partial total =
                D0_JOIN_FEW(d0_partial, eights + place, block, high_level, d0_combine);
#ifdef D0_ANY_ORDER
            so_far = total = d0_combine(so_far, total);
#else
            if (batch < batches - 1)
                D0_PUSH(room + place * D0_COLUMN_DEPTH, batch, total, d0_combine);
            else
                D0_PUSH_LAST(room + place * D0_COLUMN_DEPTH, batch, total, d0_combine);
#endif
            if (batch == batches - 1)
                out[ordinal * width + column] = total;
        }
    }
}
