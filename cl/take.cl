/* Moves rows of `length` d0_words: moves[2i] of `to` gets moves[2i + 1] of `from`. A work-group has
 * `rows` of the moves and `block` of the words. */

#if D0_GROUP == 1

D0_INLINE void d0_move(global d0_word *to, long to_offset, global const d0_word *from,
                       long from_offset, global const long *moves, long length, int rows, int words)
{
    D0_EACH_CELL (i, rows, j, words)
        to[to_offset + moves[2 * i] * length + j] =
            from[from_offset + moves[2 * i + 1] * length + j];
}

#else

#define D0_AHEAD 8
#define D0_EACH_AHEAD(k) _Pragma("unroll") for (int k = 0; k < D0_AHEAD; k++)

/* A member loads several words before it stores any. Past the end it loads the last word again,
 * which spares the loads a branch. */
D0_INLINE void d0_move(global d0_word *to, long to_offset, global const d0_word *from,
                       long from_offset, global const long *moves, long length, int rows, int words)
{
    const uint cells = rows * words;
    for (uint done = d0_member(); done < cells; done += D0_AHEAD * D0_GROUP) {
        long places[D0_AHEAD];
        d0_word values[D0_AHEAD];
        D0_EACH_AHEAD (k) {
            const uint cell = min(done + k * D0_GROUP, cells - 1);
            const uint i = cell / words, j = cell - i * words;
            const long2 move = vload2(i, moves);
            places[k] = move.x * length + j;
            values[k] = from[from_offset + move.y * length + j];
        }
        D0_EACH_AHEAD (k)
            if (done + k * D0_GROUP < cells)
                to[to_offset + places[k]] = values[k];
    }
}

#endif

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
    d0_move(to, to_offset + word, from, from_offset + word, moves + 2 * first, length, own_rows,
            own_words);
}
