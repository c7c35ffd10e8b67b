/* Copies `total` elements in lines of `length`, whose starts are a stride apart on either side. A
 * work-group takes `share` of them. */
D0_PIECE_KERNEL(copy_lines, global float *to, long to_at, long to_stride, global const float *from,
                long from_at, long from_stride, long length, long total, long share)
{
    D0_FIND_GROUP(group);
    const long first = group * share, end = min(total, first + share);
    to += to_at;
    from += from_at;
#if D0_GROUP == 1
    long line = first / length, start = first % length;
    for (; line * length < end; line++, start = 0) {
        const long stop = min(length, end - line * length);
        for (long j = start; j < stop; j++)
            to[line * to_stride + j] = from[line * from_stride + j];
    }
#else
    for (long i = first + D0_MEMBER; i < end; i += D0_GROUP)
        to[i / length * to_stride + i % length] = from[i / length * from_stride + i % length];
#endif
}
