/* An embedding's gradient. Each work-group owns `span` rows of one grain's table. It clears them,
 * goes through the grain's indices in order, and adds the lines that fall among its rows. So no two
 * write one sum, and the bits depend neither on the span nor on the shape. */
D0_PIECE_KERNEL(add_by_index, global float *sums, long sums_at, global const float *lines,
                long lines_at, global const int *indices, long indices_at, long total,
                long per_grain, int count, int features, int span)
{
    D0_FIND_GROUP(group);
    const long owners = ((long)count + span - 1) / span, grain = group / owners;
    const int first = group % owners * span;
    const uint rows = min(span, count - first);
    global float *own = sums + sums_at + (grain * count + first) * features;
    lines += lines_at;
    indices += indices_at;
    if (grain * per_grain >= total)
        return;

    /* A member keeps to its columns, so there is no barrier. */
    for (long row = 0; row < rows; row++)
        for (long j = D0_MEMBER; j < features; j += D0_GROUP)
            own[row * features + j] = 0;
    const long end = min(total, (grain + 1) * per_grain);
    for (long i = grain * per_grain; i < end; i++) {
        const uint row = indices[i] - first;
        if (row < rows)
            for (long j = D0_MEMBER; j < features; j += D0_GROUP)
                own[(long)row * features + j] += lines[i * features + j];
    }
}
