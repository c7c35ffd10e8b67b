/* Turns matrices over, tile by tile. A tile has at most 1024 elements. */

#if D0_GROUP == 1

/* The inner loop takes the longer side. */
D0_INLINE void turn_tile(global float *to, int lines, global const float *from, int columns,
                         int height, int width)
{
    if (lines == 3) {
        /* The colours of a picture. With a constant stride, the compiler shuffles vectors. */
        for (long j = 0; j < width; j++)
#pragma unroll
            for (long i = 0; i < 3; i++)
                to[j * 3 + i] = from[i * columns + j];
    } else if (width > height) {
        for (long i = 0; i < height; i++)
            for (long j = 0; j < width; j++)
                to[j * lines + i] = from[i * columns + j];
    } else {
        for (long j = 0; j < width; j++)
            for (long i = 0; i < height; i++)
                to[j * lines + i] = from[i * columns + j];
    }
}

#else

/* Through local memory, so that both sides coalesce. An odd pitch keeps its banks apart. */
D0_INLINE void turn_tile(global float *to, int lines, global const float *from, int columns,
                         int height, int width, local float *kept)
{
    const int pitch = width | 1;
    D0_EACH (cell, height * width) {
        const int i = cell / width, j = cell - i * width;
        kept[i * pitch + j] = from[i * columns + j];
    }
    d0_sync();
    D0_EACH (cell, height * width) {
        const int j = cell / height, i = cell - j * height;
        to[j * lines + i] = kept[i * pitch + j];
    }
    d0_sync();
}

#endif

D0_PIECE_KERNEL(turn_over, global float *y, long y_at, global const float *x, long x_at, long tiles,
                int lines, int columns, int tile_lines, int tile_columns)
{
#if D0_GROUP > 1
    local float kept[1024 + 512];
#endif
    D0_FIND_GROUP(group);
    const int across = (columns - 1) / tile_columns + 1;
    const int in_matrix = ((lines - 1) / tile_lines + 1) * across;
    const long share = (tiles - 1) / d0_groups + 1, end = d0_least((group + 1) * share, tiles);
    for (long tile = group * share; tile < end; tile++) {
        const long matrix = tile / in_matrix, start = matrix * lines * columns;
        const int own = tile - matrix * in_matrix;
        const int i = own / across * tile_lines, j = own % across * tile_columns;
        const int height = min(tile_lines, lines - i), width = min(tile_columns, columns - j);
        global float *to = y + y_at + start + (j * lines + i);
        global const float *from = x + x_at + start + (i * columns + j);
#if D0_GROUP == 1
        turn_tile(to, lines, from, columns, height, width);
#else
        turn_tile(to, lines, from, columns, height, width, kept);
#endif
    }
}
