/* argmin and argmax, with the parameters of long_rows.cl. Their result does not
 * depend on the order, so a vectorised test skips every batch that holds nothing better. */

D0_INLINE d0_partial d0_search(D0_PARAMETERS, long flat, long count)
{
    d0_carried batch[D0_BATCH] __attribute__((aligned(128)));
    d0_partial best = D0_IDENTITY;
    for (long done = 0; done < count; done += D0_BATCH) {
        const int length = d0_least(count - done, D0_BATCH);
        int promising = 0;
        d0_evaluate(D0_ARGUMENTS, flat + done, length, batch);
        if (done == 0)
            best = d0_lift(batch[0], flat);
        const d0_carried bar = best.value;
        if (length > D0_LANES)
            for (int i = 0; i < length; i++)
                promising += D0_OUTRANKS(batch[i], bar);
        if (length <= D0_LANES || promising)
            for (int i = 0; i < length; i++)
                if (D0_OUTRANKS(batch[i], best.value))
                    best = d0_lift(batch[i], flat + done + i);
    }
    return best;
}

D0_KERNEL void d0_main(D0_GRID, D0_PARAMETERS, long first, long end, int cap, long parts,
                       long part_length, int per_row, global d0_partial *out, long out_offset,
                       long divisor, long modulus)
{
    const long group = D0_OWN_GROUP;
    if (group < 0)
        return;
    const d0_part part = d0_find_part(group, first, end, cap, parts, part_length, d0_row_length);
    const d0_node node = part.node;
    const long rows = 1L << node.level;

    for (long row = node.first; row < node.first + (per_row ? rows : 1); row++) {
        const d0_partial best = d0_search(D0_ARGUMENTS, row * d0_row_length + part.start,
                                          per_row ? part.length : rows * part.length);
        if (per_row)
            ((global long *)out)[out_offset + (row - first)] =
                d0_finish_row(best, divisor, row * d0_row_length);
        else
            out[part.place] = best;
    }
}
