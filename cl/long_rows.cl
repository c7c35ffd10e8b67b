/* Reducing rows of more than D0_LANES elements. Each is cut into tiles; a lane takes every
 * D0_LANES-th element of a tile in turn, and lanes, tiles and rows then go through the tree.
 *
 * With `parts` = 1, a work-group has one node of rows, and writes its partial or, with `per_row`,
 * the result of each row. Otherwise there are too few rows to fill the device: a work-group has
 * `part_length` elements of one, a power of two of tiles, and writes out[part][row]. */

#if D0_GROUP == 1

D0_INLINE void d0_fill_lanes(D0_PARAMETERS, long flat, int count, d0_partial *lanes)
{
    for (int lane = 0; lane < D0_LANES; lane++)
        lanes[lane] = D0_IDENTITY;
    d0_evaluate(D0_ARGUMENTS, flat, count, lanes);
}

#else

D0_INLINE void d0_fill_lanes(D0_PARAMETERS, long flat, int count, local d0_partial *lanes)
{
    d0_partial lane = D0_IDENTITY;
    for (int done = d0_member(); done < count; done += D0_AHEAD * D0_GROUP) {
        const int turns = d0_turns(count - done);
        d0_partial values[D0_AHEAD] = {0};
        d0_evaluate_few(D0_ARGUMENTS, flat + done, D0_GROUP, turns, values);
        D0_EACH_AHEAD (k)
            if (k < turns)
                lane = d0_combine(lane, values[k]);
    }
    lanes[d0_member()] = lane;
}

#endif

D0_KERNEL void d0_main(D0_GRID, D0_PARAMETERS, long first, long end, int cap, long parts,
                       long part_length, int per_row, global d0_partial *out, long out_offset,
                       long divisor, long modulus)
{
    D0_TEAM d0_partial work[2 * D0_LANES] __attribute__((aligned(128)));
    D0_TEAM d0_partial tile_stack[D0_STACK_DEPTH];
    D0_TEAM d0_partial row_stack[D0_STACK_DEPTH];
    const long group = D0_OWN_GROUP;
    if (group < 0)
        return;
    const d0_part part = d0_find_part(group, first, end, cap, parts, part_length, d0_row_length);
    const d0_node node = part.node;
    const long rows = 1L << node.level;

    /* One loop over rows and tiles, since compilers for CPUs are slow on nested barriers. */
    for (long row = 0, tile = 0; row < rows;) {
        const long start = (node.first + row) * d0_row_length + part.start;
        const long left = part.length - tile * D0_TILE;
        const bool last = left <= D0_TILE;
        d0_partial total;
        d0_fill_lanes(D0_ARGUMENTS, start + tile * D0_TILE, d0_least(left, D0_TILE), work);
        D0_JOIN_PARTIALS(d0_partial, total, work, D0_COMBINE);
        if (d0_member() == 0) {
            if (!last) {
                D0_PUSH(tile_stack, tile, total, d0_combine);
            } else {
                D0_PUSH_LAST(tile_stack, tile, total, d0_combine);
                D0_PUSH(row_stack, per_row ? 0 : row, total, d0_combine);
                if (per_row)
                    ((global d0_final *)out)[out_offset + (node.first + row - first)] =
                        d0_finish(total, divisor, modulus);
                else if (row == rows - 1)
                    out[part.place] = total;
            }
        }
        tile = last ? 0 : tile + 1;
        row += last;
    }
}
