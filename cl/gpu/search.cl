/* argmin and argmax, with the parameters of long_rows.cl. Their result does not depend on the
 * order, so each member keeps the best that it meets, across tiles and rows. */

D0_INLINE d0_partial d0_search(D0_PARAMETERS, long flat, long count)
{
    d0_partial best = d0_member() < count ? d0_lift(D0_WORST, flat + d0_member()) : D0_IDENTITY;
    for (long done = d0_member(); done < count; done += D0_AHEAD * D0_GROUP) {
        const int turns = d0_turns(count - done);
        int found = -1;
        d0_carried values[D0_AHEAD] = {0};
        D0_EACH_AHEAD (k)
            values[k] = D0_WORST;
        d0_evaluate_few(D0_ARGUMENTS, flat + done, D0_GROUP, turns, values);
        D0_EACH_AHEAD (k) {
            const bool is_better = D0_OUTRANKS(values[k], best.value);
            best.value = is_better ? values[k] : best.value;
            found = is_better ? k * D0_GROUP : found;
        }
        best.index = found < 0 ? best.index : flat + done + found;
    }
    return best;
}

D0_KERNEL void d0_main(D0_GRID, D0_PARAMETERS, long first, long end, int cap, long parts,
                       long part_length, int per_row, global d0_partial *out, long out_offset,
                       long divisor, long modulus)
{
    local d0_partial work[2 * D0_LANES];
    const long group = D0_OWN_GROUP;
    if (group < 0)
        return;
    const d0_part part = d0_find_part(group, first, end, cap, parts, part_length, d0_row_length);
    const d0_node node = part.node;
    const long rows = 1L << node.level;

    for (long row = node.first; row < node.first + (per_row ? rows : 1); row++) {
        d0_partial best;
        work[d0_member()] = d0_search(D0_ARGUMENTS, row * d0_row_length + part.start,
                                      per_row ? part.length : rows * part.length);
        D0_JOIN_LANES(d0_partial, best, work, d0_combine);
        if (d0_member() == 0 && per_row)
            ((global long *)out)[out_offset + (row - first)] =
                d0_finish_row(best, divisor, row * d0_row_length);
        else if (d0_member() == 0)
            out[part.place] = best;
    }
}
