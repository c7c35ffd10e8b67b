/* One level of a tree of sums over lines of `width` columns. Each grain of `length` elements is cut
 * into bands of `span`, a multiple of the width, which are added up from first to last. So
 * neighbours read neighbours however narrow the lines are, and both shapes give the same bits.
 *
 * A cell is one of the sums, of which each grain has `span`. */

/* As line_term in line_sums.h. */
enum { VALUES, SQUARED_DEVIATIONS, WEIGHTED_DEVIATIONS };

#if D0_GROUP == 1

D0_INLINE void add_band(float *sums, int count, int term, global const float *x,
                        global const float *weights, const float *centers)
{
    if (term == VALUES)
        for (int i = 0; i < count; i++)
            sums[i] += x[i];
    else if (term == SQUARED_DEVIATIONS)
        for (int i = 0; i < count; i++)
            sums[i] += (x[i] - centers[i]) * (x[i] - centers[i]);
    else
        for (int i = 0; i < count; i++)
            sums[i] += (x[i] - centers[i]) * weights[i];
}

/* The values of the columns of a block of cells. */
D0_INLINE void spread(float *block, global const float *line, long first_cell, long width)
{
    long column = first_cell % width;
    for (int i = 0; i < CELLS; i++) {
        block[i] = line[column];
        column = column + 1 < width ? column + 1 : 0;
    }
}

#endif

D0_PIECE_KERNEL(sum_bands, global float *sums, long sums_at, global const float *x, long x_at,
                global const float *weights, long weights_at, global const float *center,
                long center_at, global const float *scale, long scale_at, int term, long cells,
                long length, long span, long width)
{
    D0_FIND_GROUP(group);
    sums += sums_at;
    x += x_at;
    weights += weights_at;
    center += center_at;
    scale += scale_at;
#if D0_GROUP == 1
    const long first = group * CELLS;
    const int count = min((long)CELLS, cells - first);
    float totals[CELLS] = {0}, columns[CELLS] = {0};
    if (term != VALUES)
        spread(columns, center, first, width);
    long start = first / span * length, place = first % span;
    for (int done = 0; done < count; start += length, place = 0) {
        const long part = min((long)(count - done), span - place);
        for (long at = place; at < length; at += span)
            add_band(totals + done, min(part, length - at), term, x + start + at,
                     weights + (term == WEIGHTED_DEVIATIONS ? start + at : 0), columns + done);
        done += part;
    }
    if (term == WEIGHTED_DEVIATIONS) {
        spread(columns, scale, first, width);
        for (int i = 0; i < count; i++)
            totals[i] *= columns[i];
    }
    for (int i = 0; i < count; i++)
        sums[first + i] = totals[i];
#else
    const long cell = group * CELLS + D0_MEMBER;
    if (cell >= cells)
        return;
    const long start = cell / span * length, column = cell % width;
    const float middle = term == VALUES ? 0 : center[column];
    float total = 0;
    for (long at = start + cell % span; at < start + length; at += span) {
        const float deviation = x[at] - middle;
        total += term == VALUES               ? deviation
                 : term == SQUARED_DEVIATIONS ? deviation * deviation
                                              : deviation * weights[at];
    }
    sums[cell] = term == WEIGHTED_DEVIATIONS ? total * scale[column] : total;
#endif
}
