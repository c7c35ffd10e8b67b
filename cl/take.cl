/* Moves rows of `length` d0_words: moves[2i] of `to` gets moves[2i + 1] of `from`. A work-group has
 * `rows` of the moves and `block` of the words. */

D0_KERNEL void d0_main(D0_GRID, global d0_word *to, long to_offset, global const d0_word *from,
                       long from_offset, global const long *moves, long count, long length,
                       int rows, int block)
{
    const long group = D0_OWN_GROUP;
    if (group < 0)
        return;
    const long blocks = (length + block - 1) / block;
    const long ordinal = group / blocks;
    const long first = ordinal * rows;
    const long word = (group - ordinal * blocks) * block;
    const int own_rows = d0_least(rows, count - first);
    const int own_words = d0_least(block, length - word);
    D0_EACH_CELL (i, own_rows, j, own_words)
        to[to_offset + moves[2 * (first + i)] * length + word + j] =
            from[from_offset + moves[2 * (first + i) + 1] * length + word + j];
}
